"""The digests that `dream` gives: of a search, or of a period."""

from __future__ import annotations

from typing import TYPE_CHECKING

from slots.memory import context_sources
from slots.memory.periods import Period
from slots.memory.token_budget import Packer, excerpt_item, items_of
from slots.memory.views import present
from slots.parameters import Result
from slots.store.model import SEARCHABLE, Hit, Type

if TYPE_CHECKING:
    from slots.store.space import Space

_BUDGET = 2000
_HITS, _PERIOD_RECORDS = 10, 50


def of_search(space: Space, query: str, period: Period, intent: str, limit: int | None) -> Result:
    packer, limit = Packer(_BUDGET), limit or _HITS
    wanted = limit if intent == "balanced" else 3 * limit
    found = space.search(query, wanted, SEARCHABLE, where=period.holds if period else None)
    hits = found.hits
    if intent == "core":
        hits = sorted(hits, key=lambda hit: -hit.score * (3 if hit.record.type == Type.FACT else 1))
    elif intent == "recent":
        hits = _favouring_new(hits)
    packer.pack("reminders", items_of(context_sources.disclosures(space, query)), packer.room // 4)
    packer.pack("memories", context_sources.matching_items([hit.record for hit in hits[:limit]], query, packer.room))
    return _result(packer, found.method) | present(hint=period and not hits and "Leave out `query` to list the period.")


def of_period(space: Space, period: Period, limit: int | None) -> Result:
    packer, limit = Packer(_BUDGET), limit or _PERIOD_RECORDS
    changed = context_sources.within(space, period, limit + 1)
    packer.pack("memories", map(excerpt_item, changed[:limit]))
    if len(changed) > limit or packer.omitted:
        return _result(packer, "time") | {"truncated": True, "hint": "Set `until` to see older ones."}
    return _result(packer, "time")


def _result(packer: Packer, method: str) -> Result:
    count = sum(len(block.items) for block in packer.blocks if block.label == "memories")
    return {"summary": packer.markdown, "result_count": count, "method": method, **packer.report()}


def _favouring_new(hits: list[Hit]) -> list[Hit]:
    """The newest of the matches counts three times as much as the oldest."""
    by_age = sorted(hits, key=lambda hit: (hit.record.dated, hit.record.id))
    weights = {hit.record.id: 1 + 2 * rank / max(len(hits) - 1, 1) for rank, hit in enumerate(by_age)}
    return sorted(hits, key=lambda hit: -hit.score * weights[hit.record.id])
