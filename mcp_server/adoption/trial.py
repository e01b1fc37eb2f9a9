"""Starting servers once, to learn whether they run and what they cost."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from mcp_server.adoption.importing import LAUNCH_KEYS
from mcp_server.adoption.wrapped_entry import bare_entry, secrets_folder, wrap_line_of
from mcp_server.assembly import build_gateway
from mcp_server.clients.draft import listed
from mcp_server.clients.model import Client
from mcp_server.config import Config
from mcp_server.config.client_files.server import ClientServer
from mcp_server.config.tool_rules import matches
from mcp_server.errors import ConfigError
from mcp_server.gateway import Gateway
from mcp_server.messages import Json
from mcp_server.secret_store import LOGIN_KEY, SecretError, SecretStore
from mcp_server.secret_store.index import index_path
from mcp_server.upstream.auth.changes import logins_folder
from mcp_server.upstream.catalog.reading import UpstreamCatalog
from mcp_server.upstream.transports.connection import ANSWERABLE
from mcp_server.upstream.upstreams import ServerReport, Upstreams
from mcp_server.upstream.view import View
from mcp_server.wrap.sandbox_flags import sandbox_keys
from slots.common.progress import Progress, unwatched

_TRIED_KEYS = (*LAUNCH_KEYS, "startup_timeout", "oauth", "sandbox")
_STORE = "secrets_in"
"""In an entry to try, the data folder whose secrets and sign-ins it takes."""
_PLACES = "places"
"""In an entry to try, the flags of its line that name what its sandbox must hide."""


@dataclass(frozen=True)
class Trial:
    """What a server showed when it was started."""

    report: ServerReport
    tools: list[Json]
    instructions: str


def with_servers(config: Config, servers: Json) -> Config:
    return replace(config, file=config.file.model_copy(update={"servers": servers}))


def with_only_servers(config: Config, servers: Json) -> Config:
    """The config's tiers and presets go too, since they may name the servers that it had."""
    file = config.file.model_copy(update={"servers": servers, "tiers": {}, "presets": {}})
    return replace(config, file=file, allowlist={})


def with_settings(config: Config, **settings: object) -> Config:
    return replace(config, settings=config.settings.model_copy(update=settings))


@contextmanager
def _scratch_data_dir(data_dir: Path) -> Iterator[Path]:
    """A data folder that leaves no cache or pin behind. Secrets and sign-ins are real: a token refreshes only once."""
    with TemporaryDirectory(prefix="ariel-") as name:
        links = {logins_folder(Path(name)): logins_folder(data_dir)}
        links[index_path(Path(name)).parent] = index_path(data_dir).parent
        for link, real in links.items():
            if real.is_dir():
                with suppress(OSError):  # Windows may refuse a link
                    link.symlink_to(real)
        try:
            yield Path(name)
        finally:
            if not index_path(Path(name)).parent.is_symlink():
                with suppress(SecretError):  # a token's key that was made for the trial would stay in the keychain
                    SecretStore(Path(name), os.environ).remove(LOGIN_KEY)


def try_servers(
    config: Config, entries: Json, progress: Progress = unwatched, client: Client | None = None
) -> dict[str, Trial]:
    """Start each as its client would, apart from the config's own servers, and leave no cache or pin behind."""
    groups: dict[tuple[Path, tuple[tuple[str, str], ...]], Json] = {}
    for name, entry in entries.items():
        groups.setdefault((entry.get(_STORE, config.settings.data_dir), entry.get(_PLACES, ())), {})[name] = entry
    trials: dict[str, Trial] = {}
    for (data_dir, places), group in groups.items():
        placed = replace(config, flags={**config.flags, **dict(places)})
        trials |= _try_group(placed, group, data_dir, progress, client)
    return trials


def _try_group(
    config: Config, entries: Json, data_dir: Path, progress: Progress, client: Client | None
) -> dict[str, Trial]:
    launches = {name: {key: entry[key] for key in _TRIED_KEYS if key in entry} for name, entry in entries.items()}
    with _scratch_data_dir(data_dir) as folder:
        tried = with_settings(with_only_servers(config, launches), expose="", profile=None, data_dir=folder)
        gateway = build_gateway(tried)
        if client:
            gateway.upstreams.client.answerable = _answerable_by(client)
        reports = gateway.probe_once(progress)
        catalogs = {name: view.catalog or UpstreamCatalog() for name, view in views_of(gateway).items()}
    return {
        report.name: Trial(report, catalogs[report.name].items("tools"), catalogs[report.name].instructions)
        for report in reports
    }


def _answerable_by(client: Client) -> Json:
    """A server may list a tool only to a client that can answer its questions."""
    has = {"elicitation": client.elicits, "sampling": client.samples}
    return {name: capability for name, capability in ANSWERABLE.items() if has[name]}


def try_each(config: Config, servers: Mapping[str, tuple[str, Json]]) -> dict[str, Trial]:
    """The same for names and entries under keys of the caller's. Two of one name are tried one after the other."""
    trials: dict[str, Trial] = {}
    waiting = dict(servers)
    while waiting:
        keys = {name: key for key, (name, _) in waiting.items()}
        found = try_servers(config, {name: waiting.pop(key)[1] for name, key in keys.items()})
        trials |= {keys[name]: tried for name, tried in found.items()}
    return trials


def direct_entry(server: ClientServer) -> Json:
    """The entry that starts a client's server itself, without any `ariel wrap` before it."""
    try:
        entry, line = bare_entry(server), wrap_line_of(server)
    except ConfigError:
        entry, line = dict(server.entry), None
    if line and "secret" in line.options:
        entry[_STORE] = secrets_folder(line)
    if server.project and "command" in entry:
        entry.setdefault("cwd", str(server.project))
    if line and line.command:
        entry |= sandbox_keys(line, entry.get("cwd"))
    if line and "sandbox" in entry:
        entry[_PLACES] = tuple((name, line.options[name]) for name in ("config", "data_dir") if name in line.options)
    return entry


def views_of(gateway: Gateway) -> dict[str, View]:
    """The servers as the local caller has them, by their names in the config."""
    sources = (source for source in gateway.sources if isinstance(source, Upstreams))
    return {server.served.name: server.local_view for source in sources for server in source.servers.values()}


def hidden_servers(gateway: Gateway) -> list[str]:
    """Those that have tools, none of which the surface reaches."""
    reached = {card.slot for card in gateway.surface(gateway.local_caller).permitted.values()}
    return [name for name, view in views_of(gateway).items() if view.tools and view.tier.name not in reached]


def seen_by_client(tools: list[Json], entry: Json) -> list[Json]:
    """Those that the client's own lists and deny rules let through. `entry` is the translated one."""
    excluded = [str(glob) for glob in listed(entry, "exclude_tools")]
    included = [str(glob) for glob in listed(entry, "include_tools")] if "include_tools" in entry else ["*"]
    return [tool for tool in tools if matches((tool["name"],), included) and not matches((tool["name"],), excluded)]
