"""Reflections: the frequent words and tags of recent episodes."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from slots.memory import context_sources
from slots.parameters import Result
from slots.search.text.terms import STOP_WORDS, words
from slots.store.model import Type

if TYPE_CHECKING:
    from slots.store.space import Space

_FREQUENT = 10


def write(space: Space, period_hours: int, topic: str) -> Result:
    since = space.now - 3600 * period_hours
    episodes = space.find(Type.EPISODE, **context_sources.since(space, since))
    used = (word for episode in episodes for word in dict.fromkeys(words(episode.body)))
    terms = Counter(word for word in used if len(word) > 1 and word not in STOP_WORDS and not word.isdigit())
    tags = Counter(tag for episode in episodes for tag in episode.tags)
    frequent = {"top_terms": dict(terms.most_common(_FREQUENT)), "top_tags": dict(tags.most_common(_FREQUENT))}
    stats = {"episodes": len(episodes), "period_hours": period_hours, **frequent}
    themes = f" Frequent: {', '.join(frequent['top_terms'])}." if terms else ""
    insight = f"Episodes in the last {period_hours} h: {len(episodes)}.{themes}"
    reflection = space.add(Type.REFLECTION, title=topic, body=insight, data={"since": since, "stats": stats})
    return {"id": reflection.id, "insight": reflection.body, "stats": stats}
