"""Erasing for good: records with their history and copies, or a text wherever it stands."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from slots.store.model import AUTOMATIC_SOURCES, EVERYWHERE, STATE_FIELDS, Change, Record, Scope, Type, with_facts
from slots.store.privacy import fingerprints
from slots.store.privacy.echoes import all_messages, echoes_of, reflections_on, with_other_projects
from slots.store.privacy.fingerprints import Repeaters
from slots.store.privacy.followers import automatic, following
from slots.store.privacy.gists import Gists, is_chatter
from slots.store.privacy.holders import records_holding, redacted_change, titles_cut_from_other_words
from slots.store.privacy.phrases import ERASED, Phrase
from slots.store.privacy.redaction import Redactor
from slots.store.privacy.visibility import COPY_TYPES, HIDDEN, PRIVATE, is_following, is_secret, strictest
from slots.store.space import Space
from slots.store.tables import api_keys

_HOLDERS = (Type.SNAPSHOT, Type.BRANCH)


@dataclass
class Erasure:
    """One erasure, and what it has done besides destroying the records that it was given."""

    space: Space
    copies: list[Record] = field(default_factory=list)
    """Messages, proposals and the like that went with them."""
    redacted: dict[int, Record] = field(default_factory=dict)
    """Records that stay, without the text in them or in their history."""
    changes: int = 0
    within_words: set[int] = field(default_factory=set)
    """Records that keep the text inside a longer word, now or in their history."""
    values: list[Record] = field(default_factory=list)
    """The erased texts, each as the record that had it."""
    similar: dict[int, Record] = field(default_factory=dict)
    """Records that stay, and may say what an erased value said."""

    def __post_init__(self) -> None:
        self.space = self.space.unshadowed()

    def records(self, doomed: Sequence[Record], *, key: str | None = None) -> None:
        """Erase records and their copies.

        With `key`, also the copies of any fact that once had that key, and what a hook saved that repeats a value.
        """
        space = self.space.in_layer(None)
        values = space.history.versions(doomed)
        space.destroy(doomed)
        # A key that lives on names another record now, whose copies stay.
        named = {(record.layer, record.type, record.key) for record in doomed if record.key}
        if key:
            named.add((self.space.layer or "", Type.FACT, key))
        gone = {(layer, name) for layer, type, name in named if not space.in_layer(layer).by_key(type, name)}
        uids = {record.uid for record in doomed}
        # A restore may have put a copy's value into a newer record of the same key.
        said = {(value.layer, value.key, value.body) for value in values if value.type == Type.FACT}
        kept_uids = {fact.uid for fact in space.find(Type.FACT, scope=Scope.LIVE, order=None, key=key)} if key else ()

        def is_copy(fact: Record) -> bool:
            if fact.uid in uids:  # also in another project, if the fact held everywhere or was moved
                return True
            if not space.extent.covers(fact.project) or fact.uid in kept_uids:
                return False
            under_key = key is not None and (fact.layer, fact.key) == (self.space.layer, key)
            return under_key or (fact.layer, fact.key, fact.body) in said

        copied = self._drop_held_facts(space.transaction.whole(), is_copy)
        values += [fact for fact in copied if space.extent.covers(fact.project)]
        if key:
            self._erase_automatic(values)
        written = [
            copy
            for copy in space.every(Type.PROPOSAL, Type.BRANCH_FACT)
            if (copy.layer, copy.data.get("key")) in gone or (copy.layer, copy.data.get("key"), copy.body) in said
        ]
        self.destroy_copies([*written, *echoes_of(space, values)])
        self.values += values

    def _erase_automatic(self, values: Sequence[Record]) -> None:
        """Erase what hooks saved that repeats these values, also from snapshots and branches.

        A fact or episode that is only similar may be another thing that someone asked to keep, so it becomes private.
        """
        for space, known in with_other_projects(self.space, values):
            gists = Gists(known)
            is_doomed = partial(self._is_echo, Repeaters(known), gists)
            doomed = list(filter(is_doomed, automatic(space)))
            doomed += filter(gists.resemble, all_messages(space))
            self.destroy_copies([*doomed, *reflections_on(space, doomed)])
            self._drop_held_facts(space, is_doomed)
            self._withhold_similar(space, gists)
        self._find_twins([value for value in values if value.source in AUTOMATIC_SOURCES])

    def _is_echo(self, repeaters: Repeaters, gists: Gists, record: Record) -> bool:
        if not self._follows(record):
            return False
        if repeaters.includes(record.body):
            return True
        if is_chatter(record):
            return gists.resemble(record)
        return gists.restate(record)

    def _withhold_similar(self, space: Space, gists: Gists) -> None:
        similar = [record for record in automatic(space) if self._follows(record) and gists.resemble(record)]
        for record in similar:
            self.similar[record.id] = _kept_from_showing(space, record)
        uids = {record.uid for record in similar}
        for holder in space.every(*_HOLDERS):
            for state in holder.data.get("facts", []):
                fact = _as_fact(holder, state)
                if fact.uid not in uids and self._follows(fact) and gists.resemble(fact):
                    space.withheld.keep_secret(fact, PRIVATE)
                    self.similar[holder.id] = holder

    def _find_twins(self, requests: Sequence[Record]) -> None:
        """An agent may have saved a request to remember once more, in its own words."""
        if requests:
            twins = self.space.find(Type.FACT, scope=Scope.ANY, order=None, where=Gists(requests).resemble)
            self.similar |= {twin.id: twin for twin in twins}

    def keep_similar_withheld(self, values: Sequence[Record]) -> None:
        """What was withheld for the gist of these values would show once they are gone. Its text is left as it is."""
        for space, known in with_other_projects(self.space, values):
            copies = [copy for copy in (*all_messages(space), *following(space)) if is_secret(copy.visibility)]
            if copies:
                for copy in filter(Gists(known).resemble, copies):
                    self.similar[copy.id] = _kept_from_showing(space, copy)

    def _follows(self, record: Record) -> bool:
        """Whether a hook saved it, so that it goes with an erased value that it repeats.

        Another project asked for its fact to be kept, so that follows only if it is withheld, and would come to show.
        """
        if record.source not in AUTOMATIC_SOURCES:
            return False
        is_anothers_fact = record.type == Type.FACT and not self.space.extent.covers(record.project)
        return not is_anothers_fact or is_following(record.visibility)

    def _drop_held_facts(self, space: Space, is_doomed: Callable[[Record], bool]) -> list[Record]:
        """Take facts out of the space's snapshots and branches, and return them."""
        dropped = []
        for holder in space.every(*_HOLDERS):
            kept = []
            for state in holder.data.get("facts", []):
                fact = _as_fact(holder, state)
                if is_doomed(fact):
                    dropped.append(fact)
                else:
                    kept.append(state)
            if kept != holder.data.get("facts", []):
                self.redacted[holder.id] = space.overwrite(holder, with_facts(holder, kept))
        return dropped

    def text(
        self, text: str, doomed: Sequence[Record] = (), chosen: Callable[[Record], bool] = lambda record: True
    ) -> None:
        """Erase the doomed records. Replace the text in the layer's other chosen records, history and links."""
        space = self.space
        values = space.history.versions(doomed)
        space.destroy(doomed)
        self.destroy_copies(reflections_on(space, values))
        # Now, while they still repeat the whole value: without the text in it, the rest would show.
        self.redact_withheld_copies(values)
        self.values += values
        keys = (record.key for record in space.find(None, scope=Scope.ANY, order=None, contents=False))
        phrase = Phrase(text)
        redactor = Redactor(phrase, filter(None, keys), titles_cut_from_other_words(space, phrase))
        self.within_words = self._redact(space, redactor, records_holding(space, phrase), None, chosen)
        self._redact_in_other_projects(redactor, chosen)
        self.changes += space.links.rename(redactor.text)
        self.changes += _redact_key_labels(space, redactor)
        # What is left of a secret value is as secret as the whole was.
        for project, before, after in redactor.facts:
            holder = _holder_in(space, project)
            old, new = _as_fact(holder, before), _as_fact(holder, after)
            level = space.withheld.secrecy_of(old)
            if is_secret(level):
                space.withheld.keep_secret(new, level)
            self.values.append(old)

    def _redact_in_other_projects(self, redactor: Redactor, chosen: Callable[[Record], bool]) -> None:
        """Their copies of the records that have just lost the text, and not what they wrote themselves."""
        others = self.space.other_projects()
        uids = {record.uid for record in (*self.values, *self.redacted.values())}
        common = [value for value in self.values if value.project == EVERYWHERE]
        for project, before, _ in redactor.facts:
            if project == EVERYWHERE:
                common.append(_as_fact(_holder_in(self.space, project), before))
        repeaters = Repeaters(common)
        repeating = [message for message in all_messages(others) if repeaters.includes(message.body)]
        repeating += [
            record for record in automatic(others) if self._follows(record) and repeaters.includes(record.body)
        ]
        echoes = {record.id: record for record in filter(chosen, repeating)}
        if echoes:
            found = [(record, False) for record in echoes.values()]
            self._redact(others, redactor, found, None, lambda record: record.id in echoes)
        for holder in filter(chosen, others.every(*_HOLDERS)):
            redactor.project = holder.project
            held = holder.data.get("facts", [])
            new = [redactor.state(state) if state.get("uid") in uids else state for state in held]
            if new != held:
                self.redacted[holder.id] = others.overwrite(holder, with_facts(holder, new))

    def finish(self, text: str = "") -> None:
        """Drop the marks of what was erased. The copies that they withheld would show, so those are redacted first."""
        values = list({(value.layer, value.key, value.body): value for value in self.values}.values())
        self.space.withheld.lately_erased.add([*self.values, *self._spellings(text)])
        if text:  # the other earlier values of an erased fact may still stand elsewhere, so they stay marked
            phrase = Phrase(text)
            values = [v for v in values if phrase.is_in(v.body) or phrase.is_in(v.key or "")]
            self.redact_withheld_copies(
                [*values, Record(0, "", "", Type.FACT, 0, 0, 0, body=text, project=self.space.extent.home)]
            )
        else:
            self.redact_withheld_copies(values)
        self.keep_similar_withheld(self.values)
        for project in {self.space.extent.home, *(it.project for it in (*self.values, *self.redacted.values()))}:
            self.space.withheld.note_secret(project)
        self.space.withheld.erase(values, self.space.extent, text=text, layer=self.space.layer)
        self.space.transaction.erased = True
        self.space.transaction.asked_to_erase |= bool(self.values or self.redacted or self.changes)

    def _spellings(self, text: str) -> list[Record]:
        """How a confirmation may repeat an erased text: as it was, or by quoting the result, which has `[erased]`."""
        if not text:
            return []
        project = self.space.extent.home
        if any(record.project == EVERYWHERE for record in (*self.values, *self.redacted.values())):
            project = EVERYWHERE
        return [Record(0, "", "", Type.FACT, 0, 0, 0, body=body, project=project) for body in (text, ERASED)]

    def redact_withheld_copies(self, values: Sequence[Record]) -> None:
        for space, known in with_other_projects(self.space, values):
            for copy in (*space.every(*COPY_TYPES), *following(space)):
                if is_secret(copy.visibility) or copy.expires is not None:
                    for value in fingerprints.repeated_in(fingerprints.copied_text(copy), known):
                        current = space.get_many([copy.id], Scope.ANY).values()
                        found = [(record, False) for record in current]
                        self._redact(space, _BodyRedactor(Phrase(value.body)), found, copy.id, lambda _: True)

    def _redact(
        self,
        space: Space,
        redactor: Redactor,
        found: Iterable[tuple[Record, bool]],
        record_id: int | None,
        chosen: Callable[[Record], bool],
    ) -> set[int]:
        """Returns the records that keep the phrase inside a longer word."""
        touched, within_words = set(), set()
        # History goes first: a record's new state is marked together with its earlier values.
        for change in space.history.holding(redactor.phrase.may_be_in, record_id):
            if not chosen(_subject_of(change)):
                continue
            redactor.project, redactor.within_words = change.project, False
            new = redacted_change(redactor, change)
            if redactor.within_words:
                within_words.add(change.record_id)
            if new != change:
                space.history.rewrite(new)
                self.changes += 1
                touched.add(change.record_id)
        for record, unreadable in found:
            changed = record
            redactor.project, redactor.within_words = record.project, False
            if chosen(record):
                changed = replace(record, **redactor.state(record.state()))
            if redactor.within_words:
                within_words.add(record.id)
            if changed != record or unreadable:
                space.overwrite(record, changed)
                touched.add(record.id)
        self.redacted |= space.get_many(list(touched), Scope.ANY)
        return within_words

    def destroy_copies(self, copies: Sequence[Record]) -> None:
        unique = list({copy.id: copy for copy in copies}.values())
        self.space.in_layer(None).destroy(unique)
        self.copies += unique


class _BodyRedactor(Redactor):
    def state(self, state: Mapping[str, Any]) -> dict[str, Any]:
        return {**state, "body": self.text(state["body"])}

    def key(self, type: str, key: str | None) -> str | None:
        return key


@contextmanager
def rehearsal(space: Space) -> Iterator[None]:
    """Undo every write of the block, so that a preview is made by the very code that erases."""
    savepoint = space.transaction.connection.begin_nested()
    call = space.transaction
    before = call.erased, call.asked_to_erase, set(call.changed_everywhere)
    yield
    savepoint.rollback()
    call.erased, call.asked_to_erase, call.changed_everywhere = before


def _kept_from_showing(space: Space, record: Record) -> Record:
    """A message has no visibility of its own, so it goes to the bin."""
    if record.type in COPY_TYPES:
        return space.overwrite(record, replace(record, deleted=record.deleted or space.now))
    level = PRIVATE if record.type == Type.FACT else HIDDEN
    return space.overwrite(record, replace(record, visibility=strictest(level, record.visibility)))


def _redact_key_labels(space: Space, redactor: Redactor) -> int:
    """An API key's label is the only text that a tool stores outside the records."""
    call = space.transaction
    count = 0
    for key in call.connection.execute(api_keys.select().where(api_keys.c.owner == call.owner)).all():
        label = redactor.text(key.label)
        if label != key.label:
            count += call.write(api_keys.update().where(api_keys.c.id == key.id).values(label=label)).rowcount
    return count


def _holder_in(space: Space, project: str) -> Record:
    """Stands for the record that a redacted state was found in."""
    return Record(0, "redacted", space.layer or "", Type.FACT, 0, 0, 0, project=project)


def _as_fact(holder: Record, state: Mapping[str, Any]) -> Record:
    fields = {name: state[name] for name in ("uid", *STATE_FIELDS) if name in state and name != "type"}
    return replace(holder, type=Type.FACT.value, **fields)


def _subject_of(change: Change) -> Record:
    kind = (change.after or {}).get("kind", "")
    return Record(change.record_id, "", change.layer, change.type, change.time, change.time, change.time, kind=kind)
