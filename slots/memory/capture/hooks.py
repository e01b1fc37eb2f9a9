"""What each client lifecycle event does."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pydantic import AliasChoices, ConfigDict, Field

from slots.call import Context
from slots.common import credentials
from slots.errors import ArgumentError
from slots.memory.capture import auto_save
from slots.memory.capture.requests import requests_in
from slots.memory.capture.screening import screen
from slots.memory.capture.secrecy import Keep
from slots.memory.context import sources
from slots.memory.context.token_budget import estimate
from slots.memory.records.messages import shown_messages
from slots.memory.records.sessions import close_session, find_open_session, open_session
from slots.memory.views import present
from slots.parameters import Count, Payload, Positive, Result, Share, Text
from slots.store.model import Record, Type

if TYPE_CHECKING:
    from slots.store.space import Space

_KEPT_UNDER_PRESSURE = 10
_NOT_STORABLE = "it is private or erased text, may give a password, or is the client's own"
_CONFIDENTIAL = "the person keeps this turn out of memory"
_MAY_GIVE = "it may give a password. Save what should last with `think`, and leave any password out"
_REPEATS = "it repeats a private or hidden fact, or an erased text"
_MAY_REPEAT = "it may repeat a confidential prompt, a credential, a request to remember, or an erased or private value"


class _Event(Payload):
    # Clients send their own fields along, such as a working directory or a transcript's path.
    model_config = ConfigDict(extra="ignore")

    text: str = Field("", validation_alias=AliasChoices("text", "content", "message", "prompt"))
    sender: str = Field("", validation_alias=AliasChoices("sender", "role"))
    importance: Share | None = None
    summary: str = ""
    session_id: str = ""
    topics: list[Text] = Field(default_factory=list)
    state_deltas: dict[str, Any] = Field(default_factory=dict)
    message_count: Count = 0
    state: str = Field("", validation_alias=AliasChoices("state", "name"))
    budget: Positive = 2000


def handle(ctx: Context, space: Space, event: str, payload: dict[str, Any] | None) -> Result:
    from slots.memory.capture import conversations  # SQLAlchemy loads at the first call, not at start

    given = _Event.read("payload", payload)
    # The text and the summary are masked instead, and a client's own fields are never stored.
    space.transaction.unclear = credentials.unclear_passwords(given.model_dump(exclude={"text", "summary"}))
    if event in auto_save.MESSAGE_EVENTS:
        return _capture(ctx, space, event, given)
    match event:
        case "session_started" | "post_context_compression":
            conversations.note_start(space.transaction, given.session_id)
            packer, _ = sources.pack_wake_up(space, given.budget)
            return {"context": packer.markdown, **packer.report()}
        case "session_ended":
            summary = _needed(event, "summary", given.summary or given.text)
            speaks_of_passwords = credentials.speaks_of_passwords(summary)
            summary = _without_odd_words(space, _storable(space, summary))
            session = _session_to_close(space.own(), given.session_id)
            if not conversations.admit_summary(space.transaction, given.session_id) or speaks_of_passwords:
                close_session(space, session, "", [], {}, given.message_count)
                return {"saved": False, "session_id": session.key, "reason": _MAY_REPEAT}
            close_session(space, session, summary, given.topics, given.state_deltas, given.message_count)
            if not summary:
                return {"saved": False, "session_id": session.key, "reason": _NOT_STORABLE}
            return {"saved": True, "session_id": session.key} | _watched(space, event, summary, given)
        case "state_entered" | "state_exited":
            state = _needed(event, "state", given.state or given.text)
            text = f"{event.removeprefix('state_').capitalize()} state {state}"
            if given.state and given.text:
                text += f": {given.text}"
            text = _storable(space, text)
            if not text:
                return {"saved": False, "reason": _NOT_STORABLE}
            tags = [event, "state"]
            if given.state and given.state in text:
                tags.append(given.state)
            episode = space.add(Type.EPISODE, body=text, tags=tags)
            return {"saved": True, "episode_id": episode.id} | _watched(space, event, text, given)
        case "post_session_diff":
            unsaved = [message for message in shown_messages(space) if not message.tags]
            rows = [{"id": message.id, "text": message.body, "created_at": message.created} for message in unsaved]
            return {"unsaved": rows, "count": len(rows)}
        case _:
            return _working_memory(space)


def _capture(ctx: Context, space: Space, event: str, given: _Event) -> Result:
    from slots.memory.capture import conversations  # SQLAlchemy loads at the first call, not at start

    from_person = auto_save.is_from_person(event, given.sender)
    screened = screen(_needed(event, "text", given.text), from_person=from_person)
    text, is_confidential = _masked(space, screened.text), screened.is_confidential
    is_judged_by_caller = given.importance is not None or event == "auto_save_candidate"
    requests = requests_in(text) if from_person and not is_judged_by_caller else []
    reason = _CONFIDENTIAL if is_confidential else _NOT_STORABLE
    if screened.may_point_back:
        turn_before = conversations.latest_prompt(space.transaction, given.session_id)
        if turn_before is not None:
            auto_save.retract_turn(space, turn_before)
    keep: Keep | None = Keep.ALL
    if not from_person:
        keep = conversations.note_reply(space.transaction, given.session_id, screened.text)
        if keep is Keep.NOTHING:  # the model may have read a password in the prompt
            prompted = conversations.latest_prompt(space.transaction, given.session_id)
            if prompted is not None:
                auto_save.retract_prompt(space, prompted)
    elif text or is_confidential:
        holds_secret = is_confidential or text != screened.text
        keep = conversations.note_prompt(
            space.transaction, given.session_id, screened.text, requests, holds_secret=holds_secret
        )
    if keep is None:
        text, reason, keep = "", _MAY_REPEAT, Keep.NOTHING
    elif text and keep is Keep.NOTHING:
        text, reason = "", _MAY_GIVE
    # A mask can hide a part of such a value, and leave the rest.
    if text and text != screened.text and not auto_save.may_repeat(space, screened.text):
        text, reason = "", _REPEATS
    if not text:
        return {"saved": False, "reason": reason, "importance": 0, "boost": 0, "tags": []}
    message = auto_save.Message(event, text, given.sender, requests, given.importance, keep)
    return auto_save.capture_message(space, ctx.services.rules, message)


def _storable(space: Space, text: str) -> str:
    screened = screen(text, from_person=False).text
    if space.withheld.repeats_erased(screened) or credentials.may_give_a_password(screened):
        return ""
    return _masked(space, screened)


def _masked(space: Space, text: str) -> str:
    """Nobody can reword what a client reports, so words that only may be a password are masked too."""
    masked, count = credentials.mask(text, also_unclear=True)
    space.transaction.masked += count
    return masked


def _without_odd_words(space: Space, text: str) -> str:
    masked = credentials.mask_odd_words(text)
    space.transaction.masked += masked != text
    return masked


def _needed(event: str, field: str, value: str) -> str:
    if not value.strip():
        raise ArgumentError(f"Event '{event}' needs `{field}` in `payload`.")
    return value


def _session_to_close(space: Space, session_id: str) -> Record:
    """The named session, else the newest open one. A client's own session id is not ours, and is no error."""
    if session_id and space.by_key(Type.SESSION, session_id):
        return find_open_session(space, session_id)
    if not session_id:
        newest = space.find(Type.SESSION, kind=sources.OPEN, limit=1)
        if newest:
            return newest[0]
    return open_session(space)


def _watched(space: Space, event: str, text: str, given: _Event) -> Result:
    importance = auto_save.THRESHOLD if given.importance is None else given.importance
    return present(records=auto_save.run_watches(space, auto_save.Report(event, text, given.sender, importance, [])))


def _working_memory(space: Space) -> Result:
    messages = shown_messages(space)
    notes = space.find(Type.NOTE)
    spare = [message for index, message in enumerate(messages) if message.tags or index >= _KEPT_UNDER_PRESSURE]
    return {
        "messages": len(messages),
        "scratch_notes": len(notes),
        "estimated_tokens": sum(estimate(record.body) for record in (*messages, *notes)),
        "could_go": {
            "message_ids": [message.id for message in spare],
            "estimated_tokens": sum(estimate(message.body) for message in spare),
            "why": f"already saved as memories, or older than the last {_KEPT_UNDER_PRESSURE}",
        },
    }
