"""Run the tool."""

from functools import partial

from mcp_server.gateway.call import Call
from mcp_server.gateway.routes.discovery import suggest
from mcp_server.gateway.sources import RunContext
from mcp_server.messages import Json


async def run_tool(call: Call) -> None:
    def finished_anyway(result: Json) -> None:
        call.result = result

    assert call.effect is not None
    suggestions = partial(suggest, call.inventory, call.surface)
    context = RunContext(call.caller, call.owner, call.effect, call.surface, suggestions, finished_anyway)
    call.ran = True
    call.result = await call.tool.run(call.arguments, context)
