"""The gateway: what a caller sees, and the one path that every call takes."""

import logging
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from mcp_server.config import Config
from mcp_server.errors import INVALID_PARAMS, ConfigError, RpcError
from mcp_server.gateway import schemas
from mcp_server.gateway.audit import UNKNOWN_TOOL, AuditLog, CallRecord
from mcp_server.gateway.calls import DEFAULT_OWNER, Call, Caller, Forward, Servers, Source
from mcp_server.gateway.inventory import Inventory
from mcp_server.gateway.listing import listed_tools
from mcp_server.gateway.routes.discovery import CALL
from mcp_server.gateway.routes.dispatcher import Dispatch, UnknownActionError, unpack
from mcp_server.messages import Json, answer, compact, failure, safe_message
from mcp_server.settings import check_owner
from slots.call import Services
from slots.errors import ArgumentError, ToolError
from tiers import Binding, Card, Effect, Loaded, Surface, Viewer, nearest

logger = logging.getLogger(__name__)
_NOTHING_LOADED = Loaded()


@dataclass
class _Trace:
    """What is known of a call so far, for its audit record and its error message."""

    owner: str
    tool: str = UNKNOWN_TOOL
    route: str = "flat"
    outcome: str = "cancelled"
    card: Card | None = None


class Gateway:
    def __init__(self, config: Config, services: Services, sources: Sequence[Source]) -> None:
        self.config, self.services, self.sources = config, services, sources
        self.inventory = Inventory(config, sources)
        self._servers = [source for source in sources if isinstance(source, Servers)]
        self.local_caller = Caller(Viewer(owner=config.settings.user_id))
        """Whoever started the process: the client on stdio, or the operator at the command line."""
        self.busy = 0
        """Calls under way."""
        self.on_call: list[Callable[[CallRecord], None]] = []
        self.on_catalog_change: list[Callable[[], None]] = []

    @property
    def warnings(self) -> list[str]:
        return [*self.config.warnings, *self.inventory.warnings]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        settings = self.config.settings
        async with AsyncExitStack() as stack:
            if settings.audit:
                audit = AuditLog(settings.data_dir, settings.audit_max_bytes)
                stack.callback(audit.close)
                self.on_call.append(audit.record)
            for source in self.sources:
                await stack.enter_async_context(source.running(self._rebuild_inventory))
            yield

    async def wait_for_catalogs(self) -> None:
        for source in self.sources:
            await source.wait_for_catalogs()

    def surface(self, caller: Caller) -> Surface:
        return self.inventory.surface(caller.viewer, caller.session.loaded if caller.session else _NOTHING_LOADED)

    def listing(self, surface: Surface) -> list[Json]:
        """Exactly what `tools/list` gives for a surface."""
        return listed_tools(surface) + (self.inventory.discovery.entries(surface) if surface.discovery else [])

    async def list_tools(self, caller: Caller) -> list[Json]:
        await self.wait_for_catalogs()
        return self.listing(self.surface(caller))

    async def call(self, name: str, arguments: Json, caller: Caller) -> Json:
        """Resolve the name, check exposure and effect, repair and validate, bind the owner, run, audit."""
        started, trace, result = time.perf_counter(), _Trace(caller.viewer.owner or DEFAULT_OWNER), {}
        self.busy += 1
        try:
            result = await self._answer(name, arguments, caller, trace)
            trace.outcome = "error" if result.get("isError") else "ok"
            return result
        except RpcError:
            trace.outcome = "rejected"
            raise
        finally:
            self.busy -= 1
            if self.on_call:
                elapsed = round((time.perf_counter() - started) * 1000, 3)
                record = CallRecord(
                    round(time.time(), 3), trace.owner, trace.tool, trace.route, trace.outcome, elapsed, _size(result)
                )
                for observe in self.on_call:
                    observe(record)

    async def _answer(self, name: str, arguments: Json, caller: Caller, trace: _Trace) -> Json:
        try:
            await self._wait_for_servers(name, arguments, caller, trace)
            try:
                inventory, surface = self.inventory, self.surface(caller)
                target = await self._route(name, arguments, surface, caller, trace)
            except UnknownActionError as unknown:
                await self._seek(unknown.action, surface.dispatchers[name].tier.name, surface)
                inventory, surface = self.inventory, self.surface(caller)
                target = await self._route(name, arguments, surface, caller, trace)
            if not isinstance(target, Forward):
                return answer(target)
            trace.tool, trace.card = target.card.name, target.card
            trace.route = name if name != target.card.name else trace.route
            return await self._run(target, inventory, surface, caller, trace)
        except ArgumentError as error:
            return failure(f"{error}{_usage(trace.card)}")
        except ToolError as error:
            return failure(str(error))
        except RpcError:
            raise
        except Exception:
            logger.exception("%s failed", trace.tool)
            return failure(f"Internal error in {trace.tool}. The server's log has the details.")

    async def _wait_for_servers(self, name: str, arguments: Json, caller: Caller, trace: _Trace) -> None:
        """A call waits only for the servers that it may concern, and a call to a known tool for none."""
        if not self._servers:
            return
        surface, discovery = self.surface(caller), self.inventory.discovery
        if dispatcher := surface.dispatchers.get(name):
            trace.tool = name
            if (
                dispatcher.tier.patterns
                and dispatcher.tier.pending
                and not dispatcher.find(str(arguments.get("action")))
            ):
                await self.wait_for_catalogs()
            await self._prepare(dispatcher.tier.name)
        elif surface.discovery and name in discovery.cards:
            trace.tool = name
            if discovery.cards[name].short_name == CALL:
                await self._seek(str(arguments.get("tool")), None, surface)
                return
            await self.wait_for_catalogs()
            if (family := arguments.get("family")) in surface.families:
                await self._prepare(str(family))
        else:
            try:
                await self._seek(name, None, surface)
            except ToolError as error:
                raise RpcError(INVALID_PARAMS, f"Tool '{safe_message(name[:80])}' is not available. {error}") from None

    async def _prepare(self, tier: str) -> None:
        for servers in self._servers:
            await servers.wait_for_tier(tier)

    async def _seek(self, name: str, tier: str | None, surface: Surface) -> None:
        if name not in self.inventory.tools:
            for servers in self._servers:
                await servers.find_unknown_tool(name, tier, surface)

    async def _route(
        self, name: str, arguments: Json, surface: Surface, caller: Caller, trace: _Trace
    ) -> Json | Forward:
        discovery = self.inventory.discovery
        if dispatcher := surface.dispatchers.get(name):
            trace.tool = name
            return Dispatch(dispatcher, surface).route(*unpack(arguments, "action", self.config.settings.max_depth))
        if surface.is_loaded(name):
            return Forward(surface.permitted[name], arguments)
        if surface.discovery and name in discovery.cards:
            trace.tool, trace.card = name, discovery.cards[name]
            return await discovery.route(name, arguments, surface, caller)
        if name in surface.permitted:
            trace.tool = name
            raise discovery.not_loaded(name, surface)
        hint = nearest(name, [*surface.flat, *surface.dispatchers])
        raise RpcError(INVALID_PARAMS, safe_message(f"Unknown tool '{name[:80]}'.{hint}"))

    async def _run(
        self, target: Forward, inventory: Inventory, surface: Surface, caller: Caller, trace: _Trace
    ) -> Json:
        tool = inventory.tools[target.card.name]
        card, arguments = tool.card, dict(target.arguments)
        named_owner = arguments.pop(card.owner_arg, None) if card.owner_arg else None
        trace.owner = _owner(card, caller.viewer.owner, named_owner)
        arguments = tool.validate(schemas.repaired(arguments, card.schema, self.config.settings.max_depth))
        effect = card.effect_of(arguments)
        if effect is not Effect.READ and (surface.read_only or target.reads_only):
            raise ToolError(_refusal_to_write(card, arguments, surface))
        suggest = partial(inventory.discovery.suggest, surface)
        return await tool.run(arguments, Call(caller, trace.owner, effect, surface, suggest))

    def _rebuild_inventory(self) -> None:
        known = set(self.inventory.warnings)
        try:
            self.inventory = Inventory(self.config, self.sources)
        except ConfigError as error:
            logger.error("The catalog stays as it was: %s", error)
            return
        for warning in self.inventory.warnings:
            if warning not in known:
                logger.warning("%s", warning)
        for listener in self.on_catalog_change:
            listener()


def _owner(card: Card, bound: str | None, named: object) -> str:
    may_name = card.binding is Binding.TARGET or (card.binding is Binding.OFFERED and bound is None)
    if not may_name or named is None or named == "":
        return bound or DEFAULT_OWNER
    if not isinstance(named, str):
        raise ArgumentError(f"`{card.owner_arg}` should be a valid string.")
    try:
        return check_owner(named)
    except ValueError as error:
        raise ArgumentError(f"For `{card.owner_arg}`, {error}.") from None


def _usage(card: Card | None) -> str:
    return "" if card is None else f"\nSignature: {card.name}({schemas.signature(card.schema)})\n{card.notes}".rstrip()


def _refusal_to_write(card: Card, arguments: Json, surface: Surface) -> str:
    what = f"{card.name} with {card.selector} '{card.action_of(arguments)}' writes"
    reading = ", ".join(card.reading_only().actions)
    if surface.read_only:
        return f"{what}, and this server is read-only. Its reading actions: {reading}."
    writers = " or ".join(f"`{holder.name}`" for holder in surface.holders(card.name) if not holder.reads_only)
    return f"{what}, and this dispatcher only reads. Call it through {writers}. Its reading actions: {reading}."


def _size(result: Json) -> int:
    """Bytes of content. The usual result, one text block, is measured without encoding it as JSON again."""
    match result:
        case {"content": [{"text": str(text)}]} if "structuredContent" not in result:
            return len(text.encode(errors="replace"))
    return len(compact(result).encode(errors="replace")) if result else 0
