"""Whether restoring a backup would show what is private or hidden now."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import select

from slots.options import Options
from slots.store import upgrading
from slots.store.access import Access
from slots.store.model import EVERYWHERE, SHOWN_VISIBILITIES, Record, Type
from slots.store.privacy.marks import Mark
from slots.store.privacy.visibility import COPY_TYPES, HIDDEN, PRIVATE, is_following
from slots.store.privacy.withheld import Withheld
from slots.store.tables import RECORD_FIELDS, as_record, from_json
from slots.store.transfer.copying import Side
from slots.store.transfer.kept_secrets import Secrets, secret_marks

_Known = tuple[str, str, str]
"""A mark's subject, digest and project."""


class Exposed(NamedTuple):
    """The record whose private or hidden text would show. It may be gone from the store."""

    owner: str
    uid: str


def first_exposed(backup: Side, store: Side, kept: list[Secrets], options: Options, now: float) -> Exposed | None:
    if exposed := _secret_record_shown(backup, store):
        return exposed
    # A secret value stays marked when its record is gone, and other records may have or repeat it.
    for owner, marked, *_ in kept:
        access = Access(store.connection, options, owner, "restore", writes=False, now=now)
        withheld = Withheld(access, store.backend.fulltext)
        if secret := next(_secrets_shown(backup, store, owner, marked, withheld, now), None):
            return Exposed(owner, secret.uid)
    return None


def name_of(exposed: Exposed, store: Side) -> str:
    """By its id, since a key may repeat the value."""
    rows = store.table_named("records")
    query = select(rows.c.type, rows.c.id).where(rows.c.owner == exposed.owner, rows.c.uid == exposed.uid)
    row = store.connection.execute(query).first()
    record = f"{row.type} {row.id}" if row else "a deleted memory"
    return f"{record} of user {exposed.owner!r}"


def _secret_record_shown(backup: Side, store: Side) -> Exposed | None:
    """One that was itself made private or hidden, whatever its text was then. Each level shows it somewhere."""
    then, now = (side.table_named("records") for side in (backup, store))
    secret = select(now.c.owner, now.c.uid, now.c.visibility).where(now.c.visibility.in_((PRIVATE, HIDDEN)))
    rows = store.connection.execute(secret.where(now.c.type.not_in(COPY_TYPES)))
    levels = {Exposed(row.owner, row.uid): row.visibility for row in rows}
    if not levels:
        return None
    for row in backup.connection.execute(select(then.c.owner, then.c.uid, then.c.visibility)):
        record = Exposed(row.owner, row.uid)
        if record in levels and levels[record] != row.visibility and not is_following(row.visibility):
            return record
    return None


def _secrets_shown(
    backup: Side, store: Side, owner: str, marked: list[Mark], withheld: Withheld, now: float
) -> Iterator[Mark]:
    """Those that were no secret yet to the backup, and that its records or its history would show."""
    known = _known_secrets(backup, store, owner, marked)
    if all(_is_known(secret, secret.project, known) for secret in marked):
        return
    unchanged = set(map(_identity, _shown(store, owner)))
    for record in _shown(backup, owner):
        if _identity(record) in unchanged:
            continue
        secrets = {secret for secret in withheld.secrets_in(record) if not _is_known(secret, record.project, known)}
        if not secrets:
            continue
        for present in _shown(store, owner, record.uid):
            if present.project == record.project and present.is_shown(now):
                secrets -= withheld.secrets_in(present)
        yield from secrets
    for value in _logged_values(backup, owner):
        yield from (secret for secret in withheld.secrets_of(value) if not _is_known(secret, value.project, known))


def _known_secrets(backup: Side, store: Side, owner: str, marked: list[Mark]) -> set[_Known]:
    """Those whose copies the backup withholds by itself. An older one does once it is restored, and so upgraded."""
    secrets = secret_marks(backup, owner) if backup.version > upgrading.FIRST else []
    known = {(secret.subject, secret.digest, secret.project) for secret in secrets}
    if backup.version < upgrading.THIRD:
        unwritten = _unwritten(backup, store, owner)
        known |= {(it.subject, it.digest, EVERYWHERE) for it in marked if it.uid in unwritten}
    return known


def _is_known(secret: Mark, project: str, known: set[_Known]) -> bool:
    """Whether the backup withholds the value in this project. It may have been moved since."""
    places = (project, EVERYWHERE) if project != EVERYWHERE else (secret.project, EVERYWHERE)
    return any((secret.subject, secret.digest, place) in known for place in places)


def _unwritten(backup: Side, store: Side, owner: str) -> set[str]:
    """The uids of the records that nobody has written to since."""
    states = []
    for side in (backup, store):
        rows = side.table_named("records")
        query = select(rows.c.uid, rows.c.updated, rows.c.visibility).where(rows.c.owner == owner)
        states.append(set(side.connection.execute(query)))
    return {row.uid for row in states[0] & states[1]}


def _shown(side: Side, owner: str, uid: str | None = None) -> Iterator[Record]:
    rows = side.table_named("records")
    columns = [rows.c[name] for name in RECORD_FIELDS if name in rows.c]  # the last, `project`, came with format 3
    query = select(*columns).where(rows.c.owner == owner, rows.c.visibility.in_(SHOWN_VISIBILITIES))
    if uid is not None:
        query = query.where(rows.c.uid == uid)
    return map(as_record, side.connection.execute(query))


def _logged_values(side: Side, owner: str) -> Iterator[Record]:
    """The earlier values of facts that the history shows."""
    rows = side.table_named("changes")
    query = select(rows).where(rows.c.owner == owner, rows.c.type == Type.FACT, rows.c.before.is_not(None))
    for row in side.connection.execute(query):
        state = from_json(row.before, dict) or {}
        if state.get("body") and state.get("visibility") in SHOWN_VISIBILITIES:
            project = getattr(row, "project", EVERYWHERE)
            yield Record(0, "", row.layer, Type.FACT, 0, 0, 0, key=row.key, body=state["body"], project=project)


def _identity(record: Record) -> tuple[object, ...]:
    return record.uid, record.project, hash(record.text), record.deleted, record.expires
