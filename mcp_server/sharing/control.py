"""Asking the running background processes, for `ariel status`, `stop` and `restart`. Nothing here starts one."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from mcp_server.config.environment import Environment
from mcp_server.flags import Flags
from mcp_server.ipc import Message
from mcp_server.sharing.address import Address
from mcp_server.sharing.front_settings import FrontSettings
from mcp_server.sharing.liveness import SUSPENDED, Unresponsive, ask, patience, pid_at, wait_for
from mcp_server.sharing.orphans import end_families, end_orphans
from mcp_server.sharing.protocol import request_line
from slots.errors import ToolError

_ANSWER_SECONDS = 6
_STOP_SECONDS = 15
_RESTART_SECONDS = 600
_EXIT_SECONDS = 20


def address_of(flags: Flags) -> Address:
    """Where the background process listens. It is found as a front finds it, so a broken config file is no obstacle."""
    return FrontSettings(flags, Environment()).address()


def check_access(address: Address) -> None:
    """Another account's folder would look as if nothing ran there. Raises ToolError."""
    try:
        with os.scandir(address.folder):
            pass
    except PermissionError:
        raise ToolError(
            f"This account may not open {address.folder}, so it cannot see what runs there. "
            "Run the command as the folder's owner, as with `sudo -u ariel`."
        ) from None
    except OSError:  # nothing has run there
        pass


def status(address: Address) -> tuple[list[Message], list[Unresponsive]]:
    """The reply of each process, newest first, and the processes that give none.

    A reply's `pid` is the id here. `foreign` marks one from another PID namespace, whose other ids mean nothing here.
    """
    replies, unresponsive = [], []
    for path in address.sockets():
        try:
            reply = _ask(path, "status", patience(path, _ANSWER_SECONDS))
        except Unresponsive as problem:
            unresponsive.append(problem)
            continue
        if reply:
            pid = pid_at(path)
            replies.append(reply | {"pid": pid or reply["pid"], "foreign": pid not in (None, reply["pid"])})
    return sorted(replies, key=lambda reply: reply["uptime_seconds"]), unresponsive


def other_configs(address: Address) -> list[str]:
    """The configs of the other processes on this data folder."""
    own = address.sockets()
    configs = set()
    for path in address.sockets(any_config=True):
        if path in own:
            continue
        with suppress(OSError, Unresponsive):
            configs.add(ask(path, request_line("status"), 1).get("config"))
    return sorted(filter(None, configs))


def restart(address: Address, server: str) -> tuple[list[Message], list[Unresponsive]]:
    """The server's instances after the restart, if any process has it, and the processes that do not answer."""
    instances, unresponsive = [], []
    for path in address.sockets():
        try:
            _ask(path, "ping", patience(path, _ANSWER_SECONDS))  # no restart is left waiting for it to wake
            instances += _ask(path, "restart", _RESTART_SECONDS, server=server).get("servers", [])
        except Unresponsive as problem:
            unresponsive.append(problem)
    return instances, unresponsive


def stop(address: Address) -> list[int]:
    """The ids of the processes that were ended. It returns when they and their servers are gone."""
    stopped = [pid for pid in map(_stop, address.sockets()) if pid]
    end_orphans(address.folder)
    return stopped


def advice(pid: int | None, problem: str) -> str:
    """What a person is told of a process that does not answer."""
    if not pid:
        return f"A background process {problem}, and its id cannot be found from here. End it by hand."
    if problem == SUSPENDED:
        return f"The background process {pid} {problem}. `kill -CONT {pid}` resumes it, and `ariel stop` ends it."
    return f"The background process {pid} {problem}. If it is not just busy, `ariel stop` ends it."


def _stop(path: Path) -> int | None:
    """The process's id, or None if none listens there."""
    pid = pid_at(path)
    try:
        reply = _ask(path, "stop", patience(path, _STOP_SECONDS))
    except Unresponsive as problem:
        if not problem.pid:
            raise ToolError(advice(problem.pid, problem.problem)) from None
        _kill(problem.pid)
        return problem.pid
    if not reply:
        return None
    told: int = reply["pid"]
    if pid == 0:  # it ends out of sight
        return told
    pid = pid or told
    try:
        _wait_for_exit(pid)
    except Unresponsive:
        _kill(pid)
    return pid


def _kill(pid: int) -> None:
    """It is not resumed first: it would go on with calls that their clients have given up."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        servers = process.children()
        process.kill()
        end_families(servers)
    try:
        _wait_for_exit(pid)
    except Unresponsive:
        raise ToolError(f"The background process {pid} was killed, and has not ended. It may be frozen.") from None


def _wait_for_exit(pid: int) -> None:
    """Raises Unresponsive."""
    with suppress(psutil.NoSuchProcess):
        wait_for(partial(_ends_within, psutil.Process(pid)), lambda: pid, _EXIT_SECONDS)


def _ends_within(process: psutil.Process, seconds: float) -> bool:
    """A zombie counts as gone: in a container, nothing may ever reap it."""
    with suppress(psutil.TimeoutExpired):
        process.wait(seconds)
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def _ask(path: Path, kind: str, seconds: float, **fields: Any) -> Message:
    """Empty if nothing listens there. Raises Unresponsive."""
    try:
        return ask(path, request_line(kind, **fields), seconds)
    except OSError as error:
        raise ToolError(f"The background process at {path} cannot be reached: {error.strerror}.") from None
