"""Ariel's tools, prompts, resources and results as fastmcp's objects."""

import base64
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Self

import mcp_types
from fastmcp.prompts.base import InputRequiredPromptResult, Message, Prompt, PromptArgument, PromptResult
from fastmcp.resources.base import InputRequiredResourceResult, Resource, ResourceContent, ResourceResult
from fastmcp.resources.template import ResourceTemplate
from fastmcp.tools.base import InputRequiredToolResult, RawStructuredToolResult, Tool, ToolResult
from pydantic import Field

from mcp_server.messages import INPUT_REQUIRED, Json, tags_of
from tiers import Surface


class ListedTool(Tool):
    """An entry of Ariel's listing."""

    call: Callable[[Json], Awaitable[ToolResult]] = Field(exclude=True)

    @classmethod
    def of(cls, entry: Json, surface: Surface, call: Callable[[Json], Awaitable[ToolResult]]) -> Self:
        """A dispatcher has all tags of its members, so that no rule about a tag misses one of them."""
        tool, tags = mcp_types.Tool.model_validate(entry), set(tags_of(entry))
        if tool.name in surface.dispatchers:
            tags.update(*(card.tags for card in surface.dispatchers[tool.name].members.values()))
        fields = _fields(tool, ("name", "title", "description", "icons", "annotations", "output_schema", "meta"))
        return cls(**fields, parameters=tool.input_schema, tags=tags, call=call)

    def to_mcp_tool(self, **overrides: Any) -> mcp_types.Tool:
        """Without the title that fastmcp makes up, which would cost tokens."""
        return super().to_mcp_tool(**{"title": self.title} | overrides)

    async def run(self, arguments: Json) -> ToolResult:
        return await self.call(arguments)


class ListedPrompt(Prompt):
    get: Callable[[Json], Awaitable[Json]] = Field(exclude=True)

    @classmethod
    def of(cls, entry: Json, get: Callable[[Json], Awaitable[Json]]) -> Self:
        prompt = mcp_types.Prompt.model_validate(entry)
        arguments = [PromptArgument(**it.model_dump(exclude_none=True)) for it in prompt.arguments or ()]
        return cls(**_fields(prompt, ("name", "title", "description", "icons", "meta")), arguments=arguments, get=get)

    async def render(self, arguments: Json | None = None) -> PromptResult:
        result = await self.get(arguments or {})
        if result.get("resultType") == INPUT_REQUIRED:
            return InputRequiredPromptResult(mcp_types.InputRequiredResult.model_validate(result))
        prompt = mcp_types.GetPromptResult.model_validate(result)
        messages = [Message(message.content, message.role) for message in prompt.messages]
        return PromptResult(messages, prompt.description, prompt.meta)


_OF_A_RESOURCE = ("name", "title", "description", "icons", "annotations", "mime_type", "meta")


class ListedResource(Resource):
    get: Callable[[], Awaitable[Json]] = Field(exclude=True)

    @classmethod
    def of(cls, entry: Json, get: Callable[[], Awaitable[Json]]) -> Self:
        return cls(**_fields(mcp_types.Resource.model_validate(entry), ("uri", *_OF_A_RESOURCE)), get=get)

    async def read(self) -> ResourceResult:
        result = await self.get()
        if result.get("resultType") == INPUT_REQUIRED:
            return InputRequiredResourceResult(mcp_types.InputRequiredResult.model_validate(result))
        read = mcp_types.ReadResourceResult.model_validate(result)
        return ResourceResult([_content_of(part) for part in read.contents], read.meta)


def template_of(entry: Json) -> ResourceTemplate:
    """It is only listed: a URI that fits it is read as a resource."""
    template = mcp_types.ResourceTemplate.model_validate(entry)
    return ResourceTemplate(**_fields(template, ("uri_template", *_OF_A_RESOURCE)), parameters={})


def tool_result_of(result: Json) -> ToolResult:
    if result.get("resultType") == INPUT_REQUIRED:
        return InputRequiredToolResult(mcp_types.InputRequiredResult.model_validate(result))
    given = mcp_types.CallToolResult.model_validate(result)
    fields = _fields(given, ("content", "structured_content", "meta", "is_error"))
    if isinstance(given.structured_content, dict | None):
        return ToolResult.model_construct(**fields)  # its constructor would copy the whole result again
    return RawStructuredToolResult(**fields)


def _content_of(part: mcp_types.TextResourceContents | mcp_types.BlobResourceContents) -> ResourceContent:
    if isinstance(part, mcp_types.TextResourceContents):
        return ResourceContent(part.text, part.mime_type, part.meta)
    return ResourceContent(base64.b64decode(part.blob), part.mime_type, part.meta)


def _fields(model: object, names: Iterable[str]) -> Json:
    return {name: getattr(model, name) for name in names if getattr(model, name) is not None}
