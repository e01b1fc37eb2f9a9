"""The command line that starts a server under bubblewrap."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from mcp_server.sandbox.git_settings import git_files
from mcp_server.sandbox.links import is_within, resolve
from mcp_server.sandbox.mounted import MountedPaths
from mcp_server.sandbox.mounts import TEMPORARY_FOLDER, Mounts
from mcp_server.sandbox.rules import Rules, SandboxError
from mcp_server.sandbox.runtime import Runtime

# With neither --new-session nor --die-with-parent, the server stays in its process group and ends as any other does.
_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--cap-drop", "ALL"),
)
_OUT_OF_REACH = (
    *("DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "SSH_AUTH_SOCK", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR"),
    *("ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "TEMP", "TMP"),
)
_TRIAL_SECONDS = 20


class Confined(NamedTuple):
    """Start `words` with no variables, and with no open files but these and stdio.

    The server's variables travel in one of the files, so that none of them can steer bubblewrap's own loader.
    """

    words: list[str]
    files: tuple[int, ...]
    mounted: MountedPaths


@contextmanager
def confined(rules: Rules, command: Sequence[str], variables: Mapping[str, str], cwd: str | None) -> Iterator[Confined]:
    """Start the process inside the block. It blocks, and raises SandboxError, OSError or ValueError."""
    if sys.platform != "linux":
        raise SandboxError("the sandbox works only on Linux. Run the server in a container, or without a sandbox")
    from mcp_server.sandbox.system_calls import compiled_filter

    folder = Path(cwd or ".").absolute()
    mounts = Mounts(rules)
    program = _working_program(tuple(mounts.writable))
    runtime = Runtime(command, variables, folder, mounts.writable)
    runtime.read += map(Path, rules.program)
    inside = {name: value for name, value in variables.items() if name.upper() not in _OUT_OF_REACH}
    inside |= runtime.variables | {"TMPDIR": TEMPORARY_FOLDER}
    inside["JAVA_TOOL_OPTIONS"] = f"-Djava.io.tmpdir={TEMPORARY_FOLDER} {inside.get('JAVA_TOOL_OPTIONS', '')}".strip()
    with ExitStack() as stack:
        files = [_file_with(compiled_filter(), stack)]
        options = [*_ISOLATION, "--seccomp", str(files[0])]
        if rules.hosts:
            from mcp_server.sandbox.network import Network

            network = Network(rules.hosts, variables, stack)
            runtime.add_program(Path(network.launcher[0]))
            command = [*network.launcher, *command]
            inside |= network.variables
            files += [network.channel, network.lifeline]
            options += ["--sync-fd", str(network.lifeline)]
        for path, content in git_files(mounts.writable, variables, resolve(rules.home).real).items():
            files.append(_file_with(content, stack))
            options += ["--file", str(files[-1]), str(path)]  # a listed home folder is mounted over it
        options += mounts.arguments(runtime, variables, folder)
        for path in filter(mounts.is_in_memory, (resolve(path).real for path in runtime.copied)):
            files.append(_file_with(path.read_bytes(), stack))
            options += ["--file", str(files[-1]), str(path)]
        options += [word for name, value in inside.items() if name for word in ("--setenv", name, value)]
        if any("\0" in word for word in options):
            raise ValueError("embedded null byte")
        files.append(_file_with(b"".join(os.fsencode(word) + b"\0" for word in options), stack))
        mounted = MountedPaths(mounts.replaceable(), rules.write)
        yield Confined([program, "--args", str(files[-1]), "--", *command], tuple(files), mounted)


@cache
def _working_program(writable: tuple[Path, ...]) -> str:
    """It is tried once, since a failure of the real start could not be told from the server's own."""
    from mcp_server.sandbox.system_calls import compiled_filter

    folders = [*os.defpath.split(os.pathsep), *os.get_exec_path()]
    found = (shutil.which("bwrap", path=folder) for folder in folders if Path(folder).is_absolute())
    program = next((path for path in found if path and not is_within(resolve(path).real, writable)), None)
    if program is None:
        raise SandboxError("the sandbox needs `bwrap`, outside the folders that it may write. Install bubblewrap")
    with ExitStack() as stack:
        file = _file_with(compiled_filter(), stack)
        mounts = ("--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "--perms", "0700", "--tmpfs", "/dev/shm")
        words = [program, *_ISOLATION, "--seccomp", str(file), *mounts, "--", "/bin/sh", "-c", ":"]
        try:
            trial = subprocess.run(
                words, stdin=subprocess.DEVNULL, capture_output=True, env={}, pass_fds=[file], timeout=_TRIAL_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise SandboxError(f"{program} did not start within {_TRIAL_SECONDS} s") from None
    if trial.returncode:
        cause = " ".join(trial.stderr.decode(errors="replace").split()).rstrip(".")
        needs = "It needs bubblewrap 0.5 or later, and a kernel and AppArmor policy that give it user namespaces"
        raise SandboxError(f"this machine cannot enforce its sandbox ({cause}). {needs}")
    return program


def _file_with(content: bytes, stack: ExitStack) -> int:
    from mcp_server.sandbox.memory_files import memory_file

    file = stack.enter_context(memory_file())
    file.write(content)
    file.seek(0)
    return file.fileno()
