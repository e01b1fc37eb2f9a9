"""What the record keeps of a server's launch: enough to tell which parts of a later one differ, and no value."""

import os
from base64 import b64encode
from collections.abc import Mapping
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from mcp_server.messages import compact
from slots.common.atomic_write import write_atomically
from slots.common.locks import folder_lock

Parts = tuple[tuple[str, str], ...]
"""Each has a name for a person, such as `the variable TARGET`, and a value."""
UNKNOWN_LAUNCH = "what the record lacks of its launch"
SANDBOX = "the sandbox"
_KEY_FILE, _KEY_BYTES = "record.key", 32
_NAME_LENGTH, _VALUE_LENGTH = 3, 5
_PART_LENGTH = _NAME_LENGTH + _VALUE_LENGTH


class LaunchDigest(NamedTuple):
    """A keyed hash of each part. The key is random and is not in the record, so that cannot confirm a guessed value."""

    data_dir: Path
    parts: Parts

    def text(self) -> str:
        """Empty if there can be no key. It blocks."""
        return "".join(self._hashes().values())

    def differences(self, earlier: str) -> list[str]:
        """The names of the parts that are not as in an earlier launch's `text`. It blocks."""
        now = self._hashes()
        if not (now and earlier):
            return [UNKNOWN_LAUNCH]
        then = {earlier[at : at + _PART_LENGTH] for at in range(0, len(earlier), _PART_LENGTH)}
        found = [name for name, hashed in now.items() if hashed not in then]
        names = {hashed[:_NAME_LENGTH] for hashed in now.values()}
        gone = sum(hashed[:_NAME_LENGTH] not in names for hashed in then)
        [sandbox] = self._replace(parts=((SANDBOX, ""),))._hashes().values()
        if SANDBOX not in now and any(hashed[:_NAME_LENGTH] == sandbox[:_NAME_LENGTH] for hashed in then):
            found.append(SANDBOX)
            gone -= 1
        if gone > 0 or (not found and len(then) > len(now)):
            found.append(f"{max(gone, 1)} of its variables, headers or defaults, which only that call had")
        return found

    def _hashes(self) -> Mapping[str, str]:
        try:
            return _hashed(self.parts, _key_in(self.data_dir))
        except OSError:
            return {}


@lru_cache(64)
def _hashed(parts: Parts, key: bytes) -> Mapping[str, str]:
    def short(value: object, length: int) -> str:
        hashed = blake2b(compact(value).encode(errors="backslashreplace"), key=key)
        return b64encode(hashed.digest()).decode()[:length]

    return {name: short(name, _NAME_LENGTH) + short([name, value], _VALUE_LENGTH) for name, value in parts}


def _key_in(data_dir: Path) -> bytes:
    path = data_dir / _KEY_FILE
    if not path.exists():
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with folder_lock(data_dir):
            if not path.exists():
                write_atomically(path, os.urandom(_KEY_BYTES))
    return path.read_bytes()[:_KEY_BYTES]
