"""The operations for which the provider would make no request, or another than the document describes."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastmcp.utilities.openapi import HTTPRoute

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


def path_fault(route: "HTTPRoute") -> str | None:
    """Why it is left out. It follows the word "these"."""
    declared = {parameter.name for parameter in route.parameters if parameter.location == "path"}
    if not declared.issuperset(_PLACEHOLDER.findall(route.path)):
        return "declare no parameter for a part of their path"
    if ".." in route.path.split("/"):
        return "have `..` in their path, which could leave its `url`"
    if "?" in route.path and any(parameter.location == "query" for parameter in route.parameters):
        return "have a query in their path, which their query parameters would replace"
    return None


def body_fault(route: "HTTPRoute") -> str | None:
    """What is wrong with its body. It is still served, since a call may need none. It follows the word "these"."""
    if not route.request_body:
        return None
    if not route.request_body.content_schema:
        return "have no schema for their body, so none is sent"
    kind, schema = next(iter(route.request_body.content_schema.items()))
    fields = schema.get("properties", {})
    if kind.startswith("multipart/form-data") and any(map(_is_file, fields.values())):
        return "take a file, which is sent as a plain field with no file name"
    is_structured = bool(fields) or schema.get("type") in ("object", "array")
    if is_structured and not any(map(_is_json_or_form, route.request_body.content_schema)):
        return "take neither JSON nor a form, but are sent JSON"
    return None


def _is_json_or_form(kind: str) -> bool:
    return "json" in kind or "form" in kind or kind.endswith("/*")


def _is_file(schema: object) -> bool:
    if not isinstance(schema, dict):
        return False
    if schema.get("format") == "binary" or schema.get("contentMediaType") == "application/octet-stream":
        return True
    return any(map(_is_file, [schema.get("items"), *schema.get("anyOf", ())]))
