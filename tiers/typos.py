"""Which tools a glob that fits none was mistyped for."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache, partial

_WORD_BREAK = re.compile(r"[\s._-]+|(?<=[a-z0-9])(?=[A-Z])")
_WORD = re.compile(r"[a-z]+")


def names_meant(glob: str, names: Iterable[str]) -> list[str]:
    """Those that it fits but for case and separators, and one letter that is missing, extra or swapped with the next.

    A changed letter or digit is no typo: `set_user` is not `get_user`, and `db1` is not `db2`.
    """
    glob = _snake_case(glob)
    corrected_to = cache(partial(_corrections, glob))  # the names of a catalog share most of their words

    def is_meant(name: str) -> bool:
        if fnmatchcase(name, glob) or glob.replace("_", "") == name.replace("_", ""):
            return True
        return any(fnmatchcase(name, corrected) for word in _WORD.findall(name) for corrected in corrected_to(word))

    return [name for name in names if is_meant(_snake_case(name))]


def _snake_case(text: str) -> str:
    return _WORD_BREAK.sub("_", text).lower()


def _corrections(glob: str, word: str) -> list[str]:
    """The glob, with the word in place of one that is a typo for it."""
    typos = [written for written in _WORD.finditer(glob) if _is_one_typo(written.group(), word)]
    return [glob[: typo.start()] + word + glob[typo.end() :] for typo in typos]


def _is_one_typo(one: str, other: str) -> bool:
    shorter, longer = sorted((one, other), key=len)
    if len(longer) == len(shorter):
        return any(one[:at] + one[at + 1] + one[at] + one[at + 2 :] == other for at in range(len(one) - 1))
    return any(longer[:at] + longer[at + 1 :] == shorter for at in range(len(longer)))
