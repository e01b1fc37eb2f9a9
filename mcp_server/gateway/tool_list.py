"""A surface as `tools/list` shows it to a model: each route's part, in order."""

from mcp_server.gateway.call_path import FLAT, ROUTES
from mcp_server.gateway.inventory import Inventory
from mcp_server.messages import Json
from tiers import Surface


def tool_list(inventory: Inventory, surface: Surface) -> list[Json]:
    return [entry for route in (FLAT, *ROUTES) for entry in route.entries(inventory, surface)]
