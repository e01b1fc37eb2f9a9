"""A client's file, read for its servers and for the settings of Ariel's entry there."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mcp_server.clients.model import ENTRY_NAME, Client
from mcp_server.config.client_entry import ClientServer
from mcp_server.config.client_rules import ClientRules
from mcp_server.config.dialects import client_of, is_clients_file, own_project, servers_in
from mcp_server.config.environment import Environment
from mcp_server.config.file import read_config_file
from mcp_server.config.syntax import read_document
from mcp_server.config.variables import EntryError, Variables
from mcp_server.messages import object_in
from mcp_server.settings import ENV_PREFIX

_SURFACE = (f"{ENV_PREFIX}EXPOSE", f"{ENV_PREFIX}PROFILE")


class ClientFile:
    def __init__(self, path: Path, client: Client | None = None) -> None:
        """With no client named, the file shows whose it is."""
        self.path, self._environment = path, Environment()
        self.document, syntax = read_document(path, "the client's servers", client.dialect.syntax if client else None)
        self.client = client
        if client or is_clients_file(self.document, syntax, path, self._environment):
            self.client = client or client_of(self.document, syntax, path)
            self.servers = servers_in(self.document, path, self.client, self._environment)
        else:
            tables = read_config_file(path, "the file to import").servers
            self.servers = [ClientServer(("servers", name), None, object_in(tables, name)) for name in tables]
        self.project = own_project(path, self.client, self._environment)

    def apply_rules(self) -> ClientRules:
        """Add to each server's entry what the client's other files say of it."""
        cwd = self._environment.cwd
        rules = ClientRules(self.client, self.path, [self.project or cwd], self._environment)
        for server in self.servers:
            rules.apply(server, cwd)
        return rules

    @property
    def ariel(self) -> ClientServer | None:
        """Ariel's entry: the one of that name, else any that starts it."""
        own = [server for server in self.servers if server.is_ariel and server.is_for(self._environment.cwd)]
        return min(reversed(own), key=lambda server: server.name != ENTRY_NAME, default=None)


def settings_of(ariel: ClientServer) -> dict[str, str]:
    """The settings in the `env` of Ariel's entry, as variables. One that refers to an unset variable is left out."""
    variables, found = Variables(os.environ, Path.cwd(), Path.cwd()), {}
    for name, value in object_in(ariel.entry, "env").items():
        if name.startswith(ENV_PREFIX):
            try:
                found[name] = variables.expand(_text(value))
            except EntryError:
                continue
    return found


def layered(lower: Mapping[str, str], upper: Mapping[str, str]) -> dict[str, str]:
    """Variables over variables. `expose` and `profile` are one choice, so either replaces both."""
    upper = {name: value for name, value in upper.items() if value.strip() or not name.startswith(ENV_PREFIX)}
    replaced = _SURFACE if upper.keys() & _SURFACE else ()
    return {name: value for name, value in lower.items() if name not in replaced} | upper


def _text(value: Any) -> str:
    return str(int(value) if isinstance(value, bool) else value)
