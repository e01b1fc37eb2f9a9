"""JSON-RPC messages and tool results, as plain dicts."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from mcp_server.masking.known import mask_known
from slots.common import credentials

Json = dict[str, Any]
"""An MCP object as it is on the wire."""
compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
INPUT_REQUIRED = "input_required"
"""The `resultType` with which the stateless era asks the client a question."""
META = "io.modelcontextprotocol/"
"""Starts the protocol's own keys in `_meta`."""
GREETINGS = ("initialize", "server/discover")
APPS_EXTENSION = "io.modelcontextprotocol/ui"

EDGE_BYTES = 512
_ID = rb'"id"\s*:\s*(-?\d{1,18}\b|"[^"\\]{0,200}")'
# A message's id is written before its params or result, or last of all.
_LEADING_ID, _TRAILING_ID = re.compile(rb"[^{]*\{[^{]*?" + _ID), re.compile(_ID + rb"[^{}]*\}\s*$")


class McpRequest(NamedTuple):
    """The request that carries a call."""

    id: object
    revision: object
    """Of the protocol."""
    transport: str
    """`tcp` for HTTP, and else `pipe`."""


def object_in(holder: Mapping[str, Any], name: str) -> Json:
    """A field of a message that should be an object; an empty one if it is not."""
    value = holder.get(name)
    return value if isinstance(value, dict) else {}


def map_texts(value: Any, change: Callable[[str], object]) -> Any:
    """A copy of a JSON value, with every text in it changed. Keys stay as they are."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [map_texts(item, change) for item in value]
    if isinstance(value, Mapping):
        return {name: map_texts(item, change) for name, item in value.items()}
    return value


def server_info(greeting: Json) -> Json:
    """A server's name and version, from its answer to `initialize` or `server/discover`."""
    return object_in(greeting, "serverInfo") or object_in(object_in(greeting, "_meta"), META + "serverInfo")


def title_and_instructions(greeting: Json) -> tuple[str, str]:
    texts = (server_info(greeting).get("title"), greeting.get("instructions"))
    title, instructions = (text.strip() if isinstance(text, str) else "" for text in texts)
    return title, instructions


def client_info(params: Json) -> Json:
    """A client's name and version, from its first request."""
    return object_in(params, "clientInfo") or object_in(object_in(params, "_meta"), META + "clientInfo")


def hinted_effect(tool: Json) -> str:
    """`read`, `write` or `destructive`. A tool with no hints may do anything."""
    hints = object_in(tool, "annotations")
    if hints.get("readOnlyHint") is True:
        return "read"
    return "write" if hints.get("destructiveHint") is False else "destructive"


def tags_of(tool: Json) -> frozenset[str]:
    """A listed tool's tags, as its FastMCP server spells them."""
    tags: set[str] = set()
    for namespace in ("fastmcp", "_fastmcp"):  # fastmcp 2 uses the second
        listed = object_in(object_in(tool, "_meta"), namespace).get("tags")
        if isinstance(listed, list):
            tags.update(tag for tag in listed if isinstance(tag, str) and tag.strip())
    return frozenset(tags)


def valid_text(text: str) -> str:
    """Half of a surrogate pair is spelled out as JSON does it, since many clients and models refuse the real one."""
    if text.isascii():
        return text
    return text.encode(errors="backslashreplace").decode()


def text_block(text: str) -> Json:
    """A block that Ariel composes. Parsing a server's JSON text may have turned an escape into half of a pair."""
    return {"type": "text", "text": valid_text(text)}


def block_text(block: Any) -> str | None:
    """The text of a text block or of an embedded text resource; None for an image, audio, a blob or a link."""
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "resource", "resource": {"text": str(text)} as resource}:
            return f"[resource {resource.get('uri')}]\n{text}"
    return None


def text_in(result: Json) -> str:
    texts = map(block_text, result.get("content") or ())
    return "\n".join([text for text in texts if text is not None])


def other_blocks(result: Json) -> list[Any]:
    return [block for block in result.get("content") or () if block_text(block) is None]


def answer(value: Any) -> Json:
    return {"content": [text_block(compact(value))], "isError": False}


def failure(message: str) -> Json:
    return {"content": [text_block(safe_message(message))], "isError": True}


def safe_message(message: str) -> str:
    """An error may quote what the caller sent, so it is masked and made valid text."""
    return valid_text(credentials.mask(mask_known(message))[0])


def sniff_id(start: bytes, end: bytes) -> str | None:
    """The id, as JSON text, of a message that is too large or too deep to parse, going by its two ends."""
    found = _LEADING_ID.match(start[:EDGE_BYTES]) or _TRAILING_ID.search(end[-EDGE_BYTES:])
    return found[1].decode(errors="replace") if found else None
