"""From an entry's command to the arguments and variables that a child is started with."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mcp_server.config.command_words import split_command_line
from mcp_server.config.environment import Environment
from mcp_server.config.inherited import with_platform_names
from mcp_server.config.launch import Launch

NO_WINDOW = 0x08000000 if sys.platform == "win32" else 0
"""CREATE_NO_WINDOW, or each child of a desktop client would open a console."""
_RUNTIME = re.compile(rb"#! ?/usr/bin/env +(?:-S +)?([\w.-]+)")


def child_command(words: Sequence[str], launch: Launch) -> tuple[list[str], dict[str, str]]:
    """It looks at the disk. Raises ValueError for a command line with an open quote."""
    env = with_platform_names(launch.inherited | launch.env)
    command, *args = words
    if " " in command and not args and not _find(command, env, launch.workdir):
        # Some clients take a whole command line there.
        command, *args = map(Environment(env, Path(launch.workdir)).expand_home, split_command_line(command))
    program = _find(command, env, launch.workdir)
    if program and Path(command).name != command:
        env["PATH"] = _path_for(Path(program), env.get("PATH", os.defpath))
    return [program or command, *args], env


def _find(command: str, env: dict[str, str], workdir: str) -> str | None:
    """The program's full path. On Windows this adds the extension, as in `npx.cmd`."""
    if Path(command).name == command:
        folders = (str(Path(workdir, folder)) for folder in os.get_exec_path(env))
        return shutil.which(command, path=os.pathsep.join(folders))
    path = Path(workdir, command)
    return shutil.which(path.name, path=path.parent) or (str(path) if os.path.exists(path) else None)  # noqa: PTH110


def _path_for(program: Path, path: str) -> str:
    """A launcher such as `npx` needs the runtime in its own folder, which a desktop client's PATH often lacks.

    The folder goes first only for a script that names such a runtime. Otherwise it changes no command that works.
    """
    folder, folders = str(program.parent), path.split(os.pathsep)
    if folder in folders or program.name.startswith("python"):  # an interpreter is its own runtime
        return path
    with suppress(OSError), program.open("rb") as file:
        if (runtime := _RUNTIME.match(file.read(256))) and program.with_name(runtime[1].decode()).exists():
            return os.pathsep.join([folder, *folders])
    return os.pathsep.join([*folders, folder])
