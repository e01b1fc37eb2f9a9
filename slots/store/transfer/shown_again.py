"""Whether restoring a backup would show what is private or hidden now."""

from collections.abc import Iterator

from sqlalchemy import select

from slots.options import Options
from slots.store.access import Access
from slots.store.model import SHOWN_VISIBILITIES, Record, Type
from slots.store.privacy.withheld import Withheld
from slots.store.tables import RECORD_FIELDS, as_record, marks
from slots.store.transfer.copying import Side

_ECHOES = (Type.MESSAGE, Type.STASHED, Type.PROPOSAL)
"""A value that is only forgotten withholds these too, so their visibility does not tell."""


def shows_a_secret(backup: Side, store: Side, options: Options, now: float) -> bool:
    if _shows_a_secret_record(backup, store):
        return True
    # A secret value stays marked when its record is gone, and a new record may have the same value.
    owners = select(marks.c.owner).where(marks.c.visibility.not_in(SHOWN_VISIBILITIES)).distinct()
    for owner in store.connection.scalars(owners).all():
        access = Access(store.connection, options, owner, "restore", writes=False, now=now)
        withheld = Withheld(access, store.backend.fulltext)
        shown_now = set(map(_identity, _shown(store, owner)))
        coming_back = (record for record in _shown(backup, owner) if _identity(record) not in shown_now)
        if any(map(withheld.is_or_repeats_secret, coming_back)):
            return True
    return False


def _shows_a_secret_record(backup: Side, store: Side) -> bool:
    then, now = (side.table_of(side.memory[0]) for side in (backup, store))
    secret = select(now.c.owner, now.c.uid).where(now.c.visibility.not_in(SHOWN_VISIBILITIES))
    shown = select(then.c.owner, then.c.uid).where(then.c.visibility.in_(SHOWN_VISIBILITIES))
    secret_now = set(store.connection.execute(secret.where(now.c.type.not_in(_ECHOES))))
    return bool(secret_now) and not secret_now.isdisjoint(backup.connection.execute(shown))


def _shown(side: Side, owner: str) -> Iterator[Record]:
    rows = side.table_of(side.memory[0])
    columns = [rows.c[name] for name in RECORD_FIELDS if name in rows.c]  # the last, `project`, came with format 3
    query = select(*columns).where(rows.c.owner == owner, rows.c.visibility.in_(SHOWN_VISIBILITIES))
    return map(as_record, side.connection.execute(query))


def _identity(record: Record) -> tuple[object, ...]:
    return record.uid, record.project, hash(record.body), record.deleted, record.expires
