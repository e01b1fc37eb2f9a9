"""Where a login is kept. It imports no OAuth client, so a server that needs none pays nothing.

Each (entry, URL, owner) has a folder of its own under `logins/`, so no owner's lookup can find another's token.
"""

import hashlib
import json
import shutil
from contextlib import suppress
from pathlib import Path

from mcp_server.config.launch import Launch
from mcp_server.messages import Json, compact
from mcp_server.upstream.auth.changes import logins_folder
from mcp_server.upstream.transports.transport import UpstreamError
from slots.common.atomic_write import write_atomically

_VERSION = 1


class LoginFiles:
    """Beside the SDK's token database are two small records.

    `login` has the `id` of the latest `ariel login`, and the `issuer` that a configured `client_id` belongs to.
    `challenge` has the `status` and `header` with which the server last asked for sign-in.
    """

    def __init__(self, launch: Launch, data_dir: Path) -> None:
        key = hashlib.sha256(json.dumps([launch.name, launch.url, launch.owner]).encode()).hexdigest()
        self.folder = logins_folder(data_dir) / key[:32]

    def login_id(self) -> str | None:
        return self.read("login").get("id")

    def exists(self) -> bool:
        return (self.folder / "login.json").exists()

    def read(self, name: str) -> Json:
        """A missing or damaged record is empty, and the next login replaces it."""
        try:
            record = json.loads((self.folder / f"{name}.json").read_bytes())
            newer = record["version"] > _VERSION
        except (OSError, ValueError, LookupError, TypeError):
            return {}
        if newer:
            raise UpstreamError(f"has a login that a newer Ariel wrote, in {self.folder}. Upgrade Ariel")
        return dict(record)

    def write(self, name: str, record: Json) -> None:
        self.create()
        write_atomically(self.folder / f"{name}.json", compact(record | {"version": _VERSION}).encode())

    def create(self) -> None:
        for folder in (self.folder.parents[1], self.folder.parent, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def remove(self, name: str) -> None:
        (self.folder / f"{name}.json").unlink(missing_ok=True)

    def remove_all(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.folder)
