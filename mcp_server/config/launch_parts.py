"""The parts of a launch that may decide what a call acts on. A replay compares them with those of its original."""

import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from mcp_server.audit_log.launch_digest import Parts
from mcp_server.clients.session_variables import lasting_variables
from mcp_server.config.inherited import LOGIN_VARIABLES, NETWORK_VARIABLES

_CHOOSES_NO_TARGET = re.compile(
    r"PATH|PWD|SHELL|USER|LOGNAME|TMPDIR|TE?MP|TZ|LANG|LANGUAGE|LC_\w+|TERM|TERM_PROGRAM\w*|COLORTERM|COLUMNS|LINES"
    r"|SSH_AGENT_PID|ARIEL_\w+|MCP_GATEWAY_ANCESTORS"
)
"""These often differ between a client and a shell, or from one login to the next."""


def process_parts(command: Sequence[str], folder: str, inherited: Mapping[str, str], own: Mapping[str, str]) -> Parts:
    """`own` has the variables that the server's entry sets, all of which count."""
    variables = {name: value for name, value in lasting_variables(inherited).items() if _may_choose_target(name)}
    variables.update(own)
    program = _folder_of(command[0], own.get("PATH", inherited.get("PATH")))
    parts = {"the command line": json.dumps(command), "the program on the PATH": program, "the folder": folder}
    return (*parts.items(), *named_parts("the variable", variables))


def named_parts(kind: str, values: Mapping[str, object]) -> Parts:
    return tuple((f"{kind} {name}", json.dumps(values[name], sort_keys=True, default=str)) for name in sorted(values))


def _may_choose_target(name: str) -> bool:
    return not (name in LOGIN_VARIABLES or name in NETWORK_VARIABLES or _CHOOSES_NO_TARGET.fullmatch(name))


def _folder_of(program: str, path: str | None) -> str:
    """Of a program that is named without one. A version manager gives each terminal its own link to that folder."""
    found = shutil.which(program, path=path or os.defpath) if Path(program).name == program else None
    return os.path.realpath(Path(found).parent) if found else ""
