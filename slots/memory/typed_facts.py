"""Typed facts: their schemas, and checking fields against one."""

from collections.abc import Mapping
from typing import Any

from slots.errors import ArgumentError
from slots.options import FactSchema, Options
from tiers import nearest

_BUILT_IN = {
    "decision": FactSchema(("decision",), ("rationale", "alternatives")),
    "error_pattern": FactSchema(("error",), ("cause", "fix", "symptom")),
    "relationship": FactSchema(("name",), ("relation", "notes")),
}


def schemas(options: Options) -> dict[str, FactSchema]:
    return _BUILT_IN | dict(options.schemas)


def checked_fields(options: Options, type_name: str, given: Mapping[str, Any]) -> dict[str, str | list[str]]:
    """The fields in the schema's order, the one that names the fact first."""
    known = schemas(options)
    if type_name not in known:
        raise ArgumentError(f"`type_name` should be one of: {', '.join(known)}.")
    schema = known[type_name]
    names = (*schema.required, *schema.optional)
    listed = (f"{name} (required)" if name in schema.required else name for name in names)
    usage = f"'{type_name}' takes {', '.join(listed)}."
    for name, value in given.items():
        if name not in names:
            raise ArgumentError(f"`fields.{name[:80]}` is not a field.{nearest(name, names)} {usage}")
        is_list = isinstance(value, list) and name != names[0] and all(isinstance(item, str) for item in value)
        if not (isinstance(value, str | None) or is_list):
            shape = "text" if name == names[0] else "text or a list of texts"
            raise ArgumentError(f"`fields.{name}` should be {shape}.")
    fields = {name: value for name in names if (value := given.get(name)) and str(value).strip()}
    if absent := [name for name in schema.required if name not in fields]:
        raise ArgumentError(f"`fields.{absent[0]}` is required. {usage}")
    return fields
