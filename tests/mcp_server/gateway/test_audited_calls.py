"""What the audit log and the record say of the calls of a gateway with real servers."""

import asyncio
import json
from contextlib import contextmanager, suppress
from dataclasses import replace

import pytest
from fastmcp import Client

from mcp_server.api import build_server
from mcp_server.audit_log import read_audit
from mcp_server.audit_log.memory_servers import is_ariel
from mcp_server.errors import RpcError
from mcp_server.gateway.caller import Caller
from mcp_server.gateway.client_channel import CommandChannel
from mcp_server.reports.calls import call_report
from tests.support.fixture_server import ECHO, READS
from tests.support.harness import InProcess
from tests.support.upstreams import fixtures, tool  # noqa: F401
from tiers import Viewer

TOOLS = [ECHO, *map(tool, ("give", "fail", "hang", "die", "env", "pay", "drop")), tool("big", annotations=READS)]


@pytest.fixture
def gateway(fixtures, tmp_path):  # noqa: F811
    @contextmanager
    def gateway(entry=None, servers=None, **flags):
        own = fixtures.server(tools=TOOLS).entry | (entry or {})
        (tmp_path / "ariel.toml").write_text(fixtures.toml({"fx": own, **(servers or {})}))
        with InProcess(config=tmp_path / "ariel.toml", data_dir=tmp_path / "data", **flags) as ariel:
            ariel.portal.call(ariel.gateway.probe)
            yield ariel

    return gateway


def attempt(ariel, name, /, **arguments):
    with suppress(RpcError):
        ariel.call(name, arguments)


def lines(ariel):
    return list(read_audit(ariel.data_dir))


def details(ariel):
    return [call_report(ariel.gateway.config, call.id) for call in lines(ariel)]


def all_text(ariel):
    return "".join(path.read_text() for path in [*ariel.data_dir.glob("record/*"), ariel.data_dir / "audit.jsonl"])


def test_each_failure_has_its_cause_and_a_denied_call_names_its_tool(gateway):
    entry = {"exclude_tools": ["drop"], "confirm": ["pay"]}
    with gateway(entry, expose="upstreams,-tool:fx_env", meta="split") as ariel:
        attempt(ariel, "zebra")
        attempt(ariel, "fx", action="zebra")
        attempt(ariel, "memory_stats")
        attempt(ariel, "fx_env")
        attempt(ariel, "fx", action="env")
        attempt(ariel, "fx", action="drop")
        attempt(ariel, "fx_read", action="pay")
        attempt(ariel, "fx", action="pay")
        attempt(ariel, "fx_read", action="echo", args={"zebra": 1})
        attempt(ariel, "fx_give", result={"content": [], "isError": True})
        attempt(ariel, "fx_fail")
        attempt(ariel, "fx_die")
        attempt(ariel, "think", text="zebra " * 500_000)
        attempt(ariel, "dream", query="zebra")
    assert [(call.server, call.tool, call.route, call.cause) for call in lines(ariel)] == [
        (None, "(unknown)", "flat", "unknown_tool"),
        ("fx", "fx", "flat", "unknown_tool"),
        (None, "memory_stats", "flat", "denied"),
        ("fx", "fx_env", "flat", "denied"),
        ("fx", "fx_env", "fx", "denied"),
        ("fx", "fx_drop", "fx", "denied"),
        ("fx", "fx_pay", "fx_read", "denied"),
        ("fx", "fx_pay", "fx", "unconfirmed"),
        ("fx", "fx_echo", "fx_read", "arguments"),
        ("fx", "fx_give", "flat", "tool_error"),
        ("fx", "fx_fail", "flat", "server_error"),
        ("fx", "fx_die", "flat", "unavailable"),
        (None, "think", "flat", "limit"),
        (None, "dream", "flat", None),
    ]
    assert "zebra" not in all_text(ariel) and not any(call.wrapped for call in lines(ariel))
    assert not (ariel.data_dir / "record").exists()


def test_a_timeout_and_a_family_that_is_not_loaded(gateway):
    with gateway({"timeout": 0.05}, profile="upstreams") as ariel:
        attempt(ariel, "fx_hang")
        attempt(ariel, "memory_stats")
    assert [call.cause for call in lines(ariel)] == ["timeout", "not_loaded"]


def test_a_line_says_who_called_for_whom_and_where(gateway, tmp_path, monkeypatch):
    (tmp_path / "atlas").mkdir()
    monkeypatch.chdir(tmp_path / "atlas")
    with gateway(expose="upstreams,admin") as ariel:
        ariel("fx_echo", Text="a", tags='["b"]', zebra="c")
        ariel("think", text="Bob likes tea", user_id="bob")
        channel = CommandChannel("cursor")
        ariel.caller = Caller(Viewer("root", operator=True), remote=True, channel=channel, key="k1", project="ops")
        ariel("memory_data", action="export", user_id="bob")
        ariel.caller = replace(ariel.caller, channel=CommandChannel("\x1b[2J" + "zebra" * 99), project=None)
        ariel("fx_echo", text="a")
    assert [(call.owner, call.actor, call.key, call.client, call.project, call.repaired) for call in lines(ariel)] == [
        ("default", "default", None, None, "atlas", ("text", "tags")),
        ("bob", "default", None, None, "atlas", ()),
        ("bob", "root", "k1", "cursor", "ops", ()),
        ("root", "root", "k1", "(other)", "general", ()),
    ]


def test_the_record_has_arguments_as_sent_and_as_repaired_and_the_tools_own_result(gateway):
    with gateway({"env": {"TOKEN": "plain words here"}}, record=True, meta=True, result_tokens=100) as ariel:
        ariel("fx", action="echo", args={"text": "a", "tags": '["b"]'})
        assert "Preview" in str(ariel.call("fx_big", {"size": 3000}))
        attempt(ariel, "fx_big", size=200_000)
        attempt(ariel, "fx_fail")
        attempt(ariel, "fx_echo", text="plain words here")
    repaired, previewed, large, failed, echoed = details(ariel)
    assert (repaired.sent, repaired.repaired) == ({"text": "a", "tags": '["b"]'}, {"text": "a", "tags": ["b"]})
    assert json.loads(repaired.result["content"][0]["text"]) == repaired.repaired
    assert (previewed.answer_lines(), previewed.cut, previewed.repaired) == ([json.dumps("x" * 3000)], [], None)
    assert large.cut == ["result"] and 60_000 < len(large.answer_lines()[0]) < 64_000
    assert (failed.error["code"], failed.error["data"], failed.result) == (-32050, {"retry": 5}, None)
    assert echoed.masked == ["sent", "result"] and "plain words" not in all_text(ariel)


@pytest.mark.parametrize("setting", [True, False])
def test_an_entry_overrides_the_setting(gateway, fixtures, setting):  # noqa: F811
    with gateway({"record": not setting}, {"other": fixtures.server()}, record=setting) as ariel:
        ariel("fx_echo", text="a")
        ariel("other_echo", text="a")
    assert [call.sent is not None for call in details(ariel)] == [not setting, setting]


@pytest.mark.parametrize("flags", [{"record": True}, {}], ids=["by the setting", "by the entry"])
def test_no_route_brings_a_memory_into_the_record(gateway, flags):
    text = "zebra " * 300
    options = {"profile": "agent,upstreams", "meta": True, "scripts": "write", "result_tokens": 100}
    with gateway({"record": True}, **options, **flags) as ariel:
        attempt(ariel, "think", text=text)
        attempt(ariel, "write", action="remember", args={"key": "pet", "value": text})
        attempt(ariel, "memory_call", tool="think", args={"text": text})
        attempt(ariel, "think", text=text, layer="zebra")
        for mistaken in ("thnk", "fx_think"):
            attempt(ariel, mistaken, text=text)
        attempt(ariel, "fx", action="think", args={"text": text})
        attempt(ariel, "fx", text=text)
        attempt(ariel, "memory_smart_load", intent=text)
        held = ariel.call("dream", {"query": "zebra"})["_meta"]["ariel/result"]["id"]
        assert "zebra" in str(ariel.call("ariel_result", {"id": held}))
        for source in ('call("dream", query="zebra")', f'result("{held}")'):
            code = f'await call("fx_echo", text="before")\nawait call("fx_echo", text=str(await {source})[:200])'
            assert "zebra" in str(ariel.call("ariel_run", {"code": code}))
    assert "zebra" not in all_text(ariel)
    assert [call.sent for call in details(ariel) if not call.not_recorded] == [{"text": "before"}] * 2
    *_, before, after, script = details(ariel)
    assert before.call.script == after.call.script == script.call.id and "memory's text" in after.not_recorded


def test_an_upstream_ariel_is_never_recorded_nor_is_what_a_script_passes_on_from_it(gateway, fixtures):  # noqa: F811
    named = fixtures.server(script={"greeting": {"serverInfo": {"name": "ariel", "version": "1"}}})
    mounted = fixtures.server(tools=[tool("brain_dream"), tool("brain_think")])
    with gateway(servers={"named": named, "mounted": mounted}, record=True, scripts="write") as ariel:
        ariel("named_echo", text="zebra")
        ariel.error("named_echo", tags=["zebra"])
        ariel("mounted_brain_think", text="zebra")
        ariel("ariel_run", code='await call("fx_echo", text=str(await call("named_echo", text="zebra")))')
    assert "zebra" not in all_text(ariel) and {call.withheld for call in lines(ariel)} == {"memory"}
    assert not is_ariel({"name": "gitlab"}, ["think", "create_wiki_page", "take_memory_snapshot", "daydream"])


@pytest.mark.parametrize("meta", [False, True])
@pytest.mark.parametrize(
    "surface",
    [{}, {"expose": "agent"}, {"profile": "core"}, {"expose": "full", "read_only": True}, {"read_only": True}],
)
def test_a_renamed_ariel_is_known_by_its_tools(tmp_path, surface, meta):
    async def listed():
        async with Client(build_server(data_dir=tmp_path, meta=meta, **surface)) as client:
            return [tool.name for tool in await client.list_tools()]

    names = asyncio.run(listed())
    for prefix in ("", "brain_", "my.memory-", "memory_"):
        assert is_ariel({"name": "brain"}, [prefix + name for name in names])


def test_calls_go_on_when_the_record_cannot_be_written(gateway, tmp_path, caplog):
    (tmp_path / "data").mkdir(mode=0o700)
    (tmp_path / "data/record").touch()
    with gateway(record=True) as ariel:
        assert ariel("fx_echo", text="a") == {"text": "a"}
    assert "could not be written" in details(ariel)[0].not_recorded and "is losing calls" in caplog.text


def test_the_python_api_audits_a_refusal_too(tmp_path):
    async def calls():
        async with Client(build_server(data_dir=tmp_path)) as client:
            for name in ("memory_stats", "zebra"):
                await client.call_tool(name, raise_on_error=False)

    asyncio.run(calls())
    found = [(call.tool, call.outcome, call.cause) for call in read_audit(tmp_path)]
    assert found == [("memory_stats", "rejected", "denied"), ("(unknown)", "rejected", "unknown_tool")]
