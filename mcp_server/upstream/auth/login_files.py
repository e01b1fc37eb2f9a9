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

_PLAIN_VERSION, _VERSION = 1, 2
"""Only an encrypted login has the second, so a release that cannot read it says so."""
_DATABASE = "oauth.sqlite3"


class LoginFiles:
    """Beside the SDK's token database are two small records.

    `login` has the `id` of the latest `ariel login`, the `issuer` that a configured `client_id` belongs to, and for
    encrypted tokens the revision of their `key`.
    `challenge` has the `status` and `header` with which the server last asked for sign-in.
    """

    def __init__(self, launch: Launch, data_dir: Path) -> None:
        key = hashlib.sha256(json.dumps([launch.name, launch.url, launch.owner]).encode()).hexdigest()
        self.data_dir, self.folder = data_dir, logins_folder(data_dir) / key[:32]

    def tokens_folder(self, key: str | None) -> Path:
        """Each key has its own, so a login that fails leaves the earlier one whole."""
        return self.folder / f"key-{key}" if key else self.folder

    def has_plain_tokens(self) -> bool:
        return (self.folder / _DATABASE).exists()

    def remove_other_tokens(self, key: str | None) -> None:
        for folder in self.folder.glob("key-*"):
            if folder != self.tokens_folder(key):
                shutil.rmtree(folder)
        if key:
            for path in self.folder.glob(f"{_DATABASE}*"):
                path.unlink()

    def login_id(self) -> str | None:
        return self.read("login").get("id")

    def exists(self) -> bool:
        return (self.folder / "login.json").exists()

    def read(self, name: str) -> Json:
        """A missing or damaged record is empty, and the next login replaces it."""
        record = _record_in(self.folder / f"{name}.json")
        if record.get("version", 0) > _VERSION:
            raise UpstreamError(f"has a login that a newer Ariel wrote, in {self.folder}. Upgrade Ariel")
        return record

    def write(self, name: str, record: Json) -> None:
        self.create()
        version = _VERSION if record.get("key") else _PLAIN_VERSION
        write_atomically(self.folder / f"{name}.json", compact(record | {"version": version}).encode())

    def create(self) -> None:
        for folder in (self.folder.parents[1], self.folder.parent, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def remove(self, name: str) -> None:
        (self.folder / f"{name}.json").unlink(missing_ok=True)

    def remove_all(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.folder)


def count_plain_logins(data_dir: Path) -> int:
    records = map(_record_in, logins_folder(data_dir).glob("*/login.json"))
    return sum(record.get("version") == _PLAIN_VERSION for record in records)


def _record_in(path: Path) -> Json:
    try:
        record = json.loads(path.read_bytes())
        return dict(record) if isinstance(record["version"], int) else {}
    except (OSError, ValueError, LookupError, TypeError):
        return {}
