"""The part of a result that costs tokens, and its value: what a preview shows, `path` reads and a script gets."""

import sys
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from mcp_server.gateway.results import json_values
from mcp_server.gateway.results.json_values import NOT_JSON
from mcp_server.messages import Json, block_text, compact

_SDK_KEY = "result"
"""The Python SDKs put a tool's value under this key, unless that is an object."""
_REPEATED = "…"


class Value(NamedTuple):
    """A result's value, written out."""

    text: str
    is_json: bool


@dataclass(frozen=True)
class Content:
    """A result's text and structured content. Most servers repeat the one as the other, which then counts once."""

    text: str
    """The text blocks, joined by line breaks."""
    produced_bytes: int
    """The size of both as they came."""
    items: str | None = None
    """The JSON that the blocks stand for together, where their text is not that: a list with a block for each item."""
    structured: str | None = None
    """As JSON. It is not kept if `wrapper` says all of it."""
    wrapper: str | None = None
    """The only key of structured content that has the text as its value."""
    structured_is_value: bool = False
    """The structured content is more than a wrapping of the text."""
    text_is_apart: bool = False
    """The text is not in that structured content."""
    rest: str | None = None
    """That structured content as JSON, with an ellipsis where it repeats the text."""
    flattened: bool = False
    """The blocks have lost the nesting or the nulls of the list in `items`."""

    @classmethod
    def of(cls, result: Json) -> "Content":
        """The content of an MCP result. It blocks."""
        blocks = _texts_of(result.get("content") or ())
        text = "\n".join(blocks)
        size = len(text.encode(errors="replace"))
        structured = result.get("structuredContent")
        if structured is None:
            return cls(text, size, _as_list(blocks))
        if blocks and isinstance(structured, dict) and list(structured.values()) == [text]:
            return cls(text, 2 * size, _as_list(blocks), wrapper=next(iter(structured)))
        said = _Blocks(blocks, text)
        if said.value == structured:
            return cls(text, 2 * size, structured=text)
        written = compact(structured)
        content = cls(text, size + len(written.encode(errors="replace")), _as_list(blocks), written)
        return content._related(structured, said)

    def _related(self, structured: Any, said: "_Blocks") -> "Content":
        """With what follows from how the structured content stands to the text."""
        members = structured if isinstance(structured, dict) else {_SDK_KEY: structured}
        values = list(members.values())
        if len(values) == 1 and said.are_listed_in(values[0]):
            return self
        if list(members) == [_SDK_KEY] and said.stand_for(values[0]):
            return replace(self, items=said.as_json(values[0]), flattened=not said.spell_out(values[0]))
        rest = self._without_text(members, said)
        is_apart = rest is None and bool(self.text.strip())
        return replace(self, structured_is_value=True, text_is_apart=is_apart, rest=rest or self.structured)

    def _without_text(self, members: Json, said: "_Blocks") -> str | None:
        """The structured content as JSON, with an ellipsis for the text; None if it does not repeat the text."""
        assert self.structured
        if not self.text.strip():
            return None
        repeats = [key for key, value in members.items() if said.stand_for(value) or said.are_listed_in(value)]
        if repeats:
            return compact(members | dict.fromkeys(repeats, _REPEATED))
        quoted = compact(self.text)
        if self.structured.count(f":{quoted}") == 1:  # further down
            return self.structured.replace(f":{quoted}", f':"{_REPEATED}"')
        return None

    @property
    def memory_bytes(self) -> int:
        parts = {id(part): part for part in (self.text, self.items, self.structured, self.rest)}
        return sum(map(sys.getsizeof, parts.values()))

    @property
    def counted(self) -> list[str]:
        """The texts that count toward a token limit."""
        if self.structured is None or not self.structured_is_value:
            return [self.full_text()]
        if self.text_is_apart:
            return [self.text, self.structured]
        return [self.structured]

    @property
    def own_structured(self) -> str | None:
        """The structured content as JSON, if it is more than a wrapping of the text."""
        return self.structured if self.structured_is_value else None

    def full_text(self) -> str:
        """What `offset` pages and `grep` searches: the text, and then what the structured content adds to it."""
        if self.flattened and self.items:
            return self.items
        return "\n".join(filter(None, [self.text, self.rest]))

    def structured_json(self) -> str | None:
        """The structured content as it came."""
        if self.wrapper is None:
            return self.structured
        return compact({self.wrapper: self.text})

    def value(self) -> Value:
        """Structured content that is more than a wrapping, else the JSON that the text is, else the text. It blocks."""
        written = self.own_structured or self.items
        if written is not None:
            return Value(written, True)
        parsed = json_values.parse(self.text)
        if self.wrapper is not None:  # it is known to be text, so "12" is no number
            return Value(self.text, isinstance(parsed, dict | list))
        if isinstance(parsed, json_values.Number) and self.structured is None:  # `3.10` may be a version
            return Value(self.text, repr(json_values.parse(self.text, keep_digits=False)) == self.text.strip())
        return Value(self.text, parsed is not NOT_JSON)

    def json_sources(self) -> list[str]:
        """The texts that a JSON Pointer may start from, in the order to try: the value's is the first."""
        sources = [self.own_structured, self.items or self.text, self.structured_json()]
        return [source for source in dict.fromkeys(sources) if source is not None]


class _Blocks:
    """A result's text blocks, to compare with its structured content."""

    def __init__(self, texts: list[str], joined: str) -> None:
        self.texts, self._joined = texts, joined
        self.value = json_values.parse(joined, keep_digits=False)
        self.values = [self.value]
        if len(texts) != 1:
            self.values = [json_values.parse(text, keep_digits=False) for text in texts]

    def stand_for(self, value: Any) -> bool:
        """Whether they are this value, spelled out or flattened."""
        return self.spell_out(value) or (isinstance(value, list) and self._flatten(value))

    def _flatten(self, items: list[Any]) -> bool:
        """Whether they are what the Python SDK makes of a list: none for a null, and one for each item at any depth."""
        matched = 0
        waiting = items[::-1]
        while waiting:
            item = waiting.pop()
            if item is None:
                continue
            if matched < len(self.texts) and item in (self.texts[matched], self.values[matched]):
                matched += 1
            elif isinstance(item, list):
                waiting += reversed(item)
            else:
                return False
        return matched == len(self.texts)

    def spell_out(self, value: Any) -> bool:
        """Whether they are this value written out: as text, as JSON, or with a block for each item."""
        if not self.texts:
            return value is None or value == []
        if value in (self._joined, self.value):
            return True
        if not isinstance(value, list) or len(value) != len(self.texts):
            return False
        return all(item in written for item, *written in zip(value, self.texts, self.values, strict=True))

    def as_json(self, value: Any) -> str | None:
        """A value that they stand for; None if their text is that already. Only they have the digits of its numbers."""
        if self.value == value:
            return None
        if self.values == value:
            return _list_of(self.texts)
        return compact(value)

    def are_listed_in(self, value: Any) -> bool:
        """Whether the value is a list of content blocks with the same texts."""
        return bool(self.texts) and isinstance(value, list) and _texts_of(value) == self.texts


def _texts_of(blocks: Any) -> list[str]:
    return [text for text in map(block_text, blocks) if text is not None]


def _as_list(blocks: list[str]) -> str | None:
    """Several blocks that are each JSON are the items of a list."""
    if len(blocks) < 2 or any(json_values.parse(block) is NOT_JSON for block in blocks):
        return None
    return _list_of(blocks)


def _list_of(items: list[str]) -> str:
    return "[" + ",".join(items) + "]"
