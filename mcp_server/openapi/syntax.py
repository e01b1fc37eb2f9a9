"""Parsing an OpenAPI document's text, as JSON or as the YAML 1.2 that the specification asks for."""

import json
import re
from collections import Counter
from typing import Any

import yaml

from mcp_server.messages import Json

_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?(\.[0-9]+|(0|[1-9][0-9]*)(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}
"""Any other scalar is text, such as `no`, `on`, `12:30` and `2024-01-31`."""


def parse(text: str) -> tuple[Any, list[str]]:
    """The value, and the keys that an object gives twice. Raises ValueError, with the line, or RecursionError."""
    try:
        return _parse_json(text)
    except json.JSONDecodeError as error:
        json_problem = f"is not valid JSON: {error.msg} (line {error.lineno}, column {error.colno})"
    try:
        return _parse_yaml(text)
    except yaml.YAMLError as error:
        if text.lstrip().startswith(("{", "/")):
            raise ValueError(json_problem) from None
        mark = getattr(error, "problem_mark", None)
        if mark is None:
            raise ValueError("is not valid YAML: it holds a control character") from None
        found = text.split("\n")[mark.line : mark.line + 1]
        character = "".join(found)[mark.column : mark.column + 1]
        problem = error.problem.replace("found character", f"found the character {character!r}")
        raise ValueError(f"is not valid YAML: {problem} (line {mark.line + 1})") from None


def _repeated(keys: list[str]) -> list[str]:
    return [key for key, count in Counter(keys).items() if count > 1]


def _parse_json(text: str) -> tuple[Any, list[str]]:
    repeated: list[str] = []

    def make_object(pairs: list[tuple[str, Any]]) -> Json:
        made = dict(pairs)
        if len(made) < len(pairs):
            repeated.extend(_repeated([key for key, _ in pairs]))
        return made

    return json.loads(text, object_pairs_hook=make_object, strict=False), repeated


def _parse_yaml(text: str) -> tuple[Any, list[str]]:
    """With PyYAML's parser in C. The pure Python that reads config files would take minutes for a large API."""
    repeated: list[str] = []

    class Loader(yaml.CSafeLoader):  # type: ignore[misc]
        yaml_implicit_resolvers: Json = {}  # noqa: RUF012

        def construct_mapping(self, node: Any, deep: bool = False) -> Json:
            """Keys are text as written, so that `200:` is the same as `"200":`."""
            for key, _ in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise yaml.MarkedYAMLError(problem="a key is not text", problem_mark=key.start_mark)
            repeated.extend(_repeated([key.value for key, _ in node.value]))
            self.flatten_mapping(node)
            return {key.value: self.construct_object(value, deep) for key, value in node.value}

    for kind, pattern in _SCALARS.items():
        Loader.add_implicit_resolver(f"tag:yaml.org,2002:{kind}", re.compile(f"(?:{pattern})$"), None)
    return yaml.load(text, Loader), repeated
