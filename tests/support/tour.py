"""One call of every action of every built-in tool, in an order in which each succeeds. The sweeps replay it."""

from sqlalchemy import select

from slots.store import tables

SECRET = "heliotrope"
"""In every stored text of the tour, and in no key, name or query."""


def tour(call, *, admin=True):
    text = f"deploy the {SECRET} service"
    call("think", text=f"I decided to {text}", kind="decision")
    call("think", text=f"notes on how to {text}", wiki_title="Deploy notes", wiki_type="decision_log")
    call("evolve", instruction=f"Always {text} slowly")
    for action, more in [
        ("init", {"details": text}),
        ("update", {"status": "going"}),
        ("decision", {"decision": text, "details": text}),
        ("mapping", {"path": "src/app.py", "role": text}),
        ("recall", {}),
        ("audit", {}),
        ("archive", {}),
    ]:
        call("project", action=action, name="atlas", **more)
    call("project", action="list")

    fact = call("memory_remember", key="target", value=text)["entry_id"]
    call("memory_remember", key="other", value=f"never {text}")
    episode = call("memory_episode_save", summary=f"we did {text}", weight=0.9, tags=["ops"])["episode_id"]
    call("memory_episode_get", episode_id=episode)
    call("memory_save_typed", type_name="relationship", fields={"name": "Kim", "notes": text})
    call("memory_skill_promote", episode_ids=[episode], title="Deploying")
    session = call("memory_session_start")["session_id"]
    call("memory_session_end", session_id=session, summary=text, topics=["ops"], state_deltas={"a": text})

    rule = call("memory_watch", action="add", name="w", trigger="new_message", action_kind="save_fact")["id"]
    for event in ("new_message", "on_turn_end", "auto_save_candidate"):
        call("memory_hook", event=event, payload={"text": f"{event}: someone said {SECRET}", "session_id": event})
    call("memory_hook", event="session_ended", payload={"summary": text})
    for event in ("state_entered", "state_exited"):
        call("memory_hook", event=event, payload={"state": "focus", "text": text})
    for event in ("session_started", "post_context_compression", "context_threshold", "memory_pressure"):
        call("memory_hook", event=event)
    call("memory_hook", event="post_session_diff")
    call("memory_watch", action="list")
    call("memory_watch", action="disable", rule_id=rule)
    call("memory_watch", action="delete", rule_id=rule)

    node = call("memory_graph_add", content=text, tags=["ops"])["node_id"]
    call("memory_graph_add", content=f"Kim {SECRET}", node_type="person", relates_to=node)
    call("memory_graph_add", action="causal", content=text, outcome=f"{SECRET} went live")
    call("memory_graph_query", tag="ops")
    call("memory_graph_edges", node_id=node, direction="both")

    page = call("wiki_add", title="Runbook", content=f"{text} [[Deploy notes]] [[target]]")["path"]
    call("wiki_link", action="add", from_path=page, to_path="Deploy notes")
    call("wiki_link", action="list", from_path=page)
    call("wiki_read", path=page)
    call("wiki_query", path=page)

    call("memory_quality", action="feedback", entry_id=fact)
    call("memory_fact_blame", entry_id=fact)
    call("memory_fact_blame", key="target")
    change = call("memory_history", action="list", key="target")["rows"][0]["id"]
    call("memory_history", action="get", history_id=change)
    call("memory_history", action="snapshot_create", name="before")
    call("memory_history", action="rollback", history_id=change)
    call("memory_history", action="snapshot_list")
    call("memory_history", action="snapshot_restore", name="before")
    call("memory_history", action="snapshot_create", name="spare")
    call("memory_history", action="snapshot_delete", name="spare")
    call("memory_reflect", action="write")
    call("memory_standing", action="save", name="q", spec_json='{"key_like":"t"}')
    call("memory_procedure", action="save", name="q", steps=[text])
    call("memory_procedure", action="use", name="q", learned=text)
    for tool, reading in (("memory_standing", "run"), ("memory_procedure", "get")):
        for action in ("list", reading, "delete"):
            call(tool, action=action, name="q")
    call("memory_counterfactual", action="save", anchor="launch", premise=text, projection=text)

    call("memory_scratchpad", action="write", key="next", content=text)
    call("memory_scratchpad", action="read", key="next")
    for action in ("save", "list", "pop"):
        call("memory_stash", action=action, name="s")
    call("memory_scratchpad", action="promote", key="next")
    call("memory_scratchpad", action="write", key="later", content=text)
    call("memory_branch", action="create", name="b")
    call("memory_branch", action="write", name="b", key="target", value=f"{text} twice")
    for action in ("read", "diff", "list", "merge", "delete"):
        call("memory_branch", action=action, name="b")
    rule = call("memory_disclose", action="add", name="d", trigger_keywords=["deploy"], content=text)["rule_id"]
    proposal = call("memory_proposals", action="propose", payload={"key": "other", "value": text})["proposal_id"]
    call("memory_proposals", action="list")

    for tool in ("dream", "memory_recall", "memory_search", "memory_recall_protocol", "memory_get_smart_context"):
        call(tool, query="deploy")
    call("wiki_search", query="deploy")
    call("wiki_summarize", perspective="practical")
    for tool in (
        *("wake_up", "memory_recap", "memory_context", "memory_context_inject", "memory_episode_recall"),
        *("memory_episode_list", "memory_session_list", "memory_graph_nodes", "wiki_list", "wiki_reflect"),
        *("memory_query", "memory_quality", "memory_stats", "memory_diagnose", "memory_load_rules"),
        *("memory_counterfactual", "memory_report_card", "daily_brief", "memory_heal"),
    ):
        call(tool)
    call("memory_reflect", action="list")
    call("memory_steering", query="nothingfitsthis")
    call("memory_compress", text="ERROR one\nERROR one")
    call("memory_load_rules", action="reload")

    for action in ("list", "disable", "enable", "delete"):
        call("memory_disclose", action=action, rule_id=rule)
    call("memory_proposals", action="decide", proposal_id=proposal)
    call("memory_proposals", action="revert", proposal_id=proposal)
    call("memory_proposals", action="conflict", payload={"resolution": "retain", "keep": fact, "other": "other"})
    call("memory_scratchpad", action="clear", key="later")
    call("memory_stash", action="save", name="s")
    call("memory_stash", action="drop", name="s")
    if admin:
        _admin(call)
    call("wiki_delete", title=page)
    binned = call("forget", key="target")["archived_ids"]
    call("forget", scope="undo", archived_ids=binned)
    call("forget", scope="episode_ids", episode_ids=[episode])
    call("forget", scope="fuzzy", key="deploy", dry_run=True)
    call("forget", scope="recent", shadow_bin=False)
    if admin:
        call("memory_lucidity_purge")


def _admin(call):
    call("memory_saga", action="consolidate")
    transition = next(row for row in call("memory_history")["rows"] if row["operation"] == "promote")
    call("memory_proposals", action="revert_transition", transition_id=transition["id"])
    key = call("memory_api_key", action="create")["api_key"]
    call("memory_api_key", action="edit", api_key=key, settings={"expires": "30d"})
    call("memory_api_key", action="list")
    call("memory_api_key", action="revoke", api_key=key)
    call("memory_saga", action="backup")
    backup = call("memory_backup", action="now")["name"]
    for action in ("list", "status"):
        call("memory_backup", action=action)
    call("memory_backup", action="restore", backup_name=backup)
    export = call("memory_data", action="export")["path"]
    call("memory_data", action="list")
    call("memory_data", action="import", file_path=export, target_user_id="heir")
    call("memory_sync_replica")
    call("memory_cleanup")


def stored(ariel, owner=None):
    """Every row of memory, straight from the database."""
    with ariel.gateway.services.store.connection(writes=False) as connection:
        return [
            [tuple(row) for row in connection.execute(select(table).order_by(table.c.id)) if owner in (None, row.owner)]
            for table in (tables.records, tables.links, tables.changes, tables.marks)
        ]
