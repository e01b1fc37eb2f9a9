"""The backup of API keys: one private JSON file of hashes, which a restore merges into a store."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from sqlalchemy import Connection, select

from slots.common.textfile import read_text
from slots.common.validation import first_problem
from slots.errors import ToolError
from slots.store.database import Store
from slots.store.keys import writing_keys
from slots.store.model import is_owner_name, is_project_name
from slots.store.tables import api_keys
from slots.store.transfer import files

FORMAT = "ariel-keys"
VERSION = 1
_EDITABLE = {"label": "label", "role": "operator", "surface": "surface", "project": "project", "expires": "expires"}
"""Each column with its name in a key's description."""


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it should have only printable characters")
    return text


def _owner(name: str) -> str:
    if not is_owner_name(name):
        raise ValueError("it should be a user's name")
    return name


def _project(name: str) -> str:
    if not is_project_name(name):
        raise ValueError("it should be a project's name")
    return name


_Time = Annotated[float, Field(ge=0, lt=253_402_300_800)]  # up to the year 9999


class SavedKey(BaseModel):
    """A row of `api_keys` in the file. No field has a default, since a lost one might be a restriction."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)

    id: Annotated[str, Field(pattern=r"^[0-9a-f]{8}$")]
    hash: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    owner: Annotated[str, AfterValidator(_owner)]
    label: Annotated[str, AfterValidator(_printable)]
    role: Literal["user", "operator"]
    surface: Annotated[str, Field(pattern=r"^[^\x00]*$")]
    """As it is stored, so that a key whose surface this release cannot read stays refused."""
    project: Annotated[str, AfterValidator(_project)] | None
    created: _Time
    expires: _Time | None
    last_used: _Time | None
    revoked: _Time | None


class KeyBackup(BaseModel):
    """The whole file."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)

    format: str
    version: Literal[1]
    created: _Time
    keys: list[SavedKey]


def back_up_keys(store: Store, path: Path, now: float) -> dict[str, Any]:
    """Write every key to a new file. Revoked ones are in it, so that a restore knows them as revoked."""
    with files.explaining(path, "written"):
        if path.exists() or path.is_symlink():
            raise ToolError(f"{path} exists already. Choose another name.")
    with store.connection(writes=False) as connection:
        rows = connection.execute(select(api_keys).order_by("created", "id")).all()
    keys = [row._asdict() | {"id": f"{row.id:08x}"} for row in rows]
    document = {"format": FORMAT, "version": VERSION, "created": now, "keys": keys}
    with files.publishing(path, now) as partial:
        partial.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
    return {"path": str(path), "keys": len(rows), "revoked": sum(row.revoked is not None for row in rows)}


def read_key_backup(path: Path) -> KeyBackup:
    """The file, once all of it has proved valid."""
    with files.explaining(path, "read"):
        try:
            document = json.loads(read_text(path))
        except (ValueError, RecursionError):
            raise ToolError(f"{path.name} is cut short or not JSON. Give a file of `ariel keys backup`.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ToolError(f"{path.name} is not a backup of keys. Give a file of `ariel keys backup`.")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ToolError(f"{path.name} has version {version}, and this Ariel reads up to {VERSION}. Upgrade Ariel.")
    try:
        return KeyBackup.model_validate(document)
    except ValidationError as error:
        raise ToolError(f"{path.name} is damaged, at {first_problem(error)}. Restore another backup.") from None


def restore_keys(store: Store, backup: KeyBackup) -> dict[str, Any]:
    """Add the keys that the store lacks, and apply the file's revocations. Otherwise the store wins. All or nothing.

    Gives the ids by outcome. `kept` has, for each key that differs from the file, the names of what differs.
    """
    done: dict[str, Any] = {"added": [], "added_revoked": [], "revoked": [], "still_revoked": [], "unchanged": []}
    kept = {}
    with writing_keys(store) as connection:
        for saved in backup.keys:
            row = _own_row(connection, saved)
            if row is None:
                connection.execute(api_keys.insert(), saved.model_dump() | {"id": int(saved.id, 16)})
                done["added" if saved.revoked is None else "added_revoked"].append(saved.id)
            elif row.revoked is not None:
                done["still_revoked" if saved.revoked is None else "unchanged"].append(saved.id)
            elif saved.revoked is not None:
                connection.execute(api_keys.update().where(api_keys.c.id == row.id).values(revoked=saved.revoked))
                done["revoked"].append(saved.id)
            elif _differences(row, saved):
                kept[saved.id] = _differences(row, saved)
            else:
                done["unchanged"].append(saved.id)
    return done | {"kept": kept}


def _own_row(connection: Connection, saved: SavedKey) -> Any:
    """The store's row of this key, or None."""
    identity = (int(saved.id, 16), saved.hash, saved.owner)
    similar = (api_keys.c.id == int(saved.id, 16)) | (api_keys.c.hash == saved.hash)
    row = connection.execute(select(api_keys).where(similar)).first()
    if row is not None and (row.id, row.hash, row.owner) != identity:
        raise ToolError(
            f"The file's key {saved.id} shares its id or its hash with another key, so nothing was restored. "
            "Take it out of the file, and create a new key for its user."
        )
    return row


def _differences(row: Any, saved: SavedKey) -> list[str]:
    return [name for column, name in _EDITABLE.items() if getattr(row, column) != getattr(saved, column)]
