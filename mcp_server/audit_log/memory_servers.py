"""Telling that a server is itself an Ariel. Its calls may hold memories, so none of them is recorded."""

import re
from collections.abc import Iterable

from mcp_server.messages import Json

_OWN_TOOL = re.compile(r"(?:^|[_.-])(?:dream|wake_up|memory_(?:remember|recall|episode_save|smart_load))$")


def is_ariel(info: Json, tool_names: Iterable[str]) -> bool:
    """By the name that it gives. A program may have renamed it, or mounted it under a prefix, so also by its tools."""
    return info.get("name") == "ariel" or any(map(_OWN_TOOL.search, tool_names))
