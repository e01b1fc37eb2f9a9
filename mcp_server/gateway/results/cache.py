"""The results that are held for `ariel_result`: in memory, for an hour, within a size that bounds the process."""

import asyncio
import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from mcp_server.config import Config
from mcp_server.gateway.call_projects import CallProjects
from mcp_server.gateway.caller import Caller
from mcp_server.gateway.results.content import Content
from mcp_server.gateway.sources import Tool
from slots.call import Services
from slots.errors import ToolError
from tiers import Surface

LIFETIME = 3600
_SWEEP_SECONDS = 60
_BOOKKEEPING_BYTES = 1000
IN_BACKGROUND = "for the owner and project of the call, until the background process ends (ARIEL_SHARED_LINGER)"


class NotHeldError(Exception):
    """A result could not be held. The message says why, and what to do."""


@dataclass
class Origin:
    """Where a result's content came from. That decides who may read it later, and which erasures drop it."""

    tools: set[str] = field(default_factory=set)
    memory_owners: set[str | None] = field(default_factory=set)
    """Whose memories it may quote. None stands for every owner."""
    since: float = field(default_factory=time.time)
    """When the earliest of its calls began."""
    wrote: bool = False
    """A writing call made it, so it cannot be had again by repeating the call."""
    may_quote_memory: bool = False
    """A memory tool had a part in it, of this Ariel or of an upstream one."""

    def add_call(self, tool: Tool, owner: str, wrote: bool) -> None:
        self.tools.add(tool.card.name)
        self.wrote |= wrote
        self.may_quote_memory |= tool.policy.is_memory
        if tool.policy.quotes_memories:
            self.memory_owners.add(None if tool.card.restricted else owner)

    def add_held(self, other: "Origin") -> None:
        self.tools |= other.tools
        self.memory_owners |= other.memory_owners
        self.may_quote_memory |= other.may_quote_memory
        self.since = min(self.since, other.since)

    def quotes_memory_of(self, owner: str) -> bool:
        return owner in self.memory_owners or None in self.memory_owners


class Holder(NamedTuple):
    """Who may read a result. It outlives their connection."""

    project: str
    server: str | None
    """The name of a wrapped server."""
    owner: str | None
    key: str | None


@dataclass(frozen=True)
class Held:
    """A result that was too large to send whole."""

    content: Content
    origin: Origin
    limit: int
    """Tokens of one piece of it."""
    expires: float
    services: Services
    """Those of the call, whose store knows of erasures."""

    @property
    def has_expired(self) -> bool:
        return self.expires <= self.services.clock()

    @property
    def size(self) -> int:
        return self.content.memory_bytes + _BOOKKEEPING_BYTES


class ResultCache:
    """The held results of several gateways, within one size limit: each holder's, least recently read first.

    An erasure reaches it from another thread.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._results: dict[Holder, dict[str, Held]] = {}
        self._sizes: Counter[Holder] = Counter()
        self._sweep_timer: asyncio.TimerHandle | None = None

    def put(self, holder: Holder, result_id: str, held: Held, most_bytes: int) -> bool:
        """Room is taken from whoever holds the most. Another holder's latest result always stays."""
        with self.lock:
            kept = (next(reversed(own.values())).size for other, own in self._results.items() if other != holder)
            if held.size + sum(kept) > most_bytes:
                return False
            self._results.setdefault(holder, {})[result_id] = held
            self._sizes[holder] += held.size
            while self._sizes.total() > most_bytes:
                can_give = (other for other, own in self._results.items() if len(own) > 1)
                largest = max(can_give, key=self._sizes.__getitem__)
                self._remove(largest, next(iter(self._results[largest])))
            self._sweep_later()
            return True

    def get(self, holder: Holder, result_id: str) -> Held | None:
        with self.lock:
            own = self._results.get(holder, {})
            held = own.pop(result_id, None)
            if held:
                own[result_id] = held
            return held

    def drop(self, unwanted: Callable[[Held], bool]) -> None:
        with self.lock:
            for holder, own in list(self._results.items()):
                for result_id, held in list(own.items()):
                    if unwanted(held):
                        self._remove(holder, result_id)

    def clear(self) -> None:
        if self._sweep_timer:
            self._sweep_timer.cancel()
        self._sweep_timer = None
        self.drop(lambda held: True)

    def _sweep_later(self) -> None:
        if self._sweep_timer is None:
            self._sweep_timer = asyncio.get_running_loop().call_later(_SWEEP_SECONDS, self._sweep)

    def _sweep(self) -> None:
        self._sweep_timer = None
        self.drop(lambda held: held.has_expired)
        if self._results:
            self._sweep_later()

    def _remove(self, holder: Holder, result_id: str) -> None:
        self._sizes[holder] -= self._results[holder].pop(result_id).size
        if not self._results[holder]:
            del self._results[holder], self._sizes[holder]


class HeldResults:
    """One gateway's use of the cache. What it holds stays for the next gateway of the same owner and project."""

    def __init__(self, services: Services, cache: ResultCache, config: Config, projects: CallProjects) -> None:
        self._services, self._cache, self._config, self._projects = services, cache, config, projects
        self._erased_at: dict[str, float] = {}

    @contextmanager
    def holding(self) -> Iterator[None]:
        self._services.on_erasure.append(self._drop_memories)
        try:
            yield
        finally:
            self._services.on_erasure.remove(self._drop_memories)

    async def hold(self, content: Content, origin: Origin, caller: Caller, limit: int, most_bytes: int) -> str:
        """The new id. Raises NotHeldError."""
        result_id, holder = secrets.token_hex(8), await self._holder(caller)
        held = Held(content, origin, limit, self._services.clock() + LIFETIME, self._services)
        with self._cache.lock:
            if any(at >= origin.since and origin.quotes_memory_of(owner) for owner, at in self._erased_at.items()):
                raise NotHeldError("a memory was erased during the call. Make the call again")
            if not self._cache.put(holder, result_id, held, most_bytes):
                raise NotHeldError("there is no room for it. Ask for less, or raise ARIEL_RESULT_CACHE_BYTES")
        return result_id

    async def find(self, result_id: str, caller: Caller, surface: Surface) -> Held:
        """Another caller's id, and one whose tool is no longer permitted, fail exactly as a missing one does."""
        missing = ToolError(
            f"No result is held under this id. One is kept for an hour at most, {self._where()}. Make the call again."
        )
        held = await self._get(await self._holder(caller), result_id.strip())
        if held is None or held.has_expired or not held.origin.tools <= surface.permitted.keys():
            raise missing
        if len(held.origin.memory_owners) > 0 and await asyncio.to_thread(_was_erased_elsewhere, held):
            self._cache.drop(lambda other: other is held)
            raise missing
        return held

    async def _get(self, holder: Holder, result_id: str) -> Held | None:
        return self._cache.get(holder, result_id)

    def _where(self) -> str:
        """Where a result is kept, which may be why one is missing."""
        settings = self._config.settings
        if settings.transport == "http":
            return "for the key that made the call, by the process that answered it"
        if settings.shared:
            return IN_BACKGROUND
        return in_this_process("--shared")

    async def _holder(self, caller: Caller) -> Holder:
        project = await self._projects.find(caller)
        return Holder(project.id, None, caller.viewer.owner, caller.key)

    def _drop_memories(self, owner: str) -> None:
        with self._cache.lock:
            self._erased_at[owner] = time.time()
            self._cache.drop(lambda held: held.origin.quotes_memory_of(owner))


def in_this_process(sharing_flag: str) -> str:
    return (
        "and only in the process that gave it. A client that starts a process for each call "
        f"needs `{sharing_flag}` on Ariel's command line"
    )


def _was_erased_elsewhere(held: Held) -> bool:
    """Only the store knows of an erasure by another process or replica."""
    return any(held.services.store.last_erasure(owner) >= held.origin.since for owner in held.origin.memory_owners)
