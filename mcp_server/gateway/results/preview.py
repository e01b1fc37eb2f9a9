"""What a model sees in place of a large result."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from mcp_server.gateway.results import budget, json_values, tree
from mcp_server.gateway.results.content import Content
from mcp_server.gateway.results.json_values import Container, Number, child_pointer
from mcp_server.messages import valid_text

_SHORT_VALUE, _START_OF_STRING, _LONGEST_POINTER = 240, 120, 200
_GAP_TOKENS = 24
_SAMPLE_TOKENS = 1000


class _Detail(NamedTuple):
    depth: int
    keys: int
    items: int


_DETAILS = tuple(
    _Detail(*detail)
    for detail in ((6, 40, 3), (5, 40, 2), (4, 40, 1), (3, 40, 1), (2, 40, 1), (3, 8, 1), (1, 40, 1), (1, 8, 1))
)
"""From the fullest outline to the barest."""


@dataclass(frozen=True)
class Preview:
    """The start and end of a text, or the outline of JSON or of an indented tree."""

    text: str
    size: str
    """The size of the whole, in words."""
    is_json: bool


def preview_of(content: Content, tokens: int) -> Preview:
    """A preview within so many tokens. It blocks."""
    if content.own_structured is None:
        return _preview(content.full_text(), content.items, tokens)
    if not content.text:
        return _preview(content.own_structured, None, tokens)
    label = '\nStructured content, at path "":\n'
    text = _preview(content.text, content.items, tokens // 3)
    structured = _preview(content.own_structured, None, tokens - budget.tokens_up_to(text.text + label, tokens))
    return Preview(text.text + label + structured.text, f"{text.size}, and structured {structured.size}", True)


def _preview(text: str, items: str | None, tokens: int) -> Preview:
    sample = budget.start_of(text, _SAMPLE_TOKENS)
    estimate = budget.tokens_up_to(sample, _SAMPLE_TOKENS) * len(text) // max(len(sample), 1)
    size = f"{len(text):,} characters (about {int(float(f'{estimate:.2g}')):,} tokens)"
    root = json_values.parse(items or text)
    if isinstance(root, dict | list):
        if not budget.fits(text, tokens):
            text = _outline(root, tokens)
        return Preview(text, f"JSON of {size}", True)
    lines = text.removesuffix("\n").count("\n") + 1
    size = f"{lines:,} line{'' if lines == 1 else 's'} of {size}"
    if budget.fits(text, tokens):
        return Preview(text, size, False)
    return Preview(tree.outline(text, tokens) or _start_and_end(text, tokens), size, False)


def _start_and_end(text: str, tokens: int) -> str:
    room = tokens - _GAP_TOKENS
    if room <= 0:
        return budget.start_of(text, tokens)
    start = budget.start_of(text, room * 3 // 5)
    end = budget.end_of(text, room * 2 // 5)
    left_out = len(text) - len(start) - len(end)
    line_break = "" if start.endswith("\n") else "\n"
    return f"{start}{line_break}[... {left_out:,} characters left out, from offset {len(start)} ...]\n{end}"


def _outline(root: Container, tokens: int) -> str:
    for detail in _DETAILS:
        outline = "\n".join(islice(_lines(root, "", detail), tokens))  # a line is at least one token
        if budget.fits(outline, tokens):
            return outline
    return budget.start_of(outline, tokens - 3) + "..."


def _lines(value: Any, pointer: str, detail: _Detail) -> Iterator[str]:
    label = valid_text(pointer) or "(root)"
    if len(label) > _LONGEST_POINTER:
        label = label[:_LONGEST_POINTER] + "..."
    if _room_after(value, _SHORT_VALUE) >= 0:
        yield f"{label}: {json_values.dump(value)}"
    elif isinstance(value, Number):
        yield f"{label}: number of {len(value):,} digits"
    elif isinstance(value, str):
        yield f"{label}: text of {len(value):,} characters, starting {json_values.dump(value[:_START_OF_STRING])}"
    else:
        if isinstance(value, list):
            heading = f"{label}: list of {len(value):,} items"
            children, most = enumerate(value), detail.items
        else:
            heading = f"{label}: object of {len(value):,} keys"
            children, most = value.items(), detail.keys
        if not detail.depth:
            most = 0
        if 0 < most < len(value):
            heading += f", the first {most} below"
        yield heading
        for key, item in islice(children, most):
            yield from _lines(item, child_pointer(pointer, key), detail._replace(depth=detail.depth - 1))


def _room_after(value: Any, room: int) -> int:
    """About how many of `room` characters are left once the value is written. It stops looking below zero."""
    if not isinstance(value, dict | list):
        return room - 3 - len(value if isinstance(value, Number) else str(value))
    room -= 2
    for item in value:
        if room < 0:
            break
        if isinstance(value, dict):
            room -= 3 + len(item)
            item = value[item]
        room = _room_after(item, room)
    return room
