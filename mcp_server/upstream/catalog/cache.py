"""What a fresh instance of a launch lists, kept on disk so that listing starts no server."""

import asyncio
import logging
import re
import time
from contextlib import suppress
from pathlib import Path

from pydantic_core import from_json

from mcp_server.config.watch import FileStamp, stamp_of
from mcp_server.messages import compact
from mcp_server.upstream.catalog.reading import LISTS, UpstreamCatalog
from slots.common.atomic_write import write_private

logger = logging.getLogger(__name__)
CACHE_VERSION = 4
LAST_START_SECONDS = 120
"""How long a start may go on for its catalog alone, after its client has left."""
_PLACEHOLDER = re.compile("\0(\\d+)\0")  # JSON text never holds a raw NUL
_KEPT_SECONDS = 90 * 24 * 3600
"""After a server's last start. Each project and environment has files of its own, so they must not stay for ever."""


class CachedCatalog:
    """One launch's catalog, which all gateways of a process share. On disk, a secret in it is a placeholder."""

    def __init__(self, data_dir: Path, key: str, secrets: tuple[str, ...]) -> None:
        """`key` is that of the launch, a dot, and that of the kind of client."""
        # The version is in the name, so that releases which share a data folder leave each other's files alone.
        self._path = data_dir / "catalogs" / f"{key}.v{CACHE_VERSION}.json"
        self._of_all_clients = f"{key.partition('.')[0]}.*"
        self._late_path = self._path.with_suffix(".late")
        self._claim_path = self._path.with_suffix(".reading")
        self._secrets = [compact(secret)[1:-1] for secret in secrets]
        self._stamp: FileStamp = None
        self.catalog: UpstreamCatalog | None = None
        self.known = False
        """False while there is no catalog, or only a stand-in."""
        self.starts: dict[asyncio.Task[None], float] = {}
        """The starts that are about to read it, and when each began."""

    @property
    def was_late(self) -> bool:
        """A listing has given up waiting for it, and no start has read it since."""
        return self._late_path.exists()

    def mark_late(self) -> None:
        with suppress(OSError):
            write_private(self._late_path, "")

    def claim_reading(self) -> bool:
        """For a process that reads it after the gateway has ended. False if one has been started lately."""
        with suppress(FileNotFoundError):
            if time.time() < self._claim_path.stat().st_mtime + LAST_START_SECONDS:
                return False
        try:
            write_private(self._claim_path, "")
        except OSError:  # it could not cache the catalog either
            return False
        return True

    def load(self) -> bool:
        """Take up the file, which another process may have written. Gives whether that changed the catalog."""
        stamp, self._stamp = self._stamp, stamp_of(self._path)
        if stamp == self._stamp:
            return False
        self.known = False
        try:
            text = self._path.read_text(encoding="utf-8")
            catalog = UpstreamCatalog(**from_json(_PLACEHOLDER.sub(lambda found: self._secrets[int(found[1])], text)))
            whole = all(item[LISTS[kind][2]] for kind, items in catalog.lists.items() for item in items)
            whole = whole and all(tool["inputSchema"] for tool in catalog.items("tools"))
        except (OSError, ValueError, TypeError, LookupError, AttributeError):
            return False
        return whole and self.take(catalog)

    def take(self, catalog: UpstreamCatalog) -> bool:
        """Gives whether it differs. An equal one leaves in place all that was made from the earlier."""
        self.known = True
        if catalog == self.catalog:
            return False
        self.catalog = catalog
        return True

    def stand_in(self, catalog: UpstreamCatalog | None) -> None:
        """Serve another kind of client's catalog, or that from before a reload, until its own has been read."""
        self.catalog = self.catalog or catalog

    def drop_other_clients(self) -> None:
        """Have every other kind of client read the server again."""
        for path in self._path.parent.glob(self._of_all_clients):
            if path != self._path:
                path.unlink(missing_ok=True)

    def save(self) -> None:
        """It blocks."""
        text = compact(vars(self.catalog))
        if self._secrets:
            pattern = "|".join(map(re.escape, self._secrets))
            text = re.sub(pattern, lambda found: f"\0{self._secrets.index(found[0])}\0", text)
        try:
            if not self._path.exists():
                _remove_old_files(self._path.parent)
            write_private(self._path, text)
            self._late_path.unlink(missing_ok=True)
            self._claim_path.unlink(missing_ok=True)
            self._stamp = stamp_of(self._path)
        except OSError as error:
            logger.warning("No catalog can be cached in %s: %s.", self._path.parent, error.strerror)


def last_read(data_dir: Path, catalog_key: str) -> float:
    """When a start of that launch last gave its catalog, to any kind of client. It is 0 if none has."""
    times = [0.0]
    for path in (data_dir / "catalogs").glob(f"{catalog_key}.*.json"):
        with suppress(OSError):
            times.append(path.stat().st_mtime)
    return max(times)


def _remove_old_files(folder: Path) -> None:
    for path in folder.glob("*"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                path.unlink()
