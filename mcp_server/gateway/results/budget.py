"""Which token limit applies to a tool's results, and how much of a text fits in it.

The work is in proportion to the limit, whatever the text's size.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace

from mcp_server.config import Config
from mcp_server.gateway.listing.tokens import count_tokens
from mcp_server.gateway.sources import Tool
from mcp_server.messages import valid_text
from tiers import Card

# The tokenizer is quadratic in the length of a word, so it gets short chunks. A chunk ends, where it can, between a
# letter or digit and a space or punctuation. No token spans such a place, so the chunks' counts add up exactly.
_CHUNK = re.compile(r".{1,256}\Z|.{0,255}[^\W_](?=[\s!-&(-/:-@\[-`{-~])|.{1,256}", re.DOTALL)
_CHARACTERS_PER_TOKEN = 8
"""More than ordinary text has."""


def tokens_up_to(text: str, most: int) -> int:
    """The count of tokens, or some number over `most` if there are more."""
    total = 0
    for chunk in _chunks(text):
        total += _count(chunk)
        if total > most:
            break
    return total


def fits(text: str, tokens: int) -> bool:
    return tokens_up_to(text, tokens) <= tokens


def start_of(text: str, tokens: int, offset: int = 0) -> str:
    """As much from `offset` on as fits, and at least one character. It ends with a line if one ends near there."""
    size, chunk, left = _whole_chunks(_chunks(text, offset), tokens)
    size += bisect_right(range(1, len(chunk)), left, key=lambda length: _count(chunk[:length]))
    end = offset + max(size, 1)
    if end < len(text):
        end = text.rfind("\n", end - size // 5, end) + 1 or end
    return text[offset:end]


def end_of(text: str, tokens: int) -> str:
    """As much of the end as fits. It starts with a line if one starts near there."""
    chunks = list(_chunks(text, max(len(text) - tokens * _CHARACTERS_PER_TOKEN, 0)))
    size, chunk, left = _whole_chunks(reversed(chunks), tokens)
    size += bisect_right(range(1, len(chunk)), left, key=lambda length: _count(chunk[-length:]))
    start = len(text) - size
    if start:
        start = text.find("\n", start - 1, start + size // 3) + 1 or start
    return text[start:]


def _whole_chunks(chunks: Iterable[str], tokens: int) -> tuple[int, str, int]:
    """The length of the chunks that fit, the first that does not, and the tokens that are left for it."""
    size = 0
    for chunk in chunks:
        cost = _count(chunk)
        if cost > tokens:
            return size, chunk, tokens
        size += len(chunk)
        tokens -= cost
    return size, "", tokens


def _chunks(text: str, offset: int = 0) -> Iterator[str]:
    return (match[0] for match in _CHUNK.finditer(text, offset))


def _count(chunk: str) -> int:
    return count_tokens(valid_text(chunk))  # as it is sent


def limit_for(tool: Tool | None, config: Config) -> int:
    """0 is no limit. A route's own answer has no tool."""
    if tool is None or tool.policy.result_tokens is None:
        return config.settings.result_tokens
    return tool.policy.result_tokens


def any_limit(config: Config) -> bool:
    tables = (table for table in config.file.servers.values() if isinstance(table, dict))
    return bool(config.settings.result_tokens) or any(table.get("result_tokens") for table in tables)


def listed_card(tool: Tool, config: Config) -> Card:
    """Without `outputSchema` while a limit applies: a client would refuse a preview, which does not match it."""
    card = tool.card
    if "outputSchema" not in card.extras or not limit_for(tool, config):
        return card
    return replace(card, extras={name: value for name, value in card.extras.items() if name != "outputSchema"})
