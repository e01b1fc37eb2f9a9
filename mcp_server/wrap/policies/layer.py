"""The layer that answers `tools/list` and `tools/call` from a gateway. Every other line passes as it is."""

import asyncio
import threading
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

from mcp_server.audit_log import Cause
from mcp_server.errors import INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, RpcError
from mcp_server.gateway.call import Call
from mcp_server.gateway.caller import Caller
from mcp_server.gateway.sources import CallTimeoutError
from mcp_server.ipc import decode, encode
from mcp_server.masking.in_loop import mark_in
from mcp_server.masking.marks import refusal
from mcp_server.messages import GREETINGS, META, Json, failure, object_in, text_in
from mcp_server.tasks import Tasks
from mcp_server.wrap.journal import Journal, tools_in, warn
from mcp_server.wrap.masked_lines import read_line
from mcp_server.wrap.peers import InBackground, InThread, Peer, end_input
from mcp_server.wrap.policies.client_rules import LiveRules, client_of
from mcp_server.wrap.policies.endpoint import CallChannel, Endpoint, sent_on
from mcp_server.wrap.policies.shared_results import RelayResults
from mcp_server.wrap.policies.tools import NO_MENTIONS, WrappedTools
from mcp_server.wrap.replays import Replay
from mcp_server.wrap.session import Id, cancelled_id, id_in, is_unanswered, unanswered
from mcp_server.wrap.target import Target
from slots.errors import ToolError

_TOOLS_CHANGED = "notifications/tools/list_changed"
_NEVER_HELD = (*GREETINGS, "ping")


def with_policies(server: Peer, target: Target, journal: Journal) -> Peer:
    """Raises ConfigError."""
    layer = _Layer(server, target, journal)
    return InThread(lambda requests, answers: asyncio.run(layer.serve(requests, answers)), server)


class _Layer:
    def __init__(self, peer: Peer, target: Target, journal: Journal) -> None:
        self._peer, self._target, self._journal = peer, target, journal
        client = client_of(target)
        self._rules = LiveRules(client, target) if client else None
        self._tools = WrappedTools(target.name, target.options, target.owner, client, self._send_call)
        gateway = self._tools.gateway
        gateway.audit, self._tools.setup = journal, journal.setup
        gateway.spans.tracer, gateway.secrets = journal.tracer, journal.stored
        ask = peer.ask if isinstance(peer, InBackground) else None
        gateway.results = RelayResults(gateway, target.name, ask)
        self._blocks = target.pin == "block"
        self._clients_greeting: Json = {}
        self._greeting_ids: set[Id] = set()
        self._tasks = Tasks()
        self._requests: dict[asyncio.Task[None], object] = {}
        """The client's id for each."""
        self._updating = asyncio.Lock()
        self._first_page: Json = {}
        self._definitions: list[Json] = []
        self._is_stale = True
        self._withheld: set[str] = set()
        self._mentions = NO_MENTIONS
        self._ever_added: set[str] = set()
        """The names that Ariel has listed beside the server's own."""

    async def serve(self, requests: IO[bytes], answers: IO[bytes]) -> None:
        self._loop = asyncio.get_running_loop()
        self._client, self._server = Endpoint(answers), Endpoint(self._peer.input)
        server_ended = asyncio.Event()
        async with self._tools.gateway.running():
            threading.Thread(target=self._read_client, args=(requests,), daemon=True).start()
            threading.Thread(target=self._read_server, args=(server_ended,), daemon=True).start()
            await server_ended.wait()
            if not self._journal.client_has_left:
                self._fail_calls()
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=0.5)  # those that have their answer pass it on
            await self._tasks.close()
            await self._client.drain()

    def _fail_calls(self) -> None:
        text = f"Server '{self._target.name}' ended during the call, which may have taken effect."
        self._server.settle_all("tools/call", {"result": unanswered(f"{text} {self._target.advice}".rstrip())})

    def _read_client(self, requests: IO[bytes]) -> None:
        with suppress(RuntimeError):  # the loop has closed
            for line in requests:
                self._from_client(line, decode(line))
            self._loop.call_soon_threadsafe(lambda: self._tasks.spawn(self._end_input()))

    def _from_client(self, line: bytes, message: Json) -> None:
        method, request_id, cancelled = message.get("method"), id_in(message, "id"), cancelled_id(message)
        if not message and line.strip():  # a call in it would pass every policy
            error = {"code": INVALID_REQUEST, "message": "Send one JSON object on each line."}
            self._client.send_message({"id": None, "error": error})
        elif method in ("tools/list", "tools/call"):
            self._loop.call_soon_threadsafe(self._begin, message)
        elif method and request_id is not None and method not in _NEVER_HELD:
            self._loop.call_soon_threadsafe(lambda: self._start(request_id, self._pass_in_turn(line)))
        elif cancelled is not None:
            self._loop.call_soon_threadsafe(self._cancel, cancelled, line)
        elif not self._client.takes(message):
            if method in GREETINGS and request_id is not None:
                self._greeting_ids.add(request_id)
                self._clients_greeting = object_in(message, "params")
            elif method == "notifications/roots/list_changed" and self._rules:
                self._rules.has_roots = False
            self._server.send(line)

    def _read_server(self, ended: asyncio.Event) -> None:
        for given in self._peer.output:
            line, message = read_line(given, self._journal.stored)
            if not message and (self._server.takes_unreadable(line) or not line.endswith(b"\n")):
                continue  # a line that the server's end cut short would spoil the next answer
            if message.get("method") == _TOOLS_CHANGED:
                self._is_stale = True
            if "result" in message and id_in(message, "id") in self._greeting_ids:
                self._greeting_ids.discard(message["id"])
                line = encode(message | {"result": self._greeting(object_in(message, "result"))})
            if not self._server.takes(message):
                self._client.send(line)
        self._loop.call_soon_threadsafe(ended.set)

    def _greeting(self, given: Json) -> Json:
        self._journal.greeting = given
        greeting, capabilities = dict(given), object_in(given, "capabilities")
        if self._rules and "tools" in capabilities:  # a new rule changes the list
            greeting["capabilities"] = capabilities | {
                "tools": object_in(capabilities, "tools") | {"listChanged": True}
            }
        if self._blocks and self._journal.pins.stamp() and self._journal.unapproved(given, []):
            greeting.pop("instructions", None)
        return greeting

    async def _end_input(self) -> None:
        await asyncio.gather(*self._requests, return_exceptions=True)
        await self._server.drain()
        end_input(self._peer)

    def _begin(self, request: Json) -> None:
        if "id" in request:
            self._start(request["id"], self._answer(request))

    def _start(self, request_id: object, work: Coroutine[Any, Any, None]) -> None:
        task = self._tasks.spawn(work)
        self._requests[task] = request_id
        task.add_done_callback(self._requests.pop)

    async def _pass_in_turn(self, request: bytes) -> None:
        """It must not overtake a call that waits for the catalog or the rules."""
        async with self._updating:
            self._server.send_soon(request)

    def _cancel(self, request_id: Id, line: bytes) -> None:
        for task, its_id in self._requests.items():
            if its_id == request_id and task.cancel():
                return
        self._server.send_soon(line)

    async def _answer(self, request: Json) -> None:
        params = object_in(request, "params")
        channel = CallChannel(self._client, params, self._clients_greeting, self._journal.mcp_request(request))
        answer: Json
        try:
            if request["method"] == "tools/list":
                result = await self._list(channel)
            else:
                result = await self._call(channel, self._journal.replays.find(request["id"]))
            if channel.stateless and "resultType" not in result:
                result = result | {"resultType": "complete"}
            answer = {"result": result}
        except RpcError as error:
            answer = {"error": {"code": error.code, "message": error.message}}
            if error.data is not None:
                answer["error"]["data"] = error.data
        except Exception as error:  # its text might quote an argument
            warn(f"{request['method']} failed with {type(error).__name__}.")
            answer = {"error": {"code": INTERNAL_ERROR, "message": "Internal error in ariel wrap."}}
        self._client.send_message({"id": request["id"], **answer})

    async def _list(self, channel: CallChannel) -> Json:
        self._is_stale = True
        await self._update(channel, check_rules=True)
        listing = self._tools.listing(replace(self._tools.gateway.local_caller, channel=channel))
        self._ever_added.update(tool["name"] for tool in listing if not self._tools.knows(tool["name"]))
        result = {name: value for name, value in self._first_page.items() if name != "nextCursor"}
        if self._rules and "ttlMs" in result:
            result["ttlMs"] = 0
        return result | {"tools": listing}

    async def _call(self, channel: CallChannel, replay: Replay | None) -> Json:
        name, arguments = channel.params.get("name"), channel.params.get("arguments") or {}
        if not isinstance(name, str) or not isinstance(arguments, dict):
            raise RpcError(INVALID_PARAMS, "A call has a `name` that is text, and `arguments` that are an object.")
        gateway, is_own = self._tools.gateway, self._tools.knows(name)
        self._is_stale |= name in self._withheld or not (is_own or name in self._ever_added)
        if await self._update(channel, check_rules=not is_own) and not channel.stateless:
            self._client.send_message({"method": _TOOLS_CHANGED})
        if replay:
            return await self._replay(name, arguments, channel, replay)
        if name in self._withheld:
            review = f"Run `ariel approve {self._target.name}` to review the change."
            return self._refuse(channel, f"'{name}' is withheld, since its definition is new or has changed. {review}")
        caller = replace(gateway.local_caller, channel=channel)
        if self._tools.knows(name) or name in {*gateway.surface(caller).dispatchers, *gateway.inventory.own_cards}:
            return await gateway.call(name, arguments, caller)
        if name in self._ever_added:
            problem = f"The client's rules have changed, so `{name}` is gone. Call each tool by its own name."
            return self._refuse(channel, problem)
        if self._tools.protects or self._blocks:
            return await gateway.call(name, arguments, caller)
        masked = await mark_in(self._journal.stored, arguments)
        if masked:
            return self._refuse(channel, refusal(masked))
        return await self._call_unlisted(channel, caller)

    async def _replay(self, name: str, arguments: Json, channel: CallChannel, replay: Replay) -> Json:
        async def confirm(_: str) -> bool:
            return replay.agreed

        gateway = self._tools.gateway
        caller = replace(gateway.local_caller, channel=channel, confirm=confirm, replay_of=replay.of)
        call = Call(gateway, name, arguments, caller, reads_only=not replay.agreed, whole=True)
        call.indirect = replay.indirect
        return await gateway.enter(call)

    def _refuse(self, channel: CallChannel, problem: str) -> Json:
        result = failure(problem)
        opened = self._journal.begin_call(channel.params, channel.mcp_request)
        self._journal.note_call(opened, {"result": result}, Cause.DENIED)
        return result

    async def _call_unlisted(self, channel: CallChannel, caller: Caller) -> Json:
        """A server may take a tool that it does not list, and has its own words for one that it lacks."""
        opened, answer, cause = self._journal.begin_call(channel.params, channel.mcp_request), {}, None
        if opened.span:
            caller = replace(caller, trace_context=opened.span.context)
        try:
            answer["result"] = await self._send_call({}, caller)
        except RpcError as error:
            answer["error"] = {"code": error.code, "message": error.message, "data": error.data}
            raise
        except ToolError as error:
            answer["result"] = failure(str(error))
            cause = Cause.TIMEOUT if isinstance(error, CallTimeoutError) else Cause.UNAVAILABLE
        finally:
            self._journal.note_call(opened, answer, cause)
        return answer["result"]

    async def _send_call(self, params: Json, caller: Caller) -> Json:
        seconds = self._tools.entry.timeout
        try:
            async with asyncio.timeout(seconds):
                result = await self._server.request("tools/call", sent_on(params, caller))
        except TimeoutError:
            problem = f"timed out after {seconds:g} s, and the call was cancelled. `timeout` sets the limit"
            raise CallTimeoutError(f"Server '{self._target.name}' {problem}.") from None
        if is_unanswered(result):
            raise ToolError(text_in(result))
        return result

    async def _update(self, channel: CallChannel, *, check_rules: bool) -> bool:
        """Bring the gateway up to date with the server and the client's rules. True if the rules changed the list."""
        async with self._updating:
            was_read, before = bool(self._first_page), self._mentions
            try:
                await self._take_changes(channel, check_rules=check_rules)
            except BaseException:  # such as a cancellation, after which the gateway has the old definitions
                self._is_stale = True
                raise
            for note in () if was_read else self._tools.misfits:
                warn(f"Server '{self._target.name}': {note}.")
            return was_read and self._mentions != before

    async def _take_changes(self, channel: CallChannel, *, check_rules: bool) -> None:
        reread, before = self._is_stale, self._mentions
        if reread:
            await self._read_catalog(channel)
        if self._rules and (check_rules or reread):
            names = [tool["name"] for tool in self._definitions]
            self._mentions = await self._rules.mentions(names, self._tools.added_names(self._definitions), channel)
        if reread or self._mentions != before:
            self._tools.take(self._definitions, self._mentions, self._withheld)

    async def _read_catalog(self, channel: CallChannel) -> None:
        self._is_stale = False
        pages = await self._pages(channel)
        self._first_page = pages[0] | {"tools": []}
        definitions = [tool for page in pages for tool in tools_in(page)]
        if definitions != self._definitions or self._withheld:
            differences = await asyncio.to_thread(self._journal.note_catalog, definitions)
            self._withheld = {difference.tool for difference in differences if difference.tool and self._blocks}
        self._definitions = definitions

    async def _pages(self, channel: CallChannel) -> list[Json]:
        envelope = {name: value for name, value in channel.meta.items() if name.startswith(META)}
        params: Json = {"_meta": envelope} if channel.stateless else {}
        pages, cursors = [await self._server.request("tools/list", params)], []
        while pages[-1].get("nextCursor") and pages[-1]["nextCursor"] not in cursors:
            cursors.append(pages[-1]["nextCursor"])
            pages.append(await self._server.request("tools/list", params | {"cursor": cursors[-1]}))
        return pages
