"""The texts that a script got parsed as JSON, and what they have lost by that."""

import json
from collections import Counter
from contextlib import suppress
from decimal import Decimal

from mcp_server.gateway.results import json_values
from mcp_server.gateway.results.content import Content
from mcp_server.gateway.schema.reader import members, shapes_of
from mcp_server.messages import Json
from slots.errors import ToolError
from tiers import Card

RAW = "_raw"
"""As a keyword, it asks for the result's text and structured content as they came."""
_FOR_THE_TEXT = f'For the text itself, add `{RAW}=True` and take ["text"].'
_ONE_BLOCK = (
    "sends a list as one block for each item, and also sent a single block. If that was a list of one, "
    "the script got the item and no list: test it with isinstance(value, list)."
)


class ParsedTexts:
    """Those of one script."""

    def __init__(self) -> None:
        self._latest: str | None = None
        self._tools: dict[int, str] = {}
        """By the hash of its value, the tool of each text that a server declared to be a string, as a file's is."""
        self._is_list_of_blocks: dict[str, set[bool]] = {}

    def add(self, name: str, content: Content, written: str) -> list[str]:
        """For a result whose value is the JSON `written`. Gives notes on what the script may misread. It blocks."""
        self._note_text(name, content)
        notes = [f"{name} gave {loss}. {_FOR_THE_TEXT}" for loss in _lost_by_parsing(written)]
        if content.structured is None and content.wrapper is None:
            forms = self._is_list_of_blocks.setdefault(name, set())
            forms.add(content.items is not None)
            if len(forms) > 1:
                notes.append(f"{name} {_ONE_BLOCK}")
        return notes

    def _note_text(self, name: str, content: Content) -> None:
        if content.own_structured is not None or content.items is not None:
            return
        self._latest = name
        if content.wrapper is not None:
            with suppress(RecursionError):  # the sandbox leaves such a text as it is
                self._tools[hash(repr(json_values.parse(content.text, keep_digits=False)))] = name

    def advice(self) -> list[str]:
        """For a script that may have taken such a value for text."""
        return [_how_to_get_text(self._latest)] if self._latest else []

    def refuse_as_text(self, arguments: Json, card: Card | None) -> None:
        """Refuse such a value where the tool takes text, before the repair writes it out anew. It blocks."""
        if card is None or not self._tools:
            return
        fields = members(shapes_of(card).top)[0]
        for name, value in arguments.items():
            shapes = fields.get(name, [])
            if not isinstance(value, list | dict) or any(shape.accepts(value) for shape in shapes):
                continue
            source = self._tools.get(hash(repr(value)))
            if source and any("string" in shape.types for shape in shapes):
                raise ToolError(f"{card.name}: `{name}` takes text, so it was not run. {_how_to_get_text(source)}")


def _how_to_get_text(name: str) -> str:
    return f"The text of {name} was parsed as JSON. {_FOR_THE_TEXT}"


def _lost_by_parsing(written: str) -> list[str]:
    """The first number that a float cannot hold, and the first key that an object has twice."""
    lost: dict[str, str] = {}

    def check_number(digits: str) -> None:
        held = repr(float(digits))
        if held != digits and Decimal(held) != Decimal(digits):
            lost.setdefault("number", f"the number {digits[:60]}, which the script got as {held}")

    def check_keys(pairs: list[tuple[str, object]]) -> None:
        if len(dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            lost.setdefault("key", f"the key {key[:60]!a} twice in an object, and the script got only the last")

    with suppress(ValueError, ArithmeticError, RecursionError):
        json.loads(written, parse_float=check_number, parse_int=len, object_pairs_hook=check_keys)
    return list(lost.values())
