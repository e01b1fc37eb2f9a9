"""What Ariel says of a call reaches the model: notes on a result, and why a tool with no hints counts as writing."""

import json
import sys

import pytest

from mcp_server.gateway import call_path
from mcp_server.gateway.steps.notes import NOTE_KEY, add_note
from tests.support.console import REPLAY, tool, with_servers
from tests.support.harness import text_of
from tests.support.wire import ARIEL

READS = {"annotations": {"readOnlyHint": True}}
OPEN = {"type": "object", "properties": {"tool": {"type": "string"}}, "required": ["tool"]}
CLOSED = {"type": "object", "properties": {"server": {}, "tool": {}, "arguments": {}}}
CLOSED["additionalProperties"] = False


@pytest.fixture
def shop(start, tmp_path):
    def shop(**flags):
        tools = [tool(name) | READS | {"outputSchema": schema} for name, schema in (("open", OPEN), ("closed", CLOSED))]
        config = with_servers(tmp_path, {"shop": tools}, entries={"shop": {"env": {"STRUCTURED": "1"}}})
        return start(config=config, memory=False, meta="1", scripts="read", **flags)

    return shop


def test_a_note_is_in_the_structured_content_too_but_not_in_a_scripts_value(shop):
    ariel = shop(result_tokens=0)
    result = ariel.call("shop", {"action": "closed", "args": {"verbose": True}})
    note = result["content"][-1]["text"]
    assert "`verbose` is not a parameter" in note
    assert result["structuredContent"] == {NOTE_KEY: note} | json.loads(result["content"][0]["text"])
    assert NOTE_KEY not in ariel.call("shop", {"action": "closed"})["structuredContent"]
    script = ariel.call("ariel_run", {"code": "sorted(await call('shop_closed', verbose=True))"})
    assert json.loads(script["content"][0]["text"]) == ["arguments", "server", "tool"]
    assert "`verbose` is not a parameter" in text_of(script)


def test_a_noted_result_still_fits_the_output_schema_that_was_listed(shop, monkeypatch):
    async def two_notes(call):
        add_note(call, "One.")
        add_note(call, "Two.")

    monkeypatch.setattr(call_path, "RESULT_STEPS", (two_notes,))
    listed, unlisted = shop(result_tokens=0), shop(result_tokens=1000)
    for ariel, name, noted in [(listed, "open", True), (listed, "closed", False), (unlisted, "closed", True)]:
        result = ariel.call(f"shop_{name}", {})
        assert [block["text"] for block in result["content"][1:]] == ["One.\nTwo."]
        assert (NOTE_KEY in result["structuredContent"]) is noted


def test_a_reading_script_and_doctor_say_that_a_tool_has_no_hints(start, cli, tmp_path):
    bare, writes = (
        tool("get") | {"annotations": {"title": "Get"}},
        tool("put") | {"annotations": {"readOnlyHint": False}},
    )
    catalogs = {"bare": [bare], "hinted": [writes], "corrected": [bare]}
    config = with_servers(tmp_path, catalogs, entries={"corrected": {"effects": {"get": "read"}}})
    ariel = start(config=config, memory=False, scripts="read")
    refusal = ariel.error("ariel_run", code="await call('bare_get')")
    assert "bare_get has no hints" in refusal
    assert 'effects = { "get" = "read" }' in refusal
    assert "hints" not in ariel.error("ariel_run", code="await call('hinted_put')")
    assert ariel("ariel_run", code="await call('corrected_get')")["tool"] == "get"
    (finding,) = (it for it in cli.json("doctor", "--config", config)["findings"] if it["name"] == "hints")
    assert (finding["status"], finding["about"]) == ("note", ["bare"])
    assert "effects" in finding["fix"]


@pytest.mark.parametrize(("flags", "named"), [(["--scripts", "read", "--effects", "get=read"], [["find"]]), ([], [])])
def test_doctor_names_a_wrapped_servers_tools_with_no_hints_where_hints_matter(cli, tmp_path, flags, named):
    catalog, file = tmp_path / "catalog.json", tmp_path / "mcp.json"
    catalog.write_text(json.dumps({"shop": [tool("get"), tool("find"), tool("look") | READS]}))
    line = ["wrap", "shop", *flags, "--", sys.executable, str(REPLAY), str(catalog), "shop"]
    file.write_text(json.dumps({"mcpServers": {"shop": {"command": ARIEL, "args": line}}}))
    findings = json.loads(cli("doctor", "--client", "cursor", "--file", file, "--json").out)["findings"]
    wrapped = [it for it in findings if it["area"] == "wrapped"]
    assert wrapped[0]["status"] == "ok"
    assert [it["about"] for it in wrapped[1:]] == named
