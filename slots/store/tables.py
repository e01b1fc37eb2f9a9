"""The tables as queries see them, and rows as values. The migrations own the DDL."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

from sqlalchemy import BigInteger, Column, Double, Integer, MetaData, Table, Text

from slots.store.model import Change, Record

_IDS_PER_STATEMENT = 500
metadata = MetaData()
_Id = BigInteger().with_variant(Integer, "sqlite")


def _table(name: str, texts: str, numbers: str, ids: str = "") -> Table:
    return Table(
        name,
        metadata,
        Column("id", _Id, primary_key=True),
        *(Column(column, Text) for column in texts.split()),
        *(Column(column, Double) for column in numbers.split()),
        *(Column(column, _Id) for column in ids.split()),
    )


records = _table(
    "records",
    texts="uid owner layer type key kind title body visibility tags data source",
    numbers="importance created updated occurred expires deleted",
)
links = _table("links", texts="owner relation", numbers="weight created", ids="origin_id target_id")
changes = _table(
    "changes", texts="owner layer type key operation before after actor batch", numbers="time", ids="record_id"
)
api_keys = _table("api_keys", texts="hash owner label role surface", numbers="created last_used revoked")

RECORD_FIELDS = [field.name for field in fields(Record)]
RECORD_COLUMNS = [records.c[name] for name in RECORD_FIELDS]
CHANGE_COLUMNS = [changes.c[field.name] for field in fields(Change)]
_TAGS, _DATA = RECORD_FIELDS.index("tags"), RECORD_FIELDS.index("data")

to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


def in_chunks(ids: Sequence[int]) -> Iterator[list[int]]:
    """As many ids at a time as one statement may name."""
    return (list(ids[start : start + _IDS_PER_STATEMENT]) for start in range(0, len(ids), _IDS_PER_STATEMENT))


def from_json(text: str | None, shape: type) -> Any:
    """The decoded value, or None if it is unreadable. One damaged row must not take a listing down with it."""
    try:
        value = json.loads(text) if text else None
    except (ValueError, TypeError):
        return None
    return value if isinstance(value, shape) else None


def as_record(row: Sequence[Any]) -> Record:
    """From a row of RECORD_COLUMNS."""
    values = list(row)
    values[_TAGS] = [] if values[_TAGS] == "[]" else from_json(values[_TAGS], list) or []
    values[_DATA] = {} if values[_DATA] == "{}" else from_json(values[_DATA], dict) or {}
    return Record(*values)


def as_row(state: Mapping[str, Any]) -> dict[str, Any]:
    """A record's fields as column values."""
    return {**state, "tags": to_json(state["tags"]), "data": to_json(state["data"])}


def as_change(row: Any) -> Change:
    """From a row of CHANGE_COLUMNS."""
    return Change(**{**row._asdict(), "before": from_json(row.before, dict), "after": from_json(row.after, dict)})
