"""Whether a tool's name, or a glob for one, was mistyped."""

import re
from fnmatch import fnmatchcase

WILDCARD = re.compile(r"[*?\[]")
_SEPARATOR = re.compile(r"[\s._-]")
_SHORTEST_STEM = 5
"""Of a pattern that may be a slip. `set_*` is no slip for `get_*`."""


def is_slip_for(glob: str, name: str) -> bool:
    """It would fit the name but for case, separators, or one slip of the keyboard."""
    if not WILDCARD.search(glob):
        return _is_one_slip(letters_of(glob), letters_of(name))
    glob, name = (_SEPARATOR.sub("_", text.lower()) for text in (glob, name))
    if fnmatchcase(name, glob):
        return True
    stem = glob.rstrip("_*")
    if len(stem) < _SHORTEST_STEM or WILDCARD.search(stem) or name.startswith(stem):
        return False
    first_words = name.split("_")[: stem.count("_") + 1]
    return _is_one_slip(stem, "_".join(first_words))


def letters_of(name: str) -> str:
    """The name without case and separators."""
    return _SEPARATOR.sub("", name.lower())


def _is_one_slip(one: str, other: str) -> bool:
    """Whether the two are the same once each has lost at most one character."""

    def shortened(text: str) -> set[str]:
        return {text[:index] + text[index + 1 :] for index in range(len(text) + 1)}

    return abs(len(one) - len(other)) <= 1 and bool(shortened(one) & shortened(other))
