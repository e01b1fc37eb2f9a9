"""Looking for every shape of credential in a text, and replacing what is found."""

import re
from bisect import bisect
from collections.abc import Iterator
from typing import Any, NamedTuple

from slots.common.credentials.odd_words import near_a_password
from slots.common.credentials.patterns import MASK, REACH, REFERENCE, USUAL_VALUE, Shape, compiled
from slots.common.credentials.phrases import PHRASES
from slots.common.credentials.sentences import SENTENCES
from slots.common.credentials.shapes import DIGITS_BEFORE, DOUBTFUL_FIELD, SECRET_FIELD, SHAPES
from slots.common.credentials.unclear import UNCLEAR, names_a_password

_EVIDENT = [*SHAPES, *SENTENCES]
# Plain words come last, so that none takes away the name by which another credential is known.
_USUAL = [*_EVIDENT, *PHRASES]
ALL_SHAPES = [*_EVIDENT, *UNCLEAR, *PHRASES]
_SHORTEST_SECRET = 6
_STARTS = {start for shape in ALL_SHAPES for start in shape.starts}


class UnclearPassword(NamedTuple):
    """Words that may be a password or a description of one, and the words that lead to them."""

    lead: str
    """Empty for a word that is spelt like a password."""
    words: str
    line: int | None
    """None in a text of one line."""

    @property
    def place(self) -> str:
        """Where they are, without the words themselves."""
        place = f"after `{self.lead}`" if self.lead else f"with digits ({len(self.words)} characters)"
        if self.line is None:
            return place
        return f"{place} in line {self.line}"


def mask(text: str, *, also_unclear: bool = False) -> tuple[str, int]:
    """The text with each credential replaced, and how many there were.

    `also_unclear` also replaces what only may be a password. It is for a text whose writer cannot be asked.
    """
    return _mask(text, ALL_SHAPES if also_unclear else _USUAL)


def spans(text: str, *, also_unclear: bool = False) -> list[tuple[int, int]]:
    """Where each piece starts and ends that `mask` would replace. They come in no order, and may overlap."""
    steps = [replaced for replaced, _ in _steps(text, ALL_SHAPES if also_unclear else _USUAL)]
    found: list[tuple[int, int]] = []
    for replaced in reversed(steps):
        found = [*_before(replaced, found), *replaced]
    return found


def _before(replaced: list[tuple[int, int]], later: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Where the `later` spans were before the others were replaced by masks."""
    mask_ends, shifts = [], [0]
    for start, end in replaced:
        mask_ends.append(start - shifts[-1] + len(MASK))
        shifts.append(end - mask_ends[-1])
    for start, end in later:
        yield start + shifts[bisect(mask_ends, start)], end + shifts[bisect(mask_ends, end)]


def unclear_passwords(value: object) -> list[UnclearPassword]:
    """Those in a text, or in any text of a list or an object."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        return [unclear for item in value for unclear in unclear_passwords(item)]
    if not isinstance(value, str) or not (names_a_password(value) or any(near_a_password(value))):
        return []
    text = _mask(value, _EVIDENT)[0]
    lowered = _lowered(text)
    line_starts = [0, *(line_break.end() for line_break in re.finditer("\n", text))]

    def line_of(match: re.Match[str]) -> int | None:
        return bisect(line_starts, match.start()) if len(line_starts) > 1 else None

    found = []
    for shape in UNCLEAR:
        for match in _matches(shape, text, sorted(_places(lowered, shape.starts))):
            words = text[match.end(1) : shape.end(match)]
            found.append(UnclearPassword(" ".join(match[1].split()), words, line_of(match)))
    return found + [UnclearPassword("", match[0], line_of(match)) for match in near_a_password(text)]


def _mask(text: str, shapes: list[Shape]) -> tuple[str, int]:
    masked = text
    for _, after in _steps(text, shapes):
        masked = after
    if masked == text:
        return text, 0
    # A mask that was widened counts once.
    return masked, max(masked.count(MASK) - text.count(MASK), 1)


def _steps(text: str, shapes: list[Shape]) -> Iterator[tuple[list[tuple[int, int]], str]]:
    """For each shape that is found, the spans that it replaces and the text after that.

    A pattern is tried only where one of its `starts` is found, which is far quicker than a regex search.
    """
    if len(text) < _SHORTEST_SECRET:
        return
    lowered = _lowered(text)
    present = {start for start in _STARTS if start in lowered}
    if not present:
        return
    places: dict[tuple[str, ...], list[int]] = {}
    for shape in shapes:
        if present.isdisjoint(shape.starts):
            continue
        if shape.starts not in places:
            places[shape.starts] = sorted(_places(lowered, shape.starts))
        pieces, replaced, end = [], [], 0
        for match in _matches(shape, text, places[shape.starts]):
            pieces += [text[end : match.end(1)], MASK]
            end = shape.end(match)
            replaced.append((match.end(1), end))
        if pieces:
            text = "".join([*pieces, text[end:]])
            lowered, places = _lowered(text), {}
            yield replaced, text


def _matches(shape: Shape, text: str, places: list[int]) -> Iterator[re.Match[str]]:
    resume, needed = 0, -1
    for place in places:
        if place < resume:
            continue
        if shape.needs and needed < place:
            if not (need := compiled(shape.needs).search(text, place)):
                return
            needed = need.start()
        if needed > place + REACH:
            resume = needed - REACH
        elif match := compiled(shape.pattern).match(text, place):
            if shape.accepts(match):
                yield match
                resume = shape.end(match)
        elif shape.rules_out and (run := compiled(shape.rules_out).match(text, place)):
            resume = run.end()


def _lowered(text: str) -> str:
    """Lower case of the same length, with the letters that `re.IGNORECASE` takes for `i` and `s` replaced by them."""
    return text.replace("İ", "i").lower().replace("ı", "i").replace("ſ", "s")


def _places(lowered: str, starts: tuple[str, ...]) -> Iterator[int]:
    for start in starts:
        place = lowered.find(start)
        while place >= 0:
            for digits in DIGITS_BEFORE.get(start, (0,)):
                yield place - digits
            place = lowered.find(start, place + 1)


def mask_json(value: Any) -> tuple[Any, int]:
    """As `mask`, through lists and objects. A field with a name such as `password` is masked whole."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, list | tuple):
        items = [mask_json(item) for item in value]
        return [item for item, _ in items], sum(count for _, count in items)
    if not isinstance(value, dict):
        return value, 0
    masked, found = {}, 0
    for name, item in value.items():
        is_secret = isinstance(item, str) and item not in ("", MASK) and _is_secret_field(name, item)
        safe_name, in_name = mask(name)
        masked[safe_name], in_item = (MASK, 1) if is_secret else mask_json(item)
        found += in_name + in_item
    return masked, found


def _is_secret_field(name: str, value: str) -> bool:
    if compiled(SECRET_FIELD).search(name):
        return not compiled(f"{REFERENCE}|{USUAL_VALUE}").fullmatch(value)
    if not compiled(DOUBTFUL_FIELD).search(name):
        return False
    return mask(f'{name}="{value}"')[0].endswith(f'="{MASK}"')
