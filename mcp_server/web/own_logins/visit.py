"""One request of a browser: its form, the cookies that say whose it is, and the page that it gets."""

import asyncio
import json
import re
import secrets
import time
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from mcp_server.messages import Json
from mcp_server.upstream.auth.own.logins import PAGES_PATH, OwnLogins
from mcp_server.web.rendering import page

PROOF, ATTEMPT = "ariel-person", "ariel-attempt"
"""The sealed cookies: whose browser this is, and a sign-in that is under way at the identity provider."""
SEALED_SECONDS = 30 * 60
_BROWSER = "ariel-browser"
_BROWSER_ID = re.compile(r"[0-9a-f]{32}")
_MOST_BODY_BYTES, _BODY_SECONDS = 32 * 1024, 10
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "X-Robots-Tag": "noindex",
}


class Refusal(Exception):
    """Ends a request with a page that says why."""

    def __init__(self, status: int, title: str, text: str) -> None:
        super().__init__(text)
        self.status, self.title = status, title


class Visit:
    """A browser is known by a random cookie. Its forms repeat that, and its sealed cookies open only beside it."""

    def __init__(self, request: Request, logins: OwnLogins) -> None:
        self.request, self._logins = request, logins
        self._is_secure = logins.base_url.startswith("https://")
        self._new_cookies: dict[str, str] = {}
        self.browser = self._cookie(_BROWSER)
        if not _BROWSER_ID.fullmatch(self.browser):
            self.browser = self._new_cookies[_BROWSER] = secrets.token_hex(16)

    async def form(self) -> dict[str, str]:
        """The fields of a form that came from these pages. Under `no-referrer`, its Origin says nothing."""
        body = await self._body()
        fields = dict(parse_qsl(body.decode(errors="replace")))
        is_own = self.request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
        if not (is_own and secrets.compare_digest(fields.get("browser", "").encode(), self.browser.encode())):
            fix = "Open the link again, in a browser that accepts cookies from this site."
            raise Refusal(403, "Nothing was done", f"This form did not come from Ariel's own page. {fix}")
        return fields

    async def sealed(self, name: str) -> Json | None:
        """None unless this browser was given it, and it has not expired."""
        cookie = self._cookie(name)
        if not cookie:
            return None
        cipher = await self._logins.vault.cipher()
        record: Json = json.loads(cipher.open(cookie, name, self.browser) or "{}")
        return record if record.get("until", 0) > time.time() else None

    async def seal(self, name: str, record: Json) -> None:
        cipher = await self._logins.vault.cipher()
        text = json.dumps(record | {"until": time.time() + SEALED_SECONDS}, ensure_ascii=False)
        self._new_cookies[name] = cipher.seal(text, name, self.browser)

    def forget(self, name: str) -> None:
        self._new_cookies[name] = ""

    def page(self, template: str, status: int = 200, **values: Any) -> Response:
        return page(f"own_logins/{template}.html", status, root=PAGES_PATH, browser=self.browser, **values)

    def notice(self, status: int, title: str, text: str) -> Response:
        return self.page("notice", status, title=title, text=text)

    def redirect(self, path: str) -> Response:
        return RedirectResponse(PAGES_PATH + path, 303)

    def leave_for(self, url: str) -> Response:
        """By a page, since `form-action` would stop a redirect to another site."""
        if urlsplit(url).scheme not in ("http", "https"):
            raise Refusal(502, "That did not work", "The provider's address for signing in is no web address.")
        return self.page("leaving", url=url, host=urlsplit(url).netloc)

    def finish(self, response: Response) -> Response:
        """Cookies are `lax`, because the way back from a provider must bring them."""
        response.headers.update(_HEADERS)
        for name, value in self._new_cookies.items():
            response.set_cookie(
                self._full_name(name),
                value,
                max_age=None if value else 0,
                path="/" if self._is_secure else PAGES_PATH,
                secure=self._is_secure,
                httponly=True,
                samesite="lax",
            )
        return response

    def _cookie(self, name: str) -> str:
        return self.request.cookies.get(self._full_name(name), "")

    def _full_name(self, name: str) -> str:
        """With that prefix, no other host of the domain can set it."""
        return f"__Host-{name}" if self._is_secure else name

    async def _body(self) -> bytes:
        body = b""
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                async for chunk in self.request.stream():
                    body += chunk
                    if len(body) > _MOST_BODY_BYTES:
                        raise Refusal(413, "That is too long", "Go back, and paste only the key or the token.")
        except TimeoutError:
            raise Refusal(408, "Nothing was done", "The form did not arrive in time. Send it again.") from None
        return body
