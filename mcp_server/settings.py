"""Every setting, declared once.

A field `x_y` is `ARIEL_X_Y` in the environment and `x_y` under `[mcp]`. `RELOADS` in its type makes a saved change
apply while serving, and a `Flag` gives it `--x-y`. `scripts/docs` writes the reference page and `flag_table.py`.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
)
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from mcp_server.audit_log.record import RecordLimits
from mcp_server.flags import flag_for, read_switch
from slots.options import MIB, Options
from slots.store.engines.address import postgres_url
from slots.store.model import LONGEST_OWNER, LONGEST_PROJECT_NAME, is_owner_name, is_project_name
from tiers import Detail, Meta

ENV_PREFIX = "ARIEL_"
SURFACE_SETTINGS = ("expose", "profile")
"""They are one choice: where either is given, it replaces both of a weaker source."""
META_VALUES = {Meta.OFF: "0", Meta.ON: "1", Meta.SPLIT: "split"}


@dataclass(frozen=True)
class Flag:
    """Gives a setting a flag on `ariel serve`, and on the commands that take all of its settings."""

    help: str | None = None
    """None shows the setting's own description."""
    http: bool = False
    """Only `ariel serve` takes it."""
    both_ways: bool = False
    """A switch has `--x` and `--no-x`. Otherwise it has the one that changes its default."""


RELOADS = object()
"""Marks a setting that is read each time it is needed, so that a running Ariel takes up a saved change."""
_IS_PATH = object()
_SHORTEST_LOGIN_KEY = 32


def _project_name(name: str) -> str:
    if not is_project_name(name):
        raise ValueError(f"use 1 to {LONGEST_PROJECT_NAME} printable characters")
    return name.strip()


def _switch(value: Any) -> bool:
    is_on = read_switch(value)
    if is_on is None:
        raise ValueError("use 1/0, true/false, yes/no or on/off")
    return is_on


def read_meta(value: Any) -> Meta:
    if str(value).strip().lower() == Meta.SPLIT:
        return Meta.SPLIT
    is_on = read_switch(value)
    if is_on is None:
        raise ValueError("use 1 (a dispatcher per tier), split (a reading and a writing one) or 0")
    return Meta.ON if is_on else Meta.OFF


def check_owner(name: str) -> str:
    if not is_owner_name(name):
        raise ValueError(f"use 1 to {LONGEST_OWNER} printable characters")
    return name


def _database_url(url: SecretStr) -> SecretStr:
    postgres_url(url.get_secret_value())
    return url


def _login_key(key: SecretStr) -> SecretStr:
    if len(key.get_secret_value()) < _SHORTEST_LOGIN_KEY:
        raise ValueError(f"use at least {_SHORTEST_LOGIN_KEY} random characters, as from `openssl rand -hex 32`")
    return key


def _comma_list(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ",".join(value)
    return value


def as_list(value: Any) -> Any:
    """One name, where a list of them is expected, as that list."""
    if isinstance(value, str):
        return [value]
    return value


def _choice(value: Any) -> str:
    """A word in any case. `0`, `false` and `no` mean `off`."""
    if read_switch(value) is False:
        return "off"
    return str(value).strip().lower()


Choice = BeforeValidator(_choice)
Pin = Annotated[Literal["warn", "block", "off"], Choice]
Switch = Annotated[bool, BeforeValidator(_switch)]
Names = Annotated[list[str], BeforeValidator(as_list)]
CommaList = Annotated[str, BeforeValidator(_comma_list)]
ProjectName = Annotated[str, AfterValidator(_project_name)]
Owner = Annotated[str, AfterValidator(check_owner)]
_Absolute = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Location = Annotated[_Absolute, _IS_PATH]
OptionalLocation = Annotated[_Absolute | None, _IS_PATH]


class Settings(BaseSettings):
    """The values that Ariel runs with. `load_config` fills them from flags, the environment and the config file."""

    model_config = SettingsConfigDict(env_prefix=ENV_PREFIX, extra="forbid", frozen=True, use_attribute_docstrings=True)

    expose: Annotated[
        CommaList | None, RELOADS, Flag("A fixed surface: tiers, presets, slot:NAME, tag:NAME, tool:GLOB, all, -ITEM.")
    ] = None
    """A fixed surface, in the selection grammar. Unset: `primitives`, plus `upstreams` if there are any."""
    profile: Annotated[
        CommaList | None, RELOADS, Flag("A starting surface, plus tools that find and load the rest.")
    ] = None
    """A starting surface plus the discovery tools. It and `expose` are one choice."""
    meta: Annotated[Meta, BeforeValidator(read_meta), RELOADS, Flag()] = Meta.OFF
    """`1`, or the flag alone: a dispatcher per tier. `split`: a reading and a writing one."""
    detail: Annotated[Detail, Choice, RELOADS, Flag()] = Detail.SIGNATURES
    """How a dispatcher shows its members: `signatures`, or `names` alone."""
    dispatcher_tokens: Annotated[PositiveInt | None, RELOADS] = None
    """A cap on the tokens that one dispatcher spends on its members. Past it, each shows less; `doctor` says what."""
    max_loaded: Annotated[PositiveInt, RELOADS] = 30
    """Tools that one session lists from `smart_load`. The least recently used leave the list, and stay callable."""
    read_only: Annotated[Switch, RELOADS, Flag()] = False
    """Only reading tools and reading actions."""
    user_id: Annotated[Owner | None, Flag()] = None
    """Binds every call that has no API key to this owner."""
    project: Annotated[ProjectName | None, Flag()] = None
    """The project that memory belongs to, in place of the folder's. `none` is one memory for all folders."""
    memory: Annotated[Switch, RELOADS, Flag("Leave the built-in tools out.")] = True
    """Off leaves the built-in tools out."""
    data_dir: Annotated[Location, Flag()] = Field(default_factory=lambda: user_data_path("ariel", appauthor=False))
    """Folder of the store, caches, backups, exports and audit log. Unset: the platform's data folder."""
    config: Annotated[OptionalLocation, Flag()] = None
    """Ariel's TOML file, or a client's own config. Unset: `ariel.toml` in the platform's config folder."""
    database_url: Annotated[SecretStr, AfterValidator(_database_url)] | None = None
    """A PostgreSQL URL, which needs the extra `postgres`. Unset: SQLite in the data folder."""
    rules_file: OptionalLocation = None
    """Rules for automatically saved text. Unset: `rules.toml` in the data folder."""
    model: str = "Xenova/all-MiniLM-L6-v2"
    """Name or folder of the embedding model. It is used once `ariel model pull` has fetched it."""
    semantic: Switch = True
    """Off searches by words alone, even when the model is present."""

    result_tokens: Annotated[NonNegativeInt, RELOADS, Flag()] = 0
    """A larger result becomes a preview, and `ariel_result` reads the rest. 0 is off; 5000 is advised."""
    result_cache_bytes: PositiveInt = 256 * MIB
    """Memory for the results that are held for `ariel_result`."""
    scripts: Annotated[Literal["off", "read", "write"], Choice, RELOADS, Flag()] = "off"
    """`read` or `write` lists `ariel_run`, which runs many calls as one script. It needs the extra `scripts`."""
    script_timeout: Annotated[PositiveFloat, RELOADS] = 120
    """Seconds that a script may take, its calls included."""
    script_cpu_seconds: Annotated[PositiveFloat, RELOADS] = 10
    """Seconds that a script may compute."""
    script_memory_bytes: Annotated[PositiveInt, RELOADS] = 128 * MIB
    """Memory of one script."""
    script_max_calls: Annotated[PositiveInt, RELOADS] = 100
    """Calls that one script may make."""
    script_concurrency: Annotated[PositiveInt, RELOADS] = 8
    """Calls that one script may have under way at once."""

    shared: Annotated[Switch, Flag(both_ways=True)] = False
    """On stdio, join the account's background Ariel, which starts at once and shares servers between clients."""
    shared_linger: NonNegativeFloat = 600
    """Seconds that the background process stays after its last client has left."""

    pin: Annotated[Pin, RELOADS] = "warn"
    """A server's new or changed definition is served and named (`warn`), withheld (`block`), or just served (`off`)."""
    idle_timeout: Annotated[NonNegativeFloat, RELOADS] = 0
    """Seconds without a call or subscription after which a server's instance is stopped. 0 is never."""
    max_instances: Annotated[PositiveInt, RELOADS] = 200
    """Instances of upstream servers that run at once."""
    call_timeout: Annotated[PositiveFloat, RELOADS] = 120
    """Seconds that an upstream call may take."""
    listing_wait: Annotated[NonNegativeFloat, RELOADS] = 2.5
    """Seconds after its start for which a listing waits for a server whose tools are not cached."""
    startup_timeout: Annotated[PositiveFloat, RELOADS] = 30
    """Seconds that an upstream server may take to start."""

    transport: Annotated[Literal["stdio", "http"], Flag(http=True)] = "stdio"
    """How clients reach `ariel serve`: `stdio`, or `http` for streamable HTTP at /mcp."""
    host: Annotated[str, Flag(http=True)] = "127.0.0.1"
    """Address that HTTP listens on."""
    port: Annotated[int, Field(ge=0, le=65535), Flag(http=True)] = 8000
    """Port that HTTP listens on; 0 takes a free one."""
    public_url: Annotated[CommaList | None, Flag(http=True)] = None
    """Public names behind a proxy, as a comma list of URLs or hosts. They pass the Host and Origin checks."""
    auth: Annotated[Switch, Flag("Serve without keys, on loopback only.", http=True)] = True
    """Off serves HTTP without keys, on loopback only."""
    login_key: Annotated[SecretStr, AfterValidator(_login_key)] | None = None
    """Encrypts people's own logins, and is the same on every replica. Unset: the secret `ariel/logins`."""
    rate_limit: Annotated[int, Field(ge=0)] = 6000
    """Requests a minute per key and replica; 0 is no limit. Without keys it applies only when set."""
    shutdown_grace: PositiveFloat = 30
    """Seconds that running HTTP calls get to finish after SIGTERM."""
    body_timeout: PositiveFloat = 30
    """Seconds that an HTTP client may take to send a request's body."""
    session_timeout: PositiveFloat = 3600
    """Seconds after which an idle HTTP session of an older client ends."""
    max_sessions: PositiveInt = 500
    """HTTP sessions, and listening streams, per key and replica; the longest idle session makes room."""
    log_level: Annotated[Literal["debug", "info", "warning", "error"], Choice, Flag()] = "info"
    """The lowest level on stderr: `debug`, which adds a line for each call, `info`, `warning` or `error`."""
    audit: Switch = True
    """Off writes no audit log."""
    audit_max_bytes: PositiveInt = 32 * MIB
    """Size of the audit log; the oldest half is dropped when it is reached."""
    record: Annotated[Switch, RELOADS, Flag()] = False
    """Keep the arguments and results of servers' tools, masked, for `ariel log show` and `replay`."""
    record_max_bytes: PositiveInt = RecordLimits().max_bytes
    """Size of the record; its oldest calls are dropped when it is reached."""
    record_days: Annotated[float, Field(gt=0, le=36_500)] = RecordLimits().days
    """Days after which a call leaves the record."""
    record_characters: PositiveInt = RecordLimits().characters
    """Characters that the record keeps of a call's arguments, and as many of its result."""

    max_request_bytes: PositiveInt = 8 * MIB
    """Size of one request."""
    max_depth: Annotated[int, Field(ge=2, le=150)] = 64
    """How deep a request's arguments may nest."""
    max_text_bytes: PositiveInt = Options.max_text_bytes
    """Size of one stored text."""
    max_limit: PositiveInt = Options.max_limit
    """Largest `limit` of a listing."""
    max_import_bytes: PositiveInt = Options.max_import_bytes
    """Size of an import file."""
    max_result_bytes: Annotated[PositiveInt, RELOADS] = 32 * MIB
    """Size of one upstream result."""
    max_tools: Annotated[PositiveInt, RELOADS] = 20_000
    """Tools in the catalog."""

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # One process serves many fronts, so `load_config` passes sources that read each one's variables and file.
        return (init_settings,)


def _marked(mark: object) -> frozenset[str]:
    return frozenset(name for name, field in Settings.model_fields.items() if mark in field.metadata)


RELOADING = _marked(RELOADS)
PATHS = _marked(_IS_PATH)
FLAGS = {
    name: mark for name, field in Settings.model_fields.items() for mark in field.metadata if isinstance(mark, Flag)
}


def switches_of(setting: str) -> dict[str, bool]:
    """A switch's flags, each with the value that it gives. Empty for a setting whose flag takes a value."""
    field = Settings.model_fields[setting]
    if field.annotation is not bool:
        return {}
    if FLAGS[setting].both_ways:
        return {flag_for(setting, value): value for value in (True, False)}
    return {flag_for(setting, not field.default): not field.default}


def variable_for(setting: str) -> str:
    return ENV_PREFIX + setting.upper()


def as_text(value: object) -> str:
    """A setting's value as a variable holds it."""
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    if isinstance(value, Meta):
        return META_VALUES[value]
    if isinstance(value, bool):
        return str(int(value))
    return str(value)
