"""The rules that Ariel checks a call by: a server's schema of any draft, rewritten as one of draft 2020-12.

They allow all that the server's schema allows, and also what servers take against the letter of it. A rule that Ariel
cannot be sure of is left to the server. To bound the work, each part applies only while `IN_TIME` holds.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from mcp_server.gateway.results.json_values import has_few_parts
from mcp_server.gateway.schema.patterns import PLAIN_TEXT, is_portable
from mcp_server.gateway.schema.reader import Schema, Shape, Shapes
from mcp_server.gateway.schema.repair import is_slip
from mcp_server.messages import Json, object_in

IN_TIME = "inTime"
NO_FORM = "noForm"
"""A keyword that no value fits. It lists a union's objects, each with the names that it `needs` and its `tags`."""
Rule = Json | bool
_SIZES = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_KEPT = ("type", "const", "multipleOf", "uniqueItems", "dependentRequired", *_SIZES)
_BOUNDS = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}
_LEFT_TO_THE_SERVER = {"unevaluatedProperties", "unevaluatedItems", "maxContains", "$dynamicRef", "$recursiveRef"}
_OLD_DRAFT = re.compile(r"draft-0[467]")
_DEEPEST_INLINE = 16
"""A deeper part becomes a definition, since the validator limits how deep a schema nests."""
_MOST_DEFINITIONS, _MOST_PARTS, _MOST_PATTERNS = 1000, 10_000, 100
"""What lies beyond may allow anything."""
_MOST_FORMS, _MOST_TAG_CHOICES, _MOST_PARTS_OF_DEFAULT = 30, 5, 100
_CONTAINERS: dict[type, str] = {list: "array", dict: "object"}


def rules_of(schema: Schema) -> Json:
    return _Rewriter(schema).rules()


class _Rewriter:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._shapes = Shapes(root)
        self._ignores_beside_references = bool(_OLD_DRAFT.search(str(root.get("$schema"))))
        self._defined: list[tuple[Any, frozenset[str]]] = []
        self._numbers: dict[tuple[int, frozenset[str]], int] = {}
        self._depth = self._parts = self._patterns = 0
        self._loosened = 0
        """How many rules so far may allow more than the server's. Such a rule cannot be negated."""

    def rules(self) -> Json:
        top = self._rule(self._root)
        definitions = {}
        for number, (part, defaulted) in enumerate(self._defined):  # the list grows meanwhile
            definitions[str(number)] = self._rule(part, defaulted)
        return {"allOf": [top], "$defs": definitions}

    def _rule(self, part: Any, defaulted: frozenset[str] = frozenset()) -> Rule:
        """`defaulted` names the properties that have a default in a schema around this one, for the same object."""
        if not isinstance(part, Mapping):
            return part is not False
        self._parts += 1
        if self._parts > _MOST_PARTS:
            self._loosened += 1
            return True
        if self._depth == _DEEPEST_INLINE:
            return self._reference_to(part, defaulted)
        self._depth += 1
        if "$ref" in part and self._ignores_beside_references:
            rules = [self._reference_to(self._target(part), defaulted)]
        else:
            rules = [rule for rule in self._rules_in(part, defaulted | self._defaulted_in(part)) if rule]
        self._depth -= 1
        rule = _all_of(rules)
        if rule.keys() - {"type"}:
            rule = {"if": {IN_TIME: True}, "then": rule}
        declared = self._declared_values(part)
        if declared:
            self._loosened += 1
            return {"if": {"enum": declared}, "else": rule}
        return rule

    def _declared_values(self, part: Schema) -> list[Any]:
        """What a server takes whatever its rules say: a declared null, and its default unless that is a slip."""
        values: list[Any] = [None] if part.get("nullable") is True else []
        if "default" in part and not _holds_slip(part["default"], self._shapes.of([part])):
            values.append(part["default"])
        return values

    def _rules_in(self, part: Schema, defaulted: frozenset[str]) -> Iterator[Json]:
        if part.keys() & _LEFT_TO_THE_SERVER:
            self._loosened += 1
        yield _plain_rules(part) | self._of_choices(part) | self._of_objects(part, defaulted) | self._of_lists(part)
        if "pattern" in part and self._can_read([part["pattern"]]):
            yield {"if": PLAIN_TEXT, "then": {"pattern": part["pattern"]}}
        if part.get("patternProperties") and self._can_read(part["patternProperties"]):
            yield {"if": {"propertyNames": PLAIN_TEXT}, "then": self._of_patterned_names(part)}
        if "$ref" in part:
            yield self._reference_to(self._target(part), defaulted)
        if "allOf" in part:
            yield {"allOf": [self._rule(inner, defaulted) for inner in part["allOf"]]}
        for keyword in ("anyOf", "oneOf"):
            if keyword in part:
                yield self._of_union(keyword, part[keyword], defaulted)
        if "not" in part:
            yield self._of_condition({"if": part["not"], "then": False}, defaulted)
        if "if" in part:
            yield self._of_condition(part, defaulted)
        for name, needed in (object_in(part, "dependencies") | object_in(part, "dependentSchemas")).items():
            if isinstance(needed, list):
                yield {"dependentRequired": {name: needed}}
            else:
                yield {"dependentSchemas": {name: self._rule(needed, defaulted)}}

    def _of_choices(self, part: Schema) -> Json:
        """Choices of which none has the declared type would refuse every value, so then the type decides."""
        if "enum" not in part:
            return {}
        if any(shape.choices for shape in self._shapes.of([part])):
            return {"enum": part["enum"]}
        self._loosened += 1
        return {}

    def _of_objects(self, part: Schema, defaulted: frozenset[str]) -> Json:
        rules: Json = {}
        if "properties" in part:
            rules["properties"] = self._each(object_in(part, "properties"))
        if "additionalProperties" in part and not part.get("patternProperties"):
            rules["additionalProperties"] = self._rule(part["additionalProperties"])
        if "propertyNames" in part:
            rules["propertyNames"] = self._rule(part["propertyNames"])
        if "required" in part:
            rules["required"] = [name for name in part["required"] if name not in defaulted]
            self._loosened += rules["required"] != part["required"]
        return rules

    def _of_patterned_names(self, part: Schema) -> Json:
        return {
            "properties": dict.fromkeys(object_in(part, "properties"), True),
            "patternProperties": self._each(part["patternProperties"]),
            "additionalProperties": self._rule(part.get("additionalProperties")),
        }

    def _of_lists(self, part: Schema) -> Json:
        first, rest = part.get("prefixItems"), part.get("items")
        if isinstance(rest, list):
            first, rest = rest, part.get("additionalItems")
        rules: Json = {}
        if first:
            rules["prefixItems"] = [self._rule(item) for item in first]
        if rest is not None:
            rules["items"] = self._rule(rest)
        if "contains" in part:
            rules |= {"contains": self._rule(part["contains"]), "minContains": part.get("minContains", 1)}
        return rules

    def _of_union(self, keyword: str, options: list[Any], defaulted: frozenset[str]) -> Json:
        """Never a bare `anyOf`, whose error holds the errors of every alternative, and theirs in turn."""
        before = self._loosened
        rules = [self._rule(option, defaulted) for option in options]
        types = [self._only_type(option) for option in options]
        kinds = {"number" if name == "integer" else name for name in types}
        if None not in kinds and len(kinds) == len(types):  # the value's type picks one, so an error can name a field
            by_type = [{"if": {"type": name}, "then": rule} for name, rule in zip(types, rules, strict=True)]
            return {"type": types, "allOf": by_type}
        if self._loosened != before:
            keyword = "anyOf"  # a second alternative may fit only because it was loosened
        return {"if": {keyword: rules}, "else": self._refusal_of(options, defaulted)}

    def _refusal_of(self, options: list[Any], defaulted: frozenset[str]) -> Rule:
        """For a value that fits no alternative: a rule that refuses it, and can say which names it lacks."""
        if len(options) > _MOST_FORMS:
            return False
        objects = [shape for option in options for shape in self._shapes.of([option]) if "object" in shape.types]
        if len(objects) > _MOST_FORMS or not any(shape.needed for shape in objects):
            return False
        return {NO_FORM: [_form(shape, defaulted) for shape in objects]}

    def _of_condition(self, part: Schema, defaulted: frozenset[str]) -> Json:
        before = self._loosened
        condition = self._rule(part["if"])
        if self._loosened != before:
            return {}
        return {"if": condition} | {key: self._rule(part.get(key), defaulted) for key in ("then", "else")}

    def _each(self, parts: Schema) -> Json:
        return {name: self._rule(part) for name, part in parts.items()}

    def _can_read(self, patterns: Collection[Any]) -> bool:
        self._loosened += 1
        self._patterns += len(patterns)
        if self._patterns > _MOST_PATTERNS:
            return False
        return all(isinstance(pattern, str) and is_portable(pattern) for pattern in patterns)

    def _defaulted_in(self, part: Schema) -> frozenset[str]:
        """The properties that have a default, whichever alternative the object is."""
        if not part.keys() & {"properties", "required", "allOf"}:
            return frozenset()
        found = []
        for shape in self._shapes.of([part]):
            fields = (pair for inner in shape.parts for pair in object_in(inner, "properties").items())
            found.append({name for name, field in fields if any("default" in it for it in self._with_target(field))})
        return frozenset(set.intersection(*found) if found else ())

    def _only_type(self, part: Any) -> str | None:
        """The type of an alternative that names one, itself or in what it refers to."""
        named = self._with_target(part)
        if not named or "$ref" in named[-1]:
            return None
        name = named[-1].get("type")
        declared = [value for it in named for value in self._declared_values(it)]
        if not isinstance(name, str) or any(_CONTAINERS.get(type(value)) != name for value in declared):
            return None
        return name

    def _with_target(self, part: Any) -> list[Schema]:
        """The part, and what it refers to."""
        found = [part]
        if isinstance(part, Mapping) and "$ref" in part:
            found.append(self._target(part))
        return [it for it in found if isinstance(it, Mapping)]

    def _reference_to(self, part: Any, defaulted: frozenset[str]) -> Json:
        self._loosened += 1
        key = (id(part), defaulted)
        if key not in self._numbers:
            if len(self._defined) == _MOST_DEFINITIONS:
                return {}
            self._numbers[key] = len(self._defined)
            self._defined.append((part, defaulted))
        return {"$ref": f"#/$defs/{self._numbers[key]}"}

    def _target(self, part: Schema) -> Any:
        return self._shapes.target(str(part["$ref"]))


def _holds_slip(value: Any, shapes: list[Shape]) -> bool:
    """Whether the value, or a part of a small one, would be repaired."""
    shapes = list(dict.fromkeys(shapes))
    if is_slip(value, shapes):
        return True
    if not isinstance(value, list | dict) or not has_few_parts(value, _MOST_PARTS_OF_DEFAULT):
        return False
    if isinstance(value, list):
        parts = ((item, [it for shape in shapes for it in shape.item(index)]) for index, item in enumerate(value))
    else:
        parts = ((item, [it for shape in shapes for it in shape.field(name)]) for name, item in value.items())
    return any(_holds_slip(*part) for part in parts)


def _form(shape: Shape, defaulted: frozenset[str]) -> Json:
    """A tag is a field with a few choices, which tells one alternative from another."""
    tags = {}
    for name in shape.fields:
        field = shape.field(name)
        if len(field) == 1 and 0 < len(field[0].choices) <= _MOST_TAG_CHOICES:
            tags[name] = list(field[0].choices)
    return {"needs": [name for name in shape.required if name in shape.needed and name not in defaulted], "tags": tags}


def _plain_rules(part: Schema) -> Json:
    """Those that hold no other schema."""
    rules = {keyword: part[keyword] for keyword in _KEPT if keyword in part}
    for inclusive, exclusive in _BOUNDS.items():
        if inclusive in part:
            rules[exclusive if part.get(exclusive) is True else inclusive] = part[inclusive]  # draft 4 has a switch
        if not isinstance(part.get(exclusive, False), bool):
            rules[exclusive] = part[exclusive]
    return rules


def _all_of(rules: list[Json]) -> Json:
    if len(rules) > 1:
        return {"allOf": rules}
    return rules[0] if rules else {}
