"""The built-in tools, as a source for the gateway."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import anyio

from mcp_server.config import Config
from mcp_server.gateway.caller import Caller, sees_every_owner
from mcp_server.gateway.scheduler import FairScheduler
from mcp_server.gateway.sources import RunContext, Snapshot, Source, Tool, ToolPolicy
from mcp_server.messages import Json, answer, failure
from slots.call import Context, Services
from slots.catalog import PRESETS, PRESETS_WITHOUT_MEMORY, TIERS, declared_tools
from slots.declare import Declared
from tiers import PRIMITIVES, Card, Catalog, Effect, Tier

WORKERS = 8
"""Threads for reads, and as many again for writes, which may all be waiting for a lock."""
WORKERS_PER_BUSY_OWNER = 2
_POLICY = ToolPolicy(takes_synonyms=True, quotes_memories=True, is_memory=True)


@dataclass(frozen=True)
class _Reach:
    call: RunContext

    @property
    def operator(self) -> bool:
        return sees_every_owner(self.call.caller, self.call.surface)

    @property
    def remote(self) -> bool:
        return self.call.caller.remote

    def suggest(self, intent: str, limit: int) -> list[Json]:
        return self.call.suggest(intent, limit)

    def catalog(self) -> Catalog:
        return self.call.surface.catalog


@dataclass(frozen=True)
class _BuiltinTool(Tool):
    declared: Declared
    _card: Card
    services: Services
    scheduler: Callable[[bool], FairScheduler]

    @property
    def card(self) -> Card:
        return self._card

    @property
    def policy(self) -> ToolPolicy:
        return _POLICY

    def validate(self, arguments: Mapping[str, Any]) -> Json:
        return self.declared.validate(arguments, self.services.options)

    async def run(self, arguments: Json, call: RunContext) -> Json:
        writes = call.effect is not Effect.READ
        # By the caller's own owner, so that naming other owners in the arguments gains no workers.
        owner = call.caller.viewer.owner or call.owner
        job = await self.scheduler(writes).start(owner, partial(self._run, arguments, call))
        try:
            return await asyncio.shield(job)
        except asyncio.CancelledError:
            if writes:
                call.finished_anyway(await _outcome_of(job))
            raise

    def _run(self, arguments: Json, call: RunContext) -> Json:
        writes = call.effect is not Effect.READ
        context = Context(self.services, _Reach(call), call.owner, self.card.name, writes, call.find_project())
        context.may_catch_up = not call.surface.read_only
        return answer(context.run(self.declared, arguments))


async def _outcome_of(job: asyncio.Future[Json]) -> Json:
    """A write that has started goes on to commit or fail, however often its call is cancelled."""
    with anyio.CancelScope(shield=True):
        while not job.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([job])
    error = job.exception()
    if error is not None:
        return failure(str(error))
    return job.result()


class Builtins(Source):
    """The built-in tools. With `enabled` off there are none, and their tiers' names are free."""

    def __init__(self, services: Services, enabled: bool) -> None:
        self._schedulers: dict[bool, FairScheduler] = {}
        declared = declared_tools() if enabled else []
        self.tools = [_BuiltinTool(tool, tool.card(services.options), services, self._scheduler) for tool in declared]
        self._snapshot = Snapshot(TIERS if enabled else [Tier(PRIMITIVES)], self.tools)

    def snapshot(self, caller: Caller) -> Snapshot:
        return self._snapshot

    def presets(self) -> Mapping[str, str]:
        return PRESETS if self.tools else PRESETS_WITHOUT_MEMORY

    def why_left_out(self, name: str, config: Config) -> str | None:
        if self.tools or all(tool.card(config.options).name != name for tool in declared_tools()):
            return None
        return f"{name} is a built-in tool, and {config.source_of('memory')} leaves those out. Remove that setting."

    def stop_workers(self) -> None:
        """Several gateways may serve this source, so none of them stops it. A later call starts new workers."""
        for scheduler in self._schedulers.values():
            scheduler.close()
        self._schedulers.clear()

    def _scheduler(self, writes: bool) -> FairScheduler:
        if writes not in self._schedulers:
            name = "ariel-write" if writes else "ariel-read"
            self._schedulers[writes] = FairScheduler(WORKERS, WORKERS_PER_BUSY_OWNER, name)
        return self._schedulers[writes]
