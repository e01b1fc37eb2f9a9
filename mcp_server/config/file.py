"""Reading the config file: Ariel's TOML, or an MCP client's own file."""

import json
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

from platformdirs import user_config_path
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from mcp_server.config.dialects import CODEX_KEY, servers_of
from mcp_server.config.environment import Environment
from mcp_server.errors import ConfigError
from mcp_server.settings import CommaList, Names
from slots.textfile import read_text
from tiers import nearest

FORMAT_VERSION = 1
_STRING_OR_COMMENT = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|//.*|/\*[\s\S]*?\*/""")


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class UserTier(_Table):
    tools: Annotated[Names, Field(min_length=1)]
    description: str = ""


class UserSchema(_Table):
    required: Annotated[Names, Field(min_length=1)]
    optional: Names = []


class ConfigFile(_Table):
    version: int = FORMAT_VERSION
    mcp: dict[str, Any] = {}
    tiers: dict[str, UserTier] = {}
    presets: dict[str, CommaList] = {}
    schemas: dict[str, UserSchema] = {}
    servers: dict[str, Any] = {}
    """Entries in Ariel's own form, unchecked: a bad one stops only its server."""


def default_path() -> Path:
    return user_config_path("ariel", appauthor=False) / "ariel.toml"


def read_config_file(path: Path, source: str, environment: Environment | None = None) -> ConfigFile:
    """Read the file that `source`, a flag or a variable, named."""
    environment = environment or Environment()
    try:
        text = read_text(path)
    except OSError as error:
        raise ConfigError(
            f"The config file {path} ({source}) cannot be read: {error.strerror}. Check the path."
        ) from None
    except ValueError:
        raise ConfigError(f"The config file {path} ({source}) is not text. Save it as UTF-8.") from None
    if path.suffix.lower().startswith(".json") or text.lstrip().startswith(("{", "/")):
        return ConfigFile(servers=servers_of(_json_object(text, path), path, environment))
    try:
        document = tomllib.loads(text)
    except ValueError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    if CODEX_KEY in document:
        ours = {key: value for key, value in document.items() if key in ConfigFile.model_fields}
        document = ours | {"servers": servers_of(document, path, environment)}
    return _checked(document, path)


def _json_object(text: str, path: Path) -> dict[str, Any]:
    try:
        document = json.loads(text.strip() or "{}")
    except (ValueError, RecursionError):
        document = _lenient_json(text, path)
    if not isinstance(document, dict):
        raise ConfigError(f'{path}, line 1: the file must hold one object, as in {{"mcpServers": {{...}}}}.')
    return document


def _lenient_json(text: str, path: Path) -> Any:
    """JSON with comments and trailing commas."""
    import json5  # slow to import and to run, and most files do not need it

    for token in _STRING_OR_COMMENT.finditer(text):
        # JSON5 would drop the backslashes of a Windows path in silence.
        if token[0][0] != "/" and set(re.findall(r"\\(.)", token[0])) - set("\"'\\/bfnrtu"):
            line = text.count("\n", 0, token.start()) + 1
            raise ConfigError(f"{path} is not valid JSON: line {line} has a lone backslash. Write \\\\ or /.")
    try:
        return json5.loads(text)
    except (ValueError, RecursionError) as error:
        cause = re.sub(r"^<string>:(\d+) U", r"line \1: u", str(error))
        raise ConfigError(f"{path} is not valid JSON: {cause}. Correct that line, or the one before it.") from None


def _checked(document: dict[str, Any], path: Path) -> ConfigFile:
    if isinstance(version := document.get("version"), int) and version > FORMAT_VERSION:
        raise ConfigError(f"{path} has version {version}, and this Ariel reads up to {FORMAT_VERSION}. Upgrade Ariel.")
    try:
        return ConfigFile.model_validate(document)
    except ValidationError as error:
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] != "extra_forbidden":
            raise ConfigError(f"{path}: `{key}`: {problem['msg']}.") from None
        table: type[BaseModel] = ConfigFile
        if len(problem["loc"]) > 1:
            table = UserTier if problem["loc"][0] == "tiers" else UserSchema
        known = list(table.model_fields)
        hint = nearest(str(problem["loc"][-1]), known)
        raise ConfigError(f"{path}: unknown key `{key}`.{hint} Valid here: {', '.join(known)}.") from None
