"""A value that leaves the sandbox, as JSON."""

import math
from datetime import date, time
from typing import Any

from slots.errors import ToolError

_BYTES_PER_VALUE = 4


class JsonCopy:
    """A small script can build a value that is huge once written out, by sharing its parts. So the copy is bounded."""

    def __init__(self, what: str, most_bytes: int, setting: str, most_depth: int) -> None:
        self._what, self._most_bytes, self._setting, self._most_depth = what, most_bytes, setting, most_depth
        self._bytes = 0

    def of(self, value: Any, depth: int = 0) -> Any:
        """Tuples and sets become lists. A date, a decimal or any other object becomes text. It blocks."""
        self._spend(_BYTES_PER_VALUE)
        if depth > self._most_depth:
            raise ToolError(f"{self._what} is nested more than {self._most_depth} deep. Flatten it.")
        if isinstance(members := getattr(value, "attributes", value), dict):  # or an instance of the script's class
            return self._object(members, depth)
        if isinstance(value, list | tuple | set | frozenset):
            return [self.of(item, depth + 1) for item in value]
        if value is None or (isinstance(value, float) and math.isfinite(value)):
            return value
        text = value.isoformat() if isinstance(value, date | time) else self._text(value)
        self._spend(len(text))
        return value if isinstance(value, int) else text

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
