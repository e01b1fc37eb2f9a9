"""Slot `review`: overseeing what gets written, and what is still to do."""

from collections import Counter
from typing import Any, Literal

from slots.call import Context
from slots.declare import DESTRUCTIVE, READ, WRITE, tool
from slots.errors import ArgumentError
from slots.memory.capture import auto_save, proposals
from slots.memory.context import sources
from slots.memory.context.sources import ENABLED, PENDING
from slots.memory.context.token_budget import Packer, excerpt_item, item_of
from slots.memory.periods import DAY
from slots.memory.records.rule_toggles import rule_view, switch
from slots.memory.views import digest_view, listing
from slots.parameters import Id, Layer, Positive, Result, json_object, need
from slots.store.model import Order, Scope, Type

_LATEST_DECISIONS = 5
_BRIEF_BUDGET = 4000
_BRIEF_RECORDS = 20


@tool(
    "review",
    effect={"list": READ, "add": WRITE, "disable": WRITE, "delete": DESTRUCTIVE},
    takes={
        "list": "enabled_only?",
        "add": "name trigger action_kind predicate_json?",
        **dict.fromkeys(("disable", "delete"), "rule_id? name?"),
    },
)
def memory_watch(
    ctx: Context,
    action: Literal["list", "add", "disable", "delete"],
    name: str = "",
    trigger: str = "",
    predicate_json: str = "",
    action_kind: str = "",
    rule_id: Id = 0,
    enabled_only: bool = False,
    layer: Layer = "user",
) -> Result:
    """Manage auto-capture rules. trigger: a memory_hook event; predicate_json: keywords, sender, min_importance;
    action_kind: save_episode, save_fact or propose.

    For example predicate_json='{"keywords":["deploy"]}'. Adding a name again replaces the rule and enables it.
    """
    space = ctx.space(layer)
    if action == "list":
        matched = space.history.find(Type.WATCH, operations=[auto_save.MATCHED], since=space.now - DAY)
        matches = Counter(change.record_id for change in matched)
        rules = space.find(Type.WATCH, kind=ENABLED if enabled_only else None, order=Order.OLDEST)
        return listing("rules", [rule_view(rule) | rule.data | {"hits_24h": matches[rule.id]} for rule in rules])
    if action != "add":
        return switch(space, Type.WATCH, action, rule_id, name)
    need(name=name, trigger=trigger, action_kind=action_kind)
    _one_of("trigger", trigger, auto_save.WATCHED_EVENTS)
    _one_of("action_kind", action_kind, auto_save.WATCH_ACTIONS)
    condition = auto_save.Condition.read(
        "predicate_json", json_object("predicate_json", predicate_json.strip() or "{}")
    )
    data = {"trigger": trigger, "predicate": condition.model_dump(exclude_defaults=True), "action_kind": action_kind}
    return {"status": "saved", "id": space.put(Type.WATCH, name, kind=ENABLED, data=data).id}


@tool(
    "review",
    effect={
        "list": READ,
        "propose": WRITE,
        "decide": WRITE,
        "revert": DESTRUCTIVE,
        "revert_transition": DESTRUCTIVE,
        "conflict": DESTRUCTIVE,
    },
    takes={
        "list": "status? limit?",
        "propose": "payload kind?",
        "decide": "proposal_id approve?",
        "revert": "proposal_id",
        "revert_transition": "transition_id",
        "conflict": "payload proposal_id?",
    },
)
def memory_proposals(
    ctx: Context,
    action: Literal["list", "propose", "decide", "revert", "revert_transition", "conflict"],
    proposal_id: Id = 0,
    approve: bool = True,
    transition_id: Id = 0,
    kind: Literal["", "core_write", "wiki_write"] = "",
    payload: dict[str, Any] | None = None,
    status: str = "pending",
    limit: Positive = 20,
    layer: Layer = "user",
) -> Result:
    """Queue writes for approval, then decide or revert. payload: {key, value} or {title, content}; for conflict {keep,
    other, resolution: supersede|retain|annotate, note}.

    `status` is pending, applied, rejected, reverted or all. `conflict` settles the facts `keep` and `other` (keys or
    ids), or a pending `proposal_id` against the fact that it would overwrite. `revert_transition` undoes one promotion
    of an episode to a fact.
    """
    space = ctx.space(layer)
    match action:
        case "list":
            status = {"approved": proposals.APPLIED, "": "all"}.get(status, status)
            _one_of("status", status, (*proposals.STATUSES, "all"))
            found = space.find(Type.PROPOSAL, scope=Scope.LIVE, kind=None if status == "all" else status, limit=limit)
            return listing("proposals", [proposals.view(proposal, space.now) for proposal in found])
        case "propose":
            need(payload=payload)
            inferred = proposals.WIKI_WRITE if "title" in (payload or {}) else proposals.CORE_WRITE
            return {"status": PENDING, "proposal_id": proposals.propose(space, kind or inferred, payload).id}
        case "decide":
            need(proposal_id=proposal_id)
            proposal = proposals.find_proposal(space, proposal_id, PENDING)
            if not approve:
                space.update(proposal, operation=proposals.REJECTED, kind=proposals.REJECTED)
                return {"status": proposals.REJECTED, "proposal_id": proposal_id}
            written = proposals.apply(space, proposal)
            return {
                "status": proposals.APPLIED,
                "proposal_id": proposal_id,
                "id": written.id,
                "result_ref": written.key,
            }
        case "revert":
            need(proposal_id=proposal_id)
            restored = proposals.revert(space, proposals.find_proposal(space, proposal_id, proposals.APPLIED))
            return {"status": proposals.REVERTED, "proposal_id": proposal_id, "restored": len(restored)}
        case "revert_transition":
            need(transition_id=transition_id)
            return {"status": proposals.REVERTED, "id": proposals.revert_transition(space, transition_id).id}
        case "conflict":
            return proposals.settle_conflict(space, proposal_id, payload)


@tool("review", effect=READ)
def memory_report_card(ctx: Context, period_hours: Positive = 24, layer: Layer = "user") -> Result:
    """Count recent proposals by outcome, automatic saves and unsaved messages."""
    space = ctx.space(layer)
    since = space.now - 3600 * period_hours
    steps = space.history.find(Type.PROPOSAL, since=since, operations=["propose", *proposals.STATUSES])
    last_steps = {step.record_id: step for step in reversed(steps)}
    outcomes = Counter(step.after["kind"] for step in last_steps.values() if step.after)
    decisions = [
        {
            "proposal_id": step.record_id,
            "status": step.operation,
            "target": step.after["title"],
            "decided_at": step.time,
        }
        for step in steps
        if step.after and step.operation != "propose"
    ]
    created = sum(step.operation == "propose" for step in steps)
    counts = {"created": created} | {status: outcomes[status] for status in proposals.STATUSES}
    return {
        "period_hours": period_hours,
        "proposals": counts | {"latest_decisions": decisions[:_LATEST_DECISIONS]},
        "auto_save": {"saved": space.history.count(auto_save.AUTO_SAVE, since)},
        "gaps": {"not_saved": space.history.count(auto_save.NOT_SAVED, since)},
    }


@tool("review", effect=READ)
def daily_brief(ctx: Context, days: Positive = 1, layer: Layer = "user") -> Result:
    """Get open todos, recent activity and next steps.

    Use it to plan the day: what to do today or next. A fact whose key or value starts with "todo" is listed until it is
    forgotten, or `think` replaces it. A long text comes as an excerpt, with its id.
    """
    space = ctx.space(layer)
    since = space.now - days * DAY
    todos = sources.todos(space)
    happened = sources.latest_episodes(space, _BRIEF_RECORDS, **sources.since(space, since))
    for type in (Type.FACT, Type.PAGE):
        happened += space.find(type, limit=_BRIEF_RECORDS, **sources.since(space, since))
    recent = [record for record in happened if record not in todos]
    sessions = space.own().find(Type.SESSION, kind=sources.OPEN, limit=_BRIEF_RECORDS)
    steps = [item_of(session, f"Close session {session.key}") for session in sessions]
    steps += [
        item_of(waiting, f"Decide on the write to {waiting.title}") for waiting in sources.waiting_proposals(space)
    ]
    packer = Packer(space, _BRIEF_BUDGET)
    packer.pack("todos", map(excerpt_item, todos))
    packer.pack("next_steps", steps)
    packer.pack("recent", map(excerpt_item, recent))
    return {
        "summary": packer.markdown,
        "pending": [digest_view(todo) for todo in todos],
        "recent": [digest_view(record) for record in recent],
        "suggested": [*(f"Do {todo.key}" for todo in todos), *(step.text for step in steps)],
        **packer.report(),
    }


def _one_of(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ArgumentError(f"`{name}` should be one of: {', '.join(choices)}.")
