"""Repairing a model's slips in a call's arguments, and finding the names that a schema does not declare.

A value is changed only where it does not fit as sent and has exactly one reading.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from mcp_server.gateway.schema import prose
from mcp_server.gateway.schema.reader import ALL_TYPES, Shape, Shapes
from mcp_server.messages import Json, compact
from slots.errors import ArgumentError, LimitError, ToolError

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,30})(\.\d+)?([eE][+-]?\d+)?", re.ASCII)
# Only between words: `-created` is not `created`, and `1-2` is not `12`.
_SEPARATOR = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])|(?<=\d)[\s_-]+(?=[^\W\d_])")
_SYNONYMS = (("text", "content", "value", "summary", "body"), ("query", "q", "search", "question", "intent"))
_JSON_NAME = re.compile(r"(^json|_json|Json|JSON)(_?[sS]tr(ing)?)?$")
_TIME_FORMATS = ("date", "date-time", "time", "duration", "time-delta")
"""A server may read a number as seconds there, and its digits as nothing."""
_FIRST_INEXACT = 2**53
"""From here on, JavaScript cannot tell an integer from the next."""
_SEND_JSON = "Send an object or array, or its JSON."
_FREE_STEPS, _STEPS_PER_VALUE = 50_000, 100


class RoundedError(ArgumentError):
    """A number may have lost digits on its way to Ariel."""


@dataclass(frozen=True)
class UnknownName:
    """An argument that the schema does not declare, with the names that it does declare there."""

    path: str
    name: str
    declared: Collection[str]


@dataclass
class Repair:
    """One pass over a call's arguments. `changed_values`, `changed_parameters` and `unknown` say what it found."""

    shapes: Shapes
    max_depth: int
    synonyms: bool = False
    """Also take another word for the tool's main text."""
    names_only: bool = False
    changed_values: bool = False
    changed_parameters: list[str] = field(default_factory=list)
    unknown: list[UnknownName] = field(default_factory=list)
    omitted: list[str] = field(default_factory=list)
    """The paths of the nulls that it left out."""
    _changes: int = field(default=0, init=False)
    _steps_left: int = field(default=_FREE_STEPS, init=False)

    def of(self, arguments: Json) -> Json:
        check_depth(arguments, self.max_depth)
        return self._object(arguments, self._affordable(arguments, self.shapes.top), "")

    def _affordable(self, value: Any, shapes: list[Shape]) -> list[Shape]:
        """The distinct alternatives. None if the call's size does not pay for them: the value then stays as it is."""
        shapes = list(dict.fromkeys(shapes))
        self._steps_left += _STEPS_PER_VALUE
        parts = len(value) if isinstance(value, list | dict) else 0
        steps = sum(1 + parts + len(shape.choices) // 10 for shape in shapes)
        if steps > self._steps_left + parts * _STEPS_PER_VALUE:
            self._steps_left -= len(shapes)
            return []
        self._steps_left -= steps
        return shapes

    def _value(self, value: Any, shapes: list[Shape], path: str) -> Any:
        shapes = self._affordable(value, shapes)
        if not self.names_only and not any(shape.accepts(value) for shape in shapes):
            sent = value
            value = _reading(sent, shapes, path, self.max_depth)
            self.changed_values |= value is not sent
            self._changes += value is not sent
        if isinstance(value, list):
            return self._list(value, shapes, path)
        if isinstance(value, dict):
            return self._object(value, shapes, path)
        return value

    def _list(self, given: list[Any], shapes: list[Shape], path: str) -> list[Any]:
        last = max((shape.tuple_length for shape in shapes), default=0)
        last = min(last, len(given))
        places = [_item_shapes(shapes, index) for index in range(last + 1)]
        return [self._value(item, places[min(index, last)], f"{path}.{index}") for index, item in enumerate(given)]

    def _object(self, given: Json, shapes: list[Shape], path: str) -> Json:
        shapes = _meant_objects(given, shapes)
        declared = _declared_names(shapes)
        renamed = self._renamed(given, declared, path)
        repaired = {}
        for sent, value in given.items():
            name = renamed.get(sent, sent)
            holders = [shape for shape in shapes if name in shape.fields]
            inner = [found for shape in holders or shapes for found in shape.field(name)]
            inner_path = f"{path}.{name}" if path else name
            is_unknown = declared is not None and name not in declared
            if is_unknown:
                self.unknown.append(UnknownName(inner_path, name, declared or ()))
            changes_before = self._changes
            self._changes += name != sent
            if value is None and not (is_unknown or self.names_only) and _means_omitted(name, inner, holders):
                self.changed_values = True
                self._changes += 1
                self.omitted.append(inner_path)
            else:
                repaired[name] = self._value(value, inner, inner_path)
            if not path and self._changes > changes_before:
                self.changed_parameters.append(name)
        return repaired

    def _renamed(self, given: Json, declared: Collection[str] | None, path: str) -> dict[str, str]:
        if declared is None:
            return {}
        strangers = [sent for sent in given if sent not in declared]
        if not strangers:
            return {}
        spellings: dict[str, list[str]] = {}
        for name in declared:
            spellings.setdefault(folded(name), []).append(name)
        meant = {}
        for sent in strangers:
            alike = spellings.get(folded(sent), [])
            if not alike and self.synonyms and not path:
                alike = [word for word in _synonyms_of(sent) if word in declared]
            if len(alike) == 1 and alike[0] not in given:
                meant[sent] = alike[0]
        claims = Counter(meant.values())
        return {sent: name for sent, name in meant.items() if claims[name] == 1}


def is_slip(value: Any, shapes: list[Shape]) -> bool:
    """Whether a single value would be repaired."""
    if any(shape.accepts(value) for shape in shapes):
        return False
    try:
        return _reading(value, shapes, "", max_depth=1) is not value
    except ToolError:
        return False


def _reading(value: Any, shapes: list[Shape], path: str, max_depth: int) -> Any:
    """The one value that was meant; the value itself if there is none, or more than one."""
    allowed = {name for shape in shapes for name in shape.types}
    if type(value) is int and "string" in allowed and "integer" not in allowed:
        is_time = any(part.get("format") in _TIME_FORMATS for shape in shapes for part in shape.parts)
        return value if is_time else _as_digits(value, path)
    if isinstance(value, list | dict) and _takes_json_text(shapes, path):
        return _as_json_text(value, path)
    if not isinstance(value, str):
        return value
    choices = {choice for shape in shapes for choice in shape.choices if isinstance(choice, str)}
    spelling = folded(value) if choices else None
    readings: list[Any] = [choice for choice in choices if folded(choice) == spelling]
    readings += _scalar(value, allowed)
    if not readings and "string" not in allowed and allowed & {"array", "object"}:
        if _is_one_item(value, shapes):
            return [value]
        return decode(value, path, max_depth)
    return readings[0] if len(readings) == 1 else value


def _as_digits(number: int, path: str) -> str:
    if abs(number) >= _FIRST_INEXACT:
        raise RoundedError(
            f"`{path[:80]}` takes text, and a number this large may have been rounded on its way here. "
            "Send the original digits in quotes."
        )
    return str(number)


def _as_json_text(value: Any, path: str) -> str:
    text = compact(value)
    json.loads(text, parse_int=lambda digits: _as_digits(int(digits), path))
    return text


def _takes_json_text(shapes: list[Shape], path: str) -> bool:
    """Not by `format: json`: with that, an OpenAPI document marks a field that takes the object itself."""
    texts = [shape for shape in shapes if "string" in shape.types and not shape.choices]
    if texts and _JSON_NAME.search(path.rpartition(".")[2]):
        return True
    for part in (part for shape in texts for part in shape.parts):
        if "contentSchema" in part or "json" in str(part.get("contentMediaType")):
            return "contentEncoding" not in part
        sentences = prose.sentences(str(part.get("description")))
        if part.get("format") == "json-string" or any(prose.json_mentions(sentences)):
            return True
    return False


def _synonyms_of(name: str) -> Collection[str]:
    return next((group for group in _SYNONYMS if name in group), ())


def _meant_objects(given: Json, shapes: list[Shape]) -> list[Shape]:
    """Of a union, the alternatives that the object may be. A name that only another declares would be ignored."""
    objects = [shape for shape in shapes if "object" in shape.types]
    if len(objects) < 2:
        return objects
    sent = {folded(name) for name in given}
    chosen = [shape for shape in objects if all(_may_choose(shape, *pair) for pair in given.items())] or objects
    return [shape for shape in chosen if sent.issuperset(map(folded, shape.required))] or chosen


def _may_choose(shape: Shape, name: str, value: Any) -> bool:
    """False if the field has choices, as the tag of a union does, and the value is none of them however it is spelt."""
    if name not in shape.fields or not isinstance(value, str | int):
        return True
    if any(not inner.choices or inner.accepts(value) for inner in shape.field(name)):
        return True
    return folded(str(value)) in (folded(str(choice)) for inner in shape.field(name) for choice in inner.choices)


def _declared_names(shapes: list[Shape]) -> Collection[str] | None:
    if len(shapes) == 1:
        return shapes[0].names
    if not shapes or any(shape.names is None for shape in shapes):
        return None
    return {name: None for shape in shapes for name in shape.names or ()}


def _means_omitted(name: str, shapes: list[Shape], holders: list[Shape]) -> bool:
    """Only a declared argument: in a map, null may ask to delete the entry."""
    optional = any(name not in holder.needed for holder in holders)
    return optional and not any(shape.declares_null or shape.accepts(None) for shape in shapes)


def _item_shapes(shapes: list[Shape], index: int) -> list[Shape]:
    return list(dict.fromkeys(item for shape in shapes if "array" in shape.types for item in shape.item(index)))


def _is_one_item(text: str, shapes: list[Shape]) -> bool:
    """Not JSON text, and not `a, b`, which may be one item or two."""
    takes_text = any("string" in item.types and item.types != ALL_TYPES for item in _item_shapes(shapes, 0))
    if not takes_text or text.strip() in ("", "null"):
        return False
    if re.search(r"[,\n]", text) and not text.lstrip().startswith(("[", "{")):
        raise ArgumentError(f"Text with commas or lines, such as {compact(text[:40])}, must be sent as a list.")
    return not text.lstrip().startswith(("[", "{", '"'))


def _scalar(text: str, allowed: Collection[str]) -> list[Any]:
    word = text.strip()
    if "boolean" in allowed and word.lower() in ("true", "false"):
        return [word.lower() == "true"]
    if not _NUMBER.fullmatch(word):
        return []
    number = json.loads(word)
    if not math.isfinite(number):
        return []
    if "number" in allowed:
        return [number]
    if "integer" in allowed and re.fullmatch(r"-?\d+(\.0+)?", word) and _is_exact(number):
        return [int(number)]
    return []


def _is_exact(number: float) -> bool:
    return isinstance(number, int) or abs(number) < _FIRST_INEXACT


def folded(name: str) -> str:
    """The same for names that differ in case or separators only."""
    return _SEPARATOR.sub("", name.strip()).casefold()


def decode(text: str, name: str, max_depth: int) -> Any:
    """An object or array that was sent as JSON text."""
    try:
        value = json.loads(text, parse_constant=_refuse_constant, strict=False)  # a line break, escaped only once
        compact(value).encode()  # escapes can spell half a surrogate pair, which no transport could send on
    except RecursionError:
        raise LimitError("The nesting of the arguments", max_depth, "max_depth") from None
    except ValueError as error:
        raise ArgumentError(f"`{name}` is text that is not valid JSON ({error}). {_SEND_JSON}") from None
    check_depth(value, max_depth)
    return value


def check_depth(value: Any, max_depth: int) -> None:
    level = [value]
    for _ in range(max_depth + 1):
        nested = [item for item in level if isinstance(item, dict | list)]
        if not nested:
            return
        level = []
        for item in nested:
            level += item.values() if isinstance(item, dict) else item
    raise LimitError("The nesting of the arguments", max_depth, "max_depth")


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")
