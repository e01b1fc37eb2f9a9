"""The tool that stands for a server's own until the caller has signed in, so that there is something to call."""

from typing import NoReturn, Protocol

from mcp_server.config.entry import Entry
from mcp_server.gateway.caller import Caller
from mcp_server.gateway.sources import RunContext, ToolPolicy
from mcp_server.messages import Json
from mcp_server.upstream.entries import ServedEntry
from mcp_server.upstream.tool import ToolServer, UpstreamTool, card_for

SIGN_IN_TOOL = "sign_in"


class SignInServer(ToolServer, Protocol):
    async def confirm_sign_in(self, caller: Caller) -> NoReturn: ...


class SignInTool(UpstreamTool):
    """None of the entry's rules for tools applies to it but `restricted`."""

    def __init__(self, served: ServedEntry, server: SignInServer) -> None:
        about = f"Get the link with which the person signs in to '{served.name}'. Its tools are listed after that."
        definition = {
            "name": SIGN_IN_TOOL,
            "description": f"{about} {served.entry.description}".strip(),
            "inputSchema": {"type": "object", "properties": {}},
            "annotations": {"readOnlyHint": True},
        }
        plain = Entry(restricted=served.entry.restricted)
        card = card_for(definition, plain, sign_in_tool_of(served), served.tier, served.prefix)
        super().__init__(card, ToolPolicy(), definition, [], server)
        self._confirm = server.confirm_sign_in

    async def run(self, arguments: Json, call: RunContext) -> Json:
        await self._confirm(call.caller)


def sign_in_tool_of(served: ServedEntry) -> str:
    """Servers that have no prefix must not clash over it."""
    return (served.prefix or f"{served.tier}_") + SIGN_IN_TOOL
