"""Which fields the record masks by their name. In doubt it masks, but a masked call cannot be replayed."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import Any

from slots.common.credentials.patterns import compiled

Members = Sequence[tuple[str | None, Any]]
"""Those of an object, or with no names those of a list."""

NAME_HINT = "key|token|secret|pass|pw|auth|cred|cookie|jwt|bearer"
"""Every secret's name has this, in lower case."""
_LONGEST_NAME = 100
_VALUE_NAMES = ("value", "values")
"""Variables and headers are often listed as `{"name": ..., "value": ...}`."""
_WORD = r"[A-Z]+(?![a-z]{2})s?|[A-Z]?[a-z]+"
_NAME_END = r"s?(?:_(?:value|string|text|data|base|b|pem|hash|hex|json|header|confirm|confirmation|old|new))*$"
_ORDINARY_NAME = (
    r"(?:^|_)(?:(?:page|next|prev|previous|continuation|pagination|paging|cursor|sync|delta|resume|start|starting"
    r"|progress|idempotency|max|min|num|total|input|output|prompt|completion|stop)_?token"
    r"|(?:public|sort|partition|primary|foreign|row|cache|object|file|idempotency|dedup|issue|project|space|flag"
    r"|segment|component|node|item|start|next|group|routing)_?key"
    r"|(?:render|shadow|compiler|lint|first|second|final|single|multi|tests|boarding|max|min)_pass"
    r"|(?:existing|pull)_secret)"
)
_DESCRIBING_NAME = r"(?i:name|key|type|kind|id|description|title|domain|path|url|user(?:name)?|expires|.*_at)|.*[a-z]At"

_PLACEHOLDER = (
    r"\s*|\$\{\w+\}|\$[A-Z_]+|\$?\{\{[\w .-]+\}\}|<[A-Za-z _-]+>|\*+|\[masked\]"
    r"|(?i:true|false|yes|no|none|null|string|required|optional|redacted)"
)
_PLAIN = r".{0,5}|[A-Za-z][a-z]{1,11}(?:[_A-Z][a-z]{2,12}){0,3}|(?i:oauth2)|0x[0-9a-fA-F]{40}"
"""A word, an identifier, or a coin's symbol or address."""
_RANDOM = r"(?![a-z]+/)(?=.{0,200}?(?=[A-Za-z]{0,15}\d)(?=\d{0,15}[A-Za-z])[A-Za-z0-9]{16})[\w+/=-]+"


class Secrecy(IntEnum):
    """Which of a field's values are secrets."""

    NONE = 0
    IF_RANDOM = 1
    UNLESS_PLAIN = 2
    UNLESS_PATH = 3
    ALWAYS = 4


_NAMES = {
    _ORDINARY_NAME: Secrecy.NONE,
    r"^(?:old_?)?pwd": Secrecy.UNLESS_PATH,
    (
        r"pass_?(?:word|wd|phrase|code)|secret|authorization|cookie|(?:^|_)(?:pass|pwd|pw)"
        r"|(?:api|private|secret|access|signing|encryption|master|license|app|account|subscription|auth)_?key"
        r"|(?:access|auth|api|refresh|session|bearer|private)_?token"
    ): Secrecy.ALWAYS,
    r"token|credential|(?:^|_)(?:auth|cred|jwt|bearer)": Secrecy.UNLESS_PLAIN,
    r"(?:^|_)key": Secrecy.IF_RANDOM,
}
"""How a name ends, in snake case. The first that fits decides."""


def secrecy_of(name: object) -> Secrecy:
    if not isinstance(name, str):
        return Secrecy.NONE
    return _secrecy_of(name[-_LONGEST_NAME:])


@lru_cache(1024)
def _secrecy_of(name: str) -> Secrecy:
    if not compiled(NAME_HINT).search(name.lower()):
        return Secrecy.NONE
    words = "_".join(compiled(_WORD).findall(name)).lower()
    for ending, secrecy in _NAMES.items():
        if compiled(f"(?:{ending}){_NAME_END}").search(words):
            return secrecy
    return Secrecy.NONE


def may_name_a_secret(name: str) -> bool:
    return bool(secrecy_of(name)) or name.lower() in _VALUE_NAMES


def with_secrecy(members: Members, outer: Secrecy) -> Iterator[tuple[Any, Secrecy]]:
    """Each member's value. `outer` is the secrecy of the field that holds them all."""
    previous, labelled = None, None
    for name, value in members:
        if name is None:
            secrecy = max(outer, _after(previous, len(members)))
        elif name.lower() in _VALUE_NAMES:
            if labelled is None:
                labelled = _labelled(members)
            secrecy = max(outer, labelled)
        elif outer:
            secrecy = max(secrecy_of(name), _inherited(name, outer))
        else:
            secrecy = secrecy_of(name)
        yield value, secrecy
        previous = value


def is_secret(value: object, secrecy: Secrecy) -> bool:
    if not secrecy or value is None:
        return False
    if isinstance(value, int | float):  # or a count, such as of tokens
        return secrecy >= Secrecy.UNLESS_PATH and value >= 1000
    text = str(value)
    if secrecy is Secrecy.IF_RANDOM:
        return bool(compiled(_RANDOM).fullmatch(text))
    if secrecy is Secrecy.UNLESS_PLAIN and compiled(_PLAIN).fullmatch(text):
        return False
    if secrecy is Secrecy.UNLESS_PATH and compiled(r"~?/|[A-Za-z]:[/\\]").match(text):
        return False
    return not compiled(_PLACEHOLDER).fullmatch(text)


def _labelled(members: Members) -> Secrecy:
    labels = (value for name, value in members if name and name.lower().endswith(("name", "key")))
    return max(map(secrecy_of, labels), default=Secrecy.NONE)


def _inherited(name: str, outer: Secrecy) -> Secrecy:
    if outer is Secrecy.ALWAYS and not compiled(_DESCRIBING_NAME).fullmatch(name):
        return outer
    return Secrecy.IF_RANDOM


def _after(previous: object, length: int) -> Secrecy:
    """An item is named by the flag before it, or as in `["Cookie", ...]`. That may also be a list of two names."""
    if not isinstance(previous, str) or not compiled(r"[\w-]{2,40}").fullmatch(previous):
        return Secrecy.NONE
    secrecy = secrecy_of(previous)
    if previous.startswith("--") or (length == 2 and secrecy is Secrecy.ALWAYS):
        return min(secrecy, Secrecy.UNLESS_PLAIN)
    return Secrecy.NONE
