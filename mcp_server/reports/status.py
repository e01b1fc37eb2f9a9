"""What runs: wrapped servers, private gateways, and the background process with its clients and server instances."""

from contextlib import suppress
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, TypeVar

import psutil

from mcp_server.ipc import Message
from mcp_server.secret_store import SecretError, SecretStore
from mcp_server.sharing import control, private
from mcp_server.sharing.address import LOG_NAME, Address
from mcp_server.wrap import control as relays

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_Row = TypeVar("_Row", bound="DataclassInstance")


@dataclass(frozen=True)
class ProcessRow:
    """A background process."""

    pid: int
    version: str
    config: str
    uptime_seconds: float
    exits_in_seconds: float | None
    """None while it has a client."""
    memory_bytes: int | None


@dataclass(frozen=True)
class UnresponsiveRow:
    """A background process that does not answer, so that its clients and servers are not known."""

    pid: int | None
    problem: str


@dataclass(frozen=True)
class ClientRow:
    """A connected client. `pid` and `memory_bytes` are those of its front."""

    name: str | None
    pid: int | None
    cwd: str
    owner: str | None
    surface: str
    tools: int
    calls: int
    active_calls: int
    connected_seconds: float
    idle_seconds: float | None
    process: int
    """The background process that serves it."""
    memory_bytes: int | None
    servers: list[str]
    """Those of which it holds a running instance."""


@dataclass(frozen=True)
class InstanceRow:
    """An instance of a server: the pool's `InstanceStatus`, with where it runs and what it weighs."""

    server: str
    state: str
    share: str
    owner: str | None
    cwd: str | None
    pid: int | None
    clients: int
    calls: int
    active_calls: int
    idle_seconds: float | None
    sign_in: str | None
    changed: list[str]
    problem: str | None
    process: int
    memory_bytes: int | None
    """With its children: a server is often a launcher, such as npx, with the real one beneath it."""
    sandbox: str | None = None
    """Its rules, in words."""
    per_owner: bool = False
    """Its server runs only for owners who have a credential of their own."""


@dataclass(frozen=True)
class WrappedRow:
    """One `ariel wrap`. `pid` is the server's, which a remote or shared one lacks here."""

    server: str
    client: str | None
    shared: bool
    cwd: str
    pid: int | None
    relay_pid: int
    calls: int
    active_calls: int
    idle_seconds: float
    changed: list[str]
    memory_bytes: int | None
    """Of the relay and the server together."""
    sandbox: str | None = None


@dataclass(frozen=True)
class PrivateRow:
    """An `ariel serve` that runs its own servers."""

    pid: int
    transport: str
    client: str | None
    """That of its latest call."""
    cwd: str
    servers: list[InstanceRow]
    config: str = ""
    url: str | None = None
    """Where it listens, on HTTP."""
    rejection: str | None = None
    """Why its last reload was rejected, if it was."""


@dataclass(frozen=True)
class SecretsRow:
    """The names of the stored secrets, by where they are kept. The keychain is not asked."""

    keychain: list[str]
    file: list[str]
    problem: str | None = None

    @property
    def summary(self) -> str:
        """Empty if there are none."""
        places = {"in the keychain": self.keychain, "in a private file, not encrypted": self.file}
        return self.problem or "; ".join(f"{len(names):,} {place}" for place, names in places.items() if names)


@dataclass(frozen=True)
class StatusReport:
    """What runs for one config and data folder. After an upgrade two processes may, and the lists cover both."""

    pid: int | None
    """The newest process, or None if none runs."""
    clients: list[ClientRow]
    servers: list[InstanceRow]
    processes: list[ProcessRow]
    config: str
    log: str
    other_configs: list[str]
    wrapped: list[WrappedRow]
    unresponsive: list[UnresponsiveRow]
    private: list[PrivateRow]
    secrets: SecretsRow


def status_report(address: Address) -> StatusReport:
    """Ask the processes at `control.address_of(flags)`, and start none. It waits for their answers."""
    control.check_access(address)
    processes, clients, servers = [], [], []
    replies, silent = control.status(address)
    unresponsive = [UnresponsiveRow(process.pid or None, process.problem) for process in silent]
    for reply in replies:
        pid = reply["pid"]
        processes.append(_row(ProcessRow, reply, memory_bytes=_memory(pid)))
        for client in reply["clients"]:
            memory = None if reply["foreign"] else _memory(client["pid"])
            clients.append(_row(ClientRow, {"servers": []} | client, process=pid, memory_bytes=memory))
        for server in reply["servers"]:
            memory = None if reply["foreign"] else _memory(server["pid"], with_children=True)
            servers.append(_row(InstanceRow, server, process=pid, memory_bytes=memory))
    wrapped = [
        _row(WrappedRow, reply, memory_bytes=_memory(reply["relay_pid"], with_children=True))
        for reply in relays.running(address.data_dir)
    ]
    return StatusReport(
        pid=next(iter([row.pid for row in processes] + [row.pid for row in unresponsive]), None),
        clients=clients,
        servers=servers,
        processes=processes,
        config=str(address.config),
        log=str(address.data_dir / LOG_NAME),
        other_configs=control.other_configs(address),
        wrapped=sorted(wrapped, key=lambda row: row.server),
        unresponsive=unresponsive,
        private=[_private_row(reply) for reply in private.running(address)],
        secrets=_secrets_row(address),
    )


def none_runs(address: Address, other_configs: list[str]) -> str:
    others = "".join(f" One runs for `--config {path}`." for path in other_configs)
    return f"No background process runs for {address.config} on {address.data_dir}.{others}"


def _secrets_row(address: Address) -> SecretsRow:
    try:
        listed = SecretStore(address.data_dir, {}).listed()
    except SecretError as error:
        return SecretsRow([], [], str(error))
    in_keychain = [name for name, secret in listed.items() if secret.keychain]
    return SecretsRow(in_keychain, [name for name in listed if name not in in_keychain])


def _private_row(reply: Message) -> PrivateRow:
    servers = [
        _row(InstanceRow, server, process=reply["pid"], memory_bytes=_memory(server["pid"], with_children=True))
        for server in reply["servers"]
    ]
    return _row(PrivateRow, reply | {"servers": servers})


def _row(kind: type[_Row], reply: Message, **measured: int | None) -> _Row:
    """The process may be of a later version, whose reply has more fields, or of an earlier one."""
    values = reply | measured
    return kind(**{field.name: values[field.name] for field in fields(kind) if field.name in values})


def _memory(pid: int | None, *, with_children: bool = False) -> int | None:
    """Resident bytes, or None for a process that is gone."""
    if pid is None:
        return None
    with suppress(psutil.Error):
        family = [psutil.Process(pid)]
        if with_children:
            family += family[0].children(recursive=True)
        return sum(member.memory_info().rss for member in family)
    return None
