"""Slot `core`: the seven primitives, which every client always sees."""

from pathlib import Path
from typing import Any, Literal, get_args

from slots.call import Context
from slots.declare import DESTRUCTIVE, READ, WRITE, tool
from slots.errors import ArgumentError
from slots.memory import context_sources, forgetting, hooks, projects, superseding, thoughts
from slots.memory.facts import INSTRUCTION, save_unnamed_fact
from slots.memory.messages import evict_notes
from slots.memory.pages import ThoughtType, relink
from slots.memory.periods import Period
from slots.memory.token_budget import Packer, estimate, excerpt_item, items_of
from slots.memory.views import listing, other_layer, present
from slots.parameters import Id, Layer, Positive, Result, Text, need
from slots.store.model import SEARCHABLE, Hit, Record, Scope, Type
from tiers import PRIMITIVES

_DREAM_BUDGET = 2000
_DREAM_HITS = 10
_PERIOD_RECORDS = 50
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
    replaces: str | Id = "",
) -> Result:
    """Save a memory: with kind a lasting fact, with wiki_title a page, else a dated episode. replaces: id or key of
    what it outdates.

    Use it for anything worth remembering. Over 2,000 characters also makes a page; a page that exists is added to.
    Layer `auto` picks `agent` for your own first-person decisions and lessons. What `replaces` names goes to history,
    which also closes a todo; several ids take commas. `similar` in the result lists facts that this may outdate.
    """
    outdated = superseding.find_outdated(ctx.space(None if layer == "auto" else layer), replaces)
    space = ctx.space(thoughts.layer_for(text, outdated) if layer == "auto" else layer)
    superseding.retire(space, outdated)
    saved = thoughts.save(space, text, kind, (wiki_title or "").strip(), wiki_type, outdated)
    actions = [
        {"type": record.type, "id": record.id} | present(**{"path" if record.type == Type.PAGE else "key": record.key})
        for record in saved
    ]
    result = {"status": "saved", "routing": {"layer": space.layer, "type": saved[0].type}, "actions": actions}
    return result | _succession(ctx, saved[0], outdated)


@tool(PRIMITIVES, effect=READ)
def dream(
    ctx: Context,
    query: str = "",
    limit: Positive | None = None,
    layer: Layer | None = None,
    intent: Literal["recent", "core", "balanced"] = "balanced",
    since: str = "",
    until: str = "",
) -> Result:
    """Search all memory by keywords or a question, or list it by time (since, until: ISO date or 7d).

    Use it to recall or look up what you know, or what was said or decided. A page comes as an excerpt, which is longest
    with `limit` 1. It covers facts, episodes, pages, nodes, projects with their decisions and files, session summaries,
    procedures and scratch notes, in both layers unless one is given, in at most 2,000 tokens. `core` favours facts and
    `recent` favours new records.
    """
    space, packer = ctx.space(layer), Packer(_DREAM_BUDGET)
    period = Period.of(since, until, space.now)
    if not query.strip():
        if not period:
            raise ArgumentError("`query` is required, unless you give `since` or `until`.")
        limit = limit or _PERIOD_RECORDS
        changed = context_sources.within(space, period, limit + 1)
        packer.pack("memories", map(excerpt_item, changed[:limit]))
        more = present(truncated=len(changed) > limit, hint=len(changed) > limit and "Set `until` to see older ones.")
        return _digest(packer, "time") | more
    limit = limit or _DREAM_HITS
    wanted = limit if intent == "balanced" else 3 * limit
    found = space.search(query, wanted, SEARCHABLE, where=period.holds if period else None)
    hits = found.hits
    if intent == "core":
        hits = sorted(hits, key=lambda hit: -hit.score * (3 if hit.record.type == Type.FACT else 1))
    elif intent == "recent":
        hits = _favouring_new(hits)
    packer.pack("reminders", items_of(context_sources.disclosures(space, query)), packer.room // 4)
    packer.pack("memories", context_sources.matching_items([hit.record for hit in hits[:limit]], query, packer.room))
    return _digest(packer, found.method) | present(hint=period and not hits and "Leave out `query` to list the period.")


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

    `exact` also takes a page's path. Erasing by `fuzzy` text deletes the facts, episodes and nodes that match, and puts
    [erased] in its place in every other record and in history; `remaining` names what is left elsewhere.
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
    elif scope == "exact":
        need(key=key)
        chosen = forgetting.by_key(space, key, reach, memory_type)
    else:
        need(key=key)
        chosen = forgetting.by_text(space, key, reach)
    matched, chosen = chosen, forgetting.narrowed(space, chosen, memory_type, reach)
    result = forgetting.report(chosen, space.now, preview=dry_run) | present(dry_run=dry_run)
    if scope == "fuzzy":
        other = other_layer(space)
        result |= present(**{f"also_in_{other.layer}_layer": len(forgetting.by_text(other, key, reach))})
    if shadow_bin:
        result |= forgetting.left_by_binning(space, key) if scope == "fuzzy" else {}
        return result if dry_run else result | {"archived_ids": [space.remove(record).id for record in chosen]}
    text, name = key if scope == "fuzzy" else "", key if scope == "exact" and len(chosen) >= len(matched) else ""
    result |= forgetting.erase(space, chosen, text=text, key=name, memory_type=memory_type, preview=dry_run)
    # A text may have stood in a record that is long gone, so any copy of the store may hold it.
    oldest = 0 if text or name else min((record.created for record in chosen), default=space.now)
    remaining = result.pop("remaining") | _files_since(ctx, oldest)
    return result | present(remaining=remaining)


@tool(PRIMITIVES, effect=WRITE)
def evolve(ctx: Context, instruction: Text) -> Result:
    """Add a standing instruction for yourself, shown at every wake_up."""
    fact = save_unnamed_fact(
        ctx.space("agent"), INSTRUCTION, instruction, stated=True, kind=INSTRUCTION, importance=1.0
    )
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
        "list": READ,
    },
    takes={
        **dict.fromkeys(("init", "update"), "name details? role? status? path?"),
        **dict.fromkeys(("archive", "audit", "recall"), "name"),
        "mapping": "name path? details? role? status?",
        "decision": "name decision details? outcome? replaces?",
    },
)
def project(
    ctx: Context,
    action: Literal["init", "update", "archive", "mapping", "audit", "decision", "recall", "list"],
    name: str = "",
    details: str = "",
    role: str = "",
    status: str = "",
    path: str = "",
    decision: str = "",
    outcome: str = "",
    replaces: str | Id = "",
    layer: Layer = "user",
) -> Result:
    """Track a named project. decision logs one (details: why; replaces: outdated id); mapping notes a file (path,
    role).

    `recall` returns it all. `update` changes only the fields given, and a new status brings an archived project back.
    Repeating a decision fills in its outcome. `decision` and `mapping` create the project if need be. `audit` names
    what is missing or stale.
    """
    space, fields = ctx.space(layer), present(role=role, status=status, path=path)
    if action == "list":
        return listing("projects", projects.overview(space))
    need(name=name)
    if action == "init":
        return projects.initialise(space, name, details, fields)
    if action in ("decision", "mapping"):
        need(**{"decision": decision} if action == "decision" else {"path": path or details})
        record, is_new = projects.find_or_create(space, name)
        result = {"status": "saved", "title": record.key, "id": record.id} | present(created_project=is_new)
        if action == "mapping":
            # a-memory takes the file from `details`.
            projects.map_file(
                space, record, path or details, present(role=role, status=status, details=path and details)
            )
            return result
        outdated = superseding.find_outdated(space, replaces)
        superseding.retire(space, outdated)
        saved = projects.add_decision(space, record, decision, present(reason=details, outcome=outcome))
        return result | {"decision_id": saved.id} | _succession(ctx, saved, outdated)
    record = projects.find_project(space, name)
    if action == "recall":
        return projects.recall(space, record)
    if action == "audit":
        return {"title": record.key, "audit_report": projects.audit(space, record)}
    if action == "archive":
        details, fields = "", {"status": context_sources.ARCHIVED}
    projects.revise(space, record, details, fields)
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


def _succession(ctx: Context, saved: Record, outdated: list[Record]) -> Result:
    space = ctx.space(None)
    if outdated:
        superseding.retire(space, superseding.first_attempts(space, saved))
    return superseding.link(space, saved, outdated) | (
        {} if saved.type == Type.PAGE else superseding.similar(space, saved)
    )


def _digest(packer: Packer, method: str) -> Result:
    count = sum(len(block.items) for block in packer.blocks if block.label == "memories")
    return {"summary": packer.markdown, "result_count": count, "method": method, **packer.report()}


def _files_since(ctx: Context, time: float) -> Result:
    """What else may still hold erased text. Only someone who may act on the whole store is told the files' names."""
    from slots.store.transfer.exporting import copies_since  # listing tools must load no SQL

    files = copies_since(ctx.options.data_dir, ctx.owner, time)
    named = {
        name: [Path(path).name for path in paths] if ctx.may_act_store_wide else len(paths)
        for name, paths in files.items()
    }
    unwiped = not ctx.services.store.backend.can_wipe and "Its files, until its vacuum and log recycling reach them."
    return present(**named, database_server=unwiped)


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
