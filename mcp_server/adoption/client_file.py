"""A client's file, read for its servers and for the settings of Ariel's entry there."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from mcp_server.clients.draft import listed
from mcp_server.clients.model import ENTRY_NAME, Client
from mcp_server.clients.records import CLIENTS
from mcp_server.config.client_files.finding import client_of, is_clients_file, own_project, servers_in
from mcp_server.config.client_files.rules import ClientRules
from mcp_server.config.client_files.server import ClientServer
from mcp_server.config.environment import Environment
from mcp_server.config.file import read_config_file
from mcp_server.config.syntax import read_document
from mcp_server.config.variables import EntryError, Variables
from mcp_server.errors import ConfigError
from mcp_server.flags import CommandLine
from mcp_server.messages import Json, object_in
from mcp_server.settings import ENV_PREFIX, SURFACE_SETTINGS, as_text, variable_for

_SURFACE = tuple(map(variable_for, SURFACE_SETTINGS))


class ClientFile:
    """A file that lists servers: a client's, or another ariel.toml."""

    def __init__(self, path: Path, client: Client | None = None, document: Json | None = None) -> None:
        """With no client named, the file shows whose it is. `document` stands in for what is on the disk."""
        self.path, self._environment = path, Environment()
        if client and document is not None:
            self.document, syntax = document, client.dialect.syntax
        else:
            self.document, syntax = read_document(
                path, "the client's servers", client.dialect.syntax if client else None
            )
        self.client = client
        if client or is_clients_file(self.document, syntax, path, self._environment):
            self.client = client or client_of(self.document, syntax, path, self._environment)
            self.servers = servers_in(self.document, syntax, path, self.client, self._environment)
        else:
            tables = read_config_file(path, "the file to import").servers
            self.servers = [ClientServer(("servers", name), None, object_in(tables, name)) for name in tables]
        self.project = own_project(path, self.client, self._environment)

    @classmethod
    def named(cls, file: Path) -> "ClientFile":
        """By its path, or by a client's name for that client's usual file."""
        if str(file) in CLIENTS and not file.is_file():
            client = CLIENTS[str(file)]
            return cls(client.user_file.path(), client)
        return cls(file.expanduser().absolute())

    def apply_rules(self) -> ClientRules:
        """Add to each server's entry what the client's other files say of it."""
        cwd = self._environment.cwd
        rules = ClientRules(self.client, self.path, self.project, self._environment)
        for server in self.servers:
            rules.apply(server, cwd)
        return rules

    @property
    def ariel(self) -> ClientServer | None:
        """Ariel's entry: the one of that name, else any that starts it."""
        own = [server for server in self.servers if server.is_ariel and server.is_for(self._environment.cwd)]
        return min(reversed(own), key=lambda server: server.name != ENTRY_NAME, default=None)


def usual_files() -> list[tuple[Client, Path]]:
    """Each client's files that exist: the account's, and then this folder's."""
    found = []
    for client in CLIENTS.values():
        paths = dict.fromkeys([client.user_file.path(), *(Path(name).absolute() for name in client.project_files)])
        found += [(client, path) for path in paths if path.is_file()]
    return found


def readable_files() -> Iterator[ClientFile]:
    """The same, less those that the client cannot read either."""
    for client, path in usual_files():
        with suppress(ConfigError):
            yield ClientFile(path, client)


def settings_of(ariel: ClientServer, prefixes: tuple[str, ...] = (ENV_PREFIX,)) -> dict[str, str]:
    """The settings of Ariel's entry, as variables. One that refers to an unset variable is left out."""
    variables, found = Variables(os.environ, Environment(), Path.cwd(), Path.cwd(), None), {}
    for name, value in object_in(ariel.entry, "env").items():
        if name.startswith(prefixes):
            try:
                found[name] = variables.expand(as_text(value))
            except EntryError:
                continue
    flags = command_line_of(ariel).flags
    return layered(found, {variable_for(setting): as_text(value) for setting, value in flags.items()})


def command_line_of(ariel: ClientServer) -> CommandLine:
    """What follows `serve` in Ariel's entry."""
    words = [str(word) for word in listed(ariel.entry, "args")]
    if "serve" not in words:
        return CommandLine([])
    return CommandLine(words[words.index("serve") + 1 :])


def layered(lower: Mapping[str, str], upper: Mapping[str, str]) -> dict[str, str]:
    """Variables over variables. `expose` and `profile` are one choice, so either replaces both."""
    upper = {name: value for name, value in upper.items() if value.strip() or not name.startswith(ENV_PREFIX)}
    replaced = _SURFACE if upper.keys() & _SURFACE else ()
    return {name: value for name, value in lower.items() if name not in replaced} | upper
