"""The approved definitions of one server: its first catalog, and whatever `ariel approve` has recorded since."""

import hashlib
import json
import logging
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic_core import from_json

from mcp_server.config import Config
from mcp_server.errors import ConfigError
from mcp_server.messages import Json, compact, object_in
from mcp_server.upstream.catalog import UpstreamCatalog
from mcp_server.upstream.catalog_cache import write_private
from mcp_server.upstream.naming import safe_tier
from mcp_server.upstream.sanitize import map_texts
from mcp_server.upstream.tool import effect_of
from slots.credentials import MASK

logger = logging.getLogger(__name__)
PINS_VERSION = 1
INSTRUCTIONS = "(instructions)"
"""Stands for the server's title and instructions in a list of tool names."""
_PINNED_FIELDS = ("title", "description", "inputSchema", "outputSchema")


@dataclass(frozen=True)
class Difference:
    tool: str | None
    """The server's own name for it; None for the server's title and instructions."""
    approved: Json | None
    """None for a new tool."""
    current: Json

    @property
    def label(self) -> str:
        return self.tool or INSTRUCTIONS


class Pins:
    """A server may show other definitions to a client with apps, so the record has a variant for those."""

    def __init__(self, config: Config, name: str, secrets: tuple[str, ...]) -> None:
        # Not by launch: a new version or token must not make a changed server count as a first one.
        identity = f"{config.path and config.path.resolve()}\0{name}".encode(errors="replace")
        file = f"{safe_tier(name)}-{hashlib.sha256(identity).hexdigest()[:16]}.json"
        self.path: Path = config.settings.data_dir / "pins" / file
        self._secrets = secrets
        self.problem: str | None = None
        """Why the record could not be read. Nothing then counts as approved."""
        self._newer = False

    def stamp(self) -> tuple[int, int] | None:
        """It changes when the record does."""
        try:
            stat = self.path.stat()
        except OSError:
            return None
        return stat.st_ino, stat.st_mtime_ns

    def differences(self, catalog: UpstreamCatalog, variant: str) -> list[Difference]:
        """What is new or changed. With no record yet, the catalog is trusted and recorded."""
        current = self._definitions(catalog)
        if (variants := self._load()) is None:
            try:
                self._save({variant: current})
            except OSError as error:
                logger.warning("No definitions can be pinned in %s: %s.", self.path.parent, error.strerror)
            return []
        records = [variants[name] for name in sorted(variants, key=lambda name: name != variant)]
        found = []
        if current["server"] and current["server"] not in (record["server"] for record in records):
            found.append(Difference(None, records[0]["server"] if records else None, current["server"]))
        for name, tool in current["tools"].items():
            if tool not in (approved := [record["tools"][name] for record in records if name in record["tools"]]):
                found.append(Difference(name, approved[0] if approved else None, tool))
        return found

    def approve(self, differences: list[Difference], variant: str) -> None:
        """Raises ConfigError."""
        variants = self._load() or {}
        if self._newer:
            raise ConfigError(str(self.problem))
        record = variants.setdefault(variant, {"server": {}, "tools": {}})
        for difference in differences:
            if difference.tool is None:
                record["server"] = difference.current
            else:
                record["tools"][difference.tool] = difference.current
        try:
            self._save(variants)
        except OSError as error:
            raise ConfigError(f"{self.path} cannot be written: {error.strerror}.") from None

    def _load(self) -> dict[str, Json] | None:
        self.problem, self._newer = None, False
        try:
            record = from_json(self.path.read_bytes())
            if record["version"] > PINS_VERSION:
                self.problem, self._newer = f"{self.path} was written by a newer Ariel. Upgrade this one.", True
                return {}
            variants = record["variants"].items()
            return {name: {"server": dict(it["server"]), "tools": dict(it["tools"])} for name, it in variants}
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError, TypeError, LookupError, AttributeError):
            self.problem = f"{self.path} cannot be read, so nothing counts as approved."
            return {}

    def _save(self, variants: dict[str, Json]) -> None:
        write_private(self.path, json.dumps({"version": PINS_VERSION, "variants": variants}))

    def _definitions(self, catalog: UpstreamCatalog) -> Json:
        server = {"title": catalog.title, "instructions": catalog.instructions}
        tools = {tool["name"]: _pinned(tool) for tool in catalog.items("tools")}
        text = compact([server, tools]) if self._secrets else ""
        if shown := [secret for secret in self._secrets if compact(secret)[1:-1] in text]:
            server, tools = map_texts([server, tools], partial(re.compile("|".join(map(re.escape, shown))).sub, MASK))
        return {"server": {name: value for name, value in server.items() if value}, "tools": tools}


def _pinned(tool: Json) -> Json:
    pinned = {name: tool[name] for name in _PINNED_FIELDS if name in tool}
    if title := object_in(tool, "annotations").get("title"):
        pinned["annotations.title"] = title
    return pinned | {"effect": effect_of(tool, (), {})[0].label}
