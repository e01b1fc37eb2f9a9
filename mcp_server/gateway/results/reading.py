"""The answers of `ariel_result`: a page, the lines that match, or the value at a JSON Pointer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mcp_server.gateway.results import budget, json_values
from mcp_server.gateway.results.content import Content
from mcp_server.gateway.results.grep import grep
from mcp_server.gateway.results.json_values import NOT_JSON
from slots.errors import ToolError

_NOTE_TOKENS = 70
_OPENS_AS_JSON = re.compile(r'\s*[\[{"]')


@dataclass(frozen=True)
class Excerpt:
    """The part of a held result that is asked for.

    `path` and `fields` choose the text; `grep` and `offset` then apply to that.
    """

    offset: int = 0
    grep: str | None = None
    context: int = 2
    path: str | None = None
    fields: Sequence[str] | None = None


@dataclass(frozen=True)
class Piece:
    """One answer of `ariel_result`."""

    text: str
    note: str
    """What remains."""
    next: int | None = None
    matches: int | None = None


def read(content: Content, selection: Excerpt, limit: int) -> Piece:
    """A piece that, with its note, is within `limit` tokens. It blocks."""
    tokens = max(limit - _NOTE_TOKENS - limit // 50, limit // 4, 1)
    if selection.path is not None or selection.fields:
        return _read_json(content, selection, tokens)
    if selection.grep:
        return _search(content, selection, tokens)
    remark = ""
    if content.own_structured is not None:
        remark = ' The structured content comes last, and is whole at path "".'
    return _piece(content.full_text(), selection, tokens, remark)


def _search(content: Content, selection: Excerpt, tokens: int) -> Piece:
    """In the text that `offset` pages, so that a match's offset can be followed."""
    if content.own_structured is None and content.items is None:
        return _piece(content.full_text(), selection, tokens, "")
    found = _matches(content.full_text(), selection, tokens, "", has_json=True)
    if found.matches:
        return found
    # The preview wrote the value as JSON, with quotes and commas that the text lacks.
    return _read_json(content, selection, tokens, ' Offsets are for path "".')


def _read_json(content: Content, selection: Excerpt, tokens: int, remark: str = "") -> Piece:
    value = _value(content, selection.path or "", selection.fields)
    try:
        text = json_values.dump_by_line(value)
    except RecursionError:
        raise ToolError("This value is nested too deeply for `path`. Read it with `offset` or `grep`.") from None
    if isinstance(value, list):
        remark += f" The list has {len(value):,} items."
    if isinstance(value, str) and (selection.grep or selection.offset or not budget.fits(text, tokens)):
        text = value
        remark += " The value is a string, given as plain text."
    return _piece(text, selection, tokens, remark)


def _value(content: Content, pointer: str, fields: Sequence[str] | None) -> Any:
    """From the first source that has both the pointer and the fields."""
    errors = []
    for source in content.json_sources():
        root = json_values.parse(source)
        if root is NOT_JSON or (pointer and not isinstance(root, dict | list)):
            continue
        try:
            value = json_values.value_at(root, pointer)
            return json_values.only_fields(value, fields) if fields else value
        except ToolError as error:
            errors.append(error)
    if content.text_is_apart and len(errors) > 1:
        raise ToolError(f"In the structured content: {errors[0]}\nIn the text: {errors[1]}")
    if errors:
        raise errors[0]
    if not pointer and not fields:  # in strict mode a model cannot leave `path` out
        return content.full_text()
    raise ToolError("This result is not JSON. Read it with `offset` or `grep`.")


def _piece(text: str, selection: Excerpt, tokens: int, remark: str) -> Piece:
    if selection.grep:
        return _matches(text, selection, tokens, remark, has_json=bool(_OPENS_AS_JSON.match(text)))
    start = selection.offset
    if start > len(text):
        raise ToolError(f"`offset` is past the end: there are {len(text):,} characters.")
    piece = budget.start_of(text, tokens, start)
    end = start + len(piece)
    if end == len(text):
        return Piece(piece, f"[That is the end.{remark}]")
    left = f"{len(text) - end:,} of {len(text):,} characters remain"
    return Piece(piece, f"[{left}: call again with offset={end}, or search with grep.{remark}]", end)


def _matches(text: str, selection: Excerpt, tokens: int, remark: str, *, has_json: bool) -> Piece:
    assert selection.grep
    found = grep(text, selection.grep, selection.context, selection.offset, tokens, has_json=has_json)
    if not found.matches:
        return Piece("No line holds this text.", "[0 matches. `grep` is literal text, not a pattern.]", matches=0)
    note = f"{found.matches:,} match{'' if found.matches == 1 else 'es'}"
    if found.lines != found.matches:
        note += f" in {found.lines:,} line{'' if found.lines == 1 else 's'}"
    if found.next is not None:
        note += f". For those not shown, call again with offset={found.next}"
    elif selection.offset:
        note += ", and no more after these"
    else:
        note += ", all shown"
    if found.context < selection.context:
        note += f". There was room for context={found.context}"
    return Piece(found.text or "No match from this offset on.", f"[{note}.{remark}]", found.next, found.matches)
