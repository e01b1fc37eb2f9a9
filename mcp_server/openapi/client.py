"""The HTTP client that holds an API's credentials, and keeps them to its origin."""

import os
from http.cookiejar import CookieJar, DefaultCookiePolicy
from pathlib import Path
from typing import Any

import httpx2

from mcp_server.openapi.answers import for_provider
from mcp_server.upstream.transports.network import RoutingTransport

MOST_MIB = 32
"""Of a document, and of an answer."""
MOST_BYTES = MOST_MIB * 2**20
_MOST_REDIRECTS = 5
_ABOUT_THE_TRANSFER = ("content-encoding", "transfer-encoding")


class TooLargeError(Exception):
    """A body of more than `MOST_BYTES`."""


def origin_of(url: httpx2.URL) -> tuple[str, bytes]:
    return url.scheme, url.netloc


class ApiClient(httpx2.AsyncClient):
    """It keeps no cookies, and has no time limit: the gateway's deadline covers every step."""

    def __init__(self, address: str, headers: dict[str, str]) -> None:
        """The user name, password and query of `address` go with every request, as `headers` do."""
        url = httpx2.URL(address)
        super().__init__(
            base_url=url.copy_with(username=None, password=None, query=None, fragment=None),
            auth=(url.username, url.password) if url.userinfo else None,
            params=url.params,
            headers=headers,
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            transport=RoutingTransport(os.environ, str(Path.cwd())),
            timeout=None,
            trust_env=False,
        )
        self.configured_headers = [*headers, "authorization"] if url.userinfo else list(headers)

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        """What the provider calls."""
        response = await self.exchange(request)
        return for_provider(response) if response.is_success else response

    async def exchange(self, request: httpx2.Request) -> httpx2.Response:
        """The response, read whole. A redirect that is not followed is the response. Raises TooLargeError."""
        self._keep_own_cookies(request)
        response = await self._send_once(request)
        for _ in range(_MOST_REDIRECTS):
            following = response.next_request
            if following is None or not _may_follow(response, following):
                break
            following.url = self._with_own_query(following.url)
            if "cookie" in request.headers:
                following.headers["cookie"] = request.headers["cookie"]
            response = await self._send_once(following)
        return response

    async def _send_once(self, request: httpx2.Request) -> httpx2.Response:
        streamed = await super().send(request, stream=True)
        body = bytearray()
        try:
            async for chunk in streamed.aiter_bytes():
                body += chunk
                if len(body) > MOST_BYTES:
                    raise TooLargeError
        finally:
            await streamed.aclose()
        headers = [pair for pair in streamed.headers.raw if pair[0].decode().lower() not in _ABOUT_THE_TRANSFER]
        response = httpx2.Response(streamed.status_code, headers=headers, content=bytes(body), request=request)
        response.next_request = streamed.next_request
        return response

    def _keep_own_cookies(self, request: httpx2.Request) -> None:
        """An operation's cookie parameters would replace the configured header."""
        own = self.headers.get("cookie")
        if own and request.headers["cookie"] != own:
            request.headers["cookie"] = f"{own}; {request.headers['cookie']}"

    def _with_own_query(self, url: httpx2.URL) -> httpx2.URL:
        return url.copy_merge_params(self.params) if self.params else url


def _may_follow(response: httpx2.Response, following: httpx2.Request) -> bool:
    """After 301 or 302 a POST would go on as a GET, and a write that never happened would look like a success."""
    if origin_of(following.url) != origin_of(response.request.url):
        return False
    return following.method == response.request.method or response.status_code == httpx2.codes.SEE_OTHER
