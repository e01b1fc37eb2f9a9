"""Ariel's own files, as they are installed now. The front imports this, so it stays light."""

import os
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = ("mcp_server", "slots", "tiers")


def source_files() -> list[tuple[str, int, int]]:
    """The path, size and time of each. Installs from a path or from git share a version number, and differ in these."""
    return sorted(file for package in PACKAGES for file in _source_files(str(ROOT / package)))


def _source_files(folder: str) -> Iterator[tuple[str, int, int]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".py"):
                yield entry.path, entry.stat().st_size, entry.stat().st_mtime_ns
            elif entry.name != "__pycache__" and entry.is_dir():
                yield from _source_files(entry.path)
