"""Deciding what to keep of text that a client reports: requests to remember, and what watches and rules name."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from slots.common import credentials
from slots.memory.capture import proposals
from slots.memory.capture.rules import RuleBook
from slots.memory.capture.screening import is_shortened, shortened
from slots.memory.capture.secrecy import Keep
from slots.memory.context.sources import CLOSED, ENABLED, REMEMBERED, latest_episodes
from slots.memory.facts.saving import save_unnamed_fact, unnamed_key
from slots.memory.records.messages import MOST_MESSAGES, log_message
from slots.memory.views import WENT_ON, present
from slots.parameters import Payload, Result, Share, Text
from slots.search.text.terms import mentions
from slots.store.model import Order, Record, Scope, Type

if TYPE_CHECKING:
    from slots.store.space import Space

AUTO_SAVE, NOT_SAVED, MATCHED = "auto_save", "not_saved", "matched"
MESSAGE_EVENTS = ("new_message", "on_turn_end", "auto_save_candidate")
WATCHED_EVENTS = (*MESSAGE_EVENTS, "session_ended", "state_entered", "state_exited")
WATCH_ACTIONS = ("save_episode", "save_fact", "propose")
THRESHOLD = 0.5
ASSISTANT = "assistant"
LONGEST_REQUEST = 600
LONGEST_MESSAGE = 4000
_NOT_A_PERSON = (ASSISTANT, "agent", "ai", "bot", "model", "system", "tool")
_SHORTEST_SUMMARY = 40


class Condition(Payload):
    """What a watch rule asks of an event. Every part that is given must hold."""

    keywords: list[Text] | None = None
    sender: str = ""
    min_importance: Share = 0


@dataclass(frozen=True)
class Report:
    """An event that a client reported, with the importance and tags that it was given."""

    event: str
    text: str
    sender: str
    importance: float
    tags: list[str]


@dataclass(frozen=True)
class Message:
    """A screened line of a conversation."""

    event: str
    text: str
    sender: str
    requests: list[str]
    """The parts of it that ask to be remembered."""
    importance: float | None = None
    """If its reporter gave one."""
    keep: Keep = Keep.ALL


def is_from_person(event: str, sender: str) -> bool:
    if not sender:
        return event != "on_turn_end"
    return sender.casefold() not in _NOT_A_PERSON


def capture_message(space: Space, rules: RuleBook, message: Message) -> Result:
    applied = rules.apply(message.text)
    importance = round(min(_importance(message) + applied.boost, 1), 4)
    report = Report(message.event, message.text, message.sender, importance, applied.tags)
    reason: str | None = None
    if space.withheld.repeats_erased(message.text):
        saved, reason = _save_requests(space, message.requests, report.tags), "it repeats an erased text"
    elif message.keep is Keep.REQUESTS:
        saved = _save_requests(space, message.requests, report.tags)
    else:
        saved, reason = _save(space, report, message.requests)
        if message.keep is Keep.ALL:
            text = credentials.mask_odd_words(shortened(message.text, LONGEST_MESSAGE))
            logged = log_message(space, text, message.sender, saved=bool(saved))
            if not saved:
                space.history.note(NOT_SAVED, logged)
        elif not saved:
            reason = f"{reason}; it is not logged, since its session may hold a password or confidential text"
    scores = {"importance": report.importance, "boost": applied.boost, "tags": report.tags}
    return {"saved": bool(saved), **present(records=saved, reason=reason, warning=rules.problem), **scores}


def is_watched(space: Space, rules: RuleBook, message: Message) -> bool:
    """Whether a watch or an operator's rule may ask to save or tag the message."""
    applied = rules.apply(message.text)
    report = Report(message.event, message.text, message.sender, _importance(message), [])
    return bool(applied.boost or applied.tags or _matching_watches(space, report))


def may_repeat(space: Space, text: str) -> bool:
    """Whether a text that nobody asked to keep is free of private, hidden and erased values."""
    return not space.withheld.holds_secret(text) and not space.withheld.repeats_erased(text)


def fact_of_request(space: Space, request: str) -> Record | None:
    """The fact that a request to remember has become."""
    fact = space.by_key(Type.FACT, unnamed_key(space, REMEMBERED, shortened(request, LONGEST_REQUEST)))
    if fact and fact.is_shown(space.now):
        return fact
    return None


def save_summary(space: Space, session_id: str, text: str) -> bool:
    """Make the text the summary of a client's session, in place of the one before. "Done." replaces none."""
    earlier = space.own().by_key(Type.SESSION, session_id)
    if not may_repeat(space, text) or (earlier and len(text) < min(len(earlier.body), _SHORTEST_SUMMARY)):
        return False
    space.destroy([earlier] if earlier else [])  # an update would keep every reply in the history
    text = credentials.mask_odd_words(text)
    space.add(Type.SESSION, key=session_id, kind=CLOSED, body=text, data={"state_deltas": {}, "message_count": 0})
    return True


def mark_went_on(space: Space, session_keys: Sequence[str]) -> None:
    """A later reply is not stored, and may have taken back what these summaries say."""
    for key in session_keys:
        summary = space.own().by_key(Type.SESSION, key)
        if summary:
            space.update(summary, data=summary.data | {WENT_ON: True})


def retract_summaries(space: Space, start: float, session_keys: Sequence[str]) -> None:
    """Delete those of these summaries that were stored since a turn's start."""
    own = space.own()
    for key in session_keys:
        own.destroy(own.find(Type.SESSION, scope=Scope.ANY, order=None, key=key, created_since=round(start, 3)))
    mark_went_on(space, session_keys)


def retract_turn(space: Space, start: float) -> None:
    """Delete the messages since a turn's start. They name no session, so those of a parallel one go too."""
    own = space.own()
    own.destroy(own.find(Type.MESSAGE, scope=Scope.ANY, order=None, created_since=round(start, 3)))


def retract_prompt(space: Space, start: float) -> None:
    """Delete the first message that was logged since a prompt came, which is that prompt."""
    own = space.own()
    own.destroy(own.find(Type.MESSAGE, scope=Scope.ANY, order=Order.OLDEST, created_since=round(start, 3), limit=1))


def run_watches(space: Space, report: Report) -> list[Result]:
    """Perform every enabled watch rule that the event matches."""
    outcomes = []
    for rule in _matching_watches(space, report):
        space.history.note(MATCHED, rule)
        outcomes.append(_outcome(_perform(space, rule.data["action_kind"], report)) | {"rule": rule.key})
    return outcomes


def _matching_watches(space: Space, report: Report) -> list[Record]:
    return [
        rule
        for rule in space.find(Type.WATCH, kind=ENABLED, order=Order.OLDEST)
        if rule.data.get("trigger") == report.event and _holds(Condition(**rule.data["predicate"]), report)
    ]


def _save(space: Space, report: Report, requests: list[str]) -> tuple[list[Result], str | None]:
    """Save a message by its requests and the watches, or else as an episode. Returns what was, or why nothing was."""
    if space.withheld.holds_secret(report.text):
        saved = _save_requests(space, requests, report.tags)
        return saved, "it repeats a private or hidden fact"
    saved = run_watches(space, report)
    awaits_review = any(outcome["type"] == Type.PROPOSAL for outcome in saved)
    if not awaits_review:
        saved += _save_requests(space, requests, report.tags)
    if saved:
        return saved, None
    reason = _reason_to_skip(space, report)
    if reason:
        return [], reason
    return [_outcome(_save_episode(space, report))], None


def _save_requests(space: Space, requests: list[str], tags: list[str]) -> list[Result]:
    """What was forgotten or erased may be asked for anew, but no saved text may repeat a private or hidden value."""
    outcomes = []
    for request in requests:
        if space.withheld.holds_secret(request):
            continue
        text = shortened(request, LONGEST_REQUEST)
        fact = save_unnamed_fact(
            space, REMEMBERED, text, operation=AUTO_SAVE, kind=REMEMBERED, importance=1.0, tags=tags
        )
        outcomes.append(_outcome(fact) | present(truncated=is_shortened(text)))
    return outcomes


def _importance(message: Message) -> float:
    if message.importance is not None:
        return message.importance
    if message.requests:
        return 0.6
    return THRESHOLD if message.event == "auto_save_candidate" else 0.3


def _reason_to_skip(space: Space, report: Report) -> str | None:
    if report.importance < THRESHOLD:
        return f"its importance {report.importance} is below {THRESHOLD}"
    stored = space.cleaned({"body": report.text})["body"]
    for episode in latest_episodes(space, MOST_MESSAGES):
        if episode.body == stored:
            return f"it is already episode {episode.id}"
    return None


def _holds(condition: Condition, report: Report) -> bool:
    return (
        (not condition.keywords or any(mentions(report.text, keyword) for keyword in condition.keywords))
        and (not condition.sender or condition.sender.casefold() == report.sender.casefold())
        and report.importance >= condition.min_importance
    )


def _perform(space: Space, action: str, report: Report) -> Record:
    if action == "save_episode":
        return _save_episode(space, report)
    if action == "save_fact":
        fields = {"importance": report.importance, "tags": report.tags}
        return save_unnamed_fact(space, "captured", report.text, operation=AUTO_SAVE, **fields)
    payload = {
        "key": unnamed_key(space, "captured", report.text),
        "value": report.text,
        "importance": report.importance,
    }
    return proposals.propose(space, proposals.CORE_WRITE, payload)


def _save_episode(space: Space, report: Report) -> Record:
    return space.add(
        Type.EPISODE, operation=AUTO_SAVE, body=report.text, importance=report.importance, tags=report.tags
    )


def _outcome(record: Record) -> Result:
    return {"type": record.type, "id": record.id}
