"""Every setting, in one model. A field `x_y` is `ARIEL_X_Y` in the environment and `x_y` under `[mcp]`."""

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

from slots.options import MIB, Options
from slots.store.engines.address import postgres_url
from slots.store.model import LONGEST_OWNER, is_owner_name
from tiers import Detail, Meta

ENV_PREFIX = "ARIEL_"
_SWITCHES = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}


def _switch(value: Any) -> bool:
    if (word := str(value).strip().lower()) not in _SWITCHES:
        raise ValueError("use 1/0, true/false, yes/no or on/off")
    return _SWITCHES[word]


def read_meta(value: Any) -> Meta:
    word = str(value).strip().lower()
    if word != Meta.SPLIT and word not in _SWITCHES:
        raise ValueError("use 1 (a dispatcher per tier), split (a reading and a writing one) or 0")
    return Meta.SPLIT if word == Meta.SPLIT else Meta.ON if _SWITCHES[word] else Meta.OFF


def check_owner(name: str) -> str:
    if not is_owner_name(name):
        raise ValueError(f"use 1 to {LONGEST_OWNER} printable characters")
    return name


def _database_url(url: SecretStr) -> SecretStr:
    postgres_url(url.get_secret_value())
    return url


def _comma_list(value: Any) -> Any:
    return ",".join(value) if isinstance(value, list) and all(isinstance(item, str) for item in value) else value


def _choice(value: Any) -> Any:
    """A word in any case. `0`, `false` and `no` mean `off`."""
    word = str(value).strip().lower()
    return "off" if _SWITCHES.get(word) is False else word


Choice = BeforeValidator(_choice)
Pin = Annotated[Literal["warn", "block", "off"], Choice]
Switch = Annotated[bool, BeforeValidator(_switch)]
Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
CommaList = Annotated[str, BeforeValidator(_comma_list)]
Location = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=ENV_PREFIX, extra="forbid", frozen=True, use_attribute_docstrings=True)

    expose: CommaList | None = None
    """A fixed surface, in the selection grammar. Unset: `primitives`, plus `upstreams` if there are any."""
    profile: CommaList | None = None
    """A starting surface plus the discovery tools. It and `expose` are one choice."""
    meta: Annotated[Meta, BeforeValidator(read_meta)] = Meta.OFF
    """`1`: a dispatcher per tier. `split`: a reading and a writing one."""
    detail: Annotated[Detail, Choice] = Detail.SIGNATURES
    """How a dispatcher shows its members: `signatures`, or `names` alone."""
    dispatcher_tokens: PositiveInt = 600
    """Tokens that one dispatcher may spend on its members. Past that it shows less of each."""
    max_loaded: PositiveInt = 30
    """Tools that one session lists from `smart_load`. The least recently used leave the list, and stay callable."""
    read_only: Switch = False
    """Only reading tools and reading actions."""
    user_id: Annotated[str, AfterValidator(check_owner)] | None = None
    """Binds every call that has no API key to this owner."""
    memory: Switch = True
    """Off leaves the built-in tools out."""
    data_dir: Location = Field(default_factory=lambda: user_data_path("ariel", appauthor=False))
    """Folder of the store, caches, backups, exports and audit log. Unset: the platform's data folder."""
    config: Location | None = None
    """Ariel's TOML file, or a client's own config. Unset: `ariel.toml` in the platform's config folder."""
    database_url: Annotated[SecretStr, AfterValidator(_database_url)] | None = None
    """A PostgreSQL URL, which needs the extra `postgres`. Unset: SQLite in the data folder."""
    rules_file: Location | None = None
    """Rules for automatically saved text. Unset: `rules.toml` in the data folder."""
    model: str = "Xenova/all-MiniLM-L6-v2"
    """Name or folder of the embedding model. It is used once `ariel model pull` has fetched it."""
    semantic: Switch = True
    """Off searches by words alone, even when the model is present."""

    result_tokens: NonNegativeInt = 0
    """A larger result becomes a preview, and `ariel_result` reads the rest. 0 is off; 5000 is advised."""
    result_cache_bytes: PositiveInt = 256 * MIB
    """Memory for the results that are held for `ariel_result`."""
    scripts: Annotated[Literal["off", "read", "write"], Choice] = "off"
    """`read` or `write` lists `ariel_run`, which needs the extra `scripts`."""
    script_timeout: PositiveFloat = 120
    """Seconds that a script may take, its calls included."""
    script_cpu_seconds: PositiveFloat = 10
    """Seconds that a script may compute."""
    script_memory_bytes: PositiveInt = 128 * MIB
    """Memory of one script."""
    script_max_calls: PositiveInt = 100
    """Calls that one script may make."""
    script_concurrency: PositiveInt = 8
    """Calls that one script may have under way at once."""

    shared: Switch = False
    """On stdio, join the account's background Ariel instead of serving in this process."""
    shared_linger: NonNegativeFloat = 600
    """Seconds that the background process stays after its last client has left."""

    pin: Pin = "warn"
    """A server's new or changed definition is served and named (`warn`), withheld (`block`), or just served (`off`)."""
    idle_timeout: NonNegativeFloat = 0
    """Seconds without a call or subscription after which a server's instance is stopped. 0 is never."""
    max_instances: PositiveInt = 200
    """Instances of upstream servers that run at once."""
    call_timeout: PositiveFloat = 120
    """Seconds that an upstream call may take."""
    startup_timeout: PositiveFloat = 30
    """Seconds that an upstream server may take to start."""

    transport: Literal["stdio", "http"] = "stdio"
    """How clients reach `ariel serve`."""
    host: str = "127.0.0.1"
    """Address that HTTP listens on."""
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    """Port that HTTP listens on; 0 takes a free one."""
    public_url: CommaList | None = None
    """Public names behind a proxy, as a comma list of URLs or hosts. They pass the Host and Origin checks."""
    auth: Switch = True
    """Off serves HTTP without keys, on loopback only."""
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
    audit: Switch = True
    """Off writes no audit log."""
    audit_max_bytes: PositiveInt = 32 * MIB
    """Size of the audit log; the oldest half is dropped when it is reached."""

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
    max_result_bytes: PositiveInt = 32 * MIB
    """Size of one upstream result."""
    max_tools: PositiveInt = 20_000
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
        # `load_config` layers the sources itself, so that it can say where each value came from.
        return (init_settings,)
