"""Reading the config file: Ariel's TOML, or an MCP client's own file."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from mcp_server.config.dialects import is_clients_file, servers_of
from mcp_server.config.environment import Environment
from mcp_server.config.syntax import read_document
from mcp_server.errors import ConfigError
from mcp_server.settings import CommaList, Names
from tiers import nearest

FORMAT_VERSION = 1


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


def read_config_file(path: Path, source: str, environment: Environment | None = None) -> ConfigFile:
    """Read the file that `source`, a flag or a variable, named."""
    environment = environment or Environment()
    document, syntax = read_document(path, source)
    if is_clients_file(document, syntax, path, environment):
        ours = {key: value for key, value in document.items() if syntax == "toml" and key in ConfigFile.model_fields}
        document = ours | {"servers": servers_of(document, syntax, path, environment)}
    return _checked(document, path)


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
