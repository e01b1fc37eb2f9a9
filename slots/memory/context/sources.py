"""The material that contexts are made of. Every read here is bounded, so a briefing costs the same in any store."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, Unpack

from slots.memory.context.token_budget import ContextItem, Packer, item_of, items_of
from slots.memory.facts.saving import INSTRUCTION, TODO
from slots.memory.periods import DAY, Period
from slots.memory.records.pages import snippet
from slots.memory.views import excerpt
from slots.search.resemblance import content_terms
from slots.search.text.terms import mentions, terms
from slots.store.model import (
    AUTOMATIC_SOURCES,
    CORE_TYPES,
    EVERYWHERE,
    LAYERS,
    SEARCHABLE,
    Change,
    Extent,
    Order,
    Record,
    Scope,
    Type,
)

if TYPE_CHECKING:
    from slots.store.queries import Filters
    from slots.store.space import Space

MANY = 200
OPEN, CLOSED, PENDING = "open", "closed", "pending"
ENABLED, DISABLED = "enabled", "disabled"
ACTIVE, ARCHIVED = "active", "archived"
REMEMBERED = "remembered"
"""The kind of a fact that a person asked to have remembered."""
HOOK_SOURCE = "ariel hook"
_LASTING_KINDS = ("rule", "preference", "decision", "commitment", "relationship")
_RECENT = 10
_TURN_SECONDS = 600
_LATEST_CHANGES = 50
_SHORTEST_EXCERPT = 400


def pinned(space: Space) -> list[Record]:
    return space.find(Type.FACT, pinned=True, order=Order.IMPORTANT, limit=MANY)


def key_facts(space: Space, limit: int) -> list[Record]:
    """Every pinned fact, then the most important others up to the limit."""
    first = pinned(space)
    others = space.find(Type.FACT, order=Order.IMPORTANT, limit=limit + len(first))
    return first + [fact for fact in others if fact.visibility != "pinned"][: max(limit - len(first), 0)]


def latest_pages(space: Space, limit: int) -> list[Record]:
    """No index is by time of change. Unless an import gave pages different importances, that of importance serves."""
    pages = space.find(Type.PAGE, order=Order.IMPORTANT, limit=limit)
    below = math.nextafter(pages[0].importance, -1) if pages else -1
    if space.find(Type.PAGE, order=Order.IMPORTANT, limit=1, max_importance=below):
        return space.find(Type.PAGE, order=Order.CHANGED, limit=limit)
    return pages


def instructions(space: Space) -> list[Record]:
    """Standing instructions hold in both layers: `evolve` writes to the agent's, whichever one is being read."""
    found = []
    for layer in dict.fromkeys(("agent", space.layer)):
        found += space.in_layer(layer).find(Type.FACT, kind=INSTRUCTION, order=Order.IMPORTANT, limit=MANY)
    return found


def todos(space: Space) -> list[Record]:
    return space.find(Type.FACT, kind=TODO, order=Order.IMPORTANT, limit=MANY)


def waiting_proposals(space: Space) -> list[Record]:
    return space.find(Type.PROPOSAL, scope=Scope.LIVE, kind=PENDING, limit=MANY)


def is_left_over(space: Space, record: Record) -> bool:
    """Whether a hook saved it with no project. It may be of any folder, so a project gets it only by asking."""
    is_chatter = record.type in (Type.EPISODE, Type.SESSION, Type.MESSAGE)
    return is_chatter and record.source in AUTOMATIC_SOURCES and space.is_borrowed(record)


def latest_episodes(space: Space, limit: int, **filters: Unpack[Filters]) -> list[Record]:
    """Without those that are left over, which an index passes by."""
    found = space.own().find(Type.EPISODE, limit=limit, **filters)
    if space.extent.home != EVERYWHERE:
        filters["deliberate"] = True
        found += space.within(Extent.only(EVERYWHERE)).find(Type.EPISODE, limit=limit, **filters)
    return sorted(found, key=lambda record: (-record.occurred, -record.id))[:limit]


def matches(
    space: Space, query: str, limit: int, types: Sequence[str] = CORE_TYPES, *, words_only: bool = False
) -> list[Record]:
    """A search without what is left over. To look past all of that has no bound, so two searches fill its places."""
    hits = space.search(query, limit, types, words_only=words_only).hits
    kept = [hit for hit in hits if not is_left_over(space, hit.record)]
    if len(kept) < len(hits) == limit:
        lasting = [type for type in types if type not in (Type.EPISODE, Type.SESSION)]
        more = space.search(query, limit, lasting, words_only=words_only).hits
        more += space.own().search(query, limit, [Type.EPISODE], words_only=words_only).hits
        kept += sorted(more, key=lambda hit: -hit.score)
    return list({hit.record.id: hit.record for hit in kept}.values())[:limit]


def recent(space: Space) -> list[Record]:
    return latest_episodes(space, _RECENT)


def since(space: Space, time: float) -> Filters:
    """What has happened since a time. An episode dated ahead has not, beyond what a time zone explains."""
    return {"occurred_since": time, "occurred_until": space.now + DAY}


def past_day(space: Space) -> list[Record]:
    day = since(space, space.now - DAY)
    found = latest_episodes(space, 2 * _RECENT, **day) + space.find(Type.FACT, limit=2 * _RECENT, **day)
    return sorted(found, key=lambda record: (-record.occurred, -record.id))


def within(space: Space, period: Period, limit: int) -> list[Record]:
    """What happened or changed in a period, newest first."""
    found = []
    for type in SEARCHABLE:
        order = Order.NEWEST if type == Type.EPISODE else Order.CHANGED
        for layer in space.layers:
            found += space.in_layer(layer).find(type, order=order, limit=limit, **period.filters(type))
    told = [record for record in found if record.text or record.type != Type.SESSION]
    return sorted(told, key=lambda record: (record.dated, record.id), reverse=True)[:limit]


def latest_decisions(space: Space, projects: Sequence[Record]) -> list[Record]:
    """Each project's newest first, then each one's second, and so on."""
    found = (space.find(Type.DECISION, title=project.key, order=Order.CHANGED, limit=_RECENT) for project in projects)
    return [decision for rank in zip_longest(*found) for decision in rank if decision]


def disclosures(space: Space, query: str) -> list[Record]:
    """The reminders that a query triggers. They have no layer, and are kept in the user's."""
    rules = space.in_layer("user").find(Type.DISCLOSURE, kind=ENABLED, order=None)
    return [rule for rule in rules if any(mentions(query, keyword) for keyword in rule.tags)]


def matching_items(records: Sequence[Record], query: str, room: int) -> list[ContextItem]:
    """As `items_of`, but a page, or an account too long to fit, shows the part that matches.

    The fewer the matches, the longer that part is. A fact is never cut.
    """
    length = max(_SHORTEST_EXCERPT, int(0.8 * room) // max(len(records), 1) ** 2)
    items = []
    for record in records:
        if record.type == Type.PAGE:
            items.append(item_of(record, f"{record.key}: {snippet(record, query, length)}"))
        elif record.type != Type.FACT and len(record.text) > room:
            items.append(item_of(record, snippet(record, query, length)))
        else:
            items.append(item_of(record))
    return items


def last_session(space: Space, room: int, keys: Sequence[str] | None = None) -> list[ContextItem]:
    """The project's, or the latest of those with these keys. A summary that would fill the room comes as an excerpt.

    A closed session's `occurred` is when it ended.
    """
    if keys is None:
        latest = space.own().find(Type.SESSION, kind=CLOSED, limit=1)
    else:
        latest = [session for key in keys for session in space.own().find(Type.SESSION, key=key, order=None)]
    session = max(latest, key=lambda record: (record.occurred, record.id), default=None)
    if session is None or (keys is None and _may_be_outdated(space, session)):
        return []
    text = session.body or "No summary"
    topics = ", ".join(session.tags)
    if topics:
        text += f"; topics: {topics}"
    changes = session.data.get("state_deltas")
    if changes:
        text += f"; changes: {json.dumps(changes, ensure_ascii=False)}"
    longest = max(_SHORTEST_EXCERPT, room // 2)
    if len(text) > longest:
        text = excerpt(text, length=longest)
    return [item_of(session, text)]


def _may_be_outdated(space: Space, session: Record) -> bool:
    """Whether a reply speaks of a fact that was corrected or forgotten in its turn or since. It would bring it back."""
    if session.source != HOOK_SOURCE:
        return False
    said = set(terms(session.body))
    for change in _latest_fact_changes(space):
        before, after = change.before, change.after
        if not before or not after or change.time < session.occurred - _TURN_SECONDS:
            continue
        is_outdated = after["deleted"] is not None or after["body"] != before["body"]
        if is_outdated and not said.isdisjoint(content_terms(before["body"])):
            return True
    return False


def _latest_fact_changes(space: Space) -> list[Change]:
    """No index has one project's changes, so they are picked from the latest of all."""
    found = []
    for layer in LAYERS:
        found += space.transaction.whole().in_layer(layer).history.find(Type.FACT, limit=_LATEST_CHANGES)
    return [change for change in found if space.extent.covers(change.project)]


def unfinished(space: Space) -> list[ContextItem]:
    # A proposal's text is not memory until it is approved, so only its target is named.
    proposals = [item_of(waiting, f"Awaiting a decision: {waiting.title}") for waiting in waiting_proposals(space)]
    return [*items_of(space.find(Type.NOTE, order=Order.CHANGED)), *items_of(todos(space)), *proposals]


def pack_recap(
    space: Space, packer: Packer, share: int, without: Iterable[Record] = (), sessions: Sequence[str] | None = None
) -> None:
    """Where work stopped, in at most `share` characters."""
    reserved = {item.identity for item in items_of(without)}
    groups = {
        "last_session": last_session(space, share, sessions),
        "unfinished": unfinished(space),
        "recent": items_of(recent(space)),
    }
    for label, items in groups.items():
        share -= packer.pack(label, (item for item in items if item.identity not in reserved), share)


def pack_wake_up(space: Space, budget: int) -> tuple[Packer, int]:
    """All that starts a day's work. Returns the packer, and how many of its blocks are the recap."""
    packer = Packer(space, budget)
    return packer, fill_wake_up(space, packer)


def fill_wake_up(space: Space, packer: Packer, sessions: Sequence[str] | None = None) -> int:
    """`sessions` are the keys of the only summaries to give. Returns how many blocks are the recap."""
    requested = space.find(Type.FACT, kind=REMEMBERED, order=Order.IMPORTANT, limit=MANY)
    first = {"pinned": pinned(space), REMEMBERED: requested, "instructions": instructions(space)}
    standing = [record for records in first.values() for record in records]
    # These get their room before the recap does.
    needed = sum(len(item.text) + len("- \n") for item in packer.marked(items_of(standing)))
    needed += sum(len(f"## {label}\n") for label in first)
    share = min(packer.room // 2, max(packer.room - needed, packer.room // 4))
    pack_recap(space, packer, share, standing, sessions)
    recap_blocks = len(packer.blocks)
    packer.pack("pinned", items_of(first["pinned"]))
    # Each group has a share before any has the rest, so that none crowds another out.
    packer.pack(REMEMBERED, items_of(requested), share=packer.room // 3)
    packer.pack("instructions", items_of(first["instructions"]), share=packer.room // 2)
    projects = space.find(Type.PROJECT, kind=ACTIVE, order=Order.CHANGED, limit=_RECENT)
    packer.pack("projects", items_of(projects), share=packer.room // 4)
    packer.pack("decisions", items_of(latest_decisions(space, projects)), share=packer.room // 2)
    important = _important_facts(space, len(requested))
    packer.pack("important", items_of(important), share=packer.room * 3 // 4)
    packer.pack("instructions", items_of(first["instructions"]))
    packer.pack(REMEMBERED, items_of(requested))
    packer.pack("important", items_of(important))
    return recap_blocks


def _important_facts(space: Space, requests: int) -> list[Record]:
    """Without requests and instructions. Requests rank highest, so the lasting kinds are also read by themselves."""
    found = space.find(Type.FACT, order=Order.IMPORTANT, limit=MANY + requests)
    if requests == MANY:
        for kind in _LASTING_KINDS:
            found += space.find(Type.FACT, kind=kind, order=Order.IMPORTANT, limit=MANY)
        found.sort(key=lambda fact: -fact.importance)
    return [fact for fact in found if fact.kind not in (REMEMBERED, INSTRUCTION)]
