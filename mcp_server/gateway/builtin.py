"""The built-in tools, as a source for the gateway."""

import asyncio
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from mcp_server.gateway.access import sees_every_owner
from mcp_server.gateway.sources import RunContext, Source, Tool
from mcp_server.messages import Json, answer
from slots.call import Context, Services
from slots.catalog import TIERS, declared_tools
from slots.declare import Declared
from tiers import Card, Effect, Tier

WORKERS = 8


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


@dataclass(frozen=True)
class _BuiltinTool(Tool):
    declared: Declared
    _card: Card
    services: Services
    workers: Executor

    @property
    def card(self) -> Card:
        return self._card

    def validate(self, arguments: Mapping[str, Any]) -> Json:
        return self.declared.validate(arguments, self.services.options)

    async def run(self, arguments: Json, call: RunContext) -> Json:
        return await asyncio.get_running_loop().run_in_executor(self.workers, self._run, arguments, call)

    def _run(self, arguments: Json, call: RunContext) -> Json:
        context = Context(self.services, _Reach(call), call.owner, self.card.name, call.effect is not Effect.READ)
        return answer(context.run(self.declared, arguments))


class Builtins(Source):
    """With `enabled` off its tiers stay, empty, so that presets such as `agent` still resolve."""

    def __init__(self, services: Services, enabled: bool) -> None:
        self._services = services
        self._workers = ThreadPoolExecutor(WORKERS, "ariel-tool")
        declared = declared_tools() if enabled else []
        self._tools = [_BuiltinTool(tool, tool.card(services.options), services, self._workers) for tool in declared]

    def tiers(self) -> Sequence[Tier]:
        return TIERS

    def tools(self) -> Sequence[Tool]:
        return self._tools

    async def close(self) -> None:
        self._workers.shutdown(wait=False, cancel_futures=True)
        self._services.close()
