"""Which messages and summaries `memory_hook` leaves out, because their session may hold a secret.

Without a session's id, all that is known is the latest turn.
"""

from slots.store import hook_notes
from slots.store.access import Access
from slots.store.hook_notes import Conversation


def note_start(transaction: Access, session: str) -> None:
    if session and transaction.writes:
        hook_notes.keep_conversation(transaction, session, _known(transaction, session))


def note_prompt(transaction: Access, session: str, *, holds_secret: bool, has_request: bool) -> bool:
    """False if it is not to be logged."""
    state = _known(transaction, session)
    if state.is_answered:
        state = Conversation(state.started, state.holds_secret) if session else Conversation()
    state.prompted = transaction.now
    state.holds_secret |= holds_secret
    state.saved_request |= has_request
    hook_notes.keep_conversation(transaction, session, state)
    return not state.holds_secret


def latest_prompt(transaction: Access, session: str) -> float | None:
    """When it came, by the store's clock."""
    return _known(transaction, session).prompted


def admit_reply(transaction: Access, session: str, *, holds_secret: bool) -> bool:
    """Note a reply. False if it is not to be stored."""
    if not session and not holds_secret and hook_notes.conversation(transaction, session) is None:
        return True
    state = _known(transaction, session)
    is_admitted = not state.saved_request and not _knows_secret(transaction, state)
    state.holds_secret |= holds_secret
    state.is_answered = not holds_secret  # it may ask for a password, so the turn goes on to the answer
    hook_notes.keep_conversation(transaction, session, state)
    return is_admitted


def admit_summary(transaction: Access, session: str) -> bool:
    """Note a session's end. False if its summary is not to be stored."""
    state = _known(transaction, session)
    if not session:
        hook_notes.keep_conversation(transaction, session, None)
    return not _knows_secret(transaction, state)


def _known(transaction: Access, session: str) -> Conversation:
    return hook_notes.conversation(transaction, session) or Conversation()


def _knows_secret(transaction: Access, state: Conversation) -> bool:
    return state.holds_secret or hook_notes.has_secret_since(transaction, state.started)
