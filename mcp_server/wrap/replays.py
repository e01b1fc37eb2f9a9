"""Making a recorded call again in a running relay, which alone has the server's command line and variables."""

import os
import threading
from collections.abc import Callable

from mcp_server.audit_log import CallRecord
from mcp_server.ipc import Message
from mcp_server.messages import META, Json, object_in


class Replay:
    """A call that `ariel log replay` has asked for."""

    def __init__(self, request: Message) -> None:
        self.of, self.actor, self.client = str(request["of"]), str(request["actor"]), str(request["client"])
        self.indirect = bool(request["indirect"])
        self.agreed = bool(request["agreed"])
        """The person has said yes."""
        self.call_id: str | None = None
        """That of its own audit line, once it has one."""
        self.ended = threading.Event()


class Replays:
    """Those under way, by the id of their request. The client sees neither the request nor its answer."""

    def __init__(self) -> None:
        self._under_way: dict[str, Replay] = {}
        self._id_start = f"ariel-again-{os.urandom(4).hex()}-"
        self._clients_meta: Json = {}
        self.reading_tools: set[str] = set()
        """Only these are called without a yes."""

    def note_request(self, params: Json) -> None:
        """In the stateless era, a request must say what the client's own do of the protocol."""
        self._clients_meta = object_in(params, "_meta") or self._clients_meta

    def find(self, request_id: object) -> Replay | None:
        return self._under_way.get(request_id) if isinstance(request_id, str) else None

    def is_answer(self, message: Message) -> bool:
        """Also if it comes too late."""
        request_id = message.get("id")
        return isinstance(request_id, str) and request_id.startswith(self._id_start) and "method" not in message

    def note_answer(self, message: Message) -> None:
        replay = self.find(message.get("id"))
        if replay:
            replay.ended.set()

    def claim(self, call: CallRecord) -> CallRecord:
        """A replay's audit line, with who asked for it. The replay learns its id."""
        for replay in list(self._under_way.values()):
            if replay.of == call.replay_of and replay.call_id is None:
                replay.call_id = call.id
                return call._replace(actor=replay.actor, client=replay.client)
        return call

    def give_up(self) -> None:
        for replay in list(self._under_way.values()):
            replay.ended.set()

    def make(self, request: Message, send: Callable[[Message], None]) -> Message:
        """It blocks until the call has ended, and gives the reply for the command."""
        replay, request_id = Replay(request), self._id_start + os.urandom(4).hex()
        if not replay.agreed and request["name"] not in self.reading_tools:
            return {"can_write": True}
        params = {"name": request["name"], "arguments": request["arguments"]}
        envelope = {name: value for name, value in self._clients_meta.items() if name.startswith(META)}
        if META + "protocolVersion" in envelope:
            params["_meta"] = envelope
        self._under_way[request_id] = replay
        try:
            send({"id": request_id, "method": "tools/call", "params": params})
            timed_out = not replay.ended.wait(request["seconds"])
            if timed_out:
                send({"method": "notifications/cancelled", "params": {"requestId": request_id}})
        finally:
            del self._under_way[request_id]
        return {"id": replay.call_id, "timed_out": timed_out}
