"""The part of a document that requests are made from. A flaw in any other part then costs no operation."""

from typing import Any
from urllib.parse import unquote

from mcp_server.messages import Json, object_in
from mcp_server.openapi.document import MOST_NAMED, DocumentError
from mcp_server.wording import some_of

METHODS = ("get", "put", "post", "delete", "options", "head", "patch")
"""Not TRACE, whose answer would show the model the credentials."""
_PATH_FIELDS = ("$ref", "summary", "description", "servers", "parameters")
_OPERATION_FIELDS = ("summary", "description", "parameters", "requestBody")
_COMPONENTS = ("schemas", "parameters", "requestBodies")


def for_requests(document: Json, warnings: list[str]) -> Json:
    """Raises DocumentError."""
    paths: Json = {}
    unserved, elsewhere = [], []
    for path, given in object_in(document, "paths").items():
        if path.startswith("x-"):
            continue
        item = _path_item(document, path, given)
        paths[path] = {"parameters": item.get("parameters")}
        for key, value in item.items():
            if key in METHODS and isinstance(value, dict):
                paths[path][key] = _operation(value)
                if value.get("servers") or item.get("servers"):
                    elsewhere.append(f"{key.upper()} {path}")
            elif key not in _PATH_FIELDS and not key.startswith("x-"):
                unserved.append(f"`{key}` of {path}")
    if unserved:
        served = f"only operations under {', '.join(METHODS)} are served"
        warnings.append(f"{served}, so these are left out: {some_of(unserved, MOST_NAMED)}")
    if elsewhere:
        warnings.append(f"these name `servers` of their own, but go to its `url`: {some_of(elsewhere, MOST_NAMED)}")
    components = object_in(document, "components")
    return {
        "openapi": "3.0.3" if str(document["openapi"]).startswith("3.0") else "3.1.0",
        "info": {"title": "", "version": ""},
        "paths": paths,
        "components": {key: components[key] for key in _COMPONENTS if key in components},
    }


def operations_in(document: Json) -> list[str]:
    """Each as `GET /pets`."""
    return [f"{key.upper()} {path}" for path, item in document["paths"].items() for key in item if key in METHODS]


def _operation(given: Json) -> Json:
    """Without responses, a tool has no output schema, so an answer that differs from the document is delivered."""
    operation = {key: given[key] for key in _OPERATION_FIELDS if key in given}
    tags = given.get("tags")
    if isinstance(tags, list):
        tags = [str(tag) if isinstance(tag, int | float) else tag for tag in tags]  # YAML reads `2024` as a number
    return operation | {"operationId": str(given.get("operationId") or ""), "tags": tags, "responses": {}}


def _path_item(document: Json, path: str, item: Any) -> Json:
    """The provider would pass over a path that is a `$ref`."""
    followed = []
    while isinstance(item, dict) and "$ref" in item:
        reference = str(item["$ref"])
        target = _target_of(document, reference)
        if not target or reference in followed:
            raise DocumentError(f"has a `$ref` for the path {path} that leads to no path item. Correct it")
        followed.append(reference)
        item = target | {key: value for key, value in item.items() if key != "$ref"}
    if not isinstance(item, dict | None):
        raise DocumentError(f"has no object for the path {path}. Correct it")
    return item or {}


def _target_of(document: Json, reference: str) -> Json:
    target = document
    for step in unquote(reference).split("/")[1:]:
        target = object_in(target, step.replace("~1", "/").replace("~0", "~"))
    return target
