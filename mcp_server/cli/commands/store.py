"""`ariel store`: back up, restore, export, import and move the store."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cyclopts import App

from mcp_server.cli.flags import FILES, AsJson, Switch, audited, takes
from mcp_server.cli.output import terminal
from mcp_server.config import Config, load_config
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags
from mcp_server.reports.memory.project_choice import typed_project
from mcp_server.reports.memory.store_access import opened, owner_of, writable
from mcp_server.wording import counted, some_of
from slots.errors import ToolError
from slots.store.model import is_owner_name
from slots.store.transfer import files

_ACTOR = "ariel store"

command = App(
    name="store",
    help="""Back up, restore, export, import or move the store.

Example: ariel store export alice.json --user-id alice""",
)


@command.command
@takes(*FILES)
def backup(*, json: AsJson = False, flags: Flags) -> None:
    """Write a verified copy of all memory to the data folder's backups. Servers may keep running.

    Example: ariel store backup
    """
    from slots.store.transfer.backup import back_up, require_store

    with opened(load_config(flags)) as store, terminal.progress("Backing up") as progress:
        require_store(store)
        made = back_up(store, time.time(), progress)
    terminal.print_result(made, json, f"Backed up {_contents(made)} to {made['path']}.")


@command.command
@takes(*FILES, "read_only")
def restore(
    file: str | None = None,
    /,
    *,
    set_aside: Switch = False,
    with_erased: Switch = False,
    json: AsJson = False,
    flags: Flags,
) -> None:
    """Replace all memory with a backup's, after saving a safety copy. Keys stay as they are.

    Example: ariel store restore

    Parameters
    ----------
    file
        A path, or a name in the data folder's backups. Default: the newest backup.
    set_aside
        For a damaged SQLite store: move its files away, keys included, instead of copying them. Stop its servers first.
    with_erased
        Restore a backup, though text that was erased or made private since may show again.
    """
    from slots.store.transfer import backup

    config = writable(flags)
    path = _backup_named(file, config.settings.data_dir)
    with opened(config) as store, terminal.progress("Restoring") as progress:
        try:
            done = backup.restore(store, path, time.time(), progress, set_aside=set_aside, with_erased=with_erased)
        except backup.ErasedSince as refusal:
            raise ToolError(f"{refusal} To restore it all the same, add --with-erased.") from None
    if set_aside:
        earlier = f"The old files are in {done['set_aside']}. The new store has no keys."
    else:
        earlier = f"To undo this: ariel store restore {done['safety_copy']}"
    terminal.print_result(done, json, f"Restored {_contents(done)} from {path.name}.\n{earlier}")


@command.command
@takes(*FILES, "user_id")
@audited("store export")
def export(
    file: str | None = None,
    /,
    *,
    markdown: str | None = None,
    all: Switch = False,
    json: AsJson = False,
    flags: Flags,
) -> None:
    """Write one user's records, links and history to a JSON file, or their memories to Markdown files.

    Example: ariel store export alice.json --user-id alice

    Example: ariel store export --markdown notes

    Parameters
    ----------
    file
        A new file. Default: one in the data folder's exports.
    markdown
        A new or empty folder, for files that a person can read. They cannot be imported.
    all
        With --markdown: also what is private, hidden, expired or forgotten. JSON always has it.
    """
    from mcp_server.cli.output.markdown_export import write_markdown
    from slots.store.transfer import exporting
    from slots.store.transfer.backup import require_store

    if file is not None and markdown is not None:
        raise ConfigError("A file and --markdown are both given. Keep one.")
    config = load_config(flags)
    owner = owner_of(config)
    path = files.exports(config.settings.data_dir).fresh(owner, time.time())
    if file:
        path = Path(file).expanduser().absolute()
    with opened(config) as store:
        require_store(store)
        owners = store.owners()
        if owner not in owners:
            others = f"Choose a user with --user-id: {some_of(owners, 20)}" if owners else "The store is empty"
            raise ToolError(f"The user {owner!r} has no memory in {store.backend.location}. {others}.")
        with (
            store.transaction(owner, _ACTOR, False, time.time) as transaction,
            terminal.progress("Exporting") as progress,
        ):
            if markdown is None:
                made = exporting.export(transaction, path, progress)
                sentence = f"Exported {_contents(made)} of {owner} to {made['path']}."
            else:
                made = write_markdown(transaction.whole(), Path(markdown).expanduser().absolute(), all, progress)
                sentence = f"Wrote {made['records']:,} memories of {owner} to {made['path']}."
                if made["withheld"]:
                    sentence += (
                        f"\n{made['withheld']:,} more are private, hidden, expired or forgotten; --all adds them."
                    )
    terminal.print_result(made, json, sentence)


@command.command(name="import")
@takes(*FILES, "user_id", "project", "read_only")
@audited("store import")
def import_(file: str, /, *, json: AsJson = False, flags: Flags) -> None:
    """Merge in an Ariel export, a-memory's data folder or export, or server-memory's file. All or nothing.

    An Ariel export goes to --user-id, or else to the user it came from. The others keep their users, and what has
    none goes to --user-id, or else to `default`. Their records hold everywhere, unless --project names a project, or
    is `.` for this folder's. An Ariel export keeps its projects.

    Example: ariel store import alice.json

    Example: ariel store import ~/.mcp-ariel-memory

    Parameters
    ----------
    file
        A path, or a name in the data folder's exports.
    """
    from mcp_server.cli.output.import_report import print_import_report
    from slots.store.transfer.foreign import importing as foreign

    config = writable(flags)
    path = _located(file, files.exports(config.settings.data_dir), or_folder=True)
    with terminal.progress("Reading") as progress:
        conversion = foreign.convert(path, owner_of(config), config.settings.max_import_bytes, progress)
    if conversion is None and "project" in flags:
        raise ConfigError("--project is for another server's memory. An Ariel export keeps its projects.")
    if conversion is None:
        _import_own(config, path, json)
        return
    project = typed_project(flags)
    with opened(config) as store, terminal.progress("Importing") as progress:
        done = foreign.store_all(store, conversion, _ACTOR, time.time, progress, project)
    for warning in done["warnings"]:
        terminal.warn(warning)
    if json:
        terminal.print_json(done)
    else:
        print_import_report(done, owner_of(config))


def _import_own(config: Config, path: Path, as_json: bool) -> None:
    from slots.store.transfer.export_format import read_export
    from slots.store.transfer.importing import import_export

    with opened(config) as store, terminal.progress("Importing") as progress:
        document = read_export(path, store.options.max_import_bytes)
        owner = config.settings.user_id or document.owner
        if not is_owner_name(owner):
            raise ToolError(f"{document.path.name} names no valid owner. Choose one with --user-id.")
        with store.transaction(owner, _ACTOR, True, time.time) as transaction:
            done = import_export(store, transaction, document, progress) | {"masked": transaction.masked}
    counts = ", ".join(f"{done[outcome]:,} {outcome}" for outcome in ("added", "updated", "kept"))
    masked = " Credentials in the text were masked." if done["masked"] else ""
    if "warning" in done:
        terminal.warn(str(done["warning"]))
    terminal.print_result(done, as_json, f"Imported {done['name']} for {owner}. Records: {counts}.{masked}")


@command.command
@takes(*FILES, "read_only")
def move(url: str | None = None, /, *, json: AsJson = False, flags: Flags) -> None:
    """Copy the SQLite store, with keys and logins, to an empty PostgreSQL database, verified. Stop its servers first.

    Example: ARIEL_DATABASE_URL=postgresql://ariel@localhost/ariel ariel store move

    Parameters
    ----------
    url
        The database. Default: ARIEL_DATABASE_URL, which keeps a password out of the process list.
    """
    from slots.store.transfer import move as moving

    with terminal.progress("Moving") as progress:
        done = moving.move(writable({**flags, "database_url": url}).options, progress)
    terminal.print_result(
        done,
        json,
        f"PostgreSQL at {done['to']} holds the store, verified: {_contents(done)}, {done['api_keys']:,} keys and "
        f"{done['logins']:,} logins.\n"
        f"Start the servers with ARIEL_DATABASE_URL set. {done['from']} is unchanged; delete it when you are ready.",
    )


def _backup_named(file: str | None, data_dir: Path) -> Path:
    folder = files.backups(data_dir)
    if file is not None:
        return _located(file, folder)
    newest = files.newest_backup(data_dir)
    if newest is None:
        raise ToolError(f"There is no backup in {folder.path}. Give the path of one, or make one: ariel store backup")
    return newest.path


def _located(name: str, folder: files.Folder, *, or_folder: bool = False) -> Path:
    """Whoever runs the command owns the machine's files, so any path will do."""
    path = Path(name).expanduser()
    with files.explaining(path, "read"):
        if path.is_file() or (or_folder and path.is_dir()):
            return path
    if path.name != name:
        raise ToolError(f"There is no file {path}.")
    return folder.existing(name)


def _contents(counts: Mapping[str, Any]) -> str:
    return ", ".join(counted(counts[f"{noun}s"], noun) for noun in ("record", "link", "change"))
