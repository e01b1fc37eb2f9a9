"""Opening and closing sessions."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from slots.errors import ToolError
from slots.memory.context.sources import CLOSED, OPEN
from slots.memory.views import missing
from slots.store.model import Record, Type

if TYPE_CHECKING:
    from slots.store.space import Space


def open_session(space: Space) -> Record:
    return space.add(Type.SESSION, key=f"s-{os.urandom(6).hex()}", kind=OPEN)


def find_open_session(space: Space, session_id: str) -> Record:
    session = space.by_key(Type.SESSION, session_id)
    if session is None:
        raise missing("session", session_id, "memory_session_list shows the ids")
    if session.kind != OPEN:
        raise ToolError(f"Session {session.key} is already closed. memory_session_start opens a new one.")
    return session


def close_session(
    space: Space, session: Record, summary: str, topics: list[str], state_deltas: dict[str, Any], message_count: int
) -> Record:
    data = {"state_deltas": state_deltas, "message_count": message_count}
    said: dict[str, Any] = {"body": summary, "tags": topics, "data": data, "source": space.transaction.actor}
    return space.update(session, operation="close", kind=CLOSED, occurred=space.now, **said)
