"""Working memory: the last conversation lines and the scratch pad."""

from __future__ import annotations

from typing import TYPE_CHECKING

from slots.memory.facts.saving import save_fact
from slots.memory.views import listing, present, times
from slots.parameters import Result
from slots.store.model import Order, Record, Scope, Type
from slots.store.privacy.visibility import VISIBLE, is_secret, may_read

if TYPE_CHECKING:
    from slots.store.space import Space

MOST_MESSAGES = 50
MOST_NOTES = 20


def log_message(space: Space, text: str, sender: str, *, saved: bool) -> Record:
    message = space.add(Type.MESSAGE, body=text, kind=sender, tags=["saved"] if saved else [])
    trim_messages(space)
    return message


def trim_messages(space: Space) -> None:
    old = space.own().find(Type.MESSAGE, scope=Scope.LIVE, limit=10 * MOST_MESSAGES, offset=MOST_MESSAGES)
    space.destroy(old, keep_history=True)
    space.history.tally([change for message in old for change in space.history.find(record_id=message.id)])


def shown_messages(space: Space) -> list[Record]:
    """Newest first. One that repeats a withheld value has been marked, and is not among them."""
    return space.own().find(Type.MESSAGE, limit=MOST_MESSAGES)


def pad(space: Space) -> list[Record]:
    """The scratch notes, last changed first, including those that repeat a private value."""
    return space.find(Type.NOTE, scope=Scope.LIVE, order=Order.CHANGED)


def write_note(space: Space, key: str, content: str) -> tuple[Record, list[Record]]:
    """Set a scratch note. Returns it, and the notes that had to go to the bin to make room."""
    note = space.put(Type.NOTE, key, body=content)
    return note, evict_notes(space, sparing={note.id})


def evict_notes(space: Space, sparing: set[int]) -> list[Record]:
    """Bring the pad down to its size, by moving the longest unchanged notes to the bin."""
    notes = sorted(pad(space.own()), key=lambda note: note.id not in sparing)
    return [space.remove(old, "evict") for old in notes[MOST_NOTES:]]


def note_view(note: Record, now: float, *, exact: bool) -> Result:
    """A note that repeats a private or hidden value shows its text only to someone who gives its key."""
    if may_read(note.state(), now, exact=exact):
        return {"id": note.id, "key": note.key, "content": note.body, **times(note)}
    return {"id": note.id, "key": note.key, "private": True, **times(note)}


def promote_notes(space: Space, notes: list[Record], *, as_facts: bool) -> Result:
    """A private note makes a fact as secret as the value in it. An episode cannot be private, so there it stays."""
    promoted, skipped = [], []
    for note in notes:
        secrecy = space.withheld.secrecy_in(note.body)
        if as_facts:
            fields = present(visibility=secrecy) if is_secret(secrecy) else {}
            new = save_fact(space, note.key or "", note.body, **fields)
        elif is_secret(secrecy):
            skipped.append({"key": note.key, "reason": "it repeats a private or hidden fact; promote it to l4"})
            continue
        else:
            new = space.add(Type.EPISODE, body=note.body, tags=[note.key])
        space.remove(note, "promote")
        row: Result = {"key": note.key, "type": new.type, "id": new.id}
        if new.visibility != VISIBLE:
            row["visibility"] = new.visibility
        promoted.append(row)
    return listing("promoted", promoted) | present(skipped=skipped)
