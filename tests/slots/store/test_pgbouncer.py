"""PostgreSQL behind PgBouncer in transaction mode, where clients take turns on the same server sessions."""

import os
import shutil
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.databases import PASSWORD
from tests.support.stores import found, opened
from tests.support.web import eventually

_SETTINGS = "SELECT current_setting('lock_timeout'), current_setting('jit'), current_setting('synchronous_commit')"
_CONFIG = """
[databases]
one_session = host=127.0.0.1 port={server} dbname=pooled pool_size=1
three_sessions = host=127.0.0.1 port={server} dbname=pooled pool_size=3
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = plain
auth_file = users
pool_mode = transaction
server_round_robin = 1
"""


def ask(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture(scope="module")
def pooler(postgres):
    """PgBouncer's URL, up to the database's name."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pgbouncer is not installed")
    ask(postgres.url, "CREATE DATABASE pooled")
    ask(postgres.url, "ALTER DATABASE pooled SET synchronous_commit = off")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="ariel-pgbouncer-") as name:
        folder, log = Path(name), Path(name, "log")
        folder.chmod(0o755)
        (folder / "users").write_text(f'"ariel" "{PASSWORD}"\n')
        (folder / "pgbouncer.ini").write_text(_CONFIG.format(server=postgres.port, port=port))
        account = ["--user", "nobody"] if os.geteuid() == 0 else []  # it refuses to run as root
        with log.open("wb") as output:
            process = subprocess.Popen([program, *account, "pgbouncer.ini"], cwd=folder, stderr=output)
        try:
            eventually(lambda: process.poll() is not None or "process up" in log.read_text())
            assert process.poll() is None, log.read_text()
            yield f"postgresql://ariel:{PASSWORD}@127.0.0.1:{port}"
        finally:
            process.kill()
            process.wait()


def test_replicas_share_few_sessions_and_count_right(start, pooler):
    replicas = [start(expose="all", database_url=f"{pooler}/three_sessions") for _ in range(4)]
    replicas[0]("memory_procedure", action="save", name="release", steps=["tag"])

    def work(replica):
        for _ in range(8):  # the driver would prepare a statement at its sixth use
            replica("memory_procedure", action="use", name="release", success=True)
            replica("memory_procedure", action="get", name="release")
        replica("memory_episode_save", summary="Saved through the pooler")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, replicas))
    assert replicas[1]("memory_procedure", action="get", name="release")["times_used"] == 32
    assert found(replicas[2], "pooler")


def test_settings_hold_in_each_transaction_and_nothing_stays_in_the_session(tmp_path, pooler):
    url = f"{pooler}/one_session"
    before = ask(url, _SETTINGS)
    assert before == [("0", "on", "off")]
    with opened(tmp_path / "data", url) as store:
        for writes in [True, False] * 6:
            with store.connection(writes=writes) as connection:
                assert connection.exec_driver_sql(_SETTINGS).one() == ("1min", "off", "on")
        assert ask(url, _SETTINGS) == before
        assert ask(url, "SELECT name FROM pg_prepared_statements") == []
        assert ask(url, "SELECT pid FROM pg_locks WHERE locktype = 'advisory'") == []


def test_a_direct_connection_keeps_its_prepared_statements(tmp_path, postgres):
    with opened(tmp_path / "data", postgres.empty_database()) as store, store.connection(writes=False) as connection:
        for _ in range(7):
            assert connection.exec_driver_sql(_SETTINGS).one() == ("1min", "off", "on")
        assert connection.exec_driver_sql("SELECT count(*) FROM pg_prepared_statements").scalar_one() > 0
