"""Setting, reading and removing the secrets of one data folder."""

import re
import shlex
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mcp_server.secret_store.errors import EarlierValueLeftError, LockedKeychainError, NoKeychainError, SecretError
from mcp_server.secret_store.index import StoredSecret, editing_index, index_path, new_revision, read_index
from mcp_server.secret_store.keychain import PERSON_SECONDS, SERVING_SECONDS, Keychain, KeychainClient
from mcp_server.secret_store.pending import abandoned_notes, note_pending

OWN_PREFIX = "ariel/"
"""It starts the names of Ariel's own keys, which encrypt logins and adoption records."""
LOGIN_KEY = f"{OWN_PREFIX}logins"
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.%@/-]{0,199}")
_MOST_CHARACTERS = 65536
_GONE = "The keychain no longer has the secret"

_known_values: dict[str, str] = {}
"""What the keychain has given this process, by account. An account's value never changes."""


class Reading(NamedTuple):
    values: dict[str, str]
    problems: dict[str, str]
    """Why each other secret cannot be read, in whole sentences."""

    def is_gone(self, name: str) -> bool:
        """Whether it is listed, and the keychain answered that it does not have it."""
        return self.problems.get(name, "").startswith(_GONE)

    def __repr__(self) -> str:
        return f"Reading({list(self.values)}, {self.problems})"


def count_of_known_values() -> int:
    """It grows when the keychain gives this process a value."""
    return len(_known_values)


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise SecretError(
            "A secret's name has up to 200 ASCII letters, digits and the signs _ . - / @ %, "
            "and starts with a letter, a digit or _."
        )


class SecretStore:
    """Methods block, and raise SecretError. Only those that use the keychain can take more than a moment."""

    def __init__(
        self, data_dir: Path, variables: Mapping[str, str], *, attended: bool = False, flags: str = ""
    ) -> None:
        """`attended` says that a person has time to unlock the keychain. `flags` ends a command that an error names."""
        self.path, self._flags = index_path(data_dir), flags
        self._client = KeychainClient(variables, PERSON_SECONDS if attended else SERVING_SECONDS)

    def listed(self) -> dict[str, StoredSecret]:
        """It does not use the keychain."""
        return read_index(self.path).secrets

    def removed_names(self) -> list[str]:
        return read_index(self.path).removed

    def keychain(self) -> Keychain | None:
        """The one that a new secret would go to."""
        try:
            return self._client.find()
        except NoKeychainError:
            return None

    def get(self, name: str, *, may_prompt: bool = True) -> str:
        reading = self.read([name], may_prompt=may_prompt)
        if name in reading.problems:
            raise SecretError(reading.problems[name])
        return reading.values[name]

    def read(self, names: Iterable[str] | None = None, *, may_prompt: bool = True) -> Reading:
        """These or all, with one request to the keychain. `may_prompt` lets a locked one show its dialog."""
        listed = self.listed()
        wanted = list(listed if names is None else names)
        reading = self._read_listed(wanted, listed, may_prompt)
        if reading.problems and (now := self.listed()) != listed:  # one was replaced meanwhile
            return self._read_listed(wanted, now, may_prompt)
        return reading

    def read_anew(self, names: Collection[str]) -> Reading:
        """From the keychain itself, and not from what it has given this process before."""
        for name, secret in self.listed().items():
            if name in names:
                _known_values.pop(secret.account, None)
        return self.read(names)

    def set(
        self, values: Mapping[str, str], *, in_file: bool = False, replace: bool = True, keychain_only: bool = False
    ) -> dict[str, StoredSecret]:
        """All or none, to the keychain if there is one. Without `replace`, a name that is set keeps its value.

        With `keychain_only` and no keychain, nothing is stored or given.
        """
        for name, value in values.items():
            check_name(name)
            check_value(name, value)
        listed = self.listed()  # a file that cannot be used is refused before the keychain changes
        made = _new_secrets(values, None if in_file else self.keychain())
        note = note_pending(self.path.parent, [*made.values(), *(listed[name] for name in values if name in listed)])
        try:
            for keychain, group in _by_keychain(made.values()).items():
                self._client.write(keychain, {secret.account: values[secret.name] for secret in group})
        except NoKeychainError:
            made = _new_secrets(values, None)
        except LockedKeychainError:  # it has taken nothing
            if note:
                note.unlink(missing_ok=True)
            raise
        stored = {}
        if not keychain_only or all(secret.keychain for secret in made.values()):
            stored = self._list(made, replace=replace)
        if note:
            note.unlink(missing_ok=True)
            self._clear_abandoned()
        return stored

    def remove(self, name: str, *, force: bool = False) -> StoredSecret:
        """With `force`, the name goes even if the keychain cannot be reached."""
        secret = self.listed().get(name)
        if secret is None:
            raise SecretError(f"There is no secret '{name}'. `ariel secret list` shows those that are set.")
        try:
            self._delete_values([secret])
        except SecretError:
            if not force:
                raise
        with editing_index(self.path) as secrets:
            if name in secrets and secrets[name].revision == secret.revision:
                del secrets[name]
        if secret.keychain and not force:
            self._clear_abandoned()
        return secret

    def _list(self, made: Mapping[str, StoredSecret], *, replace: bool) -> dict[str, StoredSecret]:
        """Put them in the index, and delete the values that it then does not name."""
        unused = list(made.values())
        try:
            with editing_index(self.path) as secrets:
                taken = {name: secret for name, secret in made.items() if replace or name not in secrets}
                earlier = [secrets[name] for name in taken if name in secrets]
                secrets |= taken
            unused = [*earlier, *(secret for name, secret in made.items() if name not in taken)]
        except SecretError:
            self._delete_values(unused)
            raise
        try:
            self._delete_values(unused)
        except SecretError as error:
            accounts = ", ".join(secret.account for secret in unused if secret.keychain)
            raise EarlierValueLeftError(
                f"The new value is set, but the keychain still has the earlier one, as {accounts}. {error}"
            ) from None
        return {name: secrets[name] for name in made}

    def _clear_abandoned(self) -> None:
        """Delete the items that a killed or failed `set` has left unlisted. A note stays until that succeeds."""
        for note, items in abandoned_notes(self.path.parent):
            with suppress(SecretError, OSError):
                in_use = {secret.account for secret in self.listed().values()}
                for keychain, account in items:
                    if account not in in_use:
                        self._client.delete(keychain, [account])
                note.unlink()

    def _delete_values(self, secrets: Iterable[StoredSecret]) -> None:
        for keychain, group in _by_keychain(secrets).items():
            self._client.delete(keychain, [secret.account for secret in group])
            for secret in group:
                _known_values.pop(secret.account, None)

    def _read_listed(self, names: list[str], listed: Mapping[str, StoredSecret], may_prompt: bool) -> Reading:
        problems = {
            name: f"The secret '{name}' is not set. {self._how_to_set(name)}" for name in names if name not in listed
        }
        secrets = [listed[name] for name in names if name in listed]
        unread = [secret for secret in secrets if secret.account not in _known_values]
        for keychain, group in _by_keychain(unread).items():
            try:
                found, bus = self._client.read(keychain, [secret.account for secret in group], may_prompt=may_prompt)
            except SecretError as error:
                problems |= {it.name: f"The secret '{it.name}' cannot be read. {error}" for it in group}
                continue
            _known_values.update(found)
            if found and bus != keychain.bus:
                self._note_bus(keychain, bus)
        values = {}
        for secret in secrets:
            if value := secret.value or _known_values.get(secret.account):
                values[secret.name] = value
            else:
                gone = f"{_GONE} '{secret.name}'. {self._how_to_set(secret.name)}"
                problems.setdefault(secret.name, gone)
        return Reading(values, problems)

    def _note_bus(self, keychain: Keychain, bus: str) -> None:
        """After a new login, this lets a process find the keychain whose client gives it no address."""
        with suppress(SecretError), editing_index(self.path) as secrets:
            for name, secret in secrets.items():
                if secret.keychain == keychain:
                    secrets[name] = secret._replace(keychain=keychain._replace(bus=bus))

    def _how_to_set(self, name: str) -> str:
        if name == LOGIN_KEY:
            return f"Run `ariel secret remove {name} --force{self._flags}`, and sign in again."
        return f"Run `ariel secret set {shlex.quote(name)}{self._flags}`."


def _new_secrets(values: Mapping[str, str], keychain: Keychain | None) -> dict[str, StoredSecret]:
    """Each value gets an account of its own, so the earlier one is whole until the index names the new one."""
    made = {}
    for name, value in values.items():
        revision = new_revision()
        if keychain:
            made[name] = StoredSecret(name, time.time(), revision, keychain, f"{name} ({revision})")
        else:
            made[name] = StoredSecret(name, time.time(), revision, value=value)
    return made


def _by_keychain(secrets: Iterable[StoredSecret]) -> dict[Keychain, list[StoredSecret]]:
    groups: dict[Keychain, list[StoredSecret]] = {}
    for secret in secrets:
        if secret.keychain:
            groups.setdefault(secret.keychain, []).append(secret)
    return groups


def check_value(name: str, value: str) -> None:
    if not value:
        raise SecretError(f"The value for '{name}' is empty, so nothing was stored.")
    if "\0" in value or len(value) > _MOST_CHARACTERS or re.search("[\ud800-\udfff]", value):
        raise SecretError(
            f"The value for '{name}' is not text of up to {_MOST_CHARACTERS:,} characters, so no variable or header "
            "could hold it. Encode binary data, as with base64."
        )
