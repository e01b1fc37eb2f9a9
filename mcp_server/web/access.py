"""Who may use the page: single-use links, the session that they open, and the checks on every request."""

import secrets
import time
from collections.abc import Callable

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST = "127.0.0.1"
STATIC = "/static"
LINK_MINUTES = 10
_COOKIE = "ariel"
_READING = ("GET", "HEAD")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # under `no-referrer`, a form's Origin would be `null`
    "X-Content-Type-Options": "nosniff",
}


class Access:
    """The secrets of one run of the page.

    A browser sends a cookie to every port of a host. So the page lies under a random path, to which its cookie is
    limited: another local server cannot ask for it, and two pages keep their cookies apart.
    """

    def __init__(self, port: int, clock: Callable[[], float] = time.time) -> None:
        self.host = HOST if port == 80 else f"{HOST}:{port}"
        self.origin = f"http://{self.host}"
        self.root = f"/{secrets.token_urlsafe(12)}"
        self._session = secrets.token_urlsafe(32)
        self._clock = clock
        self._expiries: dict[str, float] = {}

    def new_link(self) -> str:
        token = secrets.token_urlsafe(16)
        self._expiries[token] = self._clock() + LINK_MINUTES * 60
        return f"{self.origin}{self.root}/?link={token}"

    def redeem(self, token: str) -> bool:
        """Whether the link was good. It no longer is."""
        return self._clock() < self._expiries.pop(token, 0)

    def has_session(self, request: Request) -> bool:
        """Another local server may have set a cookie of the same name, so each one is tried."""
        own = f"{_COOKIE}={self._session}".encode()
        sent = ";".join(request.headers.getlist("cookie")).split(";")
        return any(secrets.compare_digest(cookie.strip().encode(), own) for cookie in sent)

    def open_session(self) -> Response:
        """The redirect takes the link out of the address bar. Under `strict`, it would come without the cookie."""
        response = RedirectResponse(f"{self.root}/", 303)
        response.set_cookie(_COOKIE, self._session, path=f"{self.root}/", httponly=True, samesite="lax")
        return response


class Guard:
    """Middleware that lets only the session's requests through, and puts the security headers on every response."""

    def __init__(self, app: ASGIApp, access: Access, locked: Callable[[str], Response]) -> None:
        """`locked` makes the page for a browser with no session, given the reason."""
        self._app, self._access, self._locked = app, access, locked

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._own_answer(Request(scope)) or self._app
        await app(scope, receive, send_with_headers)

    def _own_answer(self, request: Request) -> Response | None:
        access = self._access
        if request.headers.getlist("host") != [access.host]:
            return PlainTextResponse(f"This page answers only at {access.origin}.", 421)
        origin = request.headers.get("origin")
        if origin != access.origin and (origin or request.method not in _READING):
            return PlainTextResponse("This request did not come from the page itself, so nothing was done.", 403)
        path = request.scope["path"]
        if path.startswith(f"{STATIC}/"):
            return None
        if request.method == "GET" and path == f"{access.root}/" and "link" in request.query_params:
            if access.redeem(request.query_params["link"]) or access.has_session(request):
                return access.open_session()
            return self._locked("This link has been used, or has expired")
        if not access.has_session(request):
            return self._locked("This page needs a link")
        return None
