"""A client's file, read for its servers and for the settings of Ariel's entry there."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Any

from mcp_server.cli.flags import Flags
from mcp_server.clients.model import ENTRY_NAME, Client
from mcp_server.config.client_rules import ClientRules
from mcp_server.config.client_server import ClientServer, listed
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
        rules = ClientRules(self.client, self.path, self.project, self._environment)
        for server in self.servers:
            rules.apply(server, cwd)
        return rules

    @property
    def ariel(self) -> ClientServer | None:
        """Ariel's entry: the one of that name, else any that starts it."""
        own = [server for server in self.servers if server.is_ariel and server.is_for(self._environment.cwd)]
        return min(reversed(own), key=lambda server: server.name != ENTRY_NAME, default=None)


def settings_of(ariel: ClientServer) -> dict[str, str]:
    """The settings of Ariel's entry, as variables. One that refers to an unset variable is left out."""
    variables, found = Variables(os.environ, Environment(), Path.cwd(), Path.cwd(), None), {}
    for name, value in object_in(ariel.entry, "env").items():
        if name.startswith(ENV_PREFIX):
            try:
                found[name] = variables.expand(_text(value))
            except EntryError:
                continue
    words = [str(word) for word in listed(ariel.entry, "args")]
    return layered(found, dict(_flags_as_variables(words[words.index("serve") + 1 :] if "serve" in words else [])))


def as_settings(flags: Flags) -> dict[str, Any]:
    """By setting name, as `load_config` takes them."""
    given = asdict(flags)
    given["memory"] = False if given.pop("no_memory") else None
    return given


def _flags_as_variables(words: list[str]) -> Iterator[tuple[str, str]]:
    for word, following in pairwise([*words, "--"]):
        if word.startswith("--"):
            name, has_value, value = word.removeprefix("--").partition("=")
            if name.startswith("no-"):
                name, value = name.removeprefix("no-"), "0"
            elif not has_value:
                value = "1" if following.startswith("--") else following
            yield ENV_PREFIX + name.replace("-", "_").upper(), value


def layered(lower: Mapping[str, str], upper: Mapping[str, str]) -> dict[str, str]:
    """Variables over variables. `expose` and `profile` are one choice, so either replaces both."""
    upper = {name: value for name, value in upper.items() if value.strip() or not name.startswith(ENV_PREFIX)}
    replaced = _SURFACE if upper.keys() & _SURFACE else ()
    return {name: value for name, value in lower.items() if name not in replaced} | upper


def _text(value: Any) -> str:
    return str(int(value) if isinstance(value, bool) else value)
