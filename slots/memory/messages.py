"""Working memory: the last conversation lines and the scratch pad."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from slots.search.text.terms import fold
from slots.store.erasure import repeats
from slots.store.model import SEARCHABLE, Order, Record, Scope, Type

if TYPE_CHECKING:
    from slots.store.space import Space

MOST_MESSAGES = 50
MOST_NOTES = 20


def log_message(space: Space, text: str, sender: str, *, saved: bool) -> Record:
    message = space.add(Type.MESSAGE, body=text, kind=sender, tags=["saved"] if saved else [])
    trim_messages(space)
    return message


def trim_messages(space: Space) -> None:
    # Their log entries hold no text, and stay for the report card.
    space.destroy(space.find(Type.MESSAGE, limit=10 * MOST_MESSAGES, offset=MOST_MESSAGES), keep_history=True)


def shown_messages(space: Space) -> list[Record]:
    """Messages, newest first, without those that repeat what is deleted, expired, hidden or private."""
    messages = space.find(Type.MESSAGE, limit=MOST_MESSAGES)
    revealing = repeating_withheld(space, {message.id: message.body for message in messages})
    return [message for message in messages if message.id not in revealing]


def repeating_withheld(space: Space, texts: dict[int, str]) -> set[int]:
    """The ids of the texts that repeat a withheld record. Those records are read once for all."""
    withheld = withheld_in(space, "\n".join(texts.values()))
    return {id for id, text in texts.items() if any(repeats(text, record) for record in withheld)}


def withheld_in(space: Space, text: str) -> list[Record]:
    """The deleted, expired, hidden and private records, of either layer, whose text, now or once, this repeats."""
    if not text:
        return []
    folded, everywhere = fold(text), space.in_layer(None)

    def is_repeated(record: Record) -> bool:
        return fold(record.body).strip() in folded and repeats(text, record)

    withheld = partial(everywhere.find, scope=Scope.WITHHELD, order=None)
    others = (record for type in SEARCHABLE if type != Type.FACT for record in withheld(type, where=is_repeated))
    return [*filter(is_repeated, everywhere.history.versions(withheld(Type.FACT))), *others]


def write_note(space: Space, key: str, content: str) -> tuple[Record, list[Record]]:
    """Set a scratch note. Returns it, and the notes that had to go to the bin to make room."""
    note = space.put(Type.NOTE, key, body=content)
    return note, evict_notes(space, sparing={note.id})


def evict_notes(space: Space, sparing: set[int]) -> list[Record]:
    """Bring the pad down to its size, by moving the longest unchanged notes to the bin."""
    notes = sorted(space.find(Type.NOTE, order=Order.CHANGED), key=lambda note: note.id not in sparing)
    return [space.remove(old, "evict") for old in notes[MOST_NOTES:]]
