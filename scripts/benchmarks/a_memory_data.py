"""Invented data for a real a-memory, stored through its tools, and the questions to ask of it afterwards."""

USERS = ("ann", "bob")
WITHHELD = ("word privheron", "band hidheron", "code expheron", "was goneheron", "called goneepisode", "word oldsecret")
"""With the user's name after it, each is part of a text that no search or context may show."""


def store_for(user, call):
    """`call(tool, **arguments)` acts as the user."""
    call("memory_remember", key="city", value=f"{user} lived in Porto")
    call("memory_remember", key="city", value=f"{user} lives in Zürich", importance=0.9)
    call("memory_remember", key="editor", value=f"{user} edits with Helix", visibility="pinned")
    call("memory_remember", key="tone", value=f"Answer {user} briefly", layer="agent")
    call("memory_remember", key="trial", value=f"The trial of {user} runs for a year", ttl_minutes=525_600)
    call("memory_remember", key="door", value=f"door word oldsecret{user}", visibility="private")
    call("memory_remember", key="door", value=f"door word privheron{user}", visibility="private")
    call("memory_remember", key="salary", value=f"salary band hidheron{user}", visibility="hidden")
    call("memory_remember", key="guest", value=f"guest code expheron{user}", ttl_minutes=1)
    call("memory_remember", key="old_phone", value=f"phone was goneheron{user}")
    call("memory_history", action="snapshot_create", name="monday")
    call("memory_branch", action="create", name="whatif")
    call("memory_branch", action="write", name="whatif", key="queue", value=f"{user} tries branchkafka")
    call("memory_branch", action="write", name="whatif", key="city", value=f"{user} moves to branchoslo")
    call("forget", key="old_phone")
    call("memory_save_typed", type_name="decision", fields={"decision": f"{user} picks tiles", "rationale": "speed"})
    call("think", text=f"{user} prefers oolong tea", kind="preference")
    call("think", text=f"{user} repaired the greenhouse thermostat")
    call("evolve", instruction=f"Always greet {user} by name")
    call("memory_episode_save", summary=f"{user} deployed the café service to 東京", weight=0.8, tags=["ops"])
    doomed = call("memory_episode_save", summary=f"a slip called goneepisode{user}")["episode_id"]
    call("forget", scope="episode_ids", episode_ids=[doomed])
    session = call("memory_session_start")["session_id"]
    call("memory_session_end", session_id=session, summary=f"{user} planned the launch", topics=["launch"])
    call("memory_session_start")
    person = call("memory_graph_add", content=f"Marta, colleague of {user}", node_type="person", tags=["team"])
    call("memory_graph_add", content=f"Acme of {user}", node_type="organization")
    claim = {
        "content": f"{user} says Marta owns billing",
        "relation": "knows",
        "source": "chat",
        "confidence": 0.7,
    }
    call("memory_graph_add", relates_to=person["node_id"], **claim)
    call("memory_graph_add", action="causal", content=f"{user} added caching", outcome=f"Latency of {user} fell")
    call("memory_scratchpad", action="write", key="aside", content=f"{user} keeps this for later")
    call("memory_stash", action="save", name="later")
    call("memory_scratchpad", action="write", key="next", content=f"{user} writes the announcement")
    call("memory_procedure", action="save", name="release", steps=["tag it", f"tell {user}"], notes="on weekdays")
    call("memory_procedure", action="use", name="release", success=True, learned="check the changelog")
    call("memory_disclose", action="add", name="billing", trigger_keywords=["invoice"], content=f"Ask {user}")
    call("memory_reflect", action="write")
    call("memory_proposals", action="propose", kind="core_write", payload={"key": "shell", "value": f"{user}: fish"})
    call("memory_hook", event="new_message", payload={"text": f"Remember: we decided that {user} owns the roadmap"})


def store_shared(call):
    """What has no owner there."""
    call("wiki_add", title="Rollback: v2/notes?", content="Revert the last release.", wiki_type="work_notes")
    body = "Restart the gateway.\n\nSee [[Glossary]]."
    call("wiki_add", title="Glossary", content="A tenant is a paying team.", wiki_type="work_notes", tags=["terms"])
    call("wiki_add", title="Runbook", content=body, wiki_type="work_notes")
    call("wiki_add", title="Draft", content="An abandoned page", wiki_type="work_notes")
    paths = {page["title"]: page["path"] for page in call("wiki_list")["pages"]}
    call(
        "wiki_link", action="add", from_path=paths["Runbook"], to_path=paths["Rollback: v2/notes?"], link_type="revises"
    )
    call("wiki_delete", title=paths["Draft"])  # given a title, it deletes nothing
    call("think", text="Slept badly, shipped anyway", wiki_type="diary", wiki_title="Tuesday")
    call("project", action="init", name="atlas", details="A map server")
    call("project", action="decision", name="atlas", decision="Use vector tiles", details="Small", outcome="ok")
    call("project", action="mapping", name="atlas", details="src/app.py", role="entry point", status="done")
    call("project", action="decision", name="orphan", decision="Decided before any init")
    call("project", action="init", name="retired", details="An old crawler")
    call("project", action="archive", name="retired")
    call("memory_standing", action="save", name="weighty", spec_json='{"importance_min": 0.8}')
    rule = {"trigger": "new_message", "predicate_json": '{"keywords": ["outage"]}', "action_kind": "save_episode"}
    call("memory_watch", action="add", name="outages", **rule)


def questions_for(user):
    """Each is a tool, its arguments, and the texts whose presence in its answer is compared."""
    facts = ["lives in Zürich", "lived in Porto", "edits with Helix", "runs for a year", "picks tiles", "oolong"]
    episodes = ["greenhouse thermostat", "café service to 東京"]
    nodes = ["Marta, colleague", "Acme of", "Marta owns billing", "added caching", "Latency of"]
    return [
        ("memory_recall", {"query": "Zürich"}, ["lives in Zürich", "Porto", "branchoslo"]),
        ("memory_recall", {"query": "oolong"}, ["prefers oolong tea"]),
        ("memory_recall", {"query": "thermostat"}, episodes[:1]),
        ("memory_recall", {"query": "briefly", "layer": "agent"}, ["briefly"]),
        ("memory_recall", {"query": "Helix"}, ["edits with Helix"]),
        ("memory_recall", {"query": "branchkafka"}, ["tries branchkafka"]),
        ("memory_query", {}, [*facts, "branchkafka", "briefly"]),
        ("memory_query", {"importance_min": 0.8}, facts),
        ("memory_query", {"layer": "agent"}, [*facts, "briefly", "Always greet"]),
        ("memory_fact_blame", {"key": "city"}, facts[:1]),
        ("memory_history", {"action": "list", "key": "city"}, facts[:2]),
        ("memory_history", {"action": "snapshot_list"}, ["monday"]),
        ("memory_branch", {"action": "list"}, ["whatif"]),
        ("memory_branch", {"action": "read", "name": "whatif"}, [*facts, "branchkafka", "branchoslo"]),
        ("memory_episode_list", {}, episodes),
        ("memory_episode_recall", {"tag": "ops"}, episodes),
        ("memory_session_list", {}, ["planned the launch", f"sess_{user}"]),
        ("memory_graph_nodes", {}, nodes),
        ("memory_graph_query", {"tag": "team"}, nodes),
        ("memory_graph_query", {"node_type": "organization"}, nodes),
        ("memory_graph_edges", {}, ["knows", "led_to"]),
        ("memory_scratchpad", {"action": "read"}, ["writes the announcement", "for later"]),
        ("memory_stash", {"action": "list"}, ["later"]),
        ("memory_procedure", {"action": "get", "name": "release"}, ["tag it", "on weekdays", "check the changelog"]),
        ("memory_disclose", {"action": "list"}, ["invoice", f"Ask {user}"]),
        ("memory_reflect", {"action": "list"}, ["episodes captured"]),
        ("memory_proposals", {"action": "list"}, ["shell", "fish"]),
    ]


SHARED_QUESTIONS = [
    ("wiki_list", {}, ["Rollback: v2/notes?", "Glossary", "Runbook", "Draft", "Tuesday", "atlas", "retired"]),
    ("wiki_search", {"query": "tenant"}, ["Glossary", "Rollback"]),
    ("wiki_search", {"query": "abandoned"}, ["Draft"]),
    ("project", {"action": "recall", "name": "atlas"}, ["A map server", "vector tiles", "Small", "src/app.py"]),
    ("project", {"action": "recall", "name": "orphan"}, ["before any init"]),
    ("memory_standing", {"action": "list"}, ["weighty"]),
    ("memory_watch", {"action": "list"}, ["outages", "save_episode"]),
]
