"""What a server offers: its tools, prompts, resources and instructions, read page by page."""

import asyncio
import time
from dataclasses import dataclass, field

from mcp_server.config.openapi import WARNINGS
from mcp_server.errors import METHOD_NOT_FOUND, RpcError
from mcp_server.masking.known import CAUSE_LEFT_OUT
from mcp_server.messages import Json, map_texts, object_in, server_info, title_and_instructions, valid_text
from mcp_server.upstream.catalog.pins import Definitions, kind_of_client
from mcp_server.upstream.catalog.sanitize import sanitize_item, sanitize_tool
from mcp_server.upstream.transports.connection import Connection
from mcp_server.upstream.transports.transport import UpstreamError

LISTS = {
    "tools": ("tools/list", "tools", "name"),
    "prompts": ("prompts/list", "prompts", "name"),
    "resources": ("resources/list", "resources", "uri"),
    "resourceTemplates": ("resources/templates/list", "resources", "uriTemplate"),
}
"""Each list's method, the capability that announces it, and the field that identifies an item."""
_MOST_PAGES, _MOST_EMPTY_PAGES = 2000, 20
_LONGEST_TTL_MS = 2**40
_PAGING_SECONDS, _SIDE_LIST_SECONDS = 10, 3


@dataclass(frozen=True)
class UpstreamCatalog:
    stateless: bool = False
    capabilities: Json = field(default_factory=dict)
    lists: dict[str, list[Json]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    title: str = ""
    instructions: str = ""
    info: Json = field(default_factory=dict)
    """Its name and version, as it gives them."""
    client: str = ""
    """The kind of client that it was listed to, as pins name it."""

    @property
    def definitions(self) -> Definitions:
        return self.title, self.instructions, self.items("tools")

    @property
    def runs_tasks(self) -> bool:
        return "tasks" in self.capabilities and not self.stateless

    def items(self, kind: str) -> list[Json]:
        return self.lists.get(kind, [])


async def read_catalog(
    connection: Connection, most: int, seconds: float, *, quote_errors: bool
) -> tuple[UpstreamCatalog, float | None]:
    """With the shortest `ttlMs` of its lists, in seconds. Paging stops after `seconds`, or past `most` items."""
    warnings = _own_warnings(connection.capabilities)
    deadline = time.monotonic() + min(seconds, _PAGING_SECONDS)
    lists: dict[str, list[Json]] = {}
    ttls: list[float] = []
    for kind, (method, capability, _) in LISTS.items():
        if kind != "tools" and capability not in connection.capabilities:
            continue
        found: dict[str, Json] = {}
        try:
            async with asyncio.timeout(None if kind == "tools" else _SIDE_LIST_SECONDS):
                if not await _read_pages(connection, kind, found, ttls, most, deadline):
                    warnings.append(f"its {method} does not end, so the first {len(found):,} items are served")
        except (RpcError, UpstreamError, TimeoutError) as error:
            absent = isinstance(error, RpcError) and error.code == METHOD_NOT_FOUND
            if kind == "tools" and not absent and (capability in connection.capabilities or connection.end):
                raise
            if not absent and quote_errors:
                warnings.append(f"its {method} failed: {str(error) or 'no answer'}")
            elif not absent:
                warnings.append(f"its {method} failed. {CAUSE_LEFT_OUT.removesuffix('.')}")
        lists[kind] = list(found.values())
    sanitized = await asyncio.to_thread(_sanitized, lists, warnings)
    greeting = map_texts(connection.greeting, valid_text)
    about = *title_and_instructions(greeting), server_info(greeting), kind_of_client(connection.declared)
    catalog = UpstreamCatalog(connection.stateless, connection.capabilities, sanitized, warnings, *about)
    return catalog, min(ttls, default=None)


def _own_warnings(capabilities: Json) -> list[str]:
    """What the child of an `openapi` entry says of its document."""
    items = object_in(object_in(capabilities, "experimental"), WARNINGS).get("items")
    if not isinstance(items, list):
        return []
    return [valid_text(item) for item in items if isinstance(item, str)]


async def _read_pages(
    connection: Connection, kind: str, found: dict[str, Json], ttls: list[float], most: int, deadline: float
) -> bool:
    """Whether the list came to its end."""
    method, _, key = LISTS[kind]
    params: Json = {}
    cursors: set[str] = set()
    empty_pages = 0
    for _ in range(_MOST_PAGES):
        try:
            page, before = await connection.request(method, params), len(found)
        except RpcError:
            if params.get("cursor") == "":  # that server meant it as the end
                return True
            raise
        for item in items if isinstance(items := page.get(kind), list) else ():
            if isinstance(item, dict) and isinstance(item.get(key), str) and item[key]:
                found.setdefault(item[key], item)
        if isinstance(ttl := page.get("ttlMs"), int | float):
            ttls.append(min(ttl, _LONGEST_TTL_MS) / 1000)
        # An empty cursor is a cursor, but some servers end every page with one, the last included.
        cursor = page.get("nextCursor")
        if not isinstance(cursor, str) or (params.get("cursor") == "" and cursor in cursors and len(found) == before):
            return True
        empty_pages = 0 if len(found) > before else empty_pages + 1
        if (
            (cursor and cursor in cursors)
            or empty_pages > _MOST_EMPTY_PAGES
            or len(found) > most
            or time.monotonic() > deadline
        ):
            break
        cursors.add(cursor)
        params = {"cursor": cursor}
    return False


def _sanitized(lists: dict[str, list[Json]], warnings: list[str]) -> dict[str, list[Json]]:
    lists = map_texts(lists, valid_text)  # one broken text would cost a strict client the lists of every server
    return {
        kind: [
            sanitize_tool(item, warnings) if kind == "tools" else sanitize_item(item, LISTS[kind][2]) for item in items
        ]
        for kind, items in lists.items()
    }
