"""Laying out a bar chart over time. Horizontal places are percentages, so its labels keep their size at any width."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from mcp_server.wording import counted

HEIGHT = 96
_THINNEST = 2
_FEWEST_SLOTS = 12
_MOST_TICKS = 4
_HOUR, _DAY = 3600, 86_400
_TICK_STEPS = (300, 900, 1800, _HOUR, 3 * _HOUR, 6 * _HOUR, 12 * _HOUR, _DAY, 2 * _DAY, 7 * _DAY)


@dataclass(frozen=True)
class Bar:
    """One period's value."""

    start: float
    value: int
    x: float
    height: float


@dataclass(frozen=True)
class Chart:
    """What the `chart` macro draws."""

    bars: list[Bar]
    """Those above zero."""
    bar_width: float
    levels: list[tuple[float, str]]
    """The y and label of each grid line."""
    ticks: list[tuple[float, str]]
    """The x and label of each time."""
    height: int = HEIGHT


def bar_chart(start: float, seconds: int, values: Sequence[int]) -> Chart:
    """Of one value for each period of `seconds` from `start`."""
    slots = max(len(values), _FEWEST_SLOTS)
    start -= (slots - len(values)) * seconds
    top, slot = _round_top(max(values, default=0)), 100 / slots
    bars = [
        Bar(start + place * seconds, value, round((place + 0.12) * slot, 2), max(HEIGHT * value / top, _THINNEST))
        for place, value in enumerate(values, slots - len(values))
        if value
    ]
    levels = [(HEIGHT * (1 - half / 2), abbreviated(top * half // 2)) for half in range(3)]
    return Chart(bars, round(slot * 0.76, 2), levels, _ticks(start, slots * seconds))


def abbreviated(number: int) -> str:
    """Three digits at most, as in 12.5k."""
    rounded = float(f"{number:.3g}")
    for suffix, size in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if rounded >= size:
            return f"{rounded / size:g}{suffix}"
    return str(number)


def period_name(seconds: int) -> str:
    for unit, length in (("day", _DAY), ("hour", _HOUR)):
        if seconds >= length:
            return counted(seconds // length, unit)
    return counted(seconds // 60, "minute")


def _round_top(highest: int) -> int:
    """The least round number that is not below it, and whose half is whole."""
    tops: Iterator[int] = (digit * 10**power for power in count() for digit in (2, 3, 4, 6, 8, 10))
    return next(top for top in tops if top >= highest and top % 2 == 0)


def _ticks(start: float, span: int) -> list[tuple[float, str]]:
    """At round local times."""
    weeks = math.ceil(span / _MOST_TICKS / _TICK_STEPS[-1])
    step = next((step for step in _TICK_STEPS if span < step * (_MOST_TICKS + 0.5)), weeks * _TICK_STEPS[-1])
    layout = "%H:%M"
    if step >= _DAY:
        layout = "%b %d" if span < 365 * _DAY else "%b %Y"
    offset = time.localtime(start + span).tm_gmtoff
    first = math.ceil((start + offset) / step) * step - offset
    moments = range(first, int(start + span), step)
    return [(round(100 * (at - start) / span, 2), time.strftime(layout, time.gmtime(at + offset))) for at in moments]
