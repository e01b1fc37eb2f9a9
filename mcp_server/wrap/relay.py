"""The relay: it copies lines between a client and one server, changing only stored secrets, until either ends."""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import NoReturn

from mcp_server.ipc import Message, decode, decode_batch, encode
from mcp_server.stderr import ERROR, INFO, say
from mcp_server.wrap.journal import Journal
from mcp_server.wrap.masked_lines import read_line
from mcp_server.wrap.peers import GRACE_SECONDS, CannotStart, Peer, end_input, send
from mcp_server.wrap.session import ClientSession, Replay
from mcp_server.wrap.waiting_requests import WaitingRequests

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGINT", "SIGHUP") if hasattr(signal, name)]
_POLL_SECONDS = 0.05
_SIGNAL_SECONDS = 1
"""A signal that another thread receives does not wake the main one, which alone runs handlers."""
_LINGER_SECONDS = 5
"""How long a server may go on after its client has left and its last request is answered."""
_RESTART_SECONDS = 120
_ROOTS_SECONDS, _APPLYING_SECONDS = 2, 0.1


class Relay:
    """A thread carries each direction, and blocks when its reader is slow. The main thread starts and ends servers."""

    def __init__(self, server: Peer, start_another: Callable[[], Peer], journal: Journal, advice: str = "") -> None:
        """With `advice`, the requests that a failed server leaves open get an error which has it."""
        self._advice = advice
        self.server, self._start_another, self._journal = server, start_another, journal
        self._session = ClientSession()
        self._stdout = os.fdopen(1, "wb", closefd=False)
        journal.tell_client = partial(send, self._stdout)
        self._sending = threading.Lock()
        """Held to send a line or to replace the server."""
        self._jobs: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._client_left = threading.Event()
        self._restarting = threading.Lock()
        """Requests wait while it is held."""
        self._parent = os.getppid()
        self._is_passing = False
        """A line of the server has been read, and the client has not yet taken it."""
        self._is_signalled = False
        self._replaced: Peer | None = None
        self._waiting = WaitingRequests(self._renew_sandbox, self._pass_on)
        self._why_gone = "has ended"
        self.on_exit: list[Callable[[], None]] = [journal.close]

    def run(self) -> NoReturn:
        for number in _SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under `nohup`
                signal.signal(number, self._on_signal)
        self._follow(self.server)
        _in_thread(self._carry_requests)
        while True:
            try:
                job = self._jobs.get(timeout=_SIGNAL_SECONDS)
            except Empty:
                continue
            job()

    def restart(self) -> str | None:
        """From any thread. Calls under way finish first. Returns why the server did not come back, if it did not."""
        deadline = time.monotonic() + _RESTART_SECONDS
        while self._session.awaits_answers and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        with self._restarting:
            outcome: SimpleQueue[Replay | str] = SimpleQueue()
            self._jobs.put(lambda: outcome.put(self._replace_server()))
            replay = outcome.get()
            if isinstance(replay, str):
                return replay
            self._finish_handshake(replay)
        return None

    def _finish_handshake(self, replay: Replay) -> None:
        """A server takes up roots in the background and confirms nothing, so a call right behind could miss them."""
        self._session.is_greeted.wait(_RESTART_SECONDS)
        awaits_roots = not self._session.has_roots.is_set()
        with self._sending:
            send(self.server.input, replay.rest)
        send(self._stdout, b"".join(replay.for_client))
        if awaits_roots and self._session.has_roots.wait(_ROOTS_SECONDS):
            time.sleep(_APPLYING_SECONDS)

    def send_own(self, fields: Message) -> None:
        """Send a message as if it were the client's. From any thread."""
        message = {"jsonrpc": "2.0", **fields}
        if self._journal.refuse_mask(message):
            return
        self._renew_sandbox()
        with self._sending:
            self._journal.from_client(message)
            send(self.server.input, encode(message))

    def _on_signal(self, number: int, _: object) -> None:
        self._is_signalled = self._journal.client_has_left = True
        self._jobs.put(partial(self._exit, 128 + number, number))

    def _is_over(self) -> bool:
        """The client has left, and has every answer that it asked for."""
        return self._client_left.is_set() and not self._session.awaits_answers and not self._is_passing

    def _carry_requests(self) -> None:
        with suppress(OSError):
            for line in os.fdopen(0, "rb", 1 << 16, closefd=False):
                message = decode(line)
                if b"ariel" in line or b"\\u00" in line:  # no other line can hold a mask
                    if self._refuses(message):
                        continue
                    if not message:
                        line = self._without_refused(line)
                if not self._waiting.takes(line, message, self._is_not_ready):
                    self._pass_on(line, message)
        self._waiting.wait()
        self._journal.client_has_left = True
        self._client_left.set()
        end_input(self.server)
        while not self._is_over() and os.getppid() == self._parent:
            time.sleep(_POLL_SECONDS)
        time.sleep(_LINGER_SECONDS)
        self._jobs.put(partial(self._exit, 0))

    def _pass_on(self, line: bytes, message: Message) -> None:
        with self._sending:
            for each in _messages_in(line, message):
                self._journal.from_client(each)
            sendable = self._session.from_client(self._journal.traced(line, message), message)
            if sendable:
                send(self.server.input, sendable)

    def _is_not_ready(self) -> bool:
        return self._restarting.locked() or self.server.replaced_path() is not None

    def _renew_sandbox(self) -> bool:
        """Wait for a restart under way, and restart a server whose sandbox is outdated. False if it stays away."""
        with self._restarting:
            path = self.server.replaced_path()
        if path is None:
            return True
        from mcp_server.sandbox.mounted import restart_cause

        event = self._journal.mask(
            f"Server '{self._journal.launched.name}' was started anew, since it {restart_cause(path)}."
        )
        if self.restart():
            return False
        say(f"ariel: {event}", INFO)
        self._session.note = f"{event} What it held from earlier calls is gone."
        return True

    def _fail_waiting(self) -> None:
        """The server has ended, or has not come back from the restart that they waited for."""
        unsent = self._waiting.unsent()
        if not unsent:
            return
        for line, message in unsent:
            for each in _messages_in(line, message):
                self._journal.from_client(each)
                self._session.from_client(line, each)
        text = f"Server '{self._journal.launched.name}' had to be restarted, and {self._why_gone}."
        say(f"ariel: {text}", ERROR)
        send(self._stdout, b"".join(self._session.fail_all(text)))

    def _refuses(self, message: Message) -> bool:
        answer = self._journal.refuse_mask(message)
        if answer and "id" in message:
            send(self._stdout, encode(answer))
        return answer is not None

    def _without_refused(self, line: bytes) -> bytes:
        """A batch's refused calls are answered in a batch of their own."""
        judged = [(each, self._journal.refuse_mask(each)) for each in decode_batch(line)]
        if not any(answer for _, answer in judged):
            return line
        send(self._stdout, _batch_of([answer for each, answer in judged if answer and "id" in each]))
        return _batch_of([each for each, answer in judged if not answer])

    def _carry_answers(self, server: Peer) -> None:
        with suppress(OSError):
            for line in server.output:
                is_cut_short = server is self._replaced and not line.endswith(b"\n")
                if is_cut_short or server is not self.server:
                    return
                self._is_passing = True
                if self._journal.is_plain:
                    line, message = read_line(line, self._journal.stored)
                else:  # the policies' layer has masked it
                    message = decode(line)
                passed = None if self._journal.replays.is_answer(message) else self._session.from_server(line, message)
                is_taken = not passed or send(self._stdout, passed)
                self._is_passing = False
                if not is_taken:
                    self._journal.client_has_left = True
                    self._jobs.put(partial(self._exit, 0))
                    return
                for each in _messages_in(line, message):
                    self._journal.from_server(each)

    def _follow(self, server: Peer) -> None:
        self._reader = reader = _in_thread(partial(self._carry_answers, server))

        def watch() -> None:
            # The server is over when its output is: a launcher may have left it running, or it may have closed that.
            while reader.is_alive() and not self._is_over():
                reader.join(10 * _POLL_SECONDS)
            if not self._client_left.is_set():
                threading.Timer(_LINGER_SECONDS, self._jobs.put, [partial(self._ended, server, 1)]).start()
            self._jobs.put(partial(self._ended, server, server.wait()))

        _in_thread(watch)

    def _ended(self, server: Peer, status: int) -> None:
        if server is not self.server:
            return
        if status and not self._client_left.is_set():
            problem = f"exited with status {status}"
            if self._advice:
                text = f"The server {problem}, and a call may have taken effect. {self._advice}"
                say(f"ariel: {text}", ERROR)
                send(self._stdout, b"".join(self._session.fail_all(text)))
                problem += f". {self._advice.rstrip('.')}"
            self._journal.note_problem(problem)
        self._exit(status)

    def _replace_server(self) -> Replay | str:
        """Gives what is left to send, or why no new server runs."""
        if not self._sending.acquire(timeout=GRACE_SECONDS):
            self.server.stop()
            return "it does not read its input, so it was stopped"
        try:
            self._replaced = self.server
            end_input(self.server)
            self.server.stop()
            self._reader.join(GRACE_SECONDS)
            send(self._stdout, b"".join(self._session.lose_server("The server was restarted")))
            self._journal.drop_open_calls()
            self.server = self._start_another()
            replay = self._session.replay()
            self._follow(self.server)
            send(self.server.input, replay.greeting)
        except CannotStart as reason:
            self._why_gone = self._journal.mask(str(reason))
            return self._why_gone
        finally:
            self._sending.release()
        return replay

    def _exit(self, status: int, number: int = signal.SIGTERM) -> NoReturn:
        self.server.stop(number)
        self._reader.join(GRACE_SECONDS)  # its last answers still reach the client
        while self._is_passing and self._reader.is_alive() and not self._is_signalled:
            self._reader.join(GRACE_SECONDS)
        if not self._journal.client_has_left:
            self._fail_waiting()
        for finish in self.on_exit:
            finish()
        with suppress(OSError, ValueError):
            sys.stderr.flush()
        os._exit(status)  # another thread may be blocked in a read


def _messages_in(line: bytes, decoded: Message) -> list[Message]:
    return [decoded] if decoded else decode_batch(line)


def _batch_of(messages: list[Message]) -> bytes:
    return json.dumps(messages).encode() + b"\n" if messages else b""


def _in_thread(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread
