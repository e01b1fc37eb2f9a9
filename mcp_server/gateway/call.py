"""One call on its way along the call path. Routes and steps read it and fill it in."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from mcp_server.audit_log import Cause, new_call_id
from mcp_server.audit_log.exchange import Setup
from mcp_server.config import Config
from mcp_server.gateway.call_projects import CallProjects
from mcp_server.gateway.caller import DEFAULT_OWNER, Caller
from mcp_server.gateway.client_channel import Confirmations
from mcp_server.gateway.inventory import Inventory
from mcp_server.gateway.results.cache import HeldResults, Origin
from mcp_server.gateway.schema.repair import UnknownName
from mcp_server.gateway.sources import SignInNeededError, Source, Tool
from mcp_server.masking.watch import SecretWatch
from mcp_server.messages import Json
from slots.errors import ToolError
from tiers import Card, Effect, Surface, Tier

if TYPE_CHECKING:
    from mcp_server.tracing.spans import CallSpan


class Host(Protocol):
    """What routes and steps may ask of the gateway."""

    config: Config
    sources: Sequence[Source]
    projects: CallProjects
    results: HeldResults
    confirmations: Confirmations
    secrets: SecretWatch | None

    def inventory_for(self, caller: Caller) -> Inventory: ...

    def surface(self, caller: Caller) -> Surface: ...

    def surface_in(self, inventory: Inventory, caller: Caller) -> Surface: ...

    async def wait_for_catalogs_of(self, caller: Caller) -> None: ...

    async def enter(self, call: "Call") -> Json: ...


@dataclass(eq=False)
class Call:
    """One call: what was asked, and what its route and the steps have found so far."""

    host: Host
    name: str
    """The name that was called: a tool's, or that of the route to it."""
    arguments: Json
    caller: Caller
    parent: "Call | None" = None
    """The call whose route made this one."""
    reads_only: bool = False
    """The route that it took refuses writing."""
    whole: bool = False
    """Its result is never replaced by a preview."""
    origin: Origin = field(default_factory=Origin)
    """What its result was made from. Inner calls add to their parent's."""

    id: str = field(default_factory=new_call_id)
    """Names it in the audit log."""
    span: "CallSpan | None" = None
    inventory: Inventory = field(init=False)
    surface: Surface = field(init=False)
    owner: str = field(init=False)
    started: float = field(default_factory=time.perf_counter)
    target: str | None = None
    """The known tool that it has reached so far."""
    denied: str | None = None
    """The known tool that it asked for, and that its surface lacks."""
    server: str | None = None
    """The configured server that has that tool."""
    indirect: bool = False
    """It came through a dispatcher, a calling tool or a script, so the model may not have seen the tool's schema."""
    card: Card | None = None
    """The card whose signature goes with an argument error."""
    tool: Tool = field(init=False)
    """Set once exposure has been checked."""
    sent: Json | None = None
    """The tool's arguments as they came. Set with `tool`."""
    setup: Setup | None = None
    """Set with `tool`, if that is recorded."""
    repaired: Json | None = None
    repaired_names: Sequence[str] = ()
    """The declared parameters in which the repair changed something."""
    omitted_nulls: Sequence[str] = ()
    unknown_names: Sequence[UnknownName] = ()
    """Arguments of an indirect call that the schema does not declare."""
    unchecked: bool = False
    """The caller asked to skip the check of the arguments, and the tool allows that."""
    warning: str | None = None
    """The notes that the gateway added to the tool's own result."""
    result_before_notes: Json | None = None
    effect: Effect | None = None
    """Set once the effect has been checked."""
    ran: bool = False
    """It passed every check, and its tool was started."""
    result: Json | None = None
    produced_bytes: int | None = None
    """The size of the text that a preview stands for."""
    rejection: Json | None = None
    """The JSON-RPC error that it ended in."""
    cause: Cause | None = None
    """Why it failed, if it did."""
    sign_in: SignInNeededError | None = None
    """What it, or an inner call, needs of the person."""
    has_inner_writes: bool = False
    """An inner call may have changed something."""

    def __post_init__(self) -> None:
        self.owner = self.caller.viewer.owner or DEFAULT_OWNER
        self.resolve_surface()

    @property
    def via(self) -> str | None:
        """The listed name through which the tool was reached; None for a flat call."""
        if self.parent is not None:
            return self.parent.name
        if self.indirect and self.target != self.name:
            return self.name
        return None

    @property
    def rejected(self) -> bool:
        return self.rejection is not None

    def note_server(self, card: Card) -> None:
        tier = self.surface.catalog.tiers.get(card.slot)
        self.server = tier.server if tier and tier.server else None

    def note_missing(self, name: str, within: Tier | None = None) -> None:
        """The surface lacks this tool. A name is kept only if the catalog knows it, since it may be any text."""
        catalog = self.surface.catalog
        self.cause = Cause.DENIED
        cards = [catalog.cards[member] for member in catalog.members(within.name)] if within else []
        card = next((card for card in cards if name in (card.short_name, card.original_name)), catalog.cards.get(name))
        if card:
            self.denied = card.name
            self.note_server(card)
            return
        for tier in [within] if within else catalog.tiers.values():
            for spelling in (f"{tier.name}_{name}", name):
                if spelling in tier.denied:
                    self.denied, self.server = spelling, tier.server
                    return
        self.cause = Cause.UNKNOWN_TOOL

    def resolve_surface(self) -> None:
        """Needed again after any wait for a server, which may have changed the catalog."""
        self.inventory = self.host.inventory_for(self.caller)
        self.surface = self.host.surface_in(self.inventory, self.caller)

    def inner(self, name: str, arguments: Json, *, reads_only: bool = False) -> "Call":
        """A call by the same caller, for a route to give to `host.enter`."""
        reads_only |= self.reads_only
        return Call(self.host, name, arguments, self.caller, self, reads_only, whole=True, origin=self.origin)

    def report_to_parent(self) -> None:
        """For a call that has ended."""
        if self.parent is None:
            return
        self.parent.sign_in = self.parent.sign_in or self.sign_in
        was_turned_away = self.sign_in is not None and not self.sign_in.is_guess
        if self.ran and self.effect is not Effect.READ and not was_turned_away:
            self.parent.has_inner_writes = True

    def own_result(self) -> Json:
        """The result without the gateway's warning."""
        assert self.result is not None
        return self.result if self.result_before_notes is None else self.result_before_notes

    async def wait_for_catalogs(self) -> None:
        await self.host.wait_for_catalogs_of(self.caller)
        self.resolve_surface()

    async def wait_for_tier(self, tier: str) -> None:
        await self._ask_sources(lambda source: source.wait_for_tier(tier, self.caller))

    async def find_unknown_tool(self, name: str, tier: str | None = None) -> None:
        if name not in self.inventory.tools:
            await self._ask_sources(lambda source: source.find_unknown_tool(name, tier, self.surface, self.caller))

    async def _ask_sources(self, ask: Callable[[Source], Awaitable[None]]) -> None:
        try:
            for source in self.host.sources:
                await ask(source)
        except ToolError:
            self.cause = Cause.UNAVAILABLE
            raise
        if self.inventory is not self.host.inventory_for(self.caller):
            self.resolve_surface()
