"""Who makes a call, and the one place that decides who is an operator. No one is, unless a function here says so."""

import getpass
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from mcp_server.gateway.client_channel import ClientChannel, CommandChannel
from mcp_server.settings import Settings
from slots.declare import RESTRICTED_TIER
from tiers import Exposure, Loaded, Surface, Viewer

DEFAULT_OWNER = "default"


@dataclass(eq=False)
class Session:
    """A client's connection, on the protocol revisions that have one."""

    tools_changed: Callable[[], Awaitable[None]]
    loaded: Loaded = field(default_factory=Loaded)
    ended: bool = False
    _last_use: dict[str, int] = field(default_factory=dict)
    """Every tool that was ever loaded by name."""
    _uses: Iterator[int] = field(default_factory=count)

    def load(self, more: Loaded, best_first: Sequence[str], most: int) -> None:
        """Past `most` tools that were loaded by name, the least recently used leave the list."""
        self._last_use |= {name: next(self._uses) for name in reversed(best_first)}
        recent = sorted(self.loaded.tools | more.tools, key=self._last_use.__getitem__)[-most:]
        self.loaded = Loaded(self.loaded.tiers | more.tiers, frozenset(recent))

    def note_use(self, tool: str) -> None:
        if tool in self._last_use:
            self._last_use[tool] = next(self._uses)

    def has_loaded(self, tool: str) -> bool:
        """A tool that has left the list stays callable."""
        return tool in self._last_use


def _no_rate_limit() -> None:
    pass


def _never() -> bool:
    return False


@dataclass(frozen=True)
class Caller:
    """Who makes a call: what they may see, their session if they have one, and the way back to them."""

    viewer: Viewer
    remote: bool = False
    session: Session | None = None
    channel: ClientChannel = field(default_factory=ClientChannel)
    key: str | None = None
    """Identifies the API key, or the subject of an access token. It is no secret."""
    trace_context: dict[str, str] = field(default_factory=dict, compare=False)
    """Keys for the `_meta` of a request to a server, in place of the client's: they name the call's span."""
    project: str | None = None
    """The name of the project that its API key is bound to."""
    spend_rate_limit: Callable[[], None] = _no_rate_limit
    """Counts a call that a route makes for this caller. Raises ToolError past the limit."""
    confirm: Callable[[str], Awaitable[bool]] | None = None
    """Asks the person a yes-or-no question where there is no client to do that, as at the command line."""
    request_has_ended: Callable[[], bool] = _never
    """Whether the HTTP request that carried this call is over."""
    actor: str | None = None
    """Who calls, for the audit log, if that is not the viewer's owner."""
    replay_of: str | None = None
    """The id of the call that is being made again."""


def local_viewer(settings: Settings) -> Viewer:
    """Whoever started the process owns the data folder."""
    return Viewer(settings.user_id, operator=True)


def operator_name() -> str:
    """The person at the command line or the page, as the audit log names them."""
    try:
        return f"operator:{getpass.getuser()}"
    except (KeyError, OSError):  # the account has no name, as in some containers
        return "operator"


def operator_caller(local: Caller, client: str) -> Caller:
    """The local caller, when that is the person and not an agent. `client` is such as `ariel call`."""
    return replace(local, actor=operator_name(), channel=CommandChannel(client))


def keyless_viewer(settings: Settings) -> Viewer:
    """A client of HTTP under `--no-auth`."""
    return Viewer(settings.user_id)


def signed_in_viewer(owner: str | None, *, granted_operator: bool, narrowing: Exposure | None = None) -> Viewer:
    """The holder of an API key or an access token: an operator only if the key, or a group of the token, grants it."""
    return Viewer(owner, granted_operator, narrowing)


def sees_every_owner(caller: Caller, surface: Surface) -> bool:
    """Over HTTP that takes an operator's key; on stdio, having an admin tool exposed."""
    return caller.viewer.operator and (caller.remote or bool(surface.family_members(RESTRICTED_TIER)))
