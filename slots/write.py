"""Slot `write`: storing facts and rules, and setting them aside."""

from hashlib import sha256
from typing import Annotated, Any, Literal, get_args

from slots.call import Context
from slots.declare import DESTRUCTIVE, READ, WRITE, tool
from slots.errors import ArgumentError
from slots.memory.context.sources import ENABLED
from slots.memory.facts import branches, saving
from slots.memory.facts.saving import save_fact
from slots.memory.records import stashes
from slots.memory.records.pages import add_to_page, save_page
from slots.memory.records.rule_toggles import rule_view, switch
from slots.memory.views import by_id, listing, named, paged, present, times
from slots.parameters import Choices, Count, Default, Id, Layer, Positive, Result, Share, Text, need
from slots.store.model import Type

Repair = Literal["remigrate", "reset_breakers", "purge_invalid_l1"]
_SKILL, _SKILL_FROM = "skill", "skill_from"
_LONGEST_NAMING = 200
_RETRY_SECONDS = 30


@tool("write", effect=WRITE)
def memory_remember(
    ctx: Context,
    key: Text,
    value: Text,
    importance: Annotated[Share | None, Default(0.5)] = None,
    visibility: Literal["", "visible", "pinned", "private", "hidden"] = "",
    ttl_minutes: Count = 0,
    session_id: str = "",
    layer: Layer = "user",
    everywhere: bool | None = None,
) -> Result:
    """Store a fact under a key; the same key again corrects it. importance: 0 to 1. everywhere: for all projects.

    Use it to save or update a preference or any lasting fact about the user. A correction keeps the id, and the
    importance and visibility unless given. `pinned` comes first in every context, `private` shows only by exact key or
    id, `hidden` only in history. After `ttl_minutes` it behaves as hidden; each write sets the lifetime anew, and 0
    is for ever.
    """
    space = ctx.space_to_write(layer, everywhere=bool(everywhere))
    earlier = space.by_key(Type.FACT, key)
    fields: dict[str, Any] = present(visibility=visibility)
    if importance is not None:
        fields["importance"] = importance
    fields["expires"] = None
    if ttl_minutes:
        fields["expires"] = space.now + 60 * ttl_minutes
        if earlier and earlier.body == value and 0 < fields["expires"] - (earlier.expires or 0) < _RETRY_SECONDS:
            del fields["expires"]  # the same call again, rather than a renewal
    if session_id and (earlier is None or earlier.body != value):
        fields["data"] = {"session_id": session_id}
    fact = save_fact(space, key, value, stated=True, **fields)
    result: Result = {"status": "created", "entry_id": fact.id}
    if earlier and earlier.id == fact.id:
        result["status"] = "unchanged" if fact.state() == earlier.state() else "updated"
    own = ctx.space(layer).by_key(Type.FACT, key) if everywhere else None
    if own and own.id != fact.id:
        result["hint"] = f"This project's own fact {own.id} has this key too, and wins here until it is forgotten."
    return result


@tool("write", effect=WRITE)
def memory_save_typed(
    ctx: Context, type_name: Annotated[str, Choices(saving.schemas)], fields: dict[str, Any], layer: Layer = "user"
) -> Result:
    """Store a structured fact. fields: decision, rationale, alternatives; or error, cause, fix, symptom; or name,
    relation, notes.

    The first field of each is required and names the fact, so saving it again corrects it.
    """
    space = ctx.space(layer)
    checked = space.cleaned({"data": saving.checked_fields(ctx.options, type_name, fields)})["data"]
    naming = " ".join(next(iter(checked.values())).split())
    if len(naming) > _LONGEST_NAMING:
        naming = f"{naming[:_LONGEST_NAMING]}#{sha256(naming.encode()).hexdigest()[:6]}"
    parts = []
    for name, given in checked.items():
        text = given if isinstance(given, str) else ", ".join(given)
        parts.append(f"{name}: {text}")
    value = "; ".join(parts)
    fact = save_fact(space, f"{type_name}:{naming}", value, stated=True, kind=type_name, tags=[type_name])
    return {"key": fact.key, "entry_id": fact.id, "type": type_name, "fields": checked}


@tool("write", effect={"list": READ, "reload": WRITE}, uses_memory=False)
def memory_load_rules(ctx: Context, action: Literal["list", "reload"] = "list") -> Result:
    """List or reload the operator's rules that boost and tag auto-saved text."""
    book = ctx.services.rules
    if action == "reload":
        ctx.require_store_wide("reload")
        book.reload()
    return listing("rules", [rule.model_dump() for rule in book.rules]) | present(warning=book.problem)


@tool(
    "write",
    effect={"save": WRITE, "list": READ},
    takes={"save": "anchor premise projection", "list": "anchor? limit? offset?"},
)
def memory_counterfactual(
    ctx: Context,
    action: Literal["save", "list"] = "list",
    anchor: str = "",
    premise: str = "",
    projection: str = "",
    layer: Layer = "user",
    limit: Positive | None = None,
    offset: Count = 0,
) -> Result:
    """Keep what-ifs apart from facts: about anchor, if premise, then projection."""
    space = ctx.space(layer)
    if action == "save":
        need(anchor=anchor, premise=premise, projection=projection)
        saved = space.add(Type.COUNTERFACTUAL, title=anchor, body=premise, data={"projection": projection})
        return {"id": saved.id, "anchor": saved.title}
    found, more = paged(space.find(Type.COUNTERFACTUAL, title=anchor or None), limit or ctx.options.max_limit, offset)
    rows = [
        {"id": record.id, "anchor": record.title, "premise": record.body, **record.data, **times(record)}
        for record in found
    ]
    return listing("counterfactuals", rows) | more


@tool(
    "write",
    effect={
        "create": WRITE,
        "write": WRITE,
        "read": READ,
        "diff": READ,
        "merge": WRITE,
        "delete": DESTRUCTIVE,
        "list": READ,
    },
    takes={
        **dict.fromkeys(("create", "diff", "delete"), "name"),
        "write": "name key value importance?",
        "read": "name key? limit? offset?",
        "merge": "name keys?",
        "list": "limit? offset?",
    },
)
def memory_branch(
    ctx: Context,
    action: Literal["create", "write", "read", "diff", "merge", "delete", "list"] = "list",
    name: str = "",
    key: str = "",
    value: str = "",
    importance: Share | None = None,
    keys: list[str] | None = None,
    base_layer: Layer = "user",
    limit: Positive | None = None,
    offset: Count = 0,
) -> Result:
    """Try fact changes on a named fork, unseen by recall: create, write (key, value), then diff and merge.

    `merge` applies what the branch changed, or just `keys`. A key changed on both sides is a conflict, and is left
    alone unless named in `keys`. `limit` and `offset` page through `read` and `list`.
    """
    space = ctx.space(base_layer)
    if action == "list":
        return branches.list_copies(space, Type.BRANCH, limit, offset)
    need(name=name)
    if action == "create":
        fork = branches.copy_facts(space, Type.BRANCH, name)
        return {"name": fork.key, "layer": base_layer, "copied": len(fork.data["facts"])}
    branch = branches.Branch(space, name)
    match action:
        case "write":
            need(key=key, value=value)
            written = branch.write(key, value, importance)
            return {"key": written.data["key"], "entry_id": written.id}
        case "read":
            facts, more = paged(branch.read(key), limit, offset)
            return listing("facts", facts) | more
        case "diff":
            return branch.diff()
        case "merge":
            if keys == []:
                raise ArgumentError("`keys` is empty. Name the keys to merge, or leave it out to merge every change.")
            return branch.merge(keys)
        case "delete":
            branch.delete()
            return {"name": branch.record.key, "deleted": True}


@tool(
    "write",
    effect={"save": WRITE, "pop": WRITE, "list": READ, "drop": DESTRUCTIVE},
    takes=dict.fromkeys(("save", "pop", "drop"), "name"),
)
def memory_stash(
    ctx: Context, action: Literal["save", "pop", "list", "drop"] = "list", name: str = "", layer: Layer = "user"
) -> Result:
    """Set scratch notes and messages aside by name to switch tasks; pop brings them back."""
    space = ctx.space(layer)
    if action == "list":
        return listing("stashes", [stashes.view(space, stash) for stash in space.find(Type.STASH)])
    if action == "save":
        need(name=name)
        return stashes.save(space, name)
    stash = named(space, Type.STASH, name)
    if action == "pop":
        return stashes.pop(space, stash)
    return stashes.drop(space, stash)


@tool("write", effect=DESTRUCTIVE)
def memory_heal(ctx: Context, actions: list[Repair] | None = None) -> Result:
    """Run repairs that memory_diagnose names, or all.

    `remigrate` updates the schema, rebuilds the search index and drops dangling links. `reset_breakers` forgets that
    the rules file or the embedding model failed. `purge_invalid_l1` drops unreadable messages and notes.
    """
    from slots.store.checks import repair

    owner = None if ctx.reach.operator else ctx.owner
    wanted = list(dict.fromkeys(actions or get_args(Repair)))
    if "remigrate" in (actions or ()):
        ctx.require_store_wide("remigrate")
    allowed = [name for name in wanted if name == "purge_invalid_l1" or ctx.may_act_store_wide]
    store = ctx.services.store
    healed = []
    for name in allowed:
        if name == "reset_breakers":
            changed = store.search.forget_failures() | ctx.services.rules.retry()
        else:
            changed = repair(store, owner, index=name == "remigrate")
        if changed:
            healed.append(name)
    return {"status": "ok", "healed": healed, "skipped": [name for name in wanted if name not in healed]}


@tool(
    "write",
    effect={"list": READ, "add": WRITE, "disable": WRITE, "enable": WRITE, "delete": DESTRUCTIVE},
    takes={
        "list": "limit?",
        "add": "trigger_keywords content name?",
        **dict.fromkeys(("disable", "enable", "delete"), "rule_id? name?"),
    },
)
def memory_disclose(
    ctx: Context,
    action: Literal["list", "add", "disable", "enable", "delete"],
    name: str = "",
    trigger_keywords: list[Text] | None = None,
    content: str = "",
    rule_id: Id = 0,
    limit: Positive = 50,
) -> Result:
    """Manage reminders that surface when a recall mentions a keyword: add (trigger_keywords, content);
    others by rule_id.

    Adding a `name` again replaces that rule.
    """
    space = ctx.space("user")
    if action == "list":
        rules = space.find(Type.DISCLOSURE, limit=limit)
        return listing(
            "rules", [rule_view(rule) | {"trigger_keywords": rule.tags, "content": rule.body} for rule in rules]
        )
    if action != "add":
        return switch(space, Type.DISCLOSURE, action, rule_id, name)
    need(trigger_keywords=trigger_keywords, content=content)
    name = name.strip() or f"reminder:{sha256(content.encode()).hexdigest()[:6]}"
    rule = space.put(Type.DISCLOSURE, name, kind=ENABLED, tags=trigger_keywords, body=content)
    return {"status": "saved", "rule_id": rule.id}


@tool("write", effect=WRITE)
def memory_skill_promote(
    ctx: Context, episode_ids: list[Id] | None = None, title: str = "", content: str = "", layer: Layer = "user"
) -> Result:
    """Make skill pages from episodes, or one from title and content."""
    space = ctx.space(layer)
    if not episode_ids:
        if not title.strip() or not content.strip():
            raise ArgumentError("Give `episode_ids`, or both `title` and `content`.")
        page = save_page(space, title, content, _SKILL)
        return {"mode": "direct", "status": "saved", "id": page.id, "title": page.title, "path": page.key}
    if content.strip():
        raise ArgumentError("Give `episode_ids` or `content`, not both: a promoted episode is its page's content.")
    promoted, skipped = [], []
    for episode_id in dict.fromkeys(episode_ids):
        episode = by_id(space, Type.EPISODE, episode_id, "memory_episode_list shows the ids")
        earlier = space.links.find([episode.id], "in", relation=_SKILL_FROM)
        if earlier:
            skipped.append({"episode_id": episode.id, "reason": "already promoted", "path": earlier[0].origin.key})
            continue
        own_title = title.strip() if len(episode_ids) == 1 else ""
        page = add_to_page(space, own_title, f"{episode.body}\n\nFrom episode {episode.id}.", _SKILL)
        space.links.add(page, episode, _SKILL_FROM)
        promoted.append({"episode_id": episode.id, "id": page.id, "title": page.title, "path": page.key})
    return {"mode": "episodes", **listing("promoted", promoted), "skipped": skipped}
