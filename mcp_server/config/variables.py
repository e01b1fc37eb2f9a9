"""Variable references in a server's entry: `${NAME}`, `${NAME:-default}` and the spellings of other clients."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mcp_server.config.environment import Environment
from mcp_server.messages import map_texts
from slots.common.textfile import read_text

_REFERENCE = re.compile(r"\$\$\{|\$\{(?P<name>[^{}]+?)(?::-(?P<default>(?:[^{}]|\{[^{}]*\})*))?\}")
_PLACES = ("userHome", "workspaceFolder", "workspaceFolderBasename", "pathSeparator", "/")
_OWNER = "owner"
# Where file names ignore case, `Ada` and `ada` must still differ.
_ESCAPED_IN_OWNER = re.compile(
    r"^[.-]|\.\Z|" + ("[^a-z0-9_.-]" if sys.platform in ("darwin", "win32") else "[^A-Za-z0-9_.-]")
)


class EntryError(Exception):
    """An entry that cannot be used. It stops that server only."""


class Variables:
    """Fills in the references of one entry, and remembers the values."""

    def __init__(
        self, values: Mapping[str, str], environment: Environment, folder: Path, workspace: Path, owner: str | None
    ) -> None:
        """`${file:...}` starts at `folder`."""
        self._values, self._environment, self._folder = values, environment, folder
        places = (str(environment.home), str(workspace), workspace.name, os.sep, os.sep)
        self._fixed = dict(zip(_PLACES, places, strict=True))
        if owner is not None:
            self._fixed[_OWNER] = owner_word(owner)
        self.used: list[str] = []
        """Every value that was filled in. Any of them may be a secret."""

    def expand_within(self, value: Any) -> Any:
        """A JSON value, with every text in it expanded."""
        return map_texts(value, self.expand)

    def expand(self, text: str) -> str:
        return _REFERENCE.sub(self._replacement, text)

    def _replacement(self, reference: re.Match[str]) -> str:
        name, default = reference["name"], reference["default"]
        if name is None:
            return "${"
        if name in self._fixed:
            return self._fixed[name]
        value = self._value(name)
        if not value and default is not None:
            return self.expand(default)
        if value is None and name == _OWNER:
            raise EntryError('${owner} needs an instance for each owner. Remove `share = "all"` from the entry')
        if value is None:
            purpose = f", which stands in for ${{{name}}}," if name.startswith("input:") else ""
            raise EntryError(f"the variable {_source(name)}{purpose} is not set. Set it in Ariel's environment")
        self.used.append(value)
        return value

    def _value(self, name: str) -> str | None:
        if name.startswith("file:"):
            return self._file(name.removeprefix("file:"))
        return self._values.get(_source(name))

    def _file(self, name: str) -> str:
        try:
            return read_text(self._folder / self._environment.expand_home(name)).strip()
        except (OSError, ValueError, RuntimeError):
            raise EntryError(f"the file of ${{file:{name}}} cannot be read. Check the path") from None


def owner_word(owner: str) -> str:
    """The owner as one path segment or shell word, percent-encoded so that no two owners give the same."""
    return _ESCAPED_IN_OWNER.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), owner)


def variables_of(entry: Mapping[str, Any]) -> list[str]:
    """The environment variables that an entry reads."""
    names = (reference["name"] for text in _texts(entry) for reference in _REFERENCE.finditer(text))
    fixed = (*_PLACES, _OWNER)
    referenced = [_source(name) for name in names if name and name not in fixed and not name.startswith("file:")]
    return list(dict.fromkeys([*referenced, *_texts(entry.get("pass_env"))]))


def _source(name: str) -> str:
    """The variable behind a reference. No one can be asked for a VS Code input, so a variable of its name answers."""
    if name.startswith("input:"):
        return re.sub(r"\W", "_", name.removeprefix("input:")).upper()
    return name.removeprefix("env:")


def _texts(value: Any) -> list[str]:
    found: list[str] = []
    map_texts(value, found.append)
    return found
