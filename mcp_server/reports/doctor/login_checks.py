"""The checks of `ariel doctor` on servers that each person signs in to."""

from collections.abc import Sequence

from mcp_server.assembly import AssembledGateway
from mcp_server.config.own_login import takes_own_logins
from mcp_server.config.variables import ASKS_EACH_PERSON
from mcp_server.reports.doctor.checks import Finding, of_servers
from mcp_server.upstream.people import unshared_login_notice
from mcp_server.upstream.upstreams import ServerReport
from slots.errors import StoreError


def of_servers_and_logins(gateway: AssembledGateway, reports: Sequence[ServerReport]) -> list[Finding]:
    """A server that waits for each person's login cannot be tried here, and that is no fault. It blocks."""
    entries = {server.served.name: server.served for server in gateway.upstreams.servers.values()}
    own = [report for report in reports if takes_own_logins(entries[report.name].entry)]
    if not own or not _serves_people(gateway):
        return of_servers(reports)
    untried, notes = [], []
    for report in own:
        name = report.name
        if report.needs_sign_in or ASKS_EACH_PERSON in (report.problem or ""):
            untried.append(report)
            notes.append(Finding("servers", name, "note", "Not tried: over HTTP, each person signs in for themselves."))
        notice = unshared_login_notice(name, entries[name].shown_launch, gateway.config.settings.data_dir)
        if notice:
            notes.append(Finding("servers", name, "note", notice))
    return [*of_servers([report for report in reports if report not in untried]), *notes]


def _serves_people(gateway: AssembledGateway) -> bool:
    """`--transport` is a flag of `serve` alone, so an identity provider or a key is a sign too."""
    settings = gateway.config.settings
    return settings.auth and (settings.transport == "http" or gateway.config.oidc is not None or _has_keys(gateway))


def _has_keys(gateway: AssembledGateway) -> bool:
    from slots.store import upgrading  # SQLAlchemy is slow to import
    from slots.store.keys import Keys

    store = gateway.services.store
    try:
        if not store.exists():
            return False
        with store.explaining_errors(), store.backend.reading() as connection:
            is_current = upgrading.version_of(connection) == upgrading.CURRENT  # or reading would upgrade it
        return is_current and bool(Keys(store).list())
    except StoreError:  # another check reports it
        return False
