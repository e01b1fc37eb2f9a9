"""Finding and counting the records that hold a text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from slots.store.model import Change, Record, Scope, Type
from slots.store.privacy.fingerprints import Repeaters
from slots.store.privacy.phrases import Phrase
from slots.store.privacy.redaction import Redactor
from slots.store.space import Space
from slots.store.tables import from_json, records, row_as_record, rows_by_id, within


def records_holding(space: Space, phrase: Phrase) -> Iterator[tuple[Record, bool]]:
    """Records that may hold the phrase, each with whether it does so in tags or data that cannot be read."""
    mine = (records.c.owner == space.transaction.owner, records.c.layer.in_(space.layers))
    for rows in rows_by_id(space.transaction.connection, records, *mine, *within(records, space.extent)):
        for row in rows:
            if phrase.may_be_in("\n".join(value for value in row if isinstance(value, str))):
                broken = [raw for raw, shape in ((row.tags, list), (row.data, dict)) if from_json(raw, shape) is None]
                yield row_as_record(row), any(map(phrase.is_in, broken))


def count_holders(space: Space, text: str) -> Counter[str]:
    """How many records of the space hold a text, now or in their history, by project."""
    if space.extent.reads == ():
        return Counter()
    phrase = Phrase(text)
    redactor = Redactor(phrase, spared_titles=titles_cut_from_other_words(space, phrase))
    changes = space.history.holding(redactor.phrase.may_be_in, None)
    holders = {change.record_id: change.project for change in changes if redacted_change(redactor, change) != change}
    for record, _ in records_holding(space, redactor.phrase):
        if redactor.state(record.state()) != record.state():
            holders[record.id] = record.project
    return Counter(holders.values())


def count_repeaters(space: Space, values: Sequence[Record]) -> Counter[str]:
    """How many records of the space now hold the whole text of one of these, by project."""
    if not values:
        return Counter()
    repeaters = Repeaters(values)

    def repeats(record: Record) -> bool:
        return repeaters.includes(f"{record.title}\n{record.body}\n{record.data or ''}")

    return Counter(record.project for record in space.find(None, scope=Scope.ANY, order=None, where=repeats))


def projects_named(space: Space, text: str) -> list[str]:
    """The projects whose name, folder or remote holds a text. Only erasing the project takes it from there."""
    phrase = Phrase(text)
    described = {it.name: f"{it.name} {it.path} {it.remote}" for it in space.transaction.projects.by_id.values()}
    return [name for name, description in described.items() if phrase.is_in(description)]


def redacted_change(redactor: Redactor, change: Change) -> Change:
    before, after = (state and redactor.state(state) for state in (change.before, change.after))
    if after:
        key = after["key"]
    elif change.type == Type.MESSAGE:
        key = change.key  # the key of a tally is its count
    else:
        key = redactor.key(change.type, change.key)
    return replace(change, key=key, before=before, after=after)


def titles_cut_from_other_words(space: Space, phrase: Phrase) -> Iterator[str]:
    """`Chris…` is what is left of `Christian`, unless the page goes on to say `Christiane`."""
    for page in space.every(Type.PAGE):
        opening = page.title.removesuffix("…")
        if opening != page.title and not phrase.is_in(page.body) and " ".join(page.body.split()).startswith(opening):
            yield page.title
