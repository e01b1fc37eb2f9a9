"""Reading the config file: Ariel's TOML, or an MCP client's own file."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from mcp_server.config.client_files.finding import is_clients_file, servers_of
from mcp_server.config.environment import Environment
from mcp_server.config.syntax import parse_document, read_config_text
from mcp_server.errors import ConfigError
from mcp_server.settings import CommaList, Names
from slots.common.validation import Table, first_problem

FORMAT_VERSION = 1
_parse_once = lru_cache(1)(parse_document)
"""All clients of a background process read each save. No one changes what it gives."""


class UserTier(Table):
    """A `[tiers.NAME]` table."""

    tools: Annotated[Names, Field(min_length=1)]
    description: str = ""


class UserSchema(Table):
    """A `[schemas.NAME]` table: the fields of a typed fact."""

    required: Annotated[Names, Field(min_length=1)]
    optional: Names = []


class ConfigFile(Table):
    """What a config file holds."""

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
    text = read_config_text(path, source)
    document, syntax = _parse_once(text, path)
    if is_clients_file(document, syntax, path, environment):
        ours = {key: value for key, value in document.items() if syntax == "toml" and key in ConfigFile.model_fields}
        document = ours | {"servers": servers_of(document, syntax, path, environment)}
    return checked_document(document, path)


def checked_document(document: dict[str, Any], path: Path | str) -> ConfigFile:
    """`path` begins each error. Raises ConfigError."""
    version = document.get("version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ConfigError(f"{path} has version {version}, and this Ariel reads up to {FORMAT_VERSION}. Upgrade Ariel.")
    try:
        return ConfigFile.model_validate(document)
    except ValidationError as error:
        problem = first_problem(error)
    if not problem.is_unknown:
        raise ConfigError(f"{path}: `{problem.key}` cannot be used: {problem.fix}.")
    table: type[Table] = ConfigFile
    if len(problem.place) > 1:
        table = UserTier if problem.place[0] == "tiers" else UserSchema
    raise ConfigError(f"{path}: unknown key `{problem.key}`.{problem.hint(table)}")
