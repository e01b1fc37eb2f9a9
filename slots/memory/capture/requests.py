"""Finding a person's explicit requests to remember. A doubtful one is left to the agent, which has `think`."""

import re
from collections.abc import Iterator
from functools import cache

from slots.memory.capture.wording import in_any_language, lowered

_LONGEST_TYPED = 2000
"""A longer text holds a paste, and only its first and last lines count as the person's own."""
_FENCES = ("```", "~~~")
_QUOTING = (">", "    ", "\t")
_COLONS = (":", "：")
_QUOTATION = re.compile(r'"[^"]*"|“[^”]*”|„[^“”]*[“”]|«[^»]*»|「[^」]*」|`[^`]*`|(?<!\w)[\'‘][^\'’]*[\'’](?!\w)')
_ELEMENT = re.compile(r"^<([\w-]+)[^<>]*>$.*?^</\1>$", re.DOTALL | re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b\w\.\w\.)(?<!\b[A-Z][a-z]\.)(?<!\b[^\W\d]\.)\s+|(?<=[。！？])")
_QUESTION = re.compile(r"[?？]\W*$|[吗嗎]\W*$")
_WORD = re.compile(r"\w")
_EMPTY_ENDING = re.compile(r"\W*(?:(?:it|please|for (?:later|next time|the future)|bitte|por favor)\b\W*)*")


class _Patterns:
    """They are compiled at first use, since listing the tools needs none."""

    def __init__(self) -> None:
        lead_in = rf"(?:{in_any_language('lead_in')}[\s,:，、!]*){{0,4}}"
        start = rf"(?:[-*•¡¿] ?|\d+\) )?{lead_in}"
        self.request = re.compile(start + in_any_language("request"))
        self.polite_request = re.compile(start + in_any_language("polite_request"))
        closing = rf"{lead_in}{in_any_language('closing_request')}[.!。！\s]*$"
        self.only_request = re.compile(closing)
        self.closing_request = re.compile(rf"(?:[,;，、–—-] ?|(?<=[をとはで])(?=[覚お記忘])){closing}")


_patterns = cache(_Patterns)


def requests_in(text: str) -> list[str]:
    """Each request as it was worded: its sentence, with the lines that a colon leads to."""
    if len(text) <= _LONGEST_TYPED:
        return _requests_in_typed(text)
    return list(dict.fromkeys(_opening_requests(text) + _requests_in_typed(_own_last_line(text))))


def _requests_in_typed(text: str) -> list[str]:
    lines = list(_unquoted_lines(_without_elements(text)))
    found: list[str] = []
    while lines:
        line = lines.pop(0)
        requests = list(_requests_in_line(line))
        if line.endswith(_COLONS):
            if requests and line.endswith(requests[-1]):
                requests[-1] = "\n".join([requests[-1], *_take_paragraph(lines)])
            elif next(filter(None, lines), _FENCES[0]) != _FENCES[0]:
                lines.clear()  # it leads to a paste, and nothing shows where that ends
        found += [request for request in requests if not request.endswith(_COLONS)]
    return list(dict.fromkeys(found))


def _without_elements(text: str) -> str:
    """Clients and people put a file or a paste between tags."""
    return _ELEMENT.sub(_FENCES[0] + "\n" + _FENCES[0], text)


def _opening_requests(text: str) -> list[str]:
    """Those that start in a long text's first line. One that is not over where reading stops takes its paragraph."""
    read = text[:_LONGEST_TYPED].rstrip()
    first_line = read.partition("\n")[0]
    found = [request for request in _requests_in_typed(read) if request.partition("\n")[0] in first_line]
    if found and read.endswith(found[-1].rpartition("\n")[2]):
        found[-1] += text[len(read) :].partition("\n\n")[0]
    return found


def _own_last_line(text: str) -> str:
    """Empty unless it stands apart from what was pasted."""
    before, _, last = text.rpartition("\n")
    follows_code = before.rstrip().endswith(_FENCES)
    is_in_code = sum(before.count(fence) for fence in _FENCES) % 2
    is_led_to = before.partition("\n")[0].rstrip().endswith(_COLONS)
    if is_in_code or len(last) > _LONGEST_TYPED:
        return ""
    if follows_code or (before.endswith("\n") and not is_led_to):
        return last
    return ""


def _unquoted_lines(text: str) -> Iterator[str]:
    """A line of a code block or of a quotation comes as a bare fence."""
    in_code = False
    for line in text.splitlines():
        if sum(line.count(fence) for fence in _FENCES) % 2:
            in_code = not in_code
            yield _FENCES[0]
        elif in_code or line.startswith(_QUOTING):
            yield _FENCES[0]
        else:
            yield line.strip()


def _take_paragraph(lines: list[str]) -> list[str]:
    while lines and not lines[0]:
        lines.pop(0)
    paragraph = []
    while lines and lines[0] not in ("", _FENCES[0]):
        paragraph.append(lines.pop(0))
    return paragraph


def _requests_in_line(line: str) -> Iterator[str]:
    patterns = _patterns()
    sentences = _sentences(line)
    taken = ""
    for index, (sentence, bare) in enumerate(sentences):
        opening = patterns.request.match(bare)
        if patterns.polite_request.match(bare):
            taken = sentence
        elif _QUESTION.search(bare):
            continue
        elif patterns.only_request.match(bare) or (opening and _EMPTY_ENDING.fullmatch(bare, opening.end())):
            if sentence.endswith(_COLONS):
                taken = sentence
            elif index and sentences[index - 1][0] != taken and not _QUESTION.search(sentences[index - 1][1]):
                taken = f"{sentences[index - 1][0]} {sentence}"
            else:
                continue
        elif opening or patterns.closing_request.search(bare):
            taken = sentence
        else:
            continue
        yield taken


def _sentences(line: str) -> list[tuple[str, str]]:
    """Each as it stands, and in lower case with its quotations blanked."""
    blanked = _QUOTATION.sub(lambda quotation: "0" * len(quotation[0]), line)
    starts = [0, *(end.end() for end in _SENTENCE_END.finditer(blanked))]
    spans = zip(starts, [*starts[1:], len(line)], strict=True)
    found = [(line[start:end].strip(), lowered(blanked[start:end]).strip()) for start, end in spans]
    return [pair for pair in found if _WORD.search(pair[1])]
