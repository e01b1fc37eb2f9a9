"""Errors speak of tools by the names that the listing has."""

from dataclasses import replace

import pytest

from mcp_server.errors import RpcError
from mcp_server.gateway.caller import keyless_viewer
from tests.support.console import tool, with_servers

CATALOGS = {
    "git": [
        tool("git_log", properties={"count": {"type": "integer"}}),
        tool("git_status"),
        tool("git_reset"),
        tool("git_push"),
        tool("git_tags", properties={"action": {"enum": ["list", "prune"]}}, required=["action"]),
    ],
    "web": [tool("logs"), tool("fetch")],
}


@pytest.fixture
def ariel(start, tmp_path):
    config = with_servers(tmp_path, CATALOGS, entries={"git": {"exclude_tools": ["git_reset"]}})
    ariel = start(config=config, memory=False, meta="1", expose="git,web,-tool:git_push")
    ariel.tools()
    return ariel


@pytest.mark.parametrize(
    ("action", "args", "said"),
    [
        ("log", {"count": "many"}, "Signature: log(count: integer), an action of `git`."),
        ("git_stauts", {}, "Did you mean 'status'?"),
        ("logs", {}, "Did you mean 'log'? If not: Call `web` with action 'logs'."),
        ("web_fetch", {}, "Call `web` with action 'fetch'."),
        ("reset", {}, "Action 'reset' of `git` is denied: the entry of server 'git' leaves it out."),
        ("push", {}, "Action 'push' of `git` is denied: removed by '-tool:git_push'."),
        ("tags", {}, 'Its own `action` goes inside `args`: {"action":"tags","args":{"action":"..."}}.'),
        ("prune", {}, '{"action":"tags","args":{"action":"prune"}}'),
        ("list", {"remote": "origin"}, '{"action":"tags","args":{"action":"list"}}'),
    ],
)
def test_through_a_dispatcher(ariel, action, args, said):
    assert said in ariel.error("git", action=action, args=args)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("git_logs", "Did you mean `git` with action 'log'"),
        ("fetch", "Did you mean `web` with action 'fetch'"),
        ("gitt", "Did you mean 'git'"),
        ("git_reset", "Tool 'git_reset' is denied: the entry of server 'git' leaves it out"),
    ],
)
def test_by_a_flat_name(ariel, name, said):
    with pytest.raises(RpcError, match=said):
        ariel.call(name, {})


def test_a_flat_call_gets_the_flat_name(ariel):
    assert "Signature: git_log(count: integer)" in ariel.error("git_log", count="many")


def test_a_remote_caller_learns_of_no_denied_tool(ariel):
    ariel.caller = replace(ariel.caller, remote=True, viewer=keyless_viewer(ariel.gateway.config.settings))
    for action in ("reset", "push"):
        assert "has no action" in ariel.error("git", action=action)
