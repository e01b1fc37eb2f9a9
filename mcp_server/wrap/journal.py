"""What `ariel wrap` notes of the messages that pass: an audit line for each call, and the server's catalog."""

import re
import threading
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mcp_server.audit_log import UNKNOWN_TOOL, AuditLog, CallRecord, Cause, Withheld, new_call_id
from mcp_server.audit_log.exchange import Exchange, Setup
from mcp_server.audit_log.lines import FAILURES, estimated_tokens, outcome_of, sizes_of
from mcp_server.audit_log.memory_servers import is_ariel, may_be_memory_tool
from mcp_server.config.secrets import (
    distinct_secrets,
    evident_secrets,
    longest_first,
    masked,
    values_in_line,
    without_paths,
)
from mcp_server.ipc import encode
from mcp_server.masking.known import RESULT, SERVER_ERROR
from mcp_server.masking.marks import refusal
from mcp_server.masking.watch import watch_of
from mcp_server.messages import (
    GREETINGS,
    META,
    Json,
    McpRequest,
    client_info,
    failure,
    hinted_effect,
    object_in,
    safe_message,
    server_info,
    title_and_instructions,
)
from mcp_server.stderr import DEBUG, WARNING, call_line, say, shows
from mcp_server.upstream.catalog.pins import Difference, Pins, kind_of_client
from mcp_server.wording import some_of
from mcp_server.wrap.known import KnownServers
from mcp_server.wrap.recording import record_limits, record_setup
from mcp_server.wrap.replays import Replay, Replays
from mcp_server.wrap.session import Id, cancelled_id, id_in, is_unanswered
from mcp_server.wrap.target import Target
from mcp_server.wrap.trace_context import with_trace_context

if TYPE_CHECKING:
    from mcp_server.tracing.spans import CallSpan, CallTracer

_TOOL_NAME = re.compile(r"[\w./-]{1,128}")
_PRIVATE_PART = re.compile(r"://[^/]*@|[?#]")
_MOST_NAMED = 10
_WARNING_AND_BELOW = ("debug", "info", "notice", "warning")


class Request(NamedTuple):
    """A request that waits for its answer."""

    method: str
    params: Json
    started: float
    call_id: str | None = None
    """A call's id in the audit log."""
    span: "CallSpan | None" = None
    replay: Replay | None = None


class Journal:
    """No failure of its own reaches the client or the server."""

    def __init__(self, target: Target) -> None:
        self._target = self.launched = target
        self.stored = watch_of(target.data_dir)
        self.is_plain = target.is_plain
        self._known = KnownServers(target.data_dir)
        limits = record_limits(target, warn)
        self._audit = AuditLog(target.data_dir, target.audit_bytes, warn, limits, target.environment.home)
        self._project = str(target.settings.value("project") or "") or None
        self._has_memory_tools = False
        if target.asks_to_record and not target.audit_bytes:
            warn("Nothing is recorded, since the audit log is off. Turn `audit` on.")
        self._watched = (*GREETINGS, "tools/list", "tools/call") if target.is_plain else ()
        """Where a policy stands between, it tells the journal what the server itself said."""
        self._open: dict[Id, Request] = {}
        self._pages: list[Json] = []
        self._tools: set[str] | None = None
        self._answered: set[str] = set()
        """Until there is a catalog, the names whose calls have succeeded."""
        self._saving: threading.Thread | None = None
        self._lock = threading.Lock()
        self.greeting: Json = {}
        self.client: str | None = None
        self._kind_of_client = ""
        self._takes_warnings = True
        self.tell_client: Callable[[bytes], object] = lambda _: None
        self.tracer: CallTracer | None = None
        self.replays = Replays()
        self.has_client = False
        """The client has listed or called a tool, so the server is ready for a call."""
        self.client_has_left = False
        """So a call that gets no answer is cancelled, and has not failed."""
        self.calls = 0
        self.last_call = time.monotonic()
        self.setup = record_setup(target, self.secrets) if target.asks_to_record and target.audit_bytes else None
        """None unless calls are recorded."""

    @property
    def active_calls(self) -> int:
        return sum(request.method == "tools/call" for request in list(self._open.values()))

    @cached_property
    def secrets(self) -> tuple[str, ...]:
        target = self._target
        values = [*target.variables.items(), *values_in_line(target.command)]
        found = distinct_secrets(evident_secrets(without_paths(values, target.cwd or ".")))
        if target.launch:
            found.update(target.launch.evident_secrets)
        return longest_first(found)

    @cached_property
    def pins(self) -> Pins:
        path = self._target.pins_path or self._known.pins_path(self._target.name)
        return Pins(path, self.secrets, warn, self.stored)

    def mask(self, text: str) -> str:
        masks = self.stored.current()
        return masked(masks.text(text, SERVER_ERROR) if masks else text, self.secrets)

    def refuse_mask(self, message: Json) -> Json | None:
        """The answer to a call that holds a secret's mask, which is audited. A policy's gateway does this itself."""
        masks = self.stored.current() if self.is_plain and message.get("method") == "tools/call" else None
        params = object_in(message, "params")
        name = masks.mark_in(params.get("arguments")) if masks else None
        if name is None:
            return None
        result = failure(refusal(name))
        if META + "protocolVersion" in object_in(params, "_meta"):
            result["resultType"] = "complete"
        answer = {"jsonrpc": "2.0", "id": message.get("id"), "result": result}
        self.note_call(self.begin_call(params, self.mcp_request(message | answer)), answer, Cause.DENIED)
        self.replays.note_answer(answer)
        return answer

    def from_client(self, message: Json) -> None:
        method, params = message.get("method"), object_in(message, "params")
        if self.client is None and "name" in client_info(params):
            self.client = str(client_info(params)["name"])[:100]
        if method == "initialize":
            self._kind_of_client = kind_of_client(object_in(params, "capabilities"))
        elif method == "tools/list" and META + "clientCapabilities" in object_in(params, "_meta"):
            self._kind_of_client = kind_of_client(object_in(params["_meta"], META + "clientCapabilities"))
        elif method == "logging/setLevel":
            self._takes_warnings = params.get("level") in _WARNING_AND_BELOW
        if method in ("tools/list", "tools/call"):
            self.has_client = True
            self.replays.note_request(params)
        request_id = id_in(message, "id")
        if method not in self._watched or request_id is None:
            self._finish(cancelled_id(message), {})
        elif method == "tools/call":
            self._open[request_id] = self.begin_call(params, self.mcp_request(message))
        else:
            self._open[request_id] = Request(str(method), params, time.perf_counter())

    def from_server(self, message: Json) -> None:
        if "method" not in message:
            self._finish(id_in(message, "id"), message)
            self.replays.note_answer(message)

    def mcp_request(self, message: Json) -> McpRequest:
        meta = object_in(object_in(message, "params"), "_meta")
        revision = meta.get(META + "protocolVersion") or self.greeting.get("protocolVersion")
        return McpRequest(message["id"], revision, "pipe")

    def begin_call(self, params: Json, request: McpRequest) -> Request:
        span = self.tracer.start(object_in(params, "_meta"), request) if self.tracer else None
        replay = self.replays.find(request.id)
        return Request("tools/call", params, time.perf_counter(), new_call_id(), span, replay)

    def traced(self, line: bytes, message: Json) -> bytes:
        """The client's line, with the context of its span if it is a call that has one."""
        request_id = id_in(message, "id") if self.tracer and message.get("method") == "tools/call" else None
        opened = None if request_id is None else self._open.get(request_id)
        if opened and opened.span:
            return with_trace_context(line, opened.span.context)
        return line

    def note_call(self, request: Request, answer: Json, cause: Cause | None = None) -> None:
        """`answer` is the server's message, or empty if there is none. `cause` is for a failure that Ariel has seen."""
        elapsed = round((time.perf_counter() - request.started) * 1000, 3)
        result = object_in(answer, "result") if "result" in answer else None
        outcome = outcome_of(result, rejected="error" in answer)
        if cause and not answer:
            outcome = "error"
        elif is_unanswered(result or {}):
            cause = Cause.UNAVAILABLE
        size, text_size = sizes_of(result or {})
        tokens = estimated_tokens(text_size)
        name = self._name_on_record(request.params.get("name"), succeeded=outcome == "ok")
        call = CallRecord(
            *(round(time.time(), 3), "", name, "flat", outcome, elapsed, size, tokens, tokens),
            id=request.call_id,
            cause=cause or _cause_of(outcome, is_unknown=name == UNKNOWN_TOOL and bool(self._tools)),
        )
        if request.replay:
            call = call._replace(replay_of=request.replay.of)
        if request.span:
            request.span.end(call._replace(server=self._target.name), object_in(answer, "error").get("code"))
        exchange = None
        if self.setup:
            self._has_memory_tools |= is_ariel(server_info(result or {}), () if self._tools else self._answered)
            if not self._tools and may_be_memory_tool(name):
                call = call._replace(withheld=Withheld.MEMORY)
            # With no catalog, only success shows that the call was meant for this server, and not for a memory tool.
            elif name != UNKNOWN_TOOL and (self._tools or outcome == "ok"):
                parts: Json = {part: answer[part] for part in ("result", "error") if part in answer}
                exchange = self.exchange({"sent": request.params.get("arguments") or {}, **parts}, self.setup)
        self.record(call, None, exchange)

    def follow(self, launched: Target) -> None:
        """The server restarts with other secrets, so a replay must see another launch. Its name and source stay."""
        self.launched = launched
        if self.setup:
            secrets = [*self.setup.secrets, *launched.secrets.values()]
            self.setup = record_setup(launched, secrets)._replace(source=self.setup.source)

    def exchange(self, parts: Json, setup: Setup) -> Exchange:
        return self._audit.exchange(parts, setup)

    def record(self, call: CallRecord, folder: Path | None = None, exchange: Exchange | None = None) -> None:
        """What a gateway between them knows of the owner and the folder is replaced by the relay's own."""
        target = self._target
        self.calls += 1
        self.last_call = time.monotonic()
        if shows(DEBUG):
            say(f"ariel: debug: {safe_message(call_line(call))}", DEBUG)
        if not target.audit_bytes:
            return
        if call.replay_of:
            call = self.replays.claim(call)
        withheld = call.withheld
        if self.setup and (self._has_memory_tools or is_ariel(server_info(self.greeting), ())):
            withheld, exchange = Withheld.MEMORY, None
        elif self.setup and not (exchange or withheld):
            withheld = Withheld.NO_TOOL if call.failed else Withheld.OWN_TOOL
        call = call._replace(
            owner=target.owner,
            server=target.name,
            wrapped=True,
            actor=call.actor or target.owner,
            client=call.client or self.client,
            project=self._project,
            withheld=withheld,
        )
        self._audit.record(call, None if self._project else target.environment.cwd, exchange)

    def note_catalog(self, tools: list[Json]) -> list[Difference]:
        """Keep it for the commands, and give the definitions that are not approved. It blocks."""
        target = self._target
        self._note_names(tools)
        with self._lock:
            self._save(tools, None)
            if target.pin == "off":
                return []
            differences = self.unapproved(self.greeting, tools)
        if differences:
            fate = "withheld" if target.pin == "block" else "served"
            named = some_of([difference.label for difference in differences], _MOST_NAMED)
            review = f"Run `ariel approve {target.name}` to review the change."
            self._warn_client(f"Server '{target.name}': new or changed definitions are {fate}: {named}. {review}")
        return differences

    def unapproved(self, greeting: Json, tools: list[Json]) -> list[Difference]:
        catalog = *title_and_instructions(greeting), tools
        return self.pins.differences(catalog, self._kind_of_client, strict=self._target.pin == "block")

    def note_problem(self, problem: str | None) -> None:
        problem = problem and self.mask(problem)
        with self._lock:
            self._save(None, problem)

    def drop_open_calls(self) -> None:
        """For when the server has ended."""
        cause = None if self.client_has_left else Cause.UNAVAILABLE
        for request_id in list(self._open):
            self._finish(request_id, {}, cause)
        self.replays.give_up()

    def close(self) -> None:
        self.drop_open_calls()
        self._audit.close()
        if self._saving:
            self._saving.join(timeout=2)

    def _warn_client(self, text: str) -> None:
        """Also in a log message, where the protocol lets this server send one unasked."""
        warn(text)
        logs = "protocolVersion" in self.greeting and "logging" in object_in(self.greeting, "capabilities")
        if logs and self._takes_warnings:
            params = {"level": "warning", "logger": "ariel", "data": safe_message(text)}
            self.tell_client(encode({"jsonrpc": "2.0", "method": "notifications/message", "params": params}))

    def _finish(self, request_id: Id | None, answer: Json, cause: Cause | None = None) -> None:
        opened = None if request_id is None else self._open.pop(request_id, None)
        if opened is None:
            return
        method = opened.method
        try:
            if method == "tools/call":
                self.note_call(opened, answer, cause)
            elif "result" in answer and method == "tools/list":
                self._note_page(object_in(answer, "result"), is_first=opened.params.get("cursor") is None)
            elif "result" in answer:
                self.greeting = object_in(answer, "result")
        except Exception as error:  # its text might quote the answer
            warn(f"An answer to {method} could not be noted: {type(error).__name__}.")

    def _note_page(self, page: Json, *, is_first: bool) -> None:
        if is_first:
            self._pages = []
        self._pages += tools_in(page)
        if not page.get("nextCursor"):
            self._note_names(self._pages)
            self._saving = threading.Thread(target=self.note_catalog, args=(self._pages,), daemon=True)
            self._saving.start()

    def _note_names(self, tools: list[Json]) -> None:
        self._tools = {tool["name"] for tool in tools}
        if not self._target.options.get("effects"):  # they may overrule a hint
            self.replays.reading_tools = {tool["name"] for tool in tools if hinted_effect(tool) == "read"}
        self._has_memory_tools |= bool(self.setup) and is_ariel({}, self._tools)

    def _name_on_record(self, tool: object, *, succeeded: bool) -> str:
        """A model may send anything as a name. Without a catalog, it must have succeeded or been listed before."""
        if not isinstance(tool, str):
            return UNKNOWN_TOOL
        if self._tools:
            return tool if tool in self._tools else UNKNOWN_TOOL
        if succeeded and _TOOL_NAME.fullmatch(tool):
            self._answered.add(tool)
        return tool if tool in self._answered or tool in self._earlier_tools else UNKNOWN_TOOL

    @cached_property
    def _earlier_tools(self) -> set[str]:
        known = self._known.get(self._target.name)
        return {tool["name"] for tool in tools_in({"tools": known.tools})} if known else set()

    def _save(self, tools: list[Json] | None, problem: str | None) -> None:
        if tools and self.stored.current_problem():
            tools = None
        elif tools and self.stored.masks:  # they may have been listed before the secrets could be read
            tools = self.stored.masks.value(tools, RESULT)
        remote = self._target.remote
        url = remote.url if remote and _is_public(remote.url, remote.mask(remote.url)) else None
        try:
            self._known.save(self._target.name, tools, problem, url, self.secrets)
        except OSError as error:
            warn(f"Nothing can be noted in {self._known.folder}: {error.strerror}. The server is not affected.")


def _cause_of(outcome: str, *, is_unknown: bool) -> Cause | None:
    if outcome not in FAILURES:
        return None
    if is_unknown:
        return Cause.UNKNOWN_TOOL
    return Cause.TOOL_ERROR if outcome == "error" else Cause.SERVER_ERROR


def _is_public(url: str, masked_url: str) -> bool:
    """A key need not look like one, and may stand alone as the user's name or the query."""
    return url == masked_url and not _PRIVATE_PART.search(url)


def tools_in(page: Json) -> list[Json]:
    """Those that have a name."""
    listed = page.get("tools")
    if not isinstance(listed, list):
        return []
    return [tool for tool in listed if isinstance(tool, dict) and isinstance(tool.get("name"), str) and tool["name"]]


def warn(text: str) -> None:
    say(f"ariel: warning: {safe_message(text)}", WARNING)
