"""The table of marks: a fingerprint of each withheld value, by which its copies are found without a scan."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from sqlalchemy import bindparam, select

from slots.store.access import Access
from slots.store.model import EVERYWHERE, Record, projects_overlap
from slots.store.privacy import fingerprints
from slots.store.privacy.gist_index import FIRST_ANCHOR
from slots.store.privacy.visibility import Standing
from slots.store.tables import in_chunks, marks

NO_ANCHOR = -1
_ANCHORS_TRIED = 24
_MANY_PROBES = 2000


@dataclass(frozen=True, slots=True)
class Mark:
    """The fingerprint of one withheld value: enough to recognise it in other text, and none of its words."""

    layer: str
    uid: str
    """The record that has or had the value."""
    subject: str
    digest: str
    """Of the value's tokens. Empty for a secret value that was erased: then `since` is when."""
    visibility: str
    since: float = 0
    own: int = 0
    """1 if the value itself was made secret, 0 if it follows its record as an earlier value does."""
    anchor: int = NO_ANCHOR
    """The hash of a pair of the value's tokens, `start` tokens into its `length`."""
    start: int = 0
    length: int = 0
    context: str = ""
    project: str = EVERYWHERE

    @property
    def standing(self) -> Standing:
        return Standing(self.visibility, self.since)


_c = marks.c
_ROWS = select(_c.id, *(_c[field.name] for field in fields(Mark))).where(_c.owner == bindparam("owner"))
_MINE = _ROWS.where(_c.anchor + 0 > FIRST_ANCHOR)  # no gists; the sum keeps the planner off the index of anchors
_INDEXED = ("uid", "subject", "anchor", "digest")
_BY = {name: _MINE.where(_c[name].in_(bindparam("these", expanding=True))) for name in _INDEXED}
# Every write of a fact looks up one value, and expanding a list costs more than the look-up.
_BY_ONE = {name: _MINE.where(_c[name] == bindparam("this")) for name in _INDEXED}
_FIRST = _ROWS.where(_c.anchor > FIRST_ANCHOR).limit(bindparam("limit"))
_USED = select(_c.anchor).where(_c.owner == bindparam("owner"), _c.anchor.in_(bindparam("these", expanding=True)))


class Marks:
    """One owner's marks. Look-ups give them by row id."""

    def __init__(self, transaction: Access) -> None:
        self._transaction = transaction

    def by(self, column: str, values: Iterable[Any], project: str = EVERYWHERE) -> dict[int, Mark]:
        """Those that bear on the records of a project: its own, and those of what holds everywhere."""
        found: dict[int, Mark] = {}
        for chunk in in_chunks(list(values)):
            if len(chunk) == 1:
                found |= self._read(_BY_ONE[column], this=chunk[0])
            else:
                found |= self._read(_BY[column], these=chunk)
        return {row: mark for row, mark in found.items() if projects_overlap(mark.project, project)}

    def within(self, text: str, project: str) -> list[Mark]:
        """The marks of the values that a text holds. The cost follows the text, not the number of marks."""
        if not text or not self._read(_FIRST, limit=1):
            return []
        said = fingerprints.tokens(text)
        places = defaultdict(list)
        for width in (1, 2):
            for place, anchor in enumerate(fingerprints.anchors(said, width)):
                places[anchor].append(place)
        # For a very long text, reading all marks is cheaper if there are fewer of them than probes.
        candidates = {}
        if len(places) > _MANY_PROBES:
            candidates = self._read(_FIRST, limit=len(places))
        if not 0 < len(candidates) < len(places):
            candidates = self.by("anchor", places)
        found = []
        for mark in candidates.values():
            if not projects_overlap(mark.project, project):
                continue
            starts = (place - mark.start for place in places.get(mark.anchor, ()) if place >= mark.start)
            if any(fingerprints.digest(said[start : start + mark.length]) == mark.digest for start in starts):
                found.append(mark)
        if not any(mark.context for mark in found):
            return found
        context = fingerprints.context_in(text)
        return [mark for mark in found if context.issuperset(map(int, mark.context.split()))]

    def mark(self, values: Sequence[Record], standing: Standing, *, own: bool) -> None:
        """Mark each record's text. An anchor that no other mark has is preferred, so that look-ups stay short."""
        parts = [fingerprints.tokens(value.body) for value in values]
        choices = [fingerprints.anchors(tokens[: _ANCHORS_TRIED + 1], min(len(tokens), 2)) for tokens in parts]
        used: set[int] = set()
        for chunk in in_chunks(list({anchor for anchors in choices for anchor in anchors})):
            used.update(self._transaction.connection.scalars(_USED.distinct(), self._values(these=chunk)))
        new = []
        for value, tokens, anchors in zip(values, parts, choices, strict=True):
            context = fingerprints.context_of(value)
            digest = fingerprints.digest(tokens)
            place: dict[str, Any] = {"project": value.project}
            if anchors and context is not None:
                fallback = int(digest, 16) % len(anchors)
                start = next((start for start, anchor in enumerate(anchors) if anchor not in used), fallback)
                used.add(anchors[start])
                place |= {"anchor": anchors[start], "start": start, "length": len(tokens)}
                place["context"] = " ".join(map(str, sorted(context)))
            subject = fingerprints.subject_of(value)
            new.append(
                Mark(value.layer, value.uid, subject, digest, standing.visibility, standing.since, int(own), **place)
            )
        self.add(new)

    def add(self, new: Iterable[Mark]) -> None:
        rows = [self._values(**asdict(mark)) for mark in new]
        if rows:
            self._transaction.write(marks.insert(), rows)

    def move(self, uid: str, project: str) -> None:
        moving = marks.update().where(_c.owner == self._transaction.owner, _c.uid == uid)
        self._transaction.write(moving.values(project=project))

    def drop(self, ids: Iterable[int]) -> None:
        for chunk in in_chunks(list(ids)):
            self._transaction.write(marks.delete().where(_c.id.in_(chunk)))

    def _read(self, statement: Any, **values: Any) -> dict[int, Mark]:
        rows = self._transaction.connection.execute(statement, self._values(**values))
        return {row[0]: Mark(*row[1:]) for row in rows}

    def _values(self, **values: Any) -> dict[str, Any]:
        return {"owner": self._transaction.owner, **values}
