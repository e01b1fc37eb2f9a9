"""Changing a file that a person keeps: in its own encoding and line ends, after a backup, and atomically."""

import codecs
import itertools
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from slots.textfile import read_text

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_PRIVATE = 0o600


class EditError(Exception):
    """The change cannot be made without losing something. The message says why, as a clause."""


class KeptFile:
    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))  # a link stays a link
        try:
            self._raw = self._on_disk()
            self.text = "" if self._raw is None else read_text(self.path)
        except OSError as error:
            raise EditError(f"it cannot be read ({error.strerror})") from None
        except ValueError:
            raise EditError("it is not text") from None

    def save(self, text: str, *, private: bool = False) -> Path | None:
        """Replace the text. Returns the backup, if there was a file. A new file is for its owner alone."""
        data = self._encoded(text)
        try:
            if self._raw is not None and not os.access(self.path, os.W_OK):
                raise EditError("it is read-only")
            self.path.parent.mkdir(parents=True, exist_ok=True)
            descriptor, name = tempfile.mkstemp(prefix=f".{self.path.name}.", dir=self.path.parent)
            try:
                _write(descriptor, data)
                return self._replace_with(Path(name), private)
            finally:
                Path(name).unlink(missing_ok=True)
        except OSError as error:
            raise EditError(f"it cannot be written ({error.strerror})") from None

    def _replace_with(self, new: Path, private: bool) -> Path | None:
        if self._on_disk() != self._raw:
            raise EditError("another program has just changed it")
        backup = None
        if self._raw is not None:
            backup = self._back_up(self._raw)
            if not private:
                shutil.copymode(self.path, new)
            if hasattr(os, "chown"):
                with suppress(PermissionError):
                    os.chown(new, self.path.stat().st_uid, self.path.stat().st_gid)
        new.replace(self.path)
        return backup

    def _back_up(self, raw: bytes) -> Path:
        """An earlier backup is never overwritten."""
        suffixes = itertools.chain([".bak"], (f".bak{number}" for number in itertools.count(2)))
        names = (self.path.with_name(self.path.name + suffix) for suffix in suffixes)
        backup = next(name for name in names if not os.path.lexists(name))
        _write(os.open(backup, os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), _PRIVATE), raw)
        return backup

    def _on_disk(self) -> bytes | None:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return None

    def _encoded(self, text: str) -> bytes:
        raw = self._raw or b""
        mark = next((mark for mark in _MARKS if raw.startswith(mark)), b"")
        for encoding in (_MARKS.get(mark, "utf-8"), "cp1252"):
            with suppress(UnicodeDecodeError):
                before = raw.removeprefix(mark).decode(encoding)
                break
        line_end = "\r\n" if 2 * before.count("\r\n") > before.count("\n") else "\n"
        try:
            return mark + text.replace("\n", line_end).encode(encoding)
        except UnicodeEncodeError:
            raise EditError(f"its encoding, {encoding}, cannot hold the new text") from None


def _write(descriptor: int, data: bytes) -> None:
    with open(descriptor, "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(descriptor)
