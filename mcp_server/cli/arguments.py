"""Reading `key=value` words as a tool's arguments. The schema says which are text, and which are not."""

import json
from collections.abc import Sequence
from typing import Any

from mcp_server.cli.flags import FILES
from mcp_server.errors import ConfigError
from mcp_server.flags import read_switch
from mcp_server.gateway import Gateway, costs
from mcp_server.gateway.listing.entries import LITERAL
from mcp_server.gateway.routes.discovery import CALL, prefix_of
from mcp_server.gateway.schema.reader import Schema, types_at
from mcp_server.messages import Json, compact
from mcp_server.settings import SURFACE_SETTINGS
from tiers import Card, Surface

CALL_SETTINGS = (*SURFACE_SETTINGS, "meta", "scripts", "read_only", "user_id", "project", "memory", *FILES)
"""The settings that `ariel call` takes. It lists nothing and never previews, so not `detail` or `result_tokens`."""
_LIST_SCHEMA = {
    "properties": {
        "query": {"type": "string"},
        "page": {"type": "integer"},
        "tool": {"type": "string"},
        "tools": {"type": "array", "items": {"type": "string"}},
    }
}
"""The arguments of a dispatcher's own actions."""

Pair = tuple[str, str]


def split_pairs(words: Sequence[str]) -> list[Pair]:
    pairs = []
    for word in words:
        key, equals, value = word.partition("=")
        if not key or not equals:
            raise ConfigError(f"'{word}' is not key=value. Quote a value that has spaces, as in text='two words'.")
        pairs.append((key, value))
    return pairs


def read_object(text: str, name: str) -> Json:
    try:
        value = loads(text)
    except ValueError as error:
        raise ConfigError(f"{name} is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise ConfigError(f'{name} must be a JSON object, as in {{"query": "tea"}}.')
    return value


def as_pairs(arguments: Json) -> list[str]:
    """The `key=value` words that give these arguments."""
    forwards = "action" in arguments or "tool" in arguments
    words = []
    for name, value in arguments.items():
        if forwards and name == "args" and isinstance(value, dict):
            words += [_word(f"args.{inner}", item) for inner, item in value.items()]
        else:
            words.append(_word(name, value))
    return words


def _word(key: str, value: object) -> str:
    text = value if isinstance(value, str) else compact(value)
    return f"{key}={text}"


def call_for(name: str, given: Json, pairs: list[Pair], gateway: Gateway) -> tuple[str, Json]:
    """The tool to call and its arguments. A tool that is not loaded yet is reached through the calling tool."""
    surface = costs.current_surface(gateway)
    calling_tool = prefix_of(gateway.config) + CALL
    if name in surface.dispatchers or name == calling_tool:
        arguments = _forwarded(name, given, pairs, surface)
    else:
        card = surface.catalog.cards.get(name) or gateway.inventory.own_cards[name]
        arguments = _with_pairs(given, pairs, card.schema)
    if name in surface.permitted and not surface.is_loaded(name):
        return calling_tool, {"tool": name, "args": arguments}
    return name, arguments


def _forwarded(name: str, given: Json, pairs: list[Pair], surface: Surface) -> Json:
    """Arguments for a tool that forwards: the first `action` or `tool` picks the member, and the rest are its own."""
    selector = "action" if name in surface.dispatchers else "tool"
    arguments = dict(given)
    inner = []
    for key, text in pairs:
        if key == selector and selector not in arguments:
            arguments[selector] = text
        elif key == "args":
            arguments[key] = read_object(text, "args")
        else:
            inner.append((key.removeprefix("args."), text))
    if name in surface.permitted:  # a tool that shares its dispatcher's name, as wiki_read does under `split`
        arguments.setdefault(selector, name)
    if not inner:
        return arguments
    start = arguments.get("args") or {}
    if not isinstance(start, dict):
        raise ConfigError("Pairs are added to `args`, so in --args it must be a JSON object.")
    member = _member(name, str(arguments.get(selector)), surface)
    arguments["args"] = _with_pairs(start, inner, member.schema if member else _LIST_SCHEMA)
    return arguments


def _member(holder: str, name: str, surface: Surface) -> Card | None:
    if holder in surface.dispatchers:
        return surface.dispatchers[holder].find(name.removeprefix(LITERAL))
    shortened = (card for card in surface.permitted.values() if card.short_name == name)
    return surface.permitted.get(name) or next(shortened, None)


def _with_pairs(arguments: Json, pairs: Sequence[Pair], schema: Schema, path: tuple[str, ...] = ()) -> Json:
    """A repeated key makes a list, and `outer.inner` reaches into an object."""
    values: dict[str, list[str]] = {}
    nested: dict[str, list[Pair]] = {}
    for key, text in pairs:
        outer, dot, inner = key.partition(".")
        if dot and "object" in types_at(schema, (*path, outer)):
            nested.setdefault(outer, []).append((inner, text))
        else:
            values.setdefault(key, []).append(text)
    merged = arguments | {key: _value(texts, schema, (*path, key)) for key, texts in values.items()}
    for key, inner_pairs in nested.items():
        start = merged.get(key)
        if not isinstance(start, dict):
            start = {}
        merged[key] = _with_pairs(start, inner_pairs, schema, (*path, key))
    return merged


def _value(texts: list[str], schema: Schema, path: tuple[str, ...]) -> Any:
    types = types_at(schema, path)
    if len(texts) > 1 and not types & {"array", "any"}:
        raise ConfigError(f"`{'.'.join(path)}` is given {len(texts)} times, and it is not a list. Give it once.")
    is_lone_item = types - {"null"} == {"array"} and not _is_list(texts[0])
    if len(texts) > 1 or is_lone_item:
        return [_typed(text, types_at(schema, (*path, 0))) for text in texts]
    return _typed(texts[0], types)


def _typed(text: str, types: set[str]) -> Any:
    """What cannot be read stays text, so that the tool's own validation says what is wrong."""
    if "string" in types:
        return text
    is_on = read_switch(text)
    if types - {"null"} == {"boolean"} and is_on is not None:
        return is_on
    try:
        return loads(text)
    except ValueError:
        return text


def _is_list(text: str) -> bool:
    """Text that opens like a list is meant as one, even if it is broken."""
    return text.lstrip().startswith("[")


def loads(text: str) -> Any:
    """Strict JSON, without NaN or Infinity. Raises ValueError."""
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return value
