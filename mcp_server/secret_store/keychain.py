"""Asking the system's keychain. A child process does it, so a locked or stuck one costs only a bounded wait."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from mcp_server.installation import package_variables
from mcp_server.secret_store.errors import LockedKeychainError, NoKeychainError, SecretError

BUS_VARIABLE = "DBUS_SESSION_BUS_ADDRESS"
SERVING_SECONDS = 8.0
"""Codex gives a server ten seconds to start."""
PERSON_SECONDS = 120.0
"""Time to answer the keychain's own dialog."""
_ABSENT = "No keychain can be reached from here that has it. Log in to the desktop where it was set, or set it again."
_ARGUMENTS = ("-P", "-m", "mcp_server.secret_store.keychain_child")


class Keychain(NamedTuple):
    """Enough to find a keychain again in a process that lacks the desktop's variables."""

    backend: str
    """keyring's class for it."""
    bus: str
    """The D-Bus address at which it was found, if any."""

    @property
    def title(self) -> str:
        return self.backend.removeprefix("keyring.backends.").rpartition(".")[0]


class KeychainClient:
    """Each method blocks for `seconds` at most, and raises SecretError."""

    def __init__(self, variables: Mapping[str, str], seconds: float) -> None:
        self._variables, self._seconds = variables, seconds

    def find(self) -> Keychain:
        """This environment's, locked or not. Raises NoKeychainError."""
        backend = self._ask({"do": "find"}, self._variables)
        return Keychain(backend, self._variables.get(BUS_VARIABLE, ""))

    def read(self, keychain: Keychain, accounts: Iterable[str], *, may_prompt: bool) -> tuple[dict[str, str], str]:
        """The values that it has, and the bus on which it answered."""
        request = {"do": "read", "backend": keychain.backend, "accounts": list(accounts), "may_prompt": may_prompt}
        return self._ask_each_bus(keychain, request)

    def write(self, keychain: Keychain, values: Mapping[str, str]) -> None:
        """Each value is read back."""
        self._ask({"do": "write", "backend": keychain.backend, "values": dict(values)}, self._variables)

    def delete(self, keychain: Keychain, accounts: Iterable[str]) -> None:
        self._ask_each_bus(keychain, {"do": "delete", "backend": keychain.backend, "accounts": list(accounts)})

    def _ask_each_bus(self, keychain: Keychain, request: Mapping[str, object]) -> tuple[Any, str]:
        """Until one has any of the accounts. A client may drop the address, or give that of a past login."""
        if not keychain.bus:
            return self._ask(request, self._variables), ""
        runtime = self._variables.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
        addresses = (self._variables.get(BUS_VARIABLE, ""), keychain.bus, f"unix:path={runtime}/bus")
        failure: SecretError | None = NoKeychainError(_ABSENT)
        for address in list(filter(_may_be_open, dict.fromkeys(addresses))) or [keychain.bus]:
            try:
                found = self._ask(request, {**self._variables, BUS_VARIABLE: address})
            except LockedKeychainError as error:
                failure = error
                continue
            except NoKeychainError:
                continue
            if found:
                return found, address
            if address == keychain.bus and isinstance(failure, NoKeychainError):  # another may be another keychain
                failure = None
        if failure:
            raise failure
        return {}, keychain.bus

    def _ask(self, request: Mapping[str, object], variables: Mapping[str, str]) -> Any:
        own = {name: value for name, value in variables.items() if not _steers_python(name)} | package_variables()
        try:
            child = subprocess.Popen(
                [sys.executable, *_ARGUMENTS],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=own,
            )
        except OSError as error:
            raise SecretError(f"The keychain cannot be asked: {error.strerror}.") from None
        try:
            output, _ = child.communicate(json.dumps(request).encode(), self._seconds)
        except subprocess.TimeoutExpired:
            if not request.get("may_prompt"):  # otherwise its dialog stays open, and the next try succeeds
                child.kill()
            threading.Thread(target=child.communicate, name="ariel-keychain", daemon=True).start()
            raise SecretError(
                f"The keychain did not answer in {self._seconds:g} s. It may be locked: unlock it, and try again."
            ) from None
        return _result_of(output, child.returncode)


def _result_of(output: bytes, status: int) -> Any:
    try:
        answer = json.loads(output)
    except ValueError:
        raise SecretError(f"The keychain cannot be asked: Ariel's helper ended with status {status}.") from None
    failure = answer.get("failure")
    if failure == "absent":
        raise NoKeychainError(_ABSENT)
    if failure == "locked":
        raise LockedKeychainError("The keychain is locked. Unlock it, and try again.")
    if failure:
        raise SecretError(f"The keychain refused: {failure}.")
    return answer["result"]


def _may_be_open(address: str) -> bool:
    if address.startswith("unix:path="):
        return Path(unquote(address.removeprefix("unix:path=").split(",")[0])).is_socket()
    return address.startswith(("unix:", "tcp:"))


def _steers_python(name: str) -> bool:
    """A wrapped server's `PYTHONPATH` is not meant for Ariel's own child."""
    return name.startswith("PYTHON") and name != "PYTHON_KEYRING_BACKEND"
