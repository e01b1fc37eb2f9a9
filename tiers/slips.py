"""Whether a glob that fits no tool was mistyped for one."""

import re
from fnmatch import fnmatchcase

_WORD_BREAK = re.compile(r"[\s._-]+|(?<=[a-z0-9])(?=[A-Z])")
_WORD = re.compile(r"[a-z]+")


def is_slip_for(glob: str, name: str) -> bool:
    """It fits the name but for case and separators, and one letter that is missing, extra or swapped with the next.

    A changed letter or digit is no slip: `set_user` is not `get_user`, and `db1` is not `db2`.
    """
    glob, name = (_WORD_BREAK.sub("_", text).lower() for text in (glob, name))
    if fnmatchcase(name, glob) or glob.replace("_", "") == name.replace("_", ""):
        return True
    return any(
        fnmatchcase(name, glob[: written.start()] + meant + glob[written.end() :])
        for written in _WORD.finditer(glob)
        for meant in _WORD.findall(name)
        if _is_one_slip(written.group(), meant)
    )


def _is_one_slip(one: str, other: str) -> bool:
    shorter, longer = sorted((one, other), key=len)
    if len(longer) == len(shorter):
        return any(one[:at] + one[at + 1] + one[at] + one[at + 2 :] == other for at in range(len(one) - 1))
    return any(longer[:at] + longer[at + 1 :] == shorter for at in range(len(longer)))
