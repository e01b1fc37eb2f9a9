"""Packing blocks into a token budget. Whole items are dropped and counted; nothing is cut in silence."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from slots.memory.views import date_of, excerpt, with_caveat
from slots.parameters import Result
from slots.store.model import UNNAMED, Record, Type

if TYPE_CHECKING:
    from slots.store.space import Space

CHARACTERS_PER_TOKEN = 4
_NAMED = (Type.FACT, Type.NOTE, Type.PROJECT, Type.PROCEDURE, Type.DISCLOSURE)


def estimate(text: str) -> int:
    return -(-len(text) // CHARACTERS_PER_TOKEN)


@dataclass(frozen=True)
class ContextItem:
    """A record as one line of a context."""

    record: Record
    content: str
    everywhere: bool = False
    """The record holds everywhere, and the reader is in a project."""

    @property
    def text(self) -> str:
        """The content with the record's id and date, and its layer unless that is the default one."""
        record = self.record
        label = f"{record.type} {record.id}, {date_of(record.dated)}"
        if record.layer == "agent":
            label = f"agent {label}"
        if self.everywhere:
            label += ", everywhere"
        return f"{self.content} [{label}]"

    @property
    def identity(self) -> int | str:
        """Records that are only their text count as one item when it is equal, as a message and its episode do."""
        bare = self.record.type in (Type.EPISODE, Type.MESSAGE) or self.record.data.get(UNNAMED)
        return self.record.body if bare else self.record.id


@dataclass
class Block:
    """The items of a context that stand under one heading."""

    label: str
    items: list[ContextItem] = field(default_factory=list)

    @property
    def heading(self) -> str:
        return f"## {self.label}\n"

    @property
    def content(self) -> str:
        return "".join(f"- {item.text}\n" for item in self.items)

    def view(self) -> Result:
        return {"label": self.label, "content": self.content.rstrip("\n")}

    def outline(self) -> Result:
        """The block without its text, for a result that has the text once already, as Markdown."""
        ids = [item.record.id for item in self.items]
        return {"label": self.label, "ids": ids, "tokens": len(self.heading + self.content) // CHARACTERS_PER_TOKEN}


def item_of(record: Record, text: str | None = None) -> ContextItem:
    """A record as one line, with its own text unless another is given."""
    if text is None:
        text = _text_of(record)
    return ContextItem(record, with_caveat(record, text))


def excerpt_item(record: Record) -> ContextItem:
    """As `item_of`, with a long text cut."""
    return item_of(record, excerpt(_text_of(record)))


def items_of(records: Iterable[Record]) -> Iterator[ContextItem]:
    return map(item_of, records)


def _text_of(record: Record) -> str:
    if record.type == Type.PAGE:
        return f"{record.key}: {excerpt(record.body)}"
    if record.type == Type.MESSAGE and record.kind:
        return f"{record.kind}: {record.body}"
    name = None
    if record.type in _NAMED:
        name = record.key
    elif record.type in (Type.DECISION, Type.MAPPING):
        name = record.title
    return ": ".join(filter(None, (name, record.text)))


class Packer:
    """Fills blocks in the order offered. A record appears once, and the Markdown never passes the budget."""

    def __init__(self, space: Space, budget: int, is_known: Callable[[Record], bool] = lambda _: False) -> None:
        """`is_known` tells the records that the reader has already. They are passed over, and not counted."""
        self._space = space
        self._is_known = is_known
        self.room = budget * CHARACTERS_PER_TOKEN
        self.blocks: list[Block] = []
        self._packed: set[int | str] = set()
        self._offered: set[int | str] = set()

    @property
    def omitted(self) -> int:
        return len(self._offered - self._packed)

    @property
    def markdown(self) -> str:
        return "".join(block.heading + block.content for block in self.blocks).rstrip("\n")

    def marked(self, items: Iterable[ContextItem]) -> Iterator[ContextItem]:
        """The items as they are packed: one that holds everywhere says so."""
        return (replace(item, everywhere=self._space.is_borrowed(item.record)) for item in items)

    def pack(self, label: str, items: Iterable[ContextItem], share: int | None = None) -> int:
        """Add what fits to the block, using at most `share` characters. Returns how many it used."""
        block = next((block for block in self.blocks if block.label == label), Block(label))
        allowed = self.room if share is None else min(share, self.room)
        used = 0
        for item in self.marked(items):
            if self._is_known(item.record):
                continue
            self._offered.add(item.identity)
            cost = len(item.text) + len("- \n")
            if not block.items:
                cost += len(block.heading)
            if item.identity in self._packed or used + cost > allowed:
                continue
            if not block.items:
                self.blocks.append(block)
            block.items.append(item)
            self._packed.add(item.identity)
            used += cost
        self.room -= used
        return used

    def report(self) -> Result:
        if not self.omitted:
            return {"truncated": False}
        return {"truncated": True, "omitted": self.omitted}
