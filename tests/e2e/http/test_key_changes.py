"""What running servers do when a key expires or is edited."""

import time
from dataclasses import replace

import pytest
from sqlalchemy import text

from slots.store import upgrading
from tests.support.web import Served, eventually, refusal_of
from tests.support.wire import ERAS, LEGACY, WireError
from tiers import Exposure


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("team"), expose="operator") as server:
        yield server
        assert "Traceback" not in server.stderr


def edit(server, key, **changes):
    server.keys.edit(key, lambda terms: replace(terms, **changes))


def test_an_expired_key_is_refused_by_every_replica_until_it_is_extended(tmp_path, postgres):
    settings = {"database_url": postgres.empty_database()}
    with Served(tmp_path / "one", **settings) as one, Served(tmp_path / "two", **settings) as two:
        key, operator = one.key(expires=time.time() + 3600), one.key("root", operator=True)
        clients = [one.client(key, ERAS[0]), two.client(key, ERAS[1])]
        streams = [client.stream() for client in clients]
        edit(one, key, expires=60)
        for client in clients:
            refused = refusal_of(client.tools)
            assert refused.status == 401 and "expired at 1970-01-01T00:01:00Z" in refused.text
        assert [list(stream) for stream in streams] == [[], []]
        eventually(lambda: not any(server.metric(operator, "ariel_sessions") for server in (one, two)))
        edit(one, key, expires=None)
        assert one.client(key, LEGACY).names() == two.client(key, LEGACY).names() != []


def test_nothing_that_was_opened_under_a_keys_old_rights_keeps_them(server):
    changes = [{"operator": False}, {"surface": Exposure("review")}, {"project": "shop"}]
    keys = [server.key(operator=True) for _ in changes]
    sessions = [server.client(key, LEGACY) for key in keys]
    streams = [server.client(key, era).stream() for key in keys for era in ERAS]
    for key, change, session in zip(keys, changes, sessions, strict=True):
        assert "memory_api_key" in session.names()
        session("memory_remember", key="place", value="general")
        edit(server, key, **change)
        assert refusal_of(session.tools).status == 404
    demoted, narrowed, moved = (server.client(key) for key in keys)
    for client in (demoted, narrowed):
        with pytest.raises(WireError, match="Unknown tool"):
            client.call("memory_api_key", {})
    assert "general" in str(demoted("memory_query")) and "general" not in str(moved("memory_query"))
    assert not any(list(stream) for stream in streams)


def test_a_new_label_or_expiry_keeps_the_session(server):
    key, operator = server.key(), server.client(server.key("root", operator=True))
    session = server.client(key, LEGACY)
    operator("memory_api_key", action="edit", api_key=key, label="desk", settings={"expires": "30d"})
    assert "wiki_add" in session.names()
    edited = operator("memory_api_key", action="edit", api_key=key, settings={"read_only": True})
    assert (edited["label"], edited["changed"]) == ("desk", ["surface"])
    assert "wiki_add" not in server.client(key, LEGACY).names()


def test_an_operator_can_neither_extend_its_key_nor_make_another_operator(server):
    key = server.key("root", operator=True)
    operator = server.client(key)
    before = operator("memory_api_key")
    attempts = [
        {"action": "edit", "api_key": key, "settings": {"expires": "never"}},
        {"action": "create", "settings": {"operator": True}},
    ]
    assert all("Only `ariel keys`" in operator.error("memory_api_key", **attempt) for attempt in attempts)
    assert len(operator("memory_api_key")["keys"]) == len(before["keys"])


def test_a_server_accepts_no_key_once_a_newer_ariel_has_upgraded_its_store(tmp_path, database):
    """The newer format may restrict a key in a way that this server cannot see, as format 4 did with expiry."""
    with Served(tmp_path, **database) as server:
        client = server.client(server.key())
        assert client.names()
        with server.store.connection(writes=True) as connection:
            newer = f"{int(upgrading.CURRENT) + 1:04}"
            connection.execute(text("UPDATE alembic_version SET version_num = :newer"), {"newer": newer})
        assert refusal_of(client.tools).status == 503
        assert "Upgrade Ariel" in server.stderr
