"""What of a reported text may be stored at all."""

import re
from dataclasses import dataclass
from functools import cache

from slots.common import credentials
from slots.memory.capture.wording import in_any_language, lowered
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
_TAG = re.compile(rf"<(/?)({'|'.join((PRIVATE, *_INJECTED))})(?:\s[^<>]{{0,500}})?>", re.IGNORECASE)


@dataclass(frozen=True)
class Screened:
    """A text without what is never stored."""

    text: str
    is_confidential: bool = False
    """The person has kept some or all of it from memory, so a reply to it is not stored either."""


def screen(text: str, *, from_person: bool) -> Screened:
    rest, has_private = _without_elements(text)
    rest = without_context(rest).strip()
    if from_person and _refusal().search(lowered(_ends_of(rest))):
        return Screened("", is_confidential=True)
    return Screened(rest, has_private)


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


@cache
def _refusal() -> re.Pattern[str]:
    return re.compile(in_any_language("refusal"))


def _without_elements(text: str) -> tuple[str, bool]:
    """Also whether one was private. Elements may nest, and one that is never closed runs to the end."""
    kept = []
    position = depth = 0
    outermost, has_private = "", False
    for tag in _TAG.finditer(text):
        closes, name = bool(tag[1]), tag[2].lower()
        if not depth and not closes:
            kept.append(text[position : tag.start()])
            outermost, depth = name, 1
            has_private = has_private or name == PRIVATE
        elif depth and name == outermost:
            depth += -1 if closes else 1
            position = tag.end()
    if not depth:
        kept.append(text[position:])
    return "".join(kept), has_private
