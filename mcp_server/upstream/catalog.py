"""What a server offers: its tools, prompts and resources, read page by page and kept on disk between starts."""

import asyncio
import logging
import os
import re
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic_core import from_json

from mcp_server.errors import METHOD_NOT_FOUND, RpcError
from mcp_server.messages import Json, compact
from mcp_server.upstream.client.connection import Connection
from mcp_server.upstream.client.transport import UpstreamError
from mcp_server.upstream.sanitize import sanitize_item, sanitize_tool

logger = logging.getLogger(__name__)
CACHE_VERSION = 1
LISTS = {
    "tools": ("tools/list", "tools", "name"),
    "prompts": ("prompts/list", "prompts", "name"),
    "resources": ("resources/list", "resources", "uri"),
    "resourceTemplates": ("resources/templates/list", "resources", "uriTemplate"),
}
"""Each list's method, the capability that announces it, and the field that identifies an item."""
_MOST_PAGES, _MOST_BARREN_PAGES = 2000, 20
_PAGING_SECONDS, _SIDE_LIST_SECONDS = 10, 3
_PLACEHOLDER = re.compile("\0(\\d+)\0")  # JSON text never holds a raw NUL


@dataclass(frozen=True)
class UpstreamCatalog:
    stateless: bool = False
    capabilities: Json = field(default_factory=dict)
    lists: dict[str, list[Json]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def items(self, kind: str) -> list[Json]:
        return self.lists.get(kind, [])


async def read_catalog(connection: Connection, most: int, seconds: float) -> UpstreamCatalog:
    """Paging stops after `seconds`, or past `most` items. Only the tools must be readable."""
    warnings: list[str] = []
    deadline = time.monotonic() + min(seconds, _PAGING_SECONDS)
    lists: dict[str, list[Json]] = {}
    for kind, (method, capability, _) in LISTS.items():
        if kind != "tools" and capability not in connection.capabilities:
            continue
        found: dict[str, Json] = {}
        try:
            async with asyncio.timeout(None if kind == "tools" else _SIDE_LIST_SECONDS):
                if not await _read_pages(connection, kind, found, most, deadline):
                    warnings.append(f"its {method} does not end, so the first {len(found):,} items are served")
        except (RpcError, UpstreamError, TimeoutError) as error:
            absent = isinstance(error, RpcError) and error.code == METHOD_NOT_FOUND
            if kind == "tools" and not absent and (capability in connection.capabilities or connection.end):
                raise
            warnings += [] if absent else [f"its {method} failed: {str(error) or 'no answer'}"]
        lists[kind] = list(found.values())
    sound = await asyncio.to_thread(_sound, lists, warnings)
    return UpstreamCatalog(connection.stateless, connection.capabilities, sound, warnings)


async def _read_pages(connection: Connection, kind: str, found: dict[str, Json], most: int, deadline: float) -> bool:
    """Whether the list came to its end."""
    method, _, key = LISTS[kind]
    params: Json = {}
    cursors: set[str] = set()
    barren = 0
    for _ in range(_MOST_PAGES):
        page, before = await connection.request(method, params), len(found)
        for item in items if isinstance(items := page.get(kind), list) else ():
            if isinstance(item, dict) and isinstance(item.get(key), str) and item[key]:
                found.setdefault(item[key], item)
        if not isinstance(cursor := page.get("nextCursor"), str) or not cursor:
            return True
        barren = 0 if len(found) > before else barren + 1
        if cursor in cursors or barren > _MOST_BARREN_PAGES or len(found) > most or time.monotonic() > deadline:
            break
        cursors.add(cursor)
        params = {"cursor": cursor}
    return False


def _sound(lists: dict[str, list[Json]], warnings: list[str]) -> dict[str, list[Json]]:
    return {
        kind: [
            sanitize_tool(item, warnings) if kind == "tools" else sanitize_item(item, LISTS[kind][2]) for item in items
        ]
        for kind, items in lists.items()
    }


class Cache:
    """One server's catalog on disk. A secret that the server repeats in it is stored as a placeholder."""

    def __init__(self, data_dir: Path, fingerprint: str, secrets: tuple[str, ...]) -> None:
        # The version is in the name, so that releases which share a data folder leave each other's files alone.
        self._path = data_dir / "catalogs" / f"{fingerprint}.v{CACHE_VERSION}.json"
        self._secrets = [compact(secret)[1:-1] for secret in secrets]

    def load(self) -> UpstreamCatalog | None:
        try:
            text = self._path.read_text(encoding="utf-8")
            catalog = UpstreamCatalog(**from_json(_PLACEHOLDER.sub(lambda found: self._secrets[int(found[1])], text)))
            whole = all(item[LISTS[kind][2]] for kind, items in catalog.lists.items() for item in items)
            return catalog if whole and all(tool["inputSchema"] for tool in catalog.items("tools")) else None
        except (OSError, ValueError, TypeError, LookupError, AttributeError):
            return None

    def save(self, catalog: UpstreamCatalog) -> None:
        text = compact(vars(catalog))
        if self._secrets:
            pattern = "|".join(map(re.escape, self._secrets))
            text = re.sub(pattern, lambda found: f"\0{self._secrets.index(found[0])}\0", text)
        partial = None
        try:
            self._path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            descriptor, partial = tempfile.mkstemp(dir=self._path.parent, suffix=".partial")
            with os.fdopen(descriptor, "w", encoding="utf-8") as file:
                file.write(text)
            Path(partial).replace(self._path)
        except OSError as error:
            logger.warning("No catalog can be cached in %s: %s.", self._path.parent, error.strerror)
            with suppress(OSError):
                if partial:
                    Path(partial).unlink()
