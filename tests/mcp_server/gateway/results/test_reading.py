import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_server.gateway.listing.tokens import count_tokens
from mcp_server.gateway.results import budget
from mcp_server.gateway.results.content import Content
from mcp_server.gateway.results.preview import preview_of
from mcp_server.gateway.results.reading import Excerpt, read
from mcp_server.messages import valid_text
from slots.errors import ToolError
from tests.support.results import text_result

PARTS = st.one_of(
    st.text(), st.sampled_from(["\n", "\r\n", " " * 300, "x" * 300, "語" * 90, "\ud800", "<|endoftext|>"])
)
TEXTS = st.lists(PARTS, max_size=30).map("".join)
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=300),
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(st.text(max_size=8), inner, max_size=8),
    max_leaves=40,
)
LOG = "".join(f"line {number} is {'BROKEN' if number % 100 == 0 else 'fine'}\n" for number in range(1, 1001))


def tokens(*texts):
    return sum(count_tokens(valid_text(text)) for text in texts)


def held(text, **more):
    return Content.of(text_result(text, **more))


def every_piece(content, limit, **selection):
    pieces = [read(content, Excerpt(**selection), limit)]
    while pieces[-1].next is not None:
        pieces.append(read(content, Excerpt(**selection, offset=pieces[-1].next), limit))
    assert all(tokens(piece.text, piece.note) <= limit for piece in pieces)
    return pieces


@settings(max_examples=60)
@given(TEXTS, st.integers(100, 400))
def test_the_pieces_joined_are_the_original(text, limit):
    assert "".join(piece.text for piece in every_piece(held(text), limit)) == text


@given(st.lists(st.text(max_size=12), max_size=200).map(" a ".join))
def test_counting_in_chunks_is_exact(text):
    assert budget.tokens_up_to(text, 10**6) == count_tokens(text)


@settings(max_examples=50)
@given(TEXTS | JSON.map(json.dumps), st.none() | JSON, st.integers(60, 300))
def test_a_preview_keeps_to_its_tokens(text, structured, most):
    assert tokens(preview_of(held(text, structuredContent=structured), most).text) <= most + 2


@given(
    st.lists(st.text("abAB İ.", max_size=9), max_size=80), st.sampled_from(["a", "AB", ".", "b a"]), st.integers(0, 3)
)
def test_grep_shows_exactly_the_lines_that_hold_the_text(lines, wanted, context):
    pieces = every_piece(held("\n".join(lines)), 130, grep=wanted, context=context)
    rows = [row for piece in pieces for row in piece.text.split("\n")]
    expected = [f"{number}:{line}" for number, line in enumerate(lines, 1) if wanted.lower() in line.lower()]
    assert [row for row in rows if ":" in row] == expected
    assert {row for row in rows if "-" in row} <= {f"{number}-{line}" for number, line in enumerate(lines, 1)}
    assert pieces[0].matches == "\n".join(lines).lower().count(wanted.lower())


def test_grep_gives_context_and_the_offset_to_read_from():
    piece = read(held(LOG), Excerpt(grep="500 is broken", context=1), 1000)
    assert (
        piece.text
        == f"[offset {LOG.index('line 499 ')}]\n499-line 499 is fine\n500:line 500 is BROKEN\n501-line 501 is fine"
    )
    assert read(held(LOG), Excerpt(grep="line .* is"), 1000).matches == 0


def test_too_much_context_is_reduced_and_the_match_stays():
    piece = read(held(LOG), Excerpt(grep="500 is broken", context=10**9), 300)
    assert "500:line 500 is BROKEN" in piece.text and "room for context=" in piece.note


def test_a_huge_line_gives_a_window_for_each_match():
    text = "İ" * 50_000 + "needle one" + "y" * 50_000 + "NEEDLE two" + "z" * 50_000
    piece = read(held(text), Excerpt(grep="needle"), 1000)
    assert piece.matches == 2 and len(piece.text) < 800
    assert "İneedle oney" in piece.text and "yNEEDLE twoz" in piece.text


def test_pointers_and_fields_keep_the_digits_of_numbers():
    content = held('{"a/b~": [{"n": 1.10, "id": 123456789012345678901234567890, "x": 1}, {"n": 1E400}], "": -0}')
    assert read(content, Excerpt(path="/a~1b~0/0/n"), 500).text == "1.10"
    assert read(content, Excerpt(path="/"), 500).text == "-0"
    rows = read(content, Excerpt(path="/a~1b~0", fields=["n", "id"]), 500)
    assert rows.text == '[{"n":1.10,"id":123456789012345678901234567890},\n{"n":1E400}]'


def test_a_large_value_is_paged_and_searched_by_item():
    rows = [{"id": number, "name": f"row {number}"} for number in range(300)]
    content = held(json.dumps({"rows": rows, "log": LOG}))
    assert json.loads("".join(piece.text for piece in every_piece(content, 400, path="/rows"))) == rows
    assert "".join(piece.text for piece in every_piece(content, 2000, path="/log")) == LOG
    assert read(content, Excerpt(path="/rows", grep="row 77", context=0), 400).text == '78:{"id":77,"name":"row 77"},'


def test_structured_content_that_says_more_than_the_text_can_be_read_and_searched():
    content = held("Found 1 row.", structuredContent={"rows": [{"name": "zebra"}]})
    assert 'path ""' in read(content, Excerpt(), 500).note
    assert read(content, Excerpt(path="/rows/0/name"), 500).text == '"zebra"'
    assert read(content, Excerpt(grep="zebra"), 500).matches == 1


def test_a_wrapped_text_is_held_once_and_answers_to_both_kinds_of_pointer():
    content = held('{"a": 1}', structuredContent={"content": '{"a": 1}'})
    assert content.structured is None
    assert [read(content, Excerpt(path=path), 500).text for path in ("/a", "/content")] == ["1", r'"{\"a\": 1}"']


@pytest.mark.parametrize(
    ("text", "selection", "cause"),
    [
        ('{"a":[1],"b":2}', {"path": "/c"}, 'The root has the keys "a", "b"'),
        ('{"a":[1]}', {"path": "/a/1"}, '"/a" is a list with items 0 to 0'),
        ('[{"a":1}]', {"fields": ["z"]}, 'No field is named "z". The fields are "a"'),
        ("[1]", {"fields": ["z"]}, "needs an object or a list of objects"),
        ("plain", {"path": "/a"}, "not JSON"),
        ("[" * 100_000 + "]" * 100_000, {"path": "/0"}, "not JSON"),
        ("plain", {"offset": 6}, "there are 5 characters"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_selection_that_finds_nothing_says_what_is_there(text, selection, cause):
    with pytest.raises(ToolError) as raised:
        read(held(text), Excerpt(**selection), 500)
    assert cause in str(raised.value)


@pytest.mark.parametrize("selection", [{"grep": "", "offset": 40}, {"grep": "broken"}])
def test_empty_arguments_read_plain_text_as_omitted_ones_do(selection):
    """In strict mode a model must send every parameter."""
    assert read(held(LOG), Excerpt(path="", fields=[], **selection), 300).text.startswith(
        read(held(LOG), Excerpt(**selection), 300).text[:200]
    )
