"""The routes. A GET of a link changes nothing, so a chat's preview does not use it up."""

import asyncio
import re
from functools import cache
from importlib import import_module
from importlib.resources import files
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from mcp_server.assembly import AssembledGateway
from mcp_server.config.launch import Launch
from mcp_server.gateway.sources import LINK_MINUTES
from mcp_server.http.auth import Authenticator
from mcp_server.http.responses import HttpError
from mcp_server.reports.own_logins import LoginSummary, logins_of, sign_out_own
from mcp_server.upstream.auth.own.logins import PAGES_PATH, Link, OwnLogins
from mcp_server.upstream.auth.own.vault import OtherKeyError
from mcp_server.upstream.entries import ServedEntry
from mcp_server.upstream.transports.transport import UpstreamError
from mcp_server.web.own_logins.proof import Proofs
from mcp_server.web.own_logins.visit import PROOF, Refusal, Visit
from slots.errors import ToolError

if TYPE_CHECKING:
    from mcp_server.upstream.auth.own.flows import OwnFlow

_STATIC = {"page.css": "text/css", "icon.svg": "image/svg+xml"}
_LINK = re.compile(r"[0-9a-f]{32}")
_TOKEN = re.compile(r"[\x20-\x7e]{8,8192}")
_LOOKUPS_AT_ONCE = 2
"""Anyone can ask for a link, and that must leave threads for calls."""
_FAILED = "That did not work"


class Pages:
    """Answers every request under /logins. All that lasts between two of them is in the store or in a cookie."""

    def __init__(self, gateway: AssembledGateway, logins: OwnLogins, auth: Authenticator) -> None:
        self._gateway, self._logins = gateway, logins
        self._proofs = Proofs(gateway, logins, auth)
        self._lookups = asyncio.Semaphore(_LOOKUPS_AT_ONCE)

    async def __call__(self, request: Request) -> Response:
        visit = Visit(request, self._logins)
        try:
            response = await self._route(visit)
        except Refusal as refusal:
            response = visit.notice(refusal.status, refusal.title, str(refusal))
        except HttpError as error:
            response = visit.notice(error.status, _FAILED, str(error))
        except ToolError as error:
            response = visit.notice(503, "Logins cannot be used just now", _for_anyone(error))
        return visit.finish(response)

    async def _route(self, visit: Visit) -> Response:
        method = visit.request.method.replace("HEAD", "GET")
        path = visit.request.scope["path"].removeprefix(PAGES_PATH).strip("/")
        match method, path.split("/"):
            case "GET", ["static", name] if name in _STATIC:
                return Response(_static(name), media_type=_STATIC[name])
            case "GET" | "POST", [""]:
                return await self._overview(visit, method)
            case "GET" | "POST", ["link", token]:
                return await self._link(visit, method, token)
            case "GET", ["identity"]:
                return await self._proofs.return_from_provider(visit)
            case "GET", ["callback", tier] | ["callback", tier, _]:
                return await self._return_from_server(visit, tier)
        raise Refusal(404, "There is no such page", "Check that the whole link was copied.")

    async def _overview(self, visit: Visit, method: str) -> Response:
        form = await visit.form() if method == "POST" else {}
        proving = await self._prove(visit, form, None, "")
        if proving:
            return proving
        owner = await self._proofs.owner_of(visit)
        if owner is None:
            return self._proofs.ask(visit, None)
        outcome = ""
        if form.get("do") == "sign-out":
            outcome = await self._sign_out(visit, owner, form.get("server", ""))
        return visit.page("logins", owner=owner, logins=await self._logins_of(owner), outcome=outcome)

    async def _logins_of(self, owner: str) -> list[LoginSummary]:
        entries = [server.served for server in self._gateway.upstreams.servers.values()]
        return await logins_of(self._gateway.config, entries, self._logins, owner)

    async def _sign_out(self, visit: Visit, owner: str, server: str) -> str:
        config = self._gateway.config
        if server not in [login.server for login in await self._logins_of(owner)]:
            return "You had already signed out."
        if self._served(server) is None and not await self._proofs.covers_every_server(visit):
            return f"{server} is not served now. Ending its login takes a key that is not narrowed, or the operator."
        await _load_oauth()
        if await sign_out_own(config, self._logins, owner, server):
            return f"You are signed out of {server}, and its provider has revoked the login."
        return f"Ariel has forgotten your login to {server}. To revoke it too, go to your account there."

    async def _link(self, visit: Visit, method: str, token: str) -> Response:
        form = await visit.form() if method == "POST" else {}
        link, served = await self._find(token)
        proving = await self._prove(visit, form, link, f"/link/{token}")
        if proving:
            return proving
        owner = await self._proofs.owner_of(visit)
        if owner is None:
            return self._proofs.ask(visit, link)
        if owner != link.owner:
            problem = f"You are {owner}, and this link is for someone else. If it was sent to you, do not use it."
            return self._proofs.ask(visit, link, problem)
        if form.get("do") != "connect":
            return self._connect_page(visit, link, served)
        if served.token_names:
            return await self._take_tokens(visit, link, served, form)
        flow = await self._flow(owner, served)
        try:
            url = await flow.begin(self._callback(served), visit.browser, link.challenge)
        except UpstreamError as error:
            raise _failure(served, error, "This link still works.") from None
        await self._use_up(link)
        await self._proofs.renew(visit)
        return visit.leave_for(url)

    async def _prove(self, visit: Visit, form: dict[str, str], link: Link | None, then: str) -> Response | None:
        """None unless the form is about whose browser this is."""
        match form.get("do"):
            case "key":
                return await self._proofs.by_key(visit, form.get("key", ""), link, then)
            case "provider":
                return await self._proofs.leave_for_provider(visit, then)
            case "leave":
                visit.forget(PROOF)
                return visit.redirect(then)
        return None

    async def _take_tokens(self, visit: Visit, link: Link, served: ServedEntry, form: dict[str, str]) -> Response:
        values = {name: form.get(f"token-{name}", "").strip() for name in served.token_names}
        if not all(map(_TOKEN.fullmatch, values.values())):
            problem = "A token is one line of 8 to 8,192 ASCII characters. Copy it again."
            return self._connect_page(visit, link, served, problem)
        if await self._proofs.holds_a_key(values.values()):
            problem = f"That is a key of this Ariel, which no server gets. Enter the token that {link.server} gave you."
            return self._connect_page(visit, link, served, problem)
        target = _launch(served, link.owner).target
        await self._use_up(link)
        await self._logins.save(link.owner, link.server, target, values=values)
        return visit.page("done", owner=link.owner, server=link.server)

    async def _return_from_server(self, visit: Visit, tier: str) -> Response:
        owner = await self._proofs.owner_of(visit)
        server = self._gateway.upstreams.servers.get(tier)
        if owner is None or server is None or not server.served.has_own_logins or server.served.token_names:
            raise Refusal(403, "This sign-in was not begun here", "Ask for a new link, and stay in one browser.")
        served, url = server.served, visit.request.url
        flow = await self._flow(owner, served)
        try:
            await flow.finish(self._callback(served), visit.browser, f"{self._logins.base_url}{url.path}?{url.query}")
        except UpstreamError as error:
            raise _failure(served, error, "Have your assistant call the tool again, for a new link.") from None
        return visit.page("done", owner=owner, server=served.name)

    def _connect_page(self, visit: Visit, link: Link, served: ServedEntry, problem: str = "") -> Response:
        launch = served.usable_launch(link.owner)
        host = urlsplit(launch.url).hostname if launch else None
        values = {"names": served.token_names, "about": served.entry.description, "host": host, "problem": problem}
        return visit.page("connect", 400 if problem else 200, link=link, **values)

    async def _find(self, token: str) -> tuple[Link, ServedEntry]:
        link = None
        if _LINK.fullmatch(token):
            async with self._lookups:
                link = await self._logins.find_link(token)
        if link and (served := self._served(link.server)):
            return link, served
        raise _gone()

    def _served(self, name: str) -> ServedEntry | None:
        """The entry of this name, if people sign in to it now."""
        entries = (server.served for server in self._gateway.upstreams.servers.values())
        return next((served for served in entries if served.name == name and served.has_own_logins), None)

    async def _use_up(self, link: Link) -> None:
        if not await self._logins.use_up(link):
            raise _gone()

    async def _flow(self, owner: str, served: ServedEntry) -> "OwnFlow":
        await _load_oauth()
        from mcp_server.upstream.auth.own.flows import OwnFlow

        return OwnFlow(self._logins, owner, _launch(served, owner))

    def _callback(self, served: ServedEntry) -> str:
        """Each server has its own, so that one's provider cannot answer for another's."""
        return f"{self._logins.base_url}{PAGES_PATH}/callback/{served.tier}"


def _launch(served: ServedEntry, owner: str) -> Launch:
    try:
        return served.launch(owner)
    except UpstreamError as error:
        raise Refusal(503, _FAILED, str(error)) from None


def _for_anyone(error: ToolError) -> str:
    """The store's errors name hosts and paths, and this visitor may have proved nothing."""
    if isinstance(error, OtherKeyError):
        return str(error)
    return "The database or the key of the logins is unavailable. Try again, or tell the operator."


async def _load_oauth() -> None:
    await asyncio.to_thread(import_module, "mcp_server.upstream.auth.own.flows")  # the SDK's client loads slowly


@cache
def _static(name: str) -> bytes:
    return files("mcp_server.web").joinpath("static", name).read_bytes()


def _gone() -> Refusal:
    text = f"A link works once, within {LINK_MINUTES} minutes. Have your assistant call the tool again, for a new one."
    return Refusal(410, "This link has been used, or has expired", text)


def _failure(served: ServedEntry, error: UpstreamError, advice: str) -> Refusal:
    return Refusal(400, "The sign-in failed", f"Server '{served.name}' {str(error).rstrip('.')}. {advice}")
