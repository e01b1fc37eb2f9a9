"""The server that the official conformance suite expects, on the MCP SDK: `conformance_server.py [PORT]`.

It speaks both protocol eras, on stdio or, given a port, over HTTP on loopback.
"""

import json
import sys

import anyio
import uvicorn
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, PromptsListChanged, ToolsListChanged
from mcp.shared.exceptions import MCPError
from mcp_types import RequestParams

STATELESS = "2026-07-28"
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
WAV = "UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAAB9AAACABAAZGF0YQIAAAA="
IMAGE = {"type": "image", "data": PNG, "mimeType": "image/png"}
UNCACHED = {"ttlMs": 0, "cacheScope": "private"}


def text(words):
    return {"type": "text", "text": words}


def embedded(uri):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "An embedded resource."}}


def fields(*required, **properties):
    return {"type": "object", "properties": properties, **({"required": list(required)} if required else {})}


def form(schema, message="Please answer."):
    return {"method": "elicitation/create", "params": {"message": message, "requestedSchema": schema}}


def titled(*values):
    return [{"const": value, "title": value.title()} for value in values]


STRING = {"type": "string"}
NAME = form(fields("name", name=STRING))
CONFIRM = form(fields("ok", ok={"type": "boolean"}))
SAMPLE = {
    "method": "sampling/createMessage",
    "params": {"messages": [{"role": "user", "content": text("What is the capital of France?")}], "maxTokens": 100},
}
ROOTS = {"method": "roots/list", "params": {}}
RESULTS = {
    "test_simple_text": {"content": [text("This is a simple text response for testing.")]},
    "test_image_content": {"content": [IMAGE]},
    "test_audio_content": {"content": [{"type": "audio", "data": WAV, "mimeType": "audio/wav"}]},
    "test_embedded_resource": {"content": [embedded("test://embedded-resource")]},
    "test_multiple_content_types": {"content": [text("Mixed:"), IMAGE, embedded("test://mixed-content-resource")]},
    "test_error_handling": {"content": [text("This tool intentionally returns an error for testing")], "isError": True},
}
ASKED_IN_THE_CALL = {
    "test_sampling": SAMPLE,
    "test_elicitation": form(fields("username", "email", username=STRING, email=STRING)),
    "test_elicitation_sep1034_defaults": form(
        fields(
            name=STRING | {"default": "John Doe"},
            age={"type": "integer", "default": 30},
            score={"type": "number", "default": 95.5},
            status=STRING | {"enum": ["active", "inactive", "pending"], "default": "active"},
            verified={"type": "boolean", "default": True},
        )
    ),
    "test_elicitation_sep1330_enums": form(
        fields(
            untitledSingle=STRING | {"enum": ["option1", "option2", "option3"]},
            titledSingle=STRING | {"oneOf": titled("value1", "value2", "value3")},
            legacyEnum=STRING | {"enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"]},
            untitledMulti={"type": "array", "items": STRING | {"enum": ["option1", "option2", "option3"]}},
            titledMulti={"type": "array", "items": {"anyOf": titled("value1", "value2", "value3")}},
        )
    ),
}
ROUNDS = {
    "test_input_required_result_elicitation": [{"user_name": NAME}],
    "test_input_required_result_sampling": [{"capital_question": SAMPLE}],
    "test_input_required_result_list_roots": [{"client_roots": ROOTS}],
    "test_input_required_result_request_state": [{"confirm": CONFIRM}],
    "test_input_required_result_tampered_state": [{"confirm": CONFIRM}],
    "test_input_required_result_multiple_inputs": [{"user_name": NAME, "greeting": SAMPLE, "client_roots": ROOTS}],
    "test_input_required_result_multi_round": [{"step1": NAME}, {"step2": form(fields("color", color=STRING))}],
    "test_streaming_elicitation": [{"user_name": NAME}],
}
SCHEMAS = {
    "test_sampling": fields("prompt", prompt=STRING),
    "test_elicitation": fields("message", message=STRING),
    "test_custom_headers": fields(region=STRING | {"x-mcp-header": "Region"}),
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": {"$anchor": "addressDef", **fields(street=STRING, city=STRING)}},
        **fields(name=STRING, address={"$ref": "#/$defs/address"}, contactMethod=STRING, phone=STRING, email=STRING),
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    },
}
OTHERS = (
    *("test_tool_with_logging", "test_logging_tool", "test_tool_with_progress", "test_missing_capability"),
    *("test_input_required_result_capabilities", "test_trigger_tool_change", "test_trigger_prompt_change"),
)
TOOLS = dict.fromkeys([*RESULTS, *ASKED_IN_THE_CALL, *ROUNDS, *OTHERS], fields()) | SCHEMAS
PROMPTS = {
    "test_simple_prompt": [],
    "test_prompt_with_arguments": ["arg1", "arg2"],
    "test_prompt_with_embedded_resource": ["resourceUri"],
    "test_prompt_with_image": [],
    "test_input_required_result_prompt": [],
}
RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "This is the content of the static text resource."},
    "test://static-binary": {"mimeType": "image/png", "blob": PNG},
    "test://watched-resource": {"mimeType": "text/plain", "text": "Watched."},
}
bus = InMemorySubscriptionBus()


def next_round(rounds, params):
    """The `input_required` result that is due, if any."""
    done = int(params.get("requestState") or 0)
    done += rounds[done].keys() <= params.get("inputResponses", {}).keys()
    if done < len(rounds):
        return {"resultType": "input_required", "inputRequests": rounds[done], "requestState": str(done)}
    return None


async def call_tool(request, params):
    name, client, said = params["name"], request.session, "Done."
    if name not in TOOLS:
        raise MCPError(-32602, f"Unknown tool {name}")
    if name in ASKED_IN_THE_CALL:
        said = f"Response: {json.dumps(await client._request_outbound.send_raw_request(**ASKED_IN_THE_CALL[name]))}"
    elif name in ROUNDS:
        if due := next_round(ROUNDS[name], params):
            return due
        said = f"state-ok: {json.dumps(params['inputResponses'])}"
    elif name == "test_input_required_result_capabilities":
        wanted = {"sampling": SAMPLE, "elicitation": NAME}
        able = {kind: question for kind, question in wanted.items() if getattr(client.client_capabilities, kind)}
        if able and (due := next_round([able], params)):
            return due
    elif name == "test_missing_capability" and not client.client_capabilities.sampling:
        raise MCPError(-32021, "Sampling is required", {"requiredCapabilities": {"sampling": {}}})
    elif name in ("test_tool_with_logging", "test_logging_tool", "test_tool_with_progress"):
        await report_steps(request, name)
    elif name == "test_trigger_tool_change":
        TOOLS[f"added_{len(TOOLS)}"] = fields()
        await bus.publish(ToolsListChanged())
    elif name == "test_trigger_prompt_change":
        PROMPTS[f"added_{len(PROMPTS)}"] = []
        await bus.publish(PromptsListChanged())
    return RESULTS.get(name, {"content": [text(said)]})


async def report_steps(request, name):
    for step, words in enumerate(("Tool execution started", "Tool processing data", "Tool execution completed")):
        if "progress" in name:
            await request.session.report_progress(step * 50, 100)
        else:
            await request.session.send_log_message("info", words, related_request_id=request.request_id)
        await anyio.sleep(0.05)


async def get_prompt(request, params):
    name, given = params["name"], params.get("arguments") or {}
    rounds = [{"user_context": form(fields("context", context=STRING))}]
    if name == "test_input_required_result_prompt" and (due := next_round(rounds, params)):
        return due
    parts = [embedded(given["resourceUri"])] if "resourceUri" in given else [IMAGE] if "image" in name else []
    parts.append(text(f"Prompt with arguments: {', '.join(f'{key}={value!r}' for key, value in given.items())}"))
    return {"messages": [{"role": "user", "content": part} for part in parts]}


async def read_resource(request, params):
    uri = params["uri"]
    if uri.startswith("test://template/"):
        return UNCACHED | {"contents": [{"uri": uri, "text": f"Data for ID: {uri.split('/')[3]}"}]}
    if uri not in RESOURCES:
        raise MCPError(-32602 if request.protocol_version == STATELESS else -32002, "Resource not found", {"uri": uri})
    return UNCACHED | {"contents": [{"uri": uri, **RESOURCES[uri]}]}


def lists():
    def described(name):
        return {"name": name, "description": name.replace("_", " ")}

    return {
        "tools": [described(name) | {"inputSchema": schema} for name, schema in TOOLS.items()],
        "prompts": [
            described(name) | {"arguments": [{"name": argument, "required": True} for argument in arguments]}
            for name, arguments in PROMPTS.items()
        ],
        "resources": [described(uri) | {"uri": uri} for uri in RESOURCES],
        "resourceTemplates": [described("data") | {"uriTemplate": "test://template/{id}/data"}],
    }


def build():
    server = Server("conformance", version="1", on_subscriptions_listen=ListenHandler(bus))
    server.middleware.append(RequestStateBoundary(RequestStateSecurity.ephemeral(), default_audience="conformance"))
    server.get_tool_input_schema = TOOLS.get

    def serve(method, answer):
        async def handler(request, _):
            result = answer(request, request.params)
            result = result if isinstance(result, dict) else await result
            return result and {"resultType": "complete"} | result

        server.add_request_handler(method, RequestParams, handler)

    for kind in lists():
        method = f"{kind.replace('resourceTemplates', 'resources/templates')}/list"
        serve(method, lambda *_, kind=kind: UNCACHED | {kind: lists()[kind]})
    for method in ("resources/subscribe", "resources/unsubscribe", "logging/setLevel"):
        serve(method, lambda *_: {})
    serve("completion/complete", lambda *_: {"completion": {"values": ["paris", "park"], "hasMore": False}})
    serve("tools/call", call_tool)
    serve("prompts/get", get_prompt)
    serve("resources/read", read_resource)
    return server


async def on_stdio(server):
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options(NotificationOptions(True, True, True)))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        uvicorn.run(build().streamable_http_app(), host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
    else:
        anyio.run(on_stdio, build())
