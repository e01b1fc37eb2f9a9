"""Running every check."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from mcp_server.assembly import build_gateway
from mcp_server.clients.limits import Served
from mcp_server.clients.model import Client
from mcp_server.config import Config
from mcp_server.gateway import Gateway, costs
from mcp_server.reports.doctor import checks
from mcp_server.reports.doctor.checks import Finding
from mcp_server.reports.doctor.client_checks import ClientSetUp
from mcp_server.reports.doctor.hint_checks import of_hints
from mcp_server.reports.doctor.listing_checks import of_dispatchers
from mcp_server.reports.doctor.login_checks import of_servers_and_logins
from mcp_server.reports.doctor.sandbox_checks import of_sandboxes
from mcp_server.reports.doctor.secret_checks import of_secrets
from mcp_server.reports.doctor.wrapped_checks import of_wrapped
from mcp_server.settings import META_VALUES
from mcp_server.upstream.upstreams import ServerReport
from slots.common.progress import Progress, unwatched


@dataclass(frozen=True)
class SettingValue:
    """A setting's value as JSON, with secrets masked, and where it came from."""

    value: object
    source: str


@dataclass(frozen=True)
class DoctorReport:
    """What the checks found. It is healthy if no finding is a fault."""

    healthy: bool
    client: str | None
    surface: costs.Overview
    settings: dict[str, SettingValue]
    servers: list[ServerReport]
    findings: list[Finding]


async def doctor_report(
    config: Config, client: Client | None = None, file: Path | None = None, progress: Progress = unwatched
) -> DoctorReport:
    """Start every server in a gateway of its own, and leave nothing running. `progress` counts the servers.

    With a client, the settings are those of Ariel's entry in its file, and its limits count as faults.
    `file` is that file, if it is a project's or is not in its usual place.
    """
    set_up = None
    other_tools = 0
    if client:
        set_up = ClientSetUp(client, file)
        config = set_up.config_of_entry(config)
        other_tools = await asyncio.to_thread(set_up.count_other_tools, config)
    gateway = build_gateway(config)
    async with gateway.running():
        of_store = await asyncio.to_thread(list, checks.of_store(gateway))
        servers = await gateway.probe(progress)
        of_tracing = await asyncio.to_thread(list, checks.of_tracing(config))
        findings = [*checks.of_settings(gateway, servers), *of_tracing, *of_store]
        findings += await asyncio.to_thread(of_servers_and_logins, gateway, servers)
        findings += await asyncio.to_thread(list, of_secrets(config))
        findings += of_hints(gateway.inventory.catalog.cards.values())
        findings += await asyncio.to_thread(list, of_sandboxes(config))
        findings += await asyncio.to_thread(of_wrapped, config, client, file)
        if set_up:
            findings += set_up.findings(gateway)
        surface = costs.current_surface(gateway)
        findings += of_dispatchers(config, surface)
        seconds = {server.name: server.seconds for server in servers}
        findings += checks.of_limits(Served(gateway.listing(surface), surface.discovery, seconds, other_tools), client)
        return DoctorReport(
            healthy=all(finding.status != "fault" for finding in findings),
            client=client.name if client else None,
            surface=costs.overview(gateway),
            settings=_settings(gateway),
            servers=servers,
            findings=findings,
        )


def _settings(gateway: Gateway) -> dict[str, SettingValue]:
    config = gateway.config
    values = config.settings.model_dump(mode="json")
    values[config.surface_setting] = costs.current_surface(gateway).selection.label
    values["config"] = str(config.path) if config.path else None
    values["meta"] = META_VALUES[config.settings.meta]
    return {name: SettingValue(value, config.source_of(name)) for name, value in values.items()}
