"""Times that callers give as text: an ISO date or time, or a span back from now such as `7d`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING

from slots.errors import ArgumentError
from slots.store.model import Record, Type

if TYPE_CHECKING:
    from slots.store.queries import Filters

DAY = 24 * 3600
_SPAN = re.compile(r"(\d{1,6}) ?([mhdw])")
_SECONDS = {"m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_UNIX_TIME = re.compile(r"\d{9,11}(?:\.\d+)?")


def iso_time(text: str) -> float | None:
    """A time without a zone is UTC. None if it is not ISO."""
    try:
        moment = datetime.fromisoformat(text.strip())
        if not moment.tzinfo:
            moment = moment.replace(tzinfo=UTC)
        return moment.astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def span_seconds(text: str) -> int | None:
    """The length of a span such as `7d`. None for any other text."""
    span = _SPAN.fullmatch(text.strip().lower())
    if span is None:
        return None
    return int(span[1]) * _SECONDS[span[2]]


def time_of(name: str, given: str | float, now: float, *, is_end: bool = False) -> float | None:
    """None for an empty value. As the end of a period, a date includes its whole day."""
    if not isinstance(given, str):
        return given or None
    text = given.strip()
    if not text:
        return None
    span = span_seconds(text)
    if span is not None:
        return now - span
    if _UNIX_TIME.fullmatch(text):
        return float(text)
    time = iso_time(text)
    if time is None:
        raise ArgumentError(f"`{name}` must be an ISO date or time, such as 2025-03-14, or a span: 30m, 12h, 7d or 2w.")
    if is_end and _is_date(text):
        return time + DAY - 0.001
    return time


@dataclass(frozen=True)
class Period:
    """Bounds on when an episode happened, or when anything else last changed."""

    since: float | None
    until: float | None

    @classmethod
    def of(cls, since: str, until: str, now: float) -> Period:
        period = cls(time_of("since", since, now), time_of("until", until, now, is_end=True))
        if period.since is not None and period.until is not None and period.since > period.until:
            raise ArgumentError("`since` is after `until`. Swap them.")
        return period

    def __bool__(self) -> bool:
        return (self.since, self.until) != (None, None)

    def holds(self, record: Record) -> bool:
        return (self.since is None or record.dated >= self.since) and (self.until is None or record.dated <= self.until)

    def filters(self, type: str) -> Filters:
        if type == Type.EPISODE:
            return {"occurred_since": self.since, "occurred_until": self.until}
        return {"updated_since": self.since, "updated_until": self.until}


def _is_date(text: str) -> bool:
    try:
        date.fromisoformat(text)
    except ValueError:
        return False
    return True
