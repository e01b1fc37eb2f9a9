"""What a sandboxed server may reach."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

_HOST = re.compile(r"(?:(?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(?::(?P<port>[1-9]\d{0,4}))?", re.ASCII)
_KEYCHAINS = ("keyrings", "kwalletd", "python_keyring")


class SandboxError(Exception):
    """Rules that are wrong, or that cannot be enforced. The message is a clause, with no full stop."""


class Rules(NamedTuple):
    """The sandbox of one server. Its paths are absolute."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    program: tuple[str, ...] = ()
    """Parts of its own program that its command does not show."""
    fixed: tuple[str, ...] = ()
    """Files that decide how the server starts. They stay read-only in a folder that it may write."""
    private: tuple[str, ...] = ()
    """Folders that stay hidden in one that is listed."""
    config: str = ""
    """Ariel's config file."""
    home: str = ""

    @property
    def identity(self) -> str:
        """Equal for sandboxes that allow the same."""
        return json.dumps([sorted(self.read), sorted(self.write), sorted(self.hosts)])

    def summary(self) -> str:
        parts = [
            f"{verb} {', '.join(paths)}" for verb, paths in (("reads", self.read), ("writes", self.write)) if paths
        ]
        network = f"reaches {', '.join(self.hosts)}" if self.hosts else "no network"
        return "; ".join([*(parts or ["no files"]), network])

    def allowing(self, read: Iterable[object], write: Iterable[object], hosts: Iterable[str]) -> "Rules":
        """These rules and more. Raises SandboxError."""
        return self._replace(
            read=_distinct(*self.read, *read),
            write=_distinct(*self.write, *write),
            hosts=_distinct(*self.hosts, *map(_checked_host, hosts)),
        )

    def for_account(self, home: Path, variables: Mapping[str, str], config: Path, folders: Iterable[Path]) -> "Rules":
        """With what no server may see. `folders` are Ariel's own."""
        shares = [home / ".local/share", Path(variables.get("XDG_DATA_HOME", ""))]
        keychains = [share / name for share in shares if share.is_absolute() for name in _KEYCHAINS]
        private = _distinct(*self.private, *folders, home / ".ssh", home / ".gnupg", *keychains)
        return self._replace(private=private, config=str(config), home=str(home))


def checked_project(project: Path, home: Path) -> Path:
    """The folder that `sandbox = true` allows. A client may start a server anywhere. Raises SandboxError."""
    if Path(os.path.realpath(home)).is_relative_to(os.path.realpath(project)):
        raise SandboxError(
            f"its project folder is {project}, so its sandbox would allow every file of yours. List its folders"
        )
    return project


def _checked_host(text: str) -> str:
    host = text.strip().lower()
    found = _HOST.fullmatch(host)
    if not found or int(found["port"] or 0) > 65535:
        shown = "a host" if re.search(r"[@?#]|//.*/.", host) else f"the host '{text}'"  # a URL may hold a key
        raise SandboxError(f"{shown} of its sandbox is not one NAME, *.NAME or NAME:PORT, with no scheme or path")
    return host


def _distinct(*values: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(str, values)))
