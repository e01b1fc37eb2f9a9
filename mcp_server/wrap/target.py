"""What `ariel wrap` is to serve, and how: from its command line, and from the entry of ariel.toml that it may name."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcp_server.config.environment import Environment
from mcp_server.config.light import LightSettings
from mcp_server.errors import ConfigError
from mcp_server.flags import read_switch
from mcp_server.stderr import WARNING, say
from mcp_server.wrap.line import (
    FROM_VARIABLE,
    OPTIONS,
    POLICIES,
    SANDBOX,
    SAVINGS,
    WrapLine,
    filled_argument,
    is_on,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from mcp_server.config.launch import Launch
    from mcp_server.sandbox.rules import Rules

_AUDIT_BYTES = 32 * 1024 * 1024
_PLACES = ("config", "data_dir", "user_id", "log_level")
_SETTINGS = (
    *("user_id", "project", "log_level", "audit", "audit_max_bytes"),
    *("record", "record_max_bytes", "record_days", "record_characters"),
)
_ENTRY_KEYS = [name for name, option in OPTIONS.items() if option.group in (SAVINGS, POLICIES)]


class Target:
    """One server, with all that is needed to start it."""

    def __init__(self, line: WrapLine, environment: Environment) -> None:
        """Raises ConfigError. With a command or a URL, no fault of ariel.toml is one."""
        self.name, self.command, self.environment = line.name, line.command, environment
        self.variables = dict(environment.variables)
        self.cwd: str | None = None
        self.remote: Launch | None = None
        self.launch: Launch | None = None
        """That of a remote server, or of an entry of ariel.toml."""
        self.pins_path: Path | None = None
        """That of an entry of ariel.toml, which `ariel serve` uses too."""
        self.places = {name: line.options[name] for name in _PLACES if name in line.options}
        self.options = typed_options(line)

        self.settings = settings = LightSettings(self.places, environment, _SETTINGS)
        self.data_dir = settings.data_dir
        self.log_level = settings.value("log_level")
        self.owner = str(settings.value("user_id") or "default")
        self.audit_bytes = audit_bytes(settings)
        self.secrets: dict[str, str] = {}
        """The variables that --secret fills."""
        if "secret" in self.options:
            self._fill_secrets()
        self._has_sandbox_flags = any(line.options[name] for name in line.options if OPTIONS[name].group == SANDBOX)
        self._may_add_project = True
        if "url" in self.options:
            self.launch = self.remote = remote_launch(line, self.environment, self.secrets.values())
        elif not self.command:
            self._take_entry()
        self.sandbox: Rules | None = self.launch.sandbox if self.launch else None
        if any(OPTIONS[name].group == SANDBOX for name in line.options):
            from mcp_server.wrap.sandbox_flags import rules_of_line

            if self.remote and self._has_sandbox_flags:
                raise ConfigError(f"A sandbox would have no effect, since '{self.name}' is a remote server.")
            self.sandbox = rules_of_line(line, self.sandbox, settings, may_add_project=self._may_add_project)

    @property
    def is_shared(self) -> bool:
        return bool(self.command) and is_on(self.options.get("share"))

    @property
    def asks_to_record(self) -> bool:
        """Its flag or its entry beats the setting."""
        return read_switch(self.options.get("record", self.settings.value("record"))) is True

    @property
    def advice(self) -> str:
        """For an error that says that the server has ended. Empty with no sandbox."""
        if self.sandbox is None:
            return ""
        from mcp_server.sandbox.advice import advice_for

        return advice_for(self.command[0])

    @property
    def pin(self) -> str:
        return str(self.options.get("pin", "warn"))

    @property
    def is_plain(self) -> bool:
        """Nothing was asked for that changes a message."""
        asked = (name for name in _ENTRY_KEYS if name not in ("pin", "unknown_args") and is_on(self.options.get(name)))
        if any(asked) or self.pin == "block":
            return False
        return "include_tools" not in self.options and not self.options.get("scope_arg")  # it may be named `session`

    def _fill_secrets(self) -> None:
        from mcp_server.config.lookups import secret_store
        from mcp_server.secret_store import SecretError, check_name

        names = self.options["secret"]
        try:
            for name in names.values():
                check_name(name)
            reading = secret_store(self.data_dir, self.environment).read(dict.fromkeys(names.values()))
        except SecretError as error:
            raise self._not_started(str(error)) from None
        if reading.problems:
            raise self._not_started(" ".join(reading.problems.values()))
        self.secrets = {variable: reading.values[name] for variable, name in names.items()}
        for variable, value in self.secrets.items():
            if self.variables.get(variable) and self.variables[variable] != value:
                fix = f"To change it, run `ariel secret set {names[variable]}`."
                say(f"ariel: warning: {variable} has another value, but --secret gives the stored one. {fix}", WARNING)
        self.variables |= self.secrets
        self.environment = Environment(dict(self.variables), self.environment.cwd)
        self.command = [filled_argument(word, self.secrets) for word in self.command]

    def _not_started(self, sentences: str) -> ConfigError:
        """The cause is also noted for `ariel doctor` and the page."""
        from mcp_server.wrap.known import KnownServers

        problem, known = f"is not started. {sentences.removesuffix('.')}", KnownServers(self.data_dir)
        earlier = known.get(self.name)
        with suppress(OSError):
            known.save(self.name, None, problem, earlier.url if earlier else None, ())
        return ConfigError(f"Server '{self.name}' {problem}.")

    def _take_entry(self) -> None:
        from mcp_server.config import load_config
        from mcp_server.config.entry import SandboxTable
        from mcp_server.config.variables import EntryError
        from mcp_server.upstream.catalog.pin_records import link_pins
        from mcp_server.upstream.entries import find_entry, launch_for
        from mcp_server.upstream.transports.command_line import child_command

        config = load_config(self.places, self.environment)
        try:
            key, entry = find_entry(config, self.name)
        except ConfigError as error:
            if self.name in config.file.servers:
                raise
            raise ConfigError(f"{error} A server that {config.expected_path} lacks needs `-- COMMAND...`.") from None
        if not entry.enabled:
            raise ConfigError(f"Server '{key}' has `enabled = false` in {config.expected_path}.")
        self._may_add_project = entry.sandbox is False and not entry.openapi
        if self._has_sandbox_flags and entry.sandbox is False and (entry.command or entry.openapi):
            needs = SandboxTable(read=[entry.cwd] if entry.cwd and self.options.get("sandbox") else [])
            entry = entry.model_copy(update={"sandbox": needs})  # which also gives it what the entry itself needs
        try:
            launch = launch_for(key, entry, config)
            if launch.command:
                self.command, variables = child_command((launch.command, *launch.args), launch)
                self.variables |= variables
        except (EntryError, ValueError) as error:
            raise ConfigError(f"Server '{key}' cannot be used: {error}.") from None
        self.name, self.cwd, self.pins_path = key, launch.cwd, link_pins(key, config)
        self.launch = launch
        if launch.url and is_on(self.options.get("share")):
            raise ConfigError(f"--share would have no effect, since '{key}' is a remote server.")
        if launch.url:
            self.remote = launch
        protections = {"read_only": config.settings.read_only, "pin": config.settings.pin}
        written = entry.model_dump(include=set(OPTIONS), exclude_unset=True) | {"defaults": launch.defaults}
        for name in ("exclude_tools", "confirm", "confirm_writes"):  # a flag adds to them
            written[name] = self.options[name] = [*written.get(name, ()), *self.options.get(name, ())]
        for name in ("effects", "defaults"):
            self.options[name] = written.get(name, {}) | self.options.get(name, {})
        self.options = protections | written | self.options


def remote_launch(line: WrapLine, environment: Environment, secrets: Iterable[str] = ()) -> "Launch":
    """How the server of a line with --url is reached. Raises ConfigError."""
    from mcp_server.config.entry import Entry
    from mcp_server.config.launch import launch_of
    from mcp_server.config.variables import EntryError

    headers = {}
    for header in line.options.get("header", ()):
        name, colon, value = header.partition(":")
        if not colon:
            raise ConfigError("--header takes `Name: VALUE`.")
        headers[name.strip()] = _as_reference(value.strip())
    entry = Entry(url=_as_reference(line.options["url"]), headers=headers, transport=line.options.get("transport"))
    try:
        return launch_of(entry, environment.cwd, name=line.name, environment=environment, secrets=secrets)
    except EntryError as error:
        raise ConfigError(f"Server '{line.name}' cannot be used: {error}.") from None


def typed_options(line: WrapLine) -> dict[str, Any]:
    """A line's options, with their values as an entry has them."""
    return {name: _typed(name, value) for name, value in line.options.items()}


def given_environment() -> Environment:
    """This process's, as its parent gave it. Under the C locale, Python adds an `LC_CTYPE` of its own."""
    variables = dict(os.environ)
    with suppress(OSError):
        given = Path("/proc/self/environ").read_bytes().split(b"\0")
        variables.pop("LC_CTYPE", None)
        for pair in given:
            if pair.startswith(b"LC_CTYPE="):
                variables["LC_CTYPE"] = os.fsdecode(pair.partition(b"=")[2])
    return Environment(variables)


def _as_reference(value: str) -> str:
    """In the notation of an entry."""
    return FROM_VARIABLE.sub(r"${\1}", value.replace("${", "$${"))


def _typed(name: str, value: Any) -> Any:
    kind = OPTIONS[name].kind
    if kind == "names":
        return [glob.strip() for item in value for glob in item.split(",") if glob.strip()]
    if kind == "pairs":
        pairs = (item.split("=", 1) for item in value)
        return {key: text if name == "secret" else _json_or_text(text) for key, text in pairs}
    return value


def _json_or_text(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return text


def audit_bytes(settings: LightSettings) -> int:
    """0 if the audit log is off."""
    if read_switch(settings.value("audit")) is False:
        return 0
    size = str(settings.value("audit_max_bytes"))
    return int(size) if size.isdecimal() else _AUDIT_BYTES
