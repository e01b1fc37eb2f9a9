"""The table of records' vectors. It is a cache: every row can be made again from its record."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import BindParameter, Connection, Row, bindparam, column, exists, func, literal_column, select, table

from slots.store.model import LAYERS, SEARCHABLE, SHOWN_VISIBILITIES, Record
from slots.store.tables import RECORD_COLUMNS, as_record, in_chunks, records

_vectors = table("record_vectors", *map(column, ("id", "record_id", "owner", "model", "digest", "signs", "vector")))
_v, _r = _vectors.c, records.c

_OF_MODEL = _v.model == bindparam("model")
_OF_OWNER = (_v.owner == bindparam("owner"), _OF_MODEL)
_THESE: BindParameter[Any] = bindparam("ids", expanding=True)
_UNEMBEDDED = (
    _r.type.in_([literal_column(f"'{type}'") for type in SEARCHABLE]),
    _r.visibility.in_([literal_column(f"'{visibility}'") for visibility in SHOWN_VISIBILITIES]),
    _r.deleted.is_(None),
    ~exists().where(_v.record_id == _r.id, _OF_MODEL),
)
_BACKLOG = select(_r.id).where(
    _r.owner == bindparam("owner"), _r.layer.in_([literal_column(f"'{layer}'") for layer in LAYERS]), *_UNEMBEDDED
)
# An expression cannot use an index, which keeps the planner on the primary key.
_WAITING = select(*RECORD_COLUMNS).where(
    _r.id.in_(_THESE), _r.owner.concat(literal_column("''")) == bindparam("owner"), *_UNEMBEDDED
)
_SIGNS = (
    select(_v.id, _v.record_id, _r.layer, _r.type, _v.signs, _r.project)
    .join_from(_vectors, records, _r.id == _v.record_id)
    .where(*_OF_OWNER, _v.id > bindparam("after"))
    .order_by(_v.id)
)
_READ = select(_v.record_id, _v.digest, _v.vector).where(_v.record_id.in_(_THESE), _OF_MODEL)
_COUNT = select(func.count()).select_from(_vectors).where(*_OF_OWNER)
_DROP = _vectors.delete().where(_v.record_id == bindparam("record"))


def drop(connection: Connection, record_id: int) -> None:
    """Remove a record's vectors, of every model."""
    connection.execute(_DROP, {"record": record_id})


class Vectors:
    """One owner's vectors by one model."""

    def __init__(self, connection: Connection, owner: str, model: str) -> None:
        self._connection = connection
        self._whose = {"owner": owner, "model": model}

    def count(self) -> int:
        return int(self._connection.execute(_COUNT, self._whose).scalar_one())

    def backlog(self) -> list[int]:
        """The searchable records that have none, oldest first."""
        return sorted(self._connection.execute(_BACKLOG, self._whose).scalars())

    def waiting(self, ids: Sequence[int]) -> list[Record]:
        """Those of these records that are searchable and have none."""
        return list(map(as_record, self._connection.execute(_WAITING, {**self._whose, "ids": list(ids)})))

    def signs_after(self, row_id: int) -> Sequence[Row[int, int, str, str, bytes, str]]:
        """Rows of (row id, record id, layer, type, signs, project). Row ids only rise, also across a restore."""
        return self._connection.execute(_SIGNS, {**self._whose, "after": row_id}).all()

    def read(self, ids: Sequence[int]) -> dict[int, tuple[str, bytes]]:
        """For each record that has one, the digest of the text that was embedded, and the vector."""
        found: dict[int, tuple[str, bytes]] = {}
        for chunk in in_chunks(ids):
            values = {"model": self._whose["model"], "ids": chunk}
            found |= {record: (digest, vector) for record, digest, vector in self._connection.execute(_READ, values)}
        return found

    def add(self, rows: Iterable[dict[str, Any]]) -> None:
        values = [row | self._whose for row in rows]
        if values:
            self._connection.execute(_vectors.insert(), values)
