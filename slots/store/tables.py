"""The tables as queries see them, and rows as values. The migrations own the DDL."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any, TypeVar

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Double,
    FromClause,
    Integer,
    MetaData,
    Row,
    Table,
    Text,
    select,
)

from slots.store.model import Change, Extent, Record

_IDS_PER_STATEMENT = 500
_ROWS_PER_BATCH = 200
_T = TypeVar("_T")
metadata = MetaData()
_Id = BigInteger().with_variant(Integer, "sqlite")


def _table(name: str, texts: str, numbers: str, ids: str = "", *, has_project: bool = True) -> Table:
    """The order of the columns is in a backup's checksum, so a new one comes last."""
    return Table(
        name,
        metadata,
        Column("id", _Id, primary_key=True),
        *(Column(column, Text) for column in texts.split()),
        *(Column(column, Double) for column in numbers.split()),
        *(Column(column, _Id) for column in ids.split()),
        *([Column("project", Text)] if has_project else []),
    )


# In the database, `records` and `changes` are views that stop older processes.
records = _table(
    "memories",
    texts="uid owner layer type key kind title body visibility tags data source",
    numbers="importance created updated occurred expires deleted",
)
links = _table("links", texts="owner relation", numbers="weight created", ids="origin_id target_id")
changes = _table(
    "history", texts="owner layer type key operation before after actor batch", numbers="time", ids="record_id"
)
marks = _table(
    "marks", texts="owner layer uid subject digest visibility context", numbers="since", ids="own anchor start length"
)
projects = _table("projects", texts="owner uid name path remote", numbers="", has_project=False)
meta = Table("meta", metadata, Column("name", Text), Column("value", Text))
api_keys = _table("api_keys", texts="hash owner label role surface", numbers="created last_used revoked expires")
logins = _table("logins", texts="owner server name value", numbers="expires", has_project=False)

RECORD_FIELDS = [field.name for field in fields(Record)]
RECORD_COLUMNS = [records.c[name] for name in RECORD_FIELDS]
CHANGE_COLUMNS = [changes.c[field.name] for field in fields(Change)]
_TAGS, _DATA = RECORD_FIELDS.index("tags"), RECORD_FIELDS.index("data")

to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


def within(table: FromClause, extent: Extent) -> list[ColumnElement[bool]]:
    """The condition that a row is of one of these projects, if there is any."""
    if extent.reads is None:
        return []
    return [table.c.project.in_(extent.reads)]


def in_chunks(ids: Sequence[_T]) -> Iterator[list[_T]]:
    """As many ids at a time as one statement may name."""
    return (list(ids[start : start + _IDS_PER_STATEMENT]) for start in range(0, len(ids), _IDS_PER_STATEMENT))


def rows_by_id(connection: Connection, table: Table, *where: ColumnElement[bool]) -> Iterator[Sequence[Row[Any]]]:
    """Whole rows in id order, in batches, between which the caller may write."""
    # Ids first, because no index has an owner's rows in id order, and sorting whole rows would spill to disk.
    ids = sorted(connection.scalars(select(table.c.id).where(*where)))
    for start in range(0, len(ids), _ROWS_PER_BATCH):
        batch = table.c.id.in_(ids[start : start + _ROWS_PER_BATCH])
        yield connection.execute(select(table).where(batch).order_by(table.c.id)).all()


def from_json(text: str | None, shape: type) -> Any:
    """The decoded value, or None if it is unreadable. One damaged row must not take a listing down with it."""
    if not text:
        return None
    try:
        value = json.loads(text)
    except (ValueError, TypeError):
        return None
    return value if isinstance(value, shape) else None


def as_record(row: Sequence[Any]) -> Record:
    """From a row of RECORD_COLUMNS."""
    values = list(row)
    values[_TAGS] = [] if values[_TAGS] == "[]" else from_json(values[_TAGS], list) or []
    values[_DATA] = {} if values[_DATA] == "{}" else from_json(values[_DATA], dict) or {}
    return Record(*values)


def row_as_record(row: Row[Any]) -> Record:
    """From a whole row of `records`."""
    return as_record([getattr(row, name) for name in RECORD_FIELDS])


def as_row(state: Mapping[str, Any]) -> dict[str, Any]:
    """A record's fields as column values."""
    return {**state, "tags": to_json(state["tags"]), "data": to_json(state["data"])}


def as_change(row: Any) -> Change:
    """From a row that has CHANGE_COLUMNS."""
    values = {column.name: getattr(row, column.name) for column in CHANGE_COLUMNS}
    return Change(**values | {"before": from_json(row.before, dict), "after": from_json(row.after, dict)})
