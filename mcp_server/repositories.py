"""The git repository that a folder is in, and the id that Ariel keeps there. It reads git's files, and runs no git."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from mcp_server.project_folders import repository_folders, text_of
from slots.common.atomic_write import write_atomically
from slots.store.model import REPOSITORY_PREFIX

ID_FILE = "ariel-project"
_VERSION = 1
_ID = re.compile(REPOSITORY_PREFIX + "[0-9a-f]{24}")
_REMOTE = re.compile(r'^[ \t]*\[remote "(.+)"\](?:.*\n(?![ \t]*\[))*?[ \t]*url[ \t]*=(.*)', re.I | re.M)
_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:.*@)?([^/:?#]*)(?::\d*)?/([^?#]*).*", re.I)
_SCP_LIKE = re.compile(r"(?:.*@)?([^/\\:\s]{2,}):(?!:)(\S*)")


@dataclass(frozen=True)
class Repository:
    """A repository with all its worktrees and submodules."""

    common: Path
    """Git's common directory."""
    top: Path
    """Its main worktree, as far as that can be told."""

    def id(self) -> str:
        """The id in its file. Without one, and in a copy, it is derived from the directory's identity.

        So processes that race for the first id agree on it, and so does one that may not write.
        """
        kept = _kept_in(self.common)
        if kept and not self._is_copy(kept):
            return str(kept["id"])
        return REPOSITORY_PREFIX + sha256(f"{self.common.stat().st_ino} {self._made()}".encode()).hexdigest()[:24]

    def keep_id(self, project_id: str) -> None:
        """Write the id, with where the repository is now, but never over a newer format. Raises OSError."""
        status = self.common.stat()
        content = {
            "version": _VERSION,
            "id": project_id,
            "path": str(self.common),
            "device": status.st_dev,
            "inode": status.st_ino,
        }
        kept = _kept_in(self.common)
        if content != kept and kept.get("version", _VERSION) == _VERSION:
            write_atomically(self.common / ID_FILE, json.dumps(content).encode() + b"\n", 0o644)

    def remote(self) -> str:
        """`origin`, or else the first one, as `host/path`."""
        urls = dict(_REMOTE.findall(text_of(self.common / "config")))
        url = urls.get("origin") or next(iter(urls.values()), "")
        return plain_remote(url.strip().strip('"'))

    def _made(self) -> int:
        """A new directory may get the inode of a deleted one, and tar or `cp -a` give it the same times of writing.

        No copy can set a file's ctime, and git writes `description` only when it makes the directory.
        """
        for name in ("description", "config"):
            with suppress(FileNotFoundError):
                return (self.common / name).stat().st_ctime_ns
        return 0

    def _is_copy(self, kept: dict[str, Any]) -> bool:
        earlier = Path(kept["path"])
        if earlier == self.common:
            return False
        if _kept_in(earlier).get("id") == kept["id"]:
            return not earlier.samefile(self.common)
        status = self.common.stat()
        # A move within a file system keeps the inode.
        return status.st_dev == kept.get("device") and status.st_ino != kept.get("inode")


def repository_of(folder: Path, home: Path) -> Repository | None:
    found = repository_folders(folder, home)
    return Repository(*found) if found else None


def plain_remote(url: str) -> str:
    """`host/path`, which is the same over SSH and HTTPS and holds no credentials. A folder stays as it is."""
    if re.search("[?#].*@", url):  # either side of that may be the secret
        return ""
    match = _URL.fullmatch(url)
    if not match and "://" not in url:
        match = _SCP_LIKE.fullmatch(url)
    if match:
        url = f"{match[1].lower()}/{match[2].lstrip('/')}"
    elif not Path(url).is_absolute():  # a helper's command line, for one, may hold anything
        return ""
    return url.rstrip("/").removesuffix(".git").rstrip("/")


def _kept_in(common: Path) -> dict[str, Any]:
    """The content of the id's file. A damaged one counts as none."""
    try:
        kept = json.loads(text_of(common / ID_FILE))
    except (ValueError, RecursionError):
        return {}
    if isinstance(kept, dict) and _ID.fullmatch(str(kept.get("id"))) and isinstance(kept.get("path"), str):
        return kept
    return {}
