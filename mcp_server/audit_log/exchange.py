"""A call's arguments and result on their way to the record: copied within a limit, and later masked."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from mcp_server.audit_log.masking import CUT_MARK, Masker, Start
from mcp_server.masking.watch import SecretWatch
from mcp_server.messages import Json, compact
from slots.common import credentials

if TYPE_CHECKING:
    from mcp_server.audit_log.launch_digest import LaunchDigest

_MARGIN = 8192
"""Characters that are copied past a cut, so that a credential which crosses it is still recognised."""
_NODE_COST, _DEEPEST = 8, 100
_MEDIA_KEYS = ("data", "blob")


class Setup(NamedTuple):
    """What the record must know of the server that took a call."""

    secrets: tuple[str, ...]
    folder: str
    """The client's working directory."""
    source: str
    """What defines the server: the config file, or for a wrapped one a checksum of its command line."""
    launch: "LaunchDigest | None" = None


class Exchange:
    """A copy of what a call sent and got back. Making it takes a time and memory that `most_characters` bounds."""

    def __init__(self, parts: Json, setup: Setup, most_characters: int, stored: SecretWatch | None = None) -> None:
        """`parts` may have `sent`, `repaired`, `result` and `error`. Each is cut by itself."""
        self._setup, self._stored = setup, stored
        self._parts: Json = {}
        self._cut: list[str] = []
        self._margin = _MARGIN + len(setup.secrets[0]) if setup.secrets else _MARGIN
        if stored and stored.masks:
            self._margin += stored.masks.longest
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
        fields: Json = {"id": call_id, "owner": _masked_name(owner), "folder": setup.folder, "source": setup.source}
        if setup.launch:
            fields["launch"] = setup.launch.text()
        stored = self._stored.current() if self._stored else None
        parts, masked = Masker(setup.secrets, stored).mask(self._parts)
        fields |= parts | {"cut": self._cut, "masked": masked}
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
            return Start(text, kept)
        if isinstance(value, dict) and depth:
            return self._copy_object(value, depth - 1)
        if isinstance(value, list | tuple) and depth:
            return self._copy_list(value, depth - 1)
        if value is None or isinstance(value, int | float):
            return value
        self._is_cut = True
        return CUT_MARK.strip()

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


@lru_cache(1024)
def _masked_name(name: str) -> str:
    return credentials.mask(name, also_unclear=True)[0]
