"""What a screen works with: the config as it is now, a gateway over it, and the outcomes that wait to be shown."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Literal

from starlette.requests import Request

from mcp_server.assembly import AssembledGateway, Resources, build_gateway
from mcp_server.config import Config, load_config
from mcp_server.flags import Flags
from mcp_server.reports.servers import Check

Tone = Literal["good", "warn", "bad", "info"]


@dataclass(frozen=True)
class Outcome:
    """What came of a POST, for the page that it redirects to."""

    text: str
    tone: Tone
    output: str = ""
    """A server's own words."""


@dataclass(frozen=True)
class SignIn:
    """A login that has begun."""

    address: asyncio.Future[str]
    """Where the person signs in."""
    outcome: asyncio.Task[Outcome]


class Site:
    """The state of one run of the page. `site_of(request)` gives it."""

    def __init__(self, flags: Flags, root: str) -> None:
        self.flags = flags
        """Those of `ariel ui`."""
        self.root = root
        """The path that every screen lies under."""
        self.resources = Resources()
        """They keep the store open from one request to the next."""
        self.outcomes: dict[str, Outcome] = {}
        """By the token in the address of the page that is to show it."""
        self.checks: dict[str, Check] = {}
        self.sign_ins: dict[str, SignIn] = {}
        self.searches: dict[str, str] = {}
        """The words of the latest memory searches, by the token that their addresses have."""

    async def config(self, **flags: object) -> Config:
        """Read anew, so that an edit shows on reload. `flags` beat those of the command. Raises ConfigError."""
        return await asyncio.to_thread(load_config, {**self.flags, **flags})

    @asynccontextmanager
    async def running(self, config: Config) -> AsyncIterator[AssembledGateway]:
        """A gateway to call. A server that it starts ends with the block."""
        gateway = await asyncio.to_thread(build_gateway, config)
        async with gateway.running():
            yield gateway


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site
