"""The tiers that servers' tags make, for entries with `tiers = "tags"`."""

from collections.abc import Iterable

from mcp_server.upstream.catalog.naming import free_tier, safe_tier
from tiers import Tier, tag_name


class TagTiers:
    """Names a tier for each tag. Servers that have the same tag share its tier, so that removing it covers them all."""

    def __init__(self, taken: Iterable[str]) -> None:
        """`taken` are the names of all other tiers, presets and tools."""
        self._taken = set(taken)
        self.tiers: dict[str, Tier] = {}

    def add(self, server: Tier) -> tuple[dict[str, str], list[str]]:
        """The tier of each of a server's tags, and notes on those that did not get a name of their own."""
        spellings: dict[str, list[str]] = {}
        for tag in sorted(server.tags):
            spellings.setdefault(tag_name(tag), []).append(tag)
        tiers: dict[str, str] = {}
        notes = []
        for wanted, tags in sorted(spellings.items()):
            name = self._name_for(wanted, server)
            self._taken.add(name)
            self.tiers.setdefault(name, Tier(name, restricted=server.restricted, title=tags[0], tag=wanted))
            tiers |= dict.fromkeys(tags, name)
            if len(tags) > 1:
                notes.append(f"its tags {' and '.join(map(_quoted, tags))} share the tier '{name}'")
            if name != wanted and not server.restricted:
                notes.append(f"its tag {_quoted(tags[0])} is the tier '{name}', since '{wanted}' is taken")
        return tiers, notes

    def _name_for(self, wanted: str, server: Tier) -> str:
        """A restricted server's tiers bear its name, so that selecting another server's never brings its tools."""
        is_shared = wanted in self.tiers and self.tiers[wanted].tag == wanted
        is_free = free_tier(wanted, set(), self._taken) == wanted
        if (is_shared or is_free) and not server.restricted:
            return wanted
        return free_tier(safe_tier(f"{server.name}_{wanted}"), set(), self._taken)


def _quoted(tag: str) -> str:
    return repr(tag[:80])
