"""The texts that a script got parsed as JSON. Written out again, they would have other spacing and other digits."""

from contextlib import suppress

from mcp_server.gateway.results import json_values
from mcp_server.gateway.results.content import Content
from mcp_server.gateway.schema.reader import members, shapes_of
from mcp_server.messages import Json
from slots.errors import ToolError
from tiers import Card

RAW = "_raw"
"""As a keyword, it asks for the result's text and structured content as they came."""


class ParsedTexts:
    """Those of one script."""

    def __init__(self) -> None:
        self._latest: str | None = None
        self._tools: dict[int, str] = {}
        """By the hash of its value, the tool of each text that a server declared to be a string, as a file's is."""

    def add(self, name: str, content: Content) -> None:
        """For a result whose value is JSON. It blocks."""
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
    return f'The text of {name} was parsed as JSON. For the text itself, add `{RAW}=True` and take ["text"].'
