"""Setting values in a config's text, JSON or TOML, and proving that nothing else changed."""

import copy
import re
import tomllib
from collections import Counter
from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from mcp_server.cli.config_edit import jsonc
from mcp_server.cli.config_edit.safe_write import EditError
from mcp_server.messages import Json

Changes = Mapping[tuple[str, ...], Any]
"""New values by their path of keys. None removes a key, in TOML only."""
_TOML_TOKEN = re.compile(
    r"""(?P<comment>#.*)|"{3}(?:\\[\s\S]|[^\\])*?"{3,5}|'{3}[\s\S]*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'"""
)


def parsed(text: str, *, toml: bool) -> Json:
    try:
        document = tomllib.loads(text) if toml else {} if jsonc.is_blank(text) else jsonc.loads(text)
    except (ValueError, RecursionError) as error:
        cause = str(error).replace("<string>:", "line ")
        raise EditError(f"it is not valid {'TOML' if toml else 'JSON'} ({cause})") from None
    if not isinstance(document, dict):
        raise EditError("it does not hold an object")
    return document


def merged(text: str, changes: Changes, *, toml: bool) -> str:
    before = parsed(text, toml=toml)
    expected = copy.deepcopy(before)
    for path, value in changes.items():
        _put(expected, path, value)
    if expected == before:
        return text
    try:
        changed = _in_toml(text, changes) if toml else _in_json(text, changes)
        sound = parsed(changed, toml=toml) == expected and not _comments(text, toml) - _comments(changed, toml)
    except (EditError, TOMLKitError, ValueError):
        sound = False
    if not sound:
        raise EditError("the change would not keep all of its content and comments")
    return changed


def as_toml(changes: Changes) -> str:
    return _in_toml("", changes)


def _put(document: Json, path: tuple[str, ...], value: Any) -> None:
    for name in path[:-1]:
        if document.get(name) is None:
            document[name] = {}
        document = document[name]
        if not isinstance(document, dict):
            raise EditError(f"its `{name}` does not hold entries by name")
    if value is None:
        del document[path[-1]]
    else:
        document[path[-1]] = copy.deepcopy(value)


def _in_json(text: str, changes: Changes) -> str:
    if jsonc.is_blank(text):
        text = f"{text.rstrip()}\n{{}}\n".lstrip()
    for path, value in changes.items():
        text = jsonc.with_value(text, path, value)
    return text


def _in_toml(text: str, changes: Changes) -> str:
    """A new table goes at the end of the text, where it parts no comment from its table. tomlkit does the rest."""
    for path, value in changes.items():
        if isinstance(value, dict) and _is_toml(longer := _with_table(text, path, value)):
            text = longer
            continue
        document = tomlkit.parse(text)
        table: Any = document
        for name in path[:-1]:
            table = table.setdefault(name, {})
        if value is None:
            del table[path[-1]]
        else:
            table[path[-1]] = _inline(value)
        text = tomlkit.dumps(document)
    return text


def _with_table(text: str, path: tuple[str, ...], value: Json) -> str:
    header = ".".join(tomlkit.key(name).as_string() for name in path)
    body = tomlkit.dumps({key: _inline(item) for key, item in value.items()})
    gap = "" if not text or text.endswith("\n\n") else "\n" if text.endswith("\n") else "\n\n"
    return f"{text}{gap}[{header}]\n{body}"


def _is_toml(text: str) -> bool:
    try:
        tomllib.loads(text)
    except ValueError:
        return False
    return True


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table


def _comments(text: str, toml: bool) -> Counter[str]:
    pattern = _TOML_TOKEN if toml else jsonc.TOKEN
    return Counter(token["comment"].rstrip() for token in pattern.finditer(text) if token["comment"])
