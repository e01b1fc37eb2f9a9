"""A `[servers.NAME]` table: its keys, and whether it would start Ariel itself."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    InstanceOf,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    Tag,
    ValidationError,
)

from mcp_server.config.server_object import ServerObject
from mcp_server.messages import compact
from mcp_server.settings import Names, Pin
from slots.common.validation import Problem, Table, first_problem

_PROGRAM = re.compile(r"ariel(\.exe)?|mcp_server", re.IGNORECASE)
_OF_A_PROCESS_OR_ADDRESS = (
    *("command", "args", "env", "env_file", "pass_env", "cwd", "url", "headers", "headers_command", "openapi"),
    *("path_slashes", "oauth", "grant", "transport", "sandbox"),
)


def _quoted(value: Any) -> Any:
    """People write `PORT = 8080` and `DEBUG = true` without quotes."""
    if isinstance(value, int | float):
        return compact(value)
    return value


Text = Annotated[str, BeforeValidator(_quoted)]
Grant = Literal["authorization_code", "client_credentials"]
Algorithm = Literal["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]


class OAuthTable(Table):
    """The `oauth` table of an entry."""

    client_id: str = ""
    client_secret: str = ""
    scopes: Names = []
    grant: Grant | None = None
    issuer: str = ""
    resource: str = ""
    redirect_uri: str = ""
    client_metadata_url: str = ""
    private_key: str = ""
    certificate: str = ""
    algorithm: Algorithm = "RS256"
    authorization_params: dict[str, Text] = {}
    assume_pkce_support: bool = False
    allow_issuer_mismatch: bool = False


class SandboxTable(Table):
    """The `sandbox` table of an entry."""

    read: list[str] = []
    write: list[str] = []
    hosts: list[str] = []


def _sandbox_kind(value: Any) -> str:
    return "switch" if isinstance(value, bool) else "table"


Sandbox = Annotated[
    Annotated[bool, Tag("switch")] | Annotated[SandboxTable, Tag("table")], Discriminator(_sandbox_kind)
]


class Entry(Table):
    """One server of the config: how it is reached, and then how its tools are served."""

    command: str = ""
    args: list[Text] = []
    env: dict[str, Text] = {}
    env_file: str = ""
    pass_env: Names = []
    cwd: str = ""
    sandbox: Sandbox = False
    url: str = ""
    headers: dict[str, Text] = {}
    openapi: str = ""
    path_slashes: bool = False
    headers_command: Names = []
    oauth: OAuthTable | None = None
    grant: Grant | None = None
    login: Literal["own", "shared"] = "own"
    transport: Literal["stdio", "http", "sse"] | None = None
    protocol: Literal["auto", "handshake", "stateless"] = "auto"
    enabled: bool = True
    timeout: PositiveFloat | None = None
    startup_timeout: PositiveFloat | None = None
    idle_timeout: NonNegativeFloat | None = None
    share: Literal["auto", "all", "owner", "session"] = "auto"
    roots: bool | None = None
    project: str = ""

    tier: str = ""
    tiers: Literal["server", "tags"] = "server"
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
    confirm_writes: Names = []
    pin: Pin | None = None
    result_tokens: NonNegativeInt | None = None
    record: bool | None = None


class ObjectEntry(Entry):
    """The entry of a server that is an object of this process."""

    server: InstanceOf[ServerObject] = Field(exclude=True)


def read_entry(table: Any) -> tuple[Entry, str | None]:
    """The entry, and what is wrong with it. A bad one keeps the keys that are right, such as `restricted`."""
    if not isinstance(table, dict):
        table = {}
    model = ObjectEntry if isinstance(table.get("server"), ServerObject) else Entry
    try:
        entry = model.model_validate(table)
    except ValidationError as error:
        bad = {found["loc"][0] for found in error.errors()}
        entry = model.model_validate({key: value for key, value in table.items() if key not in bad})
        return entry, _key_problem(first_problem(error))
    return entry, _address_problem(entry) or _login_problem(entry)


def _key_problem(problem: Problem) -> str:
    if problem.place[0] == "sandbox":
        return _sandbox_problem(replace(problem, place=("sandbox", *problem.place[2:])))
    if not problem.is_unknown:
        return f"`{problem.key}` {problem.fix.removeprefix('it ')}"
    table = OAuthTable if len(problem.place) > 1 else Entry
    return f"its key `{problem.key}` is unknown.{problem.hint(table).removesuffix('.')}"


def _sandbox_problem(problem: Problem) -> str:
    if problem.is_unknown:
        return f"its key `{problem.key}` is unknown.{problem.hint(SandboxTable).removesuffix('.')}"
    if len(problem.place) == 1:
        return "`sandbox` should be true, false, or a table with `read`, `write` and `hosts`"
    return f"`{problem.key}` {problem.fix.removeprefix('it ')}"


def _address_problem(entry: Entry) -> str | None:
    if isinstance(entry, ObjectEntry):
        misplaced = [key for key in _OF_A_PROCESS_OR_ADDRESS if getattr(entry, key)]
        return f"`{misplaced[0]}` does not go with a FastMCP object. Remove it" if misplaced else None
    if entry.openapi:
        return _openapi_problem(entry)
    if entry.path_slashes:
        return "`path_slashes` goes only with `openapi`"
    if bool(entry.command.strip()) == bool(entry.url.strip()):
        return "it needs either `command` or `url`, and only one of them"
    if entry.sandbox and entry.url.strip():
        return "`sandbox` does not go with `url`: a remote server does not run on this machine. Remove it"
    if entry.transport and (entry.transport == "stdio") != bool(entry.command):
        given = "command" if entry.command else "url"
        return f"transport '{entry.transport}' does not go with `{given}`"
    return None


def _login_problem(entry: Entry) -> str | None:
    if "${personal:" not in compact([entry.headers, entry.env]).replace("$${", ""):
        return None
    conflicts = {
        'share = "all"': entry.share == "all",
        'login = "shared"': entry.login == "shared",
        "oauth": entry.oauth,
        "grant": entry.grant,
        "headers_command": entry.headers_command,  # what it prints could replace the token, or name another host
    }
    for key, is_set in conflicts.items():
        if is_set:
            return f"`{key}` does not go with ${{personal:...}}, which is each person's own token. Remove one of them"
    return None


def _openapi_problem(entry: Entry) -> str | None:
    for key in ("command", "args", "cwd", "transport", "protocol"):
        if getattr(entry, key) != Entry.model_fields[key].default:
            return f"`{key}` does not go with `openapi`. Remove it"
    for key in ("oauth", "grant", "headers_command"):
        if getattr(entry, key):
            return f"`{key}` does not go with `openapi`. Put the API's credential in `headers`"
    if not entry.url.strip():
        return "`openapi` needs `url`, the address that the document's paths are added to"
    return None


def starts_gateway(command: str, args: Sequence[str]) -> bool:
    """Whether a command line runs `ariel serve`, directly or through a launcher such as `uvx` or `sh -c`."""
    words = " ".join(map(str, [command, *args])).replace('"', " ").replace("'", " ").split()
    if "serve" not in words[1:]:
        return False
    program = words[words.index("serve", 1) - 1]
    return bool(_PROGRAM.fullmatch(PureWindowsPath(program).name))
