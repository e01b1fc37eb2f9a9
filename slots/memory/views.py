"""Records as results show them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, TypeVar

from slots.errors import ToolError
from slots.parameters import Result, need
from slots.store.model import Record, Type

if TYPE_CHECKING:
    from slots.store.space import Space

WENT_ON = "went_on"
"""In the data of a hook's summary, once a later reply of its session was not stored."""
_EXCERPT = 400
_Row = TypeVar("_Row")


def date_of(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).date().isoformat()


def view(record: Record) -> Result:
    """A searchable record. Fields that hold their usual value are left out."""
    shown: Result = {"id": record.id, "type": record.type}
    match record.type:
        case Type.FACT:
            shown |= {"key": record.key, "value": record.body, "importance": record.importance}
            if record.kind != "fact":
                shown |= present(kind=record.kind)
            shown |= present(expires_at=record.expires)
            if record.visibility != "visible":
                shown |= present(visibility=record.visibility)
            shown |= present(tags=record.tags, note=record.data.get("note"))
        case Type.EPISODE:
            shown |= {"summary": record.body, "weight": record.importance, "tags": record.tags}
            shown["occurred_at"] = datetime.fromtimestamp(record.occurred, UTC).isoformat(timespec="seconds")[:-6] + "Z"
        case Type.PAGE:
            shown |= {"path": record.key, "title": record.title, "wiki_type": record.kind, "tags": record.tags}
        case Type.NODE:
            shown |= {"content": record.body, "node_type": record.kind, "confidence": record.importance}
            shown |= {"tags": record.tags, "source": record.source}
        case Type.DECISION | Type.MAPPING:
            shown |= {"project": record.title, "content": record.text}
        case _:
            shown |= {"name": record.key, "content": record.text} | present(note=caveat_of(record))
    return shown | times(record)


def caveat_of(record: Record) -> str:
    """What a reader must be told with a record's text."""
    if record.type == Type.SESSION and record.data.get(WENT_ON):
        return "The session went on, so this may no longer hold."
    return ""


def with_caveat(record: Record, text: str) -> str:
    caveat = caveat_of(record)
    return f"{text} ({caveat})" if caveat else text


def digest_view(record: Record) -> Result:
    """As `view`, with a long text cut to an excerpt. The id leads to the whole."""
    if len(record.body) <= _EXCERPT or record.type == Type.PAGE:
        return view(record)
    return view(replace(record, body=excerpt(record.body))) | {"excerpt": True}


def times(record: Record) -> Result:
    if record.updated and record.updated != record.created:
        return {"created_at": record.created, "updated_at": record.updated}
    return {"created_at": record.created}


def present(**fields: object) -> Result:
    """The fields that have a value: none that is empty, zero, False or None."""
    return {name: value for name, value in fields.items() if value}


def listing(name: str, rows: list[Result]) -> Result:
    return {name: rows, "count": len(rows)}


def paged(rows: Sequence[_Row], limit: int | None, offset: int) -> tuple[list[_Row], Result]:
    """One page of the rows, and what the result must say if there are more."""
    end = len(rows) if limit is None else offset + limit
    page = list(rows[offset:end])
    if end < len(rows):
        return page, {"next_offset": end}
    return page, {}


def scope_of(space: Space, record: Record) -> Result:
    """Says so if a record holds everywhere, for a call from inside a project."""
    return present(everywhere=space.is_borrowed(record))


def other_layer(space: Space) -> Space:
    return space.in_layer("agent" if space.layer == "user" else "user")


def excerpt(text: str, around: int = 0, length: int = _EXCERPT) -> str:
    """Part of a long text, near an offset, with each cut marked."""
    start = max(0, min(around - length // 4, len(text) - length))
    part = " ".join(text[start : start + length].split())
    if start > 0:
        part = "…" + part
    if start + length < len(text):
        part += "…"
    return part


def missing(what: str, name: object, finder: str) -> ToolError:
    """The one error for a record that is not there, whether it never was, is deleted or is another owner's."""
    return ToolError(f"No {what} {str(name)[:120]!r} in this layer. {finder}.")


def required(space: Space, look: Callable[[Space], Record | None], what: str, name: object, finder: str) -> Record:
    """What `look` finds in this layer. If only the other layer has it, the error says so."""
    record = look(space)
    if record:
        return record
    elsewhere = look(space.in_layer(None))
    if elsewhere:
        finder = f"It is in layer '{elsewhere.layer}'"
    raise missing(what, name, finder)


def by_id(space: Space, type: str, record_id: int, finder: str) -> Record:
    return required(space, lambda space: space.get(type, record_id), type, record_id, finder)


def named(space: Space, type: str, name: str) -> Record:
    """The record of a tool that keeps things by name and has an action `list`."""
    need(name=name)
    return required(space, lambda space: space.by_key(type, name), type, name, "Action 'list' shows the names")
