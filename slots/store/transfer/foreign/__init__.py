"""Importing the data of other memory servers: a-memory and server-memory."""

import os
from pathlib import Path

A_MEMORY_DATABASE = "memory.db"


def a_memory_folder() -> Path | None:
    """Where a-memory keeps its data on this machine, if it has any."""
    folder = os.path.expanduser(os.environ.get("MCP_MEMORY_DATA_DIR") or "~/.mcp-ariel-memory")  # noqa: PTH111
    return Path(folder) if os.path.isfile(Path(folder, A_MEMORY_DATABASE)) else None  # noqa: PTH113  (these never raise)
