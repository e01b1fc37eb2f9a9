"""How a server's definitions differ from the approved ones."""

from dataclasses import dataclass

from mcp_server.assembly import AssembledGateway
from mcp_server.errors import ConfigError
from mcp_server.upstream.catalog.pins import Definitions, Difference, Pins
from mcp_server.upstream.entries import find_entry
from mcp_server.wrap.known import KnownServers
from slots.errors import ToolError


@dataclass(frozen=True)
class PinReview:
    """The definitions of one server that wait for a person's approval."""

    server: str
    differences: list[Difference]
    warnings: list[str]
    pins: Pins
    catalog: Definitions | None

    def approve(self) -> None:
        self.pins.approve(self.differences, self.catalog)


async def review_pins(gateway: AssembledGateway, server: str) -> list[PinReview]:
    """One for a wrapped server of that name, and one for an entry of ariel.toml. Run it inside `gateway.running()`."""
    known = KnownServers(gateway.config.settings.data_dir)
    reviews = []
    if known.pins_path(server).exists():  # it is not started: what its relay has seen is what the model would get
        pins = known.pins(server)
        differences = pins.to_review(None)
        reviews.append(PinReview(server, differences, [pins.problem] if pins.problem else [], pins, None))
    if not reviews or server in gateway.config.file.servers:
        reviews.append(await _review_entry(gateway, server))
    return reviews


async def _review_entry(gateway: AssembledGateway, server: str) -> PinReview:
    """It starts the server, to read its definitions."""
    name, _ = find_entry(gateway.config, server)
    upstream = next((each for each in gateway.upstreams.servers.values() if each.served.name == name), None)
    if upstream is None:
        raise ConfigError(f"Server '{name}' is not served here: it is disabled, or belongs to another project.")
    warnings = []
    try:
        await upstream.connect(gateway.local_caller)
    except ToolError as error:
        warnings.append(str(error))
    pins, fresh = upstream.local_view.pins, None if warnings else upstream.local_view.catalog
    catalog = fresh.definitions if fresh else None
    differences = pins.to_review(catalog, fresh.client if fresh else "")
    if warnings and not differences:
        raise ToolError(warnings[0])
    if pins.problem:
        warnings.append(pins.problem)
    return PinReview(name, differences, warnings, pins, catalog)
