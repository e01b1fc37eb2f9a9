"""What a relay or a front remembers of its client's session, so that another process can take the session over."""

import os
import re
import threading
from typing import Any, NamedTuple

from mcp_server.errors import INTERNAL_ERROR
from mcp_server.ipc import Message, decode, encode

_LISTEN, _ACKNOWLEDGED = "subscriptions/listen", "notifications/subscriptions/acknowledged"
_CANCELLED, _TOOLS_CHANGED = "notifications/cancelled", "notifications/tools/list_changed"
_SESSION_STATE = ("initialize", "logging/setLevel", "resources/subscribe", "resources/unsubscribe")
_REPEATABLE = (*_SESSION_STATE, _LISTEN, "server/discover", "ping")
"""These and the listings do no harm when they arrive twice."""
_MOST_REPEATS = 2
_CONNECTION_CLOSED = -32000
_CAUSE, _UNAVAILABLE = "ariel/cause", "unavailable"
_REPLAY_ID = f"ariel-replay-{os.urandom(4).hex()}-"
"""Each process has its own, since its client may be another relay."""
_RESULT = re.compile(rb'\{"jsonrpc":"2\.0","id":(-?\d{1,18}|"[\w.:-]{0,200}"),"result":')

Id = int | str


class _Request:
    """One that the client waits on. Only a repeatable one is kept whole."""

    def __init__(self, message: Message) -> None:
        params = _params(message)
        self.method = str(message["method"])
        self.name = params.get("name") or params.get("uri") or self.method
        self.stateless = "io.modelcontextprotocol/protocolVersion" in _object(params.get("_meta"))
        is_repeatable = self.method in _REPEATABLE or self.method.endswith("/list")
        self.message = message if is_repeatable else None
        self.repeats = 0
        self.acknowledged = False


class Replay(NamedTuple):
    """A server that gets `rest` before it has answered the `greeting` may miss what the client can do."""

    greeting: bytes
    rest: bytes
    for_client: list[bytes]


class ClientSession:
    """The open requests and questions of a session, and the requests that set its state. Two threads use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._requests: dict[Id, _Request] = {}
        self._questions: dict[Id, Id] = {}
        """The server's open requests to the client: the id that the server used, by the id that the client saw."""
        self._state: dict[tuple[str, str], Message] = {}
        self._losses = 0
        self._uses_roots = False
        self._roots_question: Id | None = None
        self.is_greeted, self.has_roots = threading.Event(), threading.Event()
        """After a replay: the server has answered its greeting, and the client has answered it with its roots."""
        self.is_greeted.set()
        self.has_roots.set()
        self.note: str | None = None
        """For the end of the next tool's result."""

    @property
    def awaits_answers(self) -> bool:
        with self._lock:
            return any(request.method != _LISTEN for request in self._requests.values())

    def from_client(self, line: bytes, message: Message) -> bytes | None:
        """The line to send on. None for the answer to a question whose asker is gone."""
        message_id = id_in(message, "id")
        cancelled = cancelled_id(message)
        with self._lock:
            if cancelled is not None:
                self._requests.pop(cancelled, None)
            elif message_id is not None and "method" in message:
                self._requests[message_id] = _Request(message)
            elif message_id is not None and ("result" in message or "error" in message):
                return self._answer_to_question(line, message, message_id)
        return line

    def _answer_to_question(self, line: bytes, message: Message, seen_as: Id) -> bytes | None:
        if seen_as == self._roots_question:
            self.has_roots.set()
        asked_as = self._questions.pop(seen_as, None)
        if asked_as is None and self._losses:
            return None
        if asked_as in (None, seen_as):
            return line
        return encode(message | {"id": asked_as})

    def take_back(self, message: Message) -> bool:
        """Forget a request that could not be sent. False if it has been dealt with as lost meanwhile."""
        with self._lock:
            request = self._requests.get(message["id"])
            if request is None or request.repeats:
                return False
            del self._requests[message["id"]]
            return True

    def from_server(self, line: bytes, message: Message, stopping: bool = False) -> bytes | None:
        """The line to pass to the client, if any. For `message`, its `outline` is enough."""
        message_id = id_in(message, "id")
        with self._lock:
            if "method" in message:
                return self._for_client(line, message, message_id)
            if isinstance(message_id, str) and message_id.startswith(_REPLAY_ID):
                self.is_greeted.set()
                return None
            if message_id not in self._requests:
                return line
            request = self._requests[message_id]
            cut_short = request.method == _LISTEN or _object(message.get("error")).get("code") == _CONNECTION_CLOSED
            if stopping and cut_short:
                return None  # `lose_server` deals with it
            del self._requests[message_id]
            if request.message and request.method in _SESSION_STATE and "result" in message:
                self._remember(request.message)
            if self.note and request.method == "tools/call":
                return self._with_note(line)
        return line

    def _with_note(self, line: bytes) -> bytes:
        answer = decode(line)
        content = _object(answer.get("result")).get("content")
        if not isinstance(content, list):
            return line
        content.append({"type": "text", "text": self.note})
        self.note = None
        return encode(answer)

    def lose_server(self, reason: str) -> list[bytes]:
        """What to tell the client. Requests that are safe to repeat stay, for `replay`."""
        with self._lock:
            self._losses += 1
            lines = [_notification(_CANCELLED, {"requestId": seen, "reason": reason}) for seen in self._questions]
            self._questions.clear()
            for request_id, request in list(self._requests.items()):
                request.repeats += 1
                if request.message is None or (request.repeats > _MOST_REPEATS and request.method != _LISTEN):
                    del self._requests[request_id]
                    text = f"{reason} while `{request.name}` ran. It was not sent again, and may have taken effect."
                    lines.append(_failure(request_id, request, text))
            return lines

    def fail_all(self, text: str) -> list[bytes]:
        """For when no process can be had."""
        with self._lock:
            failed = {key: request for key, request in self._requests.items() if request.method != _LISTEN}
            for request_id in failed:
                del self._requests[request_id]
            return [_failure(request_id, request, text) for request_id, request in failed.items()]

    def replay(self) -> Replay:
        """The lines that bring a new process to where the last one was."""
        with self._lock:
            greeting, rest, for_client = b"", b"", []
            for number, message in enumerate(self._state.values()):
                line = encode(message | {"id": f"{_REPLAY_ID}{number}"})
                if message["method"] == "initialize":
                    greeting, line = line, _notification("notifications/initialized", {})
                    for_client.append(_notification(_TOOLS_CHANGED, {}))  # what the session had loaded is unloaded
                    self.is_greeted.clear()
                    if self._uses_roots:
                        self.has_roots.clear()
                rest += line
            rest += b"".join(encode(request.message) for request in self._requests.values() if request.message)
            return Replay(greeting, rest, for_client)

    def _remember(self, message: Message) -> None:
        uri = str(_params(message).get("uri"))
        if message["method"] == "resources/unsubscribe":
            self._state.pop(("resources/subscribe", uri), None)
        else:
            self._state[message["method"], uri] = message

    def _for_client(self, line: bytes, message: Message, message_id: Id | None) -> bytes | None:
        """A request or notification of the server, with the ids that the client knows."""
        if message_id is not None:
            seen = self._seen_as(message_id)
            self._questions[seen] = message_id
            if message["method"] == "roots/list":
                self._uses_roots, self._roots_question = True, seen
            if seen != message_id:
                return encode(message | {"id": seen})
        elif message["method"] == _ACKNOWLEDGED:
            return self._acknowledgement(line, message)
        asked_as = cancelled_id(message)
        if asked_as is not None:
            seen = self._seen_as(asked_as)
            was_open = self._questions.pop(seen, None) is not None
            if was_open and seen != asked_as:
                return encode(message | {"params": _params(message) | {"requestId": seen}})
        return line

    def _acknowledgement(self, line: bytes, message: Message) -> bytes | None:
        params = _params(message)
        meta = _object(params.get("_meta"))
        stream_id = id_in(meta, "io.modelcontextprotocol/subscriptionId")
        if stream_id not in self._requests:
            return line
        stream = self._requests[stream_id]
        if not stream.acknowledged:
            stream.acknowledged = True
            return line
        # To the client it is still the same stream, which may have missed a change.
        if _object(params.get("notifications")).get("toolsListChanged"):
            return encode(message | {"method": _TOOLS_CHANGED, "params": {"_meta": meta}})
        return None

    def _seen_as(self, question_id: Id) -> Id:
        """Each process counts from the start, and a late answer to the last one must not settle a new question."""
        if self._losses:
            return f"{self._losses}:{question_id}"
        return question_id


def outline(line: bytes) -> Message:
    """A server's message. A result in the usual form is left empty, and not parsed: it may be large."""
    usual = _RESULT.match(line)
    if usual:
        line = b'{"id":%s,"result":{}}' % usual[1]
    return decode(line)


def id_in(holder: Message, key: str) -> Id | None:
    value = holder.get(key)
    if isinstance(value, int | str) and not isinstance(value, bool):
        return value
    return None


def cancelled_id(message: Message) -> Id | None:
    if message.get("method") != _CANCELLED:
        return None
    return id_in(_params(message), "requestId")


def _object(value: Any) -> Message:
    return value if isinstance(value, dict) else {}


def _params(message: Message) -> Message:
    return _object(message.get("params"))


def _notification(method: str, params: Message) -> bytes:
    message: Message = {"jsonrpc": "2.0", "method": method}
    if params:
        message["params"] = params
    return encode(message)


def _failure(request_id: Id, request: _Request, text: str) -> bytes:
    return encode(
        {"jsonrpc": "2.0", "id": request_id} | failed_answer(request.method, text, stateless=request.stateless)
    )


def failed_answer(method: str, text: str, *, stateless: bool) -> Message:
    """A tool's failure is a result, so that the model reads it."""
    if method != "tools/call":
        return {"error": {"code": INTERNAL_ERROR, "message": text}}
    result = unanswered(text)
    if stateless:
        result["resultType"] = "complete"
    return {"result": result}


def unanswered(text: str) -> Message:
    """Ariel's result for a call that the server did not answer. Its mark tells a relay so."""
    return {"content": [{"type": "text", "text": text}], "isError": True, "_meta": {_CAUSE: _UNAVAILABLE}}


def is_unanswered(result: Message) -> bool:
    return result.get("isError") is True and _object(result.get("_meta")).get(_CAUSE) == _UNAVAILABLE
