"""How a tool is called, as errors, `list` and `ariel explain` show it: a typed signature, and example arguments."""

import re
from typing import Any

from mcp_server.gateway.schema import reader
from mcp_server.gateway.schema.reader import Schema, Shape, Shapes
from mcp_server.messages import Json, compact

_DEEPEST_OBJECT, _DEEPEST_LIST = 2, 4
_MOST_INNER_PARTS = 400
_MOST_CHOICES = 24
_PLACEHOLDERS: dict[str, Any] = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}


def signature(schema: Schema) -> str:
    """For example `query: string (required), limit: integer=10, layer: user|agent=user`."""
    return _Signature().fields(Shapes(schema).top, 0)


def example(schema: Schema) -> Json:
    """Arguments of the right shape: a placeholder for each required one."""
    objects = [shape for shape in Shapes(schema).top if shape.fields]
    fields, required = reader.members(objects[:1])
    return {name: _placeholder(name, field) for name, field in fields.items() if name in required}


class _Signature:
    """Writes one signature. It has every parameter, and what lies inside them while there is room."""

    def __init__(self) -> None:
        self._room = _MOST_INNER_PARTS

    def fields(self, shapes: list[Shape], objects: int) -> str:
        """`objects` is how many enclose these fields."""
        fields, required = reader.members(shapes)
        written = []
        for name, field in fields.items():
            text = f"{name}: {self._type(field, objects, 0)}"
            default = _default(field)
            if name in required:
                text += " (required)"
            elif default not in (None, "", [], {}):
                text += f"={_word(default)}"
            written.append(text)
        return ", ".join(written)

    def _type(self, shapes: list[Shape], objects: int, lists: int) -> str:
        if reader.allows_any_value(shapes):
            return "any"
        names = [name for shape in shapes for name in self._alternatives(shape, objects, lists)]
        return "|".join(dict.fromkeys(names)) or "any"

    def _alternatives(self, shape: Shape, objects: int, lists: int) -> list[str]:
        words = [_word(choice) for choice in shape.choices if choice not in ("", None)]
        if len(words) > _MOST_CHOICES:
            return [*words[:_MOST_CHOICES], "..."]
        return words or [self._named(name, shape, objects, lists) for name in shape.type_names if name != "null"]

    def _named(self, name: str, shape: Shape, objects: int, lists: int) -> str:
        if self._room <= 0:
            return name
        if name == "object" and shape.fields and objects < _DEEPEST_OBJECT:
            self._room -= len(shape.fields)
            return f"{{{self.fields([shape], objects + 1)}}}"
        if name != "array" or lists == _DEEPEST_LIST:
            return name
        self._room -= 1
        item = self._type(reader.items([shape]), objects, lists + 1)
        if "|" in item and not (item.startswith("{") and item.endswith("}")):
            item = f"({item})"
        return f"{item}[]"


def _default(shapes: list[Shape]) -> Any:
    """The one that is written at the field itself."""
    if not shapes or not shapes[0].parts:
        return None
    return shapes[0].parts[0].get("default")


def _placeholder(name: str, shapes: list[Shape]) -> Any:
    if not shapes:
        return f"<{name}>"
    if shapes[0].choices:
        return shapes[0].choices[0]
    return _PLACEHOLDERS.get(shapes[0].type_names[0], f"<{name}>")


def _word(value: Any) -> str:
    """Text goes bare, unless it would read as a number or a boolean."""
    if isinstance(value, str) and not re.fullmatch(r"-?[\d.]+|true|false", value):
        return value
    return compact(value)
