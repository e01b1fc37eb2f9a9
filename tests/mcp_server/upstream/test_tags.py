"""Tags, free names, and removals that find nothing, over servers that list a given catalog."""

import pytest

from mcp_server.assembly import build_gateway
from mcp_server.config import load_config
from mcp_server.errors import ConfigError
from mcp_server.messages import tags_of
from tests.support.console import Cli, tool, with_servers
from tiers import Exposure, Viewer, tag_name
from tiers.resolver import Loaded

BY_TAGS = {"tiers": "tags"}
DOWN = {"command": "no-such-program"}


def tagged(name, *tags, key="fastmcp"):
    return tool(name) | {"_meta": {key: {"tags": list(tags)}}}


SHOP = [
    tagged("invoice", "billing"),
    tagged("refund", "billing", "admin"),
    tagged("delete_user", "Admin"),
    tool("ping"),
]


@pytest.fixture
def cli(monkeypatch, capsys):
    return Cli(monkeypatch, capsys)


@pytest.fixture
def start(tmp_path):
    """A gateway that has read its servers' catalogs."""

    def start(catalogs=None, *, entries=None, tables=None, **flags):
        path = with_servers(tmp_path, catalogs or {"shop": SHOP}, entries=entries, **(tables or {}))
        flags = {"config": path, "data_dir": tmp_path / "data", "memory": False} | flags
        build_gateway(load_config(flags | {"expose": "all", "profile": None})).probe_once(only_unknown=True)
        return build_gateway(load_config(flags))

    return start


def surface(gateway):
    return gateway.surface(gateway.local_caller)


def reached(gateway):
    return {name for name, card in surface(gateway).permitted.items() if card.original_name}


def dispatched(gateway):
    return {name: list(dispatcher.members) for name, dispatcher in surface(gateway).dispatchers.items()}


@pytest.mark.parametrize(
    ("meta", "tags"),
    [
        ({"fastmcp": {"tags": ["a", 1, " "]}, "_fastmcp": {"tags": ["b"]}}, {"a", "b"}),
        ({"fastmcp": {"tags": "admin"}}, set()),
        ({"fastmcp": []}, set()),
        (None, set()),
    ],
)
def test_tags_are_read_from_either_key(meta, tags):
    assert tags_of({"_meta": meta}) == tags


def test_names_of_tags_stay_apart_when_letters_are_lost():
    assert tag_name(" Pet Store/v2 ") == "pet_store_v2"
    names = [tag_name(tag) for tag in ("用户 API", "订单 API", "API", "***", "x" * 90, "x" * 91)]
    assert len(set(names)) == len(names)
    assert [tag_name(name) for name in names] == names


@pytest.mark.parametrize(
    ("expose", "tools"),
    [
        ("tag:billing", {"invoice", "refund"}),
        ("tag:ADMIN", {"refund", "delete_user"}),
        ("shop,-tag:admin", {"invoice", "ping"}),
        ("safe", {"invoice"}),
        ("all,-risky", {"invoice", "ping"}),
    ],
)
def test_a_tag_selects_and_removes(start, expose, tools):
    tables = {"presets": {"safe": "tag:billing,-tag:admin"}, "tiers": {"risky": {"tools": ["tag:admin"]}}}
    assert reached(start(expose=expose, tables=tables)) == {f"shop_{name}" for name in tools}


def test_a_key_narrows_by_tag_and_fails_closed(start):
    inventory = start({"shop": [tagged("a", "x", key="_fastmcp"), tool("b")]}).inventory

    def for_key(selection):
        return list(inventory.surface(Viewer("ann", narrowing=Exposure(selection)), Loaded()).permitted)

    assert (for_key("tag:x"), for_key("all,-tag:x"), for_key("all,-tag:gone")) == (["shop_a"], ["shop_b"], [])


def test_a_tag_skips_a_restricted_server_but_its_removal_does_not(start):
    entries = {"shop": {"restricted": True}}
    assert reached(start(expose="tag:billing", entries=entries)) == set()
    assert reached(start(expose="shop,-tag:admin", entries=entries)) == {"shop_invoice", "shop_ping"}


@pytest.mark.parametrize("group", ["by_tag", "by_glob", "of_tag", "of_glob", "of_tier", "of_name"])
def test_removing_a_tier_or_preset_of_ones_own_is_removing_its_items(start, group):
    tiers = {"by_tag": {"tools": ["tag:admin"]}, "by_glob": {"tools": ["*_refund", "*_delete_*"]}}
    presets = {"of_tag": "tag:admin", "of_glob": "tool:*_refund,tool:*_delete_*", "of_tier": "by_tag"}
    options = {"tables": {"tiers": tiers, "presets": presets | {"of_name": "admin"}}, "memory": True}
    options["entries"] = {"shop": BY_TAGS | {"restricted": True}}
    assert reached(start(expose=group, **options)) == set()
    assert reached(start(expose=f"all,-{group}", **options)) == {"shop_invoice", "shop_ping"}


def test_each_tag_is_a_tier_and_the_server_keeps_the_untagged(start):
    gateway = start(entries={"shop": BY_TAGS}, meta="1")
    assert dispatched(gateway) == {
        "shop": ["shop_ping"],
        "admin": ["shop_refund", "shop_delete_user"],
        "billing": ["shop_invoice", "shop_refund"],
    }
    assert gateway.warnings == ["Server 'shop': its tags 'Admin' and 'admin' share the tier 'admin'."]
    assert reached(start(entries={"shop": BY_TAGS}, expose="billing,-shop")) == set()


def test_servers_share_a_tags_tier_unless_restricted(start):
    catalogs = {name: [tagged("pay", "billing")] for name in ("a", "b", "c")}
    entries = {"a": BY_TAGS, "b": BY_TAGS, "c": BY_TAGS | {"restricted": True}}

    def under(expose):
        return dispatched(start(catalogs, entries=entries, meta="1", expose=expose))

    assert under("all") == {"billing": ["a_pay", "b_pay"], "c_billing": ["c_pay"]}
    assert under("billing") == {"billing": ["a_pay", "b_pay"]}
    assert under("all,-a,-c") == {"billing": ["b_pay"]}
    assert under("all,-billing") == {}


@pytest.mark.parametrize("tag", ["admin", "agent", "all", "primitives", "shop", "git", "think", "git_read", "git_log"])
def test_a_tag_whose_name_is_taken_gets_the_servers_before_it(start, tag):
    catalogs = {"shop": [tagged("x", tag)], "git": [tool("log")]}
    gateway = start(catalogs, entries={"shop": BY_TAGS}, memory=True, meta="1")
    (name,) = dispatched(gateway).keys() - {"git"}
    assert name.startswith(f"shop_{tag}")
    assert gateway.warnings == [f"Server 'shop': its tag '{tag}' is the tier '{name}', since '{tag}' is taken."]


def test_removing_a_taken_name_also_removes_the_tag(start):
    gateway = start(entries={"shop": BY_TAGS}, memory=True, expose="all,-admin")
    assert reached(gateway) == {"shop_invoice", "shop_ping"}


def test_built_in_names_are_free_without_memory(start):
    tables = {"tiers": {"agent": {"tools": ["admin_a"]}}, "presets": {"full": "wiki"}}
    catalogs = {"admin": [tool("a"), tool("b")], "wiki": [tool("c")], "core": [tool("d")]}
    entries = {"wiki": {"restricted": True}}

    def under(**flags):
        gateway = start(catalogs, entries=entries, tables=tables, **flags)
        assert gateway.warnings == []
        return gateway

    assert reached(under(expose="agent")) == {"admin_a"}
    assert reached(under(expose="full")) == {"wiki_c"}
    assert reached(under(expose="operator,-admin")) == {"wiki_c", "core_d"}
    assert not surface(under(profile="")).flat


def test_a_removal_by_the_name_that_a_tool_has_beside_memory_is_an_error_without(start):
    catalogs, expose = {"wiki": [tool("purge"), tool("page")]}, "all,-tool:wiki_server_purge"
    assert reached(start(catalogs, expose=expose, memory=True)) == {"wiki_server_page"}
    with pytest.raises(ConfigError, match="'tool:wiki_purge'"):
        start(catalogs, expose=expose)


def test_names_that_no_one_took_still_resolve_without_memory(start):
    catalogs, entries = {"git": [tool("log")], "wiki": [tool("c")]}, {"wiki": {"restricted": True}}
    assert reached(start(catalogs, entries=entries, expose="agent")) == {"git_log"}
    assert reached(start(catalogs, entries=entries, expose="full")) == {"git_log", "wiki_c"}
    assert start(catalogs, profile="core").warnings == []
    (warning,) = start(catalogs, profile="git,insight").warnings
    assert "'insight' adds nothing" in warning


@pytest.mark.parametrize(
    ("removal", "cause"),
    [
        ("-admin", r"only memory tools, and --no-memory leaves those out.*'tag:admin'"),
        ("-slot:wiki", "only memory tools"),
        ("-power", "only memory tools"),
        ("-core", "only memory tools"),
        ("careful", "through preset careful"),
        ("-tag:admn", "Did you mean 'admin'"),
        ("-risky", "No tool has the tag 'admn'"),
        ("-tool:delete_*", "'tool:shop_delete_user'"),
    ],
)
def test_a_removal_that_finds_nothing_is_an_error(start, removal, cause):
    tables = {"presets": {"careful": "-admin", "risky": "tag:admn,tool:shop_ping"}}
    with pytest.raises(ConfigError, match=f"finds nothing to remove.*{cause}|{cause}.*finds nothing to remove"):
        start(expose=f"all,{removal}", tables=tables)


@pytest.mark.parametrize(
    "removal",
    [
        "-tool:shop_delete_usr",
        "-tool:shop_delete_users",
        "-tool:shpo_delete_user",
        "-tool:shop-delete-user",
        "-tool:shop_deleteUser",
        "-tool:shop_delte*",
        "-tool:*_delte_*",
        "-risky",
        "-wipes",
    ],
)
def test_a_mistyped_removal_withholds_its_tool(start, removal):
    tables = {"presets": {"risky": "tool:*_delete_usr"}, "tiers": {"wipes": {"tools": ["shop_dleete_*"]}}}
    gateway = start(expose=f"all,{removal}", tables=tables)
    assert reached(gateway) == {"shop_invoice", "shop_refund", "shop_ping"}
    assert any("is taken to mean shop_delete_user" in warning for warning in gateway.warnings)


@pytest.mark.parametrize(
    "glob", ["db1_drop", "db10_drop", "db2_set_user", "db2_set_*", "db2_start*", "db2_get_user[s]"]
)
def test_a_removal_of_a_tool_that_is_not_there_leaves_similar_ones_in(start, glob):
    catalogs = {"db2": [tool("drop"), tool("get_user"), tool("stats"), tool("settings")]}
    gateway = start(catalogs, entries={"down": DOWN}, expose=f"all,-tool:{glob}")
    assert reached(gateway) == {"db2_drop", "db2_get_user", "db2_stats", "db2_settings"}


def test_a_mistyped_removal_is_told_while_a_server_is_down(start):
    gateway = start(entries={"down": DOWN}, expose="all,-tool:shop_delete_usr")
    assert "shop_delete_user" not in reached(gateway)
    assert "is taken to mean shop_delete_user" in gateway.warnings[0]


def test_no_key_is_made_with_a_mistyped_removal(cli, start, tmp_path):
    flags = ["--config", start().config.path, "--data-dir", tmp_path / "data"]
    assert cli("keys", "create", "bob", *flags, "--expose", "all,-tool:shop_delete_user").status == 0
    refused = cli("keys", "create", "eve", *flags, "--expose", "all,-tool:shop_delete_usr")
    assert refused.status == 2 and "is taken to mean shop_delete_user" in refused.err


def test_a_removal_that_fits_a_tool_is_no_typo_for_another(start):
    catalogs = {"shop": [tool("get_user"), tool("get_users")]}
    assert reached(start(catalogs, expose="all,-tool:shop_get_users")) == {"shop_get_user"}


def test_a_misspelt_tier_of_a_tag_is_an_error_after_a_minus(start):
    with pytest.raises(ConfigError, match="Did you mean 'billing'"):
        start(entries={"shop": BY_TAGS}, expose="all,-biling")
    with pytest.raises(ConfigError, match=r"No tool has the tag 'wiki' either.*ariel doctor"):
        start(entries={"shop": BY_TAGS}, expose="all,-wiki")


def test_what_an_entry_leaves_out_may_be_removed_again(start):
    entries = {"shop": BY_TAGS | {"exclude_tools": ["refund", "delete_user"]}}
    assert reached(start(entries=entries, expose="all,-tag:admin,-admin")) == {"shop_invoice", "shop_ping"}


def test_a_server_that_is_down_stops_nothing_and_opens_nothing(start):
    entries = {"down": DOWN | BY_TAGS}
    assert len(reached(start(entries=entries, expose="all,crm,-down,-tool:down_x"))) == len(SHOP)
    for removal in ("-tag:admn", "-admn"):
        gateway = start(entries=entries, expose=f"all,{removal}")
        assert reached(gateway) == {"shop_ping"}
        assert "withheld" in gateway.warnings[0]


def test_the_reports_tell_of_tags(cli, tmp_path):
    path = with_servers(tmp_path, {"shop": SHOP}, entries={"shop": BY_TAGS}, presets={"old": "all,-wiki"})
    flags = ["--config", path, "--data-dir", tmp_path / "data", "--no-memory"]
    misspelt = cli("catalog", *flags, "--expose", "all,-tag:admn")
    assert misspelt.status == 2  # at the first run too, which reads the catalog
    explained = cli.json("explain", "refund", *flags, "--expose", "shop,-tag:admin")
    assert (explained["tags"], explained["tiers"]) == (["admin", "billing"], ["admin", "billing", "shop"])
    assert (explained["reason"], explained["fix"]) == ("removed by '-tag:admin'", "Use --expose shop")
    report = cli.json("tiers", *flags)
    assert {tier["name"]: tier["tools"] for tier in report["tiers"]} == {
        "primitives": 0,
        "shop": 4,
        "admin": 2,
        "billing": 2,
    }
    assert [preset["name"] for preset in report["presets"] if preset["problem"]] == ["old"]
    assert "Preset 'old' cannot be served" in cli("tiers", *flags).words
    assert "share the tier 'admin'" in cli("doctor", *flags).words
