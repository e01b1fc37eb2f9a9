"""A file that takes a process's stderr, and that a test can read while the process writes."""

import os
import tempfile


class LogFile:
    """`subprocess.Popen(command, stderr=log)`, then `log.text`."""

    def __init__(self):
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def fileno(self):
        return self._file.fileno()

    @property
    def text(self):
        # The process shares this file's position, so a seek would make it overwrite its own lines.
        size = os.fstat(self.fileno()).st_size
        return os.pread(self.fileno(), size, 0).decode(errors="replace")

    def close(self):
        self._file.close()
