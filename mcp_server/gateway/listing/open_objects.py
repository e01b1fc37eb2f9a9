"""How Ariel's own tools list an object that may have any keys, such as a dispatcher's `args`.

OpenAI's strict mode closes such an object, and Gemini's `Schema` cannot express one. JSON text survives both.
"""

from collections.abc import Mapping
from typing import Any

from mcp_server.messages import Json

OBJECT_OR_TEXT: Json = {
    "anyOf": [{"type": "object", "additionalProperties": True}, {"type": "string"}, {"type": "null"}]
}
"""Each part is needed, in this order. Gemini refuses a list in `type`. LangChain makes an object valid for strict mode
only if it has `additionalProperties`, and for Gemini it reduces a union with null to its last other type."""


def with_json_text(schema: Mapping[str, Any]) -> Mapping[str, Any]:
    """The schema with text allowed for each open object. The repair of a call decodes that text."""
    properties = schema.get("properties", {})
    widened = {name: OBJECT_OR_TEXT for name, parameter in properties.items() if parameter == {"type": "object"}}
    if not widened:
        return schema
    return {**schema, "properties": properties | widened}
