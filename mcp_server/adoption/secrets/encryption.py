"""The record of an adoption that moved secrets. The files' earlier bytes hold them, so those are encrypted."""

from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken

from mcp_server.adoption.record import AdoptionRecord, AdoptionRecords, EncryptedRecord, SecretContents, SecretName
from mcp_server.adoption.secrets.stores import is_set, refusing, store_in, values_of
from mcp_server.errors import ConfigError
from mcp_server.secret_store import OWN_PREFIX


def key_name(records: AdoptionRecords, file: Path) -> SecretName:
    return SecretName(records.data_dir, f"{OWN_PREFIX}undo-key/{records.path_of(file).stem}")


def ensure_key(file: Path) -> Fernet:
    """It is stored if it is new. Raises ConfigError."""
    key = key_name(AdoptionRecords.usual(), file)
    with refusing():
        store = store_in(key.data_dir)
        if not values_of([key]):
            store.set({key.name: Fernet.generate_key().decode()}, replace=is_set(key))
        try:
            return Fernet(store.get(key.name))
        except ValueError:
            raise ConfigError(f"The secret '{key.name}' is not a key of Ariel's. Remove it, and try again.") from None


def encrypted(
    record: AdoptionRecord, contents: SecretContents, secrets: list[SecretName], agreed: list[str]
) -> EncryptedRecord:
    """Raises ConfigError."""
    token = ensure_key(record.file).encrypt(contents.model_dump_json().encode())
    return EncryptedRecord(
        client=record.client,
        file=record.file,
        paths={path: change.syntax for path, change in contents.files.items()},
        secrets=secrets,
        agreed=agreed,
        contents=token.decode(),
    )


def decrypted(record: EncryptedRecord, records: AdoptionRecords) -> SecretContents:
    """Raises ConfigError."""
    key, path = key_name(records, record.file), records.path_of(record.file)
    with refusing(f"Nothing was changed: the adoption record {path} cannot be opened."):
        text = values_of([key]).get(key, "")
    try:
        return SecretContents.model_validate_json(Fernet(text).decrypt(record.contents))
    except (InvalidToken, ValueError):
        problem = f"The adoption record {path} cannot be opened, since its key '{key.name}' was removed or changed."
        raise ConfigError(f"{problem} Move the record away: an undo works without.") from None
