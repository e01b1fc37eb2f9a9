"""The calls that one script makes, and what the model is told about them."""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from mcp_server.errors import INVALID_REQUEST, RpcError
from mcp_server.gateway.call import Call
from mcp_server.gateway.client_channel import ClientChannel, InnerChannel
from mcp_server.gateway.results.content import Content, Value
from mcp_server.gateway.results.spelling import without_surrogates
from mcp_server.gateway.scripts.errors import ScriptError
from mcp_server.gateway.scripts.json_copy import JsonCopy
from mcp_server.gateway.scripts.parsed_texts import RAW, ParsedTexts
from mcp_server.messages import INPUT_REQUIRED, Json, compact, failure, other_blocks, text_in
from mcp_server.tasks import Tasks
from slots.errors import ToolError
from tiers import Effect

_PROGRESS = "notifications/progress"
_START_SHOWN, _TOOLS_SHOWN = 120, 5
Given = tuple[str, bool]
"""A text for the sandbox, and whether to parse it as JSON."""


class _ScriptChannel(InnerChannel):
    """The client's channel, without what belongs to the script's own request: its progress and its continuation."""

    def __init__(self, outer: ClientChannel) -> None:
        super().__init__(outer, {})
        self.stateless = False  # a question cannot come back as the result, because a script cannot be resumed
        self.unasked: set[str] = set()
        """The methods of the questions that could not be put to the client."""

    @property
    def progress_token(self) -> None:
        return None

    async def notify(self, method: str, params: Json) -> None:
        if method != _PROGRESS:
            await self.outer.notify(method, params)

    async def request(self, method: str, params: Json) -> Json:
        if not self.outer.stateless:
            return await self.outer.request(method, params)
        self.unasked.add(method)
        raise RpcError(INVALID_REQUEST, "This client cannot be asked during a script.")


class ScriptCalls:
    """The functions `call` and `result` of one script."""

    def __init__(self, outer: Call, stop: Callable[[ScriptError], None]) -> None:
        self._outer, self._stop = outer, stop
        self._settings = outer.host.config.settings
        self._slots = asyncio.Semaphore(self._settings.script_concurrency)
        self._tasks = Tasks()
        self._calls: list[Call] = []
        self._begun = self._finished = 0
        self._closed = False
        self._starts: dict[str, str] = {}
        """How each tool's latest result began."""
        self._texts_noted: set[str] = set()
        self._parsed = ParsedTexts()
        self._notes: dict[str, None] = {}

    @property
    def notes(self) -> list[str]:
        """What the model must learn even if the script does not pass it on."""
        return [*self._notes, *self._parsed.notes()]

    async def call(self, positional: tuple[Any, ...], named: Json) -> Given:
        raw = bool(named.pop(RAW, False))
        match positional:
            case [str(name)]:
                arguments = named
            case [str(name), dict(given)]:
                arguments = given | named
            case _:
                raise TypeError('Write call("TOOL", key=value, ...).')
        self._begun += 1
        most = self._settings.script_max_calls
        if self._begun > most:
            self._stop(ScriptError(f"It made more than {most:,} calls (ARIEL_SCRIPT_MAX_CALLS). Split the work."))
            raise RuntimeError("Too many calls.")
        return await self._tracked(self._call(name, arguments, raw))

    async def result(self, result_id: Any, raw: Any) -> Given:
        if not isinstance(result_id, str):
            raise TypeError('Write result("ID"), with the id that a preview gave.')
        return await self._tracked(self._result(result_id, bool(raw)))

    async def close(self) -> int:
        """Cancel the calls that are under way, and wait until they have ended. Gives their number."""
        self._closed = True
        unfinished = [task for task in self._tasks if task.cancel()]
        await asyncio.gather(*unfinished, return_exceptions=True)
        return len(unfinished)

    def writes(self) -> str | None:
        """The writing calls that were started, in order; None if there were none."""
        wrote = [call for call in self._calls if call.ran and call.effect is not Effect.READ]
        if not wrote:
            return None
        counts = Counter((call.target, _outcome(call)) for call in wrote)
        named = [f"{tool} ({count} {outcome})" for (tool, outcome), count in counts.items()]
        return f"Writing calls that already ran, and are not undone: {', '.join(named)}."

    def result_starts(self) -> list[str]:
        latest = islice(reversed(self._starts.items()), _TOOLS_SHOWN)
        return [f"{name} gave {start}" for name, start in latest] + self._parsed.advice()

    async def _tracked(self, work: Coroutine[Any, Any, Given]) -> Given:
        if self._closed:
            work.close()
            raise RuntimeError("The script has ended.")
        task = self._tasks.spawn(work)
        task.add_done_callback(_mark_as_seen)
        try:
            return await asyncio.shield(task)  # only `close` cancels it, and waits for it
        except ToolError as error:
            raise RuntimeError(_valid(str(error))) from None

    async def _call(self, name: str, given: dict[Any, Any], raw: bool) -> Given:
        outer, settings = self._outer, self._settings
        copy = JsonCopy("The argument", settings.max_request_bytes, "ARIEL_MAX_REQUEST_BYTES", settings.max_depth)
        async with self._slots:
            arguments = await asyncio.to_thread(copy.of, given)
            inner = outer.inner(await _full_name(name, outer), arguments)
            has_json = any(isinstance(value, list | dict) for value in arguments.values())
            if has_json:
                await asyncio.to_thread(self._parsed.refuse_as_text, arguments, outer.surface.permitted.get(inner.name))
            channel = _ScriptChannel(outer.caller.channel)
            inner.caller = replace(inner.caller, channel=channel)
            self._calls.append(inner)
            try:
                await outer.host.enter(inner)
            except RpcError as error:
                result = failure(error.message)
            else:
                result = inner.own_result()
                inner.result_before_notes = None
                inner.result = {"isError": result.get("isError")}  # the rest need not stay in memory
        await self._report_progress(inner.name)
        if inner.warning:
            self._notes[f"{inner.name}: {inner.warning}"] = None
        if not result.get("isError"):
            channel.unasked.discard("roots/list")
        if channel.unasked or result.get("resultType") == INPUT_REQUIRED:
            raise ToolError(f"{name} has a question that a script cannot put to this client. Make that call by itself.")
        if result.get("isError"):
            advice = self._parsed.advice() if has_json and not inner.ran else []
            raise ToolError("\n".join([f"{name[:80]}: {text_in(result)}", *advice]))
        if other_blocks(result):
            self._notes[f"{name} also gave an image, audio or a link. To get that, make the call by itself."] = None
        content = await asyncio.to_thread(Content.of, result)
        if inner.ran and not raw:
            self._parsed.count_blocks(name, inner.tool.card, content)
        return await self._give(name, content, raw)

    async def _result(self, result_id: str, raw: bool) -> Given:
        outer = self._outer
        held = await outer.host.results.find(result_id, outer.caller, outer.host.surface(outer.caller))
        outer.origin.add_held(held.origin)
        return await self._give("result(...)", held.content, raw)

    async def _give(self, name: str, content: Content, raw: bool) -> Given:
        """A result as the script gets it. Whatever that lacks is noted."""
        value = await asyncio.to_thread(_for_the_sandbox, content, raw)
        text = await asyncio.to_thread(without_surrogates, value.text, is_json=value.is_json)
        if text != value.text:
            self._notes[f"{name} gave half of a character (a lone surrogate). The script got U+FFFD for it."] = None
        if content.text_is_apart and not raw and name not in self._texts_noted:
            self._texts_noted.add(name)
            both = f'`{RAW}=True` gives {{"text", "structured"}}'
            start = _valid(compact(_start_of(content.text)))
            self._notes[f"{name} also gave text, which the script did not get: {start}. {both}."] = None
        if value.is_json and not raw:
            await asyncio.to_thread(self._parsed.add, name, content, text)
        self._starts[name] = _start_of(text)
        return text, value.is_json

    async def _report_progress(self, name: str) -> None:
        """The client hears one rising count of finished calls, and not each tool's own progress."""
        self._finished += 1
        if self._outer.caller.channel.progress_token is not None:
            with suppress(RpcError):
                await self._outer.caller.channel.notify(_PROGRESS, {"progress": self._finished, "message": name[:80]})


async def _full_name(name: str, outer: Call) -> str:
    """A model that sees only dispatchers knows a tool as DISPATCHER_ACTION, which need not be its full name."""
    outer.resolve_surface()
    if name in outer.surface.permitted or name in outer.surface.dispatchers:
        return name
    tiers = [dispatcher.tier for dispatcher in outer.surface.dispatchers.values()]
    for tier in tiers:
        if tier.pending and name.startswith(tier.name):
            with suppress(ToolError):  # the call itself says why its server is down
                await outer.wait_for_tier(tier.name)
    surface = outer.surface
    if name in surface.permitted:
        return name
    for dispatcher in surface.dispatchers.values():
        for prefix in (f"{dispatcher.name}_", f"{dispatcher.name}."):
            card = dispatcher.find(name.removeprefix(prefix))
            if card and name.startswith(prefix):
                return card.name
    return name


def _mark_as_seen(task: asyncio.Task[Given]) -> None:
    """Or asyncio would log the failure of a call that the script never awaited."""
    if not task.cancelled():
        task.exception()


def _outcome(call: Call) -> str:
    if call.result is None and not call.rejected:
        return "cancelled while running, which may have taken effect"
    return "failed" if call.result is None or call.result.get("isError") else "done"


def _for_the_sandbox(content: Content, raw: bool) -> Value:
    """The result's value, or with `raw` both of its parts as they came. It blocks."""
    if raw:
        return Value(f'{{"text":{compact(content.text)},"structured":{content.structured_json() or "null"}}}', True)
    return content.value()


def _valid(text: str) -> str:
    return without_surrogates(text, is_json=False)


def _start_of(text: str) -> str:
    if len(text) <= _START_SHOWN:
        return text
    return text[:_START_SHOWN] + "..."
