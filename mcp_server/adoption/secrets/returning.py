"""An undo's part in secrets: their values go back into the entries, and those that nothing uses leave the store."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mcp_server.adoption.client_file import usual_files
from mcp_server.adoption.editing import merge
from mcp_server.adoption.editing.ariel_toml import config_path, editing
from mcp_server.adoption.editing.safe_write import EditError, KeptFile, may_be_committed, restore_backup
from mcp_server.adoption.record import (
    AdoptionRecord,
    AdoptionRecords,
    EncryptedRecord,
    MergedRecord,
    SecretContents,
    SecretName,
    read_record,
)
from mcp_server.adoption.secrets import copies, entry_edits
from mcp_server.adoption.secrets.encryption import decrypted, key_name
from mcp_server.adoption.secrets.spots import has_reference
from mcp_server.adoption.secrets.stores import is_set, refusing, store_in, values_of
from mcp_server.adoption.wrapped_entry import ClientEntry, secret_names, secrets_folder
from mcp_server.clients.model import Client
from mcp_server.config.secrets import secrets_in
from mcp_server.errors import ConfigError

_UNFINISHED = "The file is restored, but the store still has its secrets. Run this again."


@dataclass(frozen=True)
class ReturnedSecret:
    """What became of a secret in the store: it is `removed`, or `kept` for a reason."""

    name: str
    status: str
    detail: str = ""


class Returning:
    """Reading changes nothing, so a locked keychain refuses the undo as a whole. Raises ConfigError."""

    def __init__(self, client: Client, path: Path, record: AdoptionRecord | None, records: AdoptionRecords) -> None:
        self._client, self._path, self._record, self._records = client, path, record, records
        self.contents, self.moved = SecretContents(), list[SecretName]()
        if isinstance(record, EncryptedRecord):
            self.contents, self.moved = decrypted(record, records), record.secrets
        self._recorded = dict(self.contents.values)
        with refusing():
            self.values = self._recorded | values_of(self._recorded)
            """Those that the adoption knew, as they are now, and those that go back into the file."""
        self._returned: set[SecretName] = set()
        self._overridden: set[SecretName] = set()
        self._unused: list[SecretName] = []

    @property
    def is_rotated(self) -> bool:
        """Whether the record's bytes would lack a value that has been set since."""
        return self.values != self._recorded

    @property
    def writes_new_secret(self) -> bool:
        """Whether the file gets one that it is not known to have had."""
        return not self._returned.issubset(self.moved)

    def spelt_out(self, text: str, entry: ClientEntry, earlier: ClientEntry, *, keeps_wrap: bool) -> str:
        """The text, in which a wrapped entry has the values of its secrets again. Raises EditError."""
        line, dialect = entry.wrap_line, self._client.dialect
        own = secret_names(earlier.wrap_line) if keeps_wrap else {}
        names = {variable: name for variable, name in secret_names(line).items() if own.get(variable) != name}
        if not names or not (line.command or "url" in line.options):
            return text
        secrets = {variable: SecretName(secrets_folder(line), name) for variable, name in names.items()}
        values = self._values_for(secrets.values())
        changes = dict(entry_edits.with_values(entry, {key: values[secret] for key, secret in secrets.items()}))
        if earlier.table:
            changes |= entry_edits.not_passing_bus(entry, earlier, dialect)
        text = merge.merged(text, changes, dialect.syntax)
        self.values |= values
        self._returned.update(values)
        for variable, secret in secrets.items():
            if entry.variables.get(variable) and entry.variables[variable] != values[secret]:
                self._overridden.add(secret)
        return text

    def outcome(self, undone: str | None) -> list[ReturnedSecret]:
        """`undone` is the text that the client's file will have."""
        with refusing():
            secrets = filter(is_set, dict.fromkeys([*self.moved, *sorted(self._returned)]))
            reasons = {secret: self._why_it_stays(secret, undone) for secret in secrets}
        self._unused = [secret for secret, reason in reasons.items() if not reason]
        return [ReturnedSecret(it.name, "kept" if why else "removed", why) for it, why in reasons.items()]

    def clean_up(self) -> None:
        """After `outcome`, and once the client's file has the values."""
        for path, data in self.contents.backups:
            with editing(path):
                restore_backup(path, data)
        for path, data in self._restored_configs().items():
            with editing(path):
                KeptFile(path).replace(data)
        with refusing(_UNFINISHED):
            for secret in filter(is_set, self._unused):
                store_in(secret.data_dir).remove(secret.name)

    def remove_key(self) -> None:
        """Once the record is gone."""
        key = key_name(self._records, self._path)
        with refusing(_UNFINISHED):
            if is_set(key):
                store_in(key.data_dir).remove(key.name)

    def _restored_configs(self) -> dict[Path, bytes]:
        """One that has changed since keeps its references, as it does if a secret has changed."""
        restored = {}
        for path, copy in self.contents.copies.items():
            with suppress(EditError):
                if KeptFile(path).raw == copy.after and not self.is_rotated:
                    restored[path] = copy.before
        return restored

    def _values_for(self, secrets: Collection[SecretName]) -> dict[SecretName, str]:
        others = [secret for secret in secrets if secret not in self.moved]
        if others and (may_be_committed(self._path) or isinstance(self._record, MergedRecord)):
            raise EditError(f"it takes the secret '{others[0].name}' from the store, which is not written to this file")
        with refusing():
            known = self.values | values_of(others)
        for secret in secrets:
            if secret not in known:
                raise EditError(f"it takes the secret '{secret.name}' from the store, and that is not set")
            if has_reference(known[secret], self._client.dialect.variables):
                raise EditError(f"{self._client.title} would take a part of the secret '{secret.name}' for a variable")
        return {secret: known[secret] for secret in secrets}

    def _why_it_stays(self, secret: SecretName, undone: str | None) -> str:
        if secret not in self.moved:
            return "no adoption is known to have stored it"
        if undone is None:
            return "the client's file is gone, and may have been moved"
        if secret in self._overridden:
            return "the entry has been given another value, which stays"
        if copies.names_secret(undone, secret.name):
            return f"{self._path} still uses it"
        user = next((path for path in self._other_files() if copies.mentions(path, secret.name)), None)
        if user:
            return f"{user} uses it"
        restored = merge.parsed(undone, self._client.dialect.syntax)
        if secret in self.values and not secrets_in(restored, [self.values[secret]]):
            return "its entry has left the file, so this may be the only copy. `ariel secret remove` deletes it"
        return ""

    def _other_files(self) -> list[Path]:
        """Those that may use a secret, and that this undo does not restore."""
        paths = [config_path({}), *self.contents.configs, *(path for _, path in usual_files())]
        for stored in self._records.paths():
            with suppress(ConfigError):
                paths.append(read_record(stored).file)
        restored = {self._path.resolve(), *self._restored_configs()}
        return [path for path in paths if path.resolve() not in restored]
