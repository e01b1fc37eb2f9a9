import json
import os
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_server.hooks.answer import answer
from mcp_server.masking.finder import STEP
from mcp_server.masking.known import OWN_TEXT, RESULT, SERVER_ERROR
from mcp_server.masking.marks import mark_for, refusal
from mcp_server.masking.masks import Masks
from mcp_server.messages import safe_message
from mcp_server.secret_store import SecretStore

LONG = "violetHarbourLantern"
MARK = "[ariel-secret a masked, do not write back]"
OTHERS = [(f"n{number}", f"anotherStoredValue{number:04}") for number in range(30)]
SPELLINGS = [
    str,
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1].replace("/", "\\/").replace("&", "\\u0026"),
    lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
    quote,
    quote_plus,
    lambda text: quote(quote(text, safe="")),
]


@given(st.text("ab1 /\\\"'&%+\n\té😀-", min_size=14, max_size=30), st.sampled_from(SPELLINGS))
def test_each_spelling_is_masked_whole(middle, spell):
    value = f"<{middle}>"
    assert Masks([("a", value)]).text(f"x={spell(value)};", RESULT) == f"x={MARK};"


@pytest.mark.parametrize("others", [[], OTHERS])
def test_a_value_is_found_at_each_place_around_a_step(others):
    masks = Masks([("a", f"pre-{LONG}"), *others])
    for start in range(STEP - 30, STEP + 9):
        assert masks.value(["é" * start + f"pre-{LONG}."], RESULT) == ["é" * start + f"{MARK}."]


@pytest.mark.parametrize(
    ("value", "kinds"),
    [
        ("x" * 16, [RESULT, OWN_TEXT, SERVER_ERROR]),
        ("x" * 14 + "1", [OWN_TEXT, SERVER_ERROR]),
        ("postgres", [SERVER_ERROR]),
        ("123", []),
    ],
)
def test_a_short_value_is_masked_in_fewer_places(value, kinds):
    masks = Masks([("a", value)])
    assert [
        kind for kind in (RESULT, OWN_TEXT, SERVER_ERROR) if masks.text(f"({value})", kind) != f"({value})"
    ] == kinds


def test_ids_cursors_media_and_keywords_stay():
    masks = Masks([("a", LONG), ("b", "text")])
    media = [{"type": "image", "data": LONG}, {"type": "resource", "resource": {"uri": "u", "blob": LONG}}]
    message = {"id": LONG, "result": {"nextCursor": LONG, "requestState": LONG, "content": media}}
    assert masks.message(message) is message
    failed = {"id": 1, "result": {"isError": True, "content": [{"type": "text", "text": "text"}]}}
    assert masks.message(failed)["result"]["content"] == [
        {"type": "text", "text": "[ariel-secret b masked, do not write back]"}
    ]
    assert masks.body({"structuredContent": {"nextCursor": LONG}}, RESULT) == {
        "structuredContent": {"nextCursor": MARK}
    }


def test_overlaps_numbers_parts_and_keys():
    line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSj"
    values = [LONG, "HarbourLanternAndMore", "1234567890123456", f"-----BEGIN-----\n{line}\n", "Bearer " + "t0" * 8]
    masks = Masks(("a", value) for value in values)
    shown = masks.value([f"{LONG}AndMore", 1234567890123456, f"2: {line}", "t0" * 8, {LONG: 1, line: 2}], RESULT)
    assert shown == [MARK, MARK, f"2: {MARK}", MARK, {MARK: 1, f"{MARK}'": 2}]


@pytest.mark.parametrize("stored", [f"postgres://ann:{LONG}@db/shop", json.dumps({"Authorization": f"Bearer {LONG}"})])
def test_the_credential_within_a_value_is_masked_alone(stored):
    assert Masks([("a", stored)]).text(f"KEY={LONG} for ann", RESULT) == f"KEY={MARK} for ann"


@pytest.mark.parametrize(
    ("stored", "alone"),
    [
        ("https://x.example/mcp?key=0a1b2c3d4e5f60718293a4b5c6d7e8f9", "0a1b2c3d4e5f60718293a4b5c6d7e8f9"),
        ("https://x.example/s/Zq81xLm0Pw7Rt5YvZq81xLm0/mcp", "Zq81xLm0Pw7Rt5YvZq81xLm0"),
        ("postgresql://app:p%40ssw0rd-long-enough-1@db/app", "p@ssw0rd-long-enough-1"),
        ("theme=dark; session=Zq81xLm0Pw7Rt5YvZq81xLm0", "Zq81xLm0Pw7Rt5YvZq81xLm0"),
    ],
)
def test_a_key_within_an_address_or_a_cookie_is_masked_alone(stored, alone):
    assert Masks([("a", stored)]).text(f"{alone} at x.example", RESULT) == f"{MARK} at x.example"


def test_a_tool_keeps_the_names_and_values_that_a_call_needs():
    def definition(prose):
        others = {"enum": {"default": {"type": f"Bearer {prose}"}, "x-note": prose}}
        schema = {"properties": {LONG: {"enum": [LONG], "description": prose}, **others}, "required": [LONG]}
        return {"name": f"query_{LONG}", "description": prose, "inputSchema": schema}

    assert Masks([("a", LONG)]).value([definition(LONG)], RESULT) == [definition(MARK)]


def test_a_deep_value_is_masked():
    deep = json.loads("[" * 700 + f'"{LONG}"' + "]" * 700)
    assert MARK in json.dumps(Masks([("a", LONG)]).value(deep, RESULT))


@pytest.mark.parametrize("name", ["postgres", "claude/files/API_KEY1", "db-password", "ariel/logins", "x%40y@1.token"])
def test_a_mask_survives_more_masking(name):
    masks = Masks([(name, "postgres"), ("b", "secret")])
    assert masks.text(masks.text("as postgres", SERVER_ERROR), SERVER_ERROR) == f"as {mark_for(name)}"
    assert safe_message(refusal(name)) == refusal(name)
    assert masks.mark_in({"url": quote(mark_for(name))}) == name


def test_memory_neither_saves_nor_shows_a_stored_secret(start, monkeypatch):
    for patience in ("_READ_SECONDS", "_CHECK_SECONDS", "_SHARED_WRITE_SECONDS", "_KEYCHAIN_SECONDS"):
        monkeypatch.setattr(f"mcp_server.hooks.answer.{patience}", 60)
    ariel, newer = start(expose="all"), "amberMeadowCompassNine"

    def hook(name, **fields):
        event = json.dumps({"hook_event_name": name, "session_id": "s", **fields})
        return answer(ariel.gateway.config, ariel.gateway.services, "claude-code", event, name)["stdout"]

    ariel("memory_remember", key="staging", value=f"Staging opens with {LONG}")
    SecretStore(ariel.data_dir, os.environ).set({"a": LONG, "b": newer, "db": "postgres"})
    assert f"Staging opens with {MARK}" in str(ariel("memory_recall", query="staging"))
    assert f"Staging opens with {MARK}" in hook("SessionStart", source="startup")

    assert "masked" in ariel("memory_remember", key=f"door {newer}", value=f"postgres opens with {newer}")
    hook("UserPromptSubmit", prompt=f"Remember that the cellar opens with {newer}")
    assert "postgres opens with [masked]" in str(ariel("memory_recall", query="postgres"))
    assert "cellar opens with [masked]" in str(ariel("memory_recall", query="cellar"))
    files = [path for path in ariel.data_dir.rglob("*") if path.is_file() and path.name != "secrets.json"]
    assert not [path for path in files if newer.lower().encode() in path.read_bytes().lower()]
    assert safe_message(f"No tool {newer}") == "No tool [ariel-secret b masked, do not write back]"
