"""Keeping a gateway's servers in step with the logins in the store, which any replica may change."""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from mcp_server.config.launch import Launch
from mcp_server.config.own_login import OwnLogin
from mcp_server.gateway.sources import SignInNeededError
from mcp_server.messages import Json
from mcp_server.upstream.auth.login_files import LoginFiles
from mcp_server.upstream.entries import ServedEntry
from mcp_server.upstream.transports.transport import SignInRequiredError, UpstreamError
from slots.errors import StoreError

if TYPE_CHECKING:
    from mcp_server.upstream.auth.own.logins import OwnLogins

logger = logging.getLogger(__name__)
T = TypeVar("T")
_POLL_SECONDS, _TIDY_SECONDS, _WAITING_POLL_SECONDS = 2, 60, 0.25
_REFUSAL = re.compile(
    r"\b(?:HTTP|status|code|error)\W{0,3}401\b|\bunauthori[sz]ed\b|\bbad credentials\b|\binvalid_auth\b"
    r"|\b(?:invalid|expired|revoked)[ _](?:api[ _]key|(?:access[ _]|api[ _])?token)\b",
    re.IGNORECASE,
)
_REFUSAL_WITHIN = 500


class Server(Protocol):
    served: ServedEntry

    def take_login(self, owner: str, login: OwnLogin | None) -> None: ...


class People:
    """The store is asked at each call only for a server that has asked for sign-in, or that the caller has a login to.

    For the rest it is asked once for each person, and then by a poll, which also brings a waiting client its tools.
    """

    def __init__(self, logins: "OwnLogins", servers: Callable[[], Iterable[Server]]) -> None:
        self._logins, self._all_servers = logins, servers
        self._known: set[str] = set()

    async def as_owner(self, server: Server, owner: str, work: Callable[[], Awaitable[T]]) -> T:
        """Do `work` under the owner's login as it is now. Raises SignInNeededError where that is not enough."""
        if _may_need_login(server, owner):
            await self._follow(server, owner)
        elif owner not in self._known:
            await self.before_listing(owner)
        tried = server.served.login_of(owner)
        try:
            return await work()
        except SignInRequiredError as error:
            await self._follow(server, owner)
            if server.served.login_of(owner) == tried:
                raise self.needed(server, owner, str(error), error.challenge) from None
        try:
            return await work()
        except SignInRequiredError as error:
            raise self.needed(server, owner, str(error), error.challenge) from None

    def needed(
        self, server: Server, owner: str, problem: str, challenge: Json, *, is_guess: bool = False
    ) -> SignInNeededError:
        name = server.served.name
        return SignInNeededError(
            problem,
            server=name,
            wants_token=bool(server.served.token_names),
            is_guess=is_guess,
            new_link=partial(self._logins.new_link, owner, name, challenge),
            wait=partial(self._wait_for_change, server, owner, server.served.login_of(owner)),
        )

    async def before_listing(self, owner: str) -> None:
        """If the store cannot be read, the listing goes on with what is known."""
        servers = self._servers()
        is_new = owner not in self._known
        self._known.add(owner)
        if any(is_new or _may_need_login(server, owner) for server in servers):
            with suppress(StoreError):
                await self._follow_all([owner])

    async def poll(self) -> None:
        """Until cancelled."""
        tidied = -float("inf")
        while True:
            with suppress(StoreError):  # calls report it
                if self._servers() and time.monotonic() > tidied + _TIDY_SECONDS:
                    tidied = time.monotonic()
                    await self._logins.vault.tidy()
                if self._servers() and self._known:
                    await self._follow_all(list(self._known))
            await asyncio.sleep(_POLL_SECONDS)

    def _servers(self) -> list[Server]:
        return [server for server in self._all_servers() if server.served.has_own_logins]

    async def _follow(self, server: Server, owner: str) -> None:
        self._known.add(owner)
        server.take_login(owner, await self._logins.get(owner, server.served.name))

    async def _follow_all(self, owners: Collection[str]) -> None:
        found = await self._logins.of(owners)
        for server in self._servers():
            for owner in owners:
                if found.get((owner, server.served.name)) != server.served.logins.get(owner):
                    await self._follow(server, owner)  # a call may have learnt of a later change meanwhile

    async def _wait_for_change(self, server: Server, owner: str, before: OwnLogin | None) -> None:
        while server.served.login_of(owner) in (before, None):
            await asyncio.sleep(_WAITING_POLL_SECONDS)
            await self._follow(server, owner)


def unshared_login_notice(name: str, launch: Launch | None, data_dir: Path) -> str | None:
    """For an entry that takes own logins: what to tell an operator whose `ariel login` serves no one else."""
    with suppress(UpstreamError):
        if launch and launch.url and launch.owner is None and LoginFiles(launch, data_dir).login_id():
            return (
                f"Server '{name}' has an operator's login, which callers over HTTP do not use: each signs in for "
                'themselves. To let them all use it, set `login = "shared"` in its entry.'
            )
    return None


def warn_of_unshared_login(served: ServedEntry) -> None:
    notice = unshared_login_notice(served.name, served.shown_launch, served.settings.data_dir)
    if notice:
        logger.warning("%s", notice)


def sounds_like_refused_token(error: str) -> bool:
    """A local program has no status for that, so only its words can tell."""
    return bool(_REFUSAL.search(error[:_REFUSAL_WITHIN]))


def _may_need_login(server: Server, owner: str) -> bool:
    return server.served.asks_sign_in or owner in server.served.logins
