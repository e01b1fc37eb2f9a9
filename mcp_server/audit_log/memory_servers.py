"""Telling that a server is itself an Ariel. Its calls may hold memories, so none of them is recorded."""

import re
from collections.abc import Iterable

from mcp_server.messages import Json

_COMMON_NAMES = ("think", "forget", "evolve")
_RARE_NAMES = ("dream", "wake_up", *(f"memory_{end}" for end in ("hook", "remember", "recall", "episode_save")))
_OWN_TOOL = re.compile(rf"(|.*[_.-])({'|'.join((*_COMMON_NAMES, *_RARE_NAMES))})")


def is_ariel(info: Json, tool_names: Iterable[str]) -> bool:
    """By the name that it gives. A program may have renamed it, or mounted it under a prefix, so also by its tools.

    That takes two of the names under one prefix, and one must be rare. Every surface lists the primitives flat.
    """
    if info.get("name") == "ariel":
        return True
    by_prefix: dict[str, set[str]] = {}
    for found in filter(None, map(_OWN_TOOL.fullmatch, tool_names)):
        by_prefix.setdefault(found[1], set()).add(found[2])
    return any(len(names) > 1 and not names.isdisjoint(_RARE_NAMES) for names in by_prefix.values())


def may_be_memory_tool(name: str) -> bool:
    """For a call of a server whose other tools are not known."""
    return bool(_OWN_TOOL.fullmatch(name))
