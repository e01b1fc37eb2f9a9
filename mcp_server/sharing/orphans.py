"""Ending the servers that a killed background process left running. Most end with their stdin, but not all.

A process keeps the list of its descendants in a file beside its socket, for the next one or `ariel stop` to read.
"""

import json
import os
import socket
from contextlib import suppress
from pathlib import Path

import psutil

from slots.common.atomic_write import write_atomically

_FORMAT = 1
_SUFFIX = ".children"
_GRACE_SECONDS = 1


def record_children(folder: Path) -> None:
    """The file is rewritten only when the list has changed."""
    own, children = psutil.Process(), []
    for child in own.children(recursive=True):
        with suppress(psutil.Error):
            children.append(_identity(child))
    record = {"version": _FORMAT, "host": _host(), "parent": _identity(own), "children": children}
    path, content = _own_file(folder), json.dumps(record).encode()
    with suppress(OSError):  # the folder was removed, or the disk is full
        if not path.exists() or path.read_bytes() != content:
            write_atomically(path, content)


def forget_children(folder: Path) -> None:
    with suppress(OSError):
        _own_file(folder).unlink()


def end_orphans(folder: Path) -> int:
    """How many there were."""
    orphans: list[psutil.Process] = []
    for path in folder.glob(f"*{_SUFFIX}"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads(path.read_bytes())
            if (record["version"], record["host"]) == (_FORMAT, _host()) and not _find(*record["parent"]):
                orphans += filter(None, (_find(*child) for child in record["children"]))
                path.unlink()
    return end_families(orphans)


def end_families(processes: list[psutil.Process]) -> int:
    """End these processes and their descendants. Returns how many there were."""
    members = list(processes)
    for process in processes:
        with suppress(psutil.Error):
            members += [child for child in process.children(recursive=True) if child not in members]
    for member in members:
        with suppress(psutil.Error):
            member.terminate()
    for member in psutil.wait_procs(members, _GRACE_SECONDS)[1]:
        with suppress(psutil.Error):
            member.kill()
    return len(members)


def _host() -> str:
    """A process id means something only on one machine, and there in one PID namespace."""
    with suppress(OSError):
        return f"{socket.gethostname()} {Path('/proc/self/ns/pid').readlink()}"
    return socket.gethostname()


def _own_file(folder: Path) -> Path:
    return folder / f"{os.getpid()}{_SUFFIX}"


def _identity(process: psutil.Process) -> tuple[int, float]:
    """An id alone may come to mean another process."""
    return process.pid, process.create_time()


def _find(pid: int, created: float) -> psutil.Process | None:
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.create_time() == created and process.status() != psutil.STATUS_ZOMBIE:
            return process
    return None
