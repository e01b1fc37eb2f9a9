"""What a dispatcher shows of its members, what stays flat, and the guidance that goes with a listing."""

import json
import re
from dataclasses import replace

import pytest

from mcp_server.errors import RpcError
from mcp_server.gateway.caller import Session
from mcp_server.gateway.client_channel import ClientChannel
from mcp_server.gateway.listing.tokens import count_tokens, listing_tokens
from tests.support.console import tool, with_servers
from tests.support.wire import MODERN, serve

TEXT = {"type": "string"}


@pytest.fixture
def front(start, tmp_path):
    return lambda catalogs, **flags: start(config=with_servers(tmp_path, catalogs), memory=False, **flags)


def texts(entry):
    return entry["description"], entry["inputSchema"]["properties"]["action"].get("description", "")


def test_a_signature_shows_what_a_name_does_not_tell(front):
    line = {"type": "object", "required": ["sku"], "properties": {"sku": TEXT, "qty": {"type": "integer"}}}
    fields = {
        "tenant": TEXT,
        "lines": {"type": "array", "items": line},
        "status": {"anyOf": [{"enum": ["draft", "on hold", "1"]}, {"type": "null"}]},
        "due": {"type": "string", "format": "date"},
        "cut_off": {"type": "string", "description": "As YYYYMMDDHHMM, in UTC"},
        "prio": {"enum": [1, 2], "description": "1 = urgent, 2 = routine"},
        "amount": {"type": "integer", "description": "In minor units."},
        "ttl_minutes": {"type": "integer", "description": "Minutes to keep it"},
        "blind": {"type": "boolean"},
        "serve": {"type": "string", "description": "'true' or 'false'"},
        "term": {"type": "string", "pattern": "^[0-9]{4}(AU|SP)$"},
        "plate": {"type": "string", "description": "Upper case, no spaces"},
        "position": {"type": "integer", "description": "Zero-based index"},
        "cc": {"type": "array", "items": TEXT},
        "extra": {"type": "object"},
    }
    tools = [
        tool("create", properties=fields, required=["tenant", "lines"]),
        tool("查询天气", properties={"tenant": TEXT}, required=["tenant"]),
    ]
    ariel = front({"shop": tools}, meta="1")
    (entry,) = ariel.tools()
    shown, replaced = re.fullmatch(r"(.*), (\S+) \[查询天气\]\(tenant\)", entry["description"]).groups()
    assert shown.partition(". ")[2] == (
        "Put parameters in args as JSON. action(required;optional): describe(tool), list, "
        'create(tenant lines[{sku;qty}];status:draft/"on hold"/"1" due~YYYY-MM-DD cut_off~YYYYMMDDHHMM~UTC '
        "prio:1=urgent/2=routine amount~'minor units' ttl_minutes blind:bool serve:string "
        "term~'^[0-9]{4}(AU|SP)$' plate~'Upper case'~'no spaces' position~Zero-based cc[] extra{})"
    )
    for action in (replaced, "查询天气"):
        assert ariel("shop", action=action, args={"tenant": "t"})["tool"] == "查询天气"


def many(count):
    return [
        tool(
            f"do_thing_{n}",
            properties={f"{word}_{n}": TEXT for word in ("what", "when", "why")},
            required=[f"what_{n}"],
        )
        for n in range(count)
    ]


@pytest.mark.parametrize(
    ("count", "present", "absent"),
    [
        (25, "(what_0;when_0 why_0)", "..."),
        (42, ";...)", "has more"),
        (90, "do_thing_89", "when_"),
        (400, "list has more", "(what"),
    ],
)
def test_past_its_cap_a_dispatcher_shows_less_of_each_member(front, count, present, absent):
    (entry,) = front({"big": many(count)}, meta="1", dispatcher_tokens=600).tools()
    description, continued = texts(entry)
    assert len(description) < 1024
    assert present in description + continued
    assert absent not in description + continued
    assert listing_tokens([entry]) < 600 + 200
    if count <= 42:
        assert all(re.search(rf"do_thing_{n}\b", description) for n in range(count))
    assert front({"big": many(count)}, meta="1", dispatcher_tokens=600).tools() == [entry]


def test_by_default_every_member_has_its_signature(front):
    (entry,) = front({"big": many(300)}, meta="1").tools()
    assert len(entry["description"]) < 1024
    assert all(f"do_thing_{n}(what_{n};when_{n} why_{n})" in " ".join(texts(entry)) for n in range(300))


def test_doctor_names_what_the_cap_hides(cli, tmp_path, monkeypatch):
    config = with_servers(tmp_path, {"big": many(42), "small": many(2)})
    arguments = ("doctor", "--config", str(config), "--no-memory", "--meta")
    assert "dispatcher_tokens" not in json.dumps(cli.json(*arguments)["findings"])
    monkeypatch.setenv("ARIEL_DISPATCHER_TOKENS", "600")
    (finding,) = (row for row in cli.json(*arguments)["findings"] if "dispatcher_tokens" in str(row["fix"]))
    assert finding["name"] == "big" and "hides the optional parameters" in finding["detail"]
    assert "do_thing_0" in finding["about"]


def test_what_nearly_all_members_take_is_said_once(front):
    shared = {"properties": {"owner": TEXT, "repo": TEXT}, "required": ["owner", "repo"]}
    (entry,) = front({"hub": [tool("whoami"), *(tool(f"do_{n}", **shared) for n in range(20))]}, meta="1").tools()
    assert " All but whoami take (owner repo). " in entry["description"]
    assert entry["description"].count("owner") == 1


def test_a_recursive_shape_is_said_once_and_its_label_keeps_one_meaning(front):
    def searching(name, leaf):
        node = {"$ref": "#/$defs/Filter"}
        shape = {"title": "Filter", "properties": {leaf: TEXT, "and": {"items": node}, "not": node}}
        return tool(name, properties={"where": node, "having": node}, **{"$defs": {"Filter": shape}})

    (entry,) = front({"db": [searching("a", "is"), searching("b", "is"), searching("c", "like")]}, meta="1").tools()
    assert entry["description"].partition("JSON. ")[2] == (
        "#Filter={;is and[#Filter] not#Filter}. #Filter-1={;like and[#Filter-1] not#Filter-1}. "
        "action(required;optional): describe(tool), list, a(;where#Filter having#Filter), "
        "b(;where#Filter having#Filter), c(;where#Filter-1 having#Filter-1)"
    )


def test_a_dispatcher_says_what_its_server_is_for(front):
    tools = [tool("get_forecast", "Rain and wind for a city."), tool("getStormAlerts", "Warnings for a city.")]
    (entry,) = front({"天气": tools}, meta="1").tools()
    assert entry["description"].startswith("天气 tools: forecast city storm alerts. Put parameters in args as JSON. ")
    assert {"forecast", "storm", "rain", "warnings"} <= set(entry["_meta"]["anthropic/searchHint"].split())
    assert "(天气: forecast storm alerts)" in json.dumps(
        front({"天气": tools}, profile="core").tools(), ensure_ascii=False
    )


def test_the_memory_listings_keep_their_budgets_and_every_member_has_its_signature(start):
    assert listing_tokens(start().tools()) <= 950
    assert listing_tokens(start(expose="all", meta="1", detail="names").tools()) <= 1450
    ariel = start(expose="all", meta="1")
    assert listing_tokens(ariel.tools()) <= 2200
    for entry in ariel.tools()[7:]:
        for name in ariel(entry["name"], action="list")["tools"]:
            assert f" {name.removeprefix('memory_')}(" in " ".join(texts(entry))
        assert ";...)" not in " ".join(texts(entry))


def test_describe_takes_several_members(start):
    described = start(expose="wiki", meta="1")("wiki", action="describe", args={"tools": ["add", "wiki_read"]})
    assert [entry["name"] for entry in described["tools"]] == ["wiki_add", "wiki_read"]


class AppHost(ClientChannel):
    capabilities = {"extensions": {"io.modelcontextprotocol/ui": {}}}  # noqa: RUF012


@pytest.mark.parametrize("flags", [{"expose": "bank"}, {"profile": "bank"}], ids=["expose", "profile"])
def test_what_a_client_must_see_stays_flat_and_an_apps_own_tool_reaches_no_model(front, flags):
    tools = [
        tool("balance"),
        tool("pay") | {"_meta": {"anthropic/requiresUserInteraction": True}},
        tool("chart") | {"_meta": {"ui": {"resourceUri": "ui://chart"}}},
        tool("redraw", "Redraw the chart.") | {"_meta": {"ui": {"visibility": ["app"]}}},
    ]
    ariel = front({"bank": tools}, meta="1", **flags)
    assert ariel.names()[:2] == ["bank_pay", "bank"]
    assert ariel.tools()[1]["description"].endswith("list, balance(), chart()")
    assert "call it directly" in ariel.error("bank", action="pay")
    assert "has no action" in ariel.error("bank", action="redraw")
    seen = [ariel.tools(), ariel("bank", action="list")]
    if "profile" in flags:
        assert "call it directly" in ariel.error("ariel_call", tool="bank_pay")
        assert "No tool" in ariel.error("ariel_call", tool="bank_redraw")
        seen += [ariel("ariel_smart_load", intent="redraw the chart"), ariel("ariel_capabilities")]
    assert "redraw" not in json.dumps(seen).lower()
    assert [ariel(name)["tool"] for name in ("bank_pay", "redraw", "balance")] == ["pay", "redraw", "balance"]
    ariel.caller = replace(ariel.caller, channel=AppHost())
    assert ariel.names()[:3] == ["bank_pay", "bank_chart", "bank"]
    assert ariel.tools()[2]["description"].endswith("list, balance()")
    assert ariel.names()[-1] == "redraw"


def test_an_apps_own_tool_is_out_of_reach_where_its_server_is(front):
    tools = [tool("redraw") | {"_meta": {"ui": {"visibility": ["app"]}}}]
    ariel = front({"bank": tools, "other": [tool("x")]}, expose="other")
    ariel.tools()
    with pytest.raises(RpcError, match="Unknown tool"):
        ariel.call("redraw", {})


@pytest.mark.parametrize("count", [2, 60])
def test_a_profile_names_its_families_within_a_bound(front, tmp_path, count):
    catalogs = {f"service-{n}": [tool("send_invoice"), tool("void_invoice")] for n in range(count)}
    ariel = front(catalogs, profile="core")
    (search,) = (entry for entry in ariel.tools() if entry["name"] == "ariel_smart_load")
    families = search["description"].partition("Families:")[2]
    assert count_tokens(families) <= 120
    assert ("service-1 (invoice send void)" if count == 2 else " more.") in families
    assert ariel("ariel_capabilities", family="service-0")["families"][0]["description"] == "invoice send void"


def test_the_least_recently_used_loaded_tool_leaves_the_list_and_stays_callable(front):
    async def changed():
        pass

    ariel = front({"zoo": [tool(name) for name in ("ant", "bee", "cat", "dog")]}, profile="core", max_loaded=2)
    ariel.caller = replace(ariel.caller, session=Session(changed))
    for name in ("ant", "bee"):
        ariel("ariel_smart_load", intent=name)
    ariel("zoo_ant")
    ariel("ariel_smart_load", intent="cat")
    assert [name for name in ariel.names() if name.startswith("zoo")] == ["zoo_ant", "zoo_cat"]
    assert ariel("zoo_bee")["tool"] == "bee"
    with pytest.raises(RpcError, match="not loaded"):
        ariel.call("zoo_dog", {})


def test_instructions_reach_a_client_once_and_tell_of_nothing_out_of_reach(start, tmp_path):
    guidance = {
        "shop": "Look before you buy. Call wipe only at night.\nPrices are in cents.",
        "wordy": "Mind this. " * 300,
        "vault": "The vault opens on Tuesdays.",
    }
    entries = {name: {"env": {"GREETING": json.dumps({"instructions": text})}} for name, text in guidance.items()}
    config = with_servers(tmp_path, {name: [tool("look"), tool("wipe")] for name in guidance}, entries=entries)
    ariel = start(config=config, expose="shop,wordy,-tool:shop_wipe", meta="1", memory=False)
    ariel.tools()
    flags = (
        "--config",
        config,
        "--data-dir",
        ariel.data_dir,
        "--no-memory",
        "--meta",
        "--expose",
        "shop,wordy,-tool:shop_wipe",
    )
    own = 'A tool that lists actions takes {"action":NAME,"args":{...}}.'
    wanted = f"{own}\n\nshop: Look before you buy.\nPrices are in cents."
    with serve(*flags) as client:
        assert client.initialized["instructions"] == wanted
    with serve(*flags, era=MODERN) as client:
        assert client.request("server/discover")["instructions"] == wanted
    assert "instructions" not in ariel("shop", action="describe", args={"tool": "look"})
    for action, args in (("list", {}), ("describe", {"tool": "look"})):
        assert ariel("wordy", action=action, args=args)["instructions"] == guidance["wordy"].strip()
    assert "'list' repeats them" in ariel("wordy", action="describe", args={"tool": "wipe"})["instructions"]
    ariel.caller = replace(ariel.caller, session=Session(None))
    assert ariel("wordy", action="describe", args={"tool": "wipe"})["instructions"] == guidance["wordy"].strip()

    flat = start(config=config, memory=False).gateway
    sent = flat.instructions(flat.surface(flat.local_caller))
    assert len(sent) < 2048
    assert guidance["vault"] in sent
    assert sent.endswith(" [...]")
