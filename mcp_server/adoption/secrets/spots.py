"""Where an entry spells out a secret."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from mcp_server.adoption.secrets.recognising import is_secret
from mcp_server.clients.draft import listed
from mcp_server.config.secrets import holds_secret, is_secret_name
from mcp_server.messages import Json, object_in
from mcp_server.wrap.line import IN_ARGUMENT

_BRACED = r"(?<!\$)\$\{[^{}]*?(?::-([^{}]*))?\}"
_REFERENCES = {
    "none": re.compile(r"(?!)()"),
    "${NAME}": re.compile(_BRACED),
    "$NAME": re.compile(rf"{_BRACED}|\$\w+"),
    "{env:NAME}": re.compile(r"\{(?:env|file):[^{}]+\}()"),
}
"""By a dialect's `variables`. The group is a reference's default."""
_FLAG = re.compile(r"--[A-Za-z][A-Za-z_.-]{0,40}|-[A-Za-z]")
_LEAD = re.compile(r"(?:(--?[A-Za-z][A-Za-z_.-]{0,40})=|([A-Z][A-Z_]{1,40})=|([A-Z][A-Za-z-]{1,40}): ?)(?=[^=/\s])")
"""A flag, a variable or a header, before its value."""
_PINNED_VERSION = re.compile(r"@sha256:[0-9a-f]{64}|[@#][0-9a-f]{40}\b")
_CLIENTS_OWN_KEYS = ("command", "oauth", "headers_command")


@dataclass(frozen=True)
class Spot:
    """A variable, an argument, a header or a URL that holds a secret. It moves as a whole."""

    part: str
    """The entry's key."""
    key: Any
    """Its name or position there."""
    label: str
    value: Any = field(repr=False)
    lead: str = ""
    """The start of an argument, such as `--token=`, which stays."""


def spots_in(entry: Json, references: str = "${NAME}") -> list[Spot]:
    """`entry` has Ariel's keys. `references` says how its texts refer to variables."""
    return [spot for spot in _candidates(entry) if _is_secret(spot, references)] + [
        Spot(key, None, key, None) for key in _CLIENTS_OWN_KEYS if holds_secret({key: _unpinned(entry.get(key))})
    ]


def has_reference(text: str, references: str) -> bool:
    return _REFERENCES[references].search(text) is not None


def _candidates(entry: Json) -> Iterator[Spot]:
    for part in ("env", "headers"):
        for name, value in object_in(entry, part).items():
            yield Spot(part, name, str(name), value)
    if entry.get("url"):
        yield Spot("url", None, "url", entry["url"])
    for position, (previous, word) in enumerate(pairwise(["", *listed(entry, "args")])):
        flag = str(previous) if _FLAG.fullmatch(str(previous)) and not str(word).startswith("--") else ""
        lead = _LEAD.match(word) if isinstance(word, str) else None
        if lead and (not is_secret_name(flag) or is_secret_name(lead[0])):
            yield Spot("args", position, lead[lead.lastindex or 0], word[lead.end() :], lead[0])
        elif flag or not _FLAG.fullmatch(str(word)):
            yield Spot("args", position, flag or f"argument {position + 1}", word)


def _is_secret(spot: Spot, references: str) -> bool:
    if isinstance(spot.value, bool) or not isinstance(spot.value, str | int):
        return False
    text = _unpinned(IN_ARGUMENT.sub("", _REFERENCES[references].sub(r"\1", str(spot.value))))
    return is_secret(spot.label, text, _REFERENCES["${NAME}"].sub(r"\1", text))


def _unpinned(value: Any) -> Any:
    """An image's digest and a commit's id look random, and are public."""
    return _PINNED_VERSION.sub("", value) if isinstance(value, str) else value
