"""The `ariel wrap` process. The server is started first, and the rest is imported while it starts."""

import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from mcp_server.errors import INTERNAL_ERROR, ConfigError
from mcp_server.masking.watch import watch_of
from mcp_server.stderr import ERROR, LEVELS, WARNING, say, set_level
from mcp_server.tracing.setup import ignore_other_propagators, start_export
from mcp_server.wrap.line import read_wrap_line
from mcp_server.wrap.peers import CannotStart, Child, Peer, send
from mcp_server.wrap.server_stderr import finish_stderr, masked_stderr
from mcp_server.wrap.target import Target, given_environment

if TYPE_CHECKING:
    from mcp_server.wrap.journal import Journal

JoinBackground = Callable[[Target], Peer | None]
"""Gives a front of the background process for a shared server, or None if there can be none."""
_BAD_USAGE, _NOT_STARTED = 2, 127
_FIRST_REQUEST_SECONDS = 2


def run(words: list[str], join_background: JoinBackground) -> NoReturn:
    try:
        target = Target(read_wrap_line(words), given_environment())
    except ConfigError as error:
        _fail(str(error), _BAD_USAGE)
    if not set_level(target.log_level):
        say(f"ariel: warning: `log_level` is ignored, since it is none of: {', '.join(LEVELS)}.", WARNING)
    if target.remote:
        ignore_other_propagators()
    watch_of(target.data_dir).is_current()  # the keychain is read while the server starts
    try:
        server = _start(target, join_background)
    except CannotStart as reason:
        from mcp_server.wrap.journal import Journal

        journal = Journal(target)
        journal.note_problem(str(reason))
        _fail(f"Server '{target.name}' {journal.mask(str(reason))}.", _NOT_STARTED)
    _relay(target, server, partial(_start_again, words, join_background))


def _start_again(words: list[str], join_background: JoinBackground, journal: "Journal") -> Peer:
    """With the secrets as they are now."""
    if journal.launched.secrets:
        try:
            journal.follow(Target(read_wrap_line(words), given_environment()))
        except ConfigError as error:
            say(f"ariel: warning: it restarts with the secrets that it had. Otherwise: {error}", WARNING)
    return _start(journal.launched, join_background)


def _start(target: Target, join_background: JoinBackground) -> Peer:
    if target.remote:
        from mcp_server.wrap.remote import connect

        return connect(target.remote, target.data_dir)
    shared = join_background(target) if target.is_shared else None
    if shared:
        return shared
    with masked_stderr(watch_of(target.data_dir)) as stderr:
        return Child(target.command, target.variables, target.cwd, target.sandbox, stderr)


def _relay(target: Target, server: Peer, start: Callable[["Journal"], Peer]) -> NoReturn:
    from mcp_server.wrap.control import ControlSocket
    from mcp_server.wrap.journal import Journal, warn
    from mcp_server.wrap.relay import Relay

    journal = Journal(target)
    export = start_export(target.environment, warn)
    if export:
        journal.tracer = export.tracer
    if target.remote:
        journal.note_problem(None)  # `ariel login` must know its URL before it has listed anything

    def served(bare: Peer) -> Peer:
        if target.is_plain:
            return bare
        from mcp_server.wrap.policies.layer import with_policies

        return with_policies(bare, target, journal)

    try:
        relay = Relay(served(server), lambda: served(start(journal)), journal, target.advice)
    except ConfigError as error:
        server.stop()
        finish_stderr()
        _fail(str(error), _BAD_USAGE)
    control = ControlSocket(target, journal, lambda: relay.server.pid, relay.restart, relay.send_own)
    control.open()
    relay.on_exit += [control.close, finish_stderr]
    if export:
        relay.on_exit.append(export.close)
    if target.remote or export or not target.is_plain:  # any other relay has loaded all that it needs
        from mcp_server.code_snapshot import keep_code

        keep_code()
    relay.run()


def _fail(message: str, status: int) -> NoReturn:
    """Many clients show no stderr, so the cause is also the answer to the first request."""
    from mcp_server.ipc import decode, encode
    from mcp_server.messages import safe_message

    message = safe_message(message)

    def answer() -> None:
        request = decode(os.fdopen(0, "rb", closefd=False).readline())
        if "id" in request:
            error = {"code": INTERNAL_ERROR, "message": message}
            send(sys.stdout.buffer, encode({"jsonrpc": "2.0", "id": request["id"], "error": error}))

    say(f"ariel: {message}", ERROR)
    if not os.isatty(0):
        answering = threading.Thread(target=answer, daemon=True)
        answering.start()
        answering.join(_FIRST_REQUEST_SECONDS)
    os._exit(status)
