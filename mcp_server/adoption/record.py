"""What an adoption changed, kept so that an undo gives back the same bytes. It may hold secrets, so it is private."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from mcp_server.clients.model import Syntax
from mcp_server.config.environment import Environment
from mcp_server.errors import ConfigError
from slots.common.atomic_write import PARTIAL, make_private_folder, write_private
from slots.common.locks import folder_lock

RECORD_VERSION = 3
FOLDER_NAME = "adoptions"


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid", ser_json_bytes="base64", val_json_bytes="base64")


class ChangedFile(_Model):
    """A file's bytes before and after."""

    syntax: Syntax
    before: bytes | None
    """None if there was no file."""
    after: bytes
    private: bool
    """Only its owner could read it."""


class AdoptionRecord(_Model):
    """The adoption of one client's file. With no secret moved it has version 2, which earlier releases read too."""

    version: int = 2
    client: str
    file: Path
    files: dict[Path, ChangedFile] = {}


class MovedServer(_Model):
    """A server that left its client's file for ariel.toml."""

    place: tuple[str, ...]
    """The keys that led to it in the client's file."""
    key: str
    """Its name in ariel.toml."""
    added: dict[str, Any] | None
    """Its entry there, if an adoption wrote that."""


class MergedRecord(AdoptionRecord):
    """Version 1, whose adoption moved the servers to ariel.toml, behind one entry."""

    config: Path
    entry_place: tuple[str, ...]
    servers: list[MovedServer] = []
    hidden: list[str] = []
    """The `-tool:` items that the adoption put in the selection of Ariel's entry."""


class SecretName(NamedTuple):
    """A secret of one data folder's store."""

    data_dir: Path
    name: str


class Copy(_Model):
    """Another file of Ariel's that held a moved secret."""

    before: bytes
    after: bytes | None
    """None if it was removed."""


class SecretContents(_Model):
    """The part of a record that holds secrets."""

    files: dict[Path, ChangedFile] = {}
    replaced: dict[Path, bytes | None] = {}
    """The bytes that the latest adoption found. A file still has them if that was interrupted."""
    values: list[tuple[SecretName, str]] = []
    """Of the secrets that `files` spells out."""
    backups: list[tuple[Path, bytes]] = []
    """Those that were removed."""
    copies: dict[Path, Copy] = {}
    """Each ariel.toml that got references."""
    configs: list[Path] = []
    """Each ariel.toml that may come to use a secret."""


class EncryptedRecord(AdoptionRecord):
    """Version 3, whose adoption moved secrets to the store. Its `files` are in `contents`."""

    version: int = RECORD_VERSION
    paths: dict[Path, Syntax]
    secrets: list[SecretName]
    """Those that it stored."""
    agreed: list[str]
    """A digest of each entry, as the adoption left it."""
    contents: str
    """SecretContents, encrypted with a key that is in the store."""


_FORMATS: dict[int, type[AdoptionRecord]] = {1: MergedRecord, 3: EncryptedRecord}


class AdoptionRecords:
    """One file for each adopted file, in the data folder. Change one only under the adopted file's lock."""

    def __init__(self, data_dir: Path) -> None:
        self.data_dir, self.folder = data_dir, data_dir / FOLDER_NAME

    @classmethod
    def usual(cls) -> "AdoptionRecords":
        """In the default data folder, whatever --data-dir says, so that `--undo --all` finds every one."""
        return cls(Environment().default_data_dir)

    def of(self, file: Path) -> AdoptionRecord | None:
        path = self.path_of(file)
        return read_record(path) if path.exists() else None

    def all(self) -> list[AdoptionRecord]:
        return [read_record(path) for path in self.paths()]

    def paths(self) -> list[Path]:
        return sorted(self.folder.glob("*.json"))

    def save(self, record: AdoptionRecord) -> None:
        try:
            with self._changing():
                write_private(self.path_of(record.file), record.model_dump_json(indent=1))
        except OSError as error:
            problem = f"{self.folder} cannot be written ({error.strerror}), so nothing was changed."
            raise ConfigError(f"{problem} Change its permissions.") from None

    def delete(self, record: AdoptionRecord) -> None:
        with self._changing():
            self.path_of(record.file).unlink(missing_ok=True)

    def path_of(self, file: Path) -> Path:
        return self.folder / f"{hashlib.sha256(bytes(file.resolve())).hexdigest()[:16]}.json"

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """A killed run leaves its temporary file, with any secret in it."""
        make_private_folder(self.folder)
        with folder_lock(self.folder):
            for leftover in self.folder.glob(f"{PARTIAL}*"):
                leftover.unlink(missing_ok=True)
            yield


def read_record(path: Path) -> AdoptionRecord:
    try:
        raw = path.read_bytes()
        version = json.loads(raw)["version"]
        if version > RECORD_VERSION:
            problem = f"{path} has version {version}, and this Ariel reads up to {RECORD_VERSION}."
            raise ConfigError(f"{problem} Upgrade Ariel.")
        return _FORMATS.get(version, AdoptionRecord).model_validate_json(raw)
    except (OSError, ValueError, LookupError, TypeError):
        raise ConfigError(f"The adoption record {path} cannot be read. Move it away: an undo works without.") from None
