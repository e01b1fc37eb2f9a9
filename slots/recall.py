"""Slot `recall`: finding memories, and choosing some for a budget."""

from typing import Literal

from slots.call import Context
from slots.declare import READ, tool
from slots.memory.context import sources
from slots.memory.context.token_budget import CHARACTERS_PER_TOKEN, ContextItem, Packer, estimate, items_of
from slots.memory.records.pages import snippet
from slots.memory.views import listing, other_layer, present, view
from slots.parameters import Layer, Positive, Result, Text
from slots.store.model import SEARCHABLE, Type

_SOURCES = {"all": SEARCHABLE, "rag": tuple(type for type in SEARCHABLE if type != Type.PAGE), "wiki": (Type.PAGE,)}
_RECALLED = (Type.FACT, Type.EPISODE)
_SHARES = {"important": 0.3, "relevant": 0.3, "recent": 0.15, "past_day": 0.15, "pending": 0.1}
_MATCHES = 10
_KEY_FACTS = 10


@tool("insight", effect=READ)
def memory_recall(ctx: Context, query: Text, limit: Positive = 10, layer: Layer = "user") -> Result:
    """Find facts and episodes by keywords or a question, best first, as full records.

    Reminders from memory_disclose that the query triggers come as `disclosures`. `also_in_agent_layer` or
    `also_in_user_layer` counts the hits in the layer that was not read.
    """
    space = ctx.space(layer)
    found = space.search(query, limit, _RECALLED)
    other = other_layer(space)
    elsewhere = {}
    if other.find(None, recallable=True, order=None, limit=1, contents=False):
        elsewhere[f"also_in_{other.layer}_layer"] = len(other.search(query, limit, _RECALLED).hits)
    reminders = [{"id": rule.id, "name": rule.key, "content": rule.body} for rule in sources.disclosures(space, query)]
    results = listing("results", [view(record) for record in found.records])
    return results | {"method": found.method} | present(disclosures=reminders, **elsewhere)


@tool("insight", effect=READ)
def memory_search(
    ctx: Context,
    query: Text,
    limit: Positive = 10,
    strategy: Literal["hybrid", "fts", "auto", "mib"] = "hybrid",
    sources: Literal["all", "rag", "wiki"] = "all",
) -> Result:
    """Scored search of every record type in both layers. sources: wiki is pages, rag the rest.

    `fts` uses words only; `hybrid`, `auto` and `mib` add embeddings when a model is present.
    """
    found = ctx.space(None).search(query, limit, _SOURCES[sources], words_only=strategy == "fts")
    rows = []
    for hit in found.hits:
        row = view(hit.record)
        if hit.record.type == Type.PAGE:
            row["snippet"] = snippet(hit.record, query)
        rows.append(row | {"layer": hit.record.layer, "score": round(hit.score, 4)})
    return listing("results", rows) | {"method": found.method}


@tool("context", effect=READ)
def memory_recall_protocol(ctx: Context, query: str = "", budget: Positive = 2000, layer: Layer = "user") -> Result:
    """Gather context on a topic: key facts, last session, reminders, matches, linked records, past day.

    Without a query it gives only the key facts and the past day.
    """
    space = ctx.space(layer)
    packer = Packer(space, budget)
    key_facts = sources.key_facts(space, _KEY_FACTS)
    if query.strip():
        matches = sources.matches(space, query, _MATCHES)
        linked = []
        if matches:
            for link in space.links.find([record.id for record in matches], limit=2 * _MATCHES):
                linked += [end for end in (link.origin, link.target) if end not in matches]
        # Key facts come first, but must leave room for what was asked about.
        packer.pack("key_facts", items_of(key_facts), share=packer.room // 3)
        packer.pack("last_session", sources.last_session(space, packer.room // 3), share=packer.room // 3)
        packer.pack("disclosures", items_of(sources.disclosures(space, query)))
        packer.pack("matches", sources.matching_items(matches, query, packer.room // 2))
        packer.pack("linked", items_of(end for end in linked if not sources.is_left_over(space, end)))
    packer.pack("key_facts", items_of(key_facts))
    packer.pack("past_day", items_of(sources.past_day(space)))
    axes = [block.label for block in packer.blocks]
    return listing("blocks", [block.view() for block in packer.blocks]) | {"axes": axes} | packer.report()


@tool("context", effect=READ)
def memory_get_smart_context(ctx: Context, query: str = "", budget: Positive = 2000, layer: Layer = "user") -> Result:
    """Share a token budget fairly between important, relevant, recent, past-day and pending memories."""
    space = ctx.space(layer)
    packer = Packer(space, budget)
    groups: dict[str, list[ContextItem]] = {
        "important": list(items_of(sources.key_facts(space, sources.MANY))),
        "relevant": sources.matching_items(sources.matches(space, query, 2 * _MATCHES), query, packer.room // 4),
        "recent": list(items_of(sources.recent(space))),
        "past_day": list(items_of(sources.past_day(space))),
        "pending": sources.unfinished(space),
    }
    # Every group gets its share before any gets more; what is left is then offered evenly, and at last whole.
    used = {
        name: packer.pack(name, items, int(budget * CHARACTERS_PER_TOKEN * _SHARES[name]))
        for name, items in groups.items()
    }
    for divisor in (len(groups), 1):
        spare = packer.room // divisor
        for name in sorted(groups, key=used.__getitem__):
            used[name] += packer.pack(name, groups[name], spare)
    allocations = {
        name: {"share": int(budget * share), "used": used[name] // CHARACTERS_PER_TOKEN}
        for name, share in _SHARES.items()
    }
    blocks = [block.view() for block in packer.blocks]
    totals = {"budget": budget, "total_tokens": estimate(packer.markdown)}
    return {"blocks": blocks, "allocations": allocations, **totals, **packer.report()}


@tool("context", effect=READ)
def memory_recap(ctx: Context, budget: Positive = 2000, layer: Layer = "user") -> Result:
    """See where work stopped: last session, unfinished items, recent episodes.

    Use it to resume or continue where you left off.
    """
    space = ctx.space(layer)
    packer = Packer(space, budget)
    sources.pack_recap(space, packer, packer.room)
    return listing("blocks", [block.view() for block in packer.blocks]) | packer.report()
