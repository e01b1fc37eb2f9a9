"""`secrets.json`: the name of each secret and where it is kept, and the values of those that no keychain has."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from mcp_server.secret_store.errors import SecretError
from mcp_server.secret_store.keychain import Keychain
from slots.common.atomic_write import PARTIAL, make_private_folder, write_atomically
from slots.common.locks import folder_lock

_VERSION = 1
_MOST_REMOVED = 200


class StoredSecret(NamedTuple):
    name: str
    set_at: float
    revision: str
    """Random, and new with each value."""
    keychain: Keychain | None = None
    account: str = ""
    """Its name in the keychain. It is unique, so two data folders never meet there."""
    value: str = ""
    """Empty if the keychain has it."""

    @property
    def kept_in(self) -> str:
        return "keychain" if self.keychain else "file"

    def __repr__(self) -> str:
        return f"StoredSecret({self.name!r})"


def index_path(data_dir: Path) -> Path:
    return data_dir / "secrets" / "secrets.json"


class Index(NamedTuple):
    secrets: dict[str, StoredSecret]
    removed: list[str]
    """The latest names that are no longer set. A model may still hold their masks."""


def read_index(path: Path) -> Index:
    try:
        index = json.loads(path.read_bytes())
        if index["version"] > _VERSION:
            raise SecretError(f"A newer Ariel wrote {path}. Upgrade Ariel.")
        secrets = {name: _secret_from(name, **fields) for name, fields in index["secrets"].items()}
        return Index(secrets, list(map(str, index.get("removed", ()))))
    except (FileNotFoundError, NotADirectoryError):
        return Index({}, [])
    except OSError as error:
        raise SecretError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise SecretError(f"{path} is damaged. Restore it, or move it away and set each secret again.") from None


@contextmanager
def editing_index(path: Path) -> Iterator[dict[str, StoredSecret]]:
    """Holds the lock, and saves the changes unless the block raises."""
    try:
        make_private_folder(path.parent)
        with folder_lock(path.parent):
            secrets, removed = read_index(path)
            names = [*removed, *secrets]
            yield secrets
            index = {
                "version": _VERSION,
                "secrets": {name: _fields_of(secrets[name]) for name in sorted(secrets)},
                "removed": [name for name in names if name not in secrets][-_MOST_REMOVED:],
            }
            write_atomically(path, json.dumps(index, indent=2).encode() + b"\n")
            for left in path.parent.glob(f"{PARTIAL}*"):  # by a writer that was killed. It may hold a removed value
                with suppress(OSError):
                    left.unlink()
    except OSError as error:
        raise SecretError(f"{path} cannot be written: {error.strerror}.") from None


def new_revision() -> str:
    return os.urandom(6).hex()


def _secret_from(
    name: str, set_at: float, revision: str, keychain: dict[str, str] | None = None, account: str = "", value: str = ""
) -> StoredSecret:
    if not isinstance(value, str) or not (account if keychain else value):
        raise ValueError(name)
    return StoredSecret(name, float(set_at), revision, Keychain(**keychain) if keychain else None, account, value)


def _fields_of(secret: StoredSecret) -> dict[str, object]:
    fields: dict[str, object] = {"set_at": secret.set_at, "revision": secret.revision}
    if secret.keychain:
        return fields | {"keychain": secret.keychain._asdict(), "account": secret.account}
    return fields | {"value": secret.value}
