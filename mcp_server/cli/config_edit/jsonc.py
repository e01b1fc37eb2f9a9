"""Setting a value in JSON text, with or without comments, and leaving every other character where it is."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import json5

TOKEN = re.compile(
    r"""(?P<comment>//.*|/\*[\s\S]*?\*/)|"(?:[^"\\]|\\[\s\S])*+"|'(?:[^'\\]|\\[\s\S])*+'|[{}\[\],:]|[^\s{}\[\],:/]+"""
)
_REST_OF_LINE = re.compile(r"(?:[ \t]*(?:/\*.*?\*/|//.*))*[ \t]*(?=\n)")
_INDENT = re.compile(r"[ \t]*")


@dataclass(frozen=True)
class _Member:
    name: str
    key: int
    first: int
    last: int
    """Places in the list of tokens: of its name, and of its value's first and last."""


def loads(text: str) -> Any:
    """Raises ValueError."""
    try:
        return json.loads(text)
    except ValueError:
        return json5.loads(text)


def is_blank(text: str) -> bool:
    return not _tokens(text)


def with_value(text: str, path: Sequence[str], value: Any) -> str:
    """The text with `value` at `path`, making the objects on the way. The text must be valid, and an object."""
    tokens, opening, depth = _tokens(text), 0, 0
    step = (_indent_at(text, tokens[1].start()) if len(tokens) > 2 else "") or "  "
    while True:
        members, closing = _members(tokens, opening)
        found = next((member for member in reversed(members) if member.name == path[depth]), None)
        if found is None or depth == len(path) - 1 or tokens[found.first][0] != "{":
            break
        opening, depth = found.first, depth + 1
    for name in reversed(path[depth + 1 :]):
        value = {name: value}
    if found is not None:
        written = _written(value, _indent_at(text, tokens[found.key].start()), step)
        return text[: tokens[found.first].start()] + written + text[tokens[found.last].end() :]

    outer = _indent_at(text, tokens[opening].start())
    inner = _indent_at(text, tokens[members[-1].key].start()) if members else ""
    inner = inner if len(inner) > len(outer) else outer + step
    before = tokens[closing - 1]
    # A comment at the end of the last line belongs to that line, so the new member goes below it.
    rest = _REST_OF_LINE.match(text, before.end(), tokens[closing].start())
    place = rest.end() if rest else before.end()
    new = f"\n{inner}{json.dumps(path[depth], ensure_ascii=False)}: {_written(value, inner, step)}"
    new += "," * (before[0] == ",") + ("" if rest else f"\n{outer}")
    return text[: before.end()] + "," * (before[0] not in ("{", ",")) + text[before.end() : place] + new + text[place:]


def _tokens(text: str) -> list[re.Match[str]]:
    return [token for token in TOKEN.finditer(text) if not token["comment"]]


def _members(tokens: list[re.Match[str]], opening: int) -> tuple[list[_Member], int]:
    """The members of the object that opens at a token, and the place of its closing brace."""
    members, at = [], opening + 1
    while tokens[at][0] != "}":
        key, first, last, depth = tokens[at][0], at + 2, at + 2, 0
        while depth := depth + (tokens[last][0] in ("{", "[")) - (tokens[last][0] in ("}", "]")):
            last += 1
        members.append(_Member(loads(key) if key[0] in "\"'" else key, at, first, last))
        at = last + 1 + (tokens[last + 1][0] == ",")
    return members, at


def _indent_at(text: str, position: int) -> str:
    found = _INDENT.match(text, text.rfind("\n", 0, position) + 1)
    return found[0] if found else ""


def _written(value: Any, indent: str, step: str) -> str:
    return json.dumps(value, indent=step, ensure_ascii=False).replace("\n", f"\n{indent}")
