"""A `[servers.NAME]` table: its keys, and whether it would start Ariel itself."""

import re
from collections.abc import Sequence
from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    ValidationError,
)

from mcp_server.config.oauth import Grant, OAuthTable
from mcp_server.config.variables import EntryError
from mcp_server.messages import compact
from mcp_server.settings import Names, Pin
from tiers import nearest

Text = Annotated[str, BeforeValidator(lambda value: compact(value) if isinstance(value, int | float) else value)]
"""People write `PORT = 8080` and `DEBUG = true` without quotes."""
_PROGRAM = re.compile(r"ariel(\.exe)?|mcp_server", re.IGNORECASE)


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    command: str = ""
    args: list[Text] = []
    env: dict[str, Text] = {}
    env_file: str = ""
    pass_env: Names = []
    cwd: str = ""
    url: str = ""
    headers: dict[str, Text] = {}
    headers_command: Names = []
    oauth: OAuthTable | None = None
    grant: Grant | None = None
    transport: Literal["stdio", "http", "sse"] | None = None
    protocol: Literal["auto", "handshake", "stateless"] = "auto"
    enabled: bool = True
    timeout: PositiveFloat | None = None
    startup_timeout: PositiveFloat | None = None
    idle_timeout: NonNegativeFloat | None = None
    share: Literal["all", "owner", "session"] = "all"
    roots: bool | None = None
    project: str = ""

    tier: str = ""
    prefix: str | None = None
    description: str = ""
    restricted: bool = False
    scope_arg: str = ""
    include_tools: Names | None = None
    exclude_tools: Names = []
    effects: dict[str, Literal["read", "write", "destructive"]] = {}
    defaults: dict[str, Any] = {}
    unknown_args: Literal["check", "pass"] = "check"
    confirm: Names = []
    pin: Pin | None = None
    result_tokens: NonNegativeInt | None = None


def read_entry(table: Any) -> tuple[Entry, str | None]:
    """The entry, and what is wrong with it. A bad one keeps the keys that are right, such as `restricted`."""
    table = table if isinstance(table, dict) else {}
    try:
        entry = Entry.model_validate(table)
        _check_address(entry)
    except EntryError as error:
        return entry, str(error)
    except ValidationError as error:
        bad = {problem["loc"][0] for problem in error.errors()}
        entry = Entry.model_validate({key: value for key, value in table.items() if key not in bad})
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] != "extra_forbidden":
            return entry, f"`{key}` {problem['msg'].removeprefix('Input ')}"
        hint = nearest(key, Entry.model_fields) or f" Valid keys: {', '.join(Entry.model_fields)}"
        return entry, f"its key `{key}` is unknown.{hint}"
    return entry, None


def _check_address(entry: Entry) -> None:
    if bool(entry.command.strip()) == bool(entry.url.strip()):
        raise EntryError("it needs either `command` or `url`, and only one of them")
    if entry.transport and (entry.transport == "stdio") != bool(entry.command):
        raise EntryError(f"transport '{entry.transport}' does not go with `{'command' if entry.command else 'url'}`")


def starts_gateway(command: str, args: Sequence[str]) -> bool:
    """Whether a command line runs `ariel serve`, directly or through a launcher such as `uvx` or `sh -c`."""
    words = " ".join(map(str, [command, *args])).replace('"', " ").replace("'", " ").split()
    before = words[: words.index("serve")] if "serve" in words else []
    return any(_PROGRAM.fullmatch(PureWindowsPath(word).name) for word in before[-1:])
