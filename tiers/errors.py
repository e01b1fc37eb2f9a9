"""The error of this package, and the "did you mean" that errors everywhere share."""

from collections.abc import Iterable
from difflib import get_close_matches

_LONGEST_NAME = 128


class ExposureError(ValueError):
    """A selection, tier or preset that cannot be used. The message names the cause and the fix."""

    def __init__(self, problem: str, hint: str = "") -> None:
        super().__init__(problem + hint)
        self.problem = problem
        self.hint = hint
        """The end of the message, which names other tiers."""


def nearest(name: str, choices: Iterable[str]) -> str:
    """A sentence naming the closest choice, with a leading space; empty when none is close."""
    matches = get_close_matches(name[:_LONGEST_NAME].lower(), list(choices), n=1, cutoff=0.55)
    return f" Did you mean '{matches[0]}'?" if matches else ""
