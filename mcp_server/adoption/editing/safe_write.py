"""Changing a file that a person keeps: in its own encoding and line ends, after a backup, and atomically."""

import glob
import itertools
import os
import re
import stat
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from mcp_server.config.environment import Environment
from slots.common.atomic_write import PARTIAL, replacing, write_atomically
from slots.common.locks import folder_lock
from slots.common.textfile import decode

_PRIVATE = 0o600
_locked_folders: ContextVar[frozenset[Path]] = ContextVar("locked_folders", default=frozenset())


class EditError(Exception):
    """The change cannot be made without losing something. The message says why, as a clause."""


@contextmanager
def locked(*paths: Path) -> Iterator[None]:
    """One edit of these files at a time, among all Ariel's processes. Read a file inside the block that saves it."""
    held = _locked_folders.get()
    folders = {Path(os.path.realpath(path)).parent for path in paths} - held
    with ExitStack() as stack:
        for folder in sorted(folders):
            with suppress(OSError):  # saving will name the cause
                folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(folder_lock(folder))
        stack.callback(_locked_folders.reset, _locked_folders.set(held | folders))
        yield


class KeptFile:
    """A person's file as it was read. Saving is refused if it has changed since."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))  # a link stays a link
        try:
            self.raw = self._on_disk()
            """None if there is no file."""
            self._decoded = decode(self.raw or b"")
        except OSError as error:
            raise EditError(f"it cannot be read ({error.strerror})") from None
        except ValueError:
            raise EditError("it is not text") from None
        self.text = self._decoded.text

    def encoded(self, text: str) -> bytes:
        try:
            return self._decoded.encode(text)
        except UnicodeEncodeError:
            raise EditError(f"its encoding, {self._decoded.encoding}, cannot hold the new text") from None

    def check_writable(self) -> None:
        folder = next(folder for folder in self.path.parents if folder.exists())
        if (self.raw is not None and not os.access(self.path, os.W_OK)) or not os.access(folder, os.W_OK):
            raise EditError("it is read-only")

    def save(self, text: str, *, private: bool = False) -> Path | None:
        """Replace the text. Returns the backup, if there was a file."""
        return self.replace(self.encoded(text), private=private, backup=True)

    def replace(self, data: bytes | None, *, private: bool = False, backup: bool = False) -> Path | None:
        """None removes the file. A new file is for its owner alone."""
        with locked(self.path):
            return self._replace(data, private, backup)

    def _replace(self, data: bytes | None, private: bool, backup: bool) -> Path | None:
        try:
            self.check_writable()
            if data is None:
                self._check_unchanged()
                self.path.unlink(missing_ok=True)
                return None
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._remove_leftovers(data)
            earlier = None if self.raw is None else self.path.stat()
            mode = _PRIVATE
            if earlier and not private:
                mode = stat.S_IMODE(earlier.st_mode)
            with replacing(self.path, mode) as new:
                new.write_bytes(data)
                if earlier and hasattr(os, "chown"):
                    with suppress(PermissionError):
                        os.chown(new, earlier.st_uid, earlier.st_gid)
                self._check_unchanged()
                if not backup or self.raw is None:
                    return None
                return self._back_up(self.raw)
        except OSError as error:
            raise EditError(f"it cannot be written ({error.strerror})") from None

    def _remove_leftovers(self, data: bytes) -> None:
        """A killed run leaves its temporary file, with any secret in it, under a name that git does not ignore."""
        for leftover in self.path.parent.glob(f"{PARTIAL}*"):
            with suppress(OSError):
                if leftover.stat().st_size == len(data) and leftover.read_bytes() == data:
                    leftover.unlink()

    def _check_unchanged(self) -> None:
        if self._on_disk() != self.raw:
            raise EditError("another program has just changed it")

    def _back_up(self, raw: bytes) -> Path:
        """Beside the file, unless git ignores the file and would not ignore its backup."""
        backup = _unused_backup(self.path)
        if may_be_committed(backup) and not may_be_committed(self.path):
            backup = _unused_backup(backups_folder() / self.path.name)
            backup.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(backup, raw)
        return backup

    def _on_disk(self) -> bytes | None:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return None


def backups_folder() -> Path:
    return Environment().default_data_dir / "config-backups"


def backups_of(path: Path) -> list[Path]:
    """The files that are named as its backups are."""
    path = Path(os.path.realpath(path))
    found = (each for folder in (path.parent, backups_folder()) for each in folder.glob(f"{glob.escape(path.name)}.*"))
    return sorted(each for each in found if each.stem == path.name and re.fullmatch(r"\.bak\d*", each.suffix))


def restore_backup(backup: Path, raw: bytes) -> None:
    """Under another number, if a later backup has taken its name."""
    original = backup.with_suffix("")
    if not backup.parent.is_dir() or any(each.is_file() and each.read_bytes() == raw for each in backups_of(original)):
        return
    KeptFile(_unused_backup(original) if os.path.lexists(backup) else backup).replace(raw)


def _unused_backup(path: Path) -> Path:
    suffixes = itertools.chain([".bak"], (f".bak{number}" for number in itertools.count(2)))
    names = (path.with_name(path.name + suffix) for suffix in suffixes)
    return next(name for name in names if not os.path.lexists(name))


def is_private(path: Path) -> bool:
    """Whether only its owner can read it. A file that Ariel has yet to create will be so."""
    return not path.exists() or not path.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH)


def may_be_committed(path: Path) -> bool:
    """Whether it is in a git working tree that does not ignore it."""
    status = _ask_git(path, "check-ignore", "--quiet")
    return status is not None and status != 0


def is_tracked(path: Path) -> bool:
    """Where git cannot say, a file in a working tree counts as tracked."""
    return _ask_git(path, "--literal-pathspecs", "ls-files", "--error-unmatch") not in (None, 1)


def _ask_git(path: Path, *words: str) -> int | None:
    """The exit status, or None for a file outside any working tree."""
    path = Path(os.path.realpath(path))
    tree = next((folder for folder in path.parents if os.path.lexists(folder / ".git")), None)
    if tree is None:
        return None
    command = ["git", "-c", "core.fsmonitor=false", *words, "--", str(path)]
    try:
        return subprocess.run(command, cwd=tree, capture_output=True, stdin=subprocess.DEVNULL).returncode
    except OSError:
        return 127
