import codecs

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from slots.common.textfile import decode, with_line_endings_of

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\r\ufeff"))
MARKS = {"utf-8": codecs.BOM_UTF8, "utf-16-le": codecs.BOM_UTF16_LE, "utf-16-be": codecs.BOM_UTF16_BE}


@given(TEXT, st.sampled_from([None, *MARKS]), st.sampled_from(["\n", "\r\n"]))
@example("", "utf-8", "\n")
@example("", "utf-16-be", "\n")
@example("# coding: cp1252\né" * 400, None, "\n")
@example("😀" * 700, "utf-16-le", "\n")
@example("a" + "😀" * 700, "utf-16-be", "\n")
@example("a" + "😀" * 700, "utf-8", "\n")
def test_unicode_is_read_exactly_and_saved_again_to_the_same_bytes(text, marked, line_end):
    text = text.lstrip("\0")  # after UTF-16's mark, a NUL spells that of UTF-32
    raw = MARKS.get(marked, b"") + text.replace("\n", line_end).encode(marked or "utf-8")
    decoded = decode(raw)
    assert decoded.text == text and decoded.encode(text) == raw


@given(st.text(st.characters(codec="cp1252", exclude_characters="\r")))
def test_what_is_not_utf_8_is_windows_1252(text):
    raw = f"é {text}".encode("cp1252")
    assert decode(raw).text == f"é {text}" and decode(raw).encode(f"é {text}") == raw


def test_other_bytes_are_refused():
    with pytest.raises(ValueError, match="UTF-8"):
        decode(b"\x81\x8d\xff")


def as_edited(text):
    return text.replace("\r\n", "\n").replace("\r", "\n")


@given(st.text("ab \r\n"), st.text("ab \n"))
@example("a\rb\nc\n", "a\n\nc\n")
def test_restoring_line_ends_changes_nothing_else(original, edited):
    assert with_line_endings_of(original, as_edited(original)) == original
    assert as_edited(with_line_endings_of(original, edited)) == edited


def test_a_line_that_stays_keeps_its_end_and_a_new_one_gets_the_commonest():
    assert with_line_endings_of("a\r\nb\nc\r\nd", "new\na\nb\nc\nd") == "new\r\na\r\nb\nc\r\nd"
    assert with_line_endings_of("one line", "two\r\nlines") == "two\nlines"
