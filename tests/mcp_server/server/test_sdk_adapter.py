"""The contract with fastmcp and the SDK: each private name that the adapter uses exists, and still does its job."""

import ast
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import httpx2
import pytest
from fastmcp import Client as FastMCPClient
from fastmcp import FastMCP
from mcp import Client
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.request_state import RequestStateSecurity
from mcp_types import ElicitResult, RequestParams

from mcp_server.server import sdk_adapter
from tests.support.wire import LEGACY, MODERN

pytestmark = pytest.mark.anyio
ADAPTER = Path(sdk_adapter.__file__)
COVERED = {
    "_mcp_server",
    "_connection",
    "_request_outbound",
    "_admit_session",
    "_create_event_data",
    "_server_instances",
    "_session_owners",
    "_lifespan_manager",
    "_srctx",
    "_requested_version",
    "_current_transport",
}
"""The private names that the tests below exercise."""
HEADERS = {"Accept": "application/json, text/event-stream"}
HELLO = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def nodes_of(path):
    return ast.walk(ast.parse(path.read_text(encoding="utf-8")))


def test_every_private_name_in_the_adapter_has_a_contract():
    used = {node.attr for node in nodes_of(ADAPTER) if isinstance(node, ast.Attribute)}
    assert {name for name in used if name.startswith("_") and not name.endswith("__")} == COVERED


def test_no_other_file_uses_those_names_or_a_private_module():
    strays = []
    for path in set(ADAPTER.parents[1].rglob("*.py")) - {ADAPTER}:
        for node in nodes_of(path):
            match node:
                case ast.Attribute(value=ast.Name(id="self"), attr="_connection"):
                    pass  # a usual name for a field of our own
                case ast.Attribute(attr=name) | ast.FunctionDef(name=name) if name in COVERED:
                    strays.append(f"{path.name}: {name}")
                case ast.ImportFrom(module=str(module)) if module.split(".")[0] in ("mcp", "mcp_types", "fastmcp"):
                    names = [f"{module}.{alias.name}" for alias in node.names]
                    strays += [f"{path.name}: {name}" for name in names if "._" in name]
    assert strays == []


@pytest.fixture
def hosted():
    """A protocol server, and what its host's lifespan has seen."""
    events = []

    @asynccontextmanager
    async def lifespan(_):
        events.append("started")
        yield

    host, protocol = sdk_adapter.host_server("contract", "1", lifespan)
    yield protocol, events
    del host  # the protocol server holds it only weakly


@asynccontextmanager
async def over_http(manager):
    async def app(scope, receive, send):
        scope["user"] = AuthenticatedUser(AccessToken(token="t", client_id="alice", scopes=[]))
        await manager.handle_request(scope, receive, send)

    transport = httpx2.ASGITransport(app)
    async with manager.run(), httpx2.AsyncClient(transport=transport, base_url="http://localhost") as client:

        async def post(method, params, **headers):
            message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            return await client.post("/", json=message, headers=HEADERS | headers)

        yield post


async def test_a_handler_reaches_its_connection_and_its_client(hosted):
    protocol, events = hosted
    logged = []

    async def call(request, _):
        state = sdk_adapter.connection_of(request).state
        state["calls"] = state.get("calls", 0) + 1
        await sdk_adapter.notify_client(request, "notifications/message", {"level": "error", "data": state["calls"]})
        question = {"message": "Go on?", "requestedSchema": {"type": "object", "properties": {}}}
        answer = await sdk_adapter.request_client(request, "elicitation/create", question)
        return {"content": [{"type": "text", "text": answer["action"]}]}

    async def log(params):
        logged.append(params.data)

    async def decline(*_):
        return ElicitResult(action="decline")

    protocol.add_request_handler("tools/call", RequestParams, call)
    async with Client(protocol, mode="legacy", logging_callback=log, elicitation_callback=decline) as client:
        answers = [(await client.call_tool("any", {})).content[0].text for _ in range(2)]
    assert (events, logged, answers) == (["started"], [1, 2], ["decline", "decline"])


async def test_each_new_session_passes_the_hook_and_can_be_seen_and_ended(hosted):
    class OneSession(sdk_adapter.SessionManager):
        def before_open(self, client_id):
            if self.open_sessions():
                raise PermissionError(client_id)

    manager = OneSession(hosted[0])
    async with over_http(manager) as post:
        opened = (await post("initialize", HELLO)).headers["mcp-session-id"]
        ((client_id, session),) = manager.open_sessions()
        assert (client_id, session.mcp_session_id) == ("alice", opened)
        with pytest.raises(PermissionError, match="alice"):
            await post("initialize", HELLO)
        assert session.idle_scope.deadline < float("inf")
        session.idle_scope.cancel()
        with anyio.fail_after(30):
            while manager.open_sessions():
                await anyio.sleep(0.01)
        assert (await post("ping", {}, **{"Mcp-Session-Id": opened})).status_code == 404


async def test_a_sessions_events_are_encoded_by_the_adapter(hosted):
    async def call(*_):
        return {"content": [{"type": "text", "text": "\ud83d"}]}

    hosted[0].add_request_handler("tools/call", RequestParams, call)
    async with over_http(sdk_adapter.SessionManager(hosted[0])) as post:
        session = {"Mcp-Session-Id": (await post("initialize", HELLO)).headers["mcp-session-id"]}
        assert r'"text":"\ud83d"' in (await post("tools/call", {"name": "any"}, **session)).text


async def test_the_request_state_codec_and_the_schema_lookup_are_called(hosted):
    protocol, _ = hosted
    looked_up = []

    class Marking:
        def seal(self, payload):
            return "sealed by the test"

    async def call(*_):
        return {"resultType": "input_required", "requestState": "round 1"}

    protocol.add_request_handler("tools/call", RequestParams, call)
    protocol.get_tool_input_schema = looked_up.append
    sdk_adapter.replace_request_state_security(protocol, RequestStateSecurity(codec=Marking()))
    meta = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}
    headers = {"MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call", "Mcp-Name": "any"}
    async with over_http(sdk_adapter.SessionManager(protocol)) as post:
        response = await post("tools/call", {"name": "any", "arguments": {"a": 1}, "_meta": meta}, **headers)
    assert (response.json()["result"]["requestState"], looked_up) == ("sealed by the test", ["any"])


async def test_a_fastmcp_tool_finds_its_request_and_the_version_that_was_asked_for():
    server = FastMCP("contract")

    @server.tool(version="2")
    def inspect() -> list[str]:
        request = sdk_adapter.current_request()
        return [request.method, sdk_adapter.requested_version(request.params["_meta"]).eq]

    async with FastMCPClient(server) as client:
        assert (await client.call_tool("inspect", version="2")).data == ["tools/call", "2"]
    assert sdk_adapter.current_request() is None


async def test_a_tool_with_auth_is_listed_only_without_the_checks():
    server = FastMCP("contract")
    server.tool(lambda: 1, name="guarded", auth=lambda _: False)
    with sdk_adapter.without_auth_checks():
        assert [tool.name for tool in await server.list_tools()] == ["guarded"]
    assert await server.list_tools() == []


async def test_a_held_lifespan_outlasts_the_clients_and_each_of_them_holds():
    events = []

    @asynccontextmanager
    async def noted(name):
        events.append(name)
        try:
            yield
        finally:
            events.append(f"no {name}")

    server = FastMCP("contract", lifespan=lambda _: noted("life"))
    sdk_adapter.hold_while_connected(server, lambda: noted("hold"))
    async with sdk_adapter.lifespan_of(server), FastMCPClient(server), FastMCPClient(server):
        pass
    assert events == ["life", "hold", "hold", "no hold", "no hold", "no life"]
