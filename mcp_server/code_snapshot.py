"""A snapshot of the installed code, from which a running process imports whatever it has not loaded yet.

An upgrade replaces the installed files, or removes them. The snapshot is in the account's cache folder, and all
processes of one installation use the same one. Libraries are hard links, which outlast an installer and take no room.
"""

import os
import shutil
import sys
import sysconfig
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from mcp_server.installation import PACKAGES, ROOT
from mcp_server.ipc import make_private_folder
from slots.common.locks import folder_lock

_DELAY_SECONDS = 2
_BYTECODE = "__pycache__"
_PROGRAMS = ("monty",)
_kept: dict[str, str] = {}
"""The place in the snapshot of each installed folder or file. Inner ones come first."""


def keep_code() -> None:
    """Call it once the imports that a start needs are done. It works in a thread, once the first listing is out."""
    if sys.platform != "win32":  # it has no locks on folders
        thread = threading.Timer(_DELAY_SECONDS, _keep_code)
        thread.name, thread.daemon = "ariel-snapshot", True
        thread.start()


def kept_program(name: str) -> str | None:
    """The snapshot's copy of a program that a library runs, if it has one."""
    path = _kept.get(str(Path(sysconfig.get_path("scripts"), name)))
    if path and Path(path).exists():
        return path
    return None


def cache_folder() -> Path:
    named = Path(os.environ.get("XDG_CACHE_HOME", ""))
    if not named.is_absolute():
        named = Path("~/.cache").expanduser()
    return named / "ariel" / "code"


@dataclass(frozen=True)
class _Part:
    """Installed files that have a folder of their own in the snapshot."""

    root: Path
    names: Sequence[str] | None
    """Those in the root that belong to it. None is all."""
    copy: Callable[[str, str], object]
    identify: Callable[[os.DirEntry[str]], object]
    """What is equal for a file and its copy, and differs after an upgrade."""

    def fingerprint(self, root: Path) -> str:
        total = 0
        for name, entry in _files(str(root), self.names, skip=_BYTECODE):
            total += zlib.crc32(os.fsencode(f"{self.identify(entry)} {name}"))
        return f"{total:x}"

    def copy_to(self, folder: Path) -> None:
        for name, entry in _files(str(self.root), self.names):
            target = f"{folder}/{name}"
            try:
                self.copy(entry.path, target)
            except FileNotFoundError:
                Path(target).parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileNotFoundError):  # bytecode that was being written
                    self.copy(entry.path, target)


class _Finder:
    """It looks for a package's modules in the snapshot. If that was removed, the usual finder still comes next."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        folders = [folder for folder in map(_in_snapshot, path or ()) if folder]
        return PathFinder.find_spec(name, folders)


def _in_snapshot(folder: str) -> str | None:
    for installed, kept in list(_kept.items()):
        if f"{folder}/".startswith(f"{installed}/"):
            return kept + folder.removeprefix(installed)
    return None


def _keep_code() -> None:
    with suppress(OSError, RuntimeError):  # there is no cache folder, or no home
        cache = cache_folder()
        make_private_folder(cache)
        with folder_lock(cache):
            before = set(cache.iterdir())
            sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder())
            for part in _parts():
                with suppress(OSError):  # no link can cross file systems, or lead to another account's file
                    _use(part, _snapshot_of(part, cache))
            if set(cache.iterdir()) != before:
                _remove_unused(cache)


def _parts() -> Iterator[_Part]:
    # Ariel's own files are copied, since in a checkout they are also written in place.
    yield _Part(ROOT, PACKAGES, shutil.copy2, lambda entry: (entry.stat().st_size, entry.stat().st_mtime_ns))
    link = partial(os.link, follow_symlinks=False)
    for folder in map(Path, list(sys.path)):
        if folder.is_absolute() and any(folder.glob("*.dist-info")):
            yield _Part(folder, None, link, os.DirEntry.inode)
    yield _Part(Path(sysconfig.get_path("scripts")), _PROGRAMS, link, os.DirEntry.inode)


def _snapshot_of(part: _Part, cache: Path) -> Path:
    """It is checked at each start, so one that is unfinished or damaged is made again. Raises OSError."""
    folder = cache / part.fingerprint(part.root)
    if folder.exists() and part.fingerprint(folder) == folder.name:
        return folder
    shutil.rmtree(folder, ignore_errors=True)
    try:
        part.copy_to(folder)
        if part.fingerprint(folder) != folder.name:
            raise OSError("an upgrade is under way")
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return folder


def _use(part: _Part, folder: Path) -> None:
    import fcntl

    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_SH)  # until this process ends
    for name in part.names or ("",):
        _kept[str(part.root / name)] = str(folder / name)
    if part.names is None:
        sys.path.insert(list(map(Path, sys.path)).index(part.root), str(folder))


def _remove_unused(cache: Path) -> None:
    import fcntl

    for folder in cache.iterdir():
        descriptor = os.open(folder, os.O_RDONLY)
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder, ignore_errors=True)
        os.close(descriptor)


def _files(
    folder: str, names: Sequence[str] | None, skip: str = "", prefix: str = ""
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each file below the folder, with its path from there."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name == skip or (names and entry.name not in names):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _files(entry.path, None, skip, f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name, entry
