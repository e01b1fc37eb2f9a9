"""Whatever shape a result has, `grep` finds what its preview shows, and a script reaches all of it."""

import json
import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mcp_server.gateway.listing.tokens import count_tokens
from mcp_server.gateway.results.content import Content
from mcp_server.gateway.results.preview import preview_of
from mcp_server.gateway.results.reading import Excerpt, read
from mcp_server.gateway.results.spelling import readable
from mcp_server.messages import text_block, text_in
from slots.errors import ToolError
from tests.support.harness import text_of
from tests.support.results import gateway_with_fixture, id_of, page_snapshot, text_result
from tests.support.upstreams import fixtures  # noqa: F401

WORDS = [
    "Köln",
    "ÄRGER",
    "東京",
    "R&D",
    "C:\\work",
    "C:\\new",
    'a "b"',
    "a/b",
    "<p>",
    "😀",
    "x, y",
    "two\nlines",
    "\\u0041",
]
WORD = st.sampled_from(WORDS) | st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=6)
ROW = st.dictionaries(WORD, WORD | st.integers() | st.none() | st.lists(WORD, max_size=2), min_size=1, max_size=3)


def as_go_and_php_write(value):
    return json.dumps(value).replace("&", "\\u0026").replace("<", "\\u003C").replace("/", "\\/")


WRITERS = [
    json.dumps,
    as_go_and_php_write,
    lambda value: json.dumps(value).replace("R", "\\u0052"),
    lambda value: json.dumps(value, indent=2),
    lambda value: json.dumps(value, ensure_ascii=False, separators=(",", ":")),
]


@dataclass
class Sent:
    result: dict
    value: Any
    words: list
    """Each is in the value as it stands."""


@st.composite
def lists_of_texts(draw):
    """As the Python SDK sends one: each item is a block of plain text."""
    words = draw(st.lists(WORD, min_size=1, max_size=4))
    items = words * 300
    return Sent({"content": [*map(text_block, items)], "structuredContent": {"result": items}}, items, words)


def sdk_blocks(value):
    if isinstance(value, list):
        return [block for item in value for block in sdk_blocks(item)]
    if value is None:
        return []
    return [text_block(value if isinstance(value, str) else json.dumps(value, indent=2))]


@st.composite
def nested_lists(draw):
    """The Python SDK flattens them and drops their nulls, as it makes the blocks."""
    item = st.recursive(st.none() | st.integers() | WORD | ROW, lambda inner: st.lists(inner, max_size=2), max_leaves=3)
    word = draw(WORD)
    items = [*draw(st.lists(item, min_size=1, max_size=3)), word] * 120
    return Sent({"content": sdk_blocks(items), "structuredContent": {"result": items}}, items, [word])


@st.composite
def results(draw):
    rows, write = draw(st.lists(ROW, min_size=1, max_size=3)), draw(st.sampled_from(WRITERS))
    words = [word for row in rows for pair in row.items() for word in pair if isinstance(word, str)]
    rows *= 40
    lines = "".join(f"{number} {word}\n" for number, word in enumerate(words * 40))
    value, texts = draw(
        st.sampled_from(
            [
                (lines, [lines]),
                (rows, [write(rows)]),
                ({"rows": rows}, [write({"rows": rows})]),
                (rows, [*map(write, rows)]),
            ]
        )
    )
    blocks, text = [text_block(text) for text in texts], "\n".join(texts)
    wrappings = [None, {"result": text}, {"content": text}, {"content": blocks}, {"result": value}]
    if isinstance(value, dict):
        wrappings.append(value)
    others = [{"count": len(rows), "city": words[0]}, {"body": text, "page": 1}, {"page": {"body": text}}]
    structured = draw(st.sampled_from(wrappings + others))
    result = {"content": blocks}
    if structured is not None:
        result["structuredContent"] = structured
    return Sent(result, structured if structured in others else value, words)


SHAPES = results() | lists_of_texts() | nested_lists()


def parts_shown(preview):
    """What a preview quotes, without its own words."""
    for line in preview.split("\n"):
        outlined = re.fullmatch(r"(?:\(root\)|/.*?): (.*)", line)
        if line.startswith(("[... ", "Structured content, at path")) or not line:
            continue
        if not outlined:
            yield line
        elif outlined[1].startswith("text of "):
            yield outlined[1].partition(", starting ")[2][1:-1]
        elif not outlined[1].startswith(("list of ", "object of ")):
            yield outlined[1]


@settings(max_examples=100)
@given(SHAPES)
def test_grep_finds_whatever_the_preview_shows(sent):
    content = Content.of(sent.result)
    shown = [part for part in parts_shown(preview_of(content, 400).text) if not part.startswith("/")]
    for wanted in {*shown, *sent.words}:
        assert read(content, Excerpt(grep=wanted), 500).matches, wanted


@settings(max_examples=60)
@given(SHAPES)
def test_a_preview_gives_the_true_length_of_a_list(sent):
    if isinstance(sent.value, list):
        assert preview_of(Content.of(sent.result), 200).text.startswith(f"(root): list of {len(sent.value):,} items")


@settings(max_examples=60)
@given(SHAPES)
def test_every_offset_that_grep_gives_leads_to_its_match(sent):
    content = Content.of(sent.result)
    for wanted in {*sent.words, "count", "page"}:
        found = read(content, Excerpt(grep=wanted, context=1), 1000)
        path = "" if "Offsets are for path" in found.note else None
        for offset, shown in re.findall(r"\[offset (\d+)\](?:\n\d+[:-]| (?:\.\.\.)?)(.{0,40})", found.text)[:5]:
            page = read(content, Excerpt(offset=int(offset), path=path), 1000).text
            start = shown.removesuffix("...").partition("[offset")[0]
            assert page.startswith(start) or readable(page).startswith(start), wanted


@settings(max_examples=60)
@given(results())
def test_structured_content_neither_doubles_the_texts_matches_nor_hides_its_fields(sent):
    whole, alone = Content.of(sent.result), Content.of({"content": sent.result["content"]})
    for wanted in sent.words:
        in_whole, in_text = (read(content, Excerpt(grep=wanted), 500).matches for content in (whole, alone))
        assert in_text <= in_whole < 2 * in_text, wanted
    rows = json.loads(alone.value().text) if alone.value().is_json else None
    if isinstance(rows, list):
        key = next(iter(rows[0]))
        kept = [{key: row[key]} if key in row else {} for row in rows]
        assert json.loads(read(whole, Excerpt(fields=[key]), 10**6).text) == kept


@pytest.mark.parametrize("wrap", [lambda text: {"text": text, "n": 900}, lambda text: {"file": {"text": text}}])
def test_text_that_the_structured_content_repeats_is_matched_once(wrap):
    text = "hello world\n" * 900
    assert read(Content.of(text_result(text, structuredContent=wrap(text))), Excerpt(grep="hello"), 500).matches == 900


def test_a_field_that_no_source_has_is_answered_with_the_fields_of_each():
    with pytest.raises(ToolError, match=r'fields are "took".\nIn the text: .* fields are "id"'):
        read(Content.of(text_result('[{"id": 1}]', structuredContent={"took": 3})), Excerpt(fields=["ib"]), 500)


@pytest.fixture
def gateway(start, fixtures):  # noqa: F811
    return gateway_with_fixture(start, fixtures, result_tokens=100, scripts="read")


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(sent=SHAPES)
def test_a_script_gets_the_value_and_can_reach_all_that_was_sent(gateway, sent):
    preview = gateway.call("fx_give", {"result": sent.result})
    code = f"""
sent, held = {sent.result!r}, {id_of(preview)!r}
values = [await call("fx_give", result=sent), await result(held)]
wholes = [await call("fx_give", result=sent, _raw=True), await result(held, _raw=True)]
[values, wholes]
"""
    answer = gateway.portal.call(lambda: gateway.gateway.call("ariel_run", {"code": code}, gateway.caller, whole=True))
    values, wholes = json.loads(answer["content"][0]["text"])
    assert values == [sent.value] * 2
    assert wholes == [{"text": text_in(sent.result), "structured": sent.result.get("structuredContent")}] * 2
    assert ("also gave text" in text_of(answer)) == (isinstance(sent.value, dict) and "city" in sent.value)
    if not isinstance(sent.value, str):
        assert json.loads(read(Content.of(sent.result), Excerpt(path=""), 10**6).text) == sent.value


@pytest.mark.parametrize(
    ("texts", "structured", "value"),
    [
        ([], {"result": []}, []),
        ([], {"rows": []}, {"rows": []}),
        (['{"a": 1}'], {"result": [{"a": 1}]}, [{"a": 1}]),
        (["a"], {"result": ["a"]}, ["a"]),
        (["1", "2"], {"result": ["1", "2"]}, ["1", "2"]),
        (["1", "2"], None, [1, 2]),
        (["1", "2"], {"result": [1, None, 2]}, [1, None, 2]),
        (["1", "2"], {"result": [[1, 2], []]}, [[1, 2], []]),
        ([], {"result": [None]}, [None]),
        (["1"], {"result": [[1, 2]]}, {"result": [[1, 2]]}),
        (["12"], {"result": 12}, 12),
        (["12"], {"result": "12"}, "12"),
        (["Found:", "{}"], None, "Found:\n{}"),
        (["[1]"], {"entities": [1]}, {"entities": [1]}),
        (["Done."], [1, 2], [1, 2]),
    ],
    ids=str,
)
def test_the_value_of_a_short_list_or_a_single_value(texts, structured, value):
    text, is_json = Content.of({"content": [*map(text_block, texts)], "structuredContent": structured}).value()
    assert (json.loads(text) if is_json else text) == value


@pytest.mark.parametrize("write", WRITERS)
def test_grep_counts_and_places_matches_in_the_text_as_it_came(write):
    rows = [{"id": number, "city": "Köln" if number % 50 == 7 else "東京 R&D"} for number in range(200)]
    text = write(rows)
    content = Content.of(text_result(text))
    for wanted in ("KÖLN", '"city":"Köln"'):
        piece = read(content, Excerpt(grep=wanted), 5000)
        offsets = [int(offset) for offset in re.findall(r"\[offset (\d+)\]", piece.text)]
        assert piece.matches == piece.text.count("Köln") == len(offsets) == 4
        assert all(write("Köln") in text[offset : offset + 500] for offset in offsets)
    pieces = [read(content, Excerpt(grep="京", context=0), 300)]
    while pieces[-1].next:
        pieces.append(read(content, Excerpt(grep="京", context=0, offset=pieces[-1].next), 300))
    assert sum(piece.text.count("京") for piece in pieces) >= pieces[0].matches == 196


def test_in_other_text_grep_reads_escapes_only_if_it_finds_nothing_without():
    def matches(text, wanted):
        return read(Content.of(text_result(text)), Excerpt(grep=wanted), 500).matches

    assert matches('Found:\n{"city": "K\\u00f6ln"}', "Köln") == 1
    assert matches("Köln, K\\u00f6ln and K\\u00f6ln", "Köln") == 1
    assert matches("cut \ud83d here", "\\ud83d here") == 1
    assert matches("one, two", "one,two") == 0


@pytest.mark.parametrize("tokens", [200, 1000])
@pytest.mark.parametrize("headings", [True, False])
def test_a_tree_is_outlined_from_end_to_end_and_each_offset_leads_to_its_line(tokens, headings):
    page = page_snapshot() if headings else page_snapshot().replace("heading", "strong")
    outline = preview_of(Content.of(text_result(page)), tokens).text
    rows = re.findall(r"^\[offset (\d+)\] +(.*?)(?: \([\d,]+ characters\)|\.\.\.)?$", outline, re.MULTILINE)
    assert all(page[int(offset) :].lstrip().startswith(label) for offset, label in rows)
    edges = [0, *(int(offset) for offset, _ in rows), len(page)]
    assert max(after - before for before, after in pairwise(edges)) < len(page) * 100 / tokens
    assert "- main [ref=m]:" in outline and count_tokens(outline) <= tokens
    if headings and tokens == 1000:
        assert all(f'"Aisle {number}"' in outline for number in range(12))


def test_a_log_with_some_tracebacks_shows_its_start_and_end():
    log = ("INFO served\n" * 9 + 'Traceback:\n  File "a.py"\n    run()\nValueError\n') * 300
    assert "characters left out" in preview_of(Content.of(text_result(log)), 300).text
