"""Slot `core`: the seven primitives, which every client always sees."""

from typing import Any, Literal, get_args

from slots.call import Context
from slots.declare import DESTRUCTIVE, READ, WRITE, tool
from slots.errors import ArgumentError
from slots.memory import forgetting
from slots.memory.capture import hooks, thoughts
from slots.memory.context import digests, sources
from slots.memory.context.join_notice import join_notice
from slots.memory.context.token_budget import estimate
from slots.memory.facts import superseding
from slots.memory.facts.saving import INSTRUCTION, save_unnamed_fact
from slots.memory.periods import Period
from slots.memory.records import projects
from slots.memory.records.pages import ThoughtType
from slots.memory.views import listing, other_layer, present
from slots.parameters import Id, Layer, Positive, Result, Text, need
from slots.store.model import ALL_PROJECTS, Scope, Type
from tiers import PRIMITIVES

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
    everywhere: bool | None = None,
) -> Result:
    """Save a memory: with kind a lasting fact, with wiki_title a page, else an episode. replaces: outdated id or
    key. everywhere: all projects.

    Use it for anything worth remembering but passwords. Over 2,000 characters also makes a page; a page that exists is
    added to. Layer `auto` picks `agent` for your own first-person decisions and lessons. What `replaces` names goes to
    history, which also closes a todo; several ids take commas. `similar` in the result lists facts that this may
    outdate.
    """
    given_layer = None if layer == "auto" else layer
    outdated = superseding.find_outdated(ctx.space(given_layer), replaces)
    superseding.retire(ctx.space(None), outdated)
    space = ctx.space_to_write(given_layer or thoughts.layer_for(text, outdated), everywhere=bool(everywhere))
    saved = thoughts.save(space, text, kind, (wiki_title or "").strip(), wiki_type, outdated)
    actions = []
    for record in saved:
        label = "path" if record.type == Type.PAGE else "key"
        actions.append({"type": record.type, "id": record.id} | present(**{label: record.key}))
    result = {"status": "saved", "routing": {"layer": space.layer, "type": saved[0].type}, "actions": actions}
    new_keys = {record.key for record in saved}
    without_successor = [old for old in outdated if old.key not in new_keys]
    result |= present(still_everywhere=forgetting.hidden_by(space, without_successor))
    return result | superseding.follow(ctx.space(None), saved[0], outdated)


@tool(PRIMITIVES, effect=READ)
def dream(
    ctx: Context,
    query: str = "",
    limit: Positive | None = None,
    layer: Layer | None = None,
    intent: Literal["recent", "core", "balanced"] = "balanced",
    since: str = "",
    until: str = "",
    everywhere: bool | None = None,
) -> Result:
    """Search memory by keywords or question, or list by time (since, until: ISO date or 7d).

    Use it to recall or look up what you know, or what was said or decided. A page comes as an excerpt, which is longest
    with `limit` 1. It covers facts, episodes, pages, nodes, projects with their decisions and files, session summaries,
    procedures and scratch notes, in both layers unless one is given, in at most 2,000 tokens. `core` favours facts and
    `recent` favours new records. `in_other_projects` counts, up to `limit`, the hits that `everywhere` adds.
    """
    space = ctx.space(layer)
    if everywhere:
        space = space.within(ALL_PROJECTS)
    period = Period.of(since, until, space.now)
    if query.strip():
        return digests.of_search(space, query, period, intent, limit)
    if not period:
        raise ArgumentError("`query` is required, unless you give `since` or `until`.")
    return digests.of_period(space, period, limit)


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
    """Delete memories. key: a fact key, or text if fuzzy. undo restores archived_ids; shadow_bin=false erases for
    good.

    `exact` also takes a page's path. `fuzzy` matches whole words. Erasing by it deletes the facts, episodes and nodes
    that match, and puts [erased] in its place in every other record and in history; `remaining` names what is left.
    `recent` removes what was created in the last `minutes`, but no snapshot, branch or stash. `memory_type` narrows
    any scope to one record type or kind of fact. `dry_run` only shows what would happen.
    """
    space = ctx.space(layer)
    reach = Scope.LIVE if shadow_bin else Scope.ANY
    if scope == "undo":
        need(archived_ids=archived_ids)
        return forgetting.undo(ctx.space(None), archived_ids or [], dry_run)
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
    matched = chosen
    chosen = forgetting.narrowed(space, matched, memory_type, reach)
    is_whole = len(chosen) >= len(matched)
    if scope == "exact" and not shadow_bin:
        chosen = forgetting.with_predecessors(space, chosen)
    text = key if scope == "fuzzy" else ""
    result = forgetting.report(space, chosen, preview=dry_run, erasing=not shadow_bin, text=text)
    result |= present(dry_run=dry_run)
    if scope == "fuzzy":
        other = other_layer(space)
        result |= present(**{f"also_in_{other.layer}_layer": len(forgetting.by_text(other, key, reach))})
    if shadow_bin:
        if scope == "fuzzy":
            result |= forgetting.left_by_binning(space, key, chosen)
        if not dry_run:
            result["archived_ids"] = [space.remove(record).id for record in chosen]
        return result
    name = key if scope == "exact" and is_whole else ""
    result |= forgetting.erase(space, chosen, text=text, key=name, memory_type=memory_type, preview=dry_run)
    oldest = min((record.created for record in chosen), default=space.now)
    if text or name:
        # A text may have stood in a record that is long gone, so any copy of the store may hold it.
        oldest = 0
    remaining = result.pop("remaining") | forgetting.copies_elsewhere(ctx, oldest)
    if scope == "recent":
        remaining |= present(changed_records=forgetting.changed_since(space, space.now - 60 * minutes))
    return result | present(remaining=remaining)


@tool(PRIMITIVES, effect=WRITE)
def evolve(ctx: Context, instruction: Text, everywhere: bool | None = None) -> Result:
    """Add a standing instruction for yourself, shown at every wake_up.

    It holds in this project, or with `everywhere` in all.
    """
    space = ctx.space_to_write("agent", everywhere=bool(everywhere))
    fact = save_unnamed_fact(space, INSTRUCTION, instruction, stated=True, kind=INSTRUCTION, importance=1.0)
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
    space = ctx.space(layer)
    fields = present(role=role, status=status, path=path)
    if action == "list":
        return listing("projects", projects.overview(space))
    need(name=name)
    if action == "init":
        return projects.initialise(space, name, details, fields)
    if action in ("decision", "mapping"):
        if action == "decision":
            need(decision=decision)
        else:
            need(path=path or details)
        record, is_new = projects.find_or_create(space, name)
        result = {"status": "saved", "title": record.key, "id": record.id} | present(created_project=is_new)
        if action == "mapping":
            # a-memory takes the file from `details`, which then says nothing else of it.
            about = present(role=role, status=status, details=details if path else "")
            projects.map_file(space, record, path or details, about)
            return result
        outdated = superseding.find_outdated(space, replaces)
        superseding.retire(space, outdated)
        saved = projects.add_decision(space, record, decision, present(reason=details, outcome=outcome))
        return result | {"decision_id": saved.id} | superseding.follow(ctx.space(None), saved, outdated)
    record = projects.find_project(space, name)
    if action == "recall":
        return projects.recall(space, record)
    if action == "audit":
        return {"title": record.key, "audit_report": projects.audit(space, record)}
    if action == "archive":
        projects.revise(space, record, "", {"status": sources.ARCHIVED})
        return {"status": "archived", "title": record.key, "id": record.id}
    projects.revise(space, record, details, fields)
    return {"status": "saved", "title": record.key, "id": record.id}


@tool(
    PRIMITIVES,
    effect={event: READ if event in _READING_EVENTS else WRITE for event in get_args(Event)},
    selector="event",
)
def memory_hook(ctx: Context, event: Event, payload: dict[str, Any] | None = None, layer: Layer = "user") -> Result:
    """Report a client event, to auto-save or get context. payload: {text, sender}, {summary} or {state}.

    The message events take `text`, and optionally `sender` and `importance`; text of importance 0.5 or more is saved.
    `session_ended` takes `summary`, and optionally `session_id` and `topics`. The state events take `state`. The two
    that return context take `budget`.
    """
    return {"results": [{"event": event, **hooks.handle(ctx, ctx.space(layer), event, payload)}]}


@tool(PRIMITIVES, effect=READ)
def wake_up(ctx: Context, budget: Positive = 2000, layer: Layer = "user") -> Result:
    """Call first in a session: recap, instructions and key facts within a token budget.

    The text comes once, in `markdown`; `recap` and `inject` give the label, record ids and size of each of its blocks.
    """
    packer, recap_blocks = sources.pack_wake_up(ctx.space(layer), budget)
    outlines = [block.outline() for block in packer.blocks]
    sizes = {"budget": budget, "used_tokens": estimate(packer.markdown), **packer.report()}
    blocks = {"recap": outlines[:recap_blocks], "inject": outlines[recap_blocks:]}
    return {"markdown": packer.markdown, **blocks, **sizes, **present(same_project=join_notice(ctx.transaction))}
