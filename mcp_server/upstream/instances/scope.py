"""Whom an instance of a server is for."""

from dataclasses import dataclass, field
from typing import NamedTuple

from mcp_server.gateway.caller import DEFAULT_OWNER, Caller, Session
from mcp_server.messages import Json
from mcp_server.upstream.transports.connection import ANSWERABLE


@dataclass(eq=False)
class LocalClient:
    """The session of whoever started a gateway: its client on stdio, or a command. On HTTP it declares nothing."""

    roots: list[Json] | None = None
    """None for a client without the roots capability."""
    extensions: Json = field(default_factory=dict)
    """Its apps capability, if it has one."""
    answerable: Json = field(default_factory=ANSWERABLE.copy)
    """What servers are told that they may ask. Only a trial for one known client narrows it."""

    @property
    def declared(self) -> Json:
        """The capabilities that servers are told of, besides roots."""
        if not self.extensions:
            return self.answerable
        return self.answerable | {"extensions": self.extensions}


class Scope(NamedTuple):
    """The callers that one instance serves. A part that is None stands for all."""

    owner: str | None = None
    session: LocalClient | Session | None = None


def owner_of(caller: Caller) -> str:
    return caller.viewer.owner or DEFAULT_OWNER


def scope_of(caller: Caller, share: str, local: LocalClient) -> Scope:
    """The one rule for which callers meet in an instance. `share` is the entry's."""
    if share == "all":
        return Scope()
    owner = owner_of(caller)
    if share == "owner":
        return Scope(owner)
    if not caller.remote:
        return Scope(owner, local)
    if share == "session":
        return Scope(owner, caller.session)
    return Scope(owner)  # most clients of HTTP abandon their sessions, or have none
