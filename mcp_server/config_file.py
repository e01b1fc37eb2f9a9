"""Reading the config file."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from platformdirs import user_config_path
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from mcp_server.errors import ConfigError
from mcp_server.settings import CommaList
from slots.textfile import read_text
from tiers import nearest

FORMAT_VERSION = 1
Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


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


def default_path() -> Path:
    return user_config_path("ariel", appauthor=False) / "ariel.toml"


def read_config_file(path: Path, source: str) -> ConfigFile:
    """Read the file that `source`, a flag or a variable, named."""
    try:
        document = tomllib.loads(read_text(path))
    except OSError as error:
        raise ConfigError(
            f"The config file {path} ({source}) cannot be read: {error.strerror}. Check the path."
        ) from None
    except ValueError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}. Correct that line.") from None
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
