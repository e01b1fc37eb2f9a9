"""Reading one owner's records, of one layer or of both."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from heapq import merge
from itertools import chain, islice
from typing import Any, Unpack

from sqlalchemy import select

from slots.store import queries
from slots.store.access import Access
from slots.store.model import EVERYWHERE, LAYERS, Extent, Order, Record, Scope
from slots.store.queries import Filters
from slots.store.tables import as_record, in_chunks, records, to_json


class Reader:
    """Reads of one owner's records, of some projects, in one layer or, with `layer` None, in both."""

    def __init__(self, transaction: Access, layer: str | None, extent: Extent) -> None:
        self.transaction = transaction
        self.extent = extent
        self.layer = layer
        self.layers = LAYERS if layer is None else (layer,)
        self.now = transaction.now

    def get(self, type: str | None, record_id: int, scope: Scope = Scope.SHOWN) -> Record | None:
        return next(iter(self.find(type, scope=scope, order=None, limit=1, id=record_id)), None)

    def get_many(self, ids: Sequence[int], scope: Scope = Scope.SHOWN) -> dict[int, Record]:
        found = {}
        for chunk in in_chunks(ids):
            for record in self.find(None, scope=scope, order=None, ids=chunk):
                found[record.id] = record
        return found

    def by_key(self, type: str, key: str) -> Record | None:
        """The live record under a key, whatever its visibility."""
        stored = self.transaction.safe_key(key)
        return next(iter(self.find(type, scope=Scope.LIVE, order=None, limit=1, key=stored)), None)

    def find(
        self,
        type: str | None,
        *,
        scope: Scope = Scope.SHOWN,
        order: Order | None = Order.NEWEST,
        limit: int | None = None,
        offset: int = 0,
        tag: str | None = None,
        where: Callable[[Record], bool] | None = None,
        contents: bool = True,
        **filters: Unpack[Filters],
    ) -> list[Record]:
        """Records of one type, or of any. `tag` is exact; `where` is for what SQL cannot decide.

        Without `contents`, body and data are not read and come back empty.
        """
        if tag:
            filters["tags_containing"] = to_json(tag)
        end = None if limit is None else offset + limit
        paging = {}
        if end is not None and not tag and not where:
            paging["limit"] = end
        with ExitStack() as cursors:

            def read(values: dict[str, Any]) -> Iterator[Record]:
                statement = queries.statement(tuple(values), scope, order, contents=contents)
                yield from map(as_record, cursors.enter_context(self.transaction.connection.execute(statement, values)))

            # One statement for each project, since an index gives only one project's records in order.
            parts = [read(values) for values in self._values(type, filters, paging)]
            found = merge(*parts, key=queries.SORT_KEYS[order]) if order else chain(*parts)
            kept = (record for record in found if (not tag or tag in record.tags) and (not where or where(record)))
            return list(islice(kept, offset, end))

    def every(self, *types: str) -> list[Record]:
        """All records of these types. Live and binned are read apart: each has an index, and their union has none."""
        found = []
        for type in types:
            found += self.find(type, scope=Scope.LIVE, order=None)
            found += self.find(type, scope=Scope.BINNED, order=None)
        return found

    def projects_of(self, uids: Sequence[str]) -> dict[str, str]:
        """The project that each of these records is in now, whether or not that is read."""
        query = select(records.c.uid, records.c.project).where(records.c.owner == self.transaction.owner)
        found: dict[str, str] = {}
        for chunk in in_chunks(uids):
            rows = self.transaction.connection.execute(query.where(records.c.uid.in_(chunk)))
            found |= {row.uid: row.project for row in rows}
        return found

    def count(self, type: str | None, *, scope: Scope = Scope.SHOWN, **filters: Unpack[Filters]) -> int:
        total = 0
        for values in self._values(type, filters, {}):
            statement = queries.statement(tuple(values), scope, None, counting=True)
            total += self.transaction.connection.execute(statement, values).scalar_one()
        return total

    def _values(self, type: str | None, filters: Filters, paging: Mapping[str, Any]) -> list[dict[str, Any]]:
        """The bound values for each project that is read."""
        owner, extent = self.transaction.owner, self.extent
        values = queries.bound_values(filters, owner=owner, now=self.now, layer=self.layer, type=type, **paging)
        if extent.reads is None:
            return [values]
        each = [values | {"project": project} for project in extent.reads]
        if extent.shadows:
            each[extent.reads.index(EVERYWHERE)]["home"] = extent.home
        return each
