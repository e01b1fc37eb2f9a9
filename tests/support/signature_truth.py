"""Checks a listing against its schemas, with another validator and another reading than Ariel's."""

import json
import re
from itertools import product
from urllib.parse import unquote

import jsonschema

from tests.support.harness import text_of
from tests.support.signature_reading import Form, Listing

KINDS = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
TEXTS = ("text", "5", "true", "a, b", '["a"]', "2025-01-31", "2025-01-31 12:00:00", "12:00", "US", "PROJ-1", "#336699")
OF_KEYWORDS = ("YYYY-MM-DD", "ISO8601", "HH:MM:SSZ", "ISO8601-duration", "0-1")
DEEPEST = 5


def problems_of(ariel, entry, chance, calls):
    """What is untrue of one dispatcher's members, and how many valid calls of each were made."""
    listing, name = Listing(entry), entry["name"]
    pages = range(1, ariel(name, action="list").get("pages", 1) + 1)
    unseen = {tool for page in pages for tool in ariel(name, action="list", args={"page": page})["tools"]}
    problems, made = [], []
    for action, alternatives in listing.members.items():
        described = ariel(name, action="describe", args={"tool": action})
        unseen.remove(described["name"])
        truth = Truth(described["inputSchema"], listing.shapes)
        form = Form(objects=alternatives)
        found = list(truth.untrue(form, [truth.root], "args"))
        valid = list(filter(truth.is_valid, (truth.sample([truth.root], chance) for _ in range(calls))))
        for arguments in valid:
            if not truth.fits(arguments, form, [truth.root]):
                found.append(f"the signature rules out {json.dumps(arguments)}")
            result = ariel.call(name, {"action": action, "args": arguments})
            if result.get("isError") or json.loads(text_of(result))["arguments"] != arguments:
                found.append(f"{json.dumps(arguments)} gave {text_of(result)}")
        problems += [f"{name} {action}: {problem}" for problem in found]
        made.append(len(valid))
    return problems + [f"{tool} has no signature" for tool in unseen], made


class Truth:
    """One tool's schema. A place in it is a list of schemas, of which one must hold."""

    def __init__(self, root, shapes):
        self.root, self.shapes, self.checked = root, shapes, set()
        self.validator = jsonschema.validators.validator_for(root, jsonschema.Draft202012Validator)(root)
        self.texts = "\n".join(_texts(root))

    def is_valid(self, value, schema=None):
        return self.validator.evolve(schema=schema or self.root).is_valid(value)

    def alternatives(self, place):
        """Each is a list of schemas that all hold."""
        return [parts for schema in place for parts in self._expanded(schema)]

    def _expanded(self, schema):
        if not isinstance(schema, dict) or schema.get("not") == {}:
            return [[]] if schema is True else []
        factors = [[[schema]], *map(self._expanded, schema.get("allOf", ()))]
        factors += [self.alternatives(schema[key]) for key in ("anyOf", "oneOf") if key in schema]
        if "$ref" in schema:
            factors.append(self._expanded(self._target(schema)))
        return [[part for parts in chosen for part in parts] for chosen in product(*factors)]

    def _target(self, schema):
        target = self.root
        for step in unquote(schema["$ref"]).split("/")[1:]:
            target = target[int(step) if isinstance(target, list) else step]
        return target

    def needed(self, parts, in_union):
        def has_default(field):
            return "default" in field or ("$ref" in field and "default" in self._target(field))

        required = (name for part in parts for name in part.get("required", ()))
        tags = _tags(parts) if in_union else set()
        return tags | {name for name in required if not any(map(has_default, _declared(parts, name)))}

    def untrue(self, form, place, path):
        """What the form says, and the schema does not."""
        if form.label:
            if (form.label, json.dumps(place)) in self.checked:
                return
            self.checked.add((form.label, json.dumps(place)))
            form = self.shapes[form.label]
        found = self.alternatives(place)
        for choice in form.choices:
            if not any(self.is_valid(choice, schema) for schema in place):
                yield f"{path} cannot be {choice!r}"
        for kind in [*form.types, *["array"] * bool(form.items), *["object"] * bool(form.objects)]:
            if not any(kind in _kinds(parts) for parts in found):
                yield f"{path} is no {kind}"
        for quote in form.quotes:
            meaning = re.sub(r"^-?\d+=", "", quote)
            if quote not in OF_KEYWORDS and not re.search(
                rf"(?<![A-Za-z]){re.escape(meaning)}(?![A-Za-z])", self.texts
            ):
                yield f"the author did not write {quote!r} of {path}"
        if form.items:
            yield from self.untrue(form.items, _items(found), f"{path}[]")
        objects = [parts for parts in found if "object" in _kinds(parts)]
        for fields in form.objects:
            if fields is not None:
                yield from self._untrue_of_object(fields, objects, path)

    def _untrue_of_object(self, fields, objects, path):
        meant = [parts for parts in objects if self._names(parts) == fields.keys()]
        in_union = len(objects) > 1
        required = {name for name, field in fields.items() if field.required}
        meant = [parts for parts in meant if self.needed(parts, in_union) == required] or meant
        meant = meant or [parts for parts in objects if self._names(parts)]
        names = {name for parts in meant for name in self._names(parts)}
        if names != fields.keys():
            yield f"{path} has {sorted(names)}, not {sorted(fields)}"
            return
        for name, field in fields.items():
            if field.required != all(name in self.needed(parts, in_union) for parts in meant):
                yield f"{path}.{name} is {'optional' if field.required else 'required'}"
            yield from self.untrue(field.form, _field(meant, name), f"{path}.{name}")

    def _names(self, parts):
        named = {name for part in parts for name in (*part.get("properties", ()), *part.get("required", ()))}
        return {name for name in named if self.alternatives(_field([parts], name))}

    def fits(self, value, form, place):
        """Whether the form leaves room for a valid value. It says nothing of null and of empty text."""
        form = self.shapes.get(form.label, form)
        if value in (None, "") or not (form.choices or form.types or form.items or form.objects):
            return True
        if isinstance(value, list):
            items = _items(self.alternatives(place))
            return bool(form.items) and all(self.fits(item, form.items, items) for item in value)
        if isinstance(value, dict):
            return any(self._fits_object(value, fields, place) for fields in form.objects)
        kinds = {KINDS[type(value)], *["number"] * (type(value) is int)}
        return form.more_choices or value in form.choices or bool(kinds.intersection(form.types))

    def _fits_object(self, value, fields, place):
        for name, field in (fields or {}).items():
            if name not in value and field.required:
                return False
            if name in value and not self.fits(value[name], field.form, _field(self.alternatives(place), name)):
                return False
        return True

    def sample(self, place, chance, depth=0):
        """A value that is likely to be valid."""
        parts = chance.choice(self.alternatives(place) or [[]])
        rules = {key: value for part in parts for key, value in part.items()}
        choices = [rules["const"]] if "const" in rules else rules.get("enum", ())
        choices = [choice for choice in choices if self.is_valid(choice, {"allOf": parts})]
        if choices:
            return chance.choice(choices)
        match chance.choice(sorted(_kinds(parts)) or ["null"]):
            case "object":
                required = _tags(parts) | {name for part in parts for name in part.get("required", ())}
                share = 0.6 * (depth < DEEPEST)
                names = [name for name in sorted(self._names(parts)) if name in required or chance.random() < share]
                return {name: self.sample(_field([parts], name), chance, depth + 1) for name in names if depth < 20}
            case "array":
                length = max(rules.get("minItems", 0), chance.randint(0, 2) * (depth < DEEPEST))
                return [self.sample(_items([parts]), chance, depth + 1) for _ in range(length)]
            case "integer" | "number":
                return min(rules.get("minimum", rules.get("exclusiveMinimum", 0) + 1), rules.get("maximum", 10**9))
            case "string":
                texts = [
                    text
                    for text in (*TEXTS, "x" * rules.get("minLength", 1))
                    if self.is_valid(text, {"allOf": parts or [{}]})
                ]
                return chance.choice(texts or TEXTS)
            case "boolean":
                return chance.random() < 0.5
        return None


def _kinds(parts):
    """The types that the author means: `properties` without a type is an object."""
    kinds = {*KINDS.values(), "null"}
    for part in parts:
        implied = ["object"] * ("properties" in part) or ["array"] * ("items" in part) or kinds
        named = part.get("type", implied)
        named = {named} if isinstance(named, str) else set(named)
        kinds = kinds & (named | ({"integer"} if "number" in named else set()))
    return kinds


def _tags(parts):
    """The constants that have a default."""
    fields = (pair for part in parts for pair in part.get("properties", {}).items() if isinstance(pair[1], dict))
    return {name for name, it in fields if "default" in it and ("const" in it or len(it.get("enum", ())) == 1)}


def _declared(parts, name):
    return [part["properties"][name] for part in parts if name in part.get("properties", ())]


def _field(objects, name):
    holders = [parts for parts in objects if _declared(parts, name)]
    return [{"allOf": _declared(parts, name)} for parts in holders] or [True]


def _items(alternatives):
    lists = (parts for parts in alternatives if "array" in _kinds(parts))
    return [{"allOf": [part["items"] for part in parts if "items" in part] or [True]} for parts in lists]


def _texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
