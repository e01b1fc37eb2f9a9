"""Gateways in one process share an instance exactly when its launch is the same."""

import asyncio
import json
import re
from dataclasses import asdict, replace

import pytest
from mcp.server.subscriptions import ResourceUpdated, ToolsListChanged

from mcp_server.assembly import build_gateway
from mcp_server.errors import RpcError
from mcp_server.gateway.caller import Caller
from mcp_server.server.change_notifications import Outbox
from tests.support.upstreams import call, is_running, tool, until
from tiers import Viewer

pytestmark = pytest.mark.anyio


async def test_the_launch_decides_what_is_shared(front, shared, fixtures, tmp_path):
    (other := tmp_path / "other").mkdir()
    servers = {
        "fixed": fixtures.server().shared | {"cwd": "."},
        "roaming": fixtures.server().shared,
        "keyed": fixtures.server().shared | {"cwd": ".", "env": {"TOKEN": "${KEY}"}},
        "private": fixtures.server().entry | {"cwd": "."},
    }
    first = await front(servers, env={"KEY": "first-secret"})
    second = await front(servers, other, {"KEY": "second-secret"})
    pids = {name: [await call(gateway, f"{name}_pid") for gateway in (first, second)] for name in servers}
    assert [name for name, (one, two) in pids.items() if one == two] == ["fixed"]
    assert (await call(second, "keyed_env"))["env"]["TOKEN"] == "second-secret"
    assert (await call(second, "roaming_env"))["cwd"] == str(other)
    row = shared.pool.status()[0]
    assert (row.server, row.state, row.pid, row.clients, row.calls) == ("fixed", "up", pids["fixed"][0], 2, 2)
    assert "-secret" not in json.dumps([asdict(row) for row in shared.pool.status()])

    await first.stack.aclose()
    await until(lambda: not is_running(pids["private"][0]))
    assert await call(await front(servers, env={"KEY": "first-secret"}), "keyed_pid") == pids["keyed"][0]
    [row] = await shared.pool.restart("fixed")
    assert await call(second, "fixed_pid") == row.pid and not is_running(pids["fixed"][0])
    assert await shared.pool.restart("unknown") == []
    await shared.close()
    assert not any(is_running(pid) for pair in pids.values() for pid in pair)


async def test_a_question_never_reaches_another_gateways_client(front, fixtures):
    servers = {"fx": (server := fixtures.server()).shared}
    first, second = await front(servers), await front(servers)
    hanging = asyncio.create_task(call(first, "fx_hang"))
    await until(lambda: server.calls("hang"))
    [answer] = await call(second, "fx_ask", word="Who?")
    assert "cannot tell which caller" in answer["message"]
    hanging.cancel()


async def test_an_idle_instance_stops_but_not_during_a_call(front, fixtures, tmp_path):
    server = fixtures.server(tools=[tool("pid"), tool("work")])
    gateway = await front({"fx": server.entry | {"idle_timeout": 0.2}})
    working = asyncio.create_task(call(gateway, "fx_work", until=str(tmp_path / "done")))
    await until(lambda: server.calls("work"))
    await asyncio.sleep(0.5)
    pid = await call(gateway, "fx_pid")
    (tmp_path / "done").touch()
    assert await working == "done" and pid == server.events("start")[0]["pid"]
    await until(lambda: not is_running(pid))
    assert gateway.inventory.health("fx") == "idle" and await call(gateway, "fx_pid") != pid


async def test_at_the_limit_only_an_instance_that_no_one_holds_gives_way(front, fixtures):
    servers = {"fx": fixtures.server().entry | {"share": "owner"}}
    first, second = [await front(servers, max_instances=1, user_id=owner) for owner in ("ada", "bob")]
    pid = await call(first, "fx_pid")
    assert "ARIEL_MAX_INSTANCES" in await call(second, "fx_pid")
    await first.stack.aclose()
    assert await call(second, "fx_pid") != pid
    await until(lambda: not is_running(pid))


async def test_a_server_that_only_other_owners_can_start_is_served(front, fixtures, tmp_path):
    (tmp_path / "ada.env").write_text("WHO=ada")
    gateway = await front({"fx": fixtures.server().entry | {"share": "owner", "env_file": "${owner}.env"}})
    ada, bob = (Caller(Viewer(owner), remote=True) for owner in ("ada", "bob"))
    assert (await call(gateway, "fx_env", ada))["env"]["WHO"] == "ada"
    with pytest.raises(RpcError, match=r"bob\.env cannot be read"):
        await call(gateway, "fx_env", bob)
    (tmp_path / "bob.env").write_text("WHO=ada")  # the same launch, so its catalog is cached already
    assert await call(gateway, "fx_pid", bob) != await call(gateway, "fx_pid", ada)


@pytest.mark.parametrize(("share", "own_owner", "meta"), [("owner", None, True), ("session", "ada", False)])
async def test_no_text_of_one_owners_instance_reaches_another(front, fixtures, tmp_path, share, own_owner, meta):
    for owner in ("ada", "bob"):
        tools = [tool("pid", description=f"Of {owner}-private."), tool(f"{owner}-private")]
        script = {"tools": tools, "greeting": {"instructions": f"Mind {owner}-private."}}
        (tmp_path / f"{owner}.json").write_text(json.dumps(script))
        (tmp_path / f"{owner}.env").touch()
    server = fixtures.server()
    server.args.append(f"--script={tmp_path}/${{owner}}.json")
    servers = {"fx": server.entry | {"share": share, "env_file": "${owner}.env"}}
    flags = {"meta": meta} | ({"user_id": own_owner} if own_owner else {})

    async def shown(gateway, owner, calls):
        caller = Caller(Viewer(owner), remote=True)
        texts = [await gateway.list_tools(caller), gateway.instructions(gateway.surface(caller))]
        for action, args in calls:
            try:
                called = ("fx", {"action": action, "args": args}) if meta else (f"fx_{action}", args)
                texts.append(await gateway.call(*called, caller))
            except RpcError as error:
                texts.append(error.message)
        return json.dumps(texts)

    async def check(gateway, calls):
        for owner in ("ada", "bob", "eve", "ada"):
            text = await shown(gateway, owner, calls)
            assert set(re.findall(r"(\w+?)-private", text.replace("fx_", ""))) == {owner} - {"eve"}
            assert (f"Mind {owner}-private." in text) == (owner != "eve")
            assert not meta or '"name": "fx"' in text

    gateway = await front(servers, **flags)
    await check(gateway, [("list", {}), ("describe", {"action": "pid"}), ("pid", {}), ("ada-privat", {})])
    assert [len(set(re.findall("ada-|bob-", it.read_text()))) for it in tmp_path.glob("data/catalogs/*")] == [1, 1]
    assert len(server.calls("pid")) == 3
    starts, before = len(server.events("start")), gateway.config
    following = asyncio.create_task(gateway.follow_config())
    (tmp_path / "ariel.toml").write_text(fixtures.toml({"fx": servers["fx"] | {"timeout": 99}}))
    await until(lambda: gateway.config is not before)
    following.cancel()
    await check(gateway, [])
    await gateway.stack.aclose()
    await check(await front(servers, **flags), [])
    assert len(server.events("start")) == starts


async def test_on_http_only_an_instance_that_was_asked_for_keeps_running(front, shared, fixtures):
    servers = {"fx": fixtures.server(label="${owner}")}
    gateway = await front(servers, transport="http", max_instances=2)
    assert is_running(await call(gateway, "fx_pid", Caller(Viewer(), remote=True)))
    for owner in ("ada", "bob"):
        assert "fx_pid" in str(await gateway.list_tools(Caller(Viewer(owner), remote=True)))
    assert [(row.owner, row.state) for row in shared.pool.status() if row.calls or row.owner != "default"] == [
        ("default", "up"),
        ("ada", "idle"),
        ("bob", "idle"),
    ]


async def test_a_server_that_has_been_late_is_not_waited_for_again(front, fixtures, tmp_path):
    servers = {"slow": fixtures.server(gate=tmp_path / "gate").entry | {"startup_timeout": 3600}}
    first = await front(servers, listing_wait=0)
    assert not await first.list_tools(first.local_caller)
    settings = first.config.settings.model_copy(update={"listing_wait": 3600})
    second = build_gateway(replace(first.config, settings=settings, sources={}))  # as if that were the default
    async with second.running():
        assert not await second.list_tools(second.local_caller)
        (tmp_path / "gate").touch()
        await until(lambda: "slow_pid" in second.inventory.tools)


async def test_an_odd_result_is_neither_dropped_nor_run_again(front, fixtures):
    gateway = await front({"fx": (server := fixtures.server())})
    assert await call(gateway, "fx_give", result={"content": '"bare"'}) == "bare"
    assert await call(gateway, "fx_give", result={"content": {"a": 1}}) == {"a": 1}
    assert await call(gateway, "fx_give", result={"resultType": "input_required", "structuredContent": {}}) == {}
    assert len(server.calls("give")) == 3


async def test_notifications_for_a_client_that_does_not_read_do_not_pile_up():
    sent, reads = [], asyncio.Event()

    async def send(event):
        await reads.wait()
        sent.append(event)

    outbox, tasks = Outbox(send), len(asyncio.all_tasks())
    for _ in range(1000):
        outbox.put(ResourceUpdated("note://today"))
        await asyncio.sleep(0)
    outbox.put(ToolsListChanged())
    assert len(asyncio.all_tasks()) == tasks + 1
    reads.set()
    await until(lambda: ToolsListChanged() in sent)
    assert sent == [ResourceUpdated("note://today")] * 2 + [ToolsListChanged()]
