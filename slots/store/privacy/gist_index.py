"""The gists of private and hidden values, by which a text is compared with them all without a scan.

They are rows of the table of marks, one for each term, with an anchor below any mark's. They follow from the records,
so no export has them. A term can be guessed from its hash, so they go with the value's mark, and with its record.
Only a restore keeps them without the record, since other backups may hold the value in other words.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Row, bindparam, select

from slots.store.access import Access
from slots.store.model import Record, projects_overlap
from slots.store.privacy import fingerprints
from slots.store.privacy.gists import Gist, Gists, is_chatter, terms_in
from slots.store.privacy.visibility import VISIBLE
from slots.store.tables import in_chunks, marks

FIRST_ANCHOR = -2
_CROWD = 16
"""A term leads to at most so many of a project's values. Further ones are found by their other terms."""
_c = marks.c
_ROWS = select(_c.id, _c.uid, _c.digest, _c.project, _c.anchor, _c.length, _c.context).where(
    _c.owner == bindparam("owner")
)
_BY_ANCHOR = _ROWS.where(_c.anchor.in_(bindparam("these", expanding=True)))
_BY_UID = _ROWS.where(_c.uid == bindparam("uid"))
_ANY = _ROWS.where(_c.anchor <= FIRST_ANCHOR).limit(1)


class GistIndex:
    """One owner's. A row's `context` lists the gist's terms, of which the first `length` are distinctive."""

    def __init__(self, transaction: Access) -> None:
        self._transaction = transaction
        self.changed: dict[str, Gists] = defaultdict(Gists)
        """By project, the gists that came or went."""

    def resembled_by(self, record: Record) -> set[str]:
        """The uids of the secret values that bear on a record's project, and whose gist it has."""
        if not self._read(_ANY):
            return set()
        said = terms_in(record.body)
        spelled = set(map(str, said))
        rows = (row for row in self._by_terms(said) if _may_match(row, spelled))
        gists = {(row.uid, _gist_in(row)) for row in rows if projects_overlap(row.project, record.project)}
        return {uid for uid, gist in gists if gist.is_in(said, strictly=not is_chatter(record))}

    def add(self, versions: Sequence[Record]) -> None:
        """Secret values of one record."""
        known = {row.digest for row in self._of(versions[0].uid)}
        for value in versions:
            digest = fingerprints.digest(fingerprints.tokens(value.body))
            if digest not in known:
                known.add(digest)
                self._add(value, digest)

    def drop(self, uid: str, digests: set[str] | None = None) -> None:
        """Those of a record's values with these digests, or of all."""
        rows = [row for row in self._of(uid) if digests is None or row.digest in digests]
        for row in rows:
            self.changed[row.project].add(_gist_in(row))
        for chunk in in_chunks([row.id for row in rows]):
            self._transaction.write(marks.delete().where(_c.id.in_(chunk)))

    def _add(self, value: Record, digest: str) -> None:
        gist = Gist.of(value)
        self.changed[value.project].add(gist)
        taken = Counter(row.anchor for row in self._by_terms(gist.terms) if row.project == value.project)
        listed = [*sorted(gist.distinctive), *sorted(gist.terms - gist.distinctive)]
        row = {"owner": self._transaction.owner, "layer": value.layer, "uid": value.uid, "project": value.project}
        shape = {"subject": "", "digest": digest, "visibility": VISIBLE, "since": 0, "own": 0, "start": 0}
        terms = {"length": len(gist.distinctive), "context": " ".join(map(str, listed))}
        anchors = [anchor for anchor in map(_anchor, listed) if taken[anchor] < _CROWD]
        if anchors:
            self._transaction.write(marks.insert(), [{**row, **shape, **terms, "anchor": it} for it in anchors])

    def _of(self, uid: str) -> list[Row[Any]]:
        return [row for row in self._read(_BY_UID, uid=uid) if row.anchor <= FIRST_ANCHOR]

    def _by_terms(self, terms: Iterable[int]) -> list[Row[Any]]:
        return [row for chunk in in_chunks(list(map(_anchor, terms))) for row in self._read(_BY_ANCHOR, these=chunk)]

    def _read(self, statement: Any, **values: Any) -> Sequence[Row[Any]]:
        return self._transaction.connection.execute(statement, {"owner": self._transaction.owner, **values}).all()


def _anchor(term: int) -> int:
    return FIRST_ANCHOR - term


def _may_match(row: Row[Any], spelled: set[str]) -> bool:
    """A quick test. Most gists have one plain term in common with a text, and are not worth parsing."""
    terms = row.context.split()
    return bool(row.length) or 2 * len(spelled.intersection(terms)) > len(terms)


def _gist_in(row: Row[Any]) -> Gist:
    terms = list(map(int, row.context.split()))
    return Gist(frozenset(terms), frozenset(terms[: row.length]))
