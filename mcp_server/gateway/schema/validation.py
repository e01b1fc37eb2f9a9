"""Checking a value against the JSON Schema of another server's tool, in bounded time."""

import logging
import threading
import time
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

from mcp_server.gateway.results.json_values import has_few_parts
from mcp_server.gateway.schema.patterns import linear_engine
from mcp_server.gateway.schema.reader import Schema
from mcp_server.gateway.schema.rules import IN_TIME, NO_FORM, rules_of
from mcp_server.messages import Json, compact

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError, Validator

logger = logging.getLogger(__name__)
_SECONDS = 0.1
"""Of the processor, for a verdict. A usual call takes microseconds."""
_SECONDS_FOR_MORE_PROBLEMS = 0.005
_MOST_PROBLEMS, _LONGEST_PROBLEM = 3, 300
_MOST_PARTS_FOR_MORE_PROBLEMS = 10_000
_NO_FORM_FITS = "has no form that the schema allows here"


class _Clock(threading.local):
    """The time that this thread's check has left."""

    def allow(self, seconds: float) -> None:
        self.deadline = time.thread_time() + seconds
        self.ran_out = False


_clock = _Clock()


class _Ignored:
    """A keyword that any value fits."""

    def __init__(self, parent_schema: Json, value: Any, schema_path: list[str | int]) -> None:
        pass

    def validate(self, instance: Any) -> None:
        pass


class _InTime(_Ignored):
    """A keyword that any value fits until the clock has run out."""

    def validate(self, instance: Any) -> None:
        if _clock.ran_out or time.thread_time() > _clock.deadline:
            _clock.ran_out = True
            raise TimeoutError


class _NoForm:
    """A keyword that no value fits. Its error names what an object lacks for each alternative that it may mean."""

    def __init__(self, parent_schema: Json, value: Any, schema_path: list[str | int]) -> None:
        self._forms: list[Json] = value

    def validate(self, instance: Any) -> None:
        lacking = []
        if isinstance(instance, dict):
            meant = [form for form in self._forms if _has_tags(instance, form["tags"])]
            lacking = [[f"`{name[:80]}`" for name in form["needs"] if name not in instance] for form in meant]
        if not lacking or not all(lacking):
            raise ValueError(_NO_FORM_FITS)
        alternatives = dict.fromkeys(" and ".join(names) for names in lacking)
        raise ValueError(f"lacks {', or '.join(alternatives)}")


def _has_tags(instance: Json, tags: Json) -> bool:
    return all(instance[name] in choices for name, choices in tags.items() if name in instance)


class SchemaCheck:
    """The check of values against one schema. Where it reaches no verdict, a value counts as fitting."""

    def __init__(self, schema: Schema, name: str) -> None:
        """`name` is the tool's, for the log."""
        self._name = name
        self._validator = _compiled(schema)

    def problems(self, value: Any) -> str | None:
        """What is wrong with the value, and where; None if it fits."""
        if self._validator is not None:
            _clock.allow(_SECONDS)
            with suppress(ValueError):  # half a surrogate pair, which the validator cannot read
                fits = self._validator.is_valid(value)
                if not _clock.ran_out:
                    return None if fits else _explained(self._validator, value)
        logger.warning("A call of %s could not be checked, so that is left to its server.", self._name)
        return None


def is_sound(schema: Schema, *, any_dialect: bool = True) -> bool:
    """Whether it is a schema of any draft. Nothing is fetched. With `any_dialect`, its patterns need not compile."""
    import jsonschema_rs  # only a call, or a server that has just started, needs it

    skipped = ["unevaluatedProperties", "unevaluatedItems"]  # they walk every path through the schema
    if any_dialect:
        skipped.append("pattern")
    if any_dialect and "patternProperties" in compact(schema):
        skipped += ["patternProperties", "additionalProperties"]
    keywords: dict[str, Any] = dict.fromkeys(skipped, _Ignored)
    older = (jsonschema_rs.Draft202012Validator, jsonschema_rs.Draft7Validator, jsonschema_rs.Draft4Validator)
    for build in (jsonschema_rs.validator_for, *older):
        with suppress(ValueError, jsonschema_rs.ReferencingError):
            build(dict(schema), validate_formats=False, keywords=keywords, offline=True)
            return True
    return False


def _compiled(schema: Schema) -> "Validator | None":
    import jsonschema_rs

    try:
        rules = rules_of(schema)
        keywords: dict[str, Any] = {IN_TIME: _InTime, NO_FORM: _NoForm}
        return jsonschema_rs.Draft202012Validator(rules, keywords=keywords, pattern_options=linear_engine())
    except (ValueError, TypeError):  # a malformed part that its own draft does not look at
        return None


def _explained(validator: "Validator", value: Any) -> str:
    """Every error holds a copy of its value, and there may be millions, so a large value gets only its first."""
    import jsonschema_rs

    if has_few_parts(value, _MOST_PARTS_FOR_MORE_PROBLEMS, characters_too=True):
        _clock.allow(_SECONDS_FOR_MORE_PROBLEMS)
        errors = list(islice(validator.iter_errors(value), _MOST_PROBLEMS))
        if errors and not _clock.ran_out:
            return " ".join(dict.fromkeys(map(_problem, errors)))
    _clock.allow(_SECONDS)
    try:
        validator.validate(value)
    except jsonschema_rs.ValidationError as error:
        if not _clock.ran_out:
            return _problem(error)
    return "The arguments do not fit the schema."


def _problem(error: "ValidationError") -> str:
    message = error.message
    if error.kind.name == "falseSchema":
        message = f"{compact(error.instance)} {_NO_FORM_FITS}"
    elif error.kind.name == NO_FORM:
        message = f"{compact(error.instance)} {message}"
    if len(message) > _LONGEST_PROBLEM:  # it begins with the value and ends with the rule
        message = f"{message[: _LONGEST_PROBLEM // 3]} ... {message[-_LONGEST_PROBLEM // 2 :]}"
    path = ".".join(map(str, error.instance_path))
    return f"`{path[:80]}`: {message}." if path else f"{message}."
