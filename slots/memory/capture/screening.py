"""What of a reported text may be stored at all."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from slots.common import credentials
from slots.memory.capture.requests import leads_to, requests_in
from slots.memory.capture.wording import FAULT_REPORT, lowered, pattern_of
from slots.memory.context.framing import without_context

PRIVATE = "private"
_INJECTED = (
    *("system-reminder", "task-notification", "user-prompt-submit-hook", "session-start-hook", "teammate-message"),
    *("local-command-stdout", "local-command-stderr", "local-command-caveat", "command-name", "command-message"),
    *("bash-stdout", "bash-stderr", "ide_opened_file", "ide_selection", "ide_diagnostics"),
    *("environment_context", "user_instructions", "turn_aborted", "subagent_notification", "hook_context"),
)
_GAP_END = " characters left out …] "
_GAP = " [… {:,}" + _GAP_END
_READ_AT_EACH_END = 20_000
"""A person's own words stand before or after a long paste."""
_LONGEST_SEARCHED = 2_000_000
"""A hook has no time to search a longer text, which therefore counts as a possible refusal."""
_TAG = re.compile(rf"<(/?)({'|'.join((PRIVATE, *_INJECTED))})(?:\s[^<>]{{0,500}})?>", re.IGNORECASE)
_COLON = re.compile(r"\s{0,3}[:：]")
_WITHIN_LINE = re.compile(r"(?<=\S )|(?<=[^\s>])")


@dataclass(frozen=True)
class Screened:
    """A text without what is never stored."""

    text: str
    is_confidential: bool = False
    """The person may have kept some or all of it from memory, so a reply to it is not stored either."""
    is_refused: bool = False
    """The person surely has, so the agent is told not to save it."""
    query: str = ""
    """What memories may be looked up by. It is never stored."""
    may_point_back: bool = False
    """The refusal may be of what the person said in the turn before."""


def screen(text: str, *, from_person: bool) -> Screened:
    rest, has_private = _without_elements(text)
    rest = without_context(rest).strip()
    ends = lowered(_ends_of(rest))
    if from_person and pattern_of("refusal").search(ends):
        return Screened("", is_confidential=True, is_refused=True, may_point_back=_may_point_back(ends))
    if from_person and _may_refuse(rest):
        return Screened(_leading_request(rest), is_confidential=True, is_refused=has_private, query=rest)
    return Screened(rest, is_confidential=has_private, is_refused=has_private, query=rest)


def shortened(text: str, longest: int) -> str:
    """A long text's two ends, and how much is left out. It is masked first, since half a credential is not found."""
    if len(text) <= longest:
        return text
    masked, _ = credentials.mask(text)
    if len(masked) <= longest:
        return masked
    room = longest - len(_GAP.format(len(masked)))
    head, tail = masked[: room - room // 4], masked[-(room // 4) :]
    return head + _GAP.format(len(masked) - room) + tail


def is_shortened(text: str) -> bool:
    return _GAP_END in text


def _ends_of(text: str) -> str:
    if len(text) <= 2 * _READ_AT_EACH_END:
        return text
    return f"{text[:_READ_AT_EACH_END]}\n{text[-_READ_AT_EACH_END:]}"


def _may_point_back(text: str) -> bool:
    """Only a colon shows that a refusal is of what follows it."""
    return any(not _COLON.match(text, refusal.end()) for refusal in pattern_of("refusal").finditer(text))


def _may_refuse(text: str) -> bool:
    if len(text) > _LONGEST_SEARCHED:
        return True
    return bool(pattern_of("possible_refusal").search(re.sub(FAULT_REPORT, "it fails", _words(text))))


def _leading_request(text: str) -> str:
    """The request whose own subject is all that sounds like a refusal, as in "Remember: don't log this header"."""
    doubt = pattern_of("possible_refusal")
    for request in requests_in(text)[:1]:
        first = doubt.search(lowered(request))
        if first and leads_to(request, first.start()) and not doubt.search(_words(text).replace(_words(request), "")):
            return request
    return ""


def _words(text: str) -> str:
    return " ".join(lowered(text).split())


def _without_elements(text: str) -> tuple[str, bool]:
    """Also whether one was private."""
    kept = []
    position, has_private = 0, False
    for start, end, name in sorted(_elements(text)):
        if start >= position:
            kept.append(text[position:start])
            has_private = has_private or name == PRIVATE
        position = max(position, end)
    return "".join(kept) + text[position:], has_private


def _elements(text: str) -> Iterator[tuple[int, int, str]]:
    """Each one's start, end and name. They may nest, and one that is never closed runs to the end.

    A client's tag is only spoken of when it is in backticks, or stands within a line and is never closed.
    """
    opened: dict[str, list[int]] = defaultdict(list)
    for tag in _TAG.finditer(text):
        closes, name = bool(tag[1]), tag[2].lower()
        if not closes and (name == PRIVATE or not text.endswith("`", 0, tag.start())):
            opened[name].append(tag.start())
        elif closes and opened[name]:
            yield opened[name].pop(), tag.end(), name
    for name, starts in opened.items():
        for start in starts:
            if name == PRIVATE or not _WITHIN_LINE.match(text, start):
                yield start, len(text), name
