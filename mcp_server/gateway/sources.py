"""Tools, and the sources that they come from. The call path knows built-in and upstream tools only as these."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from mcp_server.audit_log.exchange import Setup
from mcp_server.config import Config
from mcp_server.errors import Notice
from mcp_server.gateway.caller import Caller
from mcp_server.messages import Json
from slots.errors import ToolError
from slots.store.model import Project
from tiers import Card, Effect, Surface, Tier

LINK_MINUTES = 10
"""How long a link to sign in works."""


class StaleToolError(ToolError):
    """Starting the server brought another definition than the call was checked against. Nothing was run."""


class CallTimeoutError(ToolError):
    """A server did not answer in time."""


@dataclass(eq=False)
class SignInNeededError(ToolError):
    """The caller must sign in to a server for themselves. The message holds no link, so it may be logged."""

    problem: str
    server: str
    wants_token: bool
    is_guess: bool
    """The server failed, perhaps over the person's token. It may have done something."""
    new_link: Callable[[], Awaitable[str]]
    wait: Callable[[], Awaitable[None]]
    """Returns once the person has signed in anew."""

    def __str__(self) -> str:
        return self.problem


class SignedInError(ToolError):
    """The tool that only asks for sign-in was called by someone who has signed in. The call counts as a success."""


@dataclass(frozen=True)
class ToolPolicy:
    """What a tool asks of the call path. An upstream tool's comes from its server's entry."""

    confirm: bool = False
    """The person is asked before each call."""
    pass_unknown_arguments: bool = False
    as_sent: bool = False
    """A call by its own name is neither repaired nor checked, and no result is mended."""
    takes_synonyms: bool = False
    """Another word for its main text is repaired too, such as `content` for `text`."""
    quotes_memories: bool = False
    """Its results may hold stored memories, so an erasure drops those that are held."""
    is_memory: bool = False
    """It is a memory tool, of this Ariel or of an upstream one, so it is never recorded."""
    result_tokens: int | None = None
    """Replaces the setting of that name."""


_NO_POLICY = ToolPolicy()


@dataclass(frozen=True)
class RunContext:
    """What a tool learns of a call that has passed every check."""

    caller: Caller
    owner: str
    find_project: Callable[[], Project]
    """It blocks."""
    effect: Effect
    surface: Surface
    suggest: Callable[[str, int], list[Json]]
    finished_anyway: Callable[[Json], None]
    """Gives the audit log the result of a call that was cancelled too late to stop it."""


class Tool(Protocol):
    """A card, and a way to call it."""

    @property
    def card(self) -> Card: ...

    @property
    def policy(self) -> ToolPolicy:
        return _NO_POLICY

    @property
    def takes_unchecked(self) -> bool:
        """Its server checks a call itself, so a caller may skip `validate`."""
        return False

    def with_defaults(self, arguments: Mapping[str, Any]) -> Json:
        """The arguments to run with when `validate` is skipped."""
        return dict(arguments)

    def validate(self, arguments: Mapping[str, Any]) -> Json:
        """The arguments to run with, the owner argument aside. Raises ArgumentError."""

    async def run(self, arguments: Json, context: RunContext) -> Json:
        """The MCP result. Raises ToolError or RpcError."""

    def take_note(self, caller: Caller) -> str | None:
        """What the caller must be told beside the result that it has just been given."""
        return None

    def recording(self, caller: Caller) -> Setup | None:
        """None unless its arguments and results are to be recorded."""
        return None

    async def refresh(self, caller: Caller) -> None:
        """Read the definition again if it may be stale. A new one is published before this returns. Never raises."""
        return


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A source's tiers and tools at one moment, as some caller has them."""

    tiers: Sequence[Tier]
    tools: Sequence[Tool]
    warnings: Sequence[Notice] = ()


class Source(Protocol):
    """A set of tools, with their tiers. The defaults suit a fixed set."""

    def snapshot(self, caller: Caller) -> Snapshot:
        """The same object for as long as nothing in it changes. Asking for it starts nothing."""

    def presets(self) -> Mapping[str, str]:
        """Named selections of its tiers."""
        return {}

    def health(self, tier: str) -> str | None:
        """The state of the server behind one of its tiers, `down` if it is known to be; None if there is none."""
        return None

    def why_left_out(self, name: str, config: Config) -> str | None:
        """For a tool that it would have under other settings: the reason, and what to change."""
        return None

    def start(self, changed: Callable[[], None]) -> None:
        """The gateway begins to serve it. It calls `changed` when some snapshot may have changed."""
        return

    async def close(self) -> None:
        """The gateway has stopped, or a new config has replaced this source."""
        return

    async def wait_for_catalogs(self, caller: Caller, may_use: Callable[[str], bool]) -> None:
        """Wait, briefly, for tools that are not known yet. `may_use` says which tiers the caller reaches."""
        return

    async def wait_for_tier(self, tier: str, caller: Caller) -> None:
        """Wait until a tier's members are known. Raises ToolError, with the cause, if its server is down."""
        return

    async def find_unknown_tool(self, name: str, tier: str | None, surface: Surface, caller: Caller) -> None:
        """Look for a tool that was called, flat or in a tier, and is not known. Raises ToolError to say why not."""
        return
