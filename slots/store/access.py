"""A database transaction bound to one owner: what history, links, search and spaces all work through."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from sqlalchemy import Connection, CursorResult, Executable

from slots.common import credentials
from slots.errors import ArgumentError, LimitError, ToolError
from slots.options import Options
from slots.store.model import LONGEST_KEY, LONGEST_KIND, NO_PROJECT, Project, Record

_TEXT_FIELDS = ("key", "kind", "title", "body", "source", "tags", "data")
_MOST_PLACES = 10
_WHAT_TO_WRITE = 'Put "[masked]", with its quotes, in place of a password or a piece of code.'
_IF_A_REMARK = 'Reword anything else with "kept" or "set", as in: The wifi password is kept on the fridge.'
_IF_A_NAME = 'If a word with digits is a name, write "named" before it, as in: the host named Falcon9Rack.'


@dataclass
class Access:
    """One owner's open transaction: its connection, who acts, and what it has masked or erased so far."""

    connection: Connection
    options: Options
    owner: str
    actor: str
    writes: bool
    now: float
    project: Project = NO_PROJECT
    """The call's."""
    batch: str = field(default_factory=lambda: os.urandom(8).hex())
    masked: int = 0
    """How many credentials were masked."""
    unclear: Sequence[credentials.UnclearPassword] = ()
    """What may be a password in the caller's own words. Stored text, which a call only copies, is never refused."""
    changed_everywhere: set[int] = field(default_factory=set)
    """The records that held everywhere, and that it has changed or removed from inside a project."""
    taken_over: list[int] = field(default_factory=list)
    """Those that hold everywhere, and of which it has given its project a version."""
    erased: bool = False
    """Whether it erased something, so that the engine's files must be wiped after the commit."""
    asked_to_erase: bool = False
    """Whether that was at someone's request, and not housekeeping."""
    wiped: bool = True
    """After the commit: False if erased text is still in the engine's files, to be wiped later."""

    def write(self, statement: Executable, parameters: Any = None) -> CursorResult[Any]:
        if not self.writes:
            raise RuntimeError(f"{self.actor} is declared as reading, but tried to write")
        return self.connection.execute(statement, parameters)

    def refuse_unclear(self, fields: Mapping[str, Any], before: Record | None = None) -> None:
        """Raises if these fields would bring words into a record that may be a password."""
        if not self.unclear:
            return
        stored = credentials.unclear_passwords([getattr(before, name, None) for name in _TEXT_FIELDS])
        known = {unclear.words for unclear in stored}
        new = [unclear for unclear in self.unclear if unclear.words not in known]
        places = list(dict.fromkeys(unclear.place for unclear in new))
        # A tool may have masked the words on their way here.
        if places and (self.masked or credentials.unclear_passwords([fields.get(name) for name in _TEXT_FIELDS])):
            named = ", ".join(places[:_MOST_PLACES])
            if len(places) > _MOST_PLACES:
                named += f" and in {len(places) - _MOST_PLACES:,} more places"
            advice = " ".join(dict.fromkeys(_IF_A_REMARK if unclear.lead else _IF_A_NAME for unclear in new))
            raise ToolError(f"Nothing was saved: the words {named} may be a password. {_WHAT_TO_WRITE} {advice}")

    def cleaned(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Fields as they may be stored: within limits, and with credentials masked."""
        cleaned = dict(fields)
        limit = self.options.max_text_bytes
        for name in _TEXT_FIELDS:
            value = cleaned.get(name)
            if not value:
                continue
            if _longest_text(value) > limit:
                raise LimitError("A text's size in bytes", limit, "max_text_bytes")
            known = self.options.without_secrets(value)
            cleaned[name], masked = credentials.mask_json(known)
            self.masked += masked + (known is not value)
        if fields.get("key"):
            cleaned["key"] = self.safe_key(fields["key"])
        if cleaned.get("tags"):
            cleaned["tags"] = list(dict.fromkeys(cleaned["tags"]))
        for name, longest in (("key", LONGEST_KEY), ("kind", LONGEST_KIND)):
            if len(cleaned.get(name) or "") > longest:
                what = "A key, name or title" if name == "key" else "A type"
                raise ArgumentError(f"{what} has at most {longest} characters. Shorten it.")
        return cleaned

    def safe_key(self, key: str) -> str:
        """A key that holds a credential is masked too, with a digest that keeps two such keys apart."""
        masked, _ = credentials.mask(self.options.without_secrets(key))
        if masked == key:
            return key
        return f"{masked}#{sha256(key.encode()).hexdigest()[:6]}"


def _longest_text(value: Any) -> int:
    if isinstance(value, str):
        return len(value.encode())
    if isinstance(value, dict):
        return max(map(_longest_text, (*value, *value.values())), default=0)
    if isinstance(value, list):
        return max(map(_longest_text, value), default=0)
    return 0
