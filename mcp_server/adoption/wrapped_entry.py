"""One server's entry in a client's file: putting `ariel wrap` before its command, and taking that away again."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mcp_server.adoption.editing.merge import Changes, KeyPath, value_at
from mcp_server.adoption.editing.safe_write import EditError
from mcp_server.clients.draft import listed
from mcp_server.clients.model import Dialect
from mcp_server.config.client_files.server import ClientServer
from mcp_server.config.client_files.translator import URL_KEYS
from mcp_server.config.environment import Environment
from mcp_server.config.light import LightSettings
from mcp_server.config.secrets import holds_secret
from mcp_server.errors import ConfigError
from mcp_server.messages import Json, object_in
from mcp_server.wrap.line import FROM_VARIABLE, IN_ARGUMENT, WrapLine, filled_argument, read_wrap_line, wrap_position

_URL_VARIABLE, _HEADER_VARIABLE = "MCP_URL", "MCP_HEADER_"
_NESTED = (("command", "path"), ("transport", "command"))
"""Some clients keep the command line one level down."""
_SIGN_IN_KEYS = {"oauth", "auth", "headers_command"}


class ClientEntry:
    """An entry as the client's file has it. Its methods give changes to that file, and raise EditError."""

    def __init__(self, document: Json, place: KeyPath, dialect: Dialect) -> None:
        self.place, self._dialect = place, dialect
        given = value_at(document, place)
        self.table: Json = given if isinstance(given, dict) else {}
        self._holder, self._command_key = place, dialect.command_key
        if self._command_key not in self.table and "command" in self.table:
            self._command_key = "command"
        for outer, inner in _NESTED:
            if inner in object_in(self.table, outer):
                self._holder, self._command_key = (*place, outer), inner
        self._launch: Json = value_at(document, self._holder) if self.table else {}

    @property
    def words(self) -> list[Any]:
        """Its command line. A client's variables in it are not filled in."""
        command = self._launch.get(self._command_key)
        if not command:
            return []
        return command if isinstance(command, list) else [command, *self._arguments]

    @property
    def has_line_as_command(self) -> bool:
        """As in `"command": "npx -y server"`. A path may have spaces too."""
        command = self._launch.get(self._command_key)
        if not isinstance(command, str) or len(command.split()) < 2 or os.path.lexists(command):
            return False
        is_path = re.search(r"[/\\]", command.split()[0]) is not None
        return not is_path or not self._arguments or " -" in command

    @property
    def is_wrapped(self) -> bool:
        return wrap_position(self.words) is not None

    @property
    def program(self) -> list[Any]:
        """What comes before `wrap`."""
        return self.words[: wrap_position(self.words)]

    @property
    def wrap_line(self) -> WrapLine:
        try:
            return read_line_in(self.words)
        except ConfigError as error:
            raise EditError(f"its `ariel wrap` line has a fault: {str(error).rstrip('.')}") from None

    @property
    def own_command(self) -> list[Any]:
        """The server's words, as they are: YAML may have numbers."""
        if not self.is_wrapped:
            return self.words
        return self.words[len(self.words) - len(self.wrap_line.command) :]

    @property
    def variables(self) -> Json:
        return {name: value for table in self._variable_tables().values() for name, value in table.items()}

    @property
    def remote_parts(self) -> Json:
        """Its URL and headers, under Ariel's keys."""
        return {"url": self.table.get(_url_key(self.table)), "headers": self.table.get(self._dialect.headers_key)}

    def place_of(self, variable: str) -> KeyPath:
        """Where it is, or would be added."""
        tables = self._variable_tables()
        holders = [place for place in tables if variable in tables[place]] or list(tables)
        return (*holders[-1], variable) if holders else (*self._holder, self._dialect.env_key, variable)

    def wrapped(self, program: Sequence[str], options: Mapping[str, Any], command: list[Any] | None = None) -> Changes:
        """With these options alone, whether or not it is wrapped already. `command` replaces the server's own."""
        line = self.wrap_line if self.is_wrapped else WrapLine(self.place[-1], {}, self.words)
        own = self.own_command if command is None else command
        return self._with_words([*program, *line._replace(options=dict(options)).head(), *own])

    def wrapped_remote(self, program: Sequence[str], options: Mapping[str, Any], transport: str | None) -> Changes:
        """Any account can read a command line, so headers, and a URL that may hold a secret, go in `env`."""
        dialect, url_key = self._dialect, _url_key(self.table)
        url, variables = self.table[url_key], {}
        if holds_secret({"url": url}) or re.search(r"[$%{]", url):
            variables[_URL_VARIABLE], url = url, f"env:{_URL_VARIABLE}"
        headers = []
        for name, value in object_in(self.table, dialect.headers_key).items():
            variable = _HEADER_VARIABLE + re.sub(r"\W", "_", name.upper())
            variables[variable] = str(value)
            headers.append(f"{name}: env:{variable}")
        line = WrapLine(self.place[-1], {**options, "url": url, "header": headers, "transport": transport}, [])
        changes = dict(self._with_words([*program, *line.head()]))
        if variables:
            changes |= self._at({dialect.env_key: object_in(self.table, dialect.env_key) | variables})
        return changes | self._at({"type": dialect.required.get("type"), url_key: None, dialect.headers_key: None})

    def unwrapped(self, earlier: "ClientEntry") -> Changes:
        """`earlier` is the entry before it was wrapped, and is empty where that is not known."""
        line = self.wrap_line
        if "url" in line.options:
            return self._as_remote(line, earlier.table)
        if not line.command:
            raise EditError("it names an entry of ariel.toml, so it has no command of its own")
        changes = dict(self._with_words(self.own_command))
        had_args = "args" in earlier._launch if earlier.words else self._dialect.needs_args
        if changes.get((*self._holder, "args")) == [] and not had_args:
            changes[*self._holder, "args"] = None
        return changes

    def why_only_the_client_signs_in(self, server: ClientServer) -> str | None:
        """For a remote entry. `server` is its translation."""
        in_table = object_in(self.table, self._dialect.headers_key)
        if _SIGN_IN_KEYS & {*self.table, *server.entry} or object_in(server.entry, "headers").keys() != in_table.keys():
            return "it signs in by keys that only the client reads"
        if not isinstance(self.table.get(_url_key(self.table)), str):
            return "its URL is not where the client's docs put it"
        return None

    @property
    def _arguments(self) -> list[Any]:
        arguments = self._launch.get("args") or []
        return arguments if isinstance(arguments, list) else [arguments]

    def _variable_tables(self) -> dict[KeyPath, Json]:
        holders = {self.place: self.table, self._holder: self._launch}
        keys = ("env", self._dialect.env_key)
        return {(*at, key): it[key] for at, it in holders.items() for key in keys if isinstance(it.get(key), dict)}

    def _with_words(self, words: list[Any]) -> Changes:
        command = self._launch.get(self._command_key)
        if isinstance(command, list) or (not command and self._dialect.command_is_list):
            return {(*self._holder, self._command_key): words}
        if not isinstance(self._launch.get("args") or [], list):
            raise EditError("its `args` is not a list")
        return {(*self._holder, self._command_key): words[0], (*self._holder, "args"): words[1:]}

    def _as_remote(self, line: WrapLine, earlier: Json) -> Changes:
        dialect = self._dialect
        variables = dict(object_in(self.table, dialect.env_key))

        def filled(text: str) -> str:
            name = FROM_VARIABLE.search(text)
            if name and name[1] not in variables:
                raise EditError(f"it takes {name[1]} from a variable that its entry does not hold")
            return FROM_VARIABLE.sub(lambda found: str(variables.pop(found[1])), text)

        url_key, kind = dialect.url_key, dialect.remote_types.get(line.options.get("transport", "http"))
        if _url_key(earlier):
            url_key, kind = _url_key(earlier), earlier.get("type")
        remote: Json = {"type": kind, url_key: filled(line.options["url"])}
        headers = dict(header.split(":", 1) for header in line.options.get("header", ()))
        remote[dialect.headers_key] = {name: filled(value.strip()) for name, value in headers.items()} or None
        return self._at(remote | {self._command_key: None, "args": None, dialect.env_key: variables or None})

    def _at(self, values: Mapping[str, Any]) -> dict[KeyPath, Any]:
        return {(*self.place, key): value for key, value in values.items()}


def read_line_in(words: Sequence[Any]) -> WrapLine:
    """The `ariel wrap` in a whole command line. Raises ConfigError."""
    position = wrap_position(words)
    assert position is not None
    return read_wrap_line([str(word) for word in words[position + 1 :]])


def wrap_line_of(server: ClientServer) -> WrapLine | None:
    """None if it is not wrapped. Raises ConfigError."""
    words = [server.entry.get("command"), *listed(server.entry, "args")]
    return None if wrap_position(words) is None else read_line_in(words)


def secret_names(line: WrapLine) -> dict[str, str]:
    """The stored secret for each variable of `--secret`."""
    return dict(pair.split("=", 1) for pair in line.options.get("secret", ()))


def secrets_folder(line: WrapLine) -> Path:
    """The data folder whose store a line reads."""
    return LightSettings(line.options, Environment(), ()).data_dir


def spells_out_secret(entry: Json) -> bool:
    """For an entry in Ariel's form. A name after `ariel wrap --secret` is none."""
    words = listed(entry, "args")
    position = wrap_position([entry.get("command"), *words])
    if position is None:
        return holds_secret(entry)
    end = words.index("--") if "--" in words else len(words)
    names = {at for at in range(position, end) if "--secret" in (words[at], words[at - 1])}
    others = [IN_ARGUMENT.sub("", str(word)) for at, word in enumerate(words) if at not in names]
    return holds_secret(entry | {"args": others})


def bare_entry(server: ClientServer) -> Json:
    """A translated entry as it is without `ariel wrap`. Raises ConfigError."""
    entry, line = dict(server.entry), wrap_line_of(server)
    if line is None or not (line.command or "url" in line.options):
        return entry
    secrets = {variable: f"${{secret:{name}}}" for variable, name in secret_names(line).items()}
    variables = object_in(entry, "env") | secrets
    if line.command:
        words = [filled_argument(word, secrets) for word in line.command]
        return entry | {"command": words[0], "args": words[1:]} | ({"env": variables} if secrets else {})

    def filled(text: str) -> str:
        return FROM_VARIABLE.sub(lambda found: str(variables.get(found[1], f"${{{found[1]}}}")), text.strip())

    headers = (header.partition(":") for header in line.options.get("header", ()))
    remote = {"url": filled(line.options["url"]), "headers": {name: filled(value) for name, _, value in headers}}
    kept = {key: value for key, value in entry.items() if key not in ("command", "args", "env")}
    return kept | remote | {"transport": line.options.get("transport")}


def _url_key(table: Json) -> str:
    return next((key for key in table if key in URL_KEYS), "")
