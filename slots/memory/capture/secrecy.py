"""How much of a session's message may be kept, by what the session has said of passwords."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Protocol

from slots.common import credentials


class Keep(StrEnum):
    ALL = "all"
    ASKED = "asked"
    """What a request, a watch, a rule or the caller's importance asks for. It is not logged, and is no summary."""
    REQUESTS = "requests"
    """Only the person's own requests to remember."""
    NOTHING = "nothing"


class Secrecy(Protocol):
    """What a session carries from one message to the next."""

    holds_secret: bool
    awaits_password: bool


def judge(session: Secrecy, text: str, *, from_person: bool, requests: Sequence[str] = ()) -> Keep:
    """It also notes in the session what the message means for later ones. `requests` are the text's, masked."""
    speaks = credentials.speaks_of_passwords(text)
    # A request is saved word for word, so a doubt is enough. The agent can tell which word is a password.
    may_give = speaks and (bool(requests) or credentials.may_give_a_password(text))
    has_odd_request = any(any(credentials.very_odd_words(request)) for request in requests)
    is_answer = from_person and session.awaits_password
    session.awaits_password = may_give or (session.awaits_password and not from_person)
    session.holds_secret |= may_give
    if may_give or is_answer or has_odd_request:
        return Keep.NOTHING
    if speaks or session.holds_secret:
        return Keep.ASKED
    return Keep.ALL
