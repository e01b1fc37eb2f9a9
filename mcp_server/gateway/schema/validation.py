"""Checking arguments against the JSON Schema of another server's tool."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

from mcp_server.gateway.schema import reader
from mcp_server.messages import Json
from slots.errors import ArgumentError

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError, Validator

_MOST_PROBLEMS, _LONGEST_PROBLEM = 3, 300


class SchemaCheck:
    """The check of one tool's arguments."""

    def __init__(self, schema: Mapping[str, Any]) -> None:
        self._validator = _compiled(reader.with_declared_nulls(schema))

    def check(self, arguments: Json) -> None:
        """Raises ArgumentError."""
        if self._validator is not None and not self._validator.is_valid(arguments):
            errors = islice(self._validator.iter_errors(arguments), _MOST_PROBLEMS)
            raise ArgumentError(" ".join(map(_problem, errors)))


def is_sound(schema: Mapping[str, Any]) -> bool:
    """Whether it is a schema of any draft."""
    return _compiled(schema) is not None


def _compiled(schema: Mapping[str, Any]) -> "Validator | None":
    """A validator in the draft that the schema names, else in the newest that accepts it. Nothing is fetched."""
    import jsonschema_rs  # only a call, or a server that has just started, needs it

    older = (jsonschema_rs.Draft202012Validator, jsonschema_rs.Draft7Validator, jsonschema_rs.Draft4Validator)
    for build in (jsonschema_rs.validator_for, *older):
        with suppress(ValueError, jsonschema_rs.ReferencingError):
            return build(dict(schema), validate_formats=False, offline=True)
    return None


def _problem(error: "ValidationError") -> str:
    message = error.message
    if len(message) > _LONGEST_PROBLEM:  # it begins with the value and ends with the rule
        message = f"{message[: _LONGEST_PROBLEM // 3]} ... {message[-_LONGEST_PROBLEM // 2 :]}"
    path = ".".join(map(str, error.instance_path))
    return f"`{path[:80]}`: {message}." if path else f"{message}."
