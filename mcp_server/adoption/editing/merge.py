"""Changing values in a config's text, and proving that nothing else changed."""

import copy
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from tomlkit.exceptions import TOMLKitError

from mcp_server.adoption.editing import jsonc, toml_text
from mcp_server.adoption.editing.safe_write import EditError
from mcp_server.clients.model import Syntax
from mcp_server.messages import Json

KeyPath = tuple[str, ...]
Changes = Mapping[KeyPath, Any]
"""New values by their path of keys. None removes a key, with the comments inside its value."""
_TEXT_ITEM = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^']|'')*'|[^\s,\]]+""")


@dataclass(frozen=True)
class Verbatim:
    """A value to write as it once was written, with its comments, where the text allows that."""

    value: Any
    source: str | None


class _Editor(Protocol):
    def loads(self, text: str, /) -> Any: ...
    def comments(self, text: str) -> list[str]: ...
    def with_value(self, text: str, path: Sequence[str], value: Any) -> str: ...
    def without(self, text: str, path: Sequence[str]) -> str: ...
    def source_of(self, text: str, path: Sequence[str]) -> str | None: ...
    def item_starts(self, text: str, path: Sequence[str]) -> Iterator[list[int]]: ...
    def with_source(self, text: str, path: Sequence[str], source: str) -> str: ...


def parsed(text: str, syntax: Syntax) -> Json:
    try:
        document = _editor(syntax).loads(text)
    except (ValueError, RecursionError) as error:
        raise EditError(f"it is not valid {syntax.upper()} ({str(error).replace('<string>:', 'line ')})") from None
    if not isinstance(document, dict):
        raise EditError("it does not hold an object")
    return document


def value_at(document: Any, path: Sequence[str]) -> Any:
    for name in path:
        if not isinstance(document, dict):
            return None
        document = document.get(name)
    return document


def verbatim(text: str, path: KeyPath, value: Any, syntax: Syntax) -> Verbatim:
    return Verbatim(value, _editor(syntax).source_of(text, path))


def merged(text: str, changes: Changes, syntax: Syntax) -> str:
    document = parsed(text, syntax)
    for path, change in changes.items():
        value = change.value if isinstance(change, Verbatim) else change
        if _differs(document, path, value):
            _put(document, path, value)
            text = _changed(text, path, change, document, syntax)
    return text


def is_made(document: Json, changes: Changes) -> bool:
    return not any(_differs(document, path, value) for path, value in changes.items())


def _differs(document: Json, path: KeyPath, value: Any) -> bool:
    if value is not None:
        return bool(value_at(document, path) != value)
    parent = value_at(document, path[:-1])
    return isinstance(parent, dict) and path[-1] in parent


def _changed(text: str, path: KeyPath, change: Any, expected: Json, syntax: Syntax) -> str:
    editor = _editor(syntax)
    attempts: list[Callable[[], str]]
    if isinstance(change, Verbatim):
        attempts = [
            lambda: editor.with_source(text, path, change.source or ""),
            lambda: editor.with_value(text, path, change.value),
        ]
    elif change is None:
        attempts = [lambda: editor.without(text, path)]
    else:
        attempts = [*_splices(text, path, change, syntax), lambda: editor.with_value(text, path, change)]
        attempts += _item_by_item(text, path, change, syntax)
    for attempt in attempts:
        try:
            changed = attempt()
            same = _pruned(parsed(changed, syntax), path) == _pruned(expected, path)
        except (EditError, TOMLKitError, ValueError):
            continue
        kept = [changed]
        if change is None:  # the comments inside a removed value go with it
            kept.append(editor.source_of(text, path) or "")
        if same and not _comments(editor, text) - _comments(editor, *kept):
            return changed
    raise EditError("the change would not keep all of its content and comments")


def _splices(text: str, path: KeyPath, new: Any, syntax: Syntax) -> Iterator[Callable[[], str]]:
    """For a list that keeps its end: ways to change only its first items, so that its layout and comments stay."""
    old = value_at(parsed(text, syntax), path)
    if not isinstance(old, list) or not isinstance(new, list):
        return
    kept = 0
    while kept < min(len(old), len(new)) and old[-1 - kept] == new[-1 - kept]:
        kept += 1
    if kept and all(isinstance(item, str) for item in new[:-kept]):
        for starts in _editor(syntax).item_starts(text, path):
            if len(starts) == len(old):
                yield partial(_spliced, text, starts[0], starts[-kept], new[:-kept])


def _item_by_item(text: str, path: KeyPath, new: Any, syntax: Syntax) -> Iterator[Callable[[], str]]:
    """For a list with comments between its items: ways to change those in place, counted from its end."""
    old = value_at(parsed(text, syntax), path) if isinstance(new, list) and new else None
    if old and isinstance(old, list):
        for starts in _editor(syntax).item_starts(text, path):
            if len(starts) == len(old):
                yield partial(_with_items, text, starts, old, new)


def _with_items(text: str, starts: list[int], old: list[Any], new: list[Any]) -> str:
    kept = min(len(old), len(new))
    for start, before, after in reversed(list(zip(starts[-kept:], old[-kept:], new[-kept:], strict=True))):
        written = _TEXT_ITEM.match(text, start)
        if before != after and written:
            text = text[:start] + json.dumps(after, ensure_ascii=False) + text[written.end() :]
    return _spliced(text, starts[0], starts[-kept], new[:-kept])


def _spliced(text: str, first: int, first_kept: int, items: list[str]) -> str:
    """A JSON string is also one in TOML and in YAML."""
    margin = text[text.rfind("\n", 0, first) + 1 : first]
    separator = ", "
    if not margin.strip():
        separator = f",\n{margin}"
    elif margin.strip() == "-":
        separator = f"\n{margin}"
    written = "".join(json.dumps(item, ensure_ascii=False) + separator for item in items)
    return text[:first] + written + text[first_kept:]


def _editor(syntax: Syntax) -> _Editor:
    if syntax == "yaml":
        from mcp_server.adoption.editing import yaml_text

        return yaml_text
    return toml_text if syntax == "toml" else jsonc


def _put(document: Json, path: KeyPath, value: Any) -> None:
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


def _pruned(document: Any, path: KeyPath) -> Any:
    """Without empty tables above a path: in TOML and YAML a table vanishes with its last member."""
    if len(path) < 2 or not isinstance(document, dict):
        return document
    inner = _pruned(document.get(path[0]), path[1:])
    pruned = {key: value for key, value in document.items() if key != path[0]}
    if inner:
        pruned[path[0]] = inner
    return pruned


def _comments(editor: _Editor, *texts: str) -> Counter[str]:
    return Counter(comment.rstrip() for text in texts for comment in editor.comments(text))
