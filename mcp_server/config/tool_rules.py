"""Which of a server's tools the names and globs in its entry mean."""

import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from fnmatch import fnmatchcase

from mcp_server.clients.tool_names import spellings
from mcp_server.config.entry import Entry
from mcp_server.messages import Json, hinted_effect
from tiers import Effect
from tiers.typos import names_meant

_NEARLY = 0.85
_SHORTEST_STEM = 5
"""Of a pattern that may be a slip. `set_*` is no slip for `get_*`."""
_WILDCARD = re.compile(r"[*?\[]")


def effect_of(definition: Json, names: tuple[str, ...], corrections: Mapping[str, str]) -> tuple[Effect, Json | None]:
    """A tool's effect and the hints to show. A correction by exact name beats one by glob."""
    hints = definition.get("annotations")
    exact = (corrections[name] for name in names if name in corrections)
    by_glob = (label for glob, label in corrections.items() if matches(names, [glob]))
    if corrections and (label := next(exact, None) or next(by_glob, None)):
        effect = Effect[label.upper()]
        corrected = {"readOnlyHint": effect is Effect.READ, "destructiveHint": effect is Effect.DESTRUCTIVE}
        return effect, (hints or {}) | corrected
    return Effect[hinted_effect(definition).upper()], hints


def matches(names: tuple[str, ...], globs: list[str]) -> bool:
    return any(glob == name or fnmatchcase(name, glob) for glob in globs for name in names)


def named_by(globs: list[str], names: Mapping[str, str]) -> set[str]:
    """The tools that a restriction names. `names` maps the server's own names, which are returned, to public ones.

    A glob that fits no tool is taken for a slip, and names each tool that it nearly fits.
    """
    named = set[str]()
    for glob in globs:
        fitted = _fitted_by(glob, names)
        named |= fitted or {own for own in names if _nearly_fits(glob, own) or _nearly_fits(glob, names[own])}
    return named


def served_by(entry: Entry, names: Mapping[str, str]) -> set[str]:
    """The server's own names of the tools that the entry includes, and does not exclude."""
    included = set(names)
    if entry.include_tools is not None:
        included = {own for glob in entry.include_tools for own in _fitted_by(glob, names)}
    return included - named_by(entry.exclude_tools, names)


def confirmed_by(entry: Entry, definitions: Iterable[Json], names: Mapping[str, str]) -> set[str]:
    """The server's own names of the tools that need the person's yes."""
    confirmed = named_by(entry.confirm, names)
    if_writing = named_by(entry.confirm_writes, names)
    for definition in definitions:
        own = definition["name"]
        if own in if_writing and effect_of(definition, (own, names[own]), entry.effects)[0] is not Effect.READ:
            confirmed.add(own)
    return confirmed


def misfits(entry: Entry, names: Mapping[str, str]) -> Iterator[tuple[str, bool]]:
    """A note for each restriction that fits no tool, and whether that is a fault. A pattern may be a precaution."""
    for glob in dict.fromkeys([*entry.exclude_tools, *entry.confirm, *entry.confirm_writes]):
        if _fitted_by(glob, names):
            continue
        note = f"'{glob}' in its entry fits none of its tools"
        nearly = sorted(named_by([glob], names))
        if nearly:
            yield f"{note}, and is taken to mean {', '.join(nearly)}. Correct it", True
        elif _WILDCARD.search(glob):
            yield note, False
        else:
            yield f"{note}. Correct or remove it", True


def _fitted_by(glob: str, names: Mapping[str, str]) -> set[str]:
    """The tools that a glob fits, also as clients spell them: `admin_drop` for `admin.drop`."""
    return {own for own, public in names.items() if matches((public, *spellings(own)), [glob])}


def _nearly_fits(glob: str, name: str) -> bool:
    """As a mistyped removal does, or more loosely: an entry's glob can reach only its own server's tools."""
    if names_meant(glob, [name]):
        return True
    glob, name = (re.sub(r"[\s._-]", "_", text.lower()) for text in (glob, name))
    if not _WILDCARD.search(glob):
        written, meant = glob.replace("_", ""), name.replace("_", "")
        return _is_one_slip(written, meant) or SequenceMatcher(None, written, meant).ratio() >= _NEARLY
    if fnmatchcase(name, glob):
        return True
    stem = glob.rstrip("_*")
    if len(stem) < _SHORTEST_STEM or _WILDCARD.search(stem) or name.startswith(stem):
        return False
    first_words = name.split("_")[: stem.count("_") + 1]
    return _is_one_slip(stem, "_".join(first_words))


def _is_one_slip(one: str, other: str) -> bool:
    """Whether the two are the same once each has lost at most one character."""

    def shortened(text: str) -> set[str]:
        return {text[:index] + text[index + 1 :] for index in range(len(text) + 1)}

    return bool(shortened(one) & shortened(other))
