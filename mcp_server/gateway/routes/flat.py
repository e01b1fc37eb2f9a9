"""Tools that are called by name: their listed one, or the one by which an app's page (MCP Apps) knows them."""

from collections.abc import Iterable
from dataclasses import replace

from mcp_server.audit_log import Cause
from mcp_server.errors import INVALID_PARAMS, RpcError
from mcp_server.gateway.call import Call
from mcp_server.gateway.caller import Caller
from mcp_server.gateway.inventory import Inventory
from mcp_server.gateway.listed_names import denial, tool_hint
from mcp_server.gateway.listing.entries import tool_entry
from mcp_server.gateway.routes.base import Forward, Route
from mcp_server.gateway.routes.discovery import not_loaded
from mcp_server.gateway.sources import SignedInError, SignInNeededError
from mcp_server.messages import APPS_EXTENSION, Json, object_in, safe_message
from slots.errors import ToolError
from tiers import Card, Surface, Viewer


class FlatRoute(Route):
    """A tool that is called by its listed name. This route also refuses every name that no other claims."""

    indirect = False

    def entries(self, inventory: Inventory, surface: Surface) -> Iterable[Json]:
        return map(tool_entry, surface.flat.values())

    def claims(self, call: Call) -> bool:
        return True

    async def look_for(self, call: Call) -> None:
        """Ask the sources for a name that is not known."""
        name = call.name
        try:
            await call.find_unknown_tool(name)
        except (SignInNeededError, SignedInError):
            raise
        except ToolError as error:
            raise RpcError(INVALID_PARAMS, f"Tool '{safe_message(name[:80])}' is not available. {error}") from None

    async def follow(self, call: Call) -> Forward:
        name = call.name
        surface = call.surface
        session = call.caller.session
        # A route's inner call or a replay needs no listing, so it need not load the tool first.
        needs_no_loading = call.parent or call.caller.replay_of or (session is not None and session.has_loaded(name))
        if surface.is_loaded(name) or (needs_no_loading and name in surface.permitted):
            return Forward(name, call.arguments)
        if name in surface.permitted:
            call.target, call.cause = name, Cause.NOT_LOADED
            call.note_server(surface.permitted[name])
            raise not_loaded(name, call)
        call.note_missing(name)
        denied = denial(name, call)
        if denied:
            raise RpcError(INVALID_PARAMS, f"Tool '{name[:80]}' {denied}")
        raise RpcError(INVALID_PARAMS, safe_message(f"Unknown tool '{name[:80]}'.{tool_hint(name, call)}"))


class AppToolRoute(Route):
    """The tools of a server that has an app, under the names that the app's page calls them by."""

    indirect = False

    def entries(self, inventory: Inventory, surface: Surface) -> Iterable[Json]:
        return ()

    def claims(self, call: Call) -> bool:
        return call.parent is None and _card_for(call.name, call.inventory, call.surface) is not None

    async def follow(self, call: Call) -> Forward:
        card = _card_for(call.name, call.inventory, call.surface)
        return Forward(card.name if card else call.name, call.arguments)


def hosts_apps(caller: Caller) -> bool:
    return APPS_EXTENSION in object_in(caller.channel.capabilities, "extensions")


def viewer_of(caller: Caller) -> Viewer:
    """With what this request says of its client."""
    return replace(caller.viewer, hosts_apps=True) if hosts_apps(caller) else caller.viewer


def app_only_entries(inventory: Inventory, surface: Surface, caller: Caller) -> list[Json]:
    """Listed only to a client that hosts apps, which keeps them from the model. Any other would offer them."""
    if not surface.app_only or not hosts_apps(caller):
        return []
    entries = []
    for card in surface.app_only.values():
        entry = tool_entry(card)
        if _card_for(card.original_name, inventory, surface) is card:
            entry["name"] = card.original_name
        entries.append(entry)
    return entries


def _card_for(name: str, inventory: Inventory, surface: Surface) -> Card | None:
    if name in surface.app_only:
        return surface.app_only[name]
    if name in inventory.tools or name in inventory.own_cards or name in surface.dispatchers:
        return None
    named = (surface.app_only.get(tool) or surface.permitted.get(tool) for tool in inventory.app_names.get(name, ()))
    cards = [card for card in named if card is not None and not card.guarded]
    return cards[0] if len(cards) == 1 else None
