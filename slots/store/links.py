"""Typed, weighted arrows between an owner's records. A link shows only while both of its ends do."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal

from sqlalchemy import ColumnElement, Select, and_, func, or_, select

from slots.store.access import Access
from slots.store.model import Extent, Link, Record
from slots.store.queries import shown, unshadowed
from slots.store.tables import RECORD_FIELDS, as_record, links, records, within

OWN_RELATIONS = frozenset(
    ("mentions", "derived_from", "skill_from", "coexists_with", "replaces", "follows", "revises", "review_of")
)
"""The relations that tools look for, which erasing a text leaves alone."""
Direction = Literal["out", "in", "both"]
_origin, _target = records.alias("origin"), records.alias("target")
_ENDS = [end.c[name] for end in (_origin, _target) for name in RECORD_FIELDS]
_JOINED = links.join(_origin, _origin.c.id == links.c.origin_id).join(_target, _target.c.id == links.c.target_id)


class Links:
    """The links of one owner, of some projects, in one layer or in both. A link is of the project that made it."""

    def __init__(self, transaction: Access, layer: str | None, extent: Extent) -> None:
        self._transaction = transaction
        self._layer = layer
        self._extent = extent

    @cached_property
    def _owned(self) -> ColumnElement[bool]:
        return links.c.owner == self._transaction.owner

    @cached_property
    def _mine(self) -> ColumnElement[bool]:
        return and_(self._owned, *within(links, self._extent))

    def add(self, origin: Record, target: Record, relation: str, weight: float = 1.0) -> tuple[int, bool]:
        """Link two records once. Returns the link's id and whether it is new."""
        call = self._transaction
        call.refuse_unclear({"kind": relation})
        relation = call.cleaned({"kind": relation})["kind"]
        ends = {"origin_id": origin.id, "target_id": target.id, "relation": relation}
        same = select(links.c.id).where(self._mine, *(links.c[name] == value for name, value in ends.items()))
        existing = call.connection.scalar(same)
        if existing is not None:
            return existing, False
        row = {**ends, "owner": call.owner, "weight": weight, "created": call.now}
        row["project"] = origin.project or target.project or self._extent.home
        return call.write(links.insert().returning(links.c.id), row).scalar_one(), True

    def find(
        self,
        around: Sequence[int] | None = None,
        direction: Direction = "both",
        *,
        relation: str | None = None,
        between: str | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[Link]:
        """Links, strongest first: all, or those `around` some records. `between` is the type of both ends."""
        query = self._shown(select(links.c.id, links.c.relation, links.c.weight, links.c.created, *_ENDS), between)
        if around is not None:
            query = query.where(_touching(around, direction))
        if relation:
            query = query.where(links.c.relation == relation)
        query = query.order_by(links.c.weight.desc(), links.c.id.desc()).limit(limit).offset(offset or None)
        width = len(RECORD_FIELDS)
        return [
            Link(link_id, as_record(ends[:width]), as_record(ends[width:]), relation, weight, created)
            for link_id, relation, weight, created, *ends in self._run(query)
        ]

    def count(self, between: str | None = None) -> int:
        return int(self._run(self._shown(select(func.count()), between)).scalar_one())

    def targets(self, relation: str, origin: Record | None = None) -> set[int]:
        """Ids that a link of this relation points to, whether or not its ends still show."""
        query = select(links.c.target_id).where(self._mine, links.c.relation == relation)
        if origin:
            query = query.where(links.c.origin_id == origin.id)
        return set(self._transaction.connection.scalars(query))

    def pairs(self, relation: str) -> list[tuple[int, int]]:
        """The ids of both ends of each link of a relation, whether or not they still show."""
        query = select(links.c.origin_id, links.c.target_id).where(self._mine, links.c.relation == relation)
        return [(origin, target) for origin, target in self._transaction.connection.execute(query)]

    def rename(self, renamed: Callable[[str], str]) -> int:
        """Rename the relations that users chose in this layer. Returns how many links changed."""
        in_layer = select(links).select_from(_JOINED).where(self._mine, _origin.c.layer == self._layer)
        count = 0
        for link in self._transaction.connection.execute(in_layer).all():
            if link.relation in OWN_RELATIONS:
                continue
            relation = renamed(link.relation)
            if relation != link.relation:
                ends = (links.c.origin_id == link.origin_id, links.c.target_id == link.target_id)
                same = (links.c.relation == relation, links.c.project == link.project)
                self._transaction.write(links.delete().where(self._owned, *ends, *same))
                self._transaction.write(links.update().where(links.c.id == link.id).values(relation=relation))
                count += 1
        return count

    def drop(self, origin: Record, relation: str, keep: Sequence[int] = ()) -> None:
        """Remove a record's outgoing links of one relation, but for those to the ids in `keep`."""
        outgoing = (links.c.origin_id == origin.id, links.c.relation == relation, links.c.target_id.not_in(keep))
        self._transaction.write(links.delete().where(self._mine, *outgoing))

    def drop_all(self, record: Record) -> None:
        for end in (links.c.origin_id, links.c.target_id):
            self._transaction.write(links.delete().where(self._owned, end == record.id))

    def copy_all(self, record: Record, copy: Record) -> None:
        """Give a record's copy the same links."""
        for link in self.find([record.id]):
            origin, target = (copy if end.id == record.id else end for end in (link.origin, link.target))
            self.add(origin, target, link.relation, link.weight)

    def move(self, record: Record, project: str) -> None:
        """Its links go with a record. One whose other end stays behind shows again once that has followed."""
        query = select(links).where(self._owned, _touching([record.id], "both"))
        rows = self._transaction.connection.execute(query.order_by(links.c.id)).all()
        kept = {(row.origin_id, row.target_id, row.relation): row.id for row in rows}.values()
        self._transaction.write(links.delete().where(links.c.id.in_({row.id for row in rows}.difference(kept))))
        self._transaction.write(links.update().where(links.c.id.in_(kept)).values(project=project))

    def drop_since(self, time: float) -> int:
        return self._transaction.write(links.delete().where(self._mine, links.c.created >= time)).rowcount

    def _shown(self, query: Select[Any], between: str | None) -> Select[Any]:
        query = query.select_from(_JOINED).where(self._mine, shown(_origin), shown(_target))
        for end in (_origin, _target):
            query = query.where(*within(end, self._extent))
            if self._extent.shadows:
                query = query.where(unshadowed(end, while_unexpired=True))
        if self._layer is not None:
            query = query.where(_origin.c.layer == self._layer)
        if between is not None:
            query = query.where(_origin.c.type == between, _target.c.type == between)
        return query

    def _run(self, query: Select[Any]) -> Any:
        return self._transaction.connection.execute(query, {"now": self._transaction.now, "home": self._extent.home})


def _touching(ids: Sequence[int], direction: Direction) -> ColumnElement[bool]:
    outgoing, incoming = links.c.origin_id.in_(ids), links.c.target_id.in_(ids)
    return {"out": outgoing, "in": incoming, "both": or_(outgoing, incoming)}[direction]
