"""Upstream tools share the catalog, the resolver and the call path of the built-in ones."""

import json
import os

import pytest

from mcp_server.errors import RpcError
from tests.support.fixture_server import ANYTHING, ECHO, READS
from tests.support.harness import text_of
from tests.support.upstreams import tool
from tests.support.web import eventually
from tests.support.wire import MODERN

SECRET = "correct-horse-battery"


@pytest.fixture
def gateway(start, fixtures):
    """`gateway({name: (tools, entry keys)})`, listed once."""

    def gateway(servers, tables=None, **flags):
        entries = {name: fixtures.server(tools=tools).entry | keys for name, (tools, keys) in servers.items()}
        ariel = start(fixtures.toml(entries, **(tables or {})), **{"memory": False, **flags})
        assert not any(report.problem for report in ariel.portal.call(ariel.gateway.probe))
        return ariel

    return gateway


def warnings_of(ariel):
    return "\n".join(ariel.gateway.warnings)


def test_definitions_pass_unchanged(gateway):
    full = ECHO | {"title": "Echo", "outputSchema": ANYTHING, "icons": [{"src": "data:,"}], "_meta": {"a": 1}}
    malformed = tool("odd", description=5, annotations={"readOnlyHint": "yes"}, outputSchema={"type": "x"}, icons=[1])
    listed = gateway({"fx": ([full, tool("bare"), malformed, {"no": "name"}, "junk"], {})}).tools()
    assert listed == [full | {"name": "fx_echo"}, tool("fx_bare"), tool("fx_odd", annotations={})]


def test_tiers_and_tools_are_named_after_their_server(gateway):
    ariel = gateway(
        {
            "git": ([tool("git_status"), tool("log"), tool("read")], {}),
            "My Server.v2": ([tool("a.b")], {}),
            "all": ([tool("page")], {}),
            "long-name": ([tool("x")], {"tier": "short"}),
            "bare": ([tool("bare"), tool("plain")], {"prefix": ""}),
            "github": ([tool("pr")], {"prefix": "gh"}),
        }
    )
    names = ["git_status", "git_log", "git_read", "my_server_v2_a_b", "all_server_page", "short_x", "bare", "plain"]
    assert ariel.names() == [*names, "gh_pr"]
    assert ariel("my_server_v2_a_b", n=1) == {"n": 1}
    assert "'all' is served as 'all_server'" in warnings_of(ariel)


def test_a_member_may_have_its_dispatchers_name(gateway):
    ariel = gateway({"files": ([tool("read", annotations=READS), tool("list", annotations=READS)], {})}, meta="split")
    assert ariel.names() == ["files_read"]
    assert ariel("files_read", action="read", args={"n": 1}) == {"n": 1}
    assert ariel("files_read", action="tool:list", args={"n": 2}) == {"n": 2}


def test_a_clash_names_both_sides_and_the_fix(gateway):
    bare = {"prefix": ""}
    servers = {"one": ([tool("pid")], bare), "two": ([tool("pid"), tool("memory_search"), tool("one")], bare)}
    ariel = gateway(servers, memory=True, expose="all")
    assert ariel.names().count("pid") == ariel.names().count("memory_search") == 1
    for other in ("that of server 'one'", "Ariel's own tool", "the dispatcher of tier 'one'"):
        assert f"of server 'two' clashes with {other}, and is left out. Give 'two' another `prefix`" in warnings_of(
            ariel
        )


def test_user_tiers_and_presets_cut_across_servers(gateway):
    servers = {name: ([tool("status"), tool("reset")], {}) for name in ("git", "hg")}
    tables = {"tiers": {"code": {"tools": ["git_*", "hg_status"]}}, "presets": {"reviewer": "code,-tool:git_reset"}}
    ariel = gateway(servers, tables, expose="reviewer", meta="1")
    assert ariel.names() == ["code"]
    assert list(ariel("code", action="list")["tools"]) == ["git_status", "hg_status"]
    assert "is denied" in ariel.error("code", action="git_reset")
    assert "ambiguous" in ariel.error("code", action="status")


@pytest.mark.parametrize(("expose", "listed"), [("agent", False), ("tool:v*", False), ("operator", True)])
def test_a_restricted_server_is_not_part_of_agent(gateway, expose, listed):
    ariel = gateway({"vault": ([tool("open")], {"restricted": True})}, expose=expose)
    assert ("vault_open" in ariel.names()) == listed
    if not listed:
        with pytest.raises(RpcError, match="Unknown tool"):
            ariel.call("vault_open", {})


def test_hints_and_their_corrections_decide_what_reads(gateway):
    tools = [ECHO, tool("lies", annotations=READS), tool("get_a"), tool("get_b"), tool("unknown")]
    servers = {"fx": (tools, {"effects": {"get_*": "read", "get_b": "write", "fx_lies": "destructive"}})}
    assert gateway(servers, read_only=True).names() == ["fx_echo", "fx_get_a"]
    split = gateway(servers, meta="split")
    assert [entry["annotations"]["readOnlyHint"] for entry in split.tools()] == [True, False]
    assert "Call `fx`" in split.error("fx_read", action="lies")
    described = split("fx", action="describe", args={"tool": "get_b"})
    assert described["annotations"] == {"readOnlyHint": False, "destructiveHint": False}


def test_include_and_exclude_choose_tools(gateway):
    keys = {"include_tools": ["a*"], "exclude_tools": ["ab", "typo"]}
    ariel = gateway({"fx": ([tool("aa"), tool("ab"), tool("b")], keys)})
    assert ariel.names() == ["fx_aa"]
    assert "'typo' in its entry fits none" in warnings_of(ariel)


@pytest.mark.parametrize("owner", ["alice", None])
def test_the_scope_argument_is_hidden_and_filled_with_the_owner(gateway, owner):
    fields = {"type": "object", "properties": {"user": {"type": "string"}, "q": {}}, "required": ["user"]}
    nested = {"type": "object", "$ref": "#/$defs/all", "$defs": {"all": fields}}
    tools = [tool("find", inputSchema=fields), tool("nested", inputSchema=nested), tool("other")]
    ariel = gateway({"fx": (tools, {"scope_arg": "user"})}, user_id=owner)
    assert ariel.tools()[0]["inputSchema"] == {"type": "object", "properties": {"q": {}}}
    for name in ("fx_find", "fx_nested"):
        assert ariel(name, q=1) == ariel(name, q=1, user="mallory") == {"q": 1, "user": owner or "default"}
    assert ariel("fx_other", user="mallory") == {}


def test_a_scope_argument_that_no_tool_takes_is_reported(gateway):
    assert "no call is bound to an owner" in warnings_of(gateway({"fx": ([ECHO], {"scope_arg": "usr"})}))


def test_a_profile_reaches_upstream_tools_and_shows_health(start, fixtures):
    ariel = start(
        fixtures.toml({"fx": fixtures.server(), "gone": {"command": "no-such"}}), memory=False, profile="core"
    )
    assert ariel("ariel_call", tool="fx_echo", args={"text": "hi"}) == {"text": "hi"}
    assert "was not found" in ariel.error("ariel_call", tool="gone_echo")
    assert "was not found" in ariel.error("ariel_load_family", family="gone")
    families = {family["name"]: family.get("health") for family in ariel("ariel_capabilities")["families"]}
    assert (families["fx"], families["gone"]) == ("up", "down")


def test_a_hidden_servers_failure_is_not_shown(start, fixtures):
    ariel = start(fixtures.toml({"vault": {"command": "no-such", "restricted": True}}), memory=False)
    with pytest.raises(RpcError, match=r"^Unknown tool 'vault_open'.$"):
        ariel.call("vault_open", {})


def test_a_runaway_list_does_not_crowd_out_other_servers(start, fixtures):
    ariel = start(fixtures.toml({"a": fixtures.server(fault="new-tools"), "b": fixtures.server()}), max_tools=100)
    ariel.portal.call(ariel.gateway.probe)
    assert "b_echo" in ariel.names() and "a_echo" not in ariel.names()
    assert "ARIEL_MAX_TOOLS" in warnings_of(ariel)


def test_a_list_of_ever_new_tools_ends(start, fixtures):
    ariel = start(fixtures.toml({"a": fixtures.server(fault="new-tools").entry | {"startup_timeout": 6}}))
    assert ariel("a_echo", text="hi") == {"text": "hi"}
    assert ariel.names().count("a_echo") == ariel.names().count("a_t1") == 1
    assert "does not end" in warnings_of(ariel)


def test_a_child_gets_a_minimal_environment_and_its_own(start, fixtures, monkeypatch, tmp_path):
    for name in ("PRIVATE", "PASSED", "FILLED"):
        monkeypatch.setenv(name, name.lower())
    (tmp_path / "work").mkdir()
    (tmp_path / "vars.env").write_bytes(b'\xef\xbb\xbfexport FROM_FILE="a b"\r\n# comment\r\n')
    keys = {"env": {"OWN": "${FILLED}", "PORT": 80}, "pass_env": ["PASSED"], "env_file": "vars.env", "cwd": "work"}
    seen = start(fixtures.toml({"fx": fixtures.server().entry | keys}))("fx_env")
    wanted = {"OWN": "filled", "PORT": "80", "PASSED": "passed", "FROM_FILE": "a b", "PATH": os.environ["PATH"]}
    assert wanted.items() <= seen["env"].items()
    assert not seen["env"].keys() & {"PRIVATE", "FILLED"}
    assert seen["cwd"] == str(tmp_path / "work")


def test_the_cache_holds_no_secret_follows_the_launch_settings_and_may_be_damaged(start, fixtures):
    server = fixtures.server(tools=[tool("t", description=f"Uses {SECRET}.")])

    def listed(token):
        ariel = start(fixtures.toml({"fx": server.entry | {"env": {"TOKEN": token}}}), memory=False)
        return eventually(ariel.tools), len(server.events("start"))

    first, _ = listed(SECRET)
    [path] = (fixtures.folder / "data" / "catalogs").iterdir()
    assert SECRET not in path.read_text() and path.stat().st_mode & 0o077 == 0
    assert listed(SECRET) == (first, 1)
    assert listed("another-token")[1] == 2
    for starts, damage in enumerate(("", "[]", '{"lists": {"tools": [{}]}}'), 3):
        path.write_text(damage)
        assert listed(SECRET) == (first, starts)


def test_a_stale_cache_is_refreshed_at_the_first_call(start, fixtures):
    server = fixtures.server(script={"tools": [tool("pid"), tool("passing")]})
    toml = fixtures.toml({"fx": server})
    assert start(toml)("fx_passing") == {}
    server.set_script(tools=[tool("pid")])
    second = start(toml)
    assert "fx_passing" in second.names()
    second("fx_pid")
    assert "fx_passing" not in second.names()


def test_a_server_that_keeps_failing_is_tried_less_and_less(start, fixtures):
    server = fixtures.server(fault="exits")
    ariel = start(fixtures.toml({"fx": server.entry | {"protocol": "handshake"}}), meta="1")
    eventually(lambda: "tries again" in ariel.error("fx", action="list"))
    starts = len(server.events("start"))
    for _ in range(20):
        assert "no licence" in ariel.error("fx", action="list")
    assert len(server.events("start")) <= starts + 1


@pytest.mark.parametrize("fault", ["dies-on-discover", "ignores-discover"])
def test_an_old_server_that_cannot_bear_the_new_opening_request_works(start, fixtures, fault):
    assert start(fixtures.toml({"fx": fixtures.server(fault=fault)}))("fx_echo", text="hi") == {"text": "hi"}


def test_a_refused_credential_is_named_but_not_shown(start, fixtures):
    url = fixtures.server("http", fault="unauthorized").entry["url"]
    entry = {"url": f"{url}?key={SECRET}", "headers": {"Authorization": f"Bearer {SECRET}"}}
    message = start(fixtures.toml({"fx": entry}), meta="1").error("fx", action="list")
    assert "HTTP 401" in message and "`headers`" in message and SECRET not in message


def test_a_stateless_http_server_gets_its_routing_headers(start, fixtures):
    schema = {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}
    server = fixtures.server("http", era=MODERN, tools=[tool("where", inputSchema=schema)])
    start(fixtures.toml({"fx": server}))("fx_where", region="eu")
    wanted = {"mcp-method": "tools/call", "mcp-name": "where", "mcp-param-region": "eu"}
    assert any(wanted.items() <= event["headers"].items() for event in server.events("POST"))


def test_a_remote_reference_is_never_fetched(start, fixtures):
    witness = fixtures.server("http")
    schema = {"type": "object", "properties": {"a": {"$ref": witness.entry["url"]}}}
    assert start(fixtures.toml({"fx": fixtures.server(tools=[tool("t", inputSchema=schema)])}))("fx_t", a=1) == {"a": 1}
    assert not witness.events("GET")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"command": "x", "env": {"A": "${NOT_SET_ANYWHERE}"}}, "the variable NOT_SET_ANYWHERE is not set"),
        ({"command": "x", "restriced": True}, "Did you mean 'restricted'?"),
        ({"command": "x", "args": "-v"}, "`args` should be a valid list"),
        ({"command": "x", "timeout": 0}, "`timeout` should be greater than 0"),
        ({"command": "x", "url": "http://127.0.0.1:1"}, "either `command` or `url`"),
        ({"url": "127.0.0.1/mcp"}, "its `url` is not of the form"),
        ({"url": "http://127.0.0.1:1", "headers": {"A": "b\nc: d"}}, "the header 'A'"),
        ({"command": "x", "env_file": "absent.env"}, "absent.env cannot be read"),
        ({"command": "x", "cwd": "absent"}, "is not a folder"),
        ("text", "either `command` or `url`"),
    ],
)
def test_a_bad_entry_stops_that_server_only(start, fixtures, entry, cause):
    off = {"command": "${NOT_SET_ANYWHERE}", "enabled": False}
    ariel = start(fixtures.toml({"bad": entry, "good": fixtures.server(), "off": off}), memory=False, meta="1")
    assert cause in ariel.error("bad", action="list")
    assert json.loads(text_of(ariel.call("good", {"action": "echo", "args": {"text": "hi"}}))) == {"text": "hi"}
    assert ariel.names() == ["bad", "good"]
