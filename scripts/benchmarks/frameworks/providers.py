"""The providers' APIs without streaming: the tools that a request declares, and a reply as one JSON body."""

import json
from uuid import uuid4

from benchmarks.clients import formats
from benchmarks.clients.formats import ToolCall
from benchmarks.frameworks.rules import GeminiSchema, JsonSchema, StrictSchema


class _OpenAI:
    content_type = "application/json"

    def schema(self, tool):
        if tool.get("strict"):
            return StrictSchema(tool["parameters"])
        return JsonSchema(tool["parameters"])


class ChatCompletions(_OpenAI, formats.ChatCompletions):
    def stream(self, reply):
        message, reason = {"content": reply}, "stop"
        if isinstance(reply, ToolCall):
            function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
            call = {"id": uuid4().hex, "type": "function", "function": function}
            message, reason = {"content": None, "tool_calls": [call]}, "tool_calls"
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}
        return json.dumps({"id": uuid4().hex, "object": "chat.completion", "model": "scripted", "choices": [choice]})


class Responses(_OpenAI, formats.Responses):
    def stream(self, reply):
        if isinstance(reply, ToolCall):
            arguments = json.dumps(reply.arguments)
            item = {"type": "function_call", "call_id": uuid4().hex, "name": reply.name, "arguments": arguments}
        else:
            text = {"type": "output_text", "text": reply, "annotations": []}
            item = {"type": "message", "role": "assistant", "content": [text]}
        output = [item | {"id": uuid4().hex, "status": "completed"}]
        about = {"id": uuid4().hex, "object": "response", "created_at": 1, "model": "scripted", "status": "completed"}
        return json.dumps(about | {"output": output})


class Gemini(formats.Gemini):
    endpoint = ":generateContent"
    content_type = "application/json"

    def schema(self, tool):
        if "parameters" in tool:
            return GeminiSchema(tool["parameters"])
        return JsonSchema(tool.get("parametersJsonSchema") or tool["parameters_json_schema"])

    def stream(self, reply):
        return super().stream(reply).removeprefix("data: ")
