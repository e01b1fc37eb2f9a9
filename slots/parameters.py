"""Parameter types of the built-in tools, and the lean schema and strict validator that each signature gives."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from inspect import Parameter
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, create_model

from slots.errors import ArgumentError
from slots.options import Options
from tiers import nearest

_LARGEST_INTEGER = 2**53
_LONGEST_SPAN = 10**8
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", dict: "object", list: "array"}
_PROBLEMS_SHOWN = 5


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


@dataclass(frozen=True)
class Choices:
    """Marks a string whose choices depend on the operator's options. The tool checks the value itself."""

    of: Callable[[Options], Iterable[str]]


Layer = Literal["user", "agent"]
Text = Annotated[str, AfterValidator(_not_blank)]
Share = Annotated[float, Field(ge=0, le=1)]
Id = Annotated[int, Field(ge=0, le=_LARGEST_INTEGER)]
Count = Annotated[int, Field(ge=0, le=_LONGEST_SPAN)]
Positive = Annotated[int, Field(ge=1, le=_LONGEST_SPAN)]
Result = dict[str, Any]


def need(**given: object) -> None:
    """Refuse a call whose action lacks one of these arguments."""
    missing = [name for name, value in given.items() if not (value.strip() if isinstance(value, str) else value)]
    if missing:
        raise ArgumentError(f"This action needs {' and '.join(f'`{name}`' for name in missing)}.")


def schema_of(parameters: Iterable[Parameter], options: Options) -> dict[str, Any]:
    """The input schema. Titles, null unions, ranges and empty defaults are left out: they cost more than they tell."""
    properties, required = {}, []
    for parameter in parameters:
        properties[parameter.name] = _property(parameter.annotation, options)
        if parameter.default is Parameter.empty:
            required.append(parameter.name)
        elif parameter.default:
            properties[parameter.name]["default"] = parameter.default
    return {"type": "object", "properties": properties, **({"required": required} if required else {})}


def _property(annotation: Any, options: Options) -> dict[str, Any]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        choices = [list(mark.of(options)) for mark in arguments[1:] if isinstance(mark, Choices)]
        return _property(arguments[0], options) | ({"enum": choices[0]} if choices else {})
    if origin in (Union, UnionType):
        return _property(next(option for option in arguments if option is not NoneType), options)
    if origin is Literal:
        return {"type": "string", "enum": list(arguments)}
    if origin is list:
        return {"type": "array", "items": _property(arguments[0], options)}
    return {"type": _JSON_TYPES[origin or annotation]}


def model_of(name: str, parameters: Iterable[Parameter]) -> type[BaseModel]:
    fields: dict[str, Any] = {
        parameter.name: (parameter.annotation, ... if parameter.default is Parameter.empty else parameter.default)
        for parameter in parameters
    }
    return create_model(name, __config__=ConfigDict(strict=True, extra="forbid", allow_inf_nan=False), **fields)


def validated(model: type[BaseModel], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments with defaults filled in. `null` means omitted, and 5.0 is an integer as in JSON Schema."""
    known = model.model_fields
    given = {name: _whole(value) for name, value in arguments.items() if value is not None or name not in known}
    try:
        return dict(model.model_validate(given).__dict__)
    except ValidationError as error:
        problems = [_problem(problem, known) for problem in error.errors(include_url=False)[:_PROBLEMS_SHOWN]]
        raise ArgumentError(" ".join(problems)) from None


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < _LARGEST_INTEGER else value


def _problem(problem: Mapping[str, Any], known: Iterable[str]) -> str:
    field = ".".join(map(str, problem["loc"]))[:80]
    if problem["type"] == "missing":
        return f"`{field}` is required."
    if problem["type"] == "extra_forbidden":
        return f"`{field}` is not a parameter.{nearest(field, known)}"
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ").replace("dictionary", "object")
    return f"`{field}` {message}."
