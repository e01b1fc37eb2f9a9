"""Holding a listing against one of a client's limits."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mcp_server.clients.model import Kind, Limit
from mcp_server.messages import Json

_SAFE_NAME = re.compile(r"[A-Za-z0-9_-]+")
_HOLD_SCHEMAS_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_HOLD_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not", "if", "then", "else")
_BEHIND_A_DISPATCHER = "Put them behind a dispatcher (--meta, and no tool: or slot: item), or remove them (-tool:NAME)."
_SHORTER_PREFIX = "Give their server a shorter `prefix` in ariel.toml, or put them behind a dispatcher (--meta)."
_PROBLEMS = {
    Kind.NAME_LENGTH: "Names are too long for",
    Kind.NAME_CHARACTERS: "Characters other than letters, digits, _ and - are refused in a name by",
    Kind.DESCRIPTION_LENGTH: "Descriptions are too long for",
    Kind.ROOT_COMBINATOR: "A schema with oneOf, anyOf or allOf at its root can be refused by",
    Kind.NO_PROPERTIES: "A schema without `properties` can be refused by",
    Kind.NO_ITEMS: "An array without `items` can be refused by",
}


@dataclass(frozen=True)
class Served:
    listing: Sequence[Json]
    discovery: bool
    startup_seconds: Mapping[str, float]
    """By server."""
    other_tools: int = 0
    """Those of the client's other servers."""


@dataclass(frozen=True)
class Breach:
    problem: str
    """A sentence that the client's name completes."""
    names: tuple[str, ...]
    """The tools or servers at fault."""
    fix: str


def breach(limit: Limit, served: Served) -> Breach | None:
    match limit.kind:
        case Kind.TOOL_COUNT if (count := len(served.listing) + served.other_tools) > limit.most:
            fix = "Use --meta for one tool per tier, or --profile core to load tools on demand."
            if not served.other_tools:
                return Breach(f"{count:,} listed tools are too many for", (), fix)
            problem = f"{count:,} listed tools, {served.other_tools:,} of them from other servers, are too many for"
            return Breach(problem, (), f"Move those behind Ariel with `ariel adopt`. {fix}")
        case Kind.LIST_CHANGED if served.discovery:
            fix = "The profile's calling tool still reaches them. To have them listed, name their tiers in the profile."
            return Breach("Tools loaded on demand may not appear in", (), fix)
        case Kind.STARTUP_SECONDS:
            slow = tuple(name for name, seconds in served.startup_seconds.items() if seconds > limit.most)
            fix = "Their tools are cached now. After changing an entry, run `ariel catalog` before the client starts."
            return Breach("Servers take too many seconds to start for", slow, fix) if slow else None
    names = tuple(tool["name"] for tool in served.listing if _breaks(tool, limit))
    fix = _SHORTER_PREFIX if limit.kind is Kind.NAME_LENGTH else _BEHIND_A_DISPATCHER
    return Breach(_PROBLEMS[limit.kind], names, fix) if names else None


def _breaks(tool: Json, limit: Limit) -> bool:
    schema = tool["inputSchema"]
    match limit.kind:
        case Kind.NAME_LENGTH:
            return len(limit.name_prefix + tool["name"]) > limit.most
        case Kind.NAME_CHARACTERS:
            return not _SAFE_NAME.fullmatch(tool["name"])
        case Kind.DESCRIPTION_LENGTH:
            return len(tool.get("description", "")) > limit.most
        case Kind.ROOT_COMBINATOR:
            return any(key in schema for key in ("oneOf", "anyOf", "allOf"))
        case Kind.NO_PROPERTIES:
            return "properties" not in schema
        case Kind.NO_ITEMS:
            return any(_is_array(part) and "items" not in part for part in _subschemas(schema))
    return False


def _is_array(schema: Mapping[str, Any]) -> bool:
    declared = schema.get("type")
    return "array" in declared if isinstance(declared, list) else declared == "array"


def _subschemas(root: Any) -> Iterator[Mapping[str, Any]]:
    """Only where a schema can stand: a default or an example may look like one."""
    waiting = [root]
    while waiting:
        part = waiting.pop()
        if isinstance(part, list):
            waiting += part
        elif isinstance(part, Mapping):
            yield part
            waiting += [part.get(key) for key in _HOLD_SCHEMAS]
            named = (part.get(key) for key in _HOLD_SCHEMAS_BY_NAME)
            waiting += [schema for group in named if isinstance(group, Mapping) for schema in group.values()]
