"""The key that encrypts logins. It is a stored secret, made at the first login that finds a keychain."""

import hashlib
import os
import secrets
from pathlib import Path
from typing import NamedTuple

from mcp_server.config.launch import Launch
from mcp_server.secret_store import LOGIN_KEY, SecretError, SecretStore
from mcp_server.upstream.transports.transport import CredentialsError, SignInRequiredError


class LoginKey(NamedTuple):
    revision: str
    material: bytes

    def __repr__(self) -> str:
        return f"LoginKey({self.revision!r})"


class LoginKeys:
    """Its methods block, and raise UpstreamError."""

    def __init__(self, launch: Launch, data_dir: Path, *, attended: bool) -> None:
        # The background process has the desktop's variables only from its front.
        self._store = SecretStore(data_dir, {**os.environ, **launch.inherited}, attended=attended)

    def for_new_login(self) -> LoginKey | None:
        """None where there is no keychain."""
        try:
            if LOGIN_KEY not in self._store.listed():
                self._store.set({LOGIN_KEY: secrets.token_hex(32)}, replace=False, keychain_only=True)
            return self._current()
        except SecretError as error:
            raise _failure(error) from None

    def of_revision(self, revision: str) -> LoginKey:
        try:
            key = self._current()
        except SecretError as error:
            raise _failure(error) from None
        if key is None or key.revision != revision:
            raise SignInRequiredError(f"needs sign-in again: the secret '{LOGIN_KEY}' that encrypted its login is gone")
        return key

    def _current(self) -> LoginKey | None:
        stored = self._store.listed().get(LOGIN_KEY)
        if stored is None:
            return None
        return LoginKey(stored.revision, hashlib.sha256(self._store.get(LOGIN_KEY).encode()).digest())


def _failure(error: SecretError) -> CredentialsError:
    text = f"lacks the key of its login. {error}"
    if "--force" not in text:
        text += f" If that keychain is gone, run `ariel secret remove {LOGIN_KEY} --force`, and sign in again."
    return CredentialsError(text.removesuffix("."))
