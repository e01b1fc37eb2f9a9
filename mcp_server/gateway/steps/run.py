"""Run the tool. A result over its token limit is replaced by a preview, and held whole for `ariel_result`."""

import asyncio
from functools import partial

from mcp_server.clients.records import client_greeting_as
from mcp_server.gateway.call import Call
from mcp_server.gateway.results import budget
from mcp_server.gateway.results.budget import limit_for
from mcp_server.gateway.results.cache import NotHeldError
from mcp_server.gateway.results.content import Content
from mcp_server.gateway.results.json_values import has_few_parts
from mcp_server.gateway.results.preview import Preview, preview_of
from mcp_server.gateway.routes.discovery import suggest
from mcp_server.gateway.routes.flat import hosts_apps
from mcp_server.gateway.routes.result_reader import META_KEY, NAME
from mcp_server.gateway.sources import RunContext
from mcp_server.gateway.steps.notes import add_note
from mcp_server.messages import INPUT_REQUIRED, Json, compact, object_in, other_blocks, text_block, text_in
from tiers import Effect

_PREVIEW_SHARE = 5
"""A preview takes this fraction of the limit, which leaves room for its note within a third."""


async def run_tool(call: Call) -> None:
    def finished_anyway(result: Json) -> None:
        call.result = result

    assert call.effect is not None
    suggestions = partial(suggest, call.inventory, call.surface)
    if call.tool.policy.quotes_memories:
        await call.host.projects.wait_for_root()
    project = partial(call.host.projects.of, call.caller, writes=call.effect is not Effect.READ)
    context = RunContext(call.caller, call.owner, project, call.effect, call.surface, suggestions, finished_anyway)
    call.ran = True
    call.result = await call.tool.run(call.arguments, context)
    if not call.tool.policy.as_sent and call.result.get("resultType") != INPUT_REQUIRED:
        _mend(call.result, call)
        note = call.tool.take_note(call.caller)
        if note:
            add_note(call, note)


def _mend(result: Json, call: Call) -> None:
    """Every client needs the content to be a list. A script takes the rest as it came."""
    content, structured = result.get("content"), result.get("structuredContent")
    if not isinstance(content, list):
        result["content"] = []
        if content:
            result["content"] = [text_block(content if isinstance(content, str) else compact(content))]
    if call.parent is not None:
        return
    if not content and structured is not None:  # many clients show a model the content alone
        result["content"] = [text_block(compact(structured))]
    if not isinstance(structured, dict) and not call.caller.channel.stateless:
        result.pop("structuredContent", None)  # only the stateless era allows any other value there


async def note_origin(call: Call) -> None:
    call.origin.add_call(call.tool, call.owner, wrote=call.effect is not Effect.READ)


async def cap_result(call: Call) -> None:
    limit = limit_for(call.tool if call.ran else None, call.host.config)
    if not limit or call.whole or call.result is None or call.result.get("resultType") == INPUT_REQUIRED:
        return
    result = call.own_result()
    if _is_plainly_small(result, limit) or _is_for_an_app(call) or _is_for_a_clients_script(call):
        return
    over = await asyncio.to_thread(_content_and_preview, result, limit)
    if over is None:
        return
    content, preview = over
    room = call.host.config.settings.result_cache_bytes
    try:
        result_id = await call.host.results.hold(content, call.origin, call.caller, limit, room)
    except NotHeldError as error:
        if call.origin.wrote:  # the call cannot be repeated, so its result goes out whole
            return
        note = f"[Preview of {preview.size}. The rest is not held: {error}.]"
        meta = {}
    else:
        note = _how_to_read_on(result_id, preview)
        meta = {META_KEY: {"id": result_id}}
    text = "\n".join(filter(None, [note, call.warning, preview.text]))  # some clients read only the first block
    call.result_before_notes = result
    blocks = [text_block(text), *other_blocks(result)]
    call.result = {name: value for name, value in result.items() if name != "structuredContent"} | {"content": blocks}
    if meta:
        call.result["_meta"] = object_in(result, "_meta") | meta
    call.produced_bytes = content.produced_bytes


def _is_plainly_small(result: Json, limit: int) -> bool:
    """A token is at least a byte, so this needs no tokenizer."""
    text = text_in(result)
    structured = result.get("structuredContent")
    if len(text) > limit:
        return False
    if structured is not None:
        if not has_few_parts(structured, limit, characters_too=True):
            return False
        text += compact(structured)
    return len(text.encode(errors="replace")) <= limit


def _is_for_an_app(call: Call) -> bool:
    """An app's page (MCP Apps) needs the whole result, and cannot read on. It calls tools by their original names."""
    if not call.ran or call.indirect:
        return False
    card = call.tool.card
    return card.app_only or (hosts_apps(call.caller) and (card.has_page or call.name != card.name))


def _is_for_a_clients_script(call: Call) -> bool:
    """The client hands results to a script of the model's, which would take a preview for the whole."""
    client = client_greeting_as(call.caller.channel.client_name)
    return client is not None and client.habits.large_results == "script"


def _content_and_preview(result: Json, limit: int) -> tuple[Content, Preview] | None:
    """None for a result within the limit. Structured content that repeats the text counts once. It blocks."""
    content = Content.of(result)
    if sum(budget.tokens_up_to(text, limit) for text in content.counted) <= limit:
        return None
    return content, preview_of(content, max(limit // _PREVIEW_SHARE, 1))


def _how_to_read_on(result_id: str, preview: Preview) -> str:
    by_pointer = ""
    if preview.is_json:
        by_pointer = ' path="/POINTER" gives a value, and with fields=[...] only those keys;'
    return (
        f'[Preview of {preview.size}. {NAME}(id="{result_id}") reads the whole:'
        f'{by_pointer} grep="TEXT" gives the lines that hold it; offset=N reads on from that character.]'
    )
