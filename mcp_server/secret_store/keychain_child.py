"""The child that uses `keyring`: one request on stdin, and one answer on stdout, both JSON."""

import json
import os
import sys
import threading
from contextlib import closing, suppress
from typing import Any

from keyring import get_keyring
from keyring.backend import KeyringBackend
from keyring.backends import SecretService
from keyring.backends.chainer import ChainerBackend
from keyring.core import load_keyring
from keyring.errors import InitError, KeyringLocked

from mcp_server.secret_store.keychain import PERSON_SECONDS

_SERVICE = "ariel"


class _FailureError(Exception):
    """Its text is safe to show."""


def _find() -> str:
    backend = get_keyring()
    if isinstance(backend, ChainerBackend):
        backend = backend.backends[0]
    if backend.priority < 1:  # keyring's mark for one that keeps nothing, or keeps it in the clear
        raise _FailureError("absent")
    return f"{type(backend).__module__}.{type(backend).__name__}"


def _load(name: str) -> KeyringBackend:
    try:
        return load_keyring(name)
    except (RuntimeError, ImportError, OSError):
        raise _FailureError("absent") from None


def _is_locked(backend: KeyringBackend) -> bool:
    """keyring cannot ask without opening the dialog that unlocks it."""
    if not isinstance(backend, SecretService.Keyring):
        return False
    import secretstorage

    with closing(secretstorage.dbus_init()) as bus:
        try:
            return bool(secretstorage.Collection(bus).is_locked())
        except secretstorage.ItemNotFoundException:
            raise _FailureError("absent") from None


def _answer(request: dict[str, Any]) -> object:
    if request["do"] == "find":
        return _find()
    backend = _load(request["backend"])
    if request["do"] == "read":
        if _is_locked(backend) and not request["may_prompt"]:
            raise KeyringLocked
        return _held(backend, request["accounts"])
    if request["do"] == "write":
        for account, value in request["values"].items():
            backend.set_password(_SERVICE, account, value)
            if backend.get_password(_SERVICE, account) != value:
                raise _FailureError("it gave back another value than it was given")
        return None
    deleted = list(_held(backend, request["accounts"]))
    for account in deleted:
        backend.delete_password(_SERVICE, account)
    return deleted


def _held(backend: KeyringBackend, accounts: list[str]) -> dict[str, str]:
    values = {account: backend.get_password(_SERVICE, account) for account in accounts}
    return {account: value for account, value in values.items() if value is not None}


def main() -> None:
    limit = threading.Timer(PERSON_SECONDS, os._exit, [1])
    limit.daemon = True
    limit.start()
    answer: dict[str, object]
    try:
        answer = {"result": _answer(json.load(sys.stdin))}
    except _FailureError as error:
        answer = {"failure": str(error)}
    except KeyringLocked:
        answer = {"failure": "locked"}
    except InitError:  # the service runs, but has no keychain and cannot ask for one
        answer = {"failure": "absent"}
    except Exception as error:  # its text might quote a value
        answer = {"failure": type(error).__name__}
    with suppress(BrokenPipeError):
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
