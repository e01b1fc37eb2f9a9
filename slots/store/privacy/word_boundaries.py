"""Where one word ends and the next begins, for deciding what an erasure takes.

An erasure cannot be undone, so a doubtful place counts as inside a word. The result says how many of those stay.
"""

import re
import unicodedata

from slots.search.text.terms import UNSPACED

_REACH = 64
_SPACED = rf"[^\W_{UNSPACED}]"
_IS_SPACED = re.compile(_SPACED)
_RUN = re.compile(rf"{_SPACED}*+")
_ESCAPE = re.compile(r"(?:%[0-9A-F]{2}|%2f|\\n)\Z")
_NAME_AND_NUMBER = re.compile(r"[^\W\d_]{2,}\d{2,}|\d{2,}[^\W\d_]{2,}")
_JOINED = re.compile(
    r"(?<=\d)\.\d|(?<=\d\.)\d"  # 3.14
    r"|(?<=[nN])['’][tT]\b|(?<=[nN]['’])[tT]\b"  # don't
)
_AT_A_COMMA = re.compile(r"(?<=\d),\d|(?<=\d,)\d")
_FIGURES = re.compile(r"[\d.,]*+")
_ONE_NUMBER = re.compile(
    r"\d{1,3}(?:,\d\d)*(?:,\d{3})+(?:\.\d+)?"  # 4,711.50 and 1,00,000
    r"|\d{1,3}(?:\.\d{3})+,\d+|\d{1,3},\d+|\d+,\d{1,3}"  # 4.711,50 and 3,14 and 4711,50
)
_ADDRESS_GOES_BACK = re.compile(r"(?<=\w[.+_-])")
_ADDRESS_GOES_ON = re.compile(r"[.-]\w")


def is_whole(text: str, start: int, end: int) -> bool:
    """Whether this part of a text is whole words, and not part of a longer word, number or e-mail address."""
    is_address = "@" in text[start + 1 : end - 1]
    if is_address and (_ADDRESS_GOES_BACK.match(text, start) or _ADDRESS_GOES_ON.match(text, end)):
        return False
    return _is_boundary(text, start) and _is_boundary(text, end)


def _is_boundary(text: str, place: int) -> bool:
    if place in (0, len(text)):
        return True
    # A vowel sign or tone mark belongs to the letter before it, also in a script without spaces.
    if _is_mark(text[place]) or _JOINED.match(text, place):
        return False
    if _AT_A_COMMA.match(text, place):
        return _is_in_a_list(text, place)
    before = _letters(text[max(place - _REACH, 0) : place])
    after = _letters(text[place : place + _REACH])
    if not (_IS_SPACED.match(before[-1:]) and _IS_SPACED.match(after)):
        return True
    if _ESCAPE.search(before):  # a page's path has `%2F` for a slash
        return True
    head, tail = _run(before[::-1])[::-1], _run(after)
    return _is_hump(head, tail) or _is_number_edge(head, tail)


def _is_in_a_list(text: str, place: int) -> bool:
    """`4711,4712` is a list. `4,711.50` is a number, and `101,102` may be one."""
    head = _run(text[max(place - _REACH, 0) : place][::-1], _FIGURES)[::-1]
    tail = _run(text[place : place + _REACH], _FIGURES)
    figures = (head + tail).strip(".,")
    return _ONE_NUMBER.fullmatch(figures) is None


def _is_hump(head: str, tail: str) -> bool:
    """`annPhone` is a name in code. `JoAnn`, `McDonald` and `iPhone` are words."""
    starts_small = len(head) > 1 and head[0].islower() and head[1].islower()
    return starts_small and head[-1].islower() and tail[0].isupper()


def _is_number_edge(head: str, tail: str) -> bool:
    """`ann1985` and `pin1234` are two words each. `S3` is one, and so is a hash."""
    return head[-1].isdigit() != tail[0].isdigit() and _NAME_AND_NUMBER.fullmatch(head + tail) is not None


def _run(text: str, of: re.Pattern[str] = _RUN) -> str:
    run = of.match(text)
    return run[0] if run else ""


def _letters(text: str) -> str:
    """Without marks and soft hyphens, which never end a word."""
    if text.isascii():
        return text
    return "".join(character for character in text if not _is_mark(character) and character not in "\xad\u200c\u200d")


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")
