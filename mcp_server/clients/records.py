"""Every client's record, by name. A module in `known/` that defines `CLIENT` is all that it takes to add one."""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Literal

from mcp_server.clients import known
from mcp_server.clients.model import Client


def _records() -> list[Client]:
    modules = pkgutil.iter_modules(known.__path__, f"{known.__name__}.")
    clients = [importlib.import_module(module.name).CLIENT for module in modules]
    return sorted(clients, key=lambda client: client.name)


CLIENTS = {client.name: client for client in _records()}


def client_greeting_as(name: str | None) -> Client | None:
    """The client that gives this name in its greeting."""
    return next((client for client in CLIENTS.values() if name in client.habits.greets_as), None)


if TYPE_CHECKING:
    ClientName = str
else:
    ClientName = Literal[tuple(CLIENTS)]  # the command line offers these as its choices
