"""Working memory: the last conversation lines and the scratch pad."""

from __future__ import annotations

from itertools import chain
from typing import TYPE_CHECKING

from slots.search.terms import fold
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
    withheld = withheld_in(space, "\n".join(message.body for message in messages))
    return [message for message in messages if not any(repeats(message.body, record) for record in withheld)]


def withheld_in(space: Space, text: str) -> list[Record]:
    """The deleted, expired, hidden and private records, of either layer, whose text, now or once, this repeats."""
    if not text:
        return []
    folded, everywhere = fold(text), space.in_layer(None)
    withheld = {type: everywhere.find(type, scope=Scope.WITHHELD, order=None) for type in SEARCHABLE}
    versions = everywhere.history.versions(withheld.pop(Type.FACT))
    return [
        record
        for record in chain(versions, *withheld.values())
        if fold(record.body).strip() in folded and repeats(text, record)
    ]


def write_note(space: Space, key: str, content: str) -> tuple[Record, list[Record]]:
    """Set a scratch note. Returns it, and the notes that had to go to the bin to make room."""
    note = space.put(Type.NOTE, key, body=content)
    return note, evict_notes(space, sparing={note.id})


def evict_notes(space: Space, sparing: set[int]) -> list[Record]:
    """Bring the pad down to its size, by moving the longest unchanged notes to the bin."""
    notes = sorted(space.find(Type.NOTE, order=Order.CHANGED), key=lambda note: note.id not in sparing)
    return [space.remove(old, "evict") for old in notes[MOST_NOTES:]]
