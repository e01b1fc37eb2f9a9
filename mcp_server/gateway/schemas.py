"""Reading any tool's JSON Schema: a short signature for a model, and the repair of arguments sent as JSON text."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mcp_server.messages import Json, compact
from slots.errors import ArgumentError, LimitError

_SIGNATURE_DEPTH = 3
_MOST_CHOICES = 24
_MOST_BRANCHES = 64
_PLACEHOLDERS: dict[str, Any] = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}

Schema = Mapping[str, Any]


def signature(schema: Schema) -> str:
    """For example `query: string (required), limit: integer=10, layer: user|agent=user`."""
    return _fields(schema, schema, _SIGNATURE_DEPTH)


def example(schema: Schema) -> Json:
    """Arguments of the right shape: a placeholder for each required one."""
    properties, required = _members(schema, schema)
    return {name: _placeholder(name, properties[name], schema) for name in required if name in properties}


def parameters(schema: Schema) -> Json:
    """The schema of each parameter, wherever references and combinators put it."""
    return _members(schema, schema)[0]


def types_at(schema: Schema, path: Sequence[str | int]) -> set[str]:
    """The JSON types allowed at a path of property names, where a number means an array's items; `any` if unknown."""
    node: Any = schema
    for step in path:
        branches = list(_branches(node, schema))
        node = _schema_of_field(step, branches) if isinstance(step, str) else _schema_of_items(branches)
    return {name for branch in _branches(node, schema) for name in _types(branch)} or {"any"}


def repaired(arguments: Json, schema: Schema, max_depth: int) -> Json:
    """Decode JSON text wherever the schema wants an object or array and allows no string."""
    check_depth(arguments, max_depth)
    decoded: Json = _repair(arguments, schema, schema, "", max_depth)
    return decoded


def decode(text: str, name: str, max_depth: int) -> Any:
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


def _repair(value: Any, schema: Any, root: Schema, path: str, max_depth: int) -> Any:
    if not isinstance(value, str | dict | list) or not isinstance(schema, Mapping) or schema.get("type") == "string":
        return value
    branches = list(_branches(schema, root))
    if isinstance(value, str):
        allowed = {name for branch in branches for name in _types(branch)}
        if allowed & {"string", "any"} or not allowed & {"object", "array"}:
            return value
        if isinstance(value := decode(value, path, max_depth), str):
            return value
    if isinstance(value, list):
        inner = _schema_of_items(branches)
        return [_repair(item, inner, root, f"{path}.{index}", max_depth) for index, item in enumerate(value)]
    if isinstance(value, dict):
        return {
            name: _repair(item, _schema_of_field(name, branches), root, f"{path}.{name}".lstrip("."), max_depth)
            for name, item in value.items()
        }
    return value


def _schema_of_items(branches: list[Schema]) -> Any:
    items = [branch.get("items", {}) for branch in branches if "array" in _types(branch)]
    return items[0] if len(items) == 1 else {"anyOf": items}


def _schema_of_field(name: str, branches: list[Schema]) -> Any:
    found = [fields[name] for branch in branches if name in (fields := _mapping(branch.get("properties")))]
    if not found and len(branches) == 1:
        return branches[0].get("additionalProperties")
    return found[0] if len(found) == 1 else {"anyOf": found}


def _branches(schema: Any, root: Schema) -> Iterator[Schema]:
    """The plain schemas behind references and combinators. Bounded, because schemas can be recursive."""
    waiting = [schema]
    for _ in range(_MOST_BRANCHES):
        if not waiting:
            return
        current = _mapping(waiting.pop(0))
        parts = [part for key in ("anyOf", "oneOf", "allOf") for part in _list(current.get(key))]
        if isinstance(reference := current.get("$ref"), str):
            parts.append(_referenced(reference, root))
        waiting += parts
        if not parts or "type" in current or "properties" in current:
            yield current


def _referenced(reference: str, root: Schema) -> Any:
    target: Any = root if reference.startswith("#") else None
    for step in reference.split("/")[1:]:
        target = _mapping(target).get(step.replace("~1", "/").replace("~0", "~"))
    return target


def _types(branch: Schema) -> list[str]:
    if "type" not in branch and {type(choice) for choice in _choices(branch)} == {str}:
        return ["string"]
    declared = branch.get("type") or ("object" if "properties" in branch else "array" if "items" in branch else "any")
    return [str(name) for name in declared] if isinstance(declared, list) else [str(declared)]


def _choices(branch: Schema) -> list[Any]:
    return [branch["const"]] if "const" in branch else _list(branch.get("enum"))


def _members(schema: Any, root: Schema) -> tuple[Json, list[Any]]:
    branches = list(_branches(schema, root))
    properties = {name: field for branch in branches for name, field in _mapping(branch.get("properties")).items()}
    return properties, _list(branches[0].get("required")) if branches else []


def _fields(schema: Any, root: Schema, depth: int) -> str:
    properties, required = _members(schema, root)
    parts = []
    for name, field in properties.items():
        default = _mapping(field).get("default")
        suffix = " (required)" if name in required else "" if default in (None, "", [], {}) else f"={_word(default)}"
        parts.append(f"{name}: {_type_name(field, root, depth - 1)}{suffix}")
    return ", ".join(parts)


def _type_name(schema: Any, root: Schema, depth: int) -> str:
    names: list[str] = []
    for branch in _branches(schema, root):
        if choices := [_word(choice) for choice in _choices(branch) if choice not in ("", None)]:
            names += choices[:_MOST_CHOICES] + ["..."] * (len(choices) > _MOST_CHOICES)
        elif "array" in _types(branch) and depth >= 0:
            item = _type_name(branch.get("items"), root, depth - (depth < 2))
            names.append(f"({item})[]" if "|" in item and not item.startswith("{") else f"{item}[]")
        elif branch.get("properties") and depth > 0:
            names.append(f"{{{_fields(branch, root, depth)}}}")
        else:
            names += [name for name in _types(branch) if name != "null"]
    return "|".join(dict.fromkeys(names)) or "any"


def _placeholder(name: str, schema: Any, root: Schema) -> Any:
    branch = next(_branches(schema, root), {})
    return next(iter(_choices(branch)), _PLACEHOLDERS.get(_types(branch)[0], f"<{name}>"))


def _word(value: Any) -> str:
    """Text goes bare, unless it would read as a number or a boolean."""
    return value if isinstance(value, str) and not re.fullmatch(r"-?[\d.]+|true|false", value) else compact(value)


def _mapping(value: Any) -> Schema:
    return value if isinstance(value, Mapping) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
