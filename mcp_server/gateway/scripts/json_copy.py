"""Copying a value that leaves the sandbox as JSON, within a size and a depth."""

import math
from datetime import date, time
from typing import Any, NamedTuple

from slots.errors import ToolError

_BYTES_PER_VALUE = 4


class _Copied(NamedTuple):
    original: object
    """It is kept, so that no other object gets its id."""
    copy: Any
    size: int
    depth: int
    """At which it was met."""


class JsonCopy:
    """Copies one value.

    By sharing its parts, a small script can build a value that is huge once written out. So a part counts each time
    that it occurs, but is not copied each time.
    """

    def __init__(self, what: str, most_bytes: int, setting: str, most_depth: int) -> None:
        self._what, self._most_bytes, self._setting, self._most_depth = what, most_bytes, setting, most_depth
        self._bytes = 0
        self._copied: dict[int, _Copied] = {}

    def of(self, value: Any, depth: int = 0) -> Any:
        """Tuples and sets become lists. A date, a decimal or any other object becomes text. It blocks."""
        self._spend(_BYTES_PER_VALUE)
        if depth > self._most_depth:
            raise ToolError(f"{self._what} is nested more than {self._most_depth} deep. Flatten it.")
        members = getattr(value, "attributes", value)  # an instance of a class of the script has them
        if isinstance(members, dict) or isinstance(value, list | tuple | set | frozenset):
            return self._container(value, members, depth)
        if value is None or (isinstance(value, float) and math.isfinite(value)):
            return value
        text = value.isoformat() if isinstance(value, date | time) else self._text(value)
        self._spend(len(text))
        return value if isinstance(value, int) else text

    def _container(self, value: Any, members: Any, depth: int) -> Any:
        known = self._copied.get(id(value))
        if known and depth <= known.depth:  # further down, it might pass the limit on depth
            self._spend(known.size)
            return known.copy
        before = self._bytes
        copy: Any
        if isinstance(members, dict):
            copy = self._object(members, depth)
        else:
            copy = [self.of(item, depth + 1) for item in value]
        self._copied[id(value)] = _Copied(value, copy, self._bytes - before, depth)
        return copy

    def _object(self, value: dict[Any, Any], depth: int) -> dict[str, Any]:
        copied = {}
        for key, item in value.items():
            name = self._text(self.of(key, depth + 1))
            if name in copied:
                raise ToolError(f"{self._what} has two keys that are both {name[:80]!r} as text. Use text for keys.")
            copied[name] = self.of(item, depth + 1)
        return copied

    def _text(self, value: Any) -> str:
        try:
            return str(value)
        except ValueError:
            raise ToolError(f"{self._what} holds an integer with too many digits to write.") from None

    def _spend(self, size: int) -> None:
        self._bytes += size
        if self._bytes > self._most_bytes:
            raise ToolError(f"{self._what} is over the limit of {self._most_bytes:,} bytes ({self._setting}).")
