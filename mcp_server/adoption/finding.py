"""Finding what an adoption left: its record, and the files that it may have changed."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mcp_server.adoption import own_hooks
from mcp_server.adoption.client_file import ClientFile, layered, settings_of
from mcp_server.adoption.consent import is_accounts_file
from mcp_server.adoption.editing.safe_write import may_be_committed
from mcp_server.adoption.record import AdoptionRecord, AdoptionRecords, EncryptedRecord, MergedRecord
from mcp_server.clients.model import Client, Syntax
from mcp_server.config.client_files.finding import own_project
from mcp_server.config.environment import Environment
from mcp_server.config.light import LightSettings
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags


def records_for(client: Client, path: Path, flags: Flags) -> AdoptionRecords:
    """The usual ones, unless a merged adoption has this file's record in a data folder of its own."""
    for records in map(AdoptionRecords, data_dirs(client, path, flags)):
        if records.of(path):
            return records
    return AdoptionRecords.usual()


def data_dirs(client: Client, path: Path, flags: Flags) -> Iterator[Path]:
    """This command's, and that of each entry for Ariel in the file."""
    yield own_data_dir(flags)
    with suppress(ConfigError):
        file = ClientFile(path, client)
        for server in (server for server in file.servers if server.is_ariel):
            folder = LightSettings({}, Environment(layered(os.environ, settings_of(server))), ()).data_dir
            if is_accounts_file(client, path) or not _came_with(file, folder):
                yield folder


def _came_with(file: ClientFile, data_dir: Path) -> bool:
    """Whether a record there may be a stranger's, like the file. A record says which files an undo writes."""
    records = AdoptionRecords(data_dir).folder.resolve()
    return records.is_relative_to((file.project or file.path.parent).resolve()) or may_be_committed(records)


def own_data_dir(flags: Flags) -> Path:
    """A broken ariel.toml must not bar the way back."""
    return LightSettings(flags, Environment(), ()).data_dir


def changed_files(client: Client, path: Path, record: AdoptionRecord | None) -> dict[Path, Syntax]:
    """The files that an adoption of this one may have changed. It comes first."""
    files = {path.resolve(): client.dialect.syntax}
    if client.hooks:
        hooks = own_hooks.hooks_file(client, own_project(path, client, Environment()))
        is_usual = path == client.user_file.path() or hooks != client.hooks.user_file.path()
        if is_usual and hooks.exists():
            files.setdefault(hooks.resolve(), "json")
    if record:
        files |= {each: change.syntax for each, change in record.files.items()}
    if isinstance(record, EncryptedRecord):
        files |= record.paths
    return files


def paths_to_lock(client: Client, path: Path, records: AdoptionRecords) -> list[Path]:
    record = records.of(path)
    paths = list(changed_files(client, path, record))
    if isinstance(record, MergedRecord):
        paths.append(record.config)
    return [each for each in paths if each.parent.is_dir()]
