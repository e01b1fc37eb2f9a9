"""The spool: what hooks have yet to save, as one private file for each event, so that it outlasts a lock or a stop."""

from __future__ import annotations

import json
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter, ValidationError

from slots.common.atomic_write import PARTIAL, write_private
from slots.errors import StoreError, ToolError
from slots.memory.capture import auto_save
from slots.memory.capture.rules import RuleBook
from slots.memory.capture.secrecy import Keep
from slots.memory.context.sources import HOOK_SOURCE
from slots.options import Options
from slots.store.model import Project

if TYPE_CHECKING:
    from slots.store.database import Store
    from slots.store.space import Space

logger = logging.getLogger(__name__)
_SUFFIX = ".v1.json"
"""It holds the format's version. A file of another version is left for the Ariel that wrote it."""
_ABANDONED_SECONDS = 60
_PATIENCE_SECONDS = 1


@dataclass(frozen=True)
class Retraction:
    """A turn that the person has asked afterwards not to store."""

    start: float
    """By the store's clock."""
    session_keys: list[str]


@dataclass(frozen=True)
class Entry:
    """What one event is to save. Its texts are screened, masked and bounded."""

    id: str
    time: float
    """The system's."""
    project: Project
    text: str
    event: str = ""
    """One of `MESSAGE_EVENTS`, if the text is a message."""
    sender: str = ""
    requests: list[str] = field(default_factory=list)
    session: str = ""
    """The key of the session whose summary the text is, if it is one."""
    known_since: float | None = None
    """For a model's text: when its session started. It may repeat whatever was erased or made secret since."""
    retraction: Retraction | None = None
    keep: Keep = Keep.ALL
    outdates: list[str] = field(default_factory=list)
    """For a model's text: the keys of its session's summaries, which are outdated unless it becomes one."""

    @property
    def message(self) -> auto_save.Message:
        """Any word of a prompt may be a password, so a hook logs none."""
        keep = Keep.ASKED if self.keep is Keep.ALL else self.keep
        return auto_save.Message(self.event, self.text, self.sender, self.requests, keep=keep)

    @property
    def is_summary(self) -> bool:
        return bool(self.session) and self.keep is Keep.ALL


class Spool:
    """The entries that wait for one store. Any process saves them, in order, and each of them once."""

    def __init__(
        self, options: Options, store: Callable[[], Store], rules: RuleBook, clock: Callable[[], float]
    ) -> None:
        self.folder = options.data_dir / "spool"
        self._database = options.database_url or ""
        self._store, self._rules, self._clock = store, rules, clock
        self._attempts: dict[str, threading.Thread] = {}
        self._lock = threading.Lock()

    def add(self, owner: str, entry: Entry) -> Path:
        path = self.folder / f"{self._prefix(owner)}{entry.time:017.6f}-{entry.id}{_SUFFIX}"
        write_private(path, json.dumps(asdict(entry), ensure_ascii=False))
        return path

    def drain(self, owner: str) -> list[str]:
        """Save an owner's entries, and say why any was refused. Raises StoreError, and then the rest stay."""
        problems = []
        for path in self._waiting(owner):
            try:
                self._save(owner, path)
            except FileNotFoundError:  # another process has saved it
                continue
            except StoreError:
                raise
            except ValidationError:
                problems.append(f"What a hook left in {path} was damaged, and is not saved.")
            except ToolError as error:
                problems.append(f"What a hook was to save is not saved. {error}")
            path.unlink(missing_ok=True)
        return problems

    def catch_up(self, owner: str) -> None:
        """As `drain`, for a caller that has nobody to tell."""
        for problem in self.drain(owner):
            logger.warning("%s", problem)

    def try_to_catch_up(self, owner: str) -> None:
        """For a caller that must not wait for the store's lock. The attempt goes on without it."""
        if not self._waiting(owner):
            return
        with self._lock:
            self._attempts = {whose: thread for whose, thread in self._attempts.items() if thread.is_alive()}
            if owner not in self._attempts:
                self._attempts[owner] = threading.Thread(target=self._attempt, args=[owner], daemon=True)
                self._attempts[owner].start()
            attempt = self._attempts[owner]
        attempt.join(_PATIENCE_SECONDS)

    def _attempt(self, owner: str) -> None:
        try:
            self.catch_up(owner)
        except (StoreError, OSError) as error:
            logger.warning("What hooks have left in %s is not saved yet. %s", self.folder, error)

    def _save(self, owner: str, path: Path) -> None:
        from slots.store import hook_notes  # SQLAlchemy loads at the first call, not at start
        from slots.store.privacy.lately_erased import KEPT_SECONDS

        entry = _reader().validate_json(path.read_bytes())
        with self._store().transaction(owner, HOOK_SOURCE, True, self._clock, project=entry.project) as transaction:
            if not path.exists() or not hook_notes.claim(transaction, entry.id):
                return
            if turn := entry.retraction:
                auto_save.retract_summaries(transaction.space("user"), turn.start, turn.session_keys)
                return
            if entry.known_since is not None and hook_notes.has_secret_since(transaction, entry.known_since):
                auto_save.mark_went_on(transaction.space("user"), entry.outdates)
                return
            erased = hook_notes.last_erasure(transaction)
            if entry.time <= erased < time.time() - KEPT_SECONDS:
                raise ToolError("It is from before an erasure, and too old to be checked against that.")
            self._store_entry(transaction.space("user"), entry, is_overtaken=entry.time <= erased)

    def _store_entry(self, space: Space, entry: Entry, *, is_overtaken: bool) -> None:
        """A person may ask anew to remember what was erased, but a request from before the erasure is void."""
        requests = [text for text in entry.requests if not (is_overtaken and space.withheld.repeats_erased(text))]
        if entry.event:
            auto_save.capture_message(space, self._rules, replace(entry.message, requests=requests))
        is_stored = entry.is_summary and auto_save.save_summary(space, entry.session, entry.text)
        if not is_stored:
            auto_save.mark_went_on(space, entry.outdates)

    def _waiting(self, owner: str) -> list[Path]:
        try:
            names = sorted(path.name for path in self.folder.iterdir())
        except OSError:
            return []
        for name in names:
            if name.startswith(PARTIAL):
                _remove_if_abandoned(self.folder / name)
        prefix = self._prefix(owner)
        return [self.folder / name for name in names if name.startswith(prefix) and name.endswith(_SUFFIX)]

    def _prefix(self, owner: str) -> str:
        return sha256(f"{self._database}\n{owner}".encode(errors="replace")).hexdigest()[:24] + "-"


@cache
def _reader() -> TypeAdapter[Entry]:
    return TypeAdapter(Entry)


def _remove_if_abandoned(partial: Path) -> None:
    """A hook was killed as it wrote this, and no erasure would reach it."""
    with suppress(OSError):
        if partial.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
            partial.unlink()
