"""An adoption's part in secrets. The record comes first, then the store, then the client's file, then its copies."""

from contextlib import suppress
from pathlib import Path

from mcp_server.adoption.consent import digests_of
from mcp_server.adoption.editing.ariel_toml import editing
from mcp_server.adoption.editing.safe_write import KeptFile
from mcp_server.adoption.plan import Plan
from mcp_server.adoption.record import AdoptionRecord, AdoptionRecords, Copy, EncryptedRecord, SecretContents
from mcp_server.adoption.secrets import copies
from mcp_server.adoption.secrets.encryption import encrypted
from mcp_server.adoption.secrets.returning import Returning
from mcp_server.adoption.secrets.stores import refusing
from slots.common.textfile import decode


class Recording:
    """Adds what a plan moves to what earlier adoptions of the file moved. Raises ConfigError."""

    def __init__(self, plan: Plan, earlier: Returning | None) -> None:
        self._plan = plan
        self._contents = earlier.contents if earlier else SecretContents()
        self._values = (earlier.values if earlier else {}) | plan.moving.values
        self._moved = list(dict.fromkeys([*(earlier.moved if earlier else ()), *plan.moving.values]))
        self.moved_values = {secret: self._values[secret] for secret in self._moved}
        self.copies: dict[Path, Copy] = {}
        self.leftovers: list[Path] = []
        if plan.wishes.secrets and self._moved:
            syntax = plan.client.dialect.syntax
            self.copies = copies.own_copies(plan.path, syntax, plan.configs, self.moved_values)
            self.leftovers = copies.leftovers(plan.path, syntax, plan.configs, self.moved_values.values())

    def save(self, record: AdoptionRecord, replaced: dict[Path, bytes | None]) -> None:
        """`replaced` has the present bytes of the files that are about to change."""
        records = AdoptionRecords.usual()
        records.save(self._encrypted(record, replaced) if self._values else record)
        with refusing(f"{self._plan.path} keeps its secrets."):
            self._plan.moving.store()

    def clean_up(self) -> None:
        for path, copy in self.copies.items():
            with editing(path):
                file = KeptFile(path)
                if file.raw == copy.before:
                    file.replace(copy.after)
        for path in self.leftovers:
            with suppress(FileNotFoundError):
                path.unlink()

    def _encrypted(self, record: AdoptionRecord, replaced: dict[Path, bytes | None]) -> EncryptedRecord:
        kept, backups = dict(self._contents.copies), list(self._contents.backups)
        for path, copy in self.copies.items():
            if copy.after is None:
                backups.append((path, copy.before))
                continue
            is_second_step = path in kept and kept[path].after == copy.before
            kept[path] = Copy(before=kept[path].before, after=copy.after) if is_second_step else copy
        contents = SecretContents(
            files=record.files,
            replaced=replaced,
            values=list(self._values.items()),
            backups=list(dict.fromkeys(backups)),
            copies=kept,
            configs=list(dict.fromkeys([*self._contents.configs, *self._plan.configs])),
        )
        own = record.files.get(record.file)
        agreed = digests_of(self._plan.client, record.file, decode(own.after).text) if own else []
        return encrypted(record, contents, self._moved, agreed)


def planned_recording(plan: Plan) -> Recording:
    """Only --secrets needs the keychain for a plan."""
    record = plan.records.of(plan.path) if plan.wishes.secrets else None
    return Recording(plan, Returning(plan.client, plan.path, record, plan.records))
