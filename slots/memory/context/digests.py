"""Digests of what is stored: of a search or a period for `dream`, and reflections on recent episodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from slots.memory.context import sources
from slots.memory.context.token_budget import ContextItem, Packer, excerpt_item, items_of
from slots.memory.periods import Period
from slots.memory.views import present
from slots.parameters import Result
from slots.search.text.terms import STOP_WORDS, words
from slots.store.model import SEARCHABLE, Hit, Type

if TYPE_CHECKING:
    from slots.store.space import Space

_BUDGET = 2000
_HITS = 10
_PERIOD_RECORDS = 50
_FREQUENT = 10


def of_search(space: Space, query: str, period: Period, intent: str, limit: int | None) -> Result:
    packer = Packer(space, _BUDGET)
    limit = limit or _HITS
    wanted = limit if intent == "balanced" else 3 * limit
    found = space.search(query, wanted, SEARCHABLE, where=period.holds if period else None)
    hits = found.hits
    if intent == "core":
        hits = sorted(hits, key=lambda hit: -hit.score * (3 if hit.record.type == Type.FACT else 1))
    elif intent == "recent":
        hits = _favouring_new(hits)
    reminders = sources.disclosures(space.transaction.space(space.layer), query)
    packer.pack("reminders", items_of(reminders), packer.room // 4)
    items = sources.matching_items([hit.record for hit in hits[:limit]], query, packer.room)
    packer.pack("memories", _labelled(space, items))
    result = _result(packer, found.method) | present(in_other_projects=_hits_elsewhere(space, query, period, limit))
    if period and not hits:
        result["hint"] = "Leave out `query` to list the period."
    return result


def of_period(space: Space, period: Period, limit: int | None) -> Result:
    packer = Packer(space, _BUDGET)
    limit = limit or _PERIOD_RECORDS
    changed = sources.within(space, period, limit + 1)
    packer.pack("memories", _labelled(space, map(excerpt_item, changed[:limit])))
    if len(changed) > limit or packer.omitted:
        return _result(packer, "time") | {"truncated": True, "hint": "Set `until` to see older ones."}
    return _result(packer, "time")


def _hits_elsewhere(space: Space, query: str, period: Period, limit: int) -> int:
    if not space.other_projects().extent.reads:
        return 0
    hits = (record for record in space.index.matches_elsewhere(space, query) if not period or period.holds(record))
    return len(list(islice(hits, limit)))


def _labelled(space: Space, items: Iterable[ContextItem]) -> Iterator[ContextItem]:
    """A digest of all projects names each record's."""
    for item in items:
        if space.extent.reads is None:
            project = item.record.project
            label = f"project {space.transaction.projects.name_of(project)}" if project else "everywhere"
            yield replace(item, content=f"({label}) {item.content}")
        else:
            yield item


def _result(packer: Packer, method: str) -> Result:
    count = sum(len(block.items) for block in packer.blocks if block.label == "memories")
    return {"summary": packer.markdown, "result_count": count, "method": method, **packer.report()}


def _favouring_new(hits: list[Hit]) -> list[Hit]:
    """The newest of the matches counts three times as much as the oldest."""
    by_age = sorted(hits, key=lambda hit: (hit.record.dated, hit.record.id))
    weights = {hit.record.id: 1 + 2 * rank / max(len(hits) - 1, 1) for rank, hit in enumerate(by_age)}
    return sorted(hits, key=lambda hit: -hit.score * weights[hit.record.id])


def reflect(space: Space, period_hours: int, topic: str) -> Result:
    """Store and return the frequent words and tags of recent episodes."""
    since = space.now - 3600 * period_hours
    found = space.find(Type.EPISODE, **sources.since(space, since))
    episodes = [episode for episode in found if not sources.is_left_over(space, episode)]
    used = (word for episode in episodes for word in dict.fromkeys(words(episode.body)))
    terms = Counter(word for word in used if len(word) > 1 and word not in STOP_WORDS and not word.isdigit())
    tags = Counter(tag for episode in episodes for tag in episode.tags)
    frequent = {"top_terms": dict(terms.most_common(_FREQUENT)), "top_tags": dict(tags.most_common(_FREQUENT))}
    stats = {"episodes": len(episodes), "period_hours": period_hours, **frequent}
    insight = f"Episodes in the last {period_hours} h: {len(episodes)}."
    if terms:
        insight += f" Frequent: {', '.join(frequent['top_terms'])}."
    reflection = space.add(Type.REFLECTION, title=topic, body=insight, data={"since": since, "stats": stats})
    return {"id": reflection.id, "insight": reflection.body, "stats": stats}
