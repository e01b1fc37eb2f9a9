"""Layering flags, environment and config file into settings, remembering where each value came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from mcp_server.config.environment import Environment
from mcp_server.config.file import ConfigFile, read_config_file
from mcp_server.config.oidc import OidcTable, read_oidc
from mcp_server.errors import ConfigError
from mcp_server.settings import ENV_PREFIX, Names, Settings
from slots.catalog import UPSTREAMS
from slots.options import FactSchema, Options
from slots.search.embedding.model import Model
from tiers import Exposure, nearest

DEFAULT = "default"
_SURFACE = ("expose", "profile")
_NEGATED_FLAGS = {"memory": "--no-memory", "auth": "--no-auth"}
_PATHS = ("data_dir", "rules_file", "config")

_Given = dict[str, tuple[Any, str]]


@dataclass(frozen=True)
class Config:
    settings: Settings
    file: ConfigFile = field(default_factory=ConfigFile)
    path: Path | None = None
    """The config file that was read."""
    allowlist: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    sources: Mapping[str, str] = field(default_factory=dict)
    """The flag, variable or file key behind each setting that is not at its default."""
    warnings: tuple[str, ...] = ()
    environment: Environment = field(default_factory=Environment)
    flags: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """What `load_config` was given."""
    oidc: OidcTable | None = None

    def reload(self) -> "Config":
        """The config as the file is now, under the same flags and environment. Raises ConfigError."""
        return load_config(self.flags, self.environment)

    @property
    def expected_path(self) -> Path:
        """Where the config file is looked for, whether or not it is there."""
        return self.path or self.environment.default_config_path

    def source_of(self, setting: str) -> str:
        return self.sources.get(setting, DEFAULT)

    @property
    def surface_setting(self) -> str:
        return "expose" if self.settings.profile is None else "profile"

    @property
    def exposure(self) -> Exposure:
        settings = self.settings
        selection = (settings.expose if settings.profile is None else settings.profile) or ""
        if not selection.replace(",", "").strip():
            selection = "core" if settings.profile is not None else UPSTREAMS if self.file.servers else ""
        return Exposure(
            selection, settings.profile is not None, settings.meta, settings.read_only, self.allowlist, settings.detail
        )

    @property
    def options(self) -> Options:
        settings = self.settings
        return Options(
            data_dir=settings.data_dir,
            database_url=settings.database_url.get_secret_value() if settings.database_url else None,
            model=self._model if settings.semantic else None,
            rules_file=settings.rules_file,
            schemas={
                name: FactSchema(tuple(schema.required), tuple(schema.optional))
                for name, schema in self.file.schemas.items()
            },
            max_text_bytes=settings.max_text_bytes,
            max_limit=settings.max_limit,
            max_import_bytes=settings.max_import_bytes,
        )

    @property
    def _model(self) -> str:
        name = self.settings.model
        return name if Model.of(name, self.settings.data_dir).on_hub else str(self.environment.absolute(name))


def load_config(flags: Mapping[str, Any] | None = None, environment: Environment | None = None) -> Config:
    """A flag beats the environment, which beats the config file. `flags` is by setting name; None is not given."""
    flags, environment = dict(flags or {}), environment or Environment()
    flagged = {name: (value, _flag(name)) for name, value in flags.items() if value is not None}
    # An empty `--profile` or `--expose` is still a choice; any other empty value means unset.
    from_flags = {name: given for name, given in flagged.items() if name in _SURFACE or not _is_blank(given[0])}
    from_env = _variable_layer(environment)

    named, source = (from_env | from_flags).get("config", (None, DEFAULT))
    path = environment.absolute(named) if named else environment.default_config_path
    found = bool(named) or path.exists()
    file = read_config_file(path, source, environment) if found else ConfigFile()

    chosen: _Given = {}
    for layer in (_file_layer(file, path, environment), from_env, from_flags):
        if all(name in layer for name in _SURFACE):
            both = " and ".join(layer[name][1] for name in _SURFACE)
            raise ConfigError(f"{both} are both set, but they are one choice. Keep one.")
        if any(name in layer for name in _SURFACE):
            chosen = {name: given for name, given in chosen.items() if name not in _SURFACE}
        chosen |= layer
    sources = {name: source for name, (_, source) in chosen.items()}
    settings, allowlist, strays = _validated(chosen, environment), _allowlist(file, path), _stray_variables(environment)
    oidc = read_oidc(file.mcp.get("oidc"), path)
    return Config(settings, file, path if found else None, allowlist, sources, strays, environment, flags, oidc)


def _flag(name: str) -> str:
    return _NEGATED_FLAGS.get(name, "--" + name.replace("_", "-"))


def _is_blank(value: Any) -> bool:
    return isinstance(value, str) and not value.strip()


def _variable_layer(environment: Environment) -> _Given:
    variables = {name.upper(): value for name, value in environment.variables.items()}
    names = {setting: ENV_PREFIX + setting.upper() for setting in Settings.model_fields}
    return {setting: (variables[name], name) for setting, name in names.items() if variables.get(name, "").strip()}


def _file_layer(file: ConfigFile, path: Path, environment: Environment) -> _Given:
    known = [name for name in Settings.model_fields if name != "config"]
    valid = [*known, "allowlist", "oidc"]
    layer: _Given = {}
    for name, value in file.mcp.items():
        if name not in valid:
            hint = nearest(name, valid) or f" Valid keys: {', '.join(valid)}."
            raise ConfigError(f"{path}: unknown key `{name}` under [mcp].{hint}")
        if name in known and (name in _SURFACE or not _is_blank(value)):
            # The working directory is the client's to choose, so a relative path starts at the file.
            located = (
                path.parent / environment.expand_home(value) if name in _PATHS and isinstance(value, str) else value
            )
            layer[name] = (located, f"[mcp].{name} in {path}")
    return layer


def _validated(chosen: _Given, environment: Environment) -> Settings:
    values: dict[str, Any] = {"data_dir": environment.default_data_dir}
    for name, (value, _) in chosen.items():
        values[name] = environment.absolute(value) if name in _PATHS and isinstance(value, str | Path) else value
    try:
        settings = Settings(**values)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        value, source = chosen[name]
        shown = "its value" if name == "database_url" else repr(value)
        fix = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise ConfigError(f"Setting `{name}` from {source} cannot be {shown}: {fix}.") from None
    if settings.data_dir.is_file():
        source = chosen.get("data_dir", (None, DEFAULT))[1]
        raise ConfigError(f"Setting `data_dir` from {source} is the file {settings.data_dir}. Name a folder.")
    return settings


def _allowlist(file: ConfigFile, path: Path) -> dict[str, tuple[str, ...]]:
    if "allowlist" not in file.mcp:
        return {}
    try:
        rows = TypeAdapter(dict[str, Names]).validate_python(file.mcp["allowlist"])
    except ValidationError:
        raise ConfigError(f'{path}: each row of [mcp.allowlist] is a list of tiers, as in alice = ["wiki"].') from None
    return {"*": ()} | {owner: tuple(names) for owner, names in rows.items()}


def _stray_variables(environment: Environment) -> tuple[str, ...]:
    strays = (name for name in environment.variables if name.startswith(ENV_PREFIX))
    return tuple(
        f"{name} is not a setting, and is ignored.{nearest(setting, Settings.model_fields)}"
        for name in strays
        if (setting := name.removeprefix(ENV_PREFIX).lower()) not in Settings.model_fields
    )
