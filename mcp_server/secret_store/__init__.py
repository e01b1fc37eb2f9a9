"""Named secrets, in the system's keychain or else in a private file. The relay imports this, so it stays light."""

from mcp_server.secret_store.errors import EarlierValueLeftError, SecretError
from mcp_server.secret_store.index import StoredSecret
from mcp_server.secret_store.store import LOGIN_KEY, OWN_PREFIX, Reading, SecretStore, check_name, check_value

__all__ = [
    "LOGIN_KEY",
    "OWN_PREFIX",
    "EarlierValueLeftError",
    "Reading",
    "SecretError",
    "SecretStore",
    "StoredSecret",
    "check_name",
    "check_value",
]
