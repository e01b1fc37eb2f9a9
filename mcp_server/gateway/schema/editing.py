"""A tool's schema once Ariel takes care of one of its arguments."""

from collections.abc import Callable

from mcp_server.messages import Json, object_in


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
