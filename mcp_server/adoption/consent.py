"""Whether a command in a client's file may run unasked. Any file but the account's own may be a stranger's."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from pprint import pformat

from mcp_server.adoption.client_file import ClientFile
from mcp_server.adoption.editing import merge
from mcp_server.adoption.editing.safe_write import EditError
from mcp_server.adoption.record import AdoptionRecords, EncryptedRecord
from mcp_server.clients.model import Client
from mcp_server.config.client_files.server import ClientServer
from mcp_server.messages import Json
from slots.common.textfile import decode


def is_accounts_file(client: Client, path: Path) -> bool:
    return any(os.path.realpath(path) == os.path.realpath(each) for each in client.user_file.candidates(os.environ))


def is_agreed(file: ClientFile, server: ClientServer) -> bool:
    """A yes to an adoption covers the entries as they were then, and none that a later commit brings."""
    if file.client and is_accounts_file(file.client, file.path):
        return True
    record = AdoptionRecords.usual().of(file.path)
    if isinstance(record, EncryptedRecord):
        return _digest(file.document, server) in record.agreed
    change = record.files.get(file.path.resolve()) if record else None
    if change:
        with suppress(EditError):
            adopted = merge.parsed(decode(change.after).text, change.syntax)
            return bool(merge.value_at(adopted, server.place) == merge.value_at(file.document, server.place))
    return False


def digests_of(client: Client, path: Path, text: str) -> list[str]:
    """They stand for the entries, in a record whose contents only the keychain opens."""
    file = ClientFile(path, client, merge.parsed(text, client.dialect.syntax))
    return [_digest(file.document, server) for server in file.servers]


def _digest(document: Json, server: ClientServer) -> str:
    entry = pformat((server.place, merge.value_at(document, server.place)))  # with its keys sorted
    return hashlib.sha256(entry.encode(errors="replace")).hexdigest()
