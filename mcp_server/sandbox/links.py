"""Following a path's symbolic links one by one."""

import os
from pathlib import Path
from typing import NamedTuple

_MOST_LINKS = 40


class Resolved(NamedTuple):
    real: Path
    links: list[Path]
    """Where each link on the way lies."""


def resolve(path: str | Path) -> Resolved:
    """The path need not exist. In a loop of links, it stops at one of them."""
    real, links = Path(os.sep), list[Path]()
    parts = list(Path(path).parts)
    while parts:
        part = parts.pop(0)
        step = real.parent if part == ".." else real / part
        if os.path.islink(step) and len(links) < _MOST_LINKS:  # noqa: PTH114  (`Path` raises where it may not look)
            links.append(step)
            parts[:0] = step.readlink().parts
        else:
            real = Path(os.sep) if part.startswith(os.sep) else step
    return Resolved(real, links)


def is_within(path: Path, folders: "list[Path] | tuple[Path, ...]") -> bool:
    return any(path.parts[: len(folder.parts)] == folder.parts for folder in folders)
