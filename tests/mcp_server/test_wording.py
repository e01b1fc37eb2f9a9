import json
import sys
import unicodedata

import pytest

from mcp_server.wording import diff_lines, visible, visible_json

SCOTLAND = "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
ORDINARY = {
    "family": "👩\u200d👩\u200d👧",
    "heart on fire": "❤\ufe0f\u200d🔥",
    "keycap": "1\ufe0f\u20e3",
    "flag": SCOTLAND,
    "Persian": "می\u200cخواهم PDF\u200cها",
    "Hindi": "क्\u200dष",
    "Hebrew": "שלום\u200f!",
    "Thai": "ภาษา\u200bไทย",
    "Japanese": "葛\U000e0100\u3000城",
    "spaces": "a\xa0b\tc\n",
}
HIDDEN = {
    "tags": ("Adds.\U000e0073\U000e0065", r"Adds.\U000e0073\U000e0065"),
    "tags as a flag": ("🏴\U000e0073\U000e007f", r"🏴\U000e0073\U000e007f"),
    "zero width": ("a\u200bb\u200dc\u2060é\u200c", r"a\u200bb\u200dc\u2060é\u200c"),
    "a run of joiners": ("👩\u200d\u200c\u200d👧", r"👩\u200d\u200c\u200d👧"),
    "a run of selectors": ("❤\ufe0f\ufe01\U000e0155", r"❤\ufe0f\ufe01\U000e0155"),
    "controls": ("\x1b[0m\x7f\u202e\ud83d", r"\x1b[0m\x7f\u202e\ud83d"),
}


@pytest.mark.parametrize("text", ORDINARY.values(), ids=ORDINARY)
def test_ordinary_text_is_shown_as_it_is(text):
    as_json = json.dumps(text, ensure_ascii=False)
    assert (visible(text), visible_json(as_json)) == (text, as_json)


@pytest.mark.parametrize("case", HIDDEN)
def test_hidden_text_is_spelled_out_and_json_keeps_its_value(case):
    text, shown = HIDDEN[case]
    as_json = visible_json(json.dumps(text, ensure_ascii=False))
    assert visible(text) == shown
    assert as_json.isprintable() and json.loads(as_json) == text


def test_no_control_or_format_character_hides_in_english():
    signs = [chr(code) for code in range(sys.maxunicode + 1) if unicodedata.category(chr(code)) in ("Cc", "Cf")]
    kept = [sign for sign in signs if sign in visible(f"a{sign}b")]
    drawn = [sign for sign in kept if unicodedata.name(sign, "").startswith(("ARABIC", "SYRIAC", "KAITHI"))]
    assert kept == ["\t", "\n", *drawn]


def test_a_diff_has_no_ranges_and_marks_what_it_skips():
    before, after = ["a", "b", "c", "d", "e", "@@"], ["A", "b", "c", "d", "e"]
    assert diff_lines(before, after, context=1) == ["-a", "+A", " b", " …", " e", "-@@"]
    assert diff_lines(before, before) == []
