"""Which arguments each action of a tool uses, to choose an omitted action and to name ignored arguments."""

from collections.abc import Mapping, Set
from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    """For each action its arguments, such as `name steps notes?`, where `?` marks an optional one.

    An action that is not listed has none of its own. An argument that no action lists belongs to all.
    """

    by_action: Mapping[str, str]

    def ignored(self, action: str, given: Set[str]) -> list[str]:
        own = {name for other in self.by_action for name in self._used(other)}
        return sorted(given & own - self._used(action))

    def fitting(self, given: Set[str]) -> list[str]:
        """The actions that use all of these arguments, and need no other."""
        return [
            action for action in self.by_action if not self.ignored(action, given) and self._needed(action) <= given
        ]

    def using(self, names: Set[str]) -> list[str]:
        return [action for action in self.by_action if names <= self._used(action)]

    def _used(self, action: str) -> set[str]:
        return {name.removesuffix("?") for name in self.by_action.get(action, "").split()}

    def _needed(self, action: str) -> set[str]:
        return {name for name in self.by_action.get(action, "").split() if not name.endswith("?")}
