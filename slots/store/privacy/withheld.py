"""Applying the visibility rules to each write: marking withheld values, guarding restores, and judging copies."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from slots.search.text.terms import fold
from slots.store import deltas, hook_notes
from slots.store.access import Access
from slots.store.engines.backend import FullText
from slots.store.history import History
from slots.store.model import ALL_PROJECTS, CORE_TYPES, EVERYWHERE, Extent, Record, Scope, Type, projects_overlap
from slots.store.privacy import fingerprints, gists, visibility
from slots.store.privacy.followers import Followers, borne_on_by
from slots.store.privacy.gist_index import GistIndex
from slots.store.privacy.lately_erased import LatelyErased
from slots.store.privacy.marks import Mark, Marks
from slots.store.privacy.visibility import COPY_TYPES, Standing, is_follower, is_secret, own_visibility, standing_of
from slots.store.reader import Reader

_RECENT_VALUES = 50
"""Of a fact that is only binned or expiring, this many changes back count. Of a secret one, all do."""
_MANY_CLUES = 200


class Withheld:
    """One transaction's view of an owner's withheld values, in both layers.

    A project's values bear on its own records and on those that hold everywhere, and never on another project's.
    """

    def __init__(self, transaction: Access, fulltext: FullText) -> None:
        self.marks = Marks(transaction)
        self.lately_erased = LatelyErased(transaction)
        self.kept_secret: set[str] = set()
        """Keys of the facts that a write would have shown, and that stayed private or hidden."""
        self._now = transaction.now
        self._transaction = transaction
        self._reader = Reader(transaction, None, ALL_PROJECTS)
        self._history = History(transaction, None, ALL_PROJECTS)
        self._changed_values: dict[str, set[str]] = defaultdict(set)
        """By project."""
        self._followers = Followers(transaction, fulltext)
        self._written_copies: set[int] = set()
        self._gists = GistIndex(transaction)
        self._noted_projects: set[str] = set()

    def holds_secret(self, text: str) -> bool:
        """Whether a text repeats a private or hidden value."""
        return self.secrecy_in(text) != visibility.VISIBLE

    def repeats_erased(self, text: str) -> bool:
        """Whether a text repeats what was erased in the last hour, in this project or everywhere.

        That keeps a hook from storing the confirmation. It is no reason to refuse what someone asks to have saved.
        """
        return self.lately_erased.repeated_in(text)

    def secrecy_in(self, text: str) -> str:
        marked = self.marks.within(text, self._transaction.project.id)
        return visibility.strictest(visibility.VISIBLE, *(mark.visibility for mark in marked))

    def withholders_of(self, copy: Record) -> set[str]:
        """The uids of the records whose values keep a copy or a follower from showing now."""
        marks = self.marks.within(fingerprints.copied_text(copy), copy.project)
        uids = {mark.uid for mark in marks if is_secret(visibility.marked_copy(copy, [mark.standing]).visibility)}
        return uids | self._resembled_by(copy)

    def secrets_of(self, value: Record) -> set[Mark]:
        """The marks that make this very value private or hidden, under its own key."""
        return set(self._secret_marks([value]).values())

    def secrets_in(self, record: Record) -> set[Mark]:
        """The marks of the secret values that a record from elsewhere has or repeats, under any key or type."""
        text = fingerprints.copied_text(record) if record.type in COPY_TYPES else record.text
        marks = self.marks.within(text, record.project)
        marks += self.marks.by("uid", self._resembled_by(record)).values()
        return {mark for mark in marks if is_secret(mark.visibility)} | self.secrets_of(record)

    def judge_anew(self, copy_ids: Iterable[int]) -> None:
        self._written_copies.update(copy_ids)

    def guard(self, before: Record | None, after: Record, *, stated: bool) -> Record:
        """The record as it may be written. A stated write sets its value's visibility anew."""
        if after.type != Type.FACT:
            return after
        if before is not None and _guarded_fields(before) == _guarded_fields(after):
            return after
        marked = self._secret_marks([after])
        if stated:
            own = {row: mark for row, mark in marked.items() if mark.project == after.project}
            self._unmark(own)
            if own:
                self._changed_values[after.project].add(after.body)
                self._followers.show_in(after.project)
            return replace(after, visibility=own_visibility(after.visibility))
        guarded = visibility.restored(before, after, (mark.visibility for mark in marked.values()))
        if is_secret(guarded.visibility) and not is_secret(after.visibility) and after.deleted is None:
            self.kept_secret.add(after.key or "")
        return guarded

    def judged(self, layer: str, states: Sequence[Mapping[str, Any]], *, whole_key: bool = False) -> list[str]:
        """The visibility that each stored copy of a fact has now. `whole_key`: any secret value of its key counts."""
        subjects = [fingerprints.subject(layer, state["key"] or "") for state in states]
        secret = defaultdict(list)
        for mark in self.marks.by("subject", set(subjects), self._transaction.project.id).values():
            if is_secret(mark.visibility) and mark.digest:
                secret[mark.subject].append(mark)
        found = []
        for state, subject in zip(states, subjects, strict=True):
            digest = _digest(state["body"]) if subject in secret else ""
            marked = (mark.visibility for mark in secret.get(subject, ()) if whole_key or mark.digest == digest)
            found.append(visibility.strictest(self._followed(state), *marked))
        return found

    def track(self, before: Record | None, after: Record | None) -> None:
        """Keep the marks in step with a write. None is a row that does not exist."""
        if after is not None and (after.type in COPY_TYPES or is_follower(after)):
            self._written_copies.add(after.id)
        if before is not None and after is None and before.type in CORE_TYPES:
            self._gists.drop(before.uid)
        was, now = standing_of(before), standing_of(after)
        if was is None and now is None:
            return
        if after is None:
            # A secret value stays marked: snapshots, branches and exports may still hold it.
            mine = self.marks.by("uid", [before.uid] if before else [])
            self.marks.drop(row for row, mark in mine.items() if not is_secret(mark.visibility))
        elif before is None or was != now or (before.key, before.body) != (after.key, after.body):
            corrected = before is not None and after.type == Type.FACT and (was, before.key) == (now, after.key)
            self._mark(after, with_history=not corrected)
            if now and is_secret(now.visibility):
                self.note_secret(after.project)

    def note_secret(self, project: str) -> None:
        """Sessions that are running there may know a text that hooks must no longer store."""
        if project not in self._noted_projects:
            self._noted_projects.add(project)
            hook_notes.note_secret(self._transaction, project)

    def move(self, before: Record, after: Record) -> None:
        """For a record that has changed its project. `moves.py` sees to the copies that it leaves behind."""
        self.marks.move(after.uid, after.project)
        if after.type in COPY_TYPES or is_follower(after):
            self._written_copies.add(after.id)
        if standing_of(before):
            self._changed_values[after.project].add(after.body)
        if is_secret(after.visibility):
            versions = self._history.versions([after])
            self._followers.withhold(versions)
            for value in versions:
                self._gists.changed[after.project].add(gists.Gist.of(value))

    def learn(self, found: Iterable[Record]) -> None:
        """Mark what the history of these records shows was withheld, after an import or a migration."""
        edited = set(self._history.edited_ids(*CORE_TYPES))
        for record in found:
            for value in self._once_secret(record) if record.id in edited else ():
                if record.type == Type.FACT:
                    self.keep_secret(value, value.visibility)
                self._gists.add([value])
            if standing_of(record):
                self._mark(record, with_history=True)

    def keep_secret(self, value: Record, level: str) -> None:
        """Mark a value that no record has now."""
        if not any(mark.own for mark in self.secrets_of(value)) and not self._is_shown(value):
            self.marks.mark([value], Standing(level), own=True)
            self._changed_values[value.project].add(value.body)
            self._followers.withhold([value])

    def adopt(self, incoming: Sequence[Mark], their_gists: Sequence[Mark] = ()) -> None:
        """Take marks from elsewhere, but for values that are marked or shown here already."""
        here = self.marks.by("subject", {mark.subject for mark in incoming}).values()
        known = {(mark.project, mark.subject, mark.digest, mark.own) for mark in here}
        for fact in self._reader.find(Type.FACT, order=None) if incoming else ():
            known |= {(fact.project, fingerprints.subject_of(fact), _digest(fact.body), own) for own in (0, 1)}
        new = [mark for mark in incoming if (mark.project, mark.subject, mark.digest, mark.own) not in known]
        if new:
            values = {(mark.uid, mark.digest) for mark in new}
            self.marks.add([*new, *(gist for gist in their_gists if (gist.uid, gist.digest) in values)])
            self.judge_all_copies()

    def keep_erased_secret(self, values: Sequence[Record]) -> None:
        """Mark the values of an import that date from before a secret value of their key was erased."""
        marks = self.marks.by("subject", set(map(fingerprints.subject_of, values))).values()
        erased = defaultdict(list)
        for mark in marks:
            if not mark.digest:
                erased[mark.subject].append(mark)
        for value in values:
            for mark in erased[fingerprints.subject_of(value)]:
                if value.updated <= mark.since and projects_overlap(mark.project, value.project):
                    self.keep_secret(value, mark.visibility)

    def secrecy_of(self, value: Record) -> str:
        return visibility.strictest(visibility.VISIBLE, *(mark.visibility for mark in self.secrets_of(value)))

    def erase(self, values: Sequence[Record], extent: Extent, *, text: str = "", layer: str | None = None) -> None:
        """Drop the fingerprints of erased values. Of a secret one, only its key's digest stays, for imports."""
        found = self._marks_of(values)
        if text:
            found |= {row: m for row, m in self.marks.by("digest", [_digest(text)]).items() if m.layer == layer}
        doomed = {row: mark for row, mark in found.items() if extent.covers(mark.project)}
        secret = {(mark.project, mark.subject): mark for mark in doomed.values() if is_secret(mark.visibility)}
        of_keys = self.marks.by("subject", {subject for _, subject in secret}).items()
        earlier = [row for row, mark in of_keys if not mark.digest and (mark.project, mark.subject) in secret]
        self._unmark(doomed)
        self.marks.drop(earlier)
        for project, _ in secret:
            self._followers.show_in(project)
        self.marks.add(
            Mark(m.layer, m.uid, m.subject, "", m.visibility, self._now, own=1, project=m.project)
            for m in secret.values()
        )

    def judge_all_copies(self) -> None:
        self._changed_values[EVERYWHERE].add("")
        self._followers.judge_all()

    def misjudged_copies(self) -> list[tuple[Record, Record]]:
        """Each copy whose visibility this transaction has outdated, with what it should be."""
        copies = self._reader.get_many(list(self._written_copies), Scope.ANY)
        for project, values in self._changed_values.items():
            # A copy can repeat a value only if it holds the value's longest word.
            clues = {max(fingerprints.tokens(value), key=len, default="") for value in values}
            for copy in Reader(self._transaction, None, borne_on_by(project)).every(*COPY_TYPES):
                folded = fold(fingerprints.copied_text(copy))
                if len(clues) > _MANY_CLUES or any(clue in folded for clue in clues):
                    copies[copy.id] = copy
        for project, changed in self._gists.changed.items():
            for copy in Reader(self._transaction, None, borne_on_by(project)).every(Type.MESSAGE, Type.STASHED):
                if changed.resemble(copy):
                    copies[copy.id] = copy
        copies |= self._followers.concerned()
        self._gists.changed.clear()
        self._written_copies.clear()
        self._changed_values.clear()
        misjudged = []
        for copy in copies.values():
            if copy.type not in COPY_TYPES and not is_follower(copy):  # a later write has made it secret, or a person's
                continue
            marked = visibility.marked_copy(copy, self._repeated_in(copy))
            if marked != copy:
                misjudged.append((copy, marked))
        return misjudged

    def _once_secret(self, record: Record) -> Iterator[Record]:
        """The record with each text that was private or hidden. Of a fact's value, only its last state counts."""
        states = self._history.states(record)
        if record.type == Type.FACT:
            last = {state["body"]: state for state in states if state["body"] != record.body}
            states = list(last.values())
        states.append(record.state())
        for place, state in enumerate(states[:-1]):
            if is_secret(own_visibility(state["visibility"])):
                body = deltas.expand(state, islice(states, place + 1, None))["body"]
                yield replace(record, body=body, visibility=state["visibility"])

    def _followed(self, state: Mapping[str, Any]) -> str:
        if not visibility.may_follow(state["type"], state["source"], state["visibility"]):
            return str(state["visibility"])
        fields = {"body": state["body"], "source": state["source"], "project": self._transaction.project.id}
        copy = Record(0, "", "", state["type"], 0, 0, 0, **fields)
        return visibility.followed(state["visibility"], self._repeated_in(copy))

    def _repeated_in(self, copy: Record) -> list[Standing]:
        """The standings of the withheld values that it repeats, word for word or in its gist."""
        standings = [mark.standing for mark in self.marks.within(fingerprints.copied_text(copy), copy.project)]
        if self._resembled_by(copy):
            standings.append(Standing(visibility.PRIVATE))
        return standings

    def _resembled_by(self, copy: Record) -> set[str]:
        return self._gists.resembled_by(copy) if gists.follows_gists(copy) else set()

    def _unmark(self, marks: Mapping[int, Mark]) -> None:
        self.marks.drop(marks)
        secret = defaultdict(set)
        for mark in marks.values():
            if is_secret(mark.visibility):
                secret[mark.uid].add(mark.digest)
        for uid, digests in secret.items():
            self._gists.drop(uid, digests)

    def _mark(self, record: Record, *, with_history: bool) -> None:
        standing = standing_of(record)
        mine = self.marks.by("uid", [record.uid])
        secret = standing is not None and is_secret(standing.visibility)
        was_secret = any(is_secret(mark.visibility) for mark in mine.values())
        values = [record]
        if with_history:
            self._unmark({row: mark for row, mark in mine.items() if not mark.own})
            mine = {row: mark for row, mark in mine.items() if mark.own}
            if record.type == Type.FACT:
                everything = secret or any(is_secret(mark.visibility) for mark in mine.values())
                values = self._history.versions([record], latest=None if everything else _RECENT_VALUES)
        self._changed_values[record.project].update(value.body for value in values)
        if secret:
            self._followers.withhold(values)
            self._gists.add(values)
        elif was_secret:
            self._followers.show_in(record.project)
        if standing is None:
            return
        subject = fingerprints.subject_of(record)
        known = {mark.digest for mark in mine.values() if mark.subject == subject}
        if not any(
            (m.subject, m.digest, m.standing, m.own) == (subject, _digest(record.body), standing, secret)
            for m in mine.values()
        ):
            self.marks.mark([record], standing, own=secret)
        self.marks.mark([value for value in values[1:] if _digest(value.body) not in known], standing, own=False)

    def _is_shown(self, value: Record) -> bool:
        holder = Reader(self._transaction, value.layer, Extent.only(value.project)).by_key(Type.FACT, value.key or "")
        return holder is not None and not is_secret(holder.visibility) and _digest(holder.body) == _digest(value.body)

    def _marks_of(self, values: Sequence[Record]) -> dict[int, Mark]:
        wanted = defaultdict(set)
        for value in values:
            wanted[fingerprints.subject_of(value), _digest(value.body)].add(value.project)
        found = self.marks.by("digest", {digest for _, digest in wanted})
        return {
            row: mark
            for row, mark in found.items()
            if any(projects_overlap(mark.project, project) for project in wanted[mark.subject, mark.digest])
        }

    def _secret_marks(self, values: Sequence[Record]) -> dict[int, Mark]:
        return {row: mark for row, mark in self._marks_of(values).items() if is_secret(mark.visibility)}


def _digest(text: str) -> str:
    return fingerprints.digest(fingerprints.tokens(text))


def _guarded_fields(record: Record) -> tuple[object, ...]:
    return record.key, record.body, record.visibility, record.deleted is None
