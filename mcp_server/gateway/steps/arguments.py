"""Repair and validate the arguments."""

from mcp_server.gateway import schemas
from mcp_server.gateway.call import Call


async def repair_arguments(call: Call) -> None:
    call.arguments = schemas.repaired(call.arguments, call.tool.card.schema, call.host.config.settings.max_depth)


async def validate_arguments(call: Call) -> None:
    call.arguments = call.tool.validate(call.arguments)
