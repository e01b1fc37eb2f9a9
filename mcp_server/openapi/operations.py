"""A document's operations, as fastmcp's provider converts them, each under a name of its own."""

import logging
import re
from collections import defaultdict
from logging.handlers import BufferingHandler
from sys import maxsize
from typing import Any

from pydantic import ValidationError

from mcp_server.messages import Json
from mcp_server.openapi.client import ApiClient
from mcp_server.openapi.document import MOST_NAMED, DocumentError, place_text
from mcp_server.openapi.faults import body_fault, path_fault
from mcp_server.openapi.operation import Operation
from mcp_server.openapi.paths import for_requests, operations_in
from mcp_server.server.sdk_adapter import import_fastmcp
from mcp_server.wording import some_of


def operations_of(document: Json, client: ApiClient, path_slashes: bool, warnings: list[str]) -> dict[str, Operation]:
    """By name. Raises DocumentError."""
    document = for_requests(document, warnings)
    expected = operations_in(document)
    if not expected:
        raise DocumentError("has no operation to serve. Check its `paths`")
    operations = _converted(document, client, path_slashes, warnings)
    made = set(map(str, operations))
    missing = [operation for operation in expected if operation not in made]
    if missing:
        warnings.append(f"these could not be converted, and are left out: {some_of(missing, MOST_NAMED)}")
    return _by_name(_sound(operations, warnings), warnings)


def _sound(operations: list[Operation], warnings: list[str]) -> list[Operation]:
    """Those whose requests go to the right address."""
    sound = []
    faulty = defaultdict(list)
    for operation in operations:
        fault = path_fault(operation.route)
        if fault:
            faulty[f"{fault}, and are left out"].append(str(operation))
            continue
        sound.append(operation)
        fault = body_fault(operation.route)
        if fault:
            faulty[fault].append(str(operation))
    warnings += [f"these {fault}: {some_of(names, MOST_NAMED)}" for fault, names in faulty.items()]
    return sound


def _converted(document: Json, client: ApiClient, path_slashes: bool, warnings: list[str]) -> list[Operation]:
    import_fastmcp()
    from fastmcp.server.providers.openapi import OpenAPIProvider

    made: list[tuple[Any, Any]] = []
    log = BufferingHandler(maxsize)  # the provider only logs what it skips, such as a parameter
    log.setLevel(logging.WARNING)
    logging.getLogger("fastmcp").addHandler(log)
    try:
        OpenAPIProvider(
            document,
            client,
            mcp_component_fn=lambda route, tool: made.append((route, tool)),
            forward_client_headers=False,
            allow_path_slashes=path_slashes,
        )
    except ValueError as error:
        raise DocumentError(f"is not valid{_flaw(error, document)}. Correct it") from None
    finally:
        logging.getLogger("fastmcp").removeHandler(log)
    skipped = list(dict.fromkeys(record.getMessage()[:200] for record in log.buffer))
    if skipped:
        warnings.append(f"parts of its document could not be read: {some_of(skipped, MOST_NAMED)}")
    return [Operation(route, tool, client) for route, tool in made]


def _flaw(error: ValueError, document: Json) -> str:
    """The deepest of pydantic's errors. The others say that the object around it is no `$ref` either."""
    if not isinstance(error.__cause__, ValidationError):
        return f": {str(error)[:200]}"
    flaws = [it for it in error.__cause__.errors() if it["loc"][-1] != "$ref"] or error.__cause__.errors()
    deepest = max(flaws, key=lambda flaw: len(_place_in(document, flaw["loc"])))
    place = _place_in(document, deepest["loc"])
    if deepest["type"] == "missing":
        return f" at {place_text(place)}: `{deepest['loc'][-1]}` is missing"
    return f" at {place_text(place)}: {deepest['msg'][:150]}"


def _place_in(value: Any, location: tuple[int | str, ...]) -> tuple[str, ...]:
    """Without the names of pydantic's models, which stand between the document's own keys."""
    place = []
    for step in location:
        is_key = isinstance(value, dict) and step in value
        if is_key or (isinstance(value, list) and isinstance(step, int)):
            value = value[step]
            place.append(str(step))
    return tuple(place)


def _by_name(operations: list[Operation], warnings: list[str]) -> dict[str, Operation]:
    """None keeps a name that several want. Which one did would go by their order, and a rule could then hit another."""
    wanting = defaultdict(list)
    for operation in operations:
        wanting[_slug(operation.route.operation_id or "") or _route_name(operation)].append(operation)
    named = {name: rivals[0] for name, rivals in wanting.items() if len(rivals) == 1}
    renamed = []
    for wanted, rivals in wanting.items():
        if len(rivals) == 1:
            continue
        for operation in sorted(rivals, key=str):
            name = stem = "_".join(dict.fromkeys([wanted, _route_name(operation)]))
            number = 1
            while name in named or name in wanting:
                number += 1
                name = f"{stem}_{number}"
            named[name] = operation
            renamed.append(f"{operation} is '{name}'")
    if renamed:
        warnings.append(f"some operations would have the same name, so {some_of(renamed, MOST_NAMED)}")
    return named


def _route_name(operation: Operation) -> str:
    return _slug(f"{operation.route.method.lower()} {operation.route.path}")


def _slug(text: str) -> str:
    return "_".join(re.findall(r"[A-Za-z0-9]+", text))
