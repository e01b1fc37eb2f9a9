"""A call's arguments and result on their way to the record: copied within a limit, and later masked."""

import json
import re
from functools import lru_cache
from typing import Any, NamedTuple

from mcp_server.messages import Json, compact
from slots.common import credentials

_MARGIN = 8192
"""Characters that are copied past a cut, so that a credential which crosses it is still recognised."""
_NODE_COST, _DEEPEST = 8, 100
_MEDIA_KEYS = ("data", "blob")
_LONGEST_CACHED = 64
_SECRET_HEADER = re.compile(r"(?:authorization|cookies?)$", re.IGNORECASE)
_CUT_MARK = " [cut]"


class Setup(NamedTuple):
    """What the record must know of the server that took a call."""

    secrets: tuple[str, ...]
    folder: str
    """The client's working directory."""
    source: str
    """What defines the server: the config file, or for a wrapped one a checksum of its command line."""


class _Start(NamedTuple):
    """The start of a text that is too long."""

    text: str
    kept: int
    is_whole: bool


class Exchange:
    """A copy of what a call sent and got back. Making it takes a time and memory that `most_characters` bounds."""

    def __init__(self, parts: Json, setup: Setup, most_characters: int) -> None:
        """`parts` may have `sent`, `repaired`, `result` and `error`. Each is cut by itself."""
        self._setup = setup
        self._parts: Json = {}
        self._cut: list[str] = []
        self._margin = _MARGIN + len(setup.secrets[0]) if setup.secrets else _MARGIN
        self.size = 0
        for name, value in parts.items():
            self._left, self._is_cut, self._drops_media = most_characters, False, name == "result"
            self._parts[name] = self._copy(value, _DEEPEST)
            self.size += most_characters - self._left
            if self._is_cut:
                self._cut.append(name)

    def line(self, call_id: str | None, owner: str) -> bytes:
        """Masked and encoded. It is slow, so it is for the writer's thread."""
        setup = self._setup
        self._secrets = _spellings(setup.secrets)
        fields: Json = {"id": call_id, "owner": _masked_name(owner), "folder": setup.folder, "source": setup.source}
        masked = []
        for name, value in self._parts.items():
            self._is_masked = False
            fields[name] = self._mask(value)
            if self._is_masked:
                masked.append(name)
        fields |= {"cut": self._cut, "masked": masked}
        return compact(fields).encode(errors="backslashreplace") + b"\n"

    def _copy(self, value: Any, depth: int) -> Any:
        self._left -= _NODE_COST
        if isinstance(value, str):
            kept = max(self._left, 0)
            if len(value) <= kept:
                self._left -= len(value)
                return value
            self._is_cut = True
            text = value[: kept + self._margin]
            self._left -= len(text)
            return _Start(text, kept, len(text) == len(value))
        if isinstance(value, dict) and depth:
            return self._copy_object(value, depth - 1)
        if isinstance(value, list | tuple) and depth:
            return self._copy_list(value, depth - 1)
        if value is None or isinstance(value, int | float):
            return value
        self._is_cut = True
        return _CUT_MARK.strip()

    def _copy_list(self, given: Any, depth: int) -> list[Any]:
        copied = []
        for item in given:
            if self._left <= 0:
                self._is_cut = True
                break
            copied.append(self._copy(item, depth))
        return copied

    def _copy_object(self, given: Json, depth: int) -> Json:
        copied = {}
        for key, item in given.items():
            name = str(key)
            if len(name) >= self._left:
                self._is_cut = True
                break
            self._left -= len(name)
            if name in _MEDIA_KEYS and self._drops_media and "mimeType" in given and isinstance(item, str):
                self._is_cut = True
                copied[name] = f"[{len(item):,} characters of base64]"
            else:
                copied[name] = self._copy(item, depth)
        return copied

    def _mask(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._mask_text(value)
        if isinstance(value, dict):
            return {self._mask_text(key): self._mask_field(_name_of(key, value), item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._mask(item) for item in value]
        if isinstance(value, _Start):
            text = self._mask_text(value.text)
            end = len(text) if value.is_whole else max(len(text) - self._margin, 0)
            return text[: min(value.kept, end)] + _CUT_MARK
        if self._secrets and str(value) in self._secrets:
            self._is_masked = True
            return credentials.MASK
        return value

    def _mask_field(self, name: str, value: Any) -> Any:
        if len(name) <= _LONGEST_CACHED and not _may_name_a_secret(name):
            return self._mask(value)
        is_header = value and not isinstance(value, bool) and _SECRET_HEADER.search(name)
        if not is_header and not credentials.holds_secret(name, value.text if isinstance(value, _Start) else value):
            return self._mask(value)
        self._is_masked = True
        return credentials.MASK

    def _mask_text(self, given: str) -> str:
        text = given
        for secret in self._secrets:
            text = text.replace(secret, credentials.MASK)
        text = _masked_name(text) if len(text) <= _LONGEST_CACHED else credentials.mask(text, also_unclear=True)[0]
        if text != given:
            self._is_masked = True
        return text


@lru_cache(1024)
def _masked_name(name: str) -> str:
    return credentials.mask(name, also_unclear=True)[0]


@lru_cache(1024)
def _may_name_a_secret(name: str) -> bool:
    return credentials.may_name_a_secret(name) or bool(_SECRET_HEADER.search(name))


def _name_of(key: str, holder: Json) -> str:
    """Variables and headers are often listed as `{"name": ..., "value": ...}`."""
    if key != "value":
        return key
    name = holder.get("name") or holder.get("key")
    return name if isinstance(name, str) else key


@lru_cache(64)
def _spellings(secrets: tuple[str, ...]) -> tuple[str, ...]:
    """Also as they stand in a text that is JSON, and the longest first."""
    spellings = {*secrets, *(compact(secret)[1:-1] for secret in secrets)}
    spellings.update(json.dumps(secret)[1:-1] for secret in secrets)
    return tuple(sorted(spellings, key=len, reverse=True))
