"""Which record holds an entry's pins: one for all names of its config file, whatever a link to that leads to now.

The record of another name is a link to it. `DIGEST.config` is a link to each such name, so that the new target of a
swapped link finds the record too. A changed server thus never counts as a first one.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from mcp_server.config import Config
from mcp_server.upstream.catalog.naming import safe_tier
from slots.common.atomic_write import make_private_folder

_NAME_SUFFIX = ".config"


def link_pins(server: str, config: Config) -> Path:
    """The record's path. A name of the config that is used for the first time is linked to it."""
    folder = config.settings.data_dir / "pins"

    def record_of(name: Path | None) -> Path:
        digest = _digest(f"{name}\0{server}")
        return folder / f"{safe_tier(server)}-{digest}.json"

    own = record_of(config.path)
    if config.path is None or os.path.lexists(own):
        return _followed(own)
    target = config.path.resolve()
    names = [link.readlink() for link in folder.glob(f"*{_NAME_SUFFIX}") if Path(os.path.realpath(link)) == target]
    known = filter(os.path.lexists, map(record_of, [target, *names]))
    record = _followed(next(known, record_of(target)))
    if record != own:
        with suppress(OSError):  # another process has done it, or the system has no links
            make_private_folder(folder)
            own.symlink_to(record.name)
            (folder / f"{_digest(str(config.path))}{_NAME_SUFFIX}").symlink_to(config.path)
    return record


def _followed(record: Path) -> Path:
    if record.is_symlink():
        return record.parent / record.readlink()
    return record


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
