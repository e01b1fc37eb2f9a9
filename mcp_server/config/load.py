"""Layering flags, environment and config file into settings, remembering where each value came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_settings import InitSettingsSource

from mcp_server.config.environment import Environment
from mcp_server.config.file import ConfigFile, read_config_file
from mcp_server.config.oidc import OidcTable, read_oidc
from mcp_server.config.sources import FileSource, FlagSource, SettingsSource, VariableSource
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags
from mcp_server.masking.watch import watch_of
from mcp_server.sandbox.rules import Rules
from mcp_server.settings import ENV_PREFIX, RELOADING, Names, Settings
from slots.catalog import UPSTREAMS
from slots.common.validation import first_problem
from slots.options import FactSchema, Options
from slots.search.embedding.model import Model
from tiers import PRIMITIVES, Exposure, nearest

DEFAULT = "default"


@dataclass(frozen=True)
class Config:
    """The settings, with the config file and the environment that they were read from."""

    settings: Settings
    file: ConfigFile = field(default_factory=ConfigFile)
    path: Path | None = None
    """The config file that was read."""
    allowlist: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    sources: Mapping[str, str] = field(default_factory=dict)
    """The flag, variable or file key behind each setting that is not at its default."""
    warnings: tuple[str, ...] = ()
    environment: Environment = field(default_factory=Environment)
    flags: Flags = field(default_factory=dict, repr=False)
    """What `load_config` was given."""
    oidc: OidcTable | None = None
    sandbox: Rules | None = None
    """That of an `ariel wrap --share`, whose server is the only one."""

    def reload(self) -> "Config":
        """The config as the file is now, under the same flags and environment. Raises ConfigError."""
        if self.path:
            file = read_config_file(self.path, self.source_of("config"), self.environment)
            if file.mcp == self.file.mcp:  # most edits are of servers, and every client of a background process reloads
                return replace(self, file=file)
        return load_config(self.flags, self.environment)

    def applicable_part_of(self, saved: "Config") -> tuple["Config", list[str]]:
        """The saved config with this one's values for all that needs a restart, and the names of those that differ."""
        kept = {
            name: value
            for name, value in self.settings
            if name not in RELOADING and value != getattr(saved.settings, name)
        }
        need_restart = [f"`{name}`" for name in kept]
        if saved.file.schemas != self.file.schemas:
            need_restart.append("[schemas]")
        settings = saved.settings.model_copy(update=kept)
        if settings == self.settings:
            settings = self.settings  # what was made from them can stay
        file = saved.file.model_copy(update={"schemas": self.file.schemas})
        return replace(saved, settings=settings, file=file), need_restart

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
        is_profile = settings.profile is not None
        return Exposure(self._selection, is_profile, settings.meta, settings.read_only, self.allowlist, settings.detail)

    @property
    def _selection(self) -> str:
        selection: str = getattr(self.settings, self.surface_setting) or ""
        if selection.replace(",", "").strip():
            return selection
        if self.settings.profile is not None:
            return "core" if self.settings.memory else PRIMITIVES
        if self.file.servers:
            return UPSTREAMS
        return ""

    @property
    def options(self) -> Options:
        """Every store that is opened with them masks the stored secrets."""
        settings = self.settings
        return Options(
            data_dir=settings.data_dir,
            database_url=settings.database_url.get_secret_value() if settings.database_url else None,
            model=self._model,
            rules_file=settings.rules_file,
            schemas={
                name: FactSchema(tuple(schema.required), tuple(schema.optional))
                for name, schema in self.file.schemas.items()
            },
            max_text_bytes=settings.max_text_bytes,
            max_limit=settings.max_limit,
            max_import_bytes=settings.max_import_bytes,
            mask_secrets=watch_of(settings.data_dir).for_memory,
        )

    @property
    def _model(self) -> str | None:
        name = self.settings.model
        if not self.settings.semantic:
            return None
        if Model.of(name, self.settings.data_dir).on_hub:
            return name
        return str(self.environment.absolute(name))


def load_config(flags: Flags | None = None, environment: Environment | None = None) -> Config:
    """A flag beats the environment, which beats the config file. `flags` is by setting name; None is not given."""
    flags, environment = dict(flags or {}), environment or Environment()
    sources = [FlagSource(flags, environment), VariableSource(environment)]
    config = config_from(sources, environment, default_file=True)
    return replace(config, warnings=_stray_variables(environment), flags=flags)


def config_from(given: Sequence[SettingsSource], environment: Environment, *, default_file: bool) -> Config:
    """From these sources, strongest first, and the file that they name. Raises ConfigError."""
    sources = list(given)
    path, file = _read_file(sources, environment, default_file)
    expected_path = path or environment.default_config_path
    sources.append(FileSource(file.mcp, expected_path, environment))
    return Config(
        _validated(sources, environment),
        file,
        path,
        allowlist=_allowlist(file, expected_path),
        sources=_origins(sources),
        environment=environment,
        oidc=read_oidc(file.mcp.get("oidc"), expected_path),
    )


def config_without_file(flags: Flags, environment: Environment) -> Config:
    """The same, for a gateway that no config file shapes."""
    sources = [FlagSource(flags, environment), VariableSource(environment)]
    settings = _validated(sources, environment)
    return Config(settings, sources=_origins(sources), environment=environment)


def _origins(sources: list[SettingsSource]) -> dict[str, str]:
    return {name: source.origin(name) for source in reversed(sources) for name in source.values}


def _read_file(
    sources: list[SettingsSource], environment: Environment, default_file: bool
) -> tuple[Path | None, ConfigFile]:
    """The file that a source names, or else the default one if it is there."""
    value, origin = _given("config", sources)
    path = value or environment.default_config_path
    if not value and not (default_file and path.exists()):
        return None, ConfigFile()
    return path, read_config_file(path, origin, environment)


def _given(setting: str, sources: list[SettingsSource]) -> tuple[Any, str]:
    """The strongest source's value for a setting, and where it was written."""
    for source in sources:
        if setting in source.values:
            return source.values[setting], source.origin(setting)
    return None, DEFAULT


def _validated(sources: list[SettingsSource], environment: Environment) -> Settings:
    defaults = InitSettingsSource(Settings, {"data_dir": environment.default_data_dir})
    try:
        settings = Settings(_build_sources=((*sources, defaults), {}))  # type: ignore[call-arg]
    except ValidationError as error:
        problem = first_problem(error)
        name = problem.place[0]
        value, origin = _given(name, sources)
        shown = "its value" if name in ("database_url", "login_key") else repr(value)
        raise ConfigError(f"Setting `{name}` from {origin} cannot be {shown}: {problem.fix}.") from None
    if settings.data_dir.is_file():
        _, origin = _given("data_dir", sources)
        raise ConfigError(f"Setting `data_dir` from {origin} is the file {settings.data_dir}. Name a folder.")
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
    warnings = []
    for name in environment.variables:
        setting = name.removeprefix(ENV_PREFIX).lower()
        if name.startswith(ENV_PREFIX) and setting not in Settings.model_fields:
            warnings.append(f"{name} is not a setting, and is ignored.{nearest(setting, Settings.model_fields)}")
    return tuple(warnings)
