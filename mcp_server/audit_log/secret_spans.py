"""Where a text has secrets: credentials, header lines, and the fields of JSON, which may be cut or stand in prose."""

import json
import re
from base64 import b64decode
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from mcp_server.audit_log.secret_fields import NAME_HINT, Secrecy, is_secret, secrecy_of, with_secrecy
from slots.common import credentials
from slots.common.credentials.patterns import compiled

Span = tuple[int, int]

_MOST_ESCAPED, _DEEPEST = 5, 100
_ESCAPE = r'\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[0-9a-fA-F]{4}|u[0-9a-fA-F]{4}|["\\/bfnrt])'
_TOKEN = (
    r"[\[\]{}]|(?<![^\s,:\[])(?P<bare>\d{1,40}|true|false|null)(?=\s*[,\]}]|$)"
    r"|(?<![\w\\])Q(?P<string>(?:[^Q\\\n]|\\.?)*+)(?:Q(?P<colon>\s*:)|Q(?![\w$])|$)"
)
"""`Q` is the quote. One that touches a word from outside is none of JSON's, so a stray one in prose does no harm."""
_LEAD = r"(?<![\w-])([\w-]{2,100}+)(?::[ \t]*+|=)"
_HEADER_VALUE = r"""(?:="[^\s",\]}][^"\n]*"|[^"'`\r\n\\])*(?<!\s)"""
_PROSE = r"[A-Za-z][a-z]*(?:(?:,? [a-z]+){2}.*|\.?)"
_BARE_VALUE = r"(?![a-z_]+\.|[~.]*/)(?=[\w+/.~-]{0,40}\d)(?=[\d.-]{0,40}[A-Za-z])[\w+/.~%-]{8,}+=*+(?![(\[])"
_SCHEME = r"(?i)^\s*(?:bearer|basic|token)(?:\s+|$)"
_COOKIE = r'(?:^|;)\s*(?!(?i:path|domain|expires|max-age|samesite)=)[^\s=;]+="?([^\s;"]+)'
_SHORTEST_PART = 8


class _Scalar(str):
    """A name or a simple value of JSON, as it is written, and its place in the text."""

    span: Span
    is_number: bool


_Members = list[tuple[_Scalar | None, Any]]


def secret_spans(text: str, *, also_unclear: bool = True) -> list[Span]:
    def find(layer: str) -> Iterator[Span]:
        yield from credentials.spans(layer, also_unclear=also_unclear)
        if compiled(NAME_HINT).search(layer.lower()):
            yield from _in_lines(layer)
            for quote in "\"'":
                if quote in layer:
                    yield from _in_members(_parsed(layer, quote), Secrecy.NONE)

    return through_escapes(text, find)


def through_escapes(text: str, find: Callable[[str], Iterable[Span]], depth: int = _MOST_ESCAPED) -> list[Span]:
    """What `find` finds in the text, and in what its escapes stand for, as with JSON in a string of JSON."""
    spans = list(find(text))
    if "\\" not in text or not depth:
        return spans
    places, shifts = [], [0]
    for escape in compiled(_ESCAPE).finditer(text):
        places.append(escape.start() - shifts[-1])
        shifts.append(shifts[-1] + len(escape[0]) - 1)
    if places:
        for start, end in through_escapes(_unescaped(text), find, depth - 1):
            spans.append((start + shifts[bisect_left(places, start)], end + shifts[bisect_left(places, end)]))
    return spans


def readings(written: str) -> set[str]:
    """A piece of text, and what its escapes stand for."""
    found = {written}
    for _ in range(_MOST_ESCAPED):
        written = _unescaped(written)
        found.add(written)
    return found


def without_scheme(value: str) -> str:
    """The token of `Bearer TOKEN`."""
    return compiled(_SCHEME).sub("", value).strip()


def parts_of(secret: str) -> set[str]:
    """What a server may quote alone: a header's token, each cookie's value, and the password of a login."""
    parts = {without_scheme(secret), *compiled(_COOKIE).findall(secret)}
    scheme, _, token = secret.partition(" ")
    if token.isascii() and " " not in token and any(map(str.isdigit, token)):
        parts.add(token)
    if scheme.lower() == "basic":
        with suppress(ValueError):
            secret = b64decode(token).decode()
    login = compiled(r"[\w.@-]+:(?!//)(\S+)").fullmatch(secret)
    if login:
        parts.add(login[1])
    return {part for part in parts if len(part) >= _SHORTEST_PART}


def _unescaped(text: str) -> str:
    return compiled(_ESCAPE).sub(lambda escape: json.loads(f'"{escape[0]}"')[:1], text)


def _in_lines(text: str) -> Iterator[Span]:
    """`Name: value` and `name=value`. They may be code or prose, so the name alone is not enough."""
    resume = 0
    for lead in compiled(_LEAD).finditer(text):
        secrecy = secrecy_of(lead[1])
        if secrecy < Secrecy.UNLESS_PLAIN or lead.end() < resume:
            continue
        is_header = lead[1].lower().endswith(("authorization", "cookie"))
        value = compiled(_HEADER_VALUE if is_header else _BARE_VALUE).match(text, lead.end())
        if value and is_secret(without_scheme(value[0]), secrecy) and not compiled(_PROSE).fullmatch(value[0]):
            yield value.span()
            resume = value.end()


def _parsed(text: str, quote: str) -> _Members:
    """All that looks like JSON, as members whose values are scalars or more members."""
    stack: list[_Members] = [[]]
    name, name_end = None, 0
    for token in compiled(_TOKEN.replace("Q", quote)).finditer(text):
        if token["colon"]:
            name, name_end = _scalar(token, "string"), token.end()
            continue
        if name and text[name_end : token.start()].strip():
            name = None
        if token.lastgroup:
            stack[-1].append((name, _scalar(token, token.lastgroup)))
        elif token[0] in "[{":
            if len(stack) > _DEEPEST:
                del stack[1:]
            members: _Members = []
            stack[-1].append((name, members))
            stack.append(members)
        elif len(stack) > 1:
            stack.pop()
        name = None
    return stack[0]


def _scalar(token: re.Match[str], group: str) -> _Scalar:
    scalar = _Scalar(token[group])
    scalar.span, scalar.is_number = token.span(group), group == "bare" and scalar.isdigit()
    return scalar


def _in_members(members: _Members, outer: Secrecy) -> Iterator[Span]:
    if outer:
        yield from (name.span for name, _ in members if name and is_secret(name, Secrecy.IF_RANDOM))
    for value, secrecy in with_secrecy(members, outer):
        if isinstance(value, list):
            yield from _in_members(value, secrecy)
        elif is_secret(int(value) if value.is_number else value, secrecy):
            yield value.span
