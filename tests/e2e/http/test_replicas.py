"""Two servers on one PostgreSQL."""

import pytest

from tests.support.databases import PASSWORD
from tests.support.web import Served, refusal_of
from tests.support.wire import ERAS


@pytest.fixture(scope="module")
def replicas(tmp_path_factory, postgres):
    settings = {"database_url": postgres.empty_database(), "expose": "agent"}
    one, other = (Served(tmp_path_factory.mktemp("replica"), **settings) for _ in range(2))
    with one, other:
        yield one, other


@pytest.mark.parametrize("era", ERAS)
def test_keys_memory_and_revocation_hold_on_every_replica(replicas, era):
    key = replicas[0].key(f"alice-{era}")
    writer, reader = (replica.client(key, era) for replica in replicas)
    writer("memory_episode_save", summary="written on the first")
    assert [episode["summary"] for episode in reader("memory_episode_list")["episodes"]] == ["written on the first"]
    replicas[0].revoke(key)
    assert refusal_of(writer.tools).status == refusal_of(reader.tools).status == 401


def test_a_database_that_is_down_is_503_and_recovers_without_a_restart(replicas, postgres):
    server = replicas[0]
    clients = [server.client(server.key("bob"), era) for era in ERAS]
    clients[0]("memory_episode_save", summary="before the crash")
    postgres.stop()
    try:
        for client in clients:
            refused = refusal_of(client.tools)
            assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
            assert "database is unavailable" in refused.text and str(postgres.port) not in refused.text
        assert server.fetch("/healthz").status == 503
    finally:
        postgres.start()
    for client in clients:
        assert "before the crash" in str(client("memory_episode_list"))
    assert server.fetch("/healthz").status == 200
    assert "cannot be reached" in server.stderr and "The database is back." in server.stderr
    assert PASSWORD not in server.stderr
