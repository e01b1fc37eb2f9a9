"""A script that takes a file's parsed text for the text fails, and learns how to get the text itself."""

import pytest

from tests.support.fixture_server import READS
from tests.support.results import READING_TOOLS, text_result
from tests.support.upstreams import fixtures  # noqa: F401

FILE = '{"a": 1.10}\n'
SENT = text_result(FILE, structuredContent={"content": FILE})
READ = f"file = await call('fx_give', result={SENT!r})\n"
FIELDS = {"text": {"type": "string"}, "body_json": {"type": "string"}, "data": {"type": "object"}}
ECHO = {"name": "echo", "inputSchema": {"type": "object", "properties": FIELDS}, "annotations": READS}


@pytest.fixture
def gateway(start, fixtures):  # noqa: F811
    server = fixtures.server(tools=[ECHO, *READING_TOOLS[1:]])
    return start(toml=fixtures.toml({"fx": server.entry}), scripts="read", memory=False)


def test_each_use_of_it_as_text_fails_and_names_raw(gateway):
    for use in (
        "await call('fx_echo', text=file)",
        "await call('fx_echo', body_json=file)",
        "await call('fx_echo', text=file, _unchecked=True)",
        "await call('fx_echo', text=file | {'b': 2})",
        "file.splitlines()",
        "file + 'more'",
    ):
        assert 'add `_raw=True` and take ["text"]' in gateway.error("ariel_run", code=READ + use), use


def test_raw_gives_the_text_itself_and_the_value_may_still_be_passed_on(gateway):
    copy = f"await call('fx_echo', text=(await call('fx_give', result={SENT!r}, _raw=True))['text'])"
    assert gateway("ariel_run", code=copy) == {"text": FILE}
    passed = gateway("ariel_run", code=READ + "await call('fx_echo', data=file, body_json={'b': 2})")
    assert passed == {"data": {"a": 1.1}, "body_json": '{"b":2}'}


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ('{"a": 1.10, "b": 1e3, "d": 1.1000000000000001, "c": 123456789012345678901234567890}', None),
        ('{"a": 0.12345678901234567890123}', "0.12345678901234567890123, which the script got as 0.12345678901234568"),
        ('{"a": [1e999]}', "1e999, which the script got as inf"),
        ('[{"a": 1, "b": 2, "b": 3}]', "the key 'b' twice"),
    ],
)
def test_a_value_that_parsing_changes_is_noted(gateway, text, note):
    code = f"json.dumps(await call('fx_give', result={text_result(text)!r}))"
    _, *notes = gateway.call("ariel_run", {"code": code})["content"]
    assert [note in block["text"] and "_raw=True" in block["text"] for block in notes] == [True] * bool(note)


def test_one_block_or_none_from_a_tool_that_sends_lists_as_blocks_is_noted(gateway):
    def notes(*counts):
        results = [{"content": [{"type": "text", "text": '{"id": 1}'}] * count} for count in counts]
        code = f"[len(await call('fx_give', result=result)) for result in {results!r}]"
        return str(gateway.call("ariel_run", {"code": code})["content"][1:])

    assert notes(1, 1) == "[]"
    assert "a list of one" in notes(1, 3)
    assert "a list of one" in notes(1) and "an empty list" in notes(0)
    assert notes(2, 3) == "[]"


def test_a_tool_gets_one_note_of_a_kind_and_a_large_answer_stays_json(start, fixtures):  # noqa: F811
    toml = fixtures.toml({"fx": fixtures.server(tools=READING_TOOLS).entry})
    gateway = start(toml=toml, scripts="read", memory=False, result_tokens=500)
    results = [text_result(f"[0.{number}2345678901234567890123]") for number in range(9)]
    code = f"[await call('fx_give', result=result) for result in {results!r}] + list(range(2000))"
    result = gateway.call("ariel_run", {"code": code})
    assert result["content"][0]["text"].count("which the script got as") == 1
    piece = gateway.call("ariel_result", {"id": result["_meta"]["ariel/result"]["id"], "path": "/12"})
    assert piece["content"][0]["text"] == "3"


@pytest.mark.parametrize(("text", "value"), [("3.10", "3.10"), ("1234e56", "1234e56"), ("12", 12), ("2.5", 2.5)])
def test_a_lone_number_stays_text_unless_it_reads_back_the_same(gateway, text, value):
    assert gateway("ariel_run", code=f"[await call('fx_give', result={text_result(text)!r})]") == [value]
