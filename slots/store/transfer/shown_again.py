"""Whether restoring a backup would show what is private or hidden now."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import select

from slots.options import Options
from slots.store import upgrading
from slots.store.access import Access
from slots.store.model import EVERYWHERE, SHOWN_VISIBILITIES, Record, Type
from slots.store.privacy.visibility import COPY_TYPES, HIDDEN, PRIVATE, is_follower
from slots.store.privacy.withheld import Secret, Withheld
from slots.store.tables import RECORD_FIELDS, as_record, from_json, marks
from slots.store.transfer.copying import Side


class Exposed(NamedTuple):
    """The record whose private or hidden text would show. It may be gone from the store."""

    owner: str
    uid: str


def first_exposed(backup: Side, store: Side, options: Options, now: float) -> Exposed | None:
    if exposed := _secret_record_shown(backup, store):
        return exposed
    # A secret value stays marked when its record is gone, and other records may have or repeat it.
    owners = select(marks.c.owner).where(marks.c.visibility.not_in(SHOWN_VISIBILITIES)).distinct()
    for owner in store.connection.scalars(owners).all():
        access = Access(store.connection, options, owner, "restore", writes=False, now=now)
        withheld = Withheld(access, store.backend.fulltext)
        for secrets in _secrets_shown(backup, store, owner, withheld, now):
            if secrets:
                return Exposed(owner, min(secrets).uid)
    return None


def name_of(exposed: Exposed, store: Side) -> str:
    """By its id, since a key may repeat the value."""
    rows = store.table_named("records")
    query = select(rows.c.type, rows.c.id).where(rows.c.owner == exposed.owner, rows.c.uid == exposed.uid)
    row = store.connection.execute(query).first()
    record = f"{row.type} {row.id}" if row else "a deleted memory"
    return f"{record} of user {exposed.owner!r}"


def _secret_record_shown(backup: Side, store: Side) -> Exposed | None:
    """One that was itself made private or hidden, whatever its text was then."""
    then, now = (side.table_named("records") for side in (backup, store))
    secret = select(now.c.owner, now.c.uid).where(now.c.visibility.in_((PRIVATE, HIDDEN)))
    shown = select(then.c.owner, then.c.uid).where(then.c.visibility.in_(SHOWN_VISIBILITIES))
    secret_now = set(store.connection.execute(secret.where(now.c.type.not_in(COPY_TYPES))))
    if not secret_now:
        return None
    return next((Exposed(*row) for row in secret_now.intersection(backup.connection.execute(shown))), None)


def _secrets_shown(backup: Side, store: Side, owner: str, withheld: Withheld, now: float) -> Iterator[set[Secret]]:
    """Those that each record and each change of the backup would show, and that it does not show now."""
    known = _known_secrets(backup, store, owner)
    unchanged = set(map(_identity, _shown(store, owner)))
    for record in _shown(backup, owner):
        if _identity(record) in unchanged:
            continue
        secrets = withheld.secrets_in(record)
        if record.deleted is not None or record.type in COPY_TYPES or is_follower(record):
            secrets -= known
        if not secrets:
            continue
        for present in _shown(store, owner, record.uid):
            if present.project == record.project and present.is_shown(now):
                secrets -= withheld.secrets_in(present)
        yield secrets
    if _marked(store, owner) - known:
        for value in _logged_values(backup, owner):
            yield withheld.secrets_of(value) - known


def _known_secrets(backup: Side, store: Side, owner: str) -> set[Secret]:
    """Those whose copies the backup withholds by itself. An older one does once it is restored, and so upgraded."""
    known = _marked(backup, owner) if backup.version > upgrading.FIRST else set()
    if backup.version < upgrading.THIRD:
        unwritten = _unwritten(backup, store, owner)
        known |= {secret for secret in _marked(store, owner) if secret.uid in unwritten}
    return known


def _marked(side: Side, owner: str) -> set[Secret]:
    rows = side.table_named("marks")
    query = select(rows.c.uid, rows.c.digest).where(rows.c.owner == owner, rows.c.visibility.not_in(SHOWN_VISIBILITIES))
    return {Secret(*row) for row in side.connection.execute(query)}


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
