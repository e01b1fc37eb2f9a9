"""The key of people's own logins, and encrypting with it."""

import base64
import hmac
import json
import logging
import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from mcp_server.config import Config
from mcp_server.config.lookups import secret_store
from mcp_server.secret_store import LOGIN_KEY, SecretError
from slots.errors import StoreError

logger = logging.getLogger(__name__)
_NONCE_BYTES = 12


class Cipher:
    """AES-GCM. A sealed text starts with its key's id, and opens only in the place that it was sealed for."""

    def __init__(self, secret: str) -> None:
        material = secret.encode(errors="replace")
        self._aes = AESGCM(hmac.digest(material, b"own logins: key", "sha256"))
        self._id = hmac.digest(material, b"own logins: id", "sha256").hex()[:8]

    def is_key_of(self, sealed: str) -> bool:
        return sealed.startswith(f"{self._id}.")

    def seal(self, text: str, *place: str) -> str:
        nonce = secrets.token_bytes(_NONCE_BYTES)
        encrypted = self._aes.encrypt(nonce, text.encode(), json.dumps(place).encode())
        return f"{self._id}.{base64.urlsafe_b64encode(nonce + encrypted).decode().rstrip('=')}"

    def open(self, sealed: str, *place: str) -> str | None:
        """None if it is damaged, or is from another place."""
        try:
            raw = base64.urlsafe_b64decode(sealed.partition(".")[2] + "==")
            return self._aes.decrypt(raw[:_NONCE_BYTES], raw[_NONCE_BYTES:], json.dumps(place).encode()).decode()
        except (InvalidTag, ValueError):
            return None


def load_cipher(config: Config, *, create: bool) -> Cipher | None:
    """With the setting `login_key`, or else the stored secret. It blocks, and raises StoreError."""
    settings = config.settings
    if settings.login_key:
        return Cipher(settings.login_key.get_secret_value())
    store = secret_store(settings.data_dir, config.environment)
    try:
        if LOGIN_KEY not in store.listed():
            if not create:
                return None
            store.set({LOGIN_KEY: secrets.token_hex(32)}, replace=False)
            if settings.database_url:
                logger.warning(
                    "People's logins are encrypted with the new secret '%s', which only this data folder has. "
                    "For replicas, give each the same ARIEL_LOGIN_KEY before anyone signs in.",
                    LOGIN_KEY,
                )
        return Cipher(store.get(LOGIN_KEY))
    except SecretError as error:
        raise StoreError(f"The key of people's logins cannot be used. {error}") from None
