import json
from dataclasses import replace

import pytest

from mcp_server.errors import RpcError
from mcp_server.gateway.caller import Session

ALLOWLIST = '[mcp.allowlist]\nann = ["insight", "wiki"]\n"*" = ["context"]'
WAYS_ON = (
    "Options: (a) restart with --profile <family> or --profile full; (b) memory_load_family(family=<name>), preferred; "
    "(c) memory_smart_load(intent=...), easiest; (d) call the tool by name and act on JSON-RPC -32601. "
    "memory_call(tool, args) runs any of them, loaded or not."
)


def with_session(ariel):
    async def nothing():
        pass

    ariel.caller = replace(ariel.caller, session=Session(nothing))
    return ariel


def test_the_two_texts(start):
    core, full = (start(profile=profile)("memory_capabilities") for profile in ("core", "full"))
    assert core["summary"] == f"11 of 63 tools visible under profile 'core'; 52 not directly callable. {WAYS_ON}"
    assert full["summary"] == f"70 of 70 tools visible under profile 'full'; 0 not directly callable. {WAYS_ON}"
    assert core["to_describe_to_user"] == (
        "I can use 7 memory tools right now (think, dream, forget, evolve, project, ...). "
        "There are 52 more (recall, search, recall_protocol, get_smart_context, ...). "
        "I can load them on request, or you can restart me with another profile."
    )
    assert full["to_describe_to_user"] == (
        "I can use all 66 memory tools right now (think, dream, forget, evolve, project, ...). "
        "There is nothing left to load."
    )


@pytest.mark.parametrize(
    ("profile", "opening"), [("graph", "15 of 63"), ("admin", "18 of 70"), ("wiki,context", "27 of 63")]
)
def test_counts(start, profile, opening):
    assert start(profile=profile)("memory_capabilities")["summary"].startswith(f"{opening} tools")


def test_one_more_tool_is_singular_and_the_label_has_a_fixed_order(start):
    profile = "wiki,write,insight,context,tool:memory_watch,tool:memory_proposals,tool:memory_report_card"
    manifest = start(profile=profile, meta="1")("memory_capabilities")
    assert "There is 1 more (daily_brief). I can load it" in manifest["to_describe_to_user"]
    assert manifest["profile"].startswith("context,insight,write,wiki,tool:")
    assert "48 sit behind dispatchers: those of context, insight, write, wiki" in manifest["summary"]


def test_older_manifests_and_one_family(start):
    ariel = start(profile="core")
    assert list(ariel("memory_capabilities", accept="v1")) == ["schema_version", "version", "profile"]
    assert list(ariel("memory_capabilities", accept="v2")) == ["schema_version", "version", "profile", "families"]
    rows = ariel("memory_capabilities", family="review", include_schema=True)["tools"]
    assert [(row["family"], row["callable_now"], row["inputSchema"]["type"]) for row in rows] == [
        ("review", False, "object")
    ] * 4


def test_a_permitted_tool_says_how_to_load_it_and_then_works(start):
    ariel = with_session(start(profile="core"))
    with pytest.raises(RpcError, match=r'memory_load_family\(family="wiki"\)') as caught:
        ariel.call("wiki_list", {})
    assert caught.value.code == -32601
    ariel("memory_call", tool="wiki_add", args={"title": "T", "content": "text"})
    assert len(ariel("memory_load_family", family="wiki")["tools"]) == 9
    assert ariel("wiki_list")["count"] == 1
    assert ariel("memory_capabilities")["summary"].startswith("20 of 63")


def test_smart_load_loads_just_what_it_finds(start):
    ariel = with_session(start(profile="core"))
    before = set(ariel.names())
    found = ariel("memory_smart_load", intent="shorten a long log", limit=2)
    assert (found["tools"][0]["name"], found["method"]) == ("memory_compress", "fts")
    assert set(ariel.names()) == before | {tool["name"] for tool in found["tools"]}


@pytest.mark.parametrize("intent", ["?!*()\"'", "xylophonist", "qq " * 100_000])
def test_an_odd_intent_finds_nothing(start, intent):
    assert start(profile="core")("memory_smart_load", intent=intent)["tools"] == []


@pytest.mark.parametrize(
    ("settings", "tool", "said"),
    [
        ({"profile": "core"}, "memory_backup", "No tool"),
        ({"profile": "-tool:wiki_delete"}, "wiki_delete", "is denied: removed by"),
        ({"profile": "core", "read_only": True}, "wiki_add", "is denied: read-only"),
        ({"profile": "full", "user_id": "ann", "toml": ALLOWLIST}, "memory_remember", "No tool"),
    ],
)
def test_what_is_not_permitted_cannot_be_found_loaded_or_called(start, settings, tool, said):
    ariel = with_session(start(**settings))
    answers = [ariel.call("memory_load_family", {"family": family}) for family in ("admin", "wiki", "write")]
    answers += [ariel("memory_smart_load", intent=tool, limit=70), ariel("memory_capabilities"), ariel.tools()]
    assert tool not in json.dumps(answers).replace(f"-tool:{tool}", "the profile's own label")
    assert said in ariel.error("memory_call", tool=tool)
    with pytest.raises(RpcError) as caught:
        ariel.call(tool, {})
    assert caught.value.code == -32602


def test_the_allowlist_shows_in_the_manifest_and_holds_under_expose(start):
    families = [start(toml=ALLOWLIST, profile="core", user_id=owner)("memory_capabilities") for owner in ("ann", "bob")]
    assert [manifest["agent_permitted_families"] for manifest in families] == [
        ["primitives", "insight", "wiki"],
        ["primitives", "context"],
    ]
    assert len(start(toml=ALLOWLIST, expose="all", user_id="bob").tools()) == 14


def test_without_memory_the_four_are_named_after_the_gateway(start):
    ariel = start(profile="core", memory=False)
    assert ariel.names() == ["ariel_capabilities", "ariel_load_family", "ariel_smart_load", "ariel_call"]
