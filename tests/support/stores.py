"""Looking at a whole store, and filling one."""

import subprocess
from contextlib import closing

from sqlalchemy import select

from slots.common.progress import unwatched
from slots.options import Options
from slots.store import upgrading
from slots.store.database import Store
from slots.store.engines.sqlite_files import SavedCopy
from slots.store.tables import from_json, logins
from slots.store.transfer.copying import MEMORY, Side, copy


def opened(data_dir, database_url=None):
    return closing(Store(Options(data_dir, database_url)))


def store_of(ariel):
    """A second handle on an in-process gateway's store."""
    return opened(ariel.data_dir, ariel.gateway.config.options.database_url)


def load_unmigrated(backup, data_dir, database_url=None):
    """Make a store in a backup's own format, with its rows."""
    with (
        opened(data_dir, database_url) as store,
        store.backend.writing(None) as connection,
        closing(SavedCopy(backup)) as saved,
        saved.reading() as reading,
    ):
        source = Side(saved, reading, upgrading.version_of(reading))
        upgrading.upgrade(connection, source.version)
        copy(source, Side(store.backend, connection, source.version), source.memory, unwatched, index=False)


def add_login(store, owner, server, value):
    with store.connection(writes=True) as connection:
        connection.execute(logins.insert().values(owner=owner, server=server, name="login", value=value))


def rows(store):
    """Every row of memory, ids and owners included."""
    with store.connection(writes=False) as connection:
        return {name: connection.execute(select(t).order_by(t.c.id)).all() for name, t, _ in MEMORY}


def memory(store, owner):
    """One owner's memory and history in order, with uids for ids, so that two owners or stores can be compared."""
    tables = {name: [row._asdict() for row in found if row.owner == owner] for name, found in rows(store).items()}
    uids = {row["id"]: row["uid"] for row in tables["records"]}
    for row in (row for table in tables.values() for row in table):
        del row["id"], row["owner"]
        row.pop("anchor", None), row.pop("start", None)  # a mark's anchor depends on which others there are
        row.update({name: uids.get(row[name]) for name in ("origin_id", "target_id", "record_id") if name in row})
        row.update({name: from_json(row[name], dict) for name in ("before", "after", "data") if name in row})
    tables["marks"].sort(key=lambda mark: (mark["subject"], mark["digest"], mark["uid"], mark["own"]))
    return tables


def files_holding(ariel, text):
    """The SQLite store's files that have the text in any byte.

    Another process reads them: closing a handle on a database would drop this process's locks on it.
    """
    paths = [str(path) for path in ariel.data_dir.glob("ariel.db*")]
    search = ["grep", "--files-with-matches", "--text", "--fixed-strings", "--ignore-case", "--", text, *paths]
    return subprocess.run(search, capture_output=True, text=True, check=False).stdout.splitlines() if paths else []


def values(ariel, **filters):
    """The visible facts, by key."""
    (found,) = (value for value in ariel("memory_query", limit=1000, **filters).values() if isinstance(value, list))
    return {fact["key"]: fact["value"] for fact in found}


def found(ariel, query, **more):
    """The text of each fact and episode that a search finds."""
    return [hit.get("value") or hit["summary"] for hit in ariel("memory_recall", query=query, **more)["results"]]


def episodes(ariel, **more):
    return [episode["summary"] for episode in ariel("memory_episode_list", limit=1000, **more)["episodes"]]


def write_every_type(ariel):
    """Use the tools to leave a record of each type, in each visibility, with links, history and a bin entry."""
    ariel("memory_remember", key="database", value="We keep orders in MySQL")
    ariel("memory_remember", key="database", value="We keep orders in PostgreSQL", importance=0.9)
    for visibility in ("pinned", "private", "hidden"):
        ariel("memory_remember", key=visibility, value=f"A {visibility} walrus", visibility=visibility)
    ariel("memory_remember", key="trial", value="The trial runs for a century", ttl_minutes=52_560_000)
    ariel("memory_remember", key="binned", value="A binned walrus")
    ariel("forget", key="binned", scope="exact")
    ariel("memory_remember", key="style", value="Answer briefly", layer="agent")
    ariel("memory_episode_save", summary="Deployed the café service to 東京", tags=["ops"], weight=0.8)
    ariel("memory_session_end", session_id=ariel("memory_session_start")["session_id"], summary="Planned the launch")
    ariel("wiki_add", title="Rollback", content="Revert the last release.")
    ariel("wiki_add", title="Runbook", content="Restart the gateway, or see [[Rollback]].")
    for number in range(3):
        ariel("think", text=f"Entry {number}. " + "Quiet night. " * 20, wiki_title="Log")
    ariel("memory_graph_add", action="causal", content="Added caching", outcome="Latency fell", relation="led_to")
    ariel("project", action="init", name="launch", details="The spring launch")
    ariel("project", action="decision", name="launch", decision="Ship in April", details="Before the fair")
    ariel("project", action="mapping", name="launch", path="docs/plan.md", role="schedule")
    ariel("memory_procedure", action="save", name="release", steps=["tag", "build"])
    ariel("memory_counterfactual", action="save", anchor="database", premise="Kept MySQL", projection="Slower")
    ariel("memory_reflect", action="write")
    ariel("memory_remember", key="locker", value="Behind the yak")
    ariel("memory_history", action="snapshot_create", name="monday")
    ariel("memory_remember", key="locker", value="Behind the yak", visibility="private")
    ariel("forget", key="locker")
    ariel("memory_branch", action="create", name="trial")
    ariel("memory_branch", action="write", name="trial", key="queue", value="Try a queue")
    ariel("memory_scratchpad", action="write", key="aside", content="For later")
    ariel("memory_stash", action="save", name="later")
    ariel("memory_scratchpad", action="write", key="next", content="Write the announcement")
    ariel("memory_hook", event="new_message", payload={"text": "Good morning"})
    ariel("memory_standing", action="save", name="weighty", spec_json='{"importance_min": 0.8}')
    ariel("memory_proposals", action="propose", kind="core_write", payload={"key": "editor", "value": "vim"})
    rule = {"trigger": "new_message", "predicate_json": '{"keywords": ["outage"]}', "action_kind": "save_episode"}
    ariel("memory_watch", action="add", name="outages", **rule)
    ariel("memory_disclose", action="add", name="billing", trigger_keywords=["invoice"], content="Ask accounts first")
