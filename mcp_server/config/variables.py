"""Variable references in a server's entry: `${NAME}`, `${NAME:-default}` and the spellings of other clients."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from slots.textfile import read_text

_REFERENCE = re.compile(r"\$\$\{|\$\{(?P<name>[^{}]+?)(?::-(?P<default>(?:[^{}]|\{[^{}]*\})*))?\}")
_PLACES = {
    "userHome": lambda: str(Path.home()),
    "workspaceFolder": lambda: str(Path.cwd()),
    "workspaceFolderBasename": lambda: Path.cwd().name,
    "pathSeparator": lambda: os.sep,
    "/": lambda: os.sep,
}


class EntryError(Exception):
    """An entry that cannot be used. It stops that server only."""


class Variables:
    def __init__(self, values: Mapping[str, str], folder: Path) -> None:
        self._values, self._folder = values, folder
        self.used: list[str] = []
        """Every value that was filled in. Any of them may be a secret."""

    def expand(self, text: str) -> str:
        return _REFERENCE.sub(self._replacement, text)

    def _replacement(self, reference: re.Match[str]) -> str:
        name, default = reference["name"], reference["default"]
        if name is None:
            return "${"
        if name in _PLACES:
            return _PLACES[name]()
        value = self._file(name.removeprefix("file:")) if name.startswith("file:") else self._values.get(_source(name))
        if not value and default is not None:
            return self.expand(default)
        if value is None:
            purpose = f", which stands in for ${{{name}}}," if name.startswith("input:") else ""
            raise EntryError(f"the variable {_source(name)}{purpose} is not set. Set it in Ariel's environment")
        self.used.append(value)
        return value

    def _file(self, name: str) -> str:
        try:
            return read_text(self._folder / Path(name).expanduser()).strip()
        except (OSError, ValueError, RuntimeError):
            raise EntryError(f"the file of ${{file:{name}}} cannot be read. Check the path") from None


def variables_of(entry: Mapping[str, Any]) -> list[str]:
    """The environment variables that an entry reads."""
    names = (reference["name"] for text in _texts(entry) for reference in _REFERENCE.finditer(text))
    referenced = [_source(name) for name in names if name and name not in _PLACES and not name.startswith("file:")]
    return list(dict.fromkeys([*referenced, *_texts(entry.get("pass_env"))]))


def _source(name: str) -> str:
    """The variable behind a reference. No one can be asked for a VS Code input, so a variable of its name answers."""
    if name.startswith("input:"):
        return re.sub(r"\W", "_", name.removeprefix("input:")).upper()
    return name.removeprefix("env:")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
