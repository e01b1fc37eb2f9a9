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
        ('{"a": 1.10, "b": 1e3, "c": 123456789012345678901234567890}', None),
        ('{"a": 0.12345678901234567890123}', "0.12345678901234567890123, which the script got as 0.12345678901234568"),
        ('{"a": [1e999]}', "1e999, which the script got as inf"),
        ('[{"a": 1, "b": 2, "b": 3}]', "the key 'b' twice"),
    ],
)
def test_a_value_that_parsing_changes_is_noted(gateway, text, note):
    code = f"json.dumps(await call('fx_give', result={text_result(text)!r}))"
    _, *notes = gateway.call("ariel_run", {"code": code})["content"]
    assert [note in block["text"] and "_raw=True" in block["text"] for block in notes] == [True] * bool(note)


def test_one_block_from_a_tool_that_sends_lists_as_blocks_is_noted(gateway):
    def notes(*counts):
        results = [{"content": [{"type": "text", "text": '{"id": 1}'}] * count} for count in counts]
        code = f"[len(await call('fx_give', result=result)) for result in {results!r}]"
        return str(gateway.call("ariel_run", {"code": code})["content"][1:])

    assert "a list of one" in notes(1, 3) and "a list of one" in notes(3, 1)
    assert notes(1, 1) == notes(2, 3) == "[]"
