"""Slot `admin`: operating the store. Store modules are imported on use, so that listing tools loads no SQL."""

from collections import Counter
from typing import Any, Literal

from slots.call import WIPE_PENDING, Context
from slots.declare import DESTRUCTIVE, READ, WRITE, tool
from slots.errors import ArgumentError, ToolError
from slots.memory.views import present
from slots.parameters import Count, Positive, Result, need
from slots.store.model import LONGEST_OWNER, Order, Type, is_owner_name
from slots.store.transfer import files

_HOUR, _DAY = 3600, 86_400
_CONSOLIDATED_FROM = 0.7


@tool(
    "admin",
    effect={"list": READ, "create": WRITE, "edit": DESTRUCTIVE, "revoke": DESTRUCTIVE},
    takes={
        "create": "label? settings? target_user_id?",
        "edit": "api_key label? settings?",
        "revoke": "api_key? target_user_id?",
    },
)
def memory_api_key(
    ctx: Context,
    action: Literal["list", "create", "edit", "revoke"] = "list",
    label: str = "",
    api_key: str = "",
    settings: dict[str, Any] | None = None,
    target_user_id: str = "",
) -> Result:
    """Create an HTTP key for user_id (shown once), list all keys, edit or revoke api_key (a key or its id), or revoke
    all keys of target_user_id. settings: {expires, expose, profile, meta, detail, read_only, project, clear}.

    `expires` is a span such as 90d, a date, or never. `expose` or `profile`, `meta`, `detail` and `read_only` narrow
    the server's surface. `edit` changes only what is named; `clear` lists what to take off the key: `label`, any
    setting, or `surface` for all five. Revoking by `target_user_id` also deletes that user's upstream logins.
    Only `ariel keys` makes or edits an operator's key.
    """
    from slots.memory.key_settings import KeySettings, create_key, edit_key
    from slots.store.keys import Keys

    keys = Keys(ctx.services.store)
    if action == "list":
        return {"keys": keys.list()}
    if action == "revoke":
        if bool(api_key) == bool(target_user_id):
            raise ArgumentError("This action needs either `api_key`, or `target_user_id` for all of a user's keys.")
        if target_user_id:
            return keys.revoke_user(target_user_id, now=ctx.now)
        key = keys.revoke(api_key, now=ctx.now)
        return key | {"revoked": True, "revoked_at": key["revoked"]}
    asked = KeySettings.read("settings", (settings or {}) | present(label=label))
    if action == "edit":
        need(api_key=api_key)
    # Otherwise an operator's key could outlive its expiry, or widen its own surface.
    if asked.operator or (action == "edit" and keys.get(api_key).operator):
        raise ArgumentError("Only `ariel keys`, on the server's machine, makes or edits an operator's key.")
    if action == "create":
        return create_key(keys, target_user_id or ctx.owner, asked, ctx.reach.catalog, ctx.now)
    return edit_key(keys, api_key, asked, ctx.reach.catalog, ctx.now)


@tool(
    "admin",
    effect={"status": READ, "now": WRITE, "list": READ, "restore": DESTRUCTIVE},
    takes={"restore": "backup_name with_erased?"},
)
def memory_backup(
    ctx: Context,
    action: Literal["status", "now", "list", "restore"] = "status",
    backup_name: str = "",
    with_erased: bool = False,
) -> Result:
    """Back up all users' memory now, list backups, or restore backup_name over everything.

    `restore` first saves a safety copy, which can itself be restored. Keys are never backed up or rolled back. A
    backup from before an erasure is refused, until `with_erased` accepts that erased text may come back.
    """
    from slots.store.transfer import backup

    folder = files.backups(ctx.options.data_dir)
    if action == "now":
        return _verified(backup.back_up(ctx.services.store, ctx.now))
    if action == "restore":
        need(backup_name=backup_name)
        try:
            return backup.restore(ctx.services.store, folder.existing(backup_name), ctx.now, with_erased=with_erased)
        except backup.ErasedSince as refusal:
            raise ToolError(f"{refusal} If the user accepts that, repeat the call with with_erased=true.") from None
    found = folder.files()
    if action == "list":
        return {"backups": [file.described() for file in found], "count": len(found)}
    newest = files.newest_backup(ctx.options.data_dir)
    totals = {"count": len(found), "bytes": sum(file.size for file in found)}
    return {"folder": str(folder.path), **totals, "newest": newest.described() if newest else None}


@tool("admin", effect=DESTRUCTIVE)
def memory_cleanup(ctx: Context, retention_days: Count = 30, all_users: bool = False) -> Result:
    """Remove expired facts and duplicate episodes, and bin entries, settled proposals and backups past retention.

    It cleans this project of `user_id` and what holds everywhere, or with `all_users` all projects of everyone. The
    newest backup always stays. A duplicate has the same text, tags and weight as an episode up to an hour before it,
    and goes to the bin. Each user is cleaned in a transaction of their own.
    """
    from slots.memory.cleanup import clean

    store = ctx.services.store
    before = ctx.now - retention_days * _DAY
    removed: Counter[str] = Counter()
    owners = {ctx.owner}
    if all_users:
        owners.update(store.owners())
    for owner in owners:
        with store.transaction(
            owner, ctx.actor, True, ctx.services.clock, project=ctx.project, wipe=False
        ) as transaction:
            space = transaction.whole() if all_users else transaction.space(None)
            removed.update(clean(space, transaction.now - retention_days * _DAY))
    wiped = store.wiper.wipe()
    result: Result = {**removed, "backup_cleanup": len(files.prune_backups(ctx.options.data_dir, before))}
    if not wiped:
        result["wipe_pending"] = WIPE_PENDING
    return result


@tool(
    "admin",
    effect={"list": READ, "export": WRITE, "import": WRITE},
    takes={"export": "file_path? target_user_id?", "import": "file_path target_user_id?"},
)
def memory_data(
    ctx: Context, action: Literal["list", "export", "import"] = "list", file_path: str = "", target_user_id: str = ""
) -> Result:
    """Export one user's memory to a file, list exports, or merge file_path into target_user_id.

    `file_path` is a name in the exports folder; `export` makes one up if it is empty. `target_user_id` defaults to
    `user_id`. An import is all or nothing, and the newer of two values wins.
    """
    from slots.store.transfer.export_format import read_export
    from slots.store.transfer.exporting import export, owner_of
    from slots.store.transfer.importing import import_export

    folder = files.exports(ctx.options.data_dir)
    if action == "list":
        found = [file.described() | {"user_id": owner_of(file.path)} for file in folder.files()]
        return {"exports": found, "count": len(found)}
    if target_user_id:
        if not is_owner_name(target_user_id):
            raise ArgumentError(f"For `target_user_id`, use 1 to {LONGEST_OWNER} printable characters.")
        ctx.owner = target_user_id
    if action == "export":
        path = folder.named(file_path) if file_path.strip() else folder.fresh(ctx.owner, ctx.now)
        # It writes a file but no memory, so the owner's writers need not wait for it.
        with ctx.services.store.transaction(ctx.owner, ctx.actor, False, ctx.services.clock) as transaction:
            return export(transaction, path)
    need(file_path=file_path)
    document = read_export(folder.existing(file_path), ctx.options.max_import_bytes)
    return import_export(ctx.services.store, ctx.transaction, document)


@tool("admin", effect=DESTRUCTIVE)
def memory_lucidity_purge(ctx: Context, hours: Positive = 24) -> Result:
    """Permanently erase what a user wrote in the last hours, here or for everywhere, history included.

    Older records changed in that time get their earlier state back. `may_remain_in` lists the backups, exports and
    replica made since, which are left as they are. `other_projects` counts the changes of that time that stay there.
    """
    from slots.store.privacy.purging import purge_since
    from slots.store.transfer.exporting import copies_since, familiar_counts

    space = ctx.space(None)
    since = space.now - hours * _HOUR
    erased = purge_since(space, since)
    elsewhere = space.other_projects().history.find(since=since)
    copies = copies_since(ctx.options.data_dir, ctx.owner, since)
    return {
        **familiar_counts(erased),
        "graph_nodes": erased[Type.NODE],
        "erased": {str(name): count for name, count in erased.items() if count and name != "reverted"},
        "reverted": erased["reverted"],
        "may_remain_in": [path for paths in copies.values() for path in paths],
        **present(other_projects=Counter(space.transaction.projects.name_of(it.project) for it in elsewhere)),
    }


@tool("admin", effect={"consolidate": WRITE, "backup": WRITE})
def memory_saga(ctx: Context, action: Literal["consolidate", "backup"] = "consolidate") -> Result:
    """Run a job fully or not at all: consolidate turns episodes of weight 0.7+ into facts; backup verifies a copy.

    Each episode is promoted once. memory_proposals `revert_transition` takes a `transition_id` and undoes one.
    """
    from slots.memory.facts.promotion import promote_episode, promoted_ids
    from slots.store.transfer.backup import back_up

    if action == "backup":
        made = _verified(back_up(ctx.services.store, ctx.now))
        return _saga(made["name"], made, copy=made["records"], verify=made["records"])
    space = ctx.space(None)
    done = promoted_ids(space)
    weighty = space.find(Type.EPISODE, order=Order.OLDEST, min_importance=_CONSOLIDATED_FROM)
    transitions = []
    for episode in weighty:
        if episode.id not in done:
            fact, transition_id = promote_episode(space, episode)
            ids = {"transition_id": transition_id, "episode_id": episode.id, "fact_id": fact.id}
            transitions.append({**ids, "key": fact.key, "layer": fact.layer})
    result = {"promoted": len(transitions), "transitions": transitions}
    return _saga(space.transaction.batch, result, select=len(weighty), promote=len(transitions))


@tool("admin", effect=WRITE)
def memory_sync_replica(ctx: Context) -> Result:
    """Refresh a read-only copy of all memory.

    Read it with `ariel serve --read-only --data-dir` and the returned `data_dir`. It holds no keys.
    """
    from slots.store.transfer.backup import refresh_replica

    now = ctx.now
    copy = refresh_replica(ctx.services.store, now)
    place = {"path": copy["path"], "data_dir": str(files.replicas(ctx.options.data_dir).path)}
    return {"synced": True, "ready": True, "synced_at": now, **place, "records": copy["records"]}


def _verified(made: Result) -> Result:
    return made | {"verified": True}


def _saga(saga_id: str, result: Result, **records_by_step: int) -> Result:
    steps = [{"step": step, "status": "completed", "records": count} for step, count in records_by_step.items()]
    return {"status": "completed", "saga_id": saga_id, "steps": steps, "result": result}
