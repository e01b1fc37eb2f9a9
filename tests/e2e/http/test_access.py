"""One server, many keys: who gets in, whose memory they reach, and which tools they see."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from fastmcp import Client
from sqlalchemy import text

from mcp_server.audit_log import read_audit
from tests.support.web import Served, Web, bearer, connect, eventually, refusal_of
from tests.support.wire import ERAS, LEGACY, MODERN, WireError
from tiers import Exposure, Meta

LIMIT = 5 * 2**20  # over the SDK's own 4 MiB
each_era = pytest.mark.parametrize("era", ERAS)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = {"expose": "operator,-wiki", "public_url": "https://ariel.example.com/", "max_request_bytes": LIMIT}
    with Served(tmp_path_factory.mktemp("team"), **settings) as server:
        yield server
        assert "Traceback" not in server.stderr


@pytest.fixture
def owner():
    return f"user-{uuid.uuid4().hex[:8]}"


def summaries(client, **arguments):
    return [episode["summary"] for episode in client("memory_episode_list", **arguments)["episodes"]]


@each_era
@pytest.mark.parametrize("header", [None, "Bearer", "Bearer nonsense", "Bearer \xff", "Basic {key}", "Bearer {key}x"])
def test_a_missing_or_wrong_key_is_401(server, era, header):
    headers = {"Authorization": header.format(key=server.key())} if header else {}
    refused = refusal_of(lambda: server.client(None, era, headers=headers).tools())
    assert refused.status == 401
    assert refused.headers["WWW-Authenticate"].startswith("Bearer")
    assert "key" in json.loads(refused.text)["error"]["message"]


def test_the_scheme_may_be_in_any_case(server):
    assert server.client(None, headers={"Authorization": f"bearer  {server.key()}"}).names()


@each_era
def test_the_key_fixes_the_owner(server, era, owner):
    mine, theirs = server.client(server.key(owner), era), server.client(server.key(f"{owner}-2"), era)
    mine("memory_episode_save", summary="my plan", user_id=f"{owner}-2")
    assert summaries(theirs) == summaries(theirs, user_id=owner) == []
    assert summaries(server.client(server.key(owner), era)) == ["my plan"]
    assert not any("user_id" in tool["inputSchema"].get("properties", {}) for tool in mine.tools())


def test_keys_that_call_at_once_keep_their_own_owners(server, owner):
    def work(number):
        client = server.client(server.key(f"{owner}-{number}"), ERAS[number % 2])
        for _ in range(3):
            client("memory_episode_save", summary=f"note {uuid.uuid4()} of {number}")
        return [summary.split()[-1] for summary in summaries(client)]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [[str(number)] * 3 for number in range(8)]


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_stock_client_works(server, mode, owner):
    key = server.key(owner)
    async with Client(server.url, auth=key, mode=mode) as client:
        assert "think" in [tool.name for tool in await client.list_tools()]
        await client.call_tool("memory_episode_save", {"summary": "from the SDK"})
    assert summaries(server.client(key)) == ["from the SDK"]


@each_era
def test_a_key_narrows_the_surface_and_never_widens_it(server, era):
    whole = server.client(server.key(), era)
    narrow = server.client(server.key(surface=Exposure("review,wiki,admin")), era)
    for _ in range(2):  # in turns, as a list cached across keys would show
        assert "memory_query" in whole.names()
        assert "daily_brief" in narrow.names()
        assert not {"memory_query", "wiki_add", "memory_backup"} & set(narrow.names())
    for hidden in ("memory_query", "wiki_add", "memory_backup"):
        with pytest.raises(WireError, match="Unknown tool"):
            narrow.call(hidden, {})


def test_a_list_may_not_be_cached(server):
    client = server.client(server.key())
    listed = client.request("tools/list")
    assert (listed["ttlMs"], listed["cacheScope"]) == (0, "private")
    assert client.response.getheader("Cache-Control") == "no-store"


@each_era
def test_a_key_can_have_dispatchers_a_profile_or_reading_only(server, era, owner):
    meta = server.client(server.key(owner, surface=Exposure("write", meta=Meta.ON)), era)
    assert "write" in meta.names() and "memory_episode_save" not in meta.names()
    meta("write", action="episode_save", args={"summary": "dispatched"})

    reader = server.client(server.key(owner, surface=Exposure(read_only=True)), era)
    assert summaries(reader) == ["dispatched"]
    with pytest.raises(WireError, match="Unknown tool"):
        reader.call("memory_episode_save", {"summary": "no"})

    finder = server.client(server.key(owner, surface=Exposure("core", profile=True)), era)
    assert "dispatched" in json.dumps(finder("memory_call", tool="memory_episode_list"))
    assert finder.call("memory_call", {"tool": "wiki_list"})["isError"]


@pytest.mark.parametrize("surface", [Exposure("gone"), Exposure("gone", profile=True), Exposure("agent,-gone")])
def test_a_surface_that_no_longer_resolves_is_refused(server, surface):
    refused = refusal_of(server.client(server.key(surface=surface)).tools)
    assert refused.status == 403
    assert "no longer resolves. Unknown name 'gone'." in refused.text
    assert "admin" not in refused.text


def test_an_unreadable_surface_is_refused(server, owner):
    key = server.key(owner, surface=Exposure("review"))
    with server.store.connection(writes=True) as connection:
        connection.execute(text("UPDATE api_keys SET surface = '{' WHERE owner = :owner"), {"owner": owner})
    assert refusal_of(server.client(key).tools).status == 403


@each_era
def test_restricted_tools_need_an_operators_key(server, era, owner):
    user, operator = server.client(server.key(), era), server.client(server.key("root", operator=True), era)
    assert "memory_api_key" not in user.names()
    with pytest.raises(WireError, match="Unknown tool"):
        user.call("memory_api_key", {"action": "create"})

    key = operator("memory_api_key", action="create", user_id=owner)["api_key"]
    issued = server.client(key, era)
    assert "memory_api_key" not in issued.names()
    operator("memory_api_key", action="revoke", api_key=key)
    assert refusal_of(issued.tools).status == 401


@each_era
def test_revoking_refuses_the_next_request_and_ends_streams(server, era):
    key = server.key()
    client, other = server.client(key, era), server.client(server.key(), era)
    stream = client.stream()
    server.revoke(key)
    assert refusal_of(client.tools).status == 401
    assert list(stream) == []
    assert other.names()


def test_restoring_a_backup_does_not_undo_a_revocation(tmp_path, database):
    with Served(tmp_path, expose="operator", **database) as server:
        operator, key = server.client(server.key("root", operator=True)), server.key()
        backup = operator("memory_backup", action="now")
        server.revoke(key)
        operator("memory_backup", action="restore", backup_name=backup["name"])
        assert refusal_of(server.client(key).tools).status == 401
        assert operator.names()


def test_a_session_belongs_to_the_key_that_opened_it(server):
    opener = server.client(server.key("alice"), LEGACY)
    session = {"Mcp-Session-Id": opener.headers["Mcp-Session-Id"]}
    second_key = server.key("alice")
    borrower = Web(server.port, second_key, LEGACY, headers=session)
    assert refusal_of(borrower.tools).status == refusal_of(borrower.stream).status == 404
    assert server.fetch("/mcp", second_key, method="DELETE", headers=session).status == 404
    assert opener.names()


def test_last_use_is_recorded_but_not_at_every_request(server, owner):
    def last_used():
        with server.store.connection(writes=False) as connection:
            return connection.scalar(text("SELECT last_used FROM api_keys WHERE owner = :owner"), {"owner": owner})

    client = server.client(server.key(owner))
    assert last_used() is None
    client.tools()
    first = eventually(last_used)
    for _ in range(5):
        client.tools()
    assert last_used() == first


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1234"}, 200),
        ({"Host": "Ariel.Example.com", "Origin": "https://ariel.example.com"}, 200),
        ({"Origin": "http://localhost:6274"}, 200),
        ({"Host": "other.example"}, 421),
        ({"Host": "other.example", "X-Forwarded-Host": "localhost"}, 421),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(server, headers, status):
    client = server.client(server.key(), headers=headers)
    if status == 200:
        assert client.names()
    else:
        refused = refusal_of(client.tools)
        assert refused.status == status
        assert "ARIEL_PUBLIC_URL" in refused.text


@each_era
def test_our_size_limit_is_the_one_that_applies(server, era):
    client = server.client(server.key(), era)
    assert client.request("tools/list", {"_meta": {"padding": "x" * (LIMIT - 1000)}})["tools"]
    refused = refusal_of(client.request, "tools/list", {"_meta": {"padding": "x" * LIMIT}})
    assert refused.status == 413
    assert "ARIEL_MAX_REQUEST_BYTES" in refused.text
    assert client.names()


@pytest.mark.parametrize(
    ("header", "start"),
    [
        ({"Content-Length": str(LIMIT + 1)}, b"{"),
        ({"Transfer-Encoding": "chunked"}, b"%x\r\n%s" % (2 * LIMIT, b" " * (LIMIT + 1))),
    ],
    ids=["declared", "chunked"],
)
def test_a_large_body_is_refused_before_it_ends(server, header, start):
    with closing(connect(server.port)) as connection:
        connection.request("POST", "/mcp", None, bearer(server.key()) | header)
        connection.send(start)
        assert connection.getresponse().status == 413


@each_era
@pytest.mark.parametrize("body", [b"", b"{", b"\xff\xfe", b"[]", b"[" * 10_000], ids=lambda body: repr(body[:3]))
def test_a_malformed_body_is_400(server, era, body):
    client = server.client(server.key(), era)
    response = server.fetch("/mcp", method="POST", body=body, headers=client.headers | {"MCP-Protocol-Version": era})
    assert response.status == 400
    assert client.names()


def test_health_needs_no_key_and_other_paths_point_to_mcp(server):
    health = server.fetch("/healthz", headers={"Host": "any.example"})
    assert (health.status, json.loads(health.text)) == (200, {"status": "ok"})
    assert server.fetch("/healthz", method="POST").status == 405
    elsewhere = server.fetch("/sse")
    assert elsewhere.status == 404 and "/mcp" in elsewhere.text


def test_metrics_are_for_operators_and_name_no_caller(server, owner):
    operator, key = server.key("root", operator=True), server.key(owner)
    assert (server.fetch("/metrics").status, server.fetch("/metrics", key).status) == (401, 403)
    sample = 'ariel_calls_total{outcome="ok",route="flat",tool="memory_episode_list"}'
    before, client = server.metric(operator, sample), server.client(key)
    summaries(client)
    with pytest.raises(WireError):
        client.call(f"tool-of-{owner}", {})
    assert server.metric(operator, sample) == before + 1
    assert server.metric(operator, 'ariel_call_duration_seconds_count{tool="memory_episode_list"}') >= 1
    assert server.metric(operator, 'ariel_http_responses_total{status="403"}') >= 1
    assert owner not in server.fetch("/metrics", operator).text


@each_era
def test_calls_are_audited_without_values_or_keys(server, era, owner):
    key = server.key(owner, surface=Exposure("write", meta=Meta.ON))
    client, data_dir = server.client(key, era), server.settings["data_dir"]
    client("write", action="episode_save", args={"summary": "a private remark"})
    (record,) = eventually(lambda: [record for record in read_audit(data_dir) if record.owner == owner])
    assert (record.tool, record.route, record.outcome) == ("memory_episode_save", "write", "ok")
    assert (record.actor, record.project) == (owner, "general") and record.key in str(server.keys.list())
    assert b"private remark" not in (data_dir / "audit.jsonl").read_bytes()
    assert key not in (data_dir / "audit.jsonl").read_text() + server.stderr


def test_without_keys_the_user_id_binds_and_nobody_is_an_operator(tmp_path):
    with Served(tmp_path, "--no-auth", "--user-id", "solo", "--expose", "all") as server:
        legacy, modern = server.client(None, LEGACY), server.client("any text", MODERN)
        legacy("memory_episode_save", summary="mine", user_id="other")
        assert summaries(modern) == ["mine"]
        assert "memory_api_key" not in legacy.names() + modern.names()
        assert server.fetch("/metrics").status == 401
        assert refusal_of(server.client(None, headers={"Host": "other.example"}).tools).status == 421
    assert {record.owner for record in read_audit(server.settings["data_dir"])} == {"solo"}
