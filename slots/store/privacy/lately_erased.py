"""Fingerprints of what was erased in the last hour, by which a hook knows not to store it again.

A guess can be tested against a fingerprint, so these are in `meta`, which no backup or export carries, and the owner's
first write after the hour deletes them.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlalchemy import bindparam

from slots.search.text.terms import split_names
from slots.store import meta, tables
from slots.store.access import Access
from slots.store.model import Record, projects_overlap
from slots.store.privacy import fingerprints

KEPT_SECONDS = 3600
_DROP_EXPIRED = tables.meta.delete().where(
    tables.meta.c.name == bindparam("whose"), tables.meta.c.value < bindparam("now")
)


class _Fingerprint(NamedTuple):
    project: str
    anchor: int
    """The hash of the text's first two tokens, or of its only one."""
    length: int
    digest: str
    context: list[int]


class LatelyErased:
    """One owner's. Each erasure is a row: when it expires, a space, and its fingerprints as JSON."""

    def __init__(self, transaction: Access) -> None:
        self._transaction = transaction
        self._name = meta.LATELY_ERASED + transaction.owner

    def add(self, values: Iterable[Record]) -> None:
        new = []
        for value in values:
            tokens = fingerprints.tokens(value.body)
            context = fingerprints.context_of(value)
            if tokens and context is not None:
                (anchor,) = fingerprints.anchors(tokens[:2], min(len(tokens), 2))
                digest = fingerprints.digest(tokens)
                new.append(_Fingerprint(value.project, anchor, len(tokens), digest, sorted(context)))
        if new:
            expiry = _sortable(self._transaction.now + KEPT_SECONDS)
            meta.add(self._transaction.connection, self._name, f"{expiry} {tables.to_json(new)}")

    def repeated_in(self, text: str) -> bool:
        by_anchor = defaultdict(list)
        for known in self._current():
            by_anchor[known.anchor].append(known)
        if not by_anchor:
            return False
        for spelling in {text, split_names(text)}:
            said = fingerprints.tokens(spelling)
            for known, place in _candidates(said, by_anchor):
                if fingerprints.digest(said[place : place + known.length]) != known.digest:
                    continue
                if not known.context or fingerprints.context_in(text).issuperset(known.context):
                    return True
                by_anchor[known.anchor] = [other for other in by_anchor[known.anchor] if other is not known]
        return False

    def drop_expired(self) -> None:
        self._transaction.write(_DROP_EXPIRED, {"whose": self._name, "now": _sortable(self._transaction.now)})

    def _current(self) -> Iterator[_Fingerprint]:
        for row in meta.read(self._transaction.connection, self._name):
            expiry, _, listed = row.partition(" ")
            if int(expiry) < int(self._transaction.now):
                continue
            for known in map(_Fingerprint._make, tables.from_json(listed, list)):
                if projects_overlap(known.project, self._transaction.project.id):
                    yield known


def _candidates(said: list[str], by_anchor: dict[int, list[_Fingerprint]]) -> Iterator[tuple[_Fingerprint, int]]:
    for width in (1, 2):
        for place, anchor in enumerate(fingerprints.anchors(said, width)):
            for known in by_anchor.get(anchor, ()):
                yield known, place


def _sortable(time: float) -> str:
    return f"{int(time):012}"
