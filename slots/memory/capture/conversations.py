"""Which messages and summaries `memory_hook` leaves out, because their session may hold a secret.

Without a session's id, all that is known is the latest turn.
"""

from slots.memory.capture.secrecy import Keep, judge
from slots.store import hook_notes
from slots.store.access import Access
from slots.store.hook_notes import Conversation


def note_start(transaction: Access, session: str) -> None:
    if session and transaction.writes:
        hook_notes.keep_conversation(transaction, session, _known(transaction, session))


def note_prompt(transaction: Access, session: str, text: str, requests: list[str], *, holds_secret: bool) -> Keep:
    state = _known(transaction, session)
    if state.is_answered and not session and not state.awaits_password:
        state = Conversation()
    elif state.is_answered:
        state.is_answered = state.saved_request = False
    state.prompted = transaction.now
    state.holds_secret |= holds_secret
    state.saved_request |= bool(requests)
    keep = judge(state, text, from_person=True, requests=requests)
    hook_notes.keep_conversation(transaction, session, state)
    return keep


def latest_prompt(transaction: Access, session: str) -> float | None:
    """When it came, by the store's clock."""
    return _known(transaction, session).prompted


def note_reply(transaction: Access, session: str, text: str) -> Keep | None:
    """None if it may repeat what the model has been told."""
    is_known = bool(session) or hook_notes.conversation(transaction, session) is not None
    state = _known(transaction, session)
    may_repeat = state.saved_request or _knows_secret(transaction, state)
    keep = judge(state, text, from_person=False)
    state.is_answered = True
    if is_known or state.awaits_password:
        hook_notes.keep_conversation(transaction, session, state)
    return None if may_repeat else keep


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
