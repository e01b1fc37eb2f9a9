"""The front: it copies lines between its client and the background process, and outlasts that process."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, NoReturn

from mcp_server import hangups
from mcp_server.config.environment import Environment
from mcp_server.flags import Flags, as_words
from mcp_server.ipc import Message, decode, encode
from mcp_server.sharing.address import CannotShare
from mcp_server.sharing.front_settings import FrontSettings
from mcp_server.sharing.link import BadSettings, FrontLink, join, link_to_child
from mcp_server.sharing.protocol import CONTROL
from mcp_server.stderr import ERROR, WARNING, say, set_level
from mcp_server.wrap.session import ClientSession, id_in, outline

_GOODBYE_SECONDS = 10
_MOST_CRASHES, _CRASH_WINDOW_SECONDS = 3, 60


def serve_if_shared(flags: Flags) -> None:
    """Returns only if this process must serve by itself, or report its bad settings."""
    settings = FrontSettings(flags, Environment())
    if not (settings.shared and settings.on_stdio):
        return
    hangups.release()
    set_level(settings.value("log_level"))
    try:
        link, longest_line = join(settings)
    except BadSettings:
        return
    except CannotShare as reason:
        say_private(reason)
        return
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    _serve(settings, link, longest_line)


def _serve(settings: FrontSettings, link: FrontLink, longest_line: int) -> NoReturn:
    def connect() -> tuple[FrontLink, int]:
        return join(FrontSettings(settings.flags, settings.environment))

    def start_private() -> FrontLink:
        words = as_words({**settings.flags, "shared": False})
        return link_to_child([sys.executable, "-P", "-m", "mcp_server", "serve", *words], os.environ)

    front = Front(link, longest_line, connect, start_private, os.fdopen(1, "wb", closefd=False))
    try:
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, signal.default_int_handler)
        carrier = threading.Thread(target=front.carry, args=(os.fdopen(0, "rb", 1 << 16, closefd=False),), daemon=True)
        carrier.start()
        while carrier.is_alive():
            carrier.join(1)  # a signal that another thread receives does not wake this one
    except KeyboardInterrupt:
        with suppress(KeyboardInterrupt):
            front.leave(_GOODBYE_SECONDS)
    # Another thread may be blocked in a read or write. If the carrier has failed, its traceback is on stderr.
    os._exit(0 if front.is_leaving else 1)


class Front:
    """The thread that calls `carry` carries the client's lines, and a thread for each link carries the answers.

    Both block when their reader is slow, which passes the back-pressure on.
    """

    def __init__(
        self,
        link: FrontLink,
        longest_line: int,
        connect: Callable[[], tuple[FrontLink, int]],
        start_private: Callable[[], FrontLink],
        answers: IO[bytes],
    ) -> None:
        """`connect` gives another link when this one is lost, and `start_private` one where that fails."""
        self._link, self._longest_line = link, longest_line
        self._connect, self._start_private = connect, start_private
        self._session = ClientSession()
        self._stdout = answers
        self._writing = threading.Lock()
        self._sending = threading.Lock()
        """Held to send a request or to replace the link, so that a replay never repeats a request being sent."""
        self._crashes: list[float] = []
        self.is_leaving = False

    def carry(self, requests: IO[bytes]) -> None:
        """It returns when the client has left."""
        self._start_reading(self._link)
        with suppress(OSError):
            self._carry_requests(requests)
        self.leave(None)

    def leave(self, seconds: float | None) -> None:
        """The last answers still reach the client."""
        self.is_leaving = True
        self._link.end_input()
        self._link.closed.wait(seconds)

    def _carry_requests(self, stdin: IO[bytes]) -> None:
        while line := stdin.readline(self._longest_line + 1):
            if line.endswith(b"\n") or len(line) <= self._longest_line:
                self._forward(line, decode(line))
            else:  # too long to hold: the other side will refuse it
                with self._sending:
                    link = self._working_link()
                while line:
                    link.send(line)
                    if line.endswith(b"\n"):
                        break
                    line = stdin.readline(1 << 16)

    def _forward(self, line: bytes, message: Message) -> None:
        is_request = "method" in message and id_in(message, "id") is not None
        if not is_request:
            sendable = self._session.from_client(line, message)
            if sendable:
                self._link.send(sendable)  # with the process gone, there is nothing left for it to be about
        elif message["method"] == "ping" and self._link.closed.is_set():
            self._write([encode({"jsonrpc": "2.0", "id": message["id"], "result": {}})])
        else:
            with self._sending:
                self._forward_request(line, message)

    def _forward_request(self, line: bytes, message: Message) -> None:
        for attempts_left in (2, 1, 0):
            link = self._working_link()
            self._session.from_client(line, message)
            if link.send(line):
                return
            if link.problem or not attempts_left:
                self._write(self._session.fail_all(link.problem or "Ariel's background process keeps ending."))
                return
            if not self._session.take_back(message):
                return
            link.closed.wait()

    def _working_link(self) -> FrontLink:
        """A closed one, with its `problem`, if no process can be had."""
        link = self._link
        if not link.closed.is_set() and (link.stopping or link.is_orphaned):
            link.end_input()
            link.closed.wait()
        if link.closed.is_set():
            self._reconnect()
        return self._link

    def _reconnect(self) -> None:
        try:
            link, is_private = self._next_link()
        except (BadSettings, OSError, ImportError) as error:  # the last two while an upgrade has removed the files
            problem = f"Ariel cannot start again: {error}"
            if problem != self._link.problem:
                say(f"ariel: error: {problem}", ERROR)
            self._link.problem = problem
            self._write(self._session.fail_all(problem))
            return
        replay = self._session.replay()
        link.send(replay.greeting)
        self._start_reading(link)
        while is_private and not link.closed.is_set():  # it may be a wrapped server, and not an Ariel
            if self._session.is_greeted.wait(0.05):
                break
        self._link = link
        link.send(replay.rest)
        self._write(replay.for_client)

    def _next_link(self) -> tuple[FrontLink, bool]:
        """With whether it is a private one."""
        try:
            link, self._longest_line = self._connect()
        except CannotShare as reason:
            say_private(reason)
            return self._start_private(), True
        return link, False

    def _start_reading(self, link: FrontLink) -> None:
        threading.Thread(target=self._carry_answers, args=(link,), daemon=True).start()
        threading.Thread(target=link.watch, args=(lambda: self._session.awaits_answers,), daemon=True).start()

    def _carry_answers(self, link: FrontLink) -> None:
        with suppress(OSError):
            for line in link.reader:
                if line.endswith(b"\n"):  # never half a line from a dying process
                    self._take(line, link)
        link.close()
        crashed = not link.stopping
        how = "was stopped"
        if link.unresponsive:
            how = "stopped answering"
            say(f"ariel: warning: This client no longer waits: {link.unresponsive}.", WARNING)
        elif crashed:
            how = "ended unexpectedly"
            say("ariel: warning: The background process ended unexpectedly. Another takes its place.", WARNING)
        if link.has_state and (crashed or link.unresponsive):
            lost = "what its servers held from earlier calls is gone"
            self._session.note = f"Ariel's background process {how}, so {lost}."
        if not self.is_leaving:
            self._write(self._session.lose_server(f"Ariel's background process {how}"))
        link.closed.set()
        # After an orderly stop, only the client's next request starts another process.
        if not self.is_leaving and (self._session.awaits_answers or (crashed and not self._keeps_crashing())):
            with self._sending:
                self._working_link()

    def _take(self, line: bytes, link: FrontLink) -> None:
        if line.startswith(CONTROL):
            control = decode(line[len(CONTROL) :])
            if "stopping" in control:
                link.stopping = True
            if "has_state" in control:
                link.has_state = True
            if "stderr" in control:
                say(control["stderr"], control.get("level", WARNING))  # an older process gives none
            return
        passed = self._session.from_server(line, outline(line), link.stopping and not self.is_leaving)
        if passed:
            self._write([passed])

    def _keeps_crashing(self) -> bool:
        now = time.monotonic()
        self._crashes = [*(crash for crash in self._crashes if now - crash < _CRASH_WINDOW_SECONDS), now]
        return len(self._crashes) > _MOST_CRASHES

    def _write(self, lines: list[bytes]) -> None:
        try:
            with self._writing:
                self._stdout.writelines(lines)
                self._stdout.flush()
        except OSError:  # the client has gone
            os._exit(0)


def say_private(reason: CannotShare) -> None:
    say(f"ariel: warning: Cannot share: {reason}. Serving this client privately.", WARNING)
