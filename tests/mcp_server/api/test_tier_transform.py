import re
from datetime import datetime
from typing import Annotated

import pytest
from fastmcp import Client, Context, FastMCP, FastMCPApp
from fastmcp.exceptions import NotFoundError, ToolError
from fastmcp.server.auth import require_scopes, restrict_tag
from fastmcp.server.middleware import AuthMiddleware, Middleware
from fastmcp.server.middleware.caching import ResponseCachingMiddleware
from fastmcp.server.providers.addressing import hashed_backend_name
from fastmcp.server.transforms import Namespace
from fastmcp.tools import tool
from fastmcp.utilities.tasks import TaskConfig
from mcp.shared.exceptions import MCPError
from pydantic import BaseModel, BeforeValidator, Field

from mcp_server.api import ConfigError, TierTransform, build_server
from tests.support.shop import TAGS, add_tool, names, over_http, refusal, shop, value, verifier

pytestmark = pytest.mark.anyio
ORDER = {"order_id": 7}


def tiered(server=None, **settings):
    server = server or shop()
    server.add_transform(TierTransform(**settings))
    return server


class Watcher(Middleware):
    def __init__(self):
        self.calls, self.listed = [], set()

    async def on_call_tool(self, context, call_next):
        self.calls.append((context.message.name, context.message.arguments))
        return await call_next(context)

    async def on_list_tools(self, context, call_next):
        tools = await call_next(context)
        self.listed.update(tool.name for tool in tools)
        return tools


async def test_with_no_setting_the_server_lists_and_answers_as_before():
    async with Client(shop()) as bare, Client(tiered()) as client:
        assert await client.list_tools() == await bare.list_tools()
        assert await client.call_tool("crm_1", ORDER) == await bare.call_tool("crm_1", ORDER)


class Customer(BaseModel, populate_by_name=True):
    full_name: str = Field(alias="label")


@pytest.mark.parametrize(
    ("kind", "sent", "fits"),
    [
        (bool, "yes", True),
        (datetime, 1_700_000_000, True),
        (set[int], [1, 1], True),
        (Customer, {"full_name": "Vera"}, True),
        (Annotated[list[str], BeforeValidator(lambda text: text.split(","))], "a,b", True),
        (int, "many", False),
    ],
)
async def test_a_flat_call_beyond_repair_is_the_servers_to_judge(kind, sent, fits):
    def echoing():
        server = FastMCP("shop")

        @server.tool
        def echo(given: kind) -> str:
            return repr(given)

        return server

    async with Client(echoing()) as bare, Client(tiered(echoing())) as client:
        result = await client.call_tool("echo", {"given": sent}, raise_on_error=False)
        assert result == await bare.call_tool("echo", {"given": sent}, raise_on_error=False)
    assert result.is_error is not fits


async def test_a_tool_that_the_server_serves_without_listing_stays_callable_unless_hidden():
    class Unlisting(Middleware):
        async def on_list_tools(self, context, call_next):
            return [tool for tool in await call_next(context) if not tool.name.endswith("_1")]

    server = tiered(shop(middleware=[Unlisting()]), expose="all,-admin", meta=True)
    async with Client(server) as client:
        await client.call_tool("crm_1", ORDER)
        await refusal(client, "admin_1", **ORDER)
        await refusal(client, "crm", action="crm_1", args=ORDER)
        assert "crm_1" not in (await value(client, "crm", action="list"))["tools"]
    assert server.ran == ["crm_1"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_variables_choose_tiers_and_dispatchers(monkeypatch, mode):
    monkeypatch.setenv("ARIEL_EXPOSE", "sales")
    monkeypatch.setenv("ARIEL_META", "1")
    async with Client(tiered(presets={"sales": "billing,crm"}), mode=mode) as client:
        billing, crm = await client.list_tools()
        assert (billing.name, crm.name) == ("billing", "crm")
        assert "order_id" in billing.description
        result = await client.call_tool("crm", {"action": "crm_3", "args": {"Order-ID": "7", "notes": "a"}})
        assert result.structured_content == {"tool": "crm_3", "order_id": 7, "notes": ["a"], "caller": None}


async def test_an_argument_beats_its_variable(monkeypatch):
    monkeypatch.setenv("ARIEL_EXPOSE", "all")
    async with Client(tiered(expose=["stock", "crm"], meta=True)) as client:
        assert await names(client) == ["crm", "stock"]


async def test_untagged_tools_have_the_servers_tier_and_primitives_stay_flat():
    server = shop()
    add_tool(server, "loose", set())
    add_tool(server, "search", {"primitives", "crm"})
    add_tool(server, "sudo", {"primitives", "admin"})
    async with Client(tiered(server, meta=True, expose="all,-admin,-crm,-stock")) as client:
        assert sorted(await names(client)) == ["billing", "reports", "shipping", "shop"]
        assert (await value(client, "shop", action="loose", args=ORDER))["tool"] == "loose"
    other = FastMCP("other")
    add_tool(other, "search", {"primitives", "crm"})
    add_tool(other, "refund", {"billing"})
    async with Client(tiered(other, meta=True, expose="billing")) as client:
        assert await names(client) == ["search", "billing"]


@pytest.mark.parametrize(("expose", "listed"), [("admin", ["shop_admin"]), ("all,-admin", ["crm"])])
async def test_a_tag_that_is_also_a_tools_name_still_selects_its_tools(expose, listed):
    server = FastMCP("shop")
    add_tool(server, "admin", {"crm"})
    add_tool(server, "wipe", {"admin"})
    async with Client(tiered(server, expose=expose, meta=True)) as client:
        assert await names(client) == listed


@pytest.mark.parametrize("added_first", [True, False])
async def test_its_middleware_sees_each_call_once_as_the_real_tool(added_first):
    server, watcher = shop(), Watcher()
    if added_first:
        server.add_middleware(watcher)
    tiered(server, meta=True)
    if not added_first:
        server.add_middleware(watcher)
    async with Client(server) as client:
        await client.call_tool("billing", {"action": "billing_1", "args": {"order_id": "7"}})
        await client.list_tools()
    assert watcher.calls == [("billing_1", ORDER)]
    assert len(watcher.listed) == 60 and not watcher.listed & set(TAGS)


async def test_a_tool_that_is_excluded_from_a_cache_runs_each_time():
    server = shop(middleware=[ResponseCachingMiddleware(call_tool_settings={"excluded_tools": ["billing_1"]})])
    async with Client(tiered(server, meta=True)) as client:
        for action in ("billing_1", "billing_2") * 2:
            assert await names(client) == sorted(TAGS)
            await client.call_tool("billing", {"action": action, "args": ORDER})
    assert server.ran == ["billing_1", "billing_2", "billing_1"]


def guarded_by_middleware():
    return shop(auth=verifier(), middleware=[AuthMiddleware(auth=restrict_tag("admin", scopes=["admin"]))])


def guarded_by_tool(**options):
    server = FastMCP("shop", **options)
    server.ran = []
    add_tool(server, "billing_1", {"billing"})
    add_tool(server, "admin_1", {"admin"}, auth=require_scopes("admin"))
    add_tool(server, "crm_1", {"crm"}, auth=require_scopes("admin"))
    return server


def guarded_in_a_mounted_server():
    server, child = FastMCP("shop", auth=verifier()), guarded_by_tool()
    server.mount(child)
    server.ran = child.ran
    return server


@pytest.mark.parametrize(
    "make", [guarded_by_middleware, lambda: guarded_by_tool(auth=verifier()), guarded_in_a_mounted_server]
)
async def test_auth_judges_the_real_tool_and_the_real_caller(make):
    server = make()
    add_tool(server, "wipe_ledger", {"billing", "admin"}, auth=require_scopes("admin"))
    tiered(server, meta=True, expose="work,-crm", presets={"work": "billing,admin"})
    async with over_http(server) as url, Client(url, auth="bob-token") as bob, Client(url, auth="alice-token") as alice:
        assert await names(bob) == ["billing"]
        assert await names(alice) == ["admin", "billing"]
        assert (await value(alice, "admin", action="admin_1", args=ORDER))["caller"] == "alice"
        assert (await value(bob, "billing", action="billing_1", args=ORDER))["caller"] == "bob"
        told = [
            (await bob.list_tools())[0].model_dump_json(),
            str(await value(bob, "billing", action="list")),
            await refusal(bob, "billing", action="wipe_ledgr"),
            await refusal(bob, "wipe_ledgr"),
        ]
        assert not any("wipe_ledger" in text or "admin" in text for text in told)
        assert "order_id" not in await refusal(bob, "billing", action="wipe_ledger", args={})
        await refusal(bob, "billing", action="describe", args={"tool": "wipe_ledger"})
        await refusal(bob, "admin", action="admin_1", args=ORDER)
        await refusal(bob, "admin_1", **ORDER)
    assert server.ran == ["admin_1", "billing_1"]


@pytest.mark.parametrize("make", [guarded_by_middleware, guarded_in_a_mounted_server])
async def test_a_caller_without_the_scope_learns_no_more_than_before(make):
    told = []
    for server in (make(), tiered(make())):
        async with over_http(server) as url, Client(url, auth="bob-token") as bob:
            told.append([await refusal(bob, "admin_1", **sent) for sent in (ORDER, {})])
    before, after = (re.findall(r"\w+", " ".join(texts)) for texts in told)
    assert after == before


@pytest.mark.parametrize("meta", [False, True])
async def test_a_hidden_tool_is_refused_by_every_route(meta):
    server, app = shop(), FastMCPApp("panel")
    add_tool(server, "refund_all", {"billing", "admin"})
    add_tool(server, "export", {"admin"}, version="1")
    add_tool(server, "export", {"billing"}, version="2")

    @app.add_tool
    @tool(tags={"admin"})
    def purge() -> str:
        server.ran.append("purge")
        return "purged"

    @server.tool(tags={"billing"})
    async def call_any(name: str, ctx: Context) -> str:
        return str(await ctx.fastmcp.call_tool(name, ORDER))

    server.add_provider(app)
    async with Client(tiered(server, expose="all,-admin", meta=meta)) as client:
        assert not [name for name in await names(client) if "admin" in name or name in ("refund_all", "purge")]
        for hidden in ("admin_1", "refund_all", "purge", hashed_backend_name("panel", "purge")):
            await refusal(client, hidden, **({} if "purge" in hidden else ORDER))
            await refusal(client, "billing", action=hidden, args=ORDER)
            await refusal(client, "billing", action="describe", args={"tool": hidden})
            await refusal(client, "admin", action=hidden, args=ORDER)
            await refusal(client, "call_any", name=hidden)
        assert (await client.call_tool("export", ORDER, version="1", raise_on_error=False)).is_error
        assert server.ran == []
        await client.call_tool("export", ORDER, version="2")
    assert server.ran == ["export"]


async def test_an_apps_own_tool_is_reached_by_its_hashed_name():
    server, app = shop(), FastMCPApp("panel")

    @app.add_tool
    @tool(tags={"crm"})
    def save(count: int) -> int:
        return count + 1

    server.add_provider(app)
    async with Client(tiered(server, meta=True)) as client:
        assert await value(client, hashed_backend_name("panel", "save"), count=1) == 2
        assert "save" not in (await value(client, "crm", action="list"))["tools"]


async def test_the_first_call_of_a_server_that_was_never_started_is_judged_too():
    with pytest.raises(NotFoundError):
        await tiered(expose="crm").call_tool("admin_1", ORDER)
    result = await tiered(meta=True).call_tool("crm", {"action": "crm_1", "args": ORDER})
    assert result.structured_content["tool"] == "crm_1"
    assert [tool.name for tool in await tiered(meta=True, expose="crm").list_tools()] == ["crm"]


async def test_reading_and_writing_are_kept_apart():
    server = tiered(meta="split", expose="crm")
    async with Client(server) as client, Client(tiered(read_only=True, expose="crm")) as reader:
        assert await names(client) == ["crm_read", "crm"]
        await refusal(client, "crm_read", action="crm_1", args=ORDER)
        assert await names(reader) == [f"crm_{number}" for number in range(0, 10, 2)]
        await refusal(reader, "crm_1", **ORDER)
        assert "order_id" not in await refusal(reader, "crm_1")
    assert server.ran == []


async def test_a_wrong_call_gets_the_signature_and_an_unknown_argument_is_named():
    server = tiered(meta=True)
    async with Client(server) as client:
        assert "Signature:" in await refusal(client, "crm", action="crm_1", args={})
        assert "`colour` is not a parameter" in await refusal(client, "crm", action="crm_1", args=ORDER | {"colour": 1})
    assert server.ran == []


async def test_tools_that_come_go_or_change_while_it_runs_are_followed():
    server = tiered(meta=True, expose="all,-admin")
    async with Client(server) as client:
        await client.list_tools()
        add_tool(server, "late", {"crm"})
        assert (await value(client, "crm", action="late", args=ORDER))["tool"] == "late"
        server.local_provider.remove_tool("late")
        add_tool(server, "late", {"crm", "admin"})
        await refusal(client, "crm", action="late", args=ORDER)
        server.disable(tags={"stock"})
        await refusal(client, "stock", action="stock_1", args=ORDER)
        assert "stock" not in await names(client)
    assert server.ran == ["late"]


async def test_a_dispatched_tool_has_its_context_and_its_own_errors():
    server, progress = shop(), []

    @server.tool(tags={"crm"})
    async def ask(ctx: Context) -> str:
        await ctx.report_progress(1, 2)
        raise ToolError(f"No customer {(await ctx.elicit('Who?', str)).data}")

    async def answer(*_):
        return {"value": "Vera"}

    async def note(done, total, _):
        progress.append((done, total))

    options = {"mode": "legacy", "elicitation_handler": answer, "progress_handler": note}
    async with Client(tiered(server, meta=True), **options) as client:
        assert await refusal(client, "crm", action="ask") == "No customer Vera"
    assert progress == [(1, 2)]


async def test_it_holds_when_its_server_is_mounted():
    parent, child = FastMCP("mall"), tiered(meta=True, expose="crm")
    parent.mount(child, namespace="shop")
    async with Client(parent) as client:
        await refusal(client, "shop_admin_1", **ORDER)
        assert (await value(client, "shop_crm", action="crm_1", args=ORDER))["tool"] == "crm_1"
        assert await names(client) == ["shop_crm"]
    assert child.ran == ["crm_1"]


async def test_a_parent_may_ask_it_for_tools_as_background_tasks_do():
    parent, child = FastMCP("mall"), tiered(expose="crm", meta=True)
    parent.mount(child)

    @parent.tool
    async def has(name: str) -> bool:
        return await child.get_tool(name) is not None

    @parent.tool
    async def tasks() -> int:
        return len(await child.get_tasks())

    async with Client(parent) as client:
        await client.list_tools()
        (await child.local_provider.get_tool("crm_1")).task_config = TaskConfig(mode="optional")
        assert await value(client, "tasks") == 1
        assert [await value(client, "has", name=name) for name in ("crm_1", "admin_1")] == [True, False]


async def test_a_transform_that_renames_may_follow_it():
    server = tiered(meta=True, expose="crm")
    server.add_transform(Namespace("eu"))
    async with Client(server) as client:
        assert (await value(client, "crm", action="eu_crm_1", args=ORDER))["tool"] == "crm_1"
        await refusal(client, "eu_admin_1", **ORDER)


async def test_a_mistyped_removal_serves_nothing(monkeypatch):
    monkeypatch.setenv("ARIEL_EXPOSE", "all,-admn")
    server = tiered()
    async with Client(server) as client:
        for request in (client.list_tools(), client.call_tool("admin_1", ORDER)):
            with pytest.raises(MCPError, match=r"ARIEL_EXPOSE.*admn.*'admin'"):
                await request
    assert server.ran == []


@pytest.mark.parametrize(
    "make",
    [
        lambda: tiered(guarded_by_middleware(), expose="all,-admn"),
        lambda: build_server({"shop": {"server": shop(), "tiers": "tags"}}, expose="all,-admn", auth=verifier()),
    ],
)
async def test_a_mistyped_removals_hint_goes_to_the_log_and_not_to_a_caller_with_a_token(make, caplog):
    async with over_http(make()) as url, Client(url, auth="bob-token") as bob:
        with pytest.raises(MCPError, match="Its log has the cause") as refused:
            await bob.list_tools()
    assert "admin" not in str(refused.value) and "'admin'" in caplog.text


def test_bad_settings_name_their_source(monkeypatch, caplog):
    with pytest.raises(ConfigError, match="from the argument `meta` cannot be 'maybe'"):
        TierTransform(meta="maybe")
    with pytest.raises(ConfigError, match=r"TierTransform: `presets\.sales`"):
        TierTransform(presets={"sales": 3})
    monkeypatch.setenv("ARIEL_PROFILE", "crm")
    TierTransform()
    assert "ARIEL_PROFILE has no effect" in caplog.text


async def test_one_transform_serves_one_server():
    transform, first, second = TierTransform(expose="crm"), shop(), shop()
    first.add_transform(transform)
    second.add_transform(transform)
    await first.list_tools()
    with pytest.raises(ConfigError, match="to one FastMCP server"):
        await second.call_tool("admin_1", ORDER)
