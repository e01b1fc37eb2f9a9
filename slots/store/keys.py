"""API keys. A key is `ariel_<id>_<secret>`, and only its hash is stored."""

from __future__ import annotations

import hashlib
import re
import secrets
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, bindparam, or_, select

from slots.common import credentials
from slots.errors import ToolError
from slots.store.model import LONGEST_OWNER, is_owner_name
from slots.store.tables import api_keys, from_json, to_json
from tiers import Detail, Exposure, Meta

if TYPE_CHECKING:
    from slots.store.database import Store

_LONGEST_LABEL = 200
_OPERATOR, _USER = "operator", "user"
_ID = re.compile(r"[0-9a-fA-F]{8}")
_SHAPE = re.compile(r"ariel_[0-9a-f]{8}_[A-Za-z0-9_-]{32,128}")
_NO_OWNER = " "  # never an owner's name, so writing keys waits for nobody's memory
_LIVE_BY_HASH = select(api_keys).where(
    api_keys.c.hash.in_(bindparam("hashes", expanding=True)), api_keys.c.revoked.is_(None)
)


@dataclass(frozen=True)
class Key:
    """A live API key as a server needs it: whose it is, and what it may see."""

    id: str
    hash: str
    owner: str
    operator: bool
    surface: Exposure | None
    """None if what is stored cannot be read. Such a key must be refused, or it would see everything."""
    last_used: float | None
    project: str | None
    """The name of the project that it is bound to."""


def hash_of(key: str) -> str | None:
    """None for text that is not shaped like a key. The secret is random, so a slow hash would add nothing."""
    if not _SHAPE.fullmatch(key):
        return None
    return hashlib.sha256(key.encode()).hexdigest()


class Keys:
    """A store's API keys, to create, list, revoke and look up."""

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
    ) -> dict[str, Any]:
        """The new key's description, with `api_key`: the only time that it can be seen."""
        if not is_owner_name(owner):
            raise ToolError(f"For a key's user, use 1 to {LONGEST_OWNER} printable characters.")
        if len(label) > _LONGEST_LABEL or not label.isprintable():
            raise ToolError(f"For a key's label, use at most {_LONGEST_LABEL} printable characters.")
        label = self._store.options.without_secrets(label)
        with self._writing() as connection:
            # Ids are random, so that the keys of two stores do not share them.
            number = secrets.randbits(32)
            while _row(connection, api_keys.c.id == number):
                number = secrets.randbits(32)
            key = f"ariel_{number:08x}_{secrets.token_urlsafe(32)}"
            values = {
                "id": number,
                "hash": hash_of(key),
                "owner": owner,
                "label": credentials.mask(label, also_unclear=True)[0],
                "role": _OPERATOR if operator else _USER,
                "surface": to_json(_as_settings(surface or Exposure())),
                "created": now,
                "project": project,
            }
            connection.execute(api_keys.insert(), values)
            shown = _described(_row(connection, api_keys.c.id == number))
        return {"id": shown["id"], "api_key": key} | shown

    def list(self) -> list[dict[str, Any]]:
        """Every key, revoked ones too, oldest first."""
        with self._store.connection(writes=False) as connection:
            return [_described(row) for row in connection.execute(select(api_keys).order_by("created", "id"))]

    def revoke(self, id_or_key: str, *, now: float) -> dict[str, Any]:
        """Revoking a key again changes nothing."""
        given = id_or_key.strip()
        is_id = _ID.fullmatch(given)
        if is_id:
            which = api_keys.c.id == int(given, 16)
        elif hash_of(given):
            which = api_keys.c.hash == hash_of(given)
        else:
            raise ToolError("That is neither a key nor a key's id, which is 8 hex digits. List the keys to see them.")
        with self._writing() as connection:
            connection.execute(api_keys.update().where(which, api_keys.c.revoked.is_(None)).values(revoked=now))
            row = _row(connection, which)
        if row is None:
            problem = f"No key has the id {given}" if is_id else "That key is not one of this store's"
            raise ToolError(f"{problem}. List the keys to see their ids.")
        return _described(row)

    def live(self, hashes: Collection[str]) -> dict[str, Key]:
        """The keys with these hashes that are not revoked, by hash."""
        with self._store.connection(writes=False) as connection:
            rows = connection.execute(_LIVE_BY_HASH, {"hashes": [*hashes]}).all()
        return {row.hash: _as_key(row) for row in rows}

    def mark_used(self, times: Mapping[str, float]) -> None:
        """Record when keys, by hash, were last used. Another replica's later time stays."""
        earlier = or_(api_keys.c.last_used.is_(None), api_keys.c.last_used < bindparam("time"))
        statement = api_keys.update().where(api_keys.c.hash == bindparam("used"), earlier)
        with self._writing() as connection:
            uses = [{"used": hashed, "time": time} for hashed, time in times.items()]
            connection.execute(statement.values(last_used=bindparam("time")), uses)

    def _writing(self) -> AbstractContextManager[Connection]:
        return self._store.connection(writes=True, owner=_NO_OWNER)


def _row(connection: Connection, which: Any) -> Any:
    return connection.execute(select(api_keys).where(which)).first()


def _as_key(row: Any) -> Key:
    surface = _as_exposure(row.surface)
    return Key(f"{row.id:08x}", row.hash, row.owner, row.role == _OPERATOR, surface, row.last_used, row.project)


def _described(row: Any) -> dict[str, Any]:
    times = {name: _moment(getattr(row, name)) for name in ("created", "last_used", "revoked")}
    return {
        "id": f"{row.id:08x}",
        "user_id": row.owner,
        "label": row.label,
        "project": row.project,
        "operator": row.role == _OPERATOR,
        "surface": from_json(row.surface, dict),
        **times,
    }


def _moment(time: float | None) -> str | None:
    if time is None:
        return None
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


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
        meta = Meta(settings.get("meta", "off"))
        detail = Detail(settings["detail"]) if "detail" in settings else None
        surface = Exposure(selection, "profile" in settings, meta, "read_only" in settings, detail=detail)
    except (AttributeError, ValueError):
        return None
    # Anything that this release does not know may be a restriction, so it cannot be ignored.
    if isinstance(selection, str | None) and _as_settings(surface) == settings:
        return surface
    return None
