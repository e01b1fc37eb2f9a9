"""How much of a session's message may be kept, by what the session has said of passwords."""

from enum import StrEnum
from typing import Protocol

from slots.common import credentials


class Keep(StrEnum):
    ALL = "all"
    ASKED = "asked"
    """What a request, a watch, a rule or the caller's importance asks for. It is not logged, and is no summary."""
    REQUESTS = "requests"
    """At most the person's own requests to remember."""


class Secrecy(Protocol):
    """What a session carries from one message to the next."""

    holds_secret: bool
    awaits_password: bool


def judge(session: Secrecy, text: str, *, from_person: bool) -> Keep:
    """It also notes in the session what the message means for later ones."""
    speaks = credentials.speaks_of_passwords(text)
    may_give = speaks and credentials.may_give_a_password(text)
    is_answer = from_person and session.awaits_password
    session.awaits_password = may_give and not from_person
    session.holds_secret |= may_give
    if may_give or is_answer:
        return Keep.REQUESTS
    if speaks or session.holds_secret:
        return Keep.ASKED
    return Keep.ALL


def safe_requests(masked_requests: list[str], keep: Keep) -> list[str]:
    """Those that a hook may save. Any word of the others could be a password, which the agent can tell."""
    safe = [request for request in masked_requests if not any(credentials.very_odd_words(request))]
    if keep is Keep.REQUESTS:
        return list(filter(credentials.ends_in_its_mask, safe))
    return safe
