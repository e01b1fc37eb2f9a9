"""Reading any tool's JSON Schema: what it allows at each place in the arguments, as a list of alternatives.

Only `Shapes` follows references and combinators. Signatures, errors, the repair and `ariel call` all read its answers.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any
from urllib.parse import unquote
from weakref import WeakKeyDictionary

from mcp_server.messages import compact, object_in
from tiers import Card

Schema = Mapping[str, Any]
_Parts = tuple[Schema, ...]
"""Schemas that all hold at once."""
_OPEN: Schema = {"additionalProperties": True}
_MOST_COMBINATIONS = 256
_MOST_ALTERNATIVES = 1024
_FEW_STEPS = 32
_STEPS_PER_CHARACTER, _FREE_STEPS = 4, 5000
"""Reading takes no more steps than the schema's size pays for. What is still unread then may allow anything."""
_DEEPEST_CHAIN = 100
"""Of references and combinators at one place. What lies deeper may allow anything."""
_COMBINATORS = ("anyOf", "oneOf", "allOf")
_LINKS = frozenset(["$ref", *_COMBINATORS])
_CHOICE_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
ALL_TYPES = frozenset([*_JSON_TYPES.values(), "null"])


class Shapes:
    """Reads one tool's schema, and keeps what it has read."""

    def __init__(self, root: Schema) -> None:
        self._root = root
        self._shapes: dict[tuple[int, ...], list[Shape]] = {}
        self._expanded: dict[int, list[_Parts]] = {}
        self._references: dict[str, Schema] = {}
        self._steps = 0
        self._anything = [Shape((_OPEN,), self)]
        self.top = self.of([root])

    def of(self, together: Sequence[Any]) -> list["Shape"]:
        """The alternatives that these parts of the schema leave, when all of them hold."""
        together = [self._first_equal(schema) for schema in together]
        key = tuple(dict.fromkeys(map(id, together)))
        if key not in self._shapes:
            found: list[_Parts] = [()]
            for schema in together:
                found = self._combined(found, self._expand(schema, ()))
            self._shapes[key] = self._shapes_from(found)
        return self._shapes[key]

    def plainly_fits(self, arguments: Mapping[str, Any]) -> bool:
        """Only declared names, each with a single value that it accepts: the usual call, which needs no repair."""
        if len(self.top) != 1:
            return False
        fields = self.top[0].fields
        for name, value in arguments.items():
            shapes = fields.get(name)
            if not shapes or isinstance(value, list | dict) or not shapes[0].accepts(value):
                return False
        return True

    def has_default(self, field: Schema) -> bool:
        """At the field itself, or where it refers to."""
        target = self.target(str(field.get("$ref")))
        return "default" in field or (isinstance(target, Mapping) and "default" in target)

    def _shapes_from(self, alternatives: list[_Parts]) -> list["Shape"]:
        if not self._spend(sum(_size(part) for parts in alternatives for part in parts)):
            return self._anything
        shapes = [Shape(parts, self) for parts in alternatives]
        objects = [shape for shape in shapes if "object" in shape.types]
        for shape in objects:
            shape.in_union = len(objects) > 1
        return shapes

    def _spend(self, steps: int) -> bool:
        """Whether that many steps were left. A plain field is always read, whatever the others have spent."""
        if steps <= _FEW_STEPS:
            return True
        total = self._steps + steps
        if total > _FREE_STEPS and total > self._most_steps:
            return False
        self._steps = total
        return True

    @cached_property
    def _most_steps(self) -> int:
        return _FREE_STEPS + _STEPS_PER_CHARACTER * len(compact(self._root))

    def _combined(self, left: list[_Parts], right: list[_Parts]) -> list[_Parts]:
        """Each with each. Where that makes too many, `right` is taken to allow anything: more, and never less."""
        if len(left) * len(right) > (_MOST_ALTERNATIVES if min(len(left), len(right)) == 1 else _MOST_COMBINATIONS):
            right = [(_OPEN,)]
        if not self._spend(len(right) * sum(map(len, left)) + len(left) * sum(map(len, right))):
            return [(_OPEN,)]
        merged = ({id(part): part for part in (*one, *other)} for one in left for other in right)
        return list({frozenset(parts): tuple(parts.values()) for parts in merged}.values())

    def _first_equal(self, schema: Any) -> Any:
        """One object for equal bare references. A union that refers to itself is then read once, not once per use."""
        if isinstance(schema, Mapping) and len(schema) == 1 and isinstance(schema.get("$ref"), str):
            return self._references.setdefault(schema["$ref"], schema)
        return schema

    def _expand(self, schema: Any, followed: tuple[str, ...], depth: int = 0) -> list[_Parts]:
        if schema is False:
            return []
        if not isinstance(schema, Mapping) or depth > _DEEPEST_CHAIN:
            return [()]
        if schema.get("not") in ({}, True):  # zod writes an optional value as this or the value
            return []
        if id(schema) in self._expanded:
            return self._expanded[id(schema)]
        # A schema that only links to others is no part, so that all paths to one alternative give it once.
        found: list[_Parts] = [()] if schema.keys() <= _LINKS else [(schema,)]
        reference = schema.get("$ref")
        if isinstance(reference, str) and reference not in followed:
            found = self._combined(found, self._expand(self.target(reference), (*followed, reference), depth + 1))
        for part in _list(schema, "allOf"):
            found = self._combined(found, self._expand(part, followed, depth + 1))
        for options in (_list(schema, "anyOf"), _list(schema, "oneOf")):
            if options:
                either = [parts for option in options for parts in self._expand(option, followed, depth + 1)]
                found = self._combined(found, either)
        self._expanded[id(schema)] = found
        return found

    def target(self, reference: str) -> Any:
        """What cannot be found may allow anything."""
        start, *steps = unquote(reference).split("/")
        if start != "#":
            return _OPEN
        target: Any = self._root
        for step in steps:
            if isinstance(target, Mapping):
                target = target.get(step.replace("~1", "/").replace("~0", "~"))
            elif isinstance(target, list) and step.isdecimal() and len(step) < 10 and int(step) < len(target):
                target = target[int(step)]
            else:
                return _OPEN
        return _OPEN if target is None else target


class Shape:
    """One alternative, with its references and `allOf` merged."""

    def __init__(self, parts: _Parts, shapes: Shapes) -> None:
        self.parts, self._shapes = parts, shapes
        self.types = ALL_TYPES.intersection(*map(_allowed_types, parts))
        self.choices = [choice for choice in _common_choices(parts) if _has_type(choice, self.types)]
        self.declares_null = any(map(_declares_null, parts))
        self.required = [name for part in parts for name in _list(part, "required") if isinstance(name, str)]
        self.in_union = False
        """Whether it is one of several objects that the value may be."""

    @cached_property
    def type_names(self) -> list[str]:
        """Its types as the schema writes them, in order; `any` if it names none."""
        for part in self.parts:
            named = _named_types(part)
            if named != ["any"]:
                return [name for name in named if name in self.types or name not in ALL_TYPES] or named
        return ["any"]

    def accepts(self, value: Any) -> bool:
        """By type and choices alone. Other rules, such as a range, leave nothing to repair."""
        if self.choices:
            return any(it == value and isinstance(it, bool) == isinstance(value, bool) for it in self.choices)
        return _JSON_TYPES.get(type(value), "null") in self.types

    @cached_property
    def fields(self) -> Mapping[str, list["Shape"]]:
        """The declared properties."""
        found: dict[str, list[Any]] = {}
        for part in self.parts:
            for name, schema in object_in(part, "properties").items():
                found.setdefault(name, []).append(schema)
        return {name: self._shapes.of(together) for name, together in found.items()}

    @cached_property
    def needed(self) -> list[str]:
        """The required names that a call must give: those without a default. And a union's tag, default or not."""
        tags = [name for name in self.fields if self._is_tag(name)] if self.in_union else []
        return [*(name for name in self.required if not self._has_default(name)), *tags]

    def _is_tag(self, name: str) -> bool:
        """A constant with a default. The server picks the alternative by it, before any default applies."""
        return [len(shape.choices) for shape in self.fields[name]] == [1] and self._has_default(name)

    def _has_default(self, name: str) -> bool:
        declared = (object_in(object_in(part, "properties"), name) for part in self.parts)
        return any(map(self._shapes.has_default, declared))

    @cached_property
    def names(self) -> Mapping[str, None] | None:
        """The names that an object may have; None if it says nothing of them, or itself allows others."""
        keys = ("additionalProperties", "unevaluatedProperties")
        if any(part.get("patternProperties") for part in self.parts) or any(
            part.get(key, False) is not False for part in self.parts for key in keys
        ):
            return None
        names = dict.fromkeys([*self.fields, *self.required])
        conditions = [schema for part in self.parts for schema in _conditional(part)]
        for condition in conditions:
            for shape in self._shapes.of([condition]):
                names |= dict.fromkeys([*shape.fields, *shape.required])
        at_top = self in self._shapes.top and any("properties" in part for part in self.parts)
        return names if self.fields or at_top else None

    def field(self, name: str) -> list["Shape"]:
        if name in self.fields:
            return self.fields[name]
        unpatterned = (part for part in self.parts if "patternProperties" not in part)
        return self._shapes.of([part["additionalProperties"] for part in unpatterned if "additionalProperties" in part])

    @cached_property
    def tuple_length(self) -> int:
        """How many of a list's first items have a schema of their own."""
        return max((len(_first_items(part)) for part in self.parts), default=0)

    def item(self, index: int) -> list["Shape"]:
        found = []
        for part in self.parts:
            first = _first_items(part)
            if index < len(first):
                found.append(first[index])
            elif isinstance(part.get("items"), list):
                found.append(part.get("additionalItems"))
            else:
                found.append(part.get("items"))
        return self._shapes.of(found)


_of_cards: WeakKeyDictionary[Card, Shapes] = WeakKeyDictionary()


def shapes_of(card: Card) -> Shapes:
    shapes = _of_cards.get(card)
    if shapes is None:
        shapes = _of_cards[card] = Shapes(card.schema)
    return shapes


def members(shapes: list[Shape]) -> tuple[dict[str, list[Shape]], set[str]]:
    """The fields of all the alternatives, and the names that every alternative with fields needs."""
    objects = [shape for shape in shapes if "object" in shape.types and (shape.fields or shape.required)]
    if not objects:
        return {}, set()
    found: dict[str, dict[int, list[Shape]]] = {}
    for shape in objects:
        for name in dict.fromkeys([*shape.fields, *shape.required]):
            field = shape.field(name)
            found.setdefault(name, {})[id(field)] = field  # many alternatives share one list
    fields = {name: list(dict.fromkeys(chain(*lists.values()))) for name, lists in found.items()}
    return fields, set(objects[0].needed).intersection(*(shape.needed for shape in objects))


def items(shapes: list[Shape]) -> list[Shape]:
    """What a list may hold. Nothing is said of a tuple, where each place has a schema of its own."""
    if any(shape.tuple_length for shape in shapes):
        return []
    lists = [shape.item(0) for shape in shapes if "array" in shape.type_names]
    return list(dict.fromkeys(chain(*lists)))


def allows_any_value(shapes: list[Shape]) -> bool:
    """An alternative names no type, or they name all between them."""
    named = {name for shape in shapes if not shape.choices for name in shape.type_names}
    return "any" in named or named >= ALL_TYPES - {"integer", "null"}


def parameters(schema: Schema) -> Collection[str]:
    """The names of the parameters, wherever references and combinators put them."""
    return members(Shapes(schema).top)[0].keys()


def types_at(schema: Schema, path: Sequence[str | int]) -> set[str]:
    """The JSON types allowed at a path of property names, where a number means an array's items; `any` if unknown."""
    shapes = Shapes(schema).top
    for step in path:
        if isinstance(step, int):
            shapes = items(shapes)
            continue
        holders = [shape for shape in shapes if step in shape.fields]
        objects = [shape for shape in shapes if "object" in shape.types]
        shapes = list(dict.fromkeys(inner for shape in holders or objects for inner in shape.field(step)))
    return {name for shape in shapes for name in shape.type_names} or {"any"}


def _size(part: Schema) -> int:
    return 1 + len(object_in(part, "properties")) + len(_list(part, "required")) + len(_choices(part)) // 8


def _has_type(value: Any, types: Collection[str]) -> bool:
    if isinstance(value, float) and value.is_integer():
        return "integer" in types
    return _JSON_TYPES.get(type(value), "null") in types


def _named_types(part: Schema) -> list[str]:
    declared = part.get("type")
    if declared and isinstance(declared, list):
        return [str(name) for name in declared]
    if declared:
        return [str(declared)]
    if _choices(part):
        return list(dict.fromkeys(_CHOICE_TYPES.get(type(choice), "any") for choice in _choices(part)))
    if "properties" in part:
        return ["object"]
    return ["array" if "items" in part else "any"]


def _allowed_types(part: Schema) -> Iterable[str]:
    named = _named_types(part)
    if "any" in named:
        return ALL_TYPES
    if "number" in named:
        return [*named, "integer"]
    return named


def _choices(part: Schema) -> list[Any]:
    return [part["const"]] if "const" in part else _list(part, "enum")


def _common_choices(parts: _Parts) -> list[Any]:
    listed = list(filter(None, map(_choices, parts)))
    if not listed:
        return []
    common = listed[0]
    for other in listed[1:]:
        allowed = set(map(compact, other))
        common = [choice for choice in common if compact(choice) in allowed]
    return common


def _declares_null(part: Schema) -> bool:
    """Two ways in which servers allow null, though JSON Schema does not."""
    return part.get("nullable") is True or part.get("default", ...) is None


def _conditional(part: Schema) -> list[Any]:
    dependent = (*object_in(part, "dependentSchemas").values(), *object_in(part, "dependencies").values())
    return [schema for schema in (part.get("then"), part.get("else"), *dependent) if isinstance(schema, Mapping)]


def _first_items(part: Schema) -> list[Any]:
    return _list(part, "prefixItems") or _list(part, "items")


def _list(schema: Schema, key: str) -> list[Any]:
    value = schema.get(key)
    return value if isinstance(value, list) else []
