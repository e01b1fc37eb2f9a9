"""A long number, such as a card's or a phone's, is the same however its digits are grouped."""

import re

_FEWEST_DIGITS = 7
_SEPARATOR = r"[ \u00a0\u2009\u202f.\u2010-\u2013-]"
_LONG_NUMBER = re.compile(rf"\d(?:{_SEPARATOR}?\d){{{_FEWEST_DIGITS - 1},}}")
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_MEANINGFUL_DOTS = re.compile(rf"\d+\.\d+|{_OCTET}(?:\.{_OCTET}){{3}}")


def ungrouped(text: str) -> str:
    """The text with nothing between the digits of its long numbers."""
    return _LONG_NUMBER.sub(lambda number: re.sub(_SEPARATOR, "", number[0]), text)


def in_any_grouping(pattern: str) -> str:
    """A pattern with ungrouped numbers, changed to allow a separator between their digits."""
    return _LONG_NUMBER.sub(lambda number: f"{_SEPARATOR}?".join(number[0]), pattern)


def numbers_in(text: str) -> list[str]:
    return _LONG_NUMBER.findall(text)


def are_the_same(first: list[str], second: list[str]) -> bool:
    """For numbers with the same digits. A decimal or an IP address is another one when its dots move."""
    return _with_meaningful_dots(first) == _with_meaningful_dots(second)


def _with_meaningful_dots(numbers: list[str]) -> list[str]:
    return [number for number in numbers if _MEANINGFUL_DOTS.fullmatch(number)]
