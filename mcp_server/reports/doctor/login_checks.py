"""The checks of `ariel doctor` on servers that each person signs in to."""

import asyncio
import shutil
from collections.abc import Iterator, Sequence

from mcp_server.assembly import AssembledGateway
from mcp_server.config.own_login import takes_own_logins
from mcp_server.reports.doctor.checks import Finding, of_servers
from mcp_server.reports.team_server import has_current_store, serves_people
from mcp_server.upstream.entries import ServedEntry
from mcp_server.upstream.people import unshared_login_notice
from mcp_server.upstream.upstreams import ServerReport
from slots.errors import StoreError


def of_servers_and_logins(gateway: AssembledGateway, reports: Sequence[ServerReport]) -> list[Finding]:
    """A server that waits for each person's login cannot be tried here, and that is no fault. It blocks."""
    entries = {server.served.name: server.served for server in gateway.upstreams.servers.values()}
    own = [report for report in reports if takes_own_logins(entries[report.name].entry)]
    if not serves_people(gateway):
        return of_servers(reports)
    untried, notes = [], []
    for report in own:
        name = report.name
        if report.lacks_login:
            untried.append(report)
            notes.append(_of_untried(entries[name]))
        notice = unshared_login_notice(name, entries[name].shown_launch, gateway.config.settings.data_dir)
        if notice:
            notes.append(Finding("servers", name, "note", notice))
    return [*of_servers([report for report in reports if report not in untried]), *notes, *_of_stored(gateway)]


def _of_untried(served: ServedEntry) -> Finding:
    command = served.entry.command
    is_plain = command and not any(sign in command for sign in "$~ ") and "PATH" not in served.entry.env
    if is_plain and not served.entry.cwd and not shutil.which(command):
        fix = "Install it, or give its full path."
        return Finding("servers", served.name, "fault", f"Its command '{command}' was not found.", fix)
    return Finding("servers", served.name, "note", "Not tried: over HTTP, each person signs in for themselves.")


def _of_stored(gateway: AssembledGateway) -> Iterator[Finding]:
    from mcp_server.reports.own_logins import opened_logins  # SQLAlchemy is slow to import
    from mcp_server.upstream.auth.own.vault import OtherKeyError

    if not has_current_store(gateway):
        return
    servers: list[str] = []
    try:
        with opened_logins(gateway.config) as logins:
            servers = asyncio.run(logins.vault.servers())
            asyncio.run(logins.vault.check_key())
    except OtherKeyError as error:
        yield Finding("servers", "logins", "fault", f"{error} They are of", None, tuple(servers))
    except StoreError as error:
        yield Finding("servers", "logins", "note", f"Their key was not checked. {error}")
    removed = tuple(server for server in servers if server not in gateway.config.file.servers)
    if removed:
        fix = "`ariel logout NAME --everyone` forgets them."
        yield Finding("servers", "logins", "note", "People have logins to servers that the config lacks", fix, removed)
