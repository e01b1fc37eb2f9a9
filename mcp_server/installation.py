"""Ariel's own files, as they are installed now. The front imports this, so it stays light."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = ("mcp_server", "slots", "tiers")
_FINDS_PACKAGES = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE")


def package_variables() -> dict[str, str]:
    """What a child on this interpreter needs, to import the packages that this process does."""
    if sys.flags.ignore_environment:
        return {}
    return {name: os.environ[name] for name in _FINDS_PACKAGES if name in os.environ}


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
