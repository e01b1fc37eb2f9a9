"""Cutting a long list into numbered pages, and keeping the way back to one."""

import re
from dataclasses import dataclass

from starlette.requests import Request


@dataclass(frozen=True)
class Paging:
    """One page of a list. The first has the number 1."""

    number: int
    size: int

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size

    @property
    def part(self) -> slice:
        return slice(self.start, self.start + self.size)


def paging_of(request: Request, size: int) -> Paging:
    return Paging(number_in(request, "page", 1), size)


def view_of(request: Request, *names: str) -> dict[str, str]:
    """Which part of a list the address names. An item's address carries it, for the link back."""
    return {name: request.query_params.get(name, "").strip() for name in names}


def number_in(request: Request, name: str, default: int) -> int:
    """A positive number in the address. Only an address that was changed by hand has anything else there."""
    text = request.query_params.get(name, "")
    if re.fullmatch(r"[1-9][0-9]{0,11}", text):
        return int(text)
    return default
