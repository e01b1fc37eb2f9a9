"""What each engine must do alike, and what PostgreSQL must do when things go wrong."""

import logging
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from sqlalchemy import inspect, text
from sqlalchemy.exc import DBAPIError

from slots.errors import StoreError
from slots.store import tables, upgrading
from slots.store.engines import sqlite
from slots.store.engines.address import postgres_url
from slots.store.tables import metadata
from tests.support.databases import PASSWORD
from tests.support.stores import episodes, found, opened, rows

_NOT_YET = 0.3


@pytest.fixture
def store(tmp_path, database):
    with opened(tmp_path / "data", **database) as store:
        yield store


@pytest.fixture
def on_postgres(tmp_path, postgres):
    with opened(tmp_path / "data", postgres.empty_database()) as store:
        yield store


def test_the_migrations_make_the_tables_that_queries_expect(store):
    with store.connection(writes=False) as connection:
        for name, table in metadata.tables.items():
            assert {column["name"] for column in inspect(connection).get_columns(name)} == set(table.c.keys())
        assert store.backend.integrity(connection) is None


def test_the_index_matches_a_token_of_every_group_newest_first(store):
    index = store.backend.fulltext
    with store.connection(writes=True) as connection:
        for record_id, tokens in {1: "aa bb", 2: "aa 12", 3: "bb 1e5", 4: "", 5: "aa"}.items():
            index.put(connection, record_id, tokens.split())
        index.put(connection, 2, ["aa", "cc"])
        index.drop(connection, 5)
        queries = [[["aa"]], [["aa"], ["bb", "cc"]], [["aa"], ["1e5"]], [["12"]], [["1e5", "aa"]]]
        assert index.matching(connection, queries, 2) == [[2, 1], [2, 1], [], [], [3, 2]]
        assert index.matching(connection, [], 2) == []
        assert index.entries(connection, [2, 4, 5]) == {2: {"aa", "cc"}, 4: set()}
        assert index.ids(connection) == {1, 2, 3, 4}
        index.clear(connection)
        assert (index.ids(connection), index.matching(connection, [[["aa"]]], 2)) == (set(), [[]])


def test_the_index_takes_more_tokens_than_one_tsvector_holds(store):
    index, tokens = store.backend.fulltext, [f"{number:014x}" for number in range(90_000)]
    first, last = [tokens[0]], [tokens[-1]]
    with store.connection(writes=True) as connection:
        index.put(connection, 1, tokens)
        assert index.matching(connection, [[first, last], [first + last], [first, ["ff"]]], 5) == [[1], [1], []]
        assert index.entries(connection, [1]) == {1: set(tokens)}
        index.put(connection, 1, first)
        assert index.matching(connection, [[first], [last]], 5) == [[1], []]


def test_servers_that_start_together_migrate_once_and_count_right(start, database):
    servers = [start(expose="all", **database) for _ in range(4)]

    def write(server):
        for _ in range(5):
            server("memory_procedure", action="save", name="release", steps=["tag"])
            server("memory_procedure", action="use", name="release", success=True)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, servers))
    assert servers[0]("memory_procedure", action="get", name="release")["times_used"] == 20


def test_a_newer_store_is_refused_untouched_also_by_a_process_that_had_it_open(store, start, database):
    def set_version(version):
        with store.backend.writing(None) as connection:
            connection.execute(text("UPDATE alembic_version SET version_num = :version"), {"version": version})

    running = start(expose="all", **database)
    running("memory_episode_save", summary="Kept")
    before = rows(store)
    set_version("0005")
    for ariel in (running, start(expose="all", **database)):
        assert "has format 5" in ariel.error("memory_episode_save", summary="New")
        assert "Upgrade Ariel" in ariel.error("memory_backup", action="now")
    set_version(upgrading.CURRENT)
    assert rows(store) == before


def test_another_applications_database_is_refused(store, start, database):
    with store.backend.writing(None) as connection:
        connection.execute(text("CREATE TABLE alembic_version (version_num text)"))
        connection.execute(text("INSERT INTO alembic_version VALUES ('0000c0ffee12')"))
    assert "another application" in start(expose="all", **database).error("memory_episode_list")


@pytest.mark.parametrize(
    ("first", "second", "waits"), [("a", "a", True), ("a", "b", False), ("a", None, True), (None, "b", True)]
)
def test_postgres_writers_wait_only_for_their_own_owner_or_the_whole_store(on_postgres, first, second, waits):
    entered = threading.Event()

    def write():
        with on_postgres.connection(writes=True, owner=second):
            entered.set()

    with ThreadPoolExecutor(1) as pool:
        with on_postgres.connection(writes=True, owner=first):
            pool.submit(write)
            assert entered.wait(_NOT_YET if waits else 60) is not waits
        assert entered.wait(60)


def test_a_swallowed_postgres_error_is_not_acknowledged_as_a_write(on_postgres):
    with pytest.raises(StoreError, match="none was stored"), on_postgres.connection(writes=True) as connection:  # noqa: SIM117
        with suppress(DBAPIError):
            connection.execute(text("SELECT 1 / 0"))


def test_postgres_integrity_names_a_missing_table(on_postgres):
    with on_postgres.connection(writes=True) as connection:
        connection.execute(text("DROP TABLE links"))
        assert "links is missing" in on_postgres.backend.integrity(connection)


def test_calls_fail_clearly_while_postgres_is_down_and_work_once_it_is_back(start, postgres, caplog):
    caplog.set_level(logging.DEBUG)
    url = postgres.empty_database()
    ariel, idle, late = (start(expose="all", database_url=url) for _ in range(3))
    ariel("memory_episode_save", summary="Before the outage")
    assert episodes(idle) == ["Before the outage"]
    postgres.stop()
    try:
        errors = [ariel.error("memory_episode_save", summary="Lost"), late.error("memory_episode_list")]
    finally:
        postgres.start()
    for error in errors:
        assert f"PostgreSQL at 127.0.0.1:{postgres.port}/postgres cannot be reached" in error
    # One that slept through the outage still holds a dead connection, and must not fail even once.
    idle("memory_episode_save", summary="After the outage")
    assert len(found(ariel, "outage")) == len(episodes(late)) == 2
    assert PASSWORD not in "".join(errors) + caplog.text


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://ariel:{secret}@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgresql://ariel@127.0.0.1:{port}/postgres?password={secret}", "password authentication failed"),
        ("postgresql://ariel:{right}@127.0.0.1:{port}/absent", 'database "absent" does not exist'),
        ("postgresql://ariel:{secret}@127.0.0.1:{port}/postgres?colour=red", "a parameter"),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(start, postgres, caplog, url, cause):
    caplog.set_level(logging.DEBUG)
    ariel = start(expose="all", database_url=url.format(secret="hunter2", right=PASSWORD, port=postgres.port))
    error = ariel.error("memory_episode_list")
    assert cause in error
    assert "hunter2" not in error + caplog.text
    assert PASSWORD not in error + caplog.text


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ariel:hunter2%zz@127.0.0.1/ariel",
        "postgresql://ariel:x@hunter2@127.0.0.1/ariel",
        "postgresql://ariel:hunter2/x@127.0.0.1/ariel",
        "postgresql://ariel:123/hunter2@127.0.0.1/ariel",
        "postgresql://ariel:hunter2/ariel",
        "mysql://ariel:hunter2@127.0.0.1/ariel",
    ],
)
def test_a_url_whose_password_could_be_misread_is_refused_without_quoting_it(url):
    with pytest.raises(ValueError, match=r"%40|for SQLite") as refusal:
        postgres_url(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("scheme", ["postgres", "postgresql+psycopg"])
def test_other_spellings_of_the_url_work(start, postgres, scheme):
    url = postgres.empty_database().replace("postgresql", scheme, 1).replace(PASSWORD, PASSWORD.replace("-", "%2D"))
    ariel = start(expose="all", database_url=url)
    ariel("memory_episode_save", summary="Stored")
    assert episodes(ariel) == ["Stored"]
    assert not (ariel.data_dir / "ariel.db").exists()


def test_a_write_gives_up_when_another_of_its_process_keeps_the_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_WAIT_SECONDS", 0.2)
    with opened(tmp_path / "data") as store, store.connection(writes=True), ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(store.connection(writes=True).__enter__)
        with pytest.raises(StoreError, match="held its lock"):
            waiting.result(60)


def test_only_the_engines_and_the_migrations_know_an_engine():
    root = Path(tables.__file__).parent
    others = [path for path in root.rglob("*.py") if not {"engines", "migrations", "foreign"} & set(path.parts)]
    knows = re.compile(r"import (sqlite3|psycopg)|PRAGMA|exec_driver_sql|\.dialect\b|\b(Sqlite|Postgres)\b")
    assert [path.name for path in others if knows.search(path.read_text())] == []
