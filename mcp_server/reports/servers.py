"""Each server once, from all that is known of it: its entry, its last wrapped run, and what runs now."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from mcp_server.assembly import AssembledGateway
from mcp_server.config import Config
from mcp_server.config.entry import Entry, read_entry
from mcp_server.config.launch import Launch
from mcp_server.config.variables import EntryError
from mcp_server.errors import ConfigError
from mcp_server.reports.approval import entry_pins, review_seen
from mcp_server.reports.status import ClientRow, InstanceRow, PrivateRow, StatusReport, WrappedRow
from mcp_server.upstream.auth.credentials import has_own_authorization
from mcp_server.upstream.auth.login_files import LoginFiles
from mcp_server.upstream.catalog.cache import last_read
from mcp_server.upstream.entries import ServedEntry, launch_for, served_entries
from mcp_server.upstream.instances.instance import STARTING, STDERR_FOLLOWS, UP
from mcp_server.upstream.transports.transport import UpstreamError
from mcp_server.upstream.upstreams import ServerReport
from mcp_server.wrap.known import KnownServer, KnownServers
from slots.errors import ToolError

State = Literal["running", "starting", "idle", "broken", "needs_sign_in", "disabled", "not_served"]
_HTTP_BODY = re.compile(
    r"(?P<status>.*?answered HTTP \d+[^:.]*): (?P<body>.*?)"
    r"(?P<advice>\. (?:Check the credentials in|Check what its client|It asks to wait:) .*?)?\.?"
)


@dataclass(frozen=True)
class Check:
    """How a trial start of a configured server went."""

    report: ServerReport
    launch: str | None
    """The key of the launch that was tried. The check says nothing of another."""
    time: float


@dataclass(frozen=True)
class Problem:
    """Why a server is broken."""

    text: str
    """It continues a sentence that begins with the server's name."""
    output: str = ""
    """The server's own words."""
    found_by: Literal["check", "client"] | None = None
    """For one of the past, which can be dismissed."""
    time: float | None = None


@dataclass
class ServerRow:
    """One server. It holds no command line, address or variable, since those may be secret."""

    name: str
    configured: bool = False
    wrapped: bool = False
    remote: bool = False
    unserved: Literal["disabled", "not_served"] | None = None
    """Why a gateway in this folder leaves its entry out."""
    can_check: bool = False
    instances: list[InstanceRow] = field(default_factory=list)
    relays: list[WrappedRow] = field(default_factory=list)
    clients: list[tuple[str | None, str]] = field(default_factory=list)
    """The name and folder of each client that it runs for."""
    problems: list[Problem] = field(default_factory=list)
    login: Literal["possible", "needed", "signed in"] | None = None
    changed: list[str] = field(default_factory=list)
    """The definitions that wait for approval."""
    sandboxes: list[str | None] = field(default_factory=list)
    """The rules of each way in which it runs, in words. None is for no sandbox."""

    @property
    def state(self) -> State:
        states = {instance.state for instance in self.instances}
        if self.login == "needed":
            return "needs_sign_in"
        if self.problems:
            return "broken"
        if UP in states or any(not relay.shared for relay in self.relays):
            return "running"
        if STARTING in states:
            return "starting"
        if self.unserved and not self._rows:
            return self.unserved
        return "idle"

    @property
    def needs_attention(self) -> bool:
        return bool(self.problems or self.changed or self.login == "needed")

    @property
    def can_restart(self) -> bool:
        """An entry that is invalid has a row in the status, with a problem, but no gateway holds an instance of it."""
        return bool(self.relays) or any(row.clients or not row.problem for row in self.instances)

    @property
    def memory_bytes(self) -> int | None:
        return sum(row.memory_bytes or 0 for row in self._rows) or None

    @property
    def calls(self) -> int:
        """A shared relay's calls are also those of its instance."""
        return sum(row.calls for row in self.instances) + sum(row.calls for row in self.relays if not row.shared)

    @property
    def is_busy(self) -> bool:
        return any(row.active_calls for row in self._rows)

    @property
    def idle_seconds(self) -> float | None:
        return min((row.idle_seconds for row in self._rows if row.idle_seconds is not None), default=None)

    @property
    def _rows(self) -> list[InstanceRow | WrappedRow]:
        return [*self.instances, *self.relays]


class _Rows(dict[str, ServerRow]):
    def __missing__(self, name: str) -> ServerRow:
        self[name] = ServerRow(name)
        return self[name]


def servers_report(status: StatusReport, config: Config | None, checks: dict[str, Check]) -> list[ServerRow]:
    """By name. With no config, as when that is broken, only those that run. It blocks, and starts nothing.

    It removes from `checks` those of servers that have run well since.
    """
    rows = _Rows()
    for instance in status.servers:
        _add_instance(rows[instance.server], instance)
    for client in status.clients:
        _add_client(rows, client)
    for gateway in status.private:
        _add_private(rows, gateway)
    for relay in status.wrapped:
        _add_relay(rows[relay.server], relay)
    if config:
        entries = {served.name: served for served in served_entries(config, frozenset())[0]}
        for name, table in config.file.servers.items():
            if name in entries:
                _add_entry(rows[name], entries[name])
                _add_check(rows[name], entries[name], checks)
            else:
                _add_unserved(rows[name], read_entry(table)[0])
        for known in KnownServers(config.settings.data_dir).all():
            _add_last_run(rows[known.name], known, config)
    for row in rows.values():
        if config and row.changed:
            _drop_approved(row, config)
        row.problems, row.changed = list(dict.fromkeys(row.problems)), list(dict.fromkeys(row.changed))
        row.clients, row.sandboxes = list(dict.fromkeys(row.clients)), list(dict.fromkeys(row.sandboxes))
    return sorted(rows.values(), key=lambda row: row.name.lower())


async def check_server(gateway: AssembledGateway, name: str) -> Check:
    """Start a server of the config, and read its catalog. Run it inside `gateway.running()`. Raises ToolError."""
    servers = [server for server in gateway.upstreams.servers.values() if server.served.name == name]
    if not servers:
        raise ToolError(f"The config has no server '{name}' that is served here.")
    await gateway.upstreams.look_up(servers)
    [report] = await gateway.upstreams.probe(servers, lambda: None, refresh=True)
    return Check(report, _launch_key(servers[0].served), time.time())


def split_output(message: str) -> tuple[str, str]:
    """Ariel's own words about a failure, and the server's: the end of its stderr, or its HTTP body."""
    sentence, lead, stderr = message.partition(STDERR_FOLLOWS)
    if lead:
        return sentence + lead.rstrip(), stderr
    found = _HTTP_BODY.fullmatch(message)
    if found:
        return f"{found['status']}{found['advice'] or ''}. Its answer:", found["body"]
    return message, ""


def _problem(row: ServerRow, message: str) -> Problem:
    text, output = split_output(message)
    subject = f"Server '{row.name}' "
    if text.startswith(subject):
        return Problem(text.removeprefix(subject), output)
    return Problem(f"has failed. {text}", output)


def _add_instance(row: ServerRow, instance: InstanceRow) -> None:
    row.instances.append(instance)
    if instance.cwd:
        row.sandboxes.append(instance.sandbox)
    row.changed += instance.changed
    if instance.sign_in == "needed":
        row.login = "needed"
    elif instance.problem:
        row.problems.append(_problem(row, instance.problem))


def _add_client(rows: _Rows, client: ClientRow) -> None:
    for name in client.servers:
        rows[name].clients.append((client.name, client.cwd))


def _add_private(rows: _Rows, gateway: PrivateRow) -> None:
    client = "HTTP" if gateway.transport == "http" else gateway.client
    for instance in gateway.servers:
        _add_instance(rows[instance.server], instance)
        if instance.state == UP:
            rows[instance.server].clients.append((client, gateway.cwd))


def _add_relay(row: ServerRow, relay: WrappedRow) -> None:
    row.wrapped = True
    row.relays.append(relay)
    row.sandboxes.append(relay.sandbox)
    row.clients.append((relay.client, relay.cwd))
    row.changed += relay.changed


def _add_entry(row: ServerRow, served: ServedEntry) -> None:
    row.configured, row.remote = True, bool(served.entry.url)
    runs_for_others = served.waits_for_owners or bool(row.instances)  # who may have a value that is missing here
    if served.problem and not runs_for_others:
        row.problems.append(_problem(row, served.problem))
    row.can_check = not served.problem and not row.can_restart
    if served.pin != "off" and not row.changed:
        row.changed += entry_pins(served.name, served.config).waiting()
    launch = served.shown_launch
    if launch and not row.sandboxes:
        row.sandboxes.append(launch.sandbox_summary)
    if launch and launch.url and not served.entry.openapi:
        _add_login(row, launch, served.config)


def _add_unserved(row: ServerRow, entry: Entry) -> None:
    row.configured, row.remote = True, bool(entry.url)
    row.unserved = "not_served" if entry.enabled else "disabled"


def _add_check(row: ServerRow, served: ServedEntry, checks: dict[str, Check]) -> None:
    check, launch = checks.get(row.name), served.shown_launch
    if not check or not launch or check.launch != launch.instance_key:
        return
    is_up = any(instance.state == UP for instance in row.instances)
    if is_up or last_read(served.settings.data_dir, launch.catalog_key) > check.time:
        checks.pop(row.name, None)
    elif check.report.problem and not check.report.needs_sign_in and not row.problems:
        row.problems.append(replace(_problem(row, check.report.problem), found_by="check", time=check.time))


def _drop_approved(row: ServerRow, config: Config) -> None:
    """A gateway takes a moment to notice an approval, so the pins decide what still waits."""
    with suppress(ConfigError):
        row.changed = [each.label for review in review_seen(config, row.name) for each in review.differences]


def _add_last_run(row: ServerRow, known: KnownServer, config: Config) -> None:
    row.wrapped = True
    if not row.relays:
        servers = KnownServers(config.settings.data_dir)
        row.changed += servers.pins(known.name).waiting()
        if known.problem:
            text = f"{known.problem}."
            if known.problem.startswith("exited") and not known.url:
                text += " Its stderr is in the client's log."
            row.problems.append(Problem(text, found_by="client", time=servers.saved_at(known.name)))
    if known.url and not row.configured:
        row.remote = True
        with suppress(EntryError):
            _add_login(row, launch_for(known.name, Entry(url=known.url), config), config)


def _add_login(row: ServerRow, launch: Launch, config: Config) -> None:
    if row.login or has_own_authorization(launch):
        return
    files = LoginFiles(launch, config.settings.data_dir)
    try:
        if files.read("challenge") and all(instance.state != UP for instance in row.instances):
            row.login = "needed"
        elif files.login_id():
            row.login = "signed in"
        else:
            row.login = "possible"
    except UpstreamError as error:
        row.problems.append(Problem(f"{error}."))


def _launch_key(served: ServedEntry) -> str | None:
    launch = served.shown_launch
    return launch.instance_key if launch else None
