"""The requests that wait while a server is restarted."""

import threading
from collections import deque
from collections.abc import Callable

from mcp_server.ipc import Message
from mcp_server.wrap.session import cancelled_id


class WaitingRequests:
    """They keep their order. The client's other lines pass them, since a call under way may need one to end."""

    def __init__(self, renew: Callable[[], bool], pass_on: Callable[[bytes, Message], None]) -> None:
        """`renew` restarts the server if that is due. It gives False if the server did not come back."""
        self._renew, self._pass_on = renew, pass_on
        self._lines: deque[tuple[bytes, Message]] = deque()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def takes(self, line: bytes, message: Message, is_outdated: Callable[[], object]) -> bool:
        """If so, the line is passed on later."""
        with self._lock:
            must_wait = _is_request(message) and (self._lines or is_outdated())
            if not must_wait and not self._has(cancelled_id(message)):
                return False
            self._lines.append((line, message))
            if len(self._lines) == 1:
                self._thread = threading.Thread(target=self._pass_all, daemon=True)
                self._thread.start()
            return True

    def wait(self) -> None:
        if self._thread:
            self._thread.join()

    def unsent(self) -> list[tuple[bytes, Message]]:
        with self._lock:
            return list(self._lines)

    def _has(self, request_id: object) -> bool:
        return request_id is not None and any(message.get("id") == request_id for _, message in self._lines)

    def _is_cancelled(self, request: Message) -> bool:
        with self._lock:
            return "id" in request and any(cancelled_id(later) == request["id"] for _, later in self._lines)

    def _pass_all(self) -> None:
        while self._renew():
            line, message = self._lines[0]
            if not self._is_cancelled(message):
                self._pass_on(line, message)
            with self._lock:
                self._lines.popleft()
                if not self._lines:
                    return


def _is_request(message: Message) -> bool:
    """A batch, which has no message, may hold one. A ping must not wait for a long call's end."""
    if not message:
        return True
    return "id" in message and message.get("method") not in (None, "ping")
