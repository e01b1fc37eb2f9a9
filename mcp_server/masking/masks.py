"""One set of secrets, and masking them in a text, a JSON value or a server's message."""

import json
import re
from bisect import bisect
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import Any

from mcp_server.masking.finder import Finder, Sought
from mcp_server.masking.json_texts import texts_in, with_texts_changed
from mcp_server.masking.known import OWN_TEXT, RESULT, SERVER_ERROR
from mcp_server.masking.marks import MARK_PATTERN, MARK_START, mark_for

_SHORTEST_IN_RESULTS, _SHORTEST = 16, 4
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")
_AFTER_SCHEME = re.compile(r"(?i:bearer|basic|token) +(\S{16,})")
_ENCODED_LINE = re.compile(r"[A-Za-z0-9+/=_-]{32,}")
_HAS_PARTS = re.compile(r"[:=].")
_RANDOM_FIELD = re.compile(r"[/=](?=[\w-]*\d[A-Za-z]+\d)([\w-]{20,})(?=[/?&;#]|$)")
"""A segment of a path, or the value in a query or a cookie, that looks like no word."""
_MARK = re.compile(MARK_PATTERN)
_OPAQUE = ("nextCursor", "requestState", "progressToken", "requestId", "taskId", "elicitationId", "protocolVersion")
"""Fields of a result or of params that the other side must give back, or match, as they are."""

Place = tuple[int, int, str]


class Masks:
    """It never changes, so any thread may use it. What holds no secret is given back as the same object."""

    def __init__(self, secrets: Iterable[tuple[str, str]], names: Collection[str] = ()) -> None:
        """`secrets` are pairs of a name and a value. `names` may add those whose values cannot be read."""
        by_kind: list[list[Sought]] = [[], [], []]
        named = {part: name for name, value in sorted(secrets, reverse=True) for part in _parts_of(value)}
        for part, name in named.items():
            first = _first_kind(part)
            sought = Sought(part, name, whole_word=first == SERVER_ERROR)
            for of_kind in by_kind[first:]:
                of_kind.append(sought)
        self._finders = [Finder(of_kind) for of_kind in by_kind]
        self._marks = Finder(Sought(mark_for(name), name) for name in {*names, *named.values()})
        self.longest = max(map(len, named), default=0)

    def places(self, text: str, kind: int) -> list[Place]:
        """In order, and apart from each other."""
        return _places(self._finders[kind], text)

    def text(self, text: str, kind: int, mask: str | None = None) -> str:
        """`mask` stands for every secret, in place of the marks that name them."""
        return _masked(self._finders[kind], mask, text)

    def value(self, value: Any, kind: int, mask: str | None = None) -> Any:
        holders = self._finders[kind].holders(texts_in(value))
        if not holders:
            return value

        def change(kind: int, text: str) -> str:
            return self.text(text, kind, mask) if text in holders else text

        try:
            return with_texts_changed(value, partial(change, kind), partial(change, RESULT))
        except RecursionError:
            return json.loads(self.text(json.dumps(value), RESULT, mask))

    def body(self, body: Any, kind: int) -> Any:
        """A message's result, params or error."""
        if not isinstance(body, dict):
            return self.value(body, kind)
        opaque = {name: body[name] for name in _OPAQUE if name in body}
        rest = body | dict.fromkeys(opaque)
        masked = self.value(rest, kind)
        return body if masked is rest else masked | opaque

    def message(self, message: Any) -> Any:
        """A server's JSON-RPC message, or a batch of them."""
        if isinstance(message, list):
            batch = [self.message(each) for each in message]
            return batch if any(new is not old for new, old in zip(batch, message, strict=True)) else message
        if not isinstance(message, dict):
            return self.value(message, SERVER_ERROR)
        for name, part in message.items():
            if name not in ("jsonrpc", "id", "method"):
                masked = self.body(part, _kind_of(name, message))
                if masked is not part:
                    message = message | {name: masked}
        return message

    def mark_in(self, value: Any) -> str | None:
        """The name of a secret whose mark a JSON value holds."""
        texts = (text for text in texts_in(value) if "ariel" in text)
        return next((name for text in texts for _, _, name in self._marks.places(text)), None)


def _parts_of(value: str) -> set[str]:
    """Also what may be shown alone: the token of a header, each line of a PEM key, a credential in a URL or in JSON."""
    parts = {value.strip(), *filter(_ENCODED_LINE.fullmatch, value.splitlines())}
    header = _AFTER_SCHEME.fullmatch(value)
    if header:
        parts.add(header[1])
    if _HAS_PARTS.search(value):
        parts.update(part for part in _credentials_within(value) if not _PLAIN_WORD.fullmatch(part))
    return {part for part in parts if len(part) >= _SHORTEST}


def _credentials_within(value: str) -> Iterator[str]:
    from urllib.parse import unquote

    from mcp_server.audit_log.secret_spans import parts_of, readings, secret_spans, without_scheme

    for start, end in secret_spans(value, also_unclear=False):
        for secret in readings(value[start:end]):
            yield from (without_scheme(secret), unquote(secret), *parts_of(secret))
    yield from _RANDOM_FIELD.findall(value)


def _first_kind(value: str) -> int:
    if len(value) >= _SHORTEST_IN_RESULTS:
        return RESULT
    return SERVER_ERROR if _PLAIN_WORD.fullmatch(value) else OWN_TEXT


def _kind_of(field: str, message: dict[str, Any]) -> int:
    if field == "result":
        has_failed = isinstance(message[field], dict) and message[field].get("isError")
        return SERVER_ERROR if has_failed else RESULT
    if field == "params" and message.get("method") not in ("notifications/message", "notifications/progress"):
        return RESULT
    return SERVER_ERROR


def _places(finder: Finder, text: str) -> list[Place]:
    found = sorted(finder.places(text), key=lambda place: (place[0], -place[1]))
    if found and MARK_START in text:  # a text may be masked twice, and a secret's name may hold a value
        edges = [edge for mark in _MARK.finditer(text) for edge in mark.span()]
        found = [place for place in found if not _is_within(place, edges)]
    apart: list[Place] = []
    for start, end, name in found:
        if not apart or start >= apart[-1][1]:
            apart.append((start, end, name))
        elif end > apart[-1][1]:
            apart[-1] = (apart[-1][0], end, apart[-1][2])
    return apart


def _is_within(place: Place, edges: list[int]) -> bool:
    following = bisect(edges, place[0])
    return following % 2 == 1 and place[1] <= edges[following]


def _masked(finder: Finder, mask: str | None, text: str) -> str:
    pieces, done = [], 0
    for start, end, name in _places(finder, text):
        pieces += [text[done:start], mask or mark_for(name)]
        done = end
    if not pieces:
        return text
    return "".join([*pieces, text[done:]])
