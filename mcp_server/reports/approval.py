"""How a server's definitions differ from the approved ones."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mcp_server.assembly import AssembledGateway
from mcp_server.config import Config
from mcp_server.errors import ConfigError
from mcp_server.upstream.catalog.pin_records import link_pins
from mcp_server.upstream.catalog.pins import Definitions, Difference, Pins
from mcp_server.upstream.entries import find_entry
from mcp_server.wording import counted, diff_lines, visible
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

    @property
    def subject(self) -> str:
        return f"{counted(len(self.differences), 'definition')} of '{self.server}'"

    def approve(self) -> None:
        self.pins.approve(self.differences, self.catalog)


async def review_pins(gateway: AssembledGateway, server: str) -> list[PinReview]:
    """One for a wrapped server of that name, and one for an entry of ariel.toml. Run it inside `gateway.running()`."""
    reviews = _review_wrapped(gateway.config, server)
    if not reviews or server in gateway.config.file.servers:
        reviews.append(await _review_entry(gateway, server))
    return reviews


def review_seen(config: Config, server: str) -> list[PinReview]:
    """The same, of what relays and gateways have seen. It starts nothing. Raises ConfigError."""
    reviews = _review_wrapped(config, server)
    if not reviews or server in config.file.servers:
        name, _ = find_entry(config, server)
        reviews.append(_review_seen(name, entry_pins(name, config)))
    return reviews


def entry_pins(name: str, config: Config) -> Pins:
    """For reading and approving what has been seen, in which secrets are masked already."""
    return Pins(link_pins(name, config), (), lambda _: None)


def fingerprint(reviews: list[PinReview]) -> str:
    """The same only for the same differences."""
    text = json.dumps([review.differences for review in reviews], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def changed_lines(difference: Difference) -> list[str]:
    """Each starts with `+` or `-`."""
    before, after = list(_lines(difference.approved or {})), list(_lines(difference.current))
    return [visible(line) for line in diff_lines(before, after, context=0) if line[0] in "+-"]


def _review_wrapped(config: Config, server: str) -> list[PinReview]:
    """It is not started: what its relay has seen is what the model would get."""
    known = KnownServers(config.settings.data_dir)
    if not known.pins_path(server).exists():
        return []
    return [_review_seen(server, known.pins(server))]


def _review_seen(server: str, pins: Pins) -> PinReview:
    differences = pins.to_review(None)
    return PinReview(server, differences, [pins.problem] if pins.problem else [], pins, None)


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


def _lines(value: Any, path: str = "") -> Iterator[str]:
    """One line for each value, and for each line of a text, under its path."""
    if isinstance(value, dict) and (value or not path):
        for name in sorted(value):
            yield from _lines(value[name], f"{path}.{name}" if path else name)
    elif isinstance(value, str):
        yield from (f"{path}: {line}" for line in value.split("\n"))
    elif value or path != "tags":  # most servers have none
        yield f"{path} = {json.dumps(value, sort_keys=True, ensure_ascii=False)}"
