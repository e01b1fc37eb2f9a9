"""The error of this package, and the "did you mean" that errors everywhere share."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches

_LONGEST_NAME = 128
_MAX_COMPARED = 100
_MAX_TRIGRAMS = 24


class ExposureError(ValueError):
    """A selection, tier or preset that cannot be used. The message names the cause and the fix."""

    def __init__(self, problem: str, hint: str = "") -> None:
        super().__init__(problem + hint)
        self.problem = problem
        self.hint = hint
        """The end of the message, which names other tiers."""


def nearest(name: str, choices: Iterable[str]) -> str:
    """A sentence naming the closest choice, with a leading space; empty when none is close."""
    match = closest(name, choices)
    return "" if match is None else f" Did you mean '{match}'?"


def closest(name: str, choices: Iterable[str]) -> str | None:
    """The choice that is most like the name, case aside; None when none is close."""
    name = name[:_LONGEST_NAME].lower()
    written = {choice.lower(): choice for choice in choices}
    candidates = list(written)
    if len(candidates) > _MAX_COMPARED:
        candidates = _shortlist(name, candidates)
    matches = get_close_matches(name, candidates, n=1, cutoff=0.55)
    return written[matches[0]] if matches else None


def _shortlist(name: str, choices: list[str]) -> list[str]:
    """The choices that share most trigrams with the name. difflib on all of a large catalog would block the server."""
    trigrams = list(dict.fromkeys(name[start : start + 3] for start in range(max(len(name) - 2, 1))))
    sample = trigrams[:: math.ceil(len(trigrams) / _MAX_TRIGRAMS)]
    shared = Counter[str]()
    for trigram in sample:
        shared.update([choice for choice in choices if trigram in choice])
    return heapq.nlargest(
        _MAX_COMPARED, choices, key=lambda choice: shared.get(choice, 0) / (len(choice) + len(name) + 1)
    )
