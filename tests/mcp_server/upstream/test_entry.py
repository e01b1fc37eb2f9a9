"""What an entry's keys, and a server's own fields, do to its tools."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from mcp_server.config.variables import owner_word
from mcp_server.gateway.client_channel import ClientChannel
from mcp_server.gateway.sources import ToolPolicy
from tests.support.upstreams import tool
from tests.support.web import eventually
from tests.support.wire import MODERN


def taking(name, required=(), **properties):
    return tool(name, inputSchema={"type": "object", "properties": properties, "required": list(required)})


def test_title_instructions_and_policy_come_from_the_cache(start, fixtures):
    greeting = {"serverInfo": {"name": "x", "title": "Notes"}, "instructions": "Use a.b first. Then use gone."}
    server = fixtures.server(script={"tools": [tool("a.b"), tool("c"), tool("gone")], "greeting": greeting})
    keys = {"confirm": ["a.*"], "unknown_args": "pass", "result_tokens": 7, "exclude_tools": ["gone"]}
    toml = fixtures.toml({"fx": server.entry | keys})
    start(toml)("fx_c")
    starts, inventory = len(server.events("start")), start(toml).gateway.inventory
    tier, tools = inventory.catalog.tiers["fx"], inventory.tools
    assert (tier.title, tier.instructions, tools["fx_a_b"].card.original_name) == ("Notes", "Use a.b first.", "a.b")
    assert tools["fx_a_b"].policy == ToolPolicy(confirm=True, pass_unknown_arguments=True, result_tokens=7)
    assert not tools["fx_c"].policy.confirm and len(server.events("start")) == starts


def test_defaults_fill_what_is_left_out_and_show_no_secret(start, fixtures, monkeypatch, tmp_path):
    monkeypatch.setenv("THE_KEY", "very-secret-key")
    monkeypatch.chdir(tmp_path)
    tools = [taking("log", ["repo", "key"], repo={"type": "string", "default": "."}, key={}), taking("other", n={})]
    defaults = {"repo": "${workspaceFolder}", "key": "${THE_KEY}", "typo": 1}
    ariel = start(fixtures.toml({"fx": fixtures.server(tools=tools).entry | {"defaults": defaults}}), memory=False)
    assert ariel("fx_log") == {"repo": str(tmp_path), "key": "very-secret-key"}
    assert ariel("fx_log", repo="mine", key="k") == {"repo": "mine", "key": "k"}
    assert ariel("fx_other") == {}
    assert ariel.tools()[0]["inputSchema"] == {"type": "object", "properties": {"repo": {"type": "string"}, "key": {}}}
    assert ariel.gateway.inventory.tools["fx_log"].validate({}) == {"repo": str(tmp_path)}  # what a person confirms
    assert "none of its tools takes 'typo'" in ariel.gateway.warnings[0]


def test_the_catalog_is_read_again_before_a_call_is_refused_but_not_each_time(start, fixtures):
    server = fixtures.server(script={"tools": [taking("t", n={"type": "integer"})]})
    ariel = start(fixtures.toml({"fx": server}))
    assert ariel("fx_t", n=1) == {"n": 1}
    server.set_script(tools=[taking("t", n={"type": "object"})])
    assert ariel("fx_t", n={}) == {"n": {}}
    reads = len(server.events("tools/list"))
    for _ in range(10):
        assert "is not of type" in ariel.error("fx_t", n=True)
    assert len(server.events("tools/list")) <= reads + 1


@pytest.mark.parametrize(("ttl", "expires"), [(1, True), (3_600_000, False)])
def test_a_lists_ttl_is_honoured_while_connected(start, fixtures, ttl, expires):
    server = fixtures.server(script={"tools": [tool("a")], "list": {"ttlMs": ttl}})
    ariel = start(fixtures.toml({"fx": server}), memory=False)
    ariel("fx_a")
    server.set_script(tools=[tool("b")])
    ariel.gateway.upstreams.servers["fx"].held_for(ariel.caller).read_at -= 60
    ariel.names()
    assert eventually(lambda: ariel.names() == (["fx_b"] if expires else ["fx_a"]))
    assert len(server.events("tools/list")) == (2 if expires else 1)


def test_a_stream_of_notifications_that_ends_is_opened_again_with_no_call(start, fixtures):
    server = fixtures.server(era=MODERN, script={"tools": [tool("end_stream")]})
    ariel = start(fixtures.toml({"fx": server}))
    ariel("fx_end_stream")
    server.set_script(tools=[tool("missed")])
    eventually(lambda: "fx_missed" in ariel.gateway.inventory.tools)
    assert len(server.events("subscriptions/listen")) == 2


def test_a_projects_entry_is_served_there_alone_and_wins_its_name(start, fixtures, monkeypatch, tmp_path):
    (inside := tmp_path / "shop" / "src").mkdir(parents=True)
    own = fixtures.server().entry | {"project": "shop", "tier": "fx", "env": {"AT": "${workspaceFolder}"}}
    toml = fixtures.toml({"fx": fixtures.server(), "fx-shop": own, "far": {"command": "x", "project": "shopping"}})
    for folder, cwd, workspace in ((inside, inside.parent, str(inside.parent)), (tmp_path, tmp_path, None)):
        monkeypatch.chdir(folder)
        ariel = start(toml, memory=False, meta="1")
        seen = ariel("fx", action="env")
        assert (seen["cwd"], seen["env"].get("AT")) == (str(cwd), workspace)
        assert ariel.names() == ["fx"] and not ariel.gateway.warnings


def test_a_tilde_in_an_argument_is_the_home_folder(start, fixtures, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    entry = fixtures.server(tools=[tool("keep")]).entry
    entry["args"] = [*entry["args"], "--label", "~/x", "--label=~/y", "--label=a~/z"]
    argv = start(fixtures.toml({"fx": entry}))("fx_keep")["argv"]
    assert argv[-3:] == [f"{tmp_path}/x", f"--label={tmp_path}/y", "--label=a~/z"]


def test_an_owner_stays_one_word_and_distinct():
    owners = ["ada", "..", ".", "a/b", "a%2Fb", "a b", "-rf", "a;b", "a\\b", "~", "a@b.c", "é", "$(x)", "a."]
    words = list(map(owner_word, owners))
    assert words[0] == "ada" and len(set(words)) == len(owners)
    assert all(word[0] not in ".-" and not set(word) & set("/\\ ;~@$(") for word in words)


def page(name, cursor=None):
    return {"tools": [tool(name)]} | ({} if cursor is None else {"nextCursor": cursor})


@pytest.mark.parametrize(
    "pages",
    [
        {"first": page("a", ""), "": page("b")},
        {"first": page("a", "2"), "2": page("b", ""), "": page("a", "2")},
        {"first": page("a", "2"), "2": page("b", "")},
    ],
    ids=["a cursor", "means the start", "refused"],
)
def test_an_empty_cursor_is_followed(start, fixtures, pages):
    ariel = start(fixtures.toml({"fx": fixtures.server(script={"pages": pages})}), memory=False)
    assert eventually(ariel.names) == ["fx_a", "fx_b"] and not ariel.gateway.warnings


class Watching(ClientChannel):
    progress_token = 1

    def __init__(self):
        self.times = []

    async def notify(self, method, params):
        self.times.append(time.monotonic())


def test_progress_extends_the_timeout_tenfold_at_most(start, fixtures, tmp_path):
    ariel = start(fixtures.toml({"fx": fixtures.server(tools=[tool("work")]).entry | {"timeout": 0.5}}))
    assert "timed out after 0.5 s" in ariel.error("fx_work", until=str(tmp_path / "done"))
    ariel.caller = replace(ariel.caller, channel=(channel := Watching()))
    with ThreadPoolExecutor() as threads:
        endless = threads.submit(ariel.error, "fx_work", until=str(tmp_path / "never"))
        finite = threads.submit(ariel, "fx_work", until=str(tmp_path / "done"))
        eventually(lambda: channel.times and channel.times[-1] - channel.times[0] > 1)
        (tmp_path / "done").touch()
        assert finite.result() == "done" and "timed out after 5 s" in endless.result()


def test_output_on_stderr_extends_the_startup_timeout(start, fixtures, tmp_path):
    server = fixtures.server(fault="installing", gate=tmp_path / "installed")
    ariel = start(fixtures.toml({"fx": server.entry | {"startup_timeout": 1.5, "protocol": "handshake"}}))
    with ThreadPoolExecutor() as threads:
        call = threads.submit(ariel, "fx_echo", text="hi")
        eventually(lambda: len(server.events("fetching")) > 100)  # 20 ms apart, so past the timeout
        (tmp_path / "installed").touch()
        assert call.result() == {"text": "hi"} and len(server.events("start")) == 1


def test_a_tool_that_runs_only_as_a_task_is_run_or_left_out(start, fixtures):
    tools = [tool(name, execution={"taskSupport": "required"}) for name in ("slow", "hang")]
    able, unable = (fixtures.server(script={"tools": tools, "runs_tasks": runs}) for runs in (True, False))
    ariel = start(fixtures.toml({"able": able.entry | {"timeout": 1}, "unable": unable}), memory=False)
    assert ariel.call("able_slow", {"n": 1}) == {"content": [{"type": "text", "text": '{"n": 1}'}]}
    assert "timed out" in ariel.error("able_hang")
    eventually(lambda: able.events("tasks/cancel"))
    assert ariel.tools() == [tool("able_slow"), tool("able_hang")]
    assert "'slow' runs only as a task" in ariel.gateway.warnings[0]
