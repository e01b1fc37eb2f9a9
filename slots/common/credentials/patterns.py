"""What the patterns for credentials have in common: a secret's names, and the values that are no secret."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

MASK = "[masked]"
REACH = 600
"""More than the longest name, sentence and look-ahead together."""
_LOOK_BACK = 100

PASSWORD = r"pass(?:word|wd|phrase|code)"
SECRET_NAME = (
    rf"(?:{PASSWORD}|secret(?:[ _-]?access)?(?:[ _-]?key)?|api[ _-]?key|(?:access|auth|api|refresh)[ _-]?token)"
)
NAME_STARTS = ("pass", "pw", "secret", "api", "access", "auth", "refresh")

_REFERENCE_END = r"""(?=[.:?!]?(?:$|[\s"'`,;)\]}\\]|[^ -~])|&\w{1,40}=)"""
REFERENCE = (
    r"\$?\{\{[^\n]{0,200}?\}\}|[$#%]\{[^}\n]{0,200}\}|\$\([^)\n]{1,200}\)|%\(\w{1,60}\)s|\[(?:masked|erased)\]"
    r"|\$[A-Z_][A-Z0-9_]{1,99}+(?=[/$:@*])|\$\w{1,99}+(?=->|\[)"
    r"|(?:\$(?:env:)?[A-Za-z_][\w.]{0,99}+|\$\d|%\w{1,99}%|%[sdrv]|\*{1,200}+"
    rf"|<[^<>\n]{{1,200}}>|\{{[^{{}}\n]{{0,200}}\}}|\[[^\[\]\n]{{0,200}}\]){_REFERENCE_END}"
)
"""What stands for a secret: a variable, a placeholder or a mask. A password may start with the same signs."""
NOT_A_REFERENCE = rf"""(?!{REFERENCE}|[{{\[](?:$|[\s"'{{\[])|\$[{{(])"""

_STEP = r"[a-z0-9_.-]{1,99}"
PATH = (
    rf"(?:~|\.{{0,2}})(?:/{_STEP}){{2,20}}|(?:~|\.\.?)/{_STEP}|(?:{_STEP}/){{1,20}}{_STEP}\.[a-z]{{2,4}}"
    r"|/(?:Users|home)/[\w./-]{1,200}"
)
MEASURE = (
    r"\d{1,3}-(?:(?:character|char|digit|letter|word|bit|byte|day)s?|(?:stellig|значн|символьн)[^\W\d]{0,3})"
    r"|\d{4}-\d\d-\d\d"
)
USUAL_VALUE = (
    r"(?i:true|false|yes|no|on|off|[01]|none|null|nil|undefined|required|optional|unset|empty|enabled|disabled"
    r"|str|string|secretstr|bytes|int|bool|boolean|text|any|redacted|x{3,40}|(?:[\w-]{0,12}[_-])?(?:\.{3}|…|\*{3,40})"
    r"|your[ _-][\w -]{1,40}|[\w-]{1,40}[_-]here)"
)
"""A setting's usual value, a type, or a word that asks to be replaced."""
ATTRIBUTE = r"(?:os|process|env|self|this|cls|args|options|request|settings|config|secrets|vars?)\??\.[\w.?]{1,60}"
NO_SECRET = rf"{USUAL_VALUE}|{ATTRIBUTE}|[A-Z]{{1,30}}(?:_[A-Z][A-Z0-9]{{0,30}}){{1,9}}|{PATH}|{MEASURE}"


class Shape(NamedTuple):
    """One way to write a credential."""

    starts: tuple[str, ...]
    """Every match starts with one of these, in some case, or with the digits before one."""
    pattern: str
    """Its first group is the part that stays."""
    needs: str = ""
    """Every match has this within `REACH` of its start."""
    rules_out: str = ""
    """Where the pattern fails and this matches, the pattern fails at every start inside that match too."""
    accepts: Callable[[re.Match[str]], bool] = bool
    """A further test of a match. The pattern's length must be bounded, or refusals would take quadratic time."""
    end: Callable[[re.Match[str]], int] = re.Match.end
    """Where the secret ends, if that can be before the match does."""


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Patterns are compiled at first use, since light processes import them."""
    return re.compile(pattern)


def follows(pattern: str, match: re.Match[str]) -> bool:
    """Whether the pattern is found shortly before the match."""
    before = match.string[max(match.start() - _LOOK_BACK, 0) : match.start()]
    return compiled(pattern).search(before) is not None


def value_of(match: re.Match[str]) -> str:
    """The part of a match that would be masked."""
    return match.string[match.end(1) : match.end()]
