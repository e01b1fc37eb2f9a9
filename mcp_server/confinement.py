"""The limits and the sandbox of this process, which its children inherit.

Only fronts that are confined alike may share a background process, or the cached catalog of a server.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_PRIVILEGES = ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb", "Cpus_allowed_list", "Mems_allowed_list")
_FILTERS = ("NoNewPrivs", "Seccomp", "Seccomp_filters")
_NAMESPACES = ("cgroup", "ipc", "mnt", "net", "pid", "time", "user", "uts")
_CGROUPS = Path("/sys/fs/cgroup")
_CGROUP_LIMITS = {
    "": ("memory.max", "memory.high", "memory.swap.max", "cpu.max", "pids.max"),
    "memory": ("memory.limit_in_bytes",),
    "cpu": ("cpu.cfs_quota_us",),
    "pids": ("pids.max",),
}
"""By the controller of cgroups version 1. Version 2 has one tree, with no name."""
_NO_LIMIT = 1 << 62
_USUAL_TASKS = 1024
"""systemd gives each terminal a limit above this, which differs with the kind of terminal."""


@cache
def confinement(*, origin: bool = True) -> list[object]:
    """It is equal for two ordinary terminals of one account. `origin` adds the process at which a sandbox began."""
    if sys.platform == "win32":
        return []
    account = os.getuid(), os.geteuid(), os.getgid(), os.getegid(), sorted(os.getgroups())
    root = Path(os.sep).stat()
    found = [account, (root.st_dev, root.st_ino), os.getpriority(os.PRIO_PROCESS, 0), _resource_limits()]
    if sys.platform == "linux":
        return [*found, os.sched_getscheduler(0), *_linux_sandbox(origin), cgroup_limits(_read("/proc/self/cgroup"))]
    if sys.platform == "darwin":
        return [*found, _macos_sandbox() if origin else _macos_sandbox() is None]
    return found


def cgroup_limits(membership: str, root: Path = _CGROUPS) -> list[tuple[str, str]]:
    """Those of the groups in `/proc/PID/cgroup`, and of their parents. Each terminal has a group, so no name counts."""
    limits = set()
    for file in _limit_files(membership, root):
        value = _read(file).strip()
        number = value.partition(" ")[0]
        ceiling = _USUAL_TASKS if file.name == "pids.max" else _NO_LIMIT
        if number.isdigit() and int(number) < ceiling:
            limits.add((file.name, value))
    return sorted(limits)


def _limit_files(membership: str, root: Path) -> Iterator[Path]:
    for line in membership.splitlines():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for controller in controllers.split(","):
            for name in _CGROUP_LIMITS.get(controller, ()):
                yield from (root / controller / folder / name for folder in (group, *group.parents))


def _resource_limits() -> dict[str, object]:
    import resource

    names = [name for name in dir(resource) if name.startswith("RLIMIT_") and name != "RLIMIT_OFILE"]
    limits: dict[str, object] = {name: resource.getrlimit(getattr(resource, name)) for name in names}
    limits["RLIMIT_NOFILE"] = resource.getrlimit(resource.RLIMIT_NOFILE)[1]  # Ariel raises the soft one, as Node does
    return limits


def _linux_sandbox(origin: bool) -> list[object]:
    status = _status("self")
    namespaces = []
    for name in _NAMESPACES:
        with suppress(OSError):
            namespaces.append(Path("/proc/self/ns", name).stat().st_ino)
    label = _read("/proc/self/attr/current")
    return [
        [status.get(name) for name in (*_PRIVILEGES, *_FILTERS)],
        namespaces,
        label,
        origin and _filters_origin(status),
    ]


def _filters_origin(status: dict[str, str]) -> tuple[str, list[str]] | None:
    """The first ancestor with this process's filters, by id and start time.

    The rules of seccomp and Landlock cannot be read, so two sandboxes are told apart by where each began.
    """
    own = _filters(status)
    if not any(own) or own == _filters(_status("1")):  # those of a whole container
        return None
    parent = _status(status["PPid"])
    while _filters(parent) == own:
        status, parent = parent, _status(parent["PPid"])
    started = _read(f"/proc/{status['Pid']}/stat").rpartition(")")[2].split()[19:20]
    return status["Pid"], started


def _filters(status: dict[str, str]) -> list[int]:
    return [int(status.get(name, 0)) for name in _FILTERS]


def _macos_sandbox() -> int | None:
    """The client's process id, if there is a sandbox. Its profile cannot be read, so no two clients count as alike."""
    import ctypes

    if ctypes.CDLL(None).sandbox_check(os.getpid(), None, 0):
        return os.getppid()
    return None


def _status(pid: str) -> dict[str, str]:
    fields = (line.partition(":") for line in _read(f"/proc/{pid}/status").splitlines())
    return {name: value.strip() for name, _, value in fields}


def _read(path: str | Path) -> str:
    """Empty where the kernel lacks the feature, or the sandbox hides it."""
    with suppress(OSError), open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return os.fsdecode(file.read())
    return ""
