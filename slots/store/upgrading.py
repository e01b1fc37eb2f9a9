"""The store's format version, and bringing older tables and rows up to it: in the store, a backup or an export."""

import re
import threading
from collections import defaultdict
from dataclasses import replace
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, inspect, select, text

from slots.errors import StoreError
from slots.options import Options
from slots.store import meta
from slots.store.engines.backend import FullText
from slots.store.index.postings import INDEX_VERSION
from slots.store.index.search import Search, fill
from slots.store.model import Record, Scope, Type, mapping_key, with_facts
from slots.store.privacy.visibility import is_secret
from slots.store.space import Space, Transaction
from slots.store.tables import changes, records, rows_by_id

FIRST, SECOND, THIRD, CURRENT = "0001", "0002", "0003", "0004"
"""The migrations, each of which is a format. Kept here so that opening an up-to-date store does not import Alembic."""

PROJECT_LISTS = ("decisions", "artifacts")
"""Where a project of format 1 kept its decisions and files."""

_VERSION = text("SELECT version_num FROM alembic_version")
_migrating = threading.Lock()  # Alembic keeps the running migration in globals


def upgrade_rows(connection: Connection, search: Search, options: Options, version: str) -> None:
    """Convert every owner's rows of an older format, inside the caller's exclusive transaction."""
    for owner in list(connection.scalars(select(records.c.owner).union(select(changes.c.owner)))):
        transaction = Transaction(connection, options, owner, "migration", True, 0, search=search)
        if version == FIRST:
            _upgrade_first_rows(transaction.whole())
        else:
            withheld = transaction.whole().find(None, scope=Scope.WITHHELD, order=None)
            transaction.withheld.learn(it for it in withheld if is_secret(it.visibility))  # their gists
        transaction.withheld.judge_all_copies()  # before format 3, what a hook saved followed no private value
        transaction.finish()


def _upgrade_first_rows(space: Space) -> None:
    for record in space.every(Type.PROJECT, Type.SNAPSHOT, Type.BRANCH):
        upgrade_record(space, record)
    edited = space.get_many(space.history.edited_ids(Type.FACT), Scope.ANY)
    withheld = space.find(None, scope=Scope.EXCEPTIONAL, order=None)
    space.withheld.learn((edited | {record.id: record for record in withheld}).values())
    space.history.tally_orphans()


def upgrade_record(space: Space, record: Record) -> None:
    converted, *parts = upgraded(record)
    if converted != record:
        space.overwrite(record, converted)
        space = space.of(record)
        known = {part.uid for part in space.every(Type.DECISION, Type.MAPPING)} if parts else set()
        space.insert_all(
            [p for p in parts if p.uid not in known and not (p.key and not p.deleted and space.by_key(p.type, p.key))]
        )


def upgraded(record: Record) -> list[Record]:
    """A record of format 1 in format 2, followed by the records that were parts of it."""
    if record.type in (Type.SNAPSHOT, Type.BRANCH):
        return [with_facts(record, record.data.get("facts", []))]
    if record.type != Type.PROJECT:
        return [record]
    name = record.key or ""
    parts = []
    seen: dict[str, int] = defaultdict(int)
    for entry in _entries(record, "decisions", "decision"):
        # Its uid comes from its time, so that one decision in a store and in an older export is one record.
        time = str(entry.get("created_at"))
        seen[time] += 1
        parts.append(_part(record, Type.DECISION, f"{time} {seen[time]}", entry, "decision", "created_at"))
    for entry in {entry["path"]: entry for entry in _entries(record, "artifacts", "path")}.values():
        part = _part(record, Type.MAPPING, entry["path"], entry, "path", "updated_at")
        parts.append(replace(part, key=mapping_key(name, entry["path"])))
    return [replace(record, data={field: v for field, v in record.data.items() if field not in PROJECT_LISTS}), *parts]


def index_is_current(connection: Connection) -> bool:
    return meta.read(connection, meta.INDEX_VERSION) == [INDEX_VERSION]


def rebuild_index(connection: Connection, fulltext: FullText) -> None:
    """Fill the word index anew from the records."""
    fulltext.clear(connection)
    for rows in rows_by_id(connection, records):
        fill(fulltext, connection, rows)
    meta.put(connection, meta.INDEX_VERSION, INDEX_VERSION)


def _entries(project: Record, field: str, text: str) -> list[dict[str, Any]]:
    entries = project.data.get(field)
    if not isinstance(entries, list):
        return []
    found = []
    for entry in entries:
        if isinstance(entry, dict) and isinstance(entry.get(text), str):
            found.append(entry)
        else:
            found.append({text: str(entry)})
    return found


def _part(project: Record, type: Type, identity: str, entry: dict[str, Any], text: str, time: str) -> Record:
    uid = sha256(f"{project.uid} {type} {identity}".encode()).hexdigest()[:32]
    when = project.updated
    if isinstance(entry.get(time), int | float) and 0 <= entry[time] < 1e11:
        when = float(entry[time])
    data = {field: value for field, value in entry.items() if field not in (text, time)}
    fields = {"title": project.key or "", "body": entry[text], "source": project.source, "deleted": project.deleted}
    return Record(0, uid, project.layer, type.value, when, when, when, data=data, project=project.project, **fields)


def version_of(connection: Connection, what: str = "The store") -> str | None:
    """The store's format version; None for an empty database. A newer one is refused."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    version: str | None = connection.scalar(_VERSION)
    if version is None:
        return None
    if not re.fullmatch("[0-9]{4}", version):
        raise StoreError(f"{what} holds another application's tables. Give Ariel a database or schema of its own.")
    _refuse_if_newer(version, what)
    return version


def refuse_if_upgraded(connection: Connection) -> None:
    """Another process may have migrated the store since this one opened it."""
    _refuse_if_newer(connection.execute(_VERSION).scalar_one(), "The store")


def _refuse_if_newer(version: str, what: str) -> None:
    if version > CURRENT:
        raise StoreError(f"{what} has format {int(version)}, and this Ariel reads up to {int(CURRENT)}. Upgrade Ariel.")


def upgrade(connection: Connection, version: str = CURRENT) -> bool:
    """Migrate inside the caller's exclusive transaction. Returns whether there was anything to do."""
    if version_of(connection) == version:
        return False
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    # Found as a module is: the files beside this one may have been upgraded since it was imported.
    script = find_spec("slots.store.migrations.env")
    assert script and script.origin
    settings.set_main_option("script_location", str(Path(script.origin).parent).replace("%", "%%"))
    with _migrating:
        command.upgrade(settings, version)
    return True
