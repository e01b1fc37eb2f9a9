"""The episodes that happened just before and after some others."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from sqlalchemy import Integer, ScalarSelect, Select, Text, bindparam, cast, func, literal_column, select

from slots.search.memories import REACH, Timeline
from slots.store.access import Access
from slots.store.queries import shown
from slots.store.tables import records

_SAME_OCCASION_SECONDS = 30 * 60
_seed = records.alias("seed")


def timeline_around(call: Access, ids: Sequence[int]) -> Timeline:
    """It holds only shown episodes of each one's own space, so nothing else can lend words to a search."""
    timeline = Timeline()
    if ids:
        for row in call.connection.execute(_statement(), {"ids": list(ids), "now": call.now}):
            seed, just_before, before, just_after, after = row
            timeline.add([*reversed(_nearest(just_before, before)), seed, *_nearest(just_after, after)])
    return timeline


def _nearest(*lists: str | None) -> list[int]:
    return [int(record_id) for ids in lists if ids for record_id in ids.split(",")][:REACH]


@cache
def _statement() -> "Select[int, str, str, str, str]":
    """Episodes with equal times are ordered by id, in a subquery of their own so that each can use the index."""
    c, seed = records.c, _seed.c
    gap = literal_column(str(_SAME_OCCASION_SECONDS), Integer)
    backwards = (c.occurred.desc(), c.id.desc())
    forwards = (c.occurred, c.id)
    return select(
        seed.id,
        _first(backwards, c.occurred == seed.occurred, c.id < seed.id),
        _first(backwards, c.occurred < seed.occurred, c.occurred > seed.occurred - gap),
        _first(forwards, c.occurred == seed.occurred, c.id > seed.id),
        _first(forwards, c.occurred > seed.occurred, c.occurred < seed.occurred + gap),
    ).where(seed.id.in_(bindparam("ids", expanding=True)), shown(_seed))


def _first(order: Sequence[Any], *conditions: Any) -> ScalarSelect[Any]:
    c, seed = records.c, _seed.c
    same_space = [c[name] == seed[name] for name in ("owner", "layer", "project")]
    same_space += [c.type == literal_column("'episode'"), shown(records)]
    query = select(c.id).where(*same_space, seed.type == literal_column("'episode'"), *conditions).order_by(*order)
    nearest = query.limit(literal_column(str(REACH))).offset(literal_column("0")).correlate(_seed).subquery()
    return select(func.aggregate_strings(cast(nearest.c.id, Text), ",")).scalar_subquery()
