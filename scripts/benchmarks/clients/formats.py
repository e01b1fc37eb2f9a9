"""The four model APIs that the clients speak: the tools that a request lists, and a reply as server-sent events."""

import json
from dataclasses import dataclass
from uuid import uuid4


@dataclass(frozen=True)
class ToolCall:
    """A reply that calls a tool. Any other reply is a string."""

    name: str
    arguments: dict | str  # a string is the input of a free-form tool
    namespace: str | None = None


def _new_id(prefix):
    return f"{prefix}_{uuid4().hex[:24]}"


def _typed(events):
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def _untyped(events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


class _Streamed:
    content_type = "text/event-stream"


class Anthropic(_Streamed):
    endpoint = "/v1/messages"
    content_keys = ("system", "tools", "messages")

    def tools(self, body):
        return {tool["name"]: tool for tool in body.get("tools", [])}

    def stream(self, reply):
        if isinstance(reply, ToolCall):
            block = {"type": "tool_use", "id": _new_id("toolu"), "name": reply.name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
            reason = "tool_use"
        else:
            block = {"type": "text", "text": ""}
            delta = {"type": "text_delta", "text": reply}
            reason = "end_turn"
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": _new_id("msg"), "type": "message", "role": "assistant", "model": "scripted", "content": []}
        return _typed(
            [
                {"type": "message_start", "message": message | {"usage": usage}},
                {"type": "content_block_start", "index": 0, "content_block": block},
                {"type": "content_block_delta", "index": 0, "delta": delta},
                {"type": "content_block_stop", "index": 0},
                {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
                {"type": "message_stop"},
            ]
        )


class Responses(_Streamed):
    """OpenAI's Responses API."""

    endpoint = "/v1/responses"
    content_keys = ("instructions", "tools", "input")

    def tools(self, body):
        tools = list(body.get("tools", []))
        for item in body["input"]:
            tools += item.get("tools", [])
        return {tool.get("name", tool["type"]): tool for tool in tools}

    def stream(self, reply):
        response = {"id": _new_id("resp")}
        return _typed(
            [
                {"type": "response.created", "response": response},
                {"type": "response.output_item.done", "item": self._item(reply)},
                {"type": "response.completed", "response": response},
            ]
        )

    def _item(self, reply):
        if not isinstance(reply, ToolCall):
            return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
        call = {"call_id": _new_id("call"), "name": reply.name, "namespace": reply.namespace}
        if isinstance(reply.arguments, str):
            return call | {"type": "custom_tool_call", "input": reply.arguments}
        return call | {"type": "function_call", "arguments": json.dumps(reply.arguments)}


class Gemini(_Streamed):
    endpoint = ":streamGenerateContent"
    content_keys = ("systemInstruction", "tools", "contents")

    def tools(self, body):
        groups = [group.get("functionDeclarations", []) for group in body.get("tools", [])]
        return {tool["name"]: tool for group in groups for tool in group}

    def stream(self, reply):
        part = {"text": reply}
        if isinstance(reply, ToolCall):
            part = {"functionCall": {"name": reply.name, "args": reply.arguments}}
        return _untyped([{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}])


class ChatCompletions(_Streamed):
    """The API of OpenAI-compatible providers."""

    endpoint = "/v1/chat/completions"
    content_keys = ("tools", "messages")

    def tools(self, body):
        return {tool["function"]["name"]: tool["function"] for tool in body.get("tools", [])}

    def stream(self, reply):
        delta, reason = {"content": reply}, "stop"
        if isinstance(reply, ToolCall):
            function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
            call = {"index": 0, "id": _new_id("call"), "type": "function", "function": function}
            delta, reason = {"tool_calls": [call]}, "tool_calls"
        choices = [{"index": 0, "delta": delta}, {"index": 0, "delta": {}, "finish_reason": reason}]
        return _untyped({"choices": [choice]} for choice in choices) + "data: [DONE]\n\n"
