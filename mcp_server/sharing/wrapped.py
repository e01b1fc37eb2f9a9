"""`ariel wrap --share`: the relay's other end is a front, and the background process runs the server."""

import socket
from typing import IO

from mcp_server.config.environment import Environment
from mcp_server.ipc import Message
from mcp_server.masking.watch import watch_of
from mcp_server.sandbox.mounted import MountedPaths
from mcp_server.sharing.address import CannotShare
from mcp_server.sharing.front import Front, say_private
from mcp_server.sharing.front_settings import FrontSettings
from mcp_server.sharing.link import BadSettings, FrontLink, join, link_to_child
from mcp_server.sharing.liveness import Unresponsive, ask
from mcp_server.sharing.protocol import request_line, settings_fields
from mcp_server.wrap.peers import CannotStart, InBackground, Peer, start_process
from mcp_server.wrap.server_stderr import masked_stderr
from mcp_server.wrap.target import Target

_TIME_LIMITS = ("startup_timeout", "idle_timeout")
_ANSWER_SECONDS = 10


def join_background(target: Target) -> Peer | None:
    """None if the server must be this process's child after all."""
    environment = Environment(target.variables, target.environment.absolute(target.cwd or "."))
    places = target.places | {"data_dir": str(target.data_dir)}
    settings = FrontSettings(places, environment)
    wrapped: dict[str, object] = {"name": target.name, "command": target.command}
    wrapped |= {name: target.options[name] for name in _TIME_LIMITS if name in target.options}
    if target.sandbox:
        wrapped["sandbox"] = target.sandbox._asdict()

    link: FrontLink
    mounted: MountedPaths | None = None

    def connect() -> tuple[FrontLink, int]:
        nonlocal link
        try:
            link, longest_line = join(settings, wrapped=wrapped)
        except BadSettings as error:
            raise CannotShare(str(error).rstrip(".")) from None
        return link, longest_line

    try:
        link, longest_line = connect()
    except CannotShare as reason:
        say_private(reason)
        return None

    def serve(requests: IO[bytes], answers: IO[bytes]) -> None:
        Front(link, longest_line, connect, start_private, answers).carry(requests)

    def start_private() -> FrontLink:
        nonlocal mounted
        with masked_stderr(watch_of(target.data_dir)) as stderr:
            if target.sandbox:
                private, mounted = _link_to_sandbox(target, stderr)
                return private
            return link_to_child(target.command, target.variables, target.cwd, stderr)

    def ask_background(kind: str, fields: dict[str, object], body: bytes) -> Message:
        """The process that it last joined is asked. After an upgrade, the address would give another."""
        assert link.socket_path
        line = request_line(kind, wrapped=wrapped, **fields, **settings_fields(settings))
        try:
            return ask(link.socket_path, line + body, _ANSWER_SECONDS)
        except (OSError, Unresponsive):
            return {}

    return InBackground(serve, ask_background, lambda: mounted)


def _link_to_sandbox(target: Target, stderr: int | None) -> tuple[FrontLink, MountedPaths | None]:
    """As `link_to_child`. In a session of its own, the server cannot signal the client's process group."""
    ours, theirs = socket.socketpair()
    with theirs:
        options = {"stdin": theirs.fileno(), "stdout": theirs.fileno(), "stderr": stderr, "start_new_session": True}
        try:
            _, mounted = start_process(target.command, target.variables, target.cwd, target.sandbox, **options)
        except CannotStart as reason:
            ours.close()
            raise OSError(str(reason)) from None
    return FrontLink(ours, ours.makefile("rb")), mounted
