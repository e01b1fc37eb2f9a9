"""One line of the audit log: its fields, how they are worked out, and how it is written and read."""

import json
import os
import re
import time
from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from mcp_server.messages import Json, compact, other_blocks, safe_message

UNKNOWN_TOOL = "(unknown)"
OWN_SERVER = "ariel"
"""Stands for the server of a call that has none, in filters and groups."""
COMMAND_ROUTE = "command"
FAILURES = ("error", "rejected")
CALL_ID = re.compile(r"[0-9a-hjkmnp-tv-z]{12}")
_DIGITS = "0123456789abcdefghjkmnpqrstvwxyz"
_PAIRS = [first + second for first in _DIGITS for second in _DIGITS]
_ID_EPOCH = 1_735_689_600
_serials = count(int.from_bytes(os.urandom(4)))
_BYTES_PER_TOKEN = 4
_CLIENT_NAME = re.compile(r"[\w .@/:()+-]{1,64}")
_NAMES = ("owner", "tool", "server", "actor", "key", "project")
_LONGEST_NAME, _MOST_REPAIRED = 300, 20


class Cause(StrEnum):
    """Why a call failed."""

    UNKNOWN_TOOL = "unknown_tool"
    DENIED = "denied"
    NOT_LOADED = "not_loaded"
    ARGUMENTS = "arguments"
    UNCONFIRMED = "unconfirmed"
    LIMIT = "limit"
    TIMEOUT = "timeout"
    UNAVAILABLE = "unavailable"
    SERVER_ERROR = "server_error"
    TOOL_ERROR = "tool_error"
    STORE = "store"
    INTERNAL = "internal"


class Withheld(StrEnum):
    """Why the record lacks a call that was made while it was on."""

    MEMORY = "memory"
    OWN_TOOL = "own_tool"
    NO_TOOL = "no_tool"
    LOST = "lost"
    SECRETS_UNREADABLE = "secrets_unreadable"


class CallRecord(NamedTuple):
    """One line of the audit log. A line of an older Ariel has only the first fields."""

    time: float
    owner: str
    tool: str
    route: str
    """`flat`, or the dispatcher or calling tool that it went through. `command` for one of Ariel's commands."""
    outcome: str
    """`ok`, `error` (an `isError` result), `rejected` (a JSON-RPC error) or `cancelled`."""
    duration_ms: float
    result_bytes: int
    tokens_sent: int | None = None
    """An estimate of what reached the client: none of a script's inner call does."""
    tokens_produced: int | None = None
    """An estimate of what the tool gave."""
    server: str | None = None
    """The server that has the tool. None for a tool of Ariel's own."""
    wrapped: bool = False
    """It went through `ariel wrap`, so `tool` is the server's own name for it."""
    id: str | None = None
    actor: str | None = None
    """Who called. `owner` is whose data it was for."""
    key: str | None = None
    client: str | None = None
    project: str | None = None
    script: str | None = None
    """The id of the script's own call."""
    replay_of: str | None = None
    repaired: Sequence[str] = ()
    cause: str | None = None
    record: str | None = None
    """The file of the record that has its arguments and result."""
    withheld: str | None = None

    @property
    def failed(self) -> bool:
        return self.outcome in FAILURES

    @property
    def server_name(self) -> str | None:
        """For filters and groups. None for the line of an older Ariel, which does not say."""
        if self.server is None and self.id:
            return OWN_SERVER
        return self.server

    @property
    def tokens(self) -> tuple[int, int]:
        """As sent and as produced. An older line has only bytes, all of which were sent."""
        if self.tokens_sent is None or self.tokens_produced is None:
            tokens = estimated_tokens(self.result_bytes)
            return tokens, tokens
        return self.tokens_sent, self.tokens_produced


_FIELDS = CallRecord._fields
_NUMBERS = ("time", "duration_ms", "result_bytes", "tokens_sent", "tokens_produced")
_TYPES: dict[str, tuple[type, ...]] = dict.fromkeys(_FIELDS, (str,)) | dict.fromkeys(_NUMBERS, (int, float))
_TYPES |= {"wrapped": (bool,), "repaired": (list,)}


def new_call_id() -> str:
    """Twelve characters: six of the second, so that ids sort by time, and six of a count with a random start."""
    second = int(time.time()) - _ID_EPOCH
    serial = next(_serials) + os.getpid() * 2_654_435_761  # a forked process inherits the count
    start = _PAIRS[second >> 20 & 1023] + _PAIRS[second >> 10 & 1023] + _PAIRS[second & 1023]
    return start + _PAIRS[serial >> 20 & 1023] + _PAIRS[serial >> 10 & 1023] + _PAIRS[serial & 1023]


def line_of(fields: Json) -> bytes:
    """From a record's fields. Those that are empty are left out, and names that a caller may choose are checked."""
    given = {name: value for name, value in fields.items() if value is not None and value is not False}
    for name in _NAMES:
        if name in given:
            given[name] = _safe_name(given[name])
    if "client" in given:
        given["client"] = _safe_client(str(given["client"])[:_LONGEST_NAME])
    repaired = given.pop("repaired")
    if repaired:
        given["repaired"] = [_safe_name(name) for name in repaired[:_MOST_REPAIRED]]
    return compact(given).encode(errors="replace") + b"\n"


def parse_line(line: bytes) -> CallRecord | None:
    """None for a line that a crash or a full disk cut short, or that is otherwise damaged."""
    try:
        given = json.loads(line.decode())
        fields = {name: value for name, value in given.items() if type(value) in _TYPES.get(name, ())}
        if "id" not in fields and "server" in fields:  # an older Ariel named only wrapped servers
            fields["wrapped"] = True
        if "repaired" in fields:
            fields["repaired"] = tuple(map(str, fields["repaired"]))
        call = CallRecord(**fields)
    except (ValueError, TypeError, AttributeError, RecursionError):
        return None
    for number in (call.time, call.duration_ms, call.result_bytes, call.tokens_sent or 0, call.tokens_produced or 0):
        if not 0 <= number < 1e11:
            return None
    return call


def outcome_of(result: Json | None, *, rejected: bool) -> str:
    if result is None:
        return "rejected" if rejected else "cancelled"
    return "error" if result.get("isError") else "ok"


def estimated_tokens(text_bytes: int) -> int:
    return -(-text_bytes // _BYTES_PER_TOKEN)


def sizes_of(result: Json) -> tuple[int, int]:
    """Bytes in all, and without images and other media. One text block is measured without encoding it as JSON."""
    match result:
        case {"content": [{"text": str(text)}]} if "structuredContent" not in result:
            size = len(text.encode(errors="replace"))
            return size, size
    if not result:
        return 0, 0
    size = _json_size(result)
    if not isinstance(result.get("content"), list):
        return size, size
    return size, size - sum(map(_json_size, other_blocks(result)))


def _json_size(value: object) -> int:
    return len(compact(value).encode(errors="replace"))


@lru_cache(1024)
def _safe_name(name: str) -> str:
    return safe_message(name)[:_LONGEST_NAME]


@lru_cache(64)
def _safe_client(name: str) -> str:
    return safe_message(name) if _CLIENT_NAME.fullmatch(name) else "(other)"
