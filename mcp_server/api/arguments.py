"""A config from a Python caller's arguments."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from mcp_server.config.file import ConfigFile, checked_document
from mcp_server.config.sources import FlagSource

Presets = Mapping[str, str | Sequence[str]]
Tiers = Mapping[str, Mapping[str, Any]]


class ArgumentSource(FlagSource):
    """Settings that were given as keyword arguments."""

    def origin(self, setting: str) -> str:
        return f"the argument `{setting}`"


def groups_of(presets: Presets | None, tiers: Tiers | None, caller: str) -> ConfigFile:
    """The tables `[presets]` and `[tiers]`. Raises ConfigError."""
    return checked_document(as_in_a_file({"presets": presets or {}, "tiers": tiers or {}}), caller)


def as_in_a_file(value: Any) -> Any:
    """With paths as text, and tuples and sets as lists. What has no such form is left for a check to refuse."""
    return to_jsonable_python(value, fallback=lambda unknown: [[type(unknown).__name__]])
