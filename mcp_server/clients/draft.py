"""A client's entry on its way to Ariel's form, as a record's functions see it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Table = dict[str, Any]

_KEYS_WITH_VARIABLES = ("command", "args", "env", "cwd", "env_file", "url", "openapi", "headers", "oauth")


@dataclass
class Draft:
    """One entry in translation. Each step takes keys out of `left`, and puts what they mean in `entry`."""

    document: Table
    """The whole file."""
    place: tuple[str, ...]
    """The keys that lead to the entry. The last is the server's name."""
    project: Path | None
    left: Table
    """The client's keys that no step has taken yet."""
    milliseconds_from: float
    """A time-out of this size or more is in milliseconds."""
    entry: Table = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)
    built_in: bool = False
    """These four become those of the translated server."""

    def set_timeout(self, key: str, given: Any, milliseconds_from: float) -> None:
        """Store a time-out in seconds. What is not a number stays as it is, for the entry's own check to name."""
        seconds = _seconds(given, milliseconds_from)
        if seconds:
            self.entry[key] = seconds

    def change_texts(self, change: Callable[[str], str]) -> None:
        """Change each text of the entry in which a variable may stand."""
        for key in self.entry.keys() & _KEYS_WITH_VARIABLES:
            self.entry[key] = _each_text(self.entry[key], change)


def listed(table: Table, key: str) -> list[Any]:
    """The values of a key that takes one or a list of them."""
    value = table.get(key, [])
    return value if isinstance(value, list) else [value]


def add_names(table: Table, key: str, names: Sequence[str]) -> None:
    """Add to a key's list those names that it lacks."""
    present = listed(table, key)
    table[key] = present + [name for name in dict.fromkeys(names) if name not in present]


def _seconds(given: Any, milliseconds_from: float) -> Any:
    """None for no limit."""
    try:
        number = float(given)
    except (TypeError, ValueError, OverflowError):
        return given
    if math.isnan(number):
        return str(given)
    if not 0 < number < math.inf:
        return None
    if number >= milliseconds_from:
        return number / 1000
    return number


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {str(key): _each_text(item, change) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value if item is not None]
    if isinstance(value, str):
        return change(value)
    return value
