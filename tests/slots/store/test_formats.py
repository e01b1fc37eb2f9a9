"""Files that released versions wrote must stay readable. Never rewrite a sample: add a folder for a new format.

Each folder of tests/formats holds a store after `write_every_type` and one `memory_api_key create`, with the backup
and export that the tools then made of it. `1-projects` is format 1 too, with what format 2 has to convert: a project's
lists, trimmed messages, and values made private after a snapshot and a branch were taken. `2-hooks` has what the hooks
of format 2 saved. In `3`, `write_every_type` holds everywhere, and the project `acme` has records of its own.
`4` is the same with a key that expires, and a personal token under the tests' LOGIN_KEY. Its export has version 3,
since format 4 added nothing that an export holds.
"""

import asyncio
import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import text

from mcp_server.config.entry import Entry
from mcp_server.upstream.auth.own.logins import OwnLogins
from mcp_server.upstream.entries import launch_for
from slots.errors import StoreError
from slots.store import upgrading
from slots.store.checks import examine
from slots.store.engines.sqlite_files import SavedCopy
from slots.store.index.postings import INDEX_VERSION, tokens_of
from slots.store.model import Record, Type
from slots.store.privacy import fingerprints
from slots.store.transfer.copying import Meter, Side
from tests.support.own_logins import LOGIN_KEY
from tests.support.stores import add_login, found, load_unmigrated, memory, rows, store_of, values

SAMPLES = Path(__file__).parents[2] / "formats"
every_version = pytest.mark.parametrize("version", range(1, int(upgrading.CURRENT) + 1))


def place(version, name, folder):
    folder.mkdir(parents=True)
    shutil.copyfile(SAMPLES / str(version) / name, folder / name)


def assert_whole(ariel):
    assert found(ariel, "orders") == ["We keep orders in PostgreSQL"]
    assert found(ariel, "walrus") == ["A pinned walrus"]
    for query in ("deploying", "CAFE", "東京"):
        assert found(ariel, query) == ["Deployed the café service to 東京"]
    assert found(ariel, "briefly", layer="agent") == ["Answer briefly"]
    assert "concept/Runbook" in str(ariel("wiki_search", query="gateway"))
    assert "concept/Rollback" in str(ariel("wiki_query", path="concept/Runbook"))
    assert "MySQL" in str(ariel("memory_fact_blame", key="database"))
    ariel("memory_branch", action="merge", name="trial")
    assert found(ariel, "queue") == ["Try a queue"]
    ariel("memory_history", action="snapshot_restore", name="monday")
    assert found(ariel, "queue") == []
    with store_of(ariel) as store:
        assert len({record["type"] for record in memory(store, "default")["records"]} & set(Type)) >= 20
        assert [check for check in examine(store) if not check.ok] == []


@every_version
def test_a_store_opens(start, tmp_path, version):
    place(version, "ariel.db", tmp_path / "data")
    ariel = start(expose="all")
    assert_whole(ariel)
    expires = "2027-06-30T23:59:59Z" if version >= 4 else None
    assert [(key["user_id"], key["expires"]) for key in ariel("memory_api_key")["keys"]] == [("default", expires)]


@every_version
def test_a_backup_restores(ariel, version):
    place(version, "backup.db", ariel.data_dir / "backups")
    ariel("memory_backup", action="restore", backup_name="backup.db")
    assert_whole(ariel)


@every_version
def test_an_export_imports(ariel, version):
    place(version, "export.json", ariel.data_dir / "exports")
    ariel("memory_data", action="import", file_path="export.json")
    assert_whole(ariel)


def test_a_persons_login_of_format_4_opens_and_still_fits_its_entry(start, tmp_path, monkeypatch):
    place(4, "ariel.db", tmp_path / "data")
    monkeypatch.setenv("ARIEL_LOGIN_KEY", LOGIN_KEY)
    gateway = start().gateway
    login = asyncio.run(OwnLogins(gateway.config, gateway.services, is_served=False).get("default", "code"))
    entry = Entry(url="https://code.example/mcp", headers={"Authorization": "Bearer ${personal:token}"})
    launch = launch_for("code", entry, gateway.config, "default", own_login=login)
    assert (launch.headers, launch.target) == ({"Authorization": "Bearer a-walrus-token"}, login.target)


def test_an_export_still_has_the_version_and_the_sections_of_format_3(ariel):
    ariel("think", text="Kettle")
    made = json.loads(Path(ariel("memory_data", action="export")["path"]).read_text())
    sample = json.loads((SAMPLES / "3" / "export.json").read_text())
    assert (made["version"], made.keys(), made["records"][0].keys()) == (3, sample.keys(), sample["records"][0].keys())


def test_no_copy_holds_a_login_and_a_restore_leaves_them_alone(ariel):
    ariel("think", text="Kettle")
    with store_of(ariel) as store:
        add_login(store, "default", "tracker", "upstream-token")
    backup = ariel("memory_backup", action="now")["name"]
    ariel("memory_backup", action="restore", backup_name=backup)
    ariel("memory_data", action="export")
    ariel("memory_sync_replica")
    for folder in ("backups", "exports", "replica"):
        content = b"".join(path.read_bytes() for path in (ariel.data_dir / folder).iterdir())
        assert b"Kettle" in content and b"upstream-token" not in content
    assert ariel("memory_api_key", action="revoke", target_user_id="default")["logins_deleted"] == 1


@pytest.mark.parametrize("name", ["ariel.db", "backup.db", "export.json"])
def test_format_3_keeps_each_records_project(start, tmp_path, name):
    place(3, name, tmp_path / "data" / {"backup.db": "backups", "export.json": "exports"}.get(name, ""))
    acme, other = (start(expose="all", project=project) for project in ("acme", "other"))
    if name == "backup.db":
        other("memory_backup", action="restore", backup_name=name)
    elif name == "export.json":
        other("memory_data", action="import", file_path=name)
    assert found(acme, "orders") == ["Acme keeps its orders in Oracle"]
    assert found(other, "orders") == ["We keep orders in PostgreSQL"]
    assert [ariel("memory_graph_edges")["count"] for ariel in (acme, other)] == [2, 1]
    assert found(acme, "heron") == []
    acme("memory_remember", key="gate", value="a blue heron", visibility="visible")
    assert (len(found(acme, "heron")), found(other, "heron")) == (2, [])


@pytest.mark.parametrize("name", ["ariel.db", "backup.db", "export.json"])
def test_what_format_2_stores_differently_is_converted(start, tmp_path, database, name):
    if name == "ariel.db" and database:
        pytest.skip("a store of format 1 on PostgreSQL has its own test")
    place("1-projects", name, tmp_path / "data" / {"backup.db": "backups", "export.json": "exports"}.get(name, ""))
    ariel = start(expose="all", **database)
    if name == "backup.db":
        ariel("memory_backup", action="restore", backup_name=name)
    elif name == "export.json":
        assert [ariel("memory_data", action="import", file_path=name)["added"] > 0 for _ in range(2)] == [True, False]
    assert_converted(ariel)


@pytest.mark.parametrize("sample", ["1-projects", "2", "3"])
def test_an_older_postgres_store_is_migrated(start, tmp_path, postgres, sample):
    url = postgres.empty_database()
    load_unmigrated(SAMPLES / sample / "backup.db", tmp_path / "data", url)
    check = assert_converted if sample == "1-projects" else assert_whole
    check(start(expose="all", database_url=url))


def assert_converted(ariel):
    def project():
        recalled = ariel("project", action="recall", name="atlas")
        return [row["decision"] for row in recalled["decisions"]], [row.get("status") for row in recalled["artifacts"]]

    ariel.clock.advance(hours=5.5)
    assert project() == (["Serve vector tiles", "Cache in Redis"], ["done"])
    assert "They are smaller" in ariel("dream", query="vector")["summary"]
    assert ariel("wiki_read", path="Bank")["related_count"] == 1
    assert ariel("memory_report_card")["gaps"] == {"not_saved": 54}
    assert ariel("memory_history", action="snapshot_list")["snapshots"][0]["facts"] == 2
    assert "Blue heron" in str(ariel("memory_fact_blame", key="door"))
    assert ariel("memory_branch", action="read", name="trial")["facts"] == []
    ariel("memory_history", action="snapshot_restore", name="monday")
    assert values(ariel) == {} and "yak" not in ariel("memory_context")["context"]
    assert ariel("memory_diagnose")["failed"] == []
    ariel("memory_lucidity_purge", hours=1)
    assert project() == (["Serve vector tiles"], [None])


def test_a_read_only_store_of_an_older_format_says_what_to_do(start, tmp_path):
    place(1, "backup.db", tmp_path / "data")
    (tmp_path / "data" / "backup.db").rename(tmp_path / "data" / "ariel.db").chmod(0o400)
    assert "refresh it with memory_sync_replica" in start().error("wake_up")


def test_an_index_of_another_version_is_rebuilt_at_the_next_start(ariel, start, database):
    ariel("think", text="Kettle")
    with store_of(ariel) as store:
        before = rows(store)
        with store.connection(writes=True) as connection:
            store.backend.fulltext.clear(connection)
            connection.execute(text("UPDATE meta SET value = '1' WHERE name = 'index_version'"))
        assert found(ariel, "kettle") == []
        assert found(start(expose="all", **database), "kettle") == ["Kettle"]
        assert rows(store) == before


def test_stored_tokens_and_fingerprints_are_what_their_versions_promise():
    """If the tokens change, raise INDEX_VERSION. Fingerprints cannot be made again, so they must never change."""
    body = "Ada: deploying getUserName to the Café, 東京 and Москва -> [[Runbook]] went"
    record = Record(0, "", "user", "fact", 0, 0, 0, key="a key", kind="rule", body=body, importance=1, tags=["ops"])
    assert (INDEX_VERSION, fingerprints.digest(tokens_of("ann", record))) == ("2", "276faaadae2aebf5f5262953")
    parts = fingerprints.tokens(body)
    assert (fingerprints.digest(parts), fingerprints.anchors(parts, 2)[0]) == ("970637fc0fc6bd954ac40653", 838297)


@pytest.mark.parametrize("sample", ["1-projects", "2", "3"])
def test_an_older_store_is_backed_up_in_its_own_format_first(start, tmp_path, database, sample, caplog):
    def content(path):
        with closing(SavedCopy(path)) as saved, saved.reading() as connection:
            side = Side(saved, connection, upgrading.version_of(connection))
            checksum = side.checksum(side.memory, Meter())
            return side.version, checksum, saved.is_sealed(connection) and saved.has_checksum(connection, checksum)

    load_unmigrated(SAMPLES / sample / "backup.db", tmp_path / "data", database.get("database_url"))
    ariel = start(expose="all", **database)
    notice = ariel("wake_up")["store_upgraded"]
    [backup] = (ariel.data_dir / "backups").iterdir()
    assert str(backup) in notice and notice in caplog.text and "store_upgraded" not in ariel("wake_up")
    assert ("belongs to a project" in notice) == (sample != "3")
    assert content(backup) == content(SAMPLES / sample / "backup.db")


@pytest.mark.parametrize("sample", ["1", "1-projects", "2", "2-hooks"])
def test_the_backup_of_an_upgrade_restores_without_a_flag(start, tmp_path, sample):
    load_unmigrated(SAMPLES / sample / "backup.db", tmp_path / "data", None)
    ariel = start(expose="all")
    ariel("wake_up")
    [saved] = ariel("memory_backup", action="list")["backups"]
    with store_of(ariel) as store:
        before = {row.uid: row.visibility for row in rows(store)["records"]}
        ariel("memory_remember", key="afterwards", value="A later fact")
        ariel("memory_backup", action="restore", backup_name=saved["name"])
        assert {row.uid: row.visibility for row in rows(store)["records"]} == before


def test_the_backup_of_an_upgrade_restores_after_a_private_fact_was_forgotten(start, tmp_path):
    load_unmigrated(SAMPLES / "2-hooks" / "backup.db", tmp_path / "data", None)
    ariel = start(expose="all")
    ariel("forget", key="ward")
    [saved] = ariel("memory_backup", action="list")["backups"]
    ariel("memory_backup", action="restore", backup_name=saved["name"])
    with store_of(ariel) as store:
        [ward] = [row for row in rows(store)["records"] if row.key == "ward"]
    assert (ward.visibility, ward.deleted) == ("private", None)


@every_version
def test_a_backup_of_any_format_shows_no_value_that_became_private(ariel, version):
    place(version, "backup.db", ariel.data_dir / "backups")
    ariel("memory_remember", key="database", value="We keep orders in PostgreSQL", visibility="private")
    assert "private or hidden now" in ariel.error("memory_backup", action="restore", backup_name="backup.db")


def test_a_store_that_cannot_be_backed_up_is_not_migrated(start, tmp_path):
    place(2, "ariel.db", tmp_path / "data")
    (tmp_path / "data" / "backups").touch()
    ariel = start(expose="all")
    assert "backups" in ariel.error("wake_up")
    with store_of(ariel) as store, store.backend.reading() as connection:
        assert upgrading.version_of(connection) == upgrading.SECOND
    (tmp_path / "data" / "backups").unlink()
    assert_whole(ariel)


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT id, body FROM records WHERE owner = 'default' AND layer = 'user'",
        "SELECT count(*) FROM changes WHERE owner = 'nobody'",
        "INSERT INTO records (uid, owner, body) VALUES ('u', 'default', 'text')",
    ],
)
def test_the_statements_of_a_running_older_process_fail_and_say_why(ariel, statement):
    ariel("think", text="Kettle")
    with store_of(ariel) as store, pytest.raises(StoreError, match="this running Ariel is older"):  # noqa: SIM117
        with store.connection(writes=True) as connection:
            connection.execute(text(statement)).all()


def test_a_rule_from_before_projects_is_corrected_and_forgotten_from_inside_one(start, tmp_path):
    place(2, "ariel.db", tmp_path / "data")
    acme, other = (start(expose="all", project=name) for name in ("acme", "other"))
    acme("think", text="We keep orders in SQLite", replaces="database")
    acme("forget", key="pinned", shadow_bin=False)
    assert (found(acme, "orders"), found(other, "orders")) == (["We keep orders in SQLite"], [])
    assert found(acme, "walrus") == found(other, "walrus") == []
