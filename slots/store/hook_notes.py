"""What automatic saving notes beside the records, in the transaction that writes them. It holds no text."""

from hashlib import sha256

from slots.store import meta
from slots.store.access import Access

_RECEIPTS = "spool_receipts:"
_CONFIDENTIAL = "confidential_turn:"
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
    return max(map(float, meta.read(transaction.connection, meta.LAST_ERASURE + transaction.owner)), default=0)


def set_confidential(transaction: Access, session: str, is_confidential: bool) -> None:
    """For the turn that a person's message has begun."""
    name, turn = _CONFIDENTIAL + transaction.owner, _turn(transaction, session)
    meta.drop(transaction.connection, name, [turn])
    if is_confidential:
        meta.add(transaction.connection, name, turn)


def is_confidential(transaction: Access, session: str) -> bool:
    return _turn(transaction, session) in meta.read(transaction.connection, _CONFIDENTIAL + transaction.owner)


def _turn(transaction: Access, session: str) -> str:
    return sha256(f"{transaction.project.id}:{session}".encode(errors="replace")).hexdigest()[:24]
