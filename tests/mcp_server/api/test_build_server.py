import asyncio
import json
import sys
import tempfile
import traceback
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import psutil
import pytest
from fastmcp import Client, Context, FastMCP
from fastmcp.client.transports import StdioTransport
from mcp.shared.exceptions import MCPError

from mcp_server.api import ConfigError, build_server
from tests.support import scripted_server
from tests.support.shop import TAGS, add_tool, names, over_http, refusal, shop, value, verifier

pytestmark = pytest.mark.anyio
SCRIPTED = {"command": Path(sys.executable), "args": (scripted_server.__file__,)}
ORDER = {"order_id": 7}
SECRET = "s3cr3t-Value-0123456789"


def processes():
    return [it for it in psutil.Process().children() if scripted_server.__file__ in " ".join(it.cmdline())]


async def calls_so_far(client):
    return (await value(client, "fx_do"))["seen"].count("tools/call")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_entries_and_objects_are_served_as_dispatchers(mode):
    server = build_server({"fx": SCRIPTED, "shop": shop(instructions="Amounts are in cents.")}, meta="1", memory=False)
    async with Client(server, mode=mode) as client:
        assert await names(client) == ["fx", "shop"]
        assert "shop: Amounts are in cents." in client.instructions
        assert (await value(client, "fx", action="do", args={"session": 5}))["arguments"] == {"session": "5"}
        result = await client.call_tool("shop", {"action": "crm_1", "args": {"order_id": "7"}})
        assert result.structured_content == {"tool": "crm_1", "order_id": 7, "notes": None, "caller": None}
        assert "Did you mean `shop` with action 'crm_1'?" in await refusal(client, "shop_crm1")
    assert not processes()


async def test_an_object_takes_the_keys_of_an_entry():
    inner = shop()
    entry = {"server": inner, "tiers": "tags", "exclude_tools": ["crm_1"]}
    async with Client(build_server({"shop": entry}, meta=True, expose="sales", presets={"sales": TAGS[:2]})) as client:
        assert await names(client) == ["billing", "crm"]
        await refusal(client, "crm", action="crm_1", args=ORDER)
        await refusal(client, "shop_admin_1", **ORDER)
    assert inner.ran == []


async def test_a_selection_that_turns_out_wrong_fails_the_listing():
    async with Client(build_server({"shop": {"server": shop(), "tiers": "tags"}}, expose="all,-admn")) as client:
        with pytest.raises(MCPError, match="admn"):
            await client.list_tools()
        await refusal(client, "shop_admin_1", **ORDER)


def test_it_can_be_entered_again_on_another_event_loop(tmp_path):
    inner = shop()
    server = build_server({"fx": SCRIPTED, "shop": inner}, data_dir=tmp_path)

    async def visit(text):
        async with Client(server) as client:
            await client.call_tool("think", {"text": text})
            return await calls_so_far(client), await names(client), str(await value(client, "dream", query="tea"))

    asyncio.run(visit("Vera drinks green tea"))
    add_tool(inner, "late", set())
    calls, listed, found = asyncio.run(visit("The office is in Lisbon"))
    assert calls == 1 and "shop_late" in listed and "green tea" in found
    assert not processes()


async def test_clients_on_two_event_loops_may_overlap():
    server = build_server({"fx": SCRIPTED})

    async def visit():
        async with asyncio.timeout(60), Client(server) as client:
            return await calls_so_far(client)

    async with Client(server) as client:
        assert await calls_so_far(client) == 1
        assert await asyncio.to_thread(asyncio.run, visit()) == 1
        assert await calls_so_far(client) == 2
    assert not processes()


async def test_an_object_may_ask_in_the_handshake_eras_way():
    inner = FastMCP("shop")

    @inner.tool
    async def ask(ctx: Context) -> str:
        return (await ctx.elicit("Who?", str)).data

    async def answer(*_):
        return {"value": "Vera"}

    server = build_server({"shop": {"server": inner, "protocol": "handshake"}})
    for mode in ("auto", "legacy"):
        async with Client(server, mode=mode, elicitation_handler=answer) as client:
            assert (await client.call_tool("shop_ask")).data == "Vera"


async def test_it_runs_until_its_last_client_has_left():
    events = []

    @asynccontextmanager
    async def lifespan(_):
        events.append("up")
        try:
            yield
        finally:
            events.append("down")

    server = build_server({"fx": SCRIPTED, "shop": shop(lifespan=lifespan)})
    async with AsyncExitStack() as stack:
        async with Client(server) as first:
            second = await stack.enter_async_context(Client(server))
            assert await calls_so_far(first) == 1
        assert await calls_so_far(second) == 2
        assert events == ["up"]
    assert events == ["up", "down"] and not processes()


async def test_an_object_that_cannot_start_fails_the_connection():
    @asynccontextmanager
    async def lifespan(_):
        raise OSError("no database")
        yield

    with pytest.raises(Exception, match="no database"):
        async with Client(build_server({"shop": shop(lifespan=lifespan)})):
            pass


async def test_two_servers_share_nothing(tmp_path):
    one, other = (build_server({"fx": SCRIPTED}, data_dir=tmp_path / name) for name in ("one", "other"))
    async with Client(one) as first:
        async with Client(other) as second:
            await first.call_tool("think", {"text": "Vera drinks green tea"})
            assert "green" not in str(await value(second, "dream", query="tea"))
            assert (await calls_so_far(first), await calls_so_far(second)) == (1, 1)
        assert await calls_so_far(first) == 2
        assert "green" in str(await value(first, "dream", query="tea"))


async def test_the_users_config_and_variables_count_only_when_asked_for(tmp_path, monkeypatch):
    config = tmp_path / "config" / "ariel" / "ariel.toml"
    config.parent.mkdir(parents=True)
    config.write_text(f"[servers.mine]\ncommand = '{sys.executable}'\nargs = ['{scripted_server.__file__}']\n")
    monkeypatch.setenv("ARIEL_META", "1")
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    async with Client(build_server({"fx": SCRIPTED})) as client:
        assert await names(client) == ["fx_do"]
        await client.call_tool("fx_do")
    assert not (tmp_path / "share").exists() and not list((tmp_path / "tmp").iterdir())

    async with Client(build_server({"fx": SCRIPTED}, config=config, memory=False)) as client:
        assert await names(client) == ["mine_do", "fx_do"]
    async with Client(build_server({"fx": SCRIPTED}, user_config=True)) as client:
        assert {"think", "mine", "fx"} <= set(await names(client))


async def test_it_can_be_mounted_and_can_mount():
    parent, ariel = FastMCP("mall"), build_server({"fx": SCRIPTED}, meta=True)
    ariel.mount(shop(mask_error_details=True))
    parent.mount(ariel, namespace="in")
    parent.mount(shop())
    async with Client(parent) as client:
        assert {"in_fx", "in_crm_1", "crm_1"} <= set(await names(client))
        for count in (1, 2):
            assert (await value(client, "in_fx", action="do"))["seen"].count("tools/call") == count
        assert (await value(client, "in_crm_1", **ORDER))["tool"] == "crm_1"
        assert (await value(client, "crm_2", **ORDER))["tool"] == "crm_2"
    assert not processes()


async def test_its_methods_work_without_a_client():
    server = build_server({"fx": SCRIPTED})
    assert [tool.name for tool in await server.list_tools()] == ["fx_do"]
    assert "tools/call" in (await server.call_tool("fx_do")).content[0].text
    assert not processes()


async def test_it_can_be_run_on_stdio(tmp_path):
    program = tmp_path / "serve.py"
    entry = json.dumps({"command": sys.executable, "args": [scripted_server.__file__]})
    program.write_text(
        f"from mcp_server.api import build_server\nbuild_server({{'fx': {entry}}}).run(show_banner=False)"
    )
    async with Client(StdioTransport(sys.executable, [str(program)], keep_alive=False)) as client:
        assert await calls_so_far(client) == 1


async def test_over_http_each_token_has_its_own_memory_and_instance(tmp_path):
    server = build_server({"fx": SCRIPTED}, data_dir=tmp_path, expose="all", auth=verifier())
    async with over_http(server) as url, Client(url, auth="alice-token") as alice, Client(url, auth="bob-token") as bob:
        await alice.call_tool("think", {"text": "Vera drinks green tea"})
        assert "green" in str(await value(alice, "dream", query="tea"))
        assert "green" not in str(await value(bob, "dream", query="tea", user_id="alice"))
        assert [await calls_so_far(client) for client in (alice, bob, alice)] == [1, 1, 2]
        async with Client(server) as local:
            assert "memory_backup" in set(await names(local)) - set(await names(alice))


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_confirmation_and_progress_reach_the_client(mode):
    inner, asked, progress = FastMCP("shop"), [], []

    @inner.tool
    async def refund(ctx: Context) -> int:
        await ctx.report_progress(1, 2)
        return 5

    async def agree(message, *_):
        asked.append(message)
        return {}

    async def note(done, total, _):
        progress.append((done, total))

    server = build_server({"shop": {"server": inner, "confirm": "refund"}})
    async with Client(server, mode=mode, elicitation_handler=agree, progress_handler=note) as client:
        assert (await client.call_tool("shop_refund")).data == 5
    assert (asked, progress) == (["Run shop_refund?"], [(1, 2)])


async def test_prompts_and_resources_pass_through():
    inner = FastMCP("shop")

    @inner.prompt
    def greet(name: str) -> str:
        return f"Greet {name}"

    inner.resource("shop://logo", name="logo")(lambda: b"\x89PNG")
    inner.resource("shop://orders/{number}", name="order")(lambda number: f"Order {number}")
    async with Client(build_server({"shop": inner})) as client:
        (prompt,) = await client.list_prompts()
        assert prompt.arguments[0].required
        assert (await client.get_prompt(prompt.name, {"name": "Vera"})).messages[0].content.text == "Greet Vera"
        (logo,), (orders,) = await client.list_resources(), await client.list_resource_templates()
        assert (await client.read_resource(logo.uri))[0].blob == "iVBORw=="
        assert (await client.read_resource(orders.uri_template.format(number=3)))[0].text == "Order 3"
        with pytest.raises(MCPError, match=r"not found|Unknown"):
            await client.read_resource("other://thing")


async def test_a_server_that_is_down_says_why_without_its_secret(caplog):
    script = "import os, sys; sys.exit('bad key ' + os.environ['API_KEY'])"
    broken = {"command": sys.executable, "args": ["-c", script], "env": {"API_KEY": SECRET}}
    async with Client(build_server({"fx": SCRIPTED, "down": broken})) as client:
        assert await names(client) == ["fx_do"]
        assert "bad key [masked]" in await refusal(client, "down_do")
    assert "bad key" in caplog.text and SECRET not in caplog.text


@pytest.mark.parametrize(
    ("servers", "settings", "expected"),
    [
        ({}, {}, "Pass `data_dir`"),
        ({"fx": SCRIPTED}, {"memory": True}, "Pass `data_dir`"),
        ({"fx": SCRIPTED}, {"expos": SECRET}, "no argument `expos`. Did you mean 'expose'?"),
        ({"fx": SCRIPTED}, {"port": 1}, "`port` is a setting of `ariel serve`"),
        ({"fx": SCRIPTED}, {"expose": "all,-admin"}, "from the argument `expose`"),
        ({"fx": SCRIPTED}, {"presets": {"a": "nothing"}}, "^Preset 'a'"),
        ({"fx": SCRIPTED}, {"data_dir": "data", "database_url": f"mysql://u:{SECRET}@db/x"}, "`database_url`"),
        ({"fx": f"https://example.com/?key={SECRET}"}, {}, "Server 'fx' is a str"),
        ({"fx": {"url": "https://example.com", "header": {"A": SECRET}}}, {}, "`header` is unknown"),
        ({"fx": {"url": "https://example.com", "headers": {"A": [SECRET]}}}, {}, "`headers.A`"),
        ({"fx": {"command": "x", "env": {"A": object()}}}, {}, "`env.A`"),
        ({"fx": {"server": "shop"}}, {}, "`server` is a str"),
        ({"fx": {"server": FastMCP("shop"), "env": {"A": SECRET}}}, {}, "`env` does not go with a FastMCP object"),
    ],
)
def test_a_bad_argument_is_refused_at_once_and_shows_no_secret(servers, settings, expected):
    with pytest.raises(ConfigError, match=expected) as refused:
        build_server(servers, **settings)
    assert SECRET not in "".join(traceback.format_exception(refused.value))
