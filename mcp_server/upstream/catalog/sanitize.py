"""Making a server's definitions harmless. A strict client refuses a whole list for one malformed item."""

from collections.abc import Mapping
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
    schema = tool.get("inputSchema") or {}
    if isinstance(schema, dict) and schema.get("type", "object") == "object" and is_sound(schema):
        sound["inputSchema"] = _for_clients(schema)
    else:
        warnings.append(f"the schema of '{tool['name'][:80]}' is broken, so only its sound parts are shown and checked")
        sound["inputSchema"] = _salvaged(object_in(tool, "inputSchema"))
    output = object_in(tool, "outputSchema")
    if output.get("type") == "object" and is_sound(output, any_dialect=False):  # a client compiles this one
        sound["outputSchema"] = _for_clients(output)
    return {name: sound[name] for name in (*tool, "inputSchema") if name in sound}


def sanitize_item(item: Json, key: str) -> Json:
    """A prompt, resource or template, identified by `key`."""
    sound = {key: item[key], "name": item[key]} | _well_typed(item, _ITEM_FIELDS)
    if "arguments" in sound:
        named = (part for part in sound["arguments"] if isinstance(part, dict) and isinstance(part.get("name"), str))
        sound["arguments"] = [_well_typed(argument, _ARGUMENT_FIELDS) for argument in named]
    return sound


def _well_typed(item: Json, fields: Mapping[str, type]) -> Json:
    kept: Json = {name: value for name, value in item.items() if name in fields and isinstance(value, fields[name])}
    if not all(isinstance(icon, dict) and isinstance(icon.get("src"), str) for icon in kept.get("icons", ())):
        del kept["icons"]
    return kept


def _fits_as_hint(name: str, value: Any) -> bool:
    return isinstance(value, bool if name.endswith("Hint") else str if name == "title" else object)


def _for_clients(schema: Json) -> Json:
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
