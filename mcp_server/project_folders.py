"""The folder that a project is named for. A relay asks too, so this imports next to nothing."""

import os
from pathlib import Path

_LONGEST_FILE = 1_000_000
_LONGEST_NAME = 90
"""Leaves the store room for the number that tells two of one name apart."""


def project_name(folder: Path, home: Path) -> str:
    """The name of a folder's project. It blocks."""
    folder, home = real(folder), real(home)
    if folder in (home, folder.parent):
        return "general"
    found = repository_folders(folder, home)
    return name_for(found[1] if found else folder)


def name_for(top: Path) -> str:
    return printable(top.name)[:_LONGEST_NAME].strip() or "unnamed"


def repository_folders(folder: Path, home: Path) -> tuple[Path, Path] | None:
    """The nearest repository's common directory and main worktree.

    A repository at the home folder or above it, as for dotfiles, does not count.
    """
    for top in (folder, *folder.parents):
        if top == top.parent or home.is_relative_to(top):
            break
        common = _common_directory(top)
        if common is None:
            continue
        if common.parent == top:
            return common, top
        outer = repository_folders(top.parent, home)
        if outer and common.is_relative_to(outer[0]):  # a submodule
            return outer
        if common.name.startswith("."):
            return common, common.parent
        return common, common.with_name(common.name.removesuffix(".git"))
    return None


def real(folder: Path) -> Path:
    """Without links. Unlike `Path.resolve`, it takes a loop of them."""
    return Path(os.path.realpath(folder))


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else "?" for character in text)


def text_of(path: Path) -> str:
    """Empty for anything but a file that can be read."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            return file.read(_LONGEST_FILE).decode("utf-8-sig", "surrogateescape").replace("\0", "")
    except OSError:
        return ""


def _common_directory(top: Path) -> Path | None:
    own = top / ".git"
    pointer = text_of(own)
    if pointer.startswith("gitdir:"):
        own = top / pointer.removeprefix("gitdir:").strip()
    if not os.path.lexists(own / "HEAD"):
        return None
    return Path(os.path.realpath(own / text_of(own / "commondir").strip()))
