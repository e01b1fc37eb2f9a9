"""What an import writes has the effect that the client's rule had, or a warning says that it has not."""

import json
import tomllib
from pathlib import Path

import pytest

from mcp_server.clients.records import CLIENTS
from mcp_server.config.tool_rules import named_by
from tests.support.clients import put, server
from tests.support.console import tool, with_servers

RUN = {"command": "run"}


@pytest.fixture
def config(tmp_path):
    return ("--config", tmp_path / "ariel.toml")


def written(config):
    return tomllib.loads(config[1].read_text())["servers"]


def warnings_of(report):
    return [warning for row in report["servers"] for warning in row["warnings"]]


def faults_of(report):
    return [finding["detail"] for finding in report["findings"] if finding["status"] == "fault"]


def test_a_rule_in_the_clients_spelling_binds(cli, config, tmp_path):
    path = CLIENTS["claude-code"].user_file.path()
    put(path, {"mcpServers": {"shop": server(tmp_path, tools=["admin.drop", "admin.buy", "find"])}})
    rules = {"deny": ["mcp__shop__admin_drop", "mcp__*__fund"], "ask": ["mcp__shop__admin_buy"]}
    put(path.parent / ".claude/settings.json", {"permissions": rules})
    assert warnings_of(cli.json("import", "claude-code", *config)) == []
    assert cli("call", "shop_find", *config).status == 0
    assert cli("call", "shop_admin_drop", "--yes", *config).status != 0
    assert cli("call", "shop_admin_buy", *config).status != 0
    assert cli("call", "shop_admin_buy", "--yes", *config).status == 0
    assert faults_of(cli.json("doctor", *config)) == []


@pytest.mark.parametrize("key", ["exclude_tools", "confirm", "confirm_writes"])
def test_a_name_that_fits_no_tool_is_a_fault_and_binds_what_it_nearly_fits(cli, config, tmp_path, key):
    entries = {"shop": {key: ["wpie", "gone", "delete_*"]}}
    with_servers(tmp_path, {"shop": [tool("wipe"), tool("find")]}, entries=entries)
    assert cli("call", "shop_wipe", *config).status != 0
    assert cli("call", "shop_find", *config).status == 0
    slip, gone = faults_of(cli.json("doctor", *config, status=1))
    assert "'wpie'" in slip and "taken to mean wipe" in slip and "'gone'" in gone


@pytest.mark.parametrize(
    ("glob", "named"),
    [
        ("get_user", {"get_user"}),
        ("s_get_users", {"get_users"}),
        ("DeleteFile", {"delete_file"}),
        ("delte_*", {"delete_file"}),
        ("*_delte_*", {"delete_file"}),
        ("*_flie", {"delete_file"}),
        ("Admin-*", {"admin.drop"}),
        ("set_*", set()),
        ("purge", set()),
    ],
)
def test_only_a_name_that_fits_nothing_reaches_its_neighbours(glob, named):
    names = {name: f"s_{name}" for name in ("get_user", "get_users", "delete_file", "admin.drop")}
    assert named_by([glob], names) == named


def test_only_writes_ask_where_the_client_asked_only_for_writes(cli, config, tmp_path):
    entry = server(tmp_path)
    reading = tool("find") | {"annotations": {"readOnlyHint": True}}
    (tmp_path / "shop.catalog").write_text(json.dumps({"shop": [reading, tool("buy")]}))
    lines = [f"{key} = {json.dumps(value)}" for key, value in entry.items()]
    text = "\n".join(["[mcp_servers.shop]", *lines, 'default_tools_approval_mode = "writes"'])
    put(CLIENTS["codex"].user_file.path(), text)
    cli.json("import", "codex", *config)
    assert cli("call", "shop_find", *config).status == 0
    assert cli("call", "shop_buy", *config).status != 0
    assert cli("call", "shop_buy", "--yes", *config).status == 0


def test_a_switch_in_lower_case_holds(cli, config):
    path = put(CLIENTS["gemini"].user_file.path(), {"mcpServers": {"Shop": RUN}})
    put(path.parent / "mcp-server-enablement.json", {"shop": {"enabled": False}})
    assert warnings_of(cli.json("import", "gemini", *config)) == []
    assert written(config)["Shop"]["enabled"] is False


PROFILE = {"enable_all_context_servers": False, "context_servers": {"shop": {"tools": {"find": True}}}}
POLICY = '[[rule]]\nmcpName = "shop"\ndecision = "deny"'


@pytest.mark.parametrize(
    ("name", "more", "file", "content"),
    [
        ("claude-code", {}, ".claude/agents/a.md", "---\ntools: Read, mcp__shop__find\n---\n"),
        ("claude-code", {}, ".claude/commands/a.md", "---\nallowed-tools: mcp__shop\n---\n"),
        ("claude-code", {}, ".claude/settings.json", {"allowedMcpServers": [{"serverName": "shop"}]}),
        ("gemini", {"tools": {"exclude": ["mcp_shop_a"], "confirmationRequired": ["mcp_shop_buy"]}}, None, None),
        ("gemini", {"policyPaths": ["policies"]}, "policies/a.toml", POLICY),
        ("opencode", {}, ".opencode/agents/a.md", "---\npermission:\n  shop_buy: deny\n---\n"),
        ("opencode", {}, ".opencode/opencode.json", {"permission": {"shop_buy": "deny"}}),
        ("kiro", {}, ".kiro/settings/permissions.yaml", "rules:\n- {capability: mcp, match: [shop/buy]}"),
        ("kiro", {}, ".kiro/settings/permissions.yaml", "rules: ["),
        ("windsurf", {}, ".devin/config.json", {"permissions": {"deny": ["mcp__shop__buy"]}}),
        ("cursor", {}, ".cursor/permissions.json", {"mcpAllowlist": ["shop:find"]}),
        ("cursor", {}, ".cursor/hooks.json", {"hooks": {"preToolUse": [{"matcher": "MCP:buy"}]}}),
        ("zed", {"agent": {"profiles": {"ask": PROFILE}}}, None, None),
    ],
)
def test_a_file_with_a_rule_that_is_not_copied_is_named(cli, config, name, more, file, content):
    entry = {"type": "local", "command": ["run"]} if name == "opencode" else RUN
    path = put(CLIENTS[name].user_file.path(), {CLIENTS[name].key: {"shop": entry}} | more)
    if file:
        path = put(Path(file).absolute(), content)
    (warning,) = warnings_of(cli.json("import", name, *config))
    assert str(path) in warning


def test_what_is_no_rule_for_the_server_gets_no_warning(cli, config):
    put(CLIENTS["claude-code"].user_file.path(), {"mcpServers": {"git": RUN}, "projects": {"/code/git": {}}})
    allowed = ["Bash(git *)", "mcp__git__log", "mcp__github__search"]
    put(Path(".claude/settings.json"), {"permissions": {"allow": allowed}, "enabledMcpjsonServers": ["git"]})
    put(Path(".claude/commands/a.md"), "---\nallowed-tools: Bash(git:*), mcp__github\n---\nUse git.")
    assert warnings_of(cli.json("import", "claude-code", *config)) == []


@pytest.mark.parametrize(("folder", "linked"), [("dotfiles", False), (".dotfiles/cursor", False), ("settings", True)])
def test_an_accounts_file_elsewhere_gets_no_cwd(cli, config, tmp_path, folder, linked):
    path = put(tmp_path / folder / ".cursor/mcp.json", {"mcpServers": {"shop": RUN}})
    if linked:
        usual = CLIENTS["cursor"].user_file.path()
        usual.parent.mkdir(parents=True)
        usual.symlink_to(path)
    report = cli.json("import", path, *config)
    assert written(config) == {"shop": RUN} and "account's file" in report["notes"][0]


def test_a_bad_value_gets_a_warning(cli, config):
    servers = {"shop": RUN | {"timeout": "n/a"}, "till": RUN | {"env": "A=1"}}
    put(CLIENTS["cursor"].user_file.path(), {"mcpServers": servers})
    timeout, env = warnings_of(cli.json("import", "cursor", *config))
    assert written(config)["shop"] == RUN and "`timeout` is not a number" in timeout
    assert "will not start" in env and "env" in env
