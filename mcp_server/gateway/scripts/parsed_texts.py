"""The texts that a script got parsed as JSON, and what they have lost by that."""

import json
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from weakref import WeakSet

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
    "sends a list as one block for each item, and now sent one block or none. For a list of one the script got "
    'the item, and for an empty list "". Test the value with isinstance(value, list).'
)
_send_lists_as_blocks: WeakSet[Card] = WeakSet()


class ParsedTexts:
    """Those of one script."""

    def __init__(self) -> None:
        self._latest: str | None = None
        self._tools: dict[int, str] = {}
        """By the hash of its value, the tool of each text that a server declared to be a string, as a file's is."""
        self._losses: dict[tuple[str, str], str] = {}
        """The first of each kind, by tool."""
        self._single_blocks: dict[str, Card] = {}

    def add(self, name: str, content: Content, written: str) -> None:
        """For a result whose value is the JSON `written`. It blocks."""
        self._note_text(name, content)
        sources = {written} if content.text_is_apart else {written, content.text}  # only the text has all digits
        for source in sources:
            for kind, loss in _lost_by_parsing(source).items():
                self._losses.setdefault((name, kind), loss)

    def count_blocks(self, name: str, card: Card, content: Content) -> None:
        """Nothing but a tool's other results tells that one block, or none, may be a list."""
        if content.structured is not None or content.wrapper is not None:
            return
        if content.items is not None:
            _send_lists_as_blocks.add(card)
        elif not content.text.lstrip().startswith("["):
            self._single_blocks[name] = card

    def notes(self) -> list[str]:
        """What the script may have misread."""
        lost = [f"{name} gave {loss}. {_FOR_THE_TEXT}" for (name, _), loss in self._losses.items()]
        doubtful = [name for name, card in self._single_blocks.items() if card in _send_lists_as_blocks]
        return [*lost, *(f"{name} {_ONE_BLOCK}" for name in doubtful)]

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


def _lost_by_parsing(written: str) -> dict[str, str]:
    """The first number that a float cannot hold, and the first key that an object has twice."""
    lost: dict[str, str] = {}

    def check_number(digits: str) -> None:
        held = float(digits)
        spellings = repr(held), f"{held:.17g}"  # C writes the second
        if digits not in spellings and Decimal(digits) not in map(Decimal, spellings):
            lost.setdefault("number", f"the number {digits[:60]}, which the script got as {held}")

    def check_keys(pairs: list[tuple[str, object]]) -> None:
        if len(dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            lost.setdefault("key", f"the key {key[:60]!a} twice in an object, and the script got only the last")

    with suppress(ValueError, ArithmeticError, RecursionError):
        json.loads(written, parse_float=check_number, parse_int=len, object_pairs_hook=check_keys)
    return lost
