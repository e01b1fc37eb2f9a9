"""Whether restoring a backup would show what is private or hidden now."""

from collections.abc import Iterator

from sqlalchemy import select

from slots.options import Options
from slots.store import upgrading
from slots.store.access import Access
from slots.store.model import SHOWN_VISIBILITIES, Record
from slots.store.privacy.visibility import COPY_TYPES, HIDDEN, PRIVATE
from slots.store.privacy.withheld import Withheld
from slots.store.tables import RECORD_FIELDS, as_record, marks
from slots.store.transfer.copying import Side


def shows_a_secret(backup: Side, store: Side, options: Options, now: float) -> bool:
    if _shows_a_secret_record(backup, store):
        return True
    # A secret value stays marked when its record is gone, and other records may have or repeat it.
    owners = select(marks.c.owner).where(marks.c.visibility.not_in(SHOWN_VISIBILITIES)).distinct()
    for owner in store.connection.scalars(owners).all():
        access = Access(store.connection, options, owner, "restore", writes=False, now=now)
        withheld = Withheld(access, store.backend.fulltext)
        shown_now = set(map(_identity, _shown(store, owner)))
        coming_back = (record for record in _shown(backup, owner) if _identity(record) not in shown_now)
        # An older backup is upgraded as it is restored, which withholds the copies of its own secrets.
        its_own = _unchanged(backup, store, owner) if backup.version < upgrading.THIRD else set()
        if any(withheld.secrets_in(record) - its_own for record in coming_back):
            return True
    return False


def _shows_a_secret_record(backup: Side, store: Side) -> bool:
    """One that was itself made private or hidden, whatever its text was then."""
    then, now = (side.table_of(side.memory[0]) for side in (backup, store))
    secret = select(now.c.owner, now.c.uid).where(now.c.visibility.in_((PRIVATE, HIDDEN)))
    shown = select(then.c.owner, then.c.uid).where(then.c.visibility.in_(SHOWN_VISIBILITIES))
    secret_now = set(store.connection.execute(secret.where(now.c.type.not_in(COPY_TYPES))))
    return bool(secret_now) and not secret_now.isdisjoint(backup.connection.execute(shown))


def _unchanged(backup: Side, store: Side, owner: str) -> set[str]:
    """The uids of the records that nobody has written to since."""
    states = []
    for side in (backup, store):
        rows = side.table_of(side.memory[0])
        query = select(rows.c.uid, rows.c.updated, rows.c.visibility).where(rows.c.owner == owner)
        states.append(set(side.connection.execute(query)))
    return {row.uid for row in states[0] & states[1]}


def _shown(side: Side, owner: str) -> Iterator[Record]:
    rows = side.table_of(side.memory[0])
    columns = [rows.c[name] for name in RECORD_FIELDS if name in rows.c]  # the last, `project`, came with format 3
    query = select(*columns).where(rows.c.owner == owner, rows.c.visibility.in_(SHOWN_VISIBILITIES))
    return map(as_record, side.connection.execute(query))


def _identity(record: Record) -> tuple[object, ...]:
    return record.uid, record.project, hash(record.body), record.deleted, record.expires
