"""Slot `context`: text that is ready for a prompt."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from slots.call import Context
from slots.declare import READ, tool
from slots.memory.context import compress, sources
from slots.memory.context.token_budget import Packer, estimate, item_of, items_of
from slots.memory.records.messages import shown_messages
from slots.memory.views import listing
from slots.parameters import Layer, Positive, Result, Text

if TYPE_CHECKING:
    from slots.store.space import Space

_INJECT_BUDGET = 2000
_NO_BUDGET = 10**12
_FACTS = 10
_PAGES = 10
_EPISODES = 5
_MESSAGES = 5
_SUGGESTIONS = 3
_COUNTS = {
    "facts": "l4_facts_count",
    "episodes": "l3_episodes_count",
    "messages": "l1_recent_count",
    "pages": "wiki_count",
}


@tool("context", effect=READ)
def memory_context(ctx: Context, layer: Layer = "user") -> Result:
    """Get prompt text of the top facts, page titles, latest episodes and messages, uncapped."""
    space = ctx.space(layer)
    return _context(space, Packer(space, _NO_BUDGET))


@tool("context", effect=READ)
def memory_context_inject(ctx: Context, layer: Layer = "user") -> Result:
    """As memory_context, capped at 2,000 tokens and stable for prompt caching."""
    space = ctx.space(layer)
    packer = Packer(space, _INJECT_BUDGET)
    result = _context(space, packer)
    sizes = {"estimated_tokens": estimate(packer.markdown), "token_budget": _INJECT_BUDGET}
    return result | sizes | {"was_truncated": packer.omitted > 0}


@tool("context", effect=READ, uses_memory=False)
def memory_steering(ctx: Context, query: str = "") -> Result:
    """Ask which tool fits an intention; gives example calls.

    With no query it lists every tool that you can reach.
    """
    return listing("hints", ctx.reach.suggest(query, _SUGGESTIONS))


@tool("context", effect=READ, uses_memory=False)
def memory_compress(
    ctx: Context, text: Text, mode: Literal["auto", "log", "code"] = "auto", max_lines: Positive = 50
) -> Result:
    """Shorten a log to its errors, or Python code to imports and signatures. Stores nothing.

    `max_lines` bounds a log. `auto` picks `code` if the text parses as a program.
    """
    program = None
    if mode != "log":
        program = compress.parse_program(text, required=mode == "code")
    if program is None:
        return _compressed("log", text, compress.shorten_log(text, max_lines))
    return _compressed("code", text, compress.outline(program))


def _compressed(mode: str, original: str, lines: list[str]) -> Result:
    counts = {"original_lines": len(original.splitlines()), "kept_lines": len(lines)}
    return {"mode": mode, **counts, "text": "\n".join(lines)}


def _context(space: Space, packer: Packer) -> Result:
    """What changes least comes first, so that a prompt cache keeps as much as it can."""
    pages = sources.latest_pages(space, _PAGES)
    packer.pack("facts", items_of(sources.key_facts(space, _FACTS)))
    packer.pack("pages", (item_of(page, page.key) for page in pages))
    packer.pack("episodes", items_of(sources.latest_episodes(space, _EPISODES)))
    packer.pack("messages", items_of(reversed(shown_messages(space)[:_MESSAGES])))
    sizes = {block.label: len(block.items) for block in packer.blocks}
    return {"context": packer.markdown, **{name: sizes.get(label, 0) for label, name in _COUNTS.items()}}
