"""A gateway for a command. Servers with no cached catalog are started once, to learn theirs."""

from collections.abc import Sequence

from mcp_server.assembly import AssembledGateway, build_gateway
from mcp_server.cli.output import terminal
from mcp_server.config import load_config
from mcp_server.config.own_login import takes_own_logins
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags
from mcp_server.reports.key_view import find_key, view_as_key
from mcp_server.reports.team_server import serves_people
from mcp_server.upstream.upstreams import ServerReport

STARTING = "Starting servers"


def known_gateway(flags: Flags, *, for_people: bool = False) -> AssembledGateway:
    """For a command that only looks: the catalog is as whole as it can be, and nothing is left running."""
    gateway = build_gateway(load_config(flags), for_people=for_people)
    reports = []
    if gateway.inventory.pending:
        with terminal.progress(STARTING) as progress:
            reports = gateway.probe_once(progress, only_unknown=True)
        gateway.inventory.check()
    warn_of(gateway, reports, _signed_in_to_by_each(gateway, reports))
    return gateway


def gateway_seen_by(key: str | None, flags: Flags) -> AssembledGateway:
    """`known_gateway`, as the holder of an API key sees it if one is named. The flags describe the server."""
    if key is None:
        return known_gateway(flags)
    if "user_id" in flags:
        raise ConfigError("A key has its own user, so --user-id would have no effect beside --key. Keep one.")
    found = find_key(load_config(flags), key)
    gateway = known_gateway({**flags, "user_id": found.owner}, for_people=True)
    for warning in view_as_key(gateway, found):
        terminal.warn(warning)
    for server in gateway.upstreams.servers.values():
        if server.served.asks_sign_in and not server.local_view.catalog:
            terminal.warn(
                f"Server '{server.served.name}' is shown as it is before {found.owner} signs in. If they have, "
                "`ariel doctor` tells whether this command has the key of the logins."
            )
    return gateway


async def start_unknown_servers(gateway: AssembledGateway) -> list[ServerReport]:
    """Start the servers that have no cached catalog. Run it inside `gateway.running()`."""
    if not gateway.upstreams.servers:
        return []
    with terminal.progress(STARTING) as progress:
        return await gateway.probe(progress, only_unknown=True)


def warn_of(gateway: AssembledGateway, reports: list[ServerReport], personal: Sequence[ServerReport] = ()) -> None:
    """For the `personal` ones, the advice for an operator's own login would mislead."""
    problems = [report.problem for report in reports if report.problem and not report.per_owner]
    misleading = {report.problem for report in personal}
    for warning in dict.fromkeys([*gateway.warnings, *problems]):
        if warning not in misleading:
            terminal.warn(warning)
    for report in personal:
        advice = "`ariel catalog --key ID` shows what one gets."
        terminal.warn(f"Server '{report.name}' is left out: each person signs in to it. {advice}")


def _signed_in_to_by_each(gateway: AssembledGateway, reports: list[ServerReport]) -> list[ServerReport]:
    servers = gateway.upstreams.servers
    personal = [it for it in reports if it.lacks_login and takes_own_logins(servers[it.tier].served.entry)]
    if personal and not gateway.own_logins and serves_people(gateway):
        return personal
    return []
