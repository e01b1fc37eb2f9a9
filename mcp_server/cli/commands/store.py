"""`ariel store`: back up, restore, export, import and move the store."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclopts import App

from mcp_server.cli.flags import AsJson, Flags, Switch
from mcp_server.cli.output import terminal
from mcp_server.config import Config
from slots.errors import ToolError
from slots.store.model import is_owner_name
from slots.store.transfer import files

if TYPE_CHECKING:
    from slots.store.database import Store

_ACTOR = "ariel store"

command = App(
    name="store",
    help="""Back up, restore, export, import or move the store.

Example: ariel store export alice.json --user-id alice""",
)


@command.command
def backup(*, json: AsJson = False, flags: Flags = Flags()) -> None:
    """Write a verified copy of all memory to the data folder's backups. Servers may keep running.

    Example: ariel store backup
    """
    from slots.store.transfer.backup import back_up

    with _opened(flags.load()) as store, terminal.progress("Backing up") as progress:
        made = back_up(store, time.time(), progress)
    _report(made, json, f"Backed up {_contents(made)} to {made['path']}.")


@command.command
def restore(
    file: str | None = None, /, *, set_aside: Switch = False, json: AsJson = False, flags: Flags = Flags()
) -> None:
    """Replace all memory with a backup's, after saving a safety copy. Keys stay as they are.

    Example: ariel store restore

    Parameters
    ----------
    file
        A path, or a name in the data folder's backups. Default: the newest backup.
    set_aside
        For a damaged SQLite store: move its files away, keys included, instead of copying them. Stop its servers first.
    """
    from slots.store.transfer import backup

    config = _writable(flags)
    folder = files.backups(config.settings.data_dir)
    if file is not None:
        path = _located(file, folder)
    elif newest := files.newest_backup(config.settings.data_dir):
        path = newest.path
    else:
        raise ToolError(f"There is no backup in {folder.path}. Give the path of one, or make one: ariel store backup")
    with _opened(config) as store, terminal.progress("Restoring") as progress:
        done = backup.restore(store, path, time.time(), progress, set_aside=set_aside)
    earlier = (
        f"The old files are in {done['set_aside']}. The new store has no keys."
        if set_aside
        else f"To undo this: ariel store restore {done['safety_copy']}"
    )
    _report(done, json, f"Restored {_contents(done)} from {path.name}.\n{earlier}")


@command.command
def export(file: str | None = None, /, *, json: AsJson = False, flags: Flags = Flags()) -> None:
    """Write one user's records, links and history to a JSON file.

    Example: ariel store export alice.json --user-id alice

    Parameters
    ----------
    file
        A new file. Default: one in the data folder's exports.
    """
    from mcp_server.gateway.caller import DEFAULT_OWNER
    from slots.store.transfer import exporting

    config = flags.load()
    owner = config.settings.user_id or DEFAULT_OWNER
    fresh = files.exports(config.settings.data_dir).fresh(owner, time.time())
    with _opened(config) as store:
        if owner not in (owners := store.owners()):
            others = f"Choose a user with --user-id: {', '.join(owners[:20])}" if owners else "The store is empty"
            raise ToolError(f"The user {owner!r} has no memory in {store.backend.location}. {others}.")
        with (
            store.transaction(owner, _ACTOR, False, time.time) as transaction,
            terminal.progress("Exporting") as progress,
        ):
            made = exporting.export(transaction, Path(file).expanduser().absolute() if file else fresh, progress)
    _report(made, json, f"Exported {_contents(made)} of {owner} to {made['path']}.")


@command.command(name="import")
def import_(file: str, /, *, json: AsJson = False, flags: Flags = Flags()) -> None:
    """Merge an export into the memory of --user-id, or else of the user it came from. All or nothing.

    Example: ariel store import alice.json

    Parameters
    ----------
    file
        A path, or a name in the data folder's exports.
    """
    from slots.store.transfer.export_format import read_export
    from slots.store.transfer.importing import import_export

    config = _writable(flags)
    with _opened(config) as store, terminal.progress("Importing") as progress:
        document = read_export(_located(file, files.exports(config.settings.data_dir)), store.options.max_import_bytes)
        owner = config.settings.user_id or document.owner
        if not is_owner_name(owner):
            raise ToolError(f"{document.path.name} names no valid owner. Choose one with --user-id.")
        with store.transaction(owner, _ACTOR, True, time.time) as transaction:
            done = import_export(store, transaction, document, progress) | {"masked": transaction.masked}
    counts = ", ".join(f"{done[outcome]:,} {outcome}" for outcome in ("added", "updated", "kept"))
    masked = " Credentials in the text were masked." if done["masked"] else ""
    _report(done, json, f"Imported {done['name']} for {owner}. Records: {counts}.{masked}")


@command.command
def move(url: str | None = None, /, *, json: AsJson = False, flags: Flags = Flags()) -> None:
    """Copy the SQLite store, keys included, to an empty PostgreSQL database, and verify it. Stop its servers first.

    Example: ARIEL_DATABASE_URL=postgresql://ariel@localhost/ariel ariel store move

    Parameters
    ----------
    url
        The database. Default: ARIEL_DATABASE_URL, which keeps a password out of the process list.
    """
    from slots.store.transfer import move as moving

    with terminal.progress("Moving") as progress:
        done = moving.move(_writable(flags, database_url=url).options, progress)
    _report(
        done,
        json,
        f"PostgreSQL at {done['to']} holds the store, verified: {_contents(done)}, and {done['api_keys']:,} keys.\n"
        f"Start the servers with ARIEL_DATABASE_URL set. {done['from']} is unchanged; delete it when you are ready.",
    )


@contextmanager
def _opened(config: Config) -> Iterator["Store"]:
    from slots.store.database import Store

    # Embeddings are a cache, which a server fills.
    with closing(Store(replace(config.options, model=None))) as store:
        yield store


def _writable(flags: Flags, **more: Any) -> Config:
    config = flags.load(**more)
    if config.settings.read_only:
        raise ToolError(f"This command writes to the store, and {config.source_of('read_only')} makes it read-only.")
    return config


def _located(name: str, folder: files.Folder) -> Path:
    """Whoever runs the command owns the machine's files, so any path will do."""
    path = Path(name).expanduser()
    with files.explaining(path, "read"):
        if path.is_file():
            return path
    if path.name != name:
        raise ToolError(f"There is no file {path}.")
    return folder.existing(name)


def _contents(counts: Mapping[str, Any]) -> str:
    return ", ".join(f"{counts[name]:,} {name}" for name in ("records", "links", "changes"))


def _report(result: Mapping[str, Any], as_json: bool, sentence: str) -> None:
    if as_json:
        terminal.print_json(result)
    else:
        print(terminal.visible(sentence))
