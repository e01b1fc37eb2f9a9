"""Finding a person's explicit requests to remember. A doubtful one is left to the agent, which has `think`."""

import re
from dataclasses import dataclass
from functools import cache

from slots.memory.capture.wording import in_any_language, lowered, pattern_of

_LONGEST_TYPED = 2000
"""A longer text holds a paste, and only its first and last lines count as the person's own."""
_FENCES = ("```", "~~~")
_INDENTS = (" ", "\t")
_QUOTING = (">", "    ", "\t")
_COLONS = (":", "：")
_QUOTATION = re.compile(r'"[^"]*"|“[^”]*”|„[^“”]*[“”]|«[^»]*»|「[^」]*」|`[^`]*`|(?<!\w)[\'‘][^\'’]*[\'’](?!\w)')
_OPENING_TAG = re.compile(r"<([\w-]+)(?:\s[^<>]*)?>")
_BULLET = re.compile(r"\s*(?:[-*•] |・|\d{1,3}[.)] )")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b\w\.\w\.)(?<!\b[A-Z][a-z]\.)(?<!\b[^\W\d]\.)\s+|(?<=[。！？])")
_QUESTION = re.compile(r"[?？吗嗎]\W{0,5}$")
_WORD = re.compile(r"\w")


class _Patterns:
    """They are compiled at first use, since listing the tools needs none."""

    def __init__(self) -> None:
        lead_in = rf"[¡¿]?(?:{in_any_language('lead_in')}[\s,:，、!]{{0,3}}){{0,4}}"
        clause = rf"(?:^|[,;，–—] ?| - |{in_any_language('conjunction')}){lead_in}"
        self.request = re.compile(rf"{clause}({in_any_language('request')})")
        self.reminder = re.compile(rf"{clause}({in_any_language('reminder')})")
        self.polite_request = re.compile(rf"{lead_in}({in_any_language('polite_request')})")
        self.bare_request = re.compile(rf"{clause}({in_any_language('bare_request')})[.!。！:：\s]*$")
        self.question_tag = re.compile(rf"[,，、] ?¿?{in_any_language('question_tag')} ?[?？]$")


_patterns = cache(_Patterns)


@dataclass
class _Line:
    text: str
    is_code: bool
    is_own: bool
    """The person typed it, so a request may start in it."""

    @property
    def is_blank(self) -> bool:
        return not self.is_code and not self.text.strip()

    @property
    def is_item(self) -> bool:
        return bool(_BULLET.match(self.text))

    @property
    def leads_on(self) -> bool:
        return not self.is_code and self.text.rstrip().endswith(_COLONS)


@dataclass(frozen=True)
class _Opening:
    """Where in its line a request starts."""

    column: int
    is_bare: bool = False
    """The line has only the words of asking, so the thing to remember is in other lines."""


def requests_in(text: str) -> list[str]:
    """Each request as it was worded, with the rest of its paragraph and the list or code that it leads to."""
    lines = _lines(text)
    openings = {index: _opening(line.text) for index, line in enumerate(lines) if line.is_own}
    starts = {index for index, opening in openings.items() if opening and not opening.is_bare}
    found = []
    taken = 0
    for index, opening in openings.items():
        if not opening or index < taken:
            continue
        first = index
        end = _end(lines, index, opening, starts)
        if opening.is_bare and not lines[index].leads_on:
            while first > taken and lines[first - 1].is_own and not lines[first - 1].is_blank:
                first -= 1
        request = "\n".join(line.text for line in lines[first:end] if not line.is_blank)
        if not opening.is_bare or end - first > 1:
            found.append(request[opening.column if first == index else 0 :].strip())
        taken = end
    return list(dict.fromkeys(found))


def leads_to(request: str, position: int) -> bool:
    """Whether the words at a position come after those of asking, in the same sentence or in its list."""
    first_line, *others = request[:position].split("\n")
    if len(_sentences(first_line[:_LONGEST_TYPED])) > 1:
        return False
    if not first_line.rstrip().endswith(_COLONS) and not all(map(_BULLET.match, others)):
        return False
    sentence = lowered(request[:_LONGEST_TYPED].partition("\n")[0])
    patterns = _patterns()
    found = (pattern.search(sentence) for pattern in (patterns.request, patterns.reminder, patterns.bare_request))
    return any(asking and asking.end() <= position + 1 for asking in (*found, patterns.polite_request.match(sentence)))


def _lines(text: str) -> list[_Line]:
    texts = text.splitlines()
    lines = [
        _Line(line, is_code, is_own=not is_code and not line.startswith(_QUOTING))
        for line, is_code in zip(texts, _are_code(texts), strict=True)
    ]
    if len(text) > _LONGEST_TYPED:
        for line in lines[1:-1]:
            line.is_own = False
        if len(lines) > 1 and not (lines[-2].is_blank or lines[-2].is_code):
            lines[-1].is_own = False
    for line in lines[_start_of_paste(lines) :]:
        line.is_own = False
    return lines


def _are_code(lines: list[str]) -> list[bool]:
    """For each line, whether it is in a code block, or between the tags that clients and people put around a paste."""
    last_place = {line: index for index, line in enumerate(lines)}
    found = []
    in_block, closing_tag = False, ""
    for index, line in enumerate(lines):
        is_fence = sum(line.count(fence) for fence in _FENCES) % 2 == 1
        tag = _OPENING_TAG.fullmatch(line)
        if tag and not in_block and not closing_tag and last_place.get(f"</{tag[1]}>", 0) > index:
            closing_tag = f"</{tag[1]}>"
        found.append(in_block or is_fence or bool(closing_tag))
        if is_fence and not closing_tag:
            in_block = not in_block
        if line == closing_tag:
            closing_tag = ""
    return found


def _start_of_paste(lines: list[_Line]) -> int:
    """After a line such as "Here is the log:", nothing shows where the paste ends, unless it is fenced or quoted."""
    for index, line in enumerate(lines):
        if not line.is_own or not line.leads_on or _opening(line.text):
            continue
        following = _next_filled(lines, index + 1)
        if following == len(lines) or lines[following].is_code or lines[following].text.startswith(_QUOTING):
            continue
        if not lines[following].is_item or not pattern_of("list_heading").search(lowered(line.text)):
            return index + 1
    return len(lines)


def _next_filled(lines: list[_Line], index: int) -> int:
    while index < len(lines) and lines[index].is_blank:
        index += 1
    return index


def _end(lines: list[_Line], start: int, opening: _Opening, starts: set[int]) -> int:
    """The line after a request's last. One that is an item of a list leaves the other items alone."""
    is_one_item = lines[start].is_item and not lines[start].leads_on
    end = start + 1
    while True:
        following = _next_filled(lines, end)
        if following == len(lines) or following in starts:
            return end
        line = lines[following]
        if is_one_item and not line.text.startswith(_INDENTS) and (line.is_item or following > end):
            return end
        is_led_to = lines[end - 1].leads_on or (opening.is_bare and end == start + 1 and _is_first(lines, start))
        if following > end and not is_led_to and not line.is_item:
            return end
        end = following + 1


def _is_first(lines: list[_Line], index: int) -> bool:
    """Whether a line starts its paragraph."""
    return index == 0 or lines[index - 1].is_blank


def _opening(line: str) -> _Opening | None:
    """That of the line's first request."""
    bullet = _BULLET.match(line)
    margin = bullet.end() if bullet else 0
    sentences = _sentences(line[margin : margin + _LONGEST_TYPED])
    for index, (column, sentence) in enumerate(sentences):
        sentence = _patterns().question_tag.sub("", sentence)
        asking = _asking(sentence)
        if not asking or _is_negated(sentence, asking):
            continue
        if asking.re is not _patterns().bare_request:
            is_empty = len(sentences) == 1 and not _WORD.search(sentence, asking.end()) and sentence.endswith(_COLONS)
            return _Opening(margin + column, is_bare=is_empty and not asking.start())
        if len(sentences) == 1:
            return _Opening(margin, is_bare=not asking.start())
        if sentence.endswith(_COLONS):
            return _Opening(margin + column)
        if not index or not _QUESTION.search(sentences[index - 1][1]):
            return _Opening(margin)
    return None


def _asking(sentence: str) -> re.Match[str] | None:
    """The words that ask to remember, if they ask for something that lasts."""
    patterns = _patterns()
    is_lasting = pattern_of("lasting").search(sentence)
    if pattern_of("passing").search(sentence) and not is_lasting:
        return None
    if _QUESTION.search(sentence):
        return patterns.polite_request.match(sentence)
    reminder = patterns.reminder.search(sentence)
    if reminder:
        return reminder if is_lasting else None
    return (
        patterns.bare_request.search(sentence)
        or patterns.request.search(sentence)
        or patterns.polite_request.match(sentence)
    )


def _is_negated(sentence: str, asking: re.Match[str]) -> bool:
    """Whether the verb of asking is that of a refusal."""
    refusals = pattern_of("possible_refusal").finditer(sentence)
    return any(refusal.start() < asking.end(1) and asking.start(1) < refusal.end() for refusal in refusals)


def _sentences(line: str) -> list[tuple[int, str]]:
    """Where each starts, and its text in lower case with its quotations blanked."""
    blanked = _QUOTATION.sub(lambda quotation: "0" * len(quotation[0]), line)
    starts = [0, *(end.end() for end in _SENTENCE_END.finditer(blanked))]
    spans = zip(starts, [*starts[1:], len(line)], strict=True)
    found = [(start, lowered(blanked[start:end]).strip()) for start, end in spans]
    return [pair for pair in found if _WORD.search(pair[1])]
