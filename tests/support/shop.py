"""A FastMCP server as its author would write it, and ways to reach one."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager

import uvicorn
from fastmcp import FastMCP
from fastmcp.server.auth.providers.jwt import StaticTokenVerifier
from fastmcp.server.dependencies import get_access_token

TAGS = ("billing", "crm", "stock", "shipping", "reports", "admin")
TOKENS = {
    "alice-token": {"client_id": "app", "sub": "alice", "scopes": ["admin"]},
    "bob-token": {"client_id": "app", "sub": "bob", "scopes": []},
}


def verifier():
    return StaticTokenVerifier(TOKENS)


def shop(**options):
    """Ten tools for each tag, of which the even ones only read. `server.ran` has the name of each that has run."""
    server = FastMCP("shop", **options)
    server.ran = []
    for tag in TAGS:
        for number in range(10):
            add_tool(server, f"{tag}_{number}", {tag}, annotations={"readOnlyHint": number % 2 == 0})
    return server


def add_tool(server, name, tags, **options):
    @server.tool(name=name, tags=tags, description=f"Do the job of {name}.", **options)
    async def run(order_id: int, notes: list[str] | None = None) -> dict:
        server.ran.append(name)
        token = get_access_token()
        return {"tool": name, "order_id": order_id, "notes": notes, "caller": token and token.claims["sub"]}


async def names(client):
    return [tool.name for tool in await client.list_tools()]


async def value(client, name, /, **arguments):
    return json.loads((await client.call_tool(name, arguments)).content[0].text)


async def refusal(client, name, /, **arguments):
    result = await client.call_tool(name, arguments, raise_on_error=False)
    assert result.is_error, result
    return result.content[0].text


@asynccontextmanager
async def over_http(server):
    """Its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        web = uvicorn.Server(uvicorn.Config(server.http_app(), log_config=None, timeout_graceful_shutdown=1))
        serving = asyncio.create_task(web.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            web.should_exit = True
            await serving
