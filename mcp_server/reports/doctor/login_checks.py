"""The checks of `ariel doctor` on servers that each person signs in to."""

from collections.abc import Iterator

from mcp_server.assembly import AssembledGateway
from mcp_server.config.own_login import takes_own_logins
from mcp_server.config.variables import ASKS_EACH_PERSON
from mcp_server.reports.doctor.checks import Finding
from mcp_server.upstream.people import unshared_login_notice
from slots.errors import StoreError


def with_tokens_explained(findings: list[Finding], gateway: AssembledGateway) -> list[Finding]:
    """A server that waits for each person's token cannot be tried here, and that is no fault."""
    waiting = {
        server.served.name
        for server in gateway.upstreams.servers.values()
        if ASKS_EACH_PERSON in (server.served.problem or "")
    }
    detail = "Not tried: over HTTP with keys, each person enters a token of their own."
    return [Finding("servers", it.name, "note", detail) if it.name in waiting else it for it in findings]


def of_logins(gateway: AssembledGateway) -> Iterator[Finding]:
    """It blocks. `--transport` is a flag of `serve` alone, so a store with keys also counts as serving HTTP."""
    settings = gateway.config.settings
    notices = {}
    for server in gateway.upstreams.servers.values():
        served = server.served
        if takes_own_logins(served.entry):
            notices[served.name] = unshared_login_notice(served.name, served.shown_launch, settings.data_dir)
    if not any(notices.values()) or not settings.auth:
        return
    if settings.transport == "http" or _has_keys(gateway) or gateway.config.oidc:
        for name, notice in notices.items():
            if notice:
                yield Finding("servers", name, "note", notice)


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
