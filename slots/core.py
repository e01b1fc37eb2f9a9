"""Slot `core`: the seven primitives, which every client always sees."""

import re
from typing import Any, Literal, get_args

from slots.call import Context
from slots.declare import DESTRUCTIVE, READ, WRITE, tool
from slots.errors import ToolError
from slots.memory import context_sources, forgetting, hooks, projects
from slots.memory.facts import INSTRUCTION, save_unnamed_fact
from slots.memory.messages import evict_notes
from slots.memory.pages import ThoughtType, add_to_page, relink
from slots.memory.token_budget import Packer, estimate, items_of
from slots.memory.views import present
from slots.parameters import Id, Layer, Positive, Result, Text, need
from slots.store.erasure import erase
from slots.store.model import Hit, Scope, Type
from tiers import PRIMITIVES

_LONGEST_EPISODE = 2000
_DREAM_BUDGET = 2000
_DREAM_HITS = 10
_OWN_DECISION_OR_LESSON = re.compile(
    r"\b(?:I(?:['’]ve| have)? (?:decided|chosen?|learn(?:ed|t)|reali[sz]ed|concluded|was wrong|made a mistake)"
    r"|I(?:['’]ll| will| should| must) (?:always|never|not)|my (?:mistake|decision|lesson|approach)"
    r"|lessons? learn(?:ed|t)|note to self|next time,? I)\b",
    re.IGNORECASE,
)
_READING_EVENTS = (
    "session_started",
    "post_context_compression",
    "context_threshold",
    "memory_pressure",
    "post_session_diff",
)
Event = Literal[
    "session_started", "session_ended", "new_message", "auto_save_candidate", "context_threshold", "memory_pressure",
    "post_context_compression", "post_session_diff", "on_turn_end", "state_entered", "state_exited",
]  # fmt: skip


@tool(PRIMITIVES, effect=WRITE)
def think(
    ctx: Context,
    text: Text,
    layer: Literal["user", "agent", "auto"] = "auto",
    wiki_type: ThoughtType | None = None,
    wiki_title: str | None = None,
    kind: Literal["preference", "commitment", "rule", "instruction", "relationship", "decision"] | None = None,
) -> Result:
    """Save anything worth remembering. With kind it is a lasting fact, with wiki_title a page, else a dated episode.

    Over 2,000 characters also makes a page; a page that exists is added to. Layer `auto` picks `agent` for your own
    first-person decisions and lessons.
    """
    if layer == "auto":
        layer = "agent" if _OWN_DECISION_OR_LESSON.search(text) else "user"
    space, title, saved = ctx.space(layer), (wiki_title or "").strip(), []
    if kind:
        saved.append(save_unnamed_fact(space, kind, text, kind=kind, importance=0.8))
    if title or wiki_type or (not kind and len(text) > _LONGEST_EPISODE):
        saved.append(add_to_page(space, title, text, wiki_type))
    saved = saved or [space.add(Type.EPISODE, body=text)]
    actions = [
        {"type": record.type, "id": record.id} | present(**{"path" if record.type == Type.PAGE else "key": record.key})
        for record in saved
    ]
    return {"status": "saved", "routing": {"layer": layer, "type": saved[0].type}, "actions": actions}


@tool(PRIMITIVES, effect=READ)
def dream(
    ctx: Context,
    query: Text,
    limit: Positive | None = None,
    layer: Layer | None = None,
    intent: Literal["recent", "core", "balanced"] = "balanced",
) -> Result:
    """Search all memory by keywords or a question; returns a digest with keys and ids.

    Use it to recall or look up what you know, or what was said or decided. A page comes as an excerpt, which is longest
    with `limit` 1. It covers facts, episodes, pages and nodes, in both layers unless one is given, in at most 2,000
    tokens. `core` favours facts and `recent` favours new records.
    """
    space, limit = ctx.space(layer), limit or _DREAM_HITS
    found = space.search(query, limit if intent == "balanced" else 3 * limit)
    hits = found.hits
    if intent == "core":
        hits = sorted(hits, key=lambda hit: -hit.score * (3 if hit.record.type == Type.FACT else 1))
    elif intent == "recent":
        hits = _favouring_new(hits)
    packer = Packer(_DREAM_BUDGET)
    packer.pack("reminders", items_of(context_sources.disclosures(space, query)), packer.room // 4)
    packer.pack("memories", context_sources.matching_items([hit.record for hit in hits[:limit]], query, packer.room))
    count = sum(len(block.items) for block in packer.blocks if block.label == "memories")
    return {"summary": packer.markdown, "result_count": count, "method": found.method, **packer.report()}


@tool(PRIMITIVES, effect=DESTRUCTIVE)
def forget(
    ctx: Context,
    key: str = "",
    scope: Literal["exact", "fuzzy", "recent", "episode_ids", "undo"] = "exact",
    layer: Layer = "user",
    minutes: Positive = 60,
    shadow_bin: bool = True,
    dry_run: bool = False,
    episode_ids: list[Id] | None = None,
    archived_ids: list[Id] | None = None,
    memory_type: str | None = None,
) -> Result:
    """Delete memories by scope. key: a fact key, or text to match if fuzzy. undo restores archived_ids;
    shadow_bin=false erases for good.

    `recent` removes what was created in the last `minutes`, but no snapshot, branch or stash. `memory_type` narrows
    any scope to one record type or kind of fact. `dry_run` only shows what would happen.
    """
    space = ctx.space(layer)
    reach = Scope.LIVE if shadow_bin else Scope.ANY
    if scope == "undo":
        need(archived_ids=archived_ids)
        return _undo(ctx, archived_ids or [], dry_run)
    if scope == "recent":
        chosen = forgetting.created_since(space, space.now - 60 * minutes, reach)
    elif scope == "episode_ids":
        need(episode_ids=episode_ids)
        chosen = forgetting.by_ids(space, Type.EPISODE, episode_ids or [], reach)
    else:
        need(key=key)
        chosen = (forgetting.by_key if scope == "exact" else forgetting.by_text)(space, key, reach)
    chosen = [record for record in chosen if not memory_type or memory_type in (record.type, record.kind)]
    result = forgetting.report(chosen, space.now, preview=dry_run)
    if scope == "fuzzy":
        other = "agent" if layer == "user" else "user"
        result |= present(**{f"also_in_{other}_layer": len(forgetting.by_text(ctx.space(other), key, reach))})
    if dry_run:
        return result | {"dry_run": True}
    if shadow_bin:
        return result | {"archived_ids": [space.remove(record).id for record in chosen]}
    erase(space, chosen)
    return result | {"erased": True}


@tool(PRIMITIVES, effect=WRITE)
def evolve(ctx: Context, instruction: Text) -> Result:
    """Add a standing instruction for yourself, shown at every wake_up."""
    fact = save_unnamed_fact(ctx.space("agent"), INSTRUCTION, instruction, kind=INSTRUCTION, importance=1.0)
    return {
        "status": "saved",
        "summary": f"Standing instruction {fact.key} in layer agent",
        "entry_id": fact.id,
        "key": fact.key,
    }


@tool(
    PRIMITIVES,
    effect={
        "init": WRITE,
        "update": WRITE,
        "archive": WRITE,
        "mapping": WRITE,
        "audit": READ,
        "decision": WRITE,
        "recall": READ,
    },
)
def project(
    ctx: Context,
    action: Literal["init", "update", "archive", "mapping", "audit", "decision", "recall"],
    name: Text,
    details: str = "",
    role: str = "",
    status: str = "",
    path: str = "",
    decision: str = "",
    outcome: str = "",
    layer: Layer = "user",
) -> Result:
    """Track a named project: init first; decision logs one (details: why); mapping notes a file (path, role); recall
    returns it all.

    `update` changes only the fields given, and a new status brings an archived project back.
    `audit` names what is missing or stale.
    """
    space = ctx.space(layer)
    if action == "init":
        if space.by_key(Type.PROJECT, name):
            raise ToolError(f"Project {name!r} exists already. Use action 'update' or 'recall'.")
        data = present(role=role, status=status, path=path)
        state = context_sources.ARCHIVED if status == context_sources.ARCHIVED else context_sources.ACTIVE
        record = space.add(Type.PROJECT, key=name, kind=state, body=details, data=data)
        return {"status": "created", "title": record.key, "id": record.id}
    record = projects.find_project(space, name)
    match action:
        case "recall":
            return projects.recall(record)
        case "audit":
            return {"title": record.key, "audit_report": projects.audit(record, space.now)}
        case "update":
            projects.revise(space, record, details, present(role=role, status=status, path=path))
        case "archive":
            projects.revise(space, record, "", {"status": context_sources.ARCHIVED})
        case "decision":
            need(decision=decision)
            projects.add_decision(space, record, present(decision=decision, reason=details, outcome=outcome))
        case "mapping":
            need(path=path)
            projects.map_file(space, record, path, present(role=role, status=status, details=details))
    return {"status": "archived" if action == "archive" else "saved", "title": record.key, "id": record.id}


@tool(
    PRIMITIVES,
    effect={event: READ if event in _READING_EVENTS else WRITE for event in get_args(Event)},
    selector="event",
)
def memory_hook(ctx: Context, event: Event, payload: dict[str, Any] | None = None, layer: Layer = "user") -> Result:
    """Report a client lifecycle event, to auto-save or get context. payload: {text, sender}, {summary} or {state}.

    The message events take `text`, and optionally `sender` and `importance`; text of importance 0.5 or more is saved.
    `session_ended` takes `summary`, and optionally `session_id` and `topics`. The state events take `state`. The two
    that return context take `budget`.
    """
    return {"results": [{"event": event, **hooks.handle(ctx, ctx.space(layer), event, payload)}]}


@tool(PRIMITIVES, effect=READ)
def wake_up(ctx: Context, budget: Positive = 2000, layer: Layer = "user") -> Result:
    """Call first in a session: recap, standing instructions and key facts within a token budget.

    The text comes once, in `markdown`; `recap` and `inject` give the label, record ids and size of each of its blocks.
    """
    packer, recap_blocks = context_sources.pack_wake_up(ctx.space(layer), budget)
    outlines = [block.outline() for block in packer.blocks]
    sizes = {"budget": budget, "used_tokens": estimate(packer.markdown), **packer.report()}
    return {"markdown": packer.markdown, "recap": outlines[:recap_blocks], "inject": outlines[recap_blocks:], **sizes}


def _favouring_new(hits: list[Hit]) -> list[Hit]:
    """The newest of the matches counts three times as much as the oldest."""
    by_age = sorted(hits, key=lambda hit: (hit.record.dated, hit.record.id))
    weights = {hit.record.id: 1 + 2 * rank / max(len(hits) - 1, 1) for rank, hit in enumerate(by_age)}
    return sorted(hits, key=lambda hit: -hit.score * weights[hit.record.id])


def _undo(ctx: Context, ids: list[int], dry_run: bool) -> Result:
    space = ctx.space(None)
    records = forgetting.by_ids(space, None, ids, Scope.BINNED)
    evicted = []
    if not dry_run:
        records = [space.update(record, operation="undo", deleted=None) for record in records]
        for page in (record for record in records if record.type == Type.PAGE):
            relink(space.in_layer(page.layer), page)
        for layer in {record.layer for record in records if record.type == Type.NOTE}:
            evicted += evict_notes(space.in_layer(layer), sparing=set(ids))
    return {
        "restored": len(records),
        "restored_items": forgetting.brief(records, space.now),
        **present(dry_run=dry_run, evicted=[old.key for old in evicted], archived_ids=[old.id for old in evicted]),
    }
