"""JSON whose numbers keep their digits, and JSON Pointers (RFC 6901) into it."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from mcp_server.messages import compact, valid_text
from slots.errors import ToolError

Container = dict[str, Any] | list[Any]
NOT_JSON = object()
_INDEX = re.compile(r"0|[1-9][0-9]{0,17}")
_KEYS_NAMED, _LONGEST_NAME = 15, 60
Number = bytes
"""A number's digits. The garbage collector ignores bytes, so millions of them cause no long pause."""


def parse(text: str, *, keep_digits: bool = True) -> Any:
    """The value that the text is, or NOT_JSON."""
    number = (lambda digits: digits.encode()) if keep_digits else None
    try:
        # A hook that is written in Python lets other threads run during a long parse.
        return json.loads(
            text, object_hook=lambda found: found, parse_int=number, parse_float=number, parse_constant=number
        )
    except (ValueError, RecursionError):
        return NOT_JSON


def has_few_parts(value: object, most: int, *, characters_too: bool = False) -> bool:
    """Whether it is small enough to be worked on in the event loop. It looks at no more than `most` parts."""
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list | dict):
            most -= len(item)
            if most < 0:
                return False
            waiting += item.values() if isinstance(item, dict) else item
        elif characters_too and isinstance(item, str):
            most -= len(item)
    return most >= 0


def dump(value: Any) -> str:
    if isinstance(value, Number):
        return value.decode()
    if isinstance(value, dict):
        return "{" + ",".join([f"{dump(key)}:{dump(item)}" for key, item in value.items()]) + "}"
    if isinstance(value, list):
        return "[" + ",".join([dump(item) for item in value]) + "]"
    return valid_text(compact(value))


def dump_by_line(value: Any) -> str:
    """A list of objects or lists has one on each line, so that a search finds whole items."""
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        return "[" + ",\n".join(map(dump, value)) + "]"
    return dump(value)


def child_pointer(pointer: str, key: str | int) -> str:
    return f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}"


def value_at(root: Container, pointer: str) -> Any:
    """The first slash may be left out, and `/` is the root unless that has an empty key."""
    if pointer == "" or (pointer == "/" and not (isinstance(root, dict) and "" in root)):
        return root
    value: Any = root
    reached = ""
    for part in pointer.removeprefix("/").split("/"):
        key = part.replace("~1", "/").replace("~0", "~")
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and _INDEX.fullmatch(key) and int(key) < len(value):
            value = value[int(key)]
        else:
            place = _quoted(reached) if reached else "The root"
            raise ToolError(f"Nothing is at {_quoted(pointer)}. {place} {_contents(value)}.")
        reached = child_pointer(reached, key)
    return value


def only_fields(value: Any, fields: Sequence[str]) -> Any:
    """An object, or each object of a list, with only these keys. Other items of the list stay as they are."""
    items = value if isinstance(value, list) else [value]
    known = dict.fromkeys(key for item in items if isinstance(item, dict) for key in item)
    if items and not known:
        raise ToolError(f"`fields` needs an object or a list of objects, and this value {_contents(value)}.")
    missing = [field for field in fields if field not in known]
    if items and missing:
        raise ToolError(f"No field is named {_some(missing)}. The fields are {_some(known)}.")
    wanted = set(fields)
    kept = []
    for item in items:
        if isinstance(item, dict):
            kept.append({key: item[key] for key in item if key in wanted})
        else:
            kept.append(item)
    return kept if isinstance(value, list) else kept[0]


def _contents(value: Any) -> str:
    if value == {}:
        return "is an empty object"
    if value == []:
        return "is an empty list"
    if isinstance(value, dict):
        return f"has the keys {_some(value)}"
    if isinstance(value, list):
        return f"is a list with items 0 to {len(value) - 1}"
    return "is a single value"


def _some(names: Iterable[str]) -> str:
    first = list(islice(names, _KEYS_NAMED + 1))
    listed = ", ".join(map(_quoted, first[:_KEYS_NAMED]))
    if len(first) > _KEYS_NAMED:
        listed += " and more"
    return listed


def _quoted(name: str) -> str:
    if len(name) > _LONGEST_NAME:
        name = name[:_LONGEST_NAME] + "..."
    return dump(name)
