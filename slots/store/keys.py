"""API keys. A key is `ariel_<id>_<secret>`, and only its hash is stored."""

from __future__ import annotations

import hashlib
import re
import secrets
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from sqlalchemy import ColumnElement, Connection, bindparam, or_, select

from slots.common import credentials
from slots.errors import ArgumentError, ToolError
from slots.store import meta
from slots.store.logins import LOGIN
from slots.store.model import LONGEST_OWNER, LONGEST_PROJECT_NAME, is_owner_name, is_project_name
from slots.store.tables import api_keys, from_json, logins, to_json
from tiers import Detail, Exposure, Meta, nearest

if TYPE_CHECKING:
    from slots.options import Options
    from slots.store.database import Store

_LONGEST_LABEL = 200
_OPERATOR, _USER = "operator", "user"
_ID = re.compile(r"[0-9a-fA-F]{8}")
_SHAPE = re.compile(r"ariel_[0-9a-f]{8}_[A-Za-z0-9_-]{32,128}")
_NO_OWNER = " "  # never an owner's name, so writing keys waits for nobody's memory
_WIPE_PENDING = (
    "The deleted logins are still in the database's files: another reader is in the way, or the disk is full. "
    "Ariel keeps trying, and `ariel doctor` says when it is done."
)
_LIVE_BY_HASH = select(api_keys).where(
    api_keys.c.hash.in_(bindparam("hashes", expanding=True)), api_keys.c.revoked.is_(None)
)


@dataclass(frozen=True)
class Terms:
    """All that an edit can change of a key."""

    label: str = ""
    operator: bool = False
    surface: Exposure | None = field(default_factory=Exposure)
    """None if what is stored cannot be read. Such a key must be refused, or it would see everything."""
    project: str | None = None
    """The name of the project that it is bound to."""
    expires: float | None = None


@dataclass(frozen=True, kw_only=True)
class Key(Terms):
    """An API key as a server needs it: whose it is, what it may see, and until when."""

    id: str
    hash: str
    owner: str
    last_used: float | None
    revoked: float | None

    def has_expired(self, now: float) -> bool:
        return self.expires is not None and self.expires <= now


def hash_of(key: str) -> str | None:
    """None for text that is not shaped like a key. The secret is random, so a slow hash would add nothing."""
    if not _SHAPE.fullmatch(key):
        return None
    return hashlib.sha256(key.encode()).hexdigest()


class Keys:
    """A store's API keys, to create, list, edit, revoke and look up."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def create(
        self,
        owner: str,
        *,
        now: float,
        label: str = "",
        operator: bool = False,
        surface: Exposure | None = None,
        project: str | None = None,
        expires: float | None = None,
    ) -> dict[str, Any]:
        """The new key's description, with `api_key`: the only time that it can be seen."""
        check_user(owner)
        columns = _as_columns(Terms(label, operator, surface or Exposure(), project, expires), self._store.options)
        with writing_keys(self._store) as connection:
            # Ids are random, so that the keys of two stores do not share them.
            number = secrets.randbits(32)
            while _row(connection, api_keys.c.id == number):
                number = secrets.randbits(32)
            key = f"ariel_{number:08x}_{secrets.token_urlsafe(32)}"
            values = {"id": number, "hash": hash_of(key), "owner": owner, "created": now, **columns}
            connection.execute(api_keys.insert(), values)
            shown = _described(_row(connection, api_keys.c.id == number))
        return {"id": shown["id"], "api_key": key} | shown

    def list(self) -> list[dict[str, Any]]:
        """Every key, revoked and expired ones too, oldest first."""
        with self._store.connection(writes=False) as connection:
            return [_described(row) for row in connection.execute(select(api_keys).order_by("created", "id"))]

    def get(self, id_or_key: str) -> Key:
        """It may be revoked or expired."""
        with self._store.connection(writes=False) as connection:
            return _as_key(_named_row(connection, id_or_key))

    def edit(self, id_or_key: str, change: Callable[[Terms], Terms]) -> dict[str, Any]:
        """The key's description, with what `changed`. `change` runs under the lock, so no edit undoes another."""
        with writing_keys(self._store) as connection:
            row = _named_row(connection, id_or_key)
            key = _as_key(row)
            if key.revoked is not None:
                raise ToolError(f"Key {key.id} is revoked for good, so it cannot be edited. Create another.")
            which = api_keys.c.id == row.id
            columns = _as_columns(change(key), self._store.options, key.label)
            connection.execute(api_keys.update().where(which).values(columns))
            before, after = _described(row), _described(_row(connection, which))
        return after | {"changed": [name for name in after if after[name] != before[name]]}

    def revoke(self, id_or_key: str, *, now: float) -> dict[str, Any]:
        """Revoking a key again changes nothing."""
        with writing_keys(self._store) as connection:
            which = api_keys.c.id == _named_row(connection, id_or_key).id
            _revoke(connection, which, now)
            return _described(_row(connection, which))

    def revoke_user(self, owner: str, *, now: float) -> dict[str, Any]:
        """Revoke all of a user's keys, and delete their logins to upstream servers, in one transaction."""
        check_user(owner)
        with writing_keys(self._store) as connection:
            theirs = api_keys.c.owner == owner
            rows = connection.execute(select(api_keys).where(theirs).order_by("created", "id")).all()
            deleted = list(connection.scalars(select(logins.c.name).where(logins.c.owner == owner)))
            connection.execute(logins.delete().where(logins.c.owner == owner))
            if not rows and not deleted:  # a misspelt name must not pass for an offboarding
                hint = nearest(owner, set(connection.scalars(select(api_keys.c.owner))))
                raise ToolError(f"The user {owner!r} has no key and no login.{hint} List the keys to see their users.")
            _revoke(connection, theirs, now)
            must_wipe = deleted and self._store.backend.can_wipe
            if must_wipe:
                meta.add(connection, meta.WIPE_PENDING, secrets.token_hex(8))
        revoked = [f"{row.id:08x}" for row in rows if row.revoked is None]
        result = {"user_id": owner, "revoked_keys": revoked, "logins_deleted": deleted.count(LOGIN)}
        if must_wipe and not self._store.wiper.wipe():
            result["wipe_pending"] = _WIPE_PENDING
        return result

    def live(self, hashes: Collection[str]) -> dict[str, Key]:
        """The keys with these hashes that are not revoked, by hash. The caller checks `has_expired`."""
        with self._store.connection(writes=False) as connection:
            rows = connection.execute(_LIVE_BY_HASH, {"hashes": [*hashes]}).all()
        return {row.hash: _as_key(row) for row in rows}

    def mark_used(self, times: Mapping[str, float]) -> None:
        """Record when keys, by hash, were last used. Another replica's later time stays."""
        earlier = or_(api_keys.c.last_used.is_(None), api_keys.c.last_used < bindparam("time"))
        statement = api_keys.update().where(api_keys.c.hash == bindparam("used"), earlier)
        with writing_keys(self._store) as connection:
            uses = [{"used": hashed, "time": time} for hashed, time in times.items()]
            connection.execute(statement.values(last_used=bindparam("time")), uses)


def writing_keys(store: Store) -> AbstractContextManager[Connection]:
    """A transaction that excludes every other writer of keys."""
    return store.connection(writes=True, owner=_NO_OWNER)


def check_user(owner: str) -> None:
    if not is_owner_name(owner):
        raise ArgumentError(f"For a key's user, use 1 to {LONGEST_OWNER} printable characters.")


def moment(time: float | None) -> str | None:
    """A time as a key's description gives it."""
    if time is None:
        return None
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def is_usable(described: Mapping[str, Any], now: float) -> bool:
    """Whether a listed key is neither revoked nor expired."""
    if described["revoked"]:
        return False
    return described["expires"] is None or datetime.fromisoformat(described["expires"]).timestamp() > now


def _row(connection: Connection, which: ColumnElement[bool]) -> Any:
    return connection.execute(select(api_keys).where(which)).first()


def _named_row(connection: Connection, id_or_key: str) -> Any:
    """No error quotes what may be a secret."""
    given = id_or_key.strip()
    if _ID.fullmatch(given):
        row = _row(connection, api_keys.c.id == int(given, 16))
        problem = f"No key has the id {given}"
    elif hash_of(given):
        row = _row(connection, api_keys.c.hash == hash_of(given))
        problem = "That key is not one of this store's"
    else:
        raise ToolError("That is neither a key nor a key's id, which is 8 hex digits. List the keys to see them.")
    if row is None:
        raise ToolError(f"{problem}. List the keys to see their ids.")
    return row


def _revoke(connection: Connection, which: ColumnElement[bool], now: float) -> None:
    connection.execute(api_keys.update().where(which, api_keys.c.revoked.is_(None)).values(revoked=now))


def _as_columns(terms: Terms, options: Options, stored_label: str = "") -> dict[str, Any]:
    """A surface that cannot be read stays as it is stored. So does an unchanged label, which masking may have grown."""
    label = terms.label
    if label != stored_label:
        if len(label) > _LONGEST_LABEL or not label.isprintable():
            raise ArgumentError(f"For a key's label, use at most {_LONGEST_LABEL} printable characters.")
        label = credentials.mask(options.without_secrets(label), also_unclear=True)[0]
    if terms.project is not None and not is_project_name(terms.project):
        raise ArgumentError(f"For a key's project, use 1 to {LONGEST_PROJECT_NAME} printable characters.")
    columns = {
        "label": label,
        "role": _OPERATOR if terms.operator else _USER,
        "project": terms.project,
        "expires": terms.expires,
    }
    if terms.surface is not None:
        columns["surface"] = to_json(_as_settings(terms.surface))
    return columns


def _as_key(row: Any) -> Key:
    return Key(
        id=f"{row.id:08x}",
        hash=row.hash,
        owner=row.owner,
        label=row.label,
        operator=row.role == _OPERATOR,
        surface=_as_exposure(row.surface),
        project=row.project,
        expires=row.expires,
        last_used=row.last_used,
        revoked=row.revoked,
    )


def _described(row: Any) -> dict[str, Any]:
    times = {name: moment(getattr(row, name)) for name in ("created", "expires", "last_used", "revoked")}
    return {
        "id": f"{row.id:08x}",
        "user_id": row.owner,
        "label": row.label,
        "project": row.project,
        "operator": row.role == _OPERATOR,
        "surface": from_json(row.surface, dict),
        **times,
    }


def _as_settings(surface: Exposure) -> dict[str, Any]:
    """What a key narrows, under the names of the server's own settings."""
    settings: dict[str, Any] = {}
    if surface.selection is not None:
        settings["profile" if surface.profile else "expose"] = surface.selection
    if surface.meta is not Meta.OFF:
        settings["meta"] = surface.meta.value
    if surface.detail is not None:
        settings["detail"] = surface.detail.value
    if surface.read_only:
        settings["read_only"] = True
    return settings


def _as_exposure(stored: str) -> Exposure | None:
    settings = from_json(stored, dict)
    try:
        selection = settings.get("profile", settings.get("expose"))
        grouping = Meta(settings.get("meta", "off"))
        detail = Detail(settings["detail"]) if "detail" in settings else None
        surface = Exposure(selection, "profile" in settings, grouping, "read_only" in settings, detail=detail)
    except (AttributeError, ValueError):
        return None
    # Anything that this release does not know may be a restriction, so it cannot be ignored.
    if isinstance(selection, str | None) and _as_settings(surface) == settings:
        return surface
    return None
