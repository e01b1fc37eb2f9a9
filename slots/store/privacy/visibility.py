"""The visibility rules: what a read may show, what a restore may bring back, and which copies are withheld.

A record is *withheld* when it is private, hidden, expired or binned, and *secret* when it is private or hidden.
What a hook saved is *following* while it repeats a secret value: it is secret too, but only for that long.
Each withheld value has a `Mark`, which `withheld.py` stores. Nothing else compares visibilities.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from slots.store.model import AUTOMATIC_SOURCES, CORE_TYPES, SHOWN_VISIBILITIES, Record, Type

VISIBLE, PRIVATE, HIDDEN = "visible", "private", "hidden"
COPY_TYPES = (Type.MESSAGE, Type.STASHED, Type.NOTE, Type.PROPOSAL)
"""They have no visibility of their own, and take it from the withheld values that they repeat."""
AUTOMATIC_TYPES = (Type.FACT, Type.EPISODE, Type.SESSION)
"""What a hook saves, besides messages and proposals."""
FOLLOWING = {VISIBLE: "withheld", "pinned": "withheld_pinned"}
"""The visibility of a following record, by its own, to which it returns."""
_OWN = {following: own for own, following in FOLLOWING.items()}
_DIGEST = re.compile(r"[0-9a-f]{6}(-\d+)?")
_STRICTNESS = {**dict.fromkeys(_OWN, 1), PRIVATE: 2, HIDDEN: 3}


@dataclass(frozen=True, slots=True)
class Standing:
    """Why a value is withheld, and from when. A binned or expiring value keeps the visibility `visible`."""

    visibility: str
    since: float = 0


def is_secret(visibility: str) -> bool:
    return visibility not in SHOWN_VISIBILITIES


def is_following(visibility: str) -> bool:
    return visibility in _OWN


def own_visibility(visibility: str) -> str:
    """What a record would have if it repeated no secret value."""
    return _OWN.get(visibility, visibility)


def may_follow(type: str, source: str, visibility: str) -> bool:
    """Whether a record's visibility depends on the values that it repeats. One that was made secret stays so."""
    if is_following(visibility):
        return True
    return type in AUTOMATIC_TYPES and source in AUTOMATIC_SOURCES and not is_secret(visibility)


def is_follower(record: Record) -> bool:
    return may_follow(record.type, record.source, record.visibility)


def followed(visibility: str, repeated: Iterable[Standing]) -> str:
    """The visibility of a follower that repeats these withheld values."""
    own = own_visibility(visibility)
    if any(is_secret(standing.visibility) for standing in repeated):
        return FOLLOWING[own]
    return own


def strictest(*visibilities: str) -> str:
    """The strictest of these, or the first if none is secret."""
    return max(visibilities, key=lambda visibility: _STRICTNESS.get(visibility, 0))


def standing_of(record: Record | None) -> Standing | None:
    """None for a record that gives no reason, now or later, to withhold copies of its text."""
    if record is None or record.type not in CORE_TYPES:
        return None
    if is_secret(own_visibility(record.visibility)):
        return Standing(record.visibility)
    if record.deleted is not None:
        return Standing(VISIBLE)
    if record.expires is not None:
        return Standing(VISIBLE, record.expires)
    return None


def may_read(state: Mapping[str, Any], now: float, *, exact: bool) -> bool:
    """Whether a read may show a record in this state. `exact`: the caller gave its key or id."""
    allowed = not is_secret(state["visibility"]) or (exact and state["visibility"] == PRIVATE)
    return allowed and (state["expires"] is None or state["expires"] > now)


def may_list_in_history(visibilities: Iterable[str]) -> bool:
    """History is where hidden values show. A private one needs its key there too, as does what repeats one."""
    return not any(visibility == PRIVATE or is_following(visibility) for visibility in visibilities)


def listed_key(key: str, typed_kinds: Iterable[str]) -> str:
    """A withheld fact's key, for a caller who did not give it. A typed fact's key, `KIND:TEXT`, quotes its value."""
    kind, _, rest = key.partition(":")
    if rest and kind in typed_kinds and not _DIGEST.fullmatch(rest):
        return f"{kind}:[withheld]"
    return key


def restored(before: Record | None, after: Record, marked: Iterable[str]) -> Record:
    """A write that nobody stated never makes a record, or a marked value, less secret than it was."""
    earlier = [own_visibility(before.visibility)] if before else []
    visibility = strictest(after.visibility, *earlier, *marked)
    if visibility == after.visibility:
        return after
    return replace(after, visibility=visibility)


def marked_copy(copy: Record, repeated: Iterable[Standing]) -> Record:
    """A copy or a follower as the withheld values in its text leave it.

    Messages and applied proposals only echo what was said, so any withheld value withholds them. A note or an open
    proposal is work in hand, which only a secret value makes private.
    """
    standings = list(repeated)
    if copy.type not in COPY_TYPES:
        return replace(copy, visibility=followed(copy.visibility, standings))
    is_message = Type.MESSAGE in (copy.type, copy.data.get("type"))
    if not is_message and (copy.type, copy.kind) != (Type.PROPOSAL, "applied"):
        standings = [standing for standing in standings if is_secret(standing.visibility)]
    since = min((standing.since for standing in standings), default=None)
    if since == 0:
        return replace(copy, visibility=HIDDEN if is_message else PRIVATE, expires=None)
    return replace(copy, visibility=VISIBLE, expires=since)
