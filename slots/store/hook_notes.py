"""What automatic saving notes beside the records, in the transaction that writes them. It holds no text."""

import json
import time
from dataclasses import astuple, dataclass, field
from hashlib import sha256
from typing import Any

from slots.store import meta
from slots.store.access import Access
from slots.store.model import EVERYWHERE

_RECEIPTS = "spool_receipts:"
_SECRET = "last_secret:"
_CONVERSATIONS = "conversations:"
_KEPT_CONVERSATIONS = 200
_KEPT_RECEIPTS = 100


def claim(transaction: Access, event_id: str) -> bool:
    """Note that a hook's event is being saved. False if it has been."""
    name = _RECEIPTS + transaction.owner
    receipts = "".join(meta.read(transaction.connection, name)).split()
    if event_id in receipts:
        return False
    meta.put(transaction.connection, name, " ".join([event_id, *receipts][:_KEPT_RECEIPTS]))
    return True


def last_erasure(transaction: Access) -> float:
    """The system time of the owner's latest. 0 if there was none."""
    return meta.read_time(transaction.connection, meta.LAST_ERASURE + transaction.owner)


def note_secret(transaction: Access, project: str) -> None:
    """An erasure was asked for in a project, or a value of it was made private or hidden."""
    meta.put(transaction.connection, _SECRET + _digest(transaction.owner, project), repr(time.time()))


def has_secret_since(transaction: Access, start: float) -> bool:
    """Whether that happened in the call's project or everywhere since a system time. A model may then know the text."""
    return any(noted >= start for noted in _secret_times(transaction, transaction.project.id, EVERYWHERE))


def hand_over_secret(transaction: Access, project: str, heir: str) -> None:
    """A project's running sessions go on in its heir, and still know what they knew."""
    noted = _secret_times(transaction, project, heir)
    if noted:
        meta.put(transaction.connection, _SECRET + _digest(transaction.owner, heir), repr(max(noted)))


def _secret_times(transaction: Access, *projects: str) -> list[float]:
    names = {_SECRET + _digest(transaction.owner, project) for project in projects}
    return [float(noted) for name in names for noted in meta.read(transaction.connection, name)]


@dataclass
class Conversation:
    """What is known of a session that reports through `memory_hook`, or of a turn if it gives no id."""

    started: float = field(default_factory=time.time)
    holds_secret: bool = False
    saved_request: bool = False
    """In the latest turn."""
    is_answered: bool = False
    prompted: float | None = None
    """When the latest prompt came, by the store's clock."""
    awaits_password: bool = False
    """The latest reply may have asked for one."""


def conversation(transaction: Access, session: str) -> Conversation | None:
    fields = _conversations(transaction).get(_digest(transaction.project.id, session))
    return Conversation(*fields) if fields else None


def keep_conversation(transaction: Access, session: str, state: Conversation | None) -> None:
    """None forgets it. Only those that were heard from last are kept."""
    known, name = _conversations(transaction), _digest(transaction.project.id, session)
    known.pop(name, None)
    if state:
        known[name] = astuple(state)
    latest = dict(list(known.items())[-_KEPT_CONVERSATIONS:])
    meta.put(transaction.connection, _CONVERSATIONS + transaction.owner, json.dumps(latest))


def _conversations(transaction: Access) -> dict[str, Any]:
    stored = meta.read(transaction.connection, _CONVERSATIONS + transaction.owner)
    return dict(json.loads(stored[0])) if stored else {}


def _digest(*names: str) -> str:
    return sha256(json.dumps(names).encode()).hexdigest()[:24]
