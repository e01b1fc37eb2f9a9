"""Making a server's definitions harmless. A strict client refuses a whole list for one malformed item."""

from collections.abc import Callable, Mapping
from typing import Any

from mcp_server.gateway.schema.validation import is_sound
from mcp_server.messages import Json, object_in

_TOOL_FIELDS = {"name": str, "title": str, "description": str, "icons": list, "annotations": dict, "_meta": dict}
_ITEM_FIELDS = _TOOL_FIELDS | {"mimeType": str, "size": int, "arguments": list}
_ARGUMENT_FIELDS = {"name": str, "title": str, "description": str, "required": bool}
_MORE_PROPERTIES = ("$ref", "allOf", "anyOf", "oneOf", "additionalProperties", "patternProperties")
_DEFINITIONS = ("$defs", "definitions")


def sanitize_tool(tool: Json, warnings: list[str]) -> Json:
    """The tool as it is, but for parts that are broken."""
    sound = _well_typed(tool, _TOOL_FIELDS | {"execution": dict})
    if hints := sound.get("annotations"):
        sound["annotations"] = {name: value for name, value in hints.items() if _fits_as_hint(name, value)}
    if (schema := _object_schema(tool.get("inputSchema") or {})) is None:
        warnings.append(f"the schema of '{tool['name'][:80]}' is broken, so only its sound parts are shown and checked")
        schema = _salvaged(object_in(tool, "inputSchema"))
    sound["inputSchema"] = schema
    if object_in(tool, "outputSchema").get("type") == "object" and (output := _object_schema(tool["outputSchema"])):
        sound["outputSchema"] = output
    return {name: sound[name] for name in (*tool, "inputSchema") if name in sound}


def sanitize_item(item: Json, key: str) -> Json:
    """A prompt, resource or template, identified by `key`."""
    sound = {key: item[key], "name": item[key]} | _well_typed(item, _ITEM_FIELDS)
    if "arguments" in sound:
        named = (part for part in sound["arguments"] if isinstance(part, dict) and isinstance(part.get("name"), str))
        sound["arguments"] = [_well_typed(argument, _ARGUMENT_FIELDS) for argument in named]
    return sound


def without_argument(schema: Json, name: str) -> Json:
    """The schema of an object that lacks one property, wherever at its top level that was declared."""
    return _not_required(schema, name, lambda fields: {key: field for key, field in fields.items() if key != name})


def with_optional_argument(schema: Json, name: str) -> Json:
    """The schema once Ariel fills an argument in. It shows no default: Ariel's may be a secret."""

    def without_default(fields: Json) -> Json:
        return fields | {name: {key: value for key, value in object_in(fields, name).items() if key != "default"}}

    return _not_required(schema, name, without_default)


def _not_required(schema: Json, name: str, edit: Callable[[Json], Json]) -> Json:
    """`edit` changes each `properties` that holds the name."""
    schema = dict(schema)
    if (reference := str(schema.get("$ref")).split("/"))[0] == "#" and len(reference) == 3:
        target = object_in(object_in(schema, reference[1]), reference[2])
        schema = {key: value for key, value in (target | schema).items() if key != "$ref"}
    if name in object_in(schema, "properties"):
        schema["properties"] = edit(schema["properties"])
    if isinstance(schema.get("required"), list) and name in schema["required"]:
        schema["required"] = [key for key in schema["required"] if key != name]
        schema = {key: value for key, value in schema.items() if key != "required" or value}
    for key in schema.keys() & {"allOf", "anyOf", "oneOf"}:
        schema[key] = [_not_required(part, name, edit) if isinstance(part, dict) else part for part in schema[key]]
    return schema


def _well_typed(item: Json, fields: Mapping[str, type]) -> Json:
    kept: Json = {name: value for name, value in item.items() if name in fields and isinstance(value, fields[name])}
    if not all(isinstance(icon, dict) and isinstance(icon.get("src"), str) for icon in kept.get("icons", ())):
        del kept["icons"]
    return kept


def _fits_as_hint(name: str, value: Any) -> bool:
    return isinstance(value, bool if name.endswith("Hint") else str if name == "title" else object)


def _object_schema(schema: Any) -> Json | None:
    if not isinstance(schema, dict) or schema.get("type", "object") != "object" or not is_sound(schema):
        return None
    properties = object_in(schema, "properties")
    if any(isinstance(field, bool) for field in properties.values()):  # valid, but clients want objects here
        spelt_out: dict[bool, Json] = {True: {}, False: {"not": {}}}
        fields = {name: spelt_out[field] if isinstance(field, bool) else field for name, field in properties.items()}
        schema = schema | {"properties": fields}
    return {**schema, "type": "object"}


def _salvaged(schema: Json) -> Json:
    """Every property stays; one whose own schema is broken accepts anything."""
    shared = {key: schema[key] for key in _DEFINITIONS if key in schema}
    shared = shared if is_sound(shared) else {}
    properties = {}
    for name, field in object_in(schema, "properties").items():
        if isinstance(field, dict) and is_sound(shared | {"properties": {name: field}}):
            properties[name] = field
        else:
            properties[name] = _well_typed(field, {"description": str}) if isinstance(field, dict) else {}
    listed = schema.get("required")
    required = [name for name in properties if isinstance(listed, list) and name in listed]
    salvaged: Json = {"type": "object", "properties": properties, **({"required": required} if required else {})}
    if not properties or any(schema.get(key, False) is not False for key in _MORE_PROPERTIES):
        salvaged["additionalProperties"] = True  # the parts that are lost may have declared them
    return salvaged | shared
