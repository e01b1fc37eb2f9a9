import json

import pytest

from mcp_server.errors import RpcError
from slots.catalog import declared_tools


@pytest.fixture
def meta(start):
    return start(expose="agent", meta="1")


def test_list_gives_signatures_and_can_be_narrowed(meta):
    tools = meta("insight", action="list")["tools"]
    assert len(tools) == 17
    assert tools["memory_recall"] == {
        "description": "Find facts and episodes by keywords or a question, best first, as full records.",
        "slot": "recall",
        "read_only": True,
        "destructive": False,
        "params": "query: string (required), limit: integer=10, layer: user|agent=user, user_id: string",
    }
    assert list(meta("insight", action="list", args={"query": "rollback snapshots"})["tools"]) == ["memory_history"]


def test_describe_gives_what_the_flat_listing_has(start, meta):
    flat = next(tool for tool in start(expose="agent").tools() if tool["name"] == "wiki_add")
    assert meta("wiki", action="describe", args={"tool": "add"}).items() >= flat.items()


def test_every_name_in_a_description_is_a_member_as_written(start):
    ariel = start(expose="all", meta="split", detail="names")
    for tool in ariel.tools()[7:]:
        members = ariel(tool["name"], action="list")["tools"]
        named = tool["description"].partition("shows args) ")[2].split()
        assert [ariel(tool["name"], action="describe", args={"tool": name})["name"] for name in named] == list(members)


def test_json_text_is_decoded_only_where_no_string_is_allowed(meta):
    meta("write", action="episode_save", args=json.dumps({"summary": '["text"]', "tags": '["a"]', "weight": None}))
    [episode] = meta("insight", action="episode_list")["episodes"]
    assert (episode["summary"], episode["tags"], episode["weight"]) == ('["text"]', ["a"], 0.5)


@pytest.mark.parametrize(
    ("arguments", "lesson"),
    [
        ({"action": "remembr"}, "Did you mean 'remember'"),
        ({"action": "wiki_add"}, "Call `wiki` with action 'wiki_add'"),
        ({"action": "think"}, "call it directly"),
        ({"action": "remember", "key": "k"}, '{"action":"remember","args":{"key":"..."}}'),
        ({"action": "session_start", "args": "{oops"}, "not valid JSON"),
        ({"action": "session_start", "args": [1]}, "must be an object"),
        ({"action": "remember", "args": {"key": "k", "value": "v", "importance": 7}}, "`importance` should be less"),
        ({"action": "remember", "args": {"key": "k", "value": " "}}, "`value` must not be empty"),
        ({"action": "remember", "args": {"key": "k", "value": "a\0b"}}, "NUL"),
        ({}, "`action` is required"),
    ],
)
def test_an_error_teaches_the_next_call(meta, arguments, lesson):
    assert lesson in meta.error("write", **arguments)
    assert not any(meta("insight", action="stats").values())


def test_a_tool_outside_the_surface_is_refused_by_every_route(start):
    ariel = start(expose="agent,-tool:memory_remember", meta="1")
    for name, said in (("memory_remember", "is denied"), ("memory_backup", "has no action")):
        with pytest.raises(RpcError) as caught:
            ariel.call(name, {})
        assert caught.value.code == -32602
        for arguments in ({"action": name}, {"action": "describe", "args": {"tool": name}}):
            message = ariel.error("write", **arguments)
            assert said in message
            assert "Call `" not in message


def test_split_hints_are_truthful(start):
    ariel = start(expose="insight,wiki,slot:wiki", meta="split")
    hints = {tool["name"]: tool["annotations"]["readOnlyHint"] for tool in ariel.tools()}
    assert len(hints) == len(ariel.tools())
    assert (hints["insight_read"], hints["insight"]) == (True, False)
    assert ariel("insight_read", action="history")["rows"] == []
    snapshot = {"action": "history", "args": {"action": "snapshot_create", "name": "s"}}
    assert "Call it through `insight`" in ariel.error("insight_read", **snapshot)
    ariel("insight", **snapshot)
    ariel("wiki_add", title="T", content="text")
    assert ariel("wiki_read", action="wiki_read", args={"path": "T"})["content"] == "text"


def test_a_bound_owner_leaves_the_schemas_and_overrides_the_argument(start):
    bound, free = start(expose="all", user_id="ann"), start(expose="all")
    keeping = [tool["name"] for tool in bound.tools() if "user_id" in tool["inputSchema"]["properties"]]
    assert set(keeping) <= set(bound.gateway.inventory.catalog.slots["admin"])
    assert "memory_data" in keeping
    bound("memory_remember", key="k", value="v", user_id="bob")
    assert [free("memory_query", user_id=owner)["count"] for owner in ("ann", "bob", None)] == [1, 0, 0]


def test_an_error_does_not_repeat_a_credential(meta):
    assert "ghp_" not in meta.error("wiki", action="wiki_read", args={"path": "ghp_" + "a" * 36})


def test_listing_opens_no_store(start):
    ariel = start(expose="all")
    assert len(ariel.tools()) == len(declared_tools())
    assert not ariel.data_dir.exists()
