"""What a built-in tool is given, and how one call of it runs, bound to one owner."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from slots.common import credentials
from slots.declare import Declared
from slots.errors import ToolError
from slots.memory.capture.rules import RuleBook
from slots.memory.capture.spool import Spool
from slots.memory.facts.saving import schemas
from slots.options import Options
from slots.parameters import Result
from slots.store.model import EVERYWHERE, NO_PROJECT, Extent, Project
from slots.store.privacy.visibility import listed_key

if TYPE_CHECKING:
    from slots.store.database import Store
    from slots.store.space import Space, Transaction
    from tiers import Catalog

WIPE_PENDING = (
    "No read returns the text now, but the database's files still hold it: another reader is in the way, or the disk "
    "is full. Ariel keeps trying, also after a restart, and memory_diagnose says when it is done."
)
_WHY_KEPT = "They were made private or hidden, and stay so until memory_remember sets their visibility."
_HELD_EVERYWHERE = (
    "They held in every project, so this reached them all. A new text is for this project, unless everywhere=true. "
    'forget(scope="undo") brings back what went to the bin.'
)
_OWN_VERSION = "These hold everywhere, and stay as they were for other projects. This project now has its own version."
_MOST_NAMED = 50


class Reach(Protocol):
    """The little that a tool may ask of the gateway."""

    @property
    def operator(self) -> bool:
        """Whether the caller may look past their own records."""

    @property
    def remote(self) -> bool:
        """Whether the call came over the network, rather than from whoever owns the data folder."""

    def suggest(self, intent: str, limit: int) -> list[dict[str, Any]]:
        """Tools that this caller can reach, best for the intent first; all of them for an empty one."""

    def catalog(self) -> Catalog:
        """Every tool and tier, whether or not this caller can reach it."""


class Services:
    """What all calls share. Making it opens nothing."""

    def __init__(self, options: Options, clock: Callable[[], float] = time.time) -> None:
        self.options = options
        self.clock = clock
        self.rules = RuleBook(options.rules_path)
        self.spool = Spool(options, lambda: self.store, self.rules, clock)
        self.on_erasure: list[Callable[[str], None]] = [self.spool.try_to_catch_up]
        """Each is called with the owner after an erasure has committed, possibly from a worker thread."""
        self.on_asked_erasure: list[Callable[[str], None]] = []
        """The same, but not after housekeeping."""
        self._store: Store | None = None
        self._lock = threading.Lock()

    @property
    def store(self) -> Store:
        with self._lock:
            if self._store is None:
                from slots.store.database import Store  # SQLAlchemy loads at the first call, not at start

                self._store = Store(self.options, on_erasure=self.on_erasure, on_asked_erasure=self.on_asked_erasure)
            return self._store

    def close(self) -> None:
        if self._store is not None:
            self._store.close()

    def reopen(self) -> None:
        """After `close`, let the next call open the store afresh."""
        with self._lock:
            self._store = None


@dataclass
class Context:
    """One call of a built-in tool: its owner, project and caller, and the transaction that it opens at first use."""

    services: Services
    reach: Reach
    owner: str
    actor: str
    writes: bool
    project: Project = NO_PROJECT
    may_catch_up: bool = True
    """Whether a call that only reads may first save what hooks have left in the spool."""
    _unclear: Sequence[credentials.UnclearPassword] = ()
    _stack: ExitStack = field(default_factory=ExitStack)
    _transaction: Transaction | None = None

    @property
    def options(self) -> Options:
        return self.services.options

    @property
    def now(self) -> float:
        if self._transaction:
            return self._transaction.now
        return round(self.services.clock(), 3)

    @property
    def transaction(self) -> Transaction:
        """The call's transaction, which the first use starts."""
        if self._transaction is None:
            store, clock = self.services.store, self.services.clock
            opened = store.transaction(self.owner, self.actor, self.writes, clock, project=self.project)
            self._transaction = self._stack.enter_context(opened)
            self._transaction.unclear = self._unclear
        return self._transaction

    def space(self, layer: str | None) -> Space:
        """The owner's records of one layer, or of both: those of the call's project, and those that hold everywhere."""
        return self.transaction.space(layer)

    def space_to_write(self, layer: str, *, everywhere: bool) -> Space:
        if everywhere:
            return self.space(layer).within(Extent.only(EVERYWHERE))
        return self.space(layer)

    @property
    def may_act_store_wide(self) -> bool:
        return self.reach.operator or not self.reach.remote

    def require_store_wide(self, action: str) -> None:
        if not self.may_act_store_wide:
            raise ToolError(f"`{action}` affects every user, so it needs an operator's key.")

    def run(self, tool: Declared, arguments: Mapping[str, Any]) -> Result:
        """Run the tool. Its writes are committed before this returns, and undone if it raises."""
        if self.writes:
            self._unclear = credentials.unclear_passwords(dict(arguments))
            self.services.spool.catch_up(self.owner)
        elif self.may_catch_up:
            self.services.spool.try_to_catch_up(self.owner)
        with self._stack:
            result = tool.function(self, **arguments)
        result |= tool.unused(arguments)
        transaction = self._transaction
        if transaction is None:
            return result
        if transaction.masked:
            result["masked"] = "A credential in the text was replaced with [masked] before it was stored."
        if transaction.changed_everywhere and not arguments.get("everywhere"):
            ids = sorted(transaction.changed_everywhere)
            result["held_everywhere"] = {"count": len(ids), "ids": ids[:_MOST_NAMED], "note": _HELD_EVERYWHERE}
        if transaction.taken_over:
            result["own_version_of"] = {"ids": transaction.taken_over[:_MOST_NAMED], "note": _OWN_VERSION}
        store = self.services.store
        if store.upgrade_notice and self.may_act_store_wide:
            result["store_upgraded"], store.upgrade_notice = store.upgrade_notice, None
        kept = transaction.withheld.kept_secret
        if kept:
            keys = [listed_key(key, schemas(self.options)) for key in sorted(kept)[:_MOST_NAMED]]
            result["kept_private"] = {"count": len(kept), "keys": keys, "why": _WHY_KEPT}
        if not transaction.wiped:
            result["wipe_pending"] = WIPE_PENDING
            if result.get("erased") is True:
                result["erased"] = False
        return result
