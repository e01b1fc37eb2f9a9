"""Putting a trace context into a request's `_meta`, with every other byte of its line left as it is."""

import json
import re
from collections.abc import Mapping, Sequence

_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[\s:,]*")


def with_trace_context(line: bytes, context: Mapping[str, str]) -> bytes:
    """`line` is a JSON object. If its `params` or `_meta` is no object, it stays as it is, for the server to judge."""
    text = line.decode(errors="surrogateescape")
    try:
        for name, value in context.items():
            text = _with_value(text, text.index("{"), ("params", "_meta", name), value)
    except (ValueError, RecursionError):
        return line
    return text.encode(errors="surrogateescape")


def _with_value(text: str, start: int, path: Sequence[str], value: object) -> str:
    """The text with the value at this path from the object at `start`. Raises ValueError."""
    members = _members(text, start)
    if path[0] not in members:
        for name in reversed(path):
            value = {name: value}
        added = json.dumps(value, separators=(",", ":"))[1:-1] + ("," if members else "")
        return text[: start + 1] + added + text[start + 1 :]
    first, end = members[path[0]]
    if len(path) > 1:
        return _with_value(text, first, path[1:], value)
    return text[:first] + json.dumps(value) + text[end:]


def _members(text: str, start: int) -> dict[str, tuple[int, int]]:
    """Where the value of each member starts and ends."""
    if text[start] != "{":
        raise ValueError("not an object")
    members = {}
    position = _next_token(text, start + 1)
    while text[position] != "}":
        name, position = _DECODER.raw_decode(text, position)
        first = _next_token(text, position)
        end = _DECODER.raw_decode(text, first)[1]
        members[name] = first, end
        position = _next_token(text, end)
    return members


def _next_token(text: str, position: int) -> int:
    between = _BETWEEN.match(text, position)
    assert between
    return between.end()
