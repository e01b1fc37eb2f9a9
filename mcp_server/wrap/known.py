"""The wrapped servers that have run, as the commands know them: by name, with their last catalog and failure.

Neither a command line nor a variable is kept, since those hold the server's secrets.
"""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mcp_server.ipc import checksum
from mcp_server.messages import Json, compact
from mcp_server.upstream.catalog.pins import Pins
from slots.common.atomic_write import write_private
from slots.common.credentials import MASK

_SUFFIX = ".v1.json"
"""The version is in the name, so that releases which share a data folder leave each other's files alone."""


class KnownServer(NamedTuple):
    """What the last run of a wrapped server showed."""

    name: str
    tools: list[Json]
    problem: str | None = None
    url: str | None = None
    """That of a remote server, unless it holds a secret."""


class KnownServers:
    """One file for each name, in the data folder."""

    def __init__(self, data_dir: Path) -> None:
        self.folder, self._pins = data_dir / "wrapped", data_dir / "pins"

    def all(self) -> list[KnownServer]:
        found = map(_read, sorted(self.folder.glob(f"*{_SUFFIX}")))
        return [server for server in found if server]

    def get(self, name: str) -> KnownServer | None:
        return _read(self._path(name))

    def save(
        self, name: str, tools: list[Json] | None, problem: str | None, url: str | None, secrets: tuple[str, ...]
    ) -> None:
        """With no `tools`, the earlier ones stay. Raises OSError."""
        earlier = self.get(name)
        if tools is None:
            tools = earlier.tools if earlier else []
        text = compact(KnownServer(name, tools, problem, url)._asdict())
        for secret in secrets:
            text = text.replace(compact(secret)[1:-1], MASK)
        if problem or earlier is None or text != compact(earlier._asdict()):
            write_private(self._path(name), text)

    def saved_at(self, name: str) -> float | None:
        """For a server with a problem, this is when it last failed."""
        try:
            return self._path(name).stat().st_mtime
        except OSError:
            return None

    def dismiss_problem(self, name: str) -> None:
        """A server of which nothing else is known is forgotten. Raises OSError."""
        server = self.get(name)
        if server is None or not server.problem:
            return
        if server.tools or server.url:
            self.save(name, None, None, server.url, ())
        else:
            self._path(name).unlink(missing_ok=True)

    def forget(self, name: str) -> None:
        """Its pins stay, so that it does not count as new if it is wrapped again."""
        with suppress(OSError):
            self._path(name).unlink()

    def pins(self, name: str) -> Pins:
        """For reading and approving. What the relay has seen is in them, with its secrets masked."""
        return Pins(self.pins_path(name), (), lambda _: None)

    def pins_path(self, name: str) -> Path:
        return self._pins / f"wrapped-{_file_stem(name)}.json"

    def _path(self, name: str) -> Path:
        return self.folder / (_file_stem(name) + _SUFFIX)


def _file_stem(name: str) -> str:
    return f"{re.sub(r'[^a-z0-9_-]', '_', name.lower())[:40]}-{checksum(name)}"


def _read(path: Path) -> KnownServer | None:
    try:
        return KnownServer(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError):
        return None
