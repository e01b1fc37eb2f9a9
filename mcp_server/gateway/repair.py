"""Repairing a model's slips in a call's arguments, and finding the names that a schema does not declare.

A value is changed only where it does not fit as sent and has exactly one reading.
"""

import json
import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mcp_server.gateway import schemas
from mcp_server.gateway.schemas import Schema
from mcp_server.messages import Json, compact
from slots.errors import ArgumentError, LimitError

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,30})(\.\d+)?([eE][+-]?\d+)?", re.ASCII)
# Only between words: `-created` is not `created`, and `1-2` is not `12`.
_SEPARATOR = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])|(?<=\d)[\s_-]+(?=[^\W\d_])")
_SYNONYMS = (("text", "content", "value", "summary", "body"), ("query", "q", "search", "question", "intent"))
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


@dataclass(frozen=True)
class UnknownName:
    path: str
    name: str
    declared: Collection[str]


@dataclass
class Repair:
    """One pass over a call's arguments. `changed_values` and `unknown` say what it found."""

    root: Schema
    max_depth: int
    synonyms: bool = False
    """Also take another word for the tool's main text."""
    names_only: bool = False
    changed_values: bool = False
    unknown: list[UnknownName] = field(default_factory=list)

    def of(self, arguments: Json) -> Json:
        check_depth(arguments, self.max_depth)
        return self._object(arguments, schemas.branches(self.root, self.root), "")

    def _value(self, value: Any, schema: Any, path: str) -> Any:
        if not isinstance(schema, Mapping) or (type(value) is str and _is_plain_text(schema)):
            return value
        branches = schemas.branches(schema, self.root)
        if not self.names_only and not any(_accepts(branch, value) for branch in branches):
            sent, value = value, self._reading(value, branches, path)
            self.changed_values |= value is not sent
        if isinstance(value, list):
            inner = schemas.schema_of_items(branches)
            return [self._value(item, inner, f"{path}.{index}") for index, item in enumerate(value)]
        return self._object(value, branches, path) if isinstance(value, dict) else value

    def _object(self, given: Json, branches: list[Schema], path: str) -> Json:
        declared = schemas.declared_names(branches, is_root=not path)
        renamed = self._renamed(given, declared, path) if declared is not None else {}
        repaired = {}
        for sent, value in given.items():
            name = renamed.get(sent, sent)
            inner_path, schema = f"{path}.{name}" if path else name, schemas.schema_of_field(name, branches)
            if declared is not None and name not in declared:
                self.unknown.append(UnknownName(inner_path, name, declared))
            elif value is None and not self.names_only and self._means_omitted(name, schema, branches):
                self.changed_values = True
                continue
            repaired[name] = self._value(value, schema, inner_path)
        return repaired

    def _renamed(self, given: Json, declared: Collection[str], path: str) -> dict[str, str]:
        meant = {}
        for sent in (sent for sent in given if sent not in declared):
            alike = _spelt_alike(sent, declared)
            if not alike and self.synonyms and not path:
                alike = [word for group in _SYNONYMS if sent in group for word in group if word in declared]
            if len(alike) == 1 and alike[0] not in given:
                meant[sent] = alike[0]
        names = list(meant.values())
        return {sent: name for sent, name in meant.items() if names.count(name) == 1}

    def _means_omitted(self, name: str, schema: Any, holders: list[Schema]) -> bool:
        if not isinstance(schema, Mapping) or name in schemas.required_names(holders[:1]):
            return False
        parts = (schema, *(branches := schemas.branches(schema, self.root)))
        allowed = any(map(schemas.declares_null, parts)) or any(_accepts(branch, None) for branch in branches)
        return bool(branches) and not allowed

    def _reading(self, value: Any, branches: list[Schema], path: str) -> Any:
        """The one value that was meant; the value itself if there is none, or more than one."""
        allowed = {name for branch in branches for name in schemas.types(branch)}
        if type(value) is int:
            return str(value) if "string" in allowed and not allowed & {"integer", "number"} else value
        if not isinstance(value, str):
            return value
        choices = [choice for branch in branches for choice in schemas.choices(branch) if isinstance(choice, str)]
        readings: list[Any] = [*_spelt_alike(value, choices), *_scalar(value, allowed)]
        if not readings and "string" not in allowed and allowed & {"array", "object"}:
            if "array" in allowed and self._is_one_item(value, branches):
                return [value]
            return decode(value, path, self.max_depth)
        return readings[0] if len(readings) == 1 else value

    def _is_one_item(self, text: str, branches: list[Schema]) -> bool:
        """Not JSON text, and not `a, b`, which may be one item or two."""
        items = schemas.branches(schemas.schema_of_items(branches), self.root)
        if not any("string" in schemas.types(item) for item in items) or text.strip() in ("", "null"):
            return False
        if re.search(r"[,\n]", text) and not text.lstrip().startswith(("[", "{")):
            raise ArgumentError(f"Text with commas or lines, such as {compact(text[:40])}, must be sent as a list.")
        return not text.lstrip().startswith(("[", "{", '"'))


def _is_plain_text(schema: Schema) -> bool:
    return schema.get("type") == "string" and not schema.keys() & {"enum", "const", "anyOf", "oneOf", "allOf", "$ref"}


def _accepts(branch: Schema, value: Any) -> bool:
    """By type and choices alone. Other rules, such as a range, leave nothing to repair."""
    if choices := schemas.choices(branch):
        return any(choice == value and isinstance(choice, bool) == isinstance(value, bool) for choice in choices)
    allowed, kind = schemas.types(branch), _JSON_TYPES.get(type(value), "null")
    return "any" in allowed or kind in allowed or (kind == "integer" and "number" in allowed)


def _scalar(text: str, allowed: Collection[str]) -> list[Any]:
    word = text.strip()
    if "boolean" in allowed and word.lower() in ("true", "false"):
        return [word.lower() == "true"]
    if not _NUMBER.fullmatch(word) or not math.isfinite(number := json.loads(word)):
        return []
    if "number" in allowed:
        return [number]
    return [int(number)] if "integer" in allowed and re.fullmatch(r"-?\d+(\.0+)?", word) and _is_exact(number) else []


def _is_exact(number: float) -> bool:
    return isinstance(number, int) or abs(number) < 2**53


def _spelt_alike(sent: str, names: Iterable[str]) -> list[str]:
    """Names that differ from it in case or separators only."""
    folded = _SEPARATOR.sub("", sent.strip()).casefold()
    return [name for name in dict.fromkeys(names) if _SEPARATOR.sub("", name).casefold() == folded]


def decode(text: str, name: str, max_depth: int) -> Any:
    """An object or array that was sent as JSON text."""
    try:
        value = json.loads(text, parse_constant=_refuse_constant)
        compact(value).encode()  # escapes can spell half a surrogate pair, which no transport could send on
    except RecursionError:
        raise LimitError("The nesting of the arguments", max_depth, "max_depth") from None
    except ValueError as error:
        raise ArgumentError(f"`{name}` is text that is not valid JSON ({error}). Send an object or array.") from None
    check_depth(value, max_depth)
    return value


def check_depth(value: Any, max_depth: int) -> None:
    level = [value]
    for _ in range(max_depth + 1):
        nested = [item for item in level if isinstance(item, dict | list)]
        if not nested:
            return
        level = [child for item in nested for child in (item.values() if isinstance(item, dict) else item)]
    raise LimitError("The nesting of the arguments", max_depth, "max_depth")


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")
