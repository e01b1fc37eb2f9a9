"""Notes of the keychain items that a `set` is about to add or replace. If it is killed, a later one clears up."""

import json
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from mcp_server.secret_store.errors import SecretError
from mcp_server.secret_store.index import StoredSecret, new_revision
from mcp_server.secret_store.keychain import PERSON_SECONDS, Keychain
from slots.common.atomic_write import make_private_folder, write_private

_ABANDONED_SECONDS = 5 * PERSON_SECONDS
"""A `set` that still runs has a younger note, even if it waits for a person at each step."""


def note_pending(folder: Path, secrets: Iterable[StoredSecret]) -> Path | None:
    """The note, which holds no value. None if no secret is the keychain's."""
    items = [[secret.keychain, secret.account] for secret in secrets if secret.keychain]
    if not items:
        return None
    path = folder / "pending" / f"{new_revision()}.json"
    try:
        make_private_folder(folder)
        write_private(path, json.dumps(items))
    except OSError as error:
        raise SecretError(f"{path.parent} cannot be written: {error.strerror}.") from None
    return path


def abandoned_notes(folder: Path) -> Iterator[tuple[Path, list[tuple[Keychain, str]]]]:
    """Each with its keychains and accounts."""
    for path in sorted((folder / "pending").glob("*.json")):
        try:
            if path.stat().st_mtime > time.time() - _ABANDONED_SECONDS:
                continue
            items = [(Keychain(*keychain), account) for keychain, account in json.loads(path.read_bytes())]
        except (OSError, ValueError, TypeError):  # another process has cleared it, or it names nothing
            continue
        yield path, items
