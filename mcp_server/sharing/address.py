"""Where a background process listens, and starting one there.

Its socket is `run/HOST-CONFIG-BUILD.sock` in the data folder, each part a checksum. So removing the data folder
removes the socket too, and no variable that a client strips is needed to find it.
"""

import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

from mcp_server.confinement import confinement
from mcp_server.installation import source_files
from mcp_server.ipc import checksum, connect, host_mark, listen, make_socket_folder, remove_stale_sockets, socket_folder
from mcp_server.sharing.liveness import LOCK_SUFFIX, lock_path
from slots.common.locks import folder_lock

LOG_NAME = "background.log"
# Libraries read these from the process, so fronts that differ in one cannot share a process.
_PROCESS_WIDE = ("TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE")
# The process also keeps these from the front that starts it. No entry and no server is given them from there.
_BASICS = (
    *("HOME", "PATH", "LANG", "LC_ALL", "LC_CTYPE", "TMPDIR", "XDG_CACHE_HOME"),
    *("PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX"),
)


class CannotShare(Exception):
    """The message completes "Cannot share: ..."."""


class Address:
    """The place of the background processes for one data folder and config file."""

    def __init__(self, data_dir: Path, config: Path, *, names_config: bool = True) -> None:
        """Without `names_config`, no flag or variable chose the config: it is the default one."""
        self.data_dir, self.config, self.names_config = data_dir, _as_named(config), names_config
        self.folder = socket_folder(data_dir)

    def socket_path(self) -> Path:
        """Where the process for the code that is installed now, and for this one's variables and limits, listens."""
        return self.folder / f"{host_mark()}-{checksum(str(self.config))}-{checksum(_build())}.sock"

    def sockets(self, *, any_config: bool = False) -> list[Path]:
        """Those of every version and sandbox, and for every name of the config file. Some may be stale."""
        every = sorted(self.folder.glob("*-*-*.sock"))
        if any_config:
            return every
        target = os.path.realpath(self.config)
        marks = checksum(str(self.config)), checksum(target)
        return [path for path in every if path.name.split("-")[1] in marks or _config_at(path) == target]

    def connect_or_start(self) -> tuple[socket.socket, Path, bool]:
        """A connection, the socket's path, and whether the process had to be started. Raises CannotShare."""
        if sys.platform == "win32":
            raise CannotShare("it needs Unix sockets, which Python lacks on Windows")
        try:
            make_socket_folder(self.data_dir)
            path = self.socket_path()
            connection = connect(path)
            if connection:
                return connection, path, False
            with folder_lock(self.folder):
                connection = connect(path)
                if connection:
                    return connection, path, False
                self._remove_stale_files()
                return self._start(path), path, True
        except OSError as error:
            raise CannotShare(f"{error.filename or self.folder}: {error.strerror or error}") from None

    def _remove_stale_files(self) -> None:
        remove_stale_sockets(self.folder, ".sock")
        for lock in self.folder.glob(f"*{LOCK_SUFFIX}"):
            if not lock.with_suffix(".sock").exists():
                lock.unlink(missing_ok=True)

    def _start(self, path: Path) -> socket.socket:
        """The socket listens before the process exists, so the fronts that come meanwhile just wait in its queue."""
        import subprocess

        with open(self.data_dir / LOG_NAME, "ab", opener=open_private) as log, listen(path) as listener:
            connection = connect(path)
            assert connection
            subprocess.run(
                [sys.executable, "-P", "-m", "mcp_server.sharing", str(listener.fileno()), path, self.config],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno()],
                cwd=os.sep,
                env={name: os.environ[name] for name in _BASICS if name in os.environ} | _process_wide_variables(),
                start_new_session=True,
            )
        return connection


def file_identity(path: Path) -> tuple[int, int] | None:
    """It changes when the file is removed or replaced."""
    with suppress(OSError):
        found = path.stat()
        return found.st_dev, found.st_ino
    return None


def open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _process_wide_variables() -> dict[str, str]:
    found = {
        name: value
        for name, value in sorted(os.environ.items())
        if name in _PROCESS_WIDE or (name.startswith("PG") and name.isalpha())
    }
    if sys.flags.ignore_environment:  # they are meant for a wrapped server
        found = {name: value for name, value in found.items() if not name.startswith("PYTHON")}
    if "PYTHONPATH" in found:
        found["PYTHONPATH"] = os.pathsep.join(map(os.path.realpath, found["PYTHONPATH"].split(os.pathsep)))
    return found


def _build() -> object:
    """All that a background process takes from the front that starts it."""
    umask = os.umask(0o077)
    os.umask(umask)
    return sys.prefix, source_files(), _process_wide_variables(), umask, confinement()


def _as_named(config: Path) -> Path:
    """Links are kept, since their targets get swapped. A `..` goes, unless it leads out of a linked folder."""
    plain = Path(os.path.normpath(config))
    if os.path.realpath(plain) == os.path.realpath(config):
        return plain
    return config


def _config_at(socket_path: Path) -> str | None:
    """The file that the config of that process is now."""
    with suppress(OSError, ValueError):
        return os.path.realpath(os.fsdecode(lock_path(socket_path).read_bytes()))
    return None
