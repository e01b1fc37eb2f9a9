"""The texts of a JSON value that may be masked: keys and long numbers too, but no base64 media."""

from collections.abc import Callable, Iterator
from typing import Any

_KEYWORD_FIELDS = ("type", "role", "level", "mimeType", "resultType")
_NEEDED_FOR_A_CALL = ("enum", "const", "required", "$ref", "type")
_HOLD_NAMES, _HOLD_VALUES = ("properties", "$defs", "definitions"), ("default", "example", "examples")
_SMALLEST_NUMBER = 10**15
_NODE_COST = 16

ChangeText = Callable[[str], str]


def texts_in(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            yield from map(str, value)
            media = _media_field(value)
            if media:
                waiting += [item for name, item in value.items() if name != media]
            else:
                waiting += value.values()
        elif isinstance(value, list | tuple):
            waiting += value
        elif _is_long_number(value):
            yield str(value)


def with_texts_changed(value: Any, change: ChangeText, change_name: ChangeText) -> Any:
    """A copy. `change_name` is for keys, and for the protocol's keywords, such as a block's type."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        return [with_texts_changed(item, change, change_name) for item in value]
    if _is_long_number(value) and change(str(value)) != str(value):
        return change(str(value))
    if not isinstance(value, dict):
        return value
    media, changed = _media_field(value), {}
    is_tool = "name" in value and "inputSchema" in value
    for name, item in value.items():
        new_name = change_name(name) if isinstance(name, str) else name
        while new_name != name and (new_name in changed or new_name in value):  # two spellings of one secret
            new_name += "'"
        if name == media or (is_tool and name == "name"):
            changed[new_name] = item
        elif is_tool and name in ("inputSchema", "outputSchema"):
            changed[new_name] = _with_schema_changed(item, change)
        elif name in _KEYWORD_FIELDS and isinstance(item, str) and item.islower() and item.isalpha():
            changed[new_name] = change_name(item)
        else:
            changed[new_name] = with_texts_changed(item, change, change_name)
    return changed


def _with_schema_changed(schema: Any, change: ChangeText, *, has_names: bool = False) -> Any:
    """A tool's parameter names and allowed values stay, since no call could be made without them."""
    if isinstance(schema, list):
        return [_with_schema_changed(item, change) for item in schema]
    if not isinstance(schema, dict):
        return with_texts_changed(schema, change, change)
    changed = {}
    for name, item in schema.items():
        if has_names:
            changed[name] = _with_schema_changed(item, change)
        elif name in _NEEDED_FOR_A_CALL:
            changed[name] = item
        elif name in _HOLD_VALUES:
            changed[name] = with_texts_changed(item, change, change)
        else:
            changed[name] = _with_schema_changed(item, change, has_names=name in _HOLD_NAMES)
    return changed


def is_small(value: Any, most: int) -> bool:
    """Whether it has about so many characters at most. The answer takes no longer for a large one."""
    waiting = [value]
    while waiting and most >= 0:
        value = waiting.pop()
        if isinstance(value, str):
            most -= len(value)
        elif isinstance(value, dict | list | tuple):
            most -= _NODE_COST * len(value)
            if most >= 0:
                waiting += value.values() if isinstance(value, dict) else value
    return most >= 0


def _media_field(block: dict[str, Any]) -> str | None:
    if block.get("type") in ("image", "audio") and isinstance(block.get("data"), str):
        return "data"
    if "uri" in block and isinstance(block.get("blob"), str):
        return "blob"
    return None


def _is_long_number(value: object) -> bool:
    return isinstance(value, int) and value >= _SMALLEST_NUMBER
