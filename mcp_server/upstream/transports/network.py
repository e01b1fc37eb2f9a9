"""HTTP clients that take proxies and certificates from a launch's variables. httpx2 reads only the process's own."""

import asyncio
import ipaddress
import ssl
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import httpx2

from mcp_server.config.launch import Launch

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=4)
_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")


def new_client(launch: Launch) -> httpx2.AsyncClient:
    """It has no time limit: the caller's own deadline covers every step."""
    transport = RoutingTransport(launch.inherited | launch.env, launch.workdir)
    return httpx2.AsyncClient(transport=transport, timeout=None, trust_env=False)


class RoutingTransport(httpx2.AsyncBaseTransport):
    """Chooses a proxy, or none, for each request."""

    def __init__(self, variables: Mapping[str, str], workdir: str) -> None:
        self._variables, self._workdir = variables, workdir
        self._pools: dict[tuple[str, bytes], httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        origin = (request.url.scheme, request.url.netloc)
        if origin not in self._pools:
            self._pools.setdefault(origin, await asyncio.to_thread(self._new_pool, request.url))
        return await self._pools[origin].handle_async_request(request)

    async def aclose(self) -> None:
        for pool in list(self._pools.values()):
            await pool.aclose()

    def _new_pool(self, url: httpx2.URL) -> httpx2.AsyncHTTPTransport:
        address = proxy_for(url, self._variables)
        secure_proxy = address is not None and address.scheme == "https"
        # Loading certificates takes tens of milliseconds, and plain HTTP needs none.
        secure = secure_proxy or url.scheme == "https"
        context = self._certificates() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        proxy = httpx2.Proxy(address, ssl_context=context if secure_proxy else None) if address else None
        return httpx2.AsyncHTTPTransport(verify=context, proxy=proxy, limits=_LIMITS, trust_env=False)

    def _certificates(self) -> ssl.SSLContext:
        for name, parameter in (("SSL_CERT_FILE", "cafile"), ("SSL_CERT_DIR", "capath")):
            if path := self._variables.get(name):
                try:
                    return ssl.create_default_context(**{parameter: Path(self._workdir, path)})  # type: ignore[arg-type]
                except OSError:
                    raise httpx2.ConnectError(f"{name} names {path}, which holds no readable certificates") from None
        return httpx2.create_ssl_context(trust_env=False)


def proxy_for(url: httpx2.URL, variables: Mapping[str, str]) -> httpx2.URL | None:
    """Lower-case names win, as in curl. With no variable, macOS and Windows have a system setting."""
    named = {
        kind: value
        for kind in ("http", "https", "all", "no")
        if (value := variables.get(f"{kind}_proxy", variables.get(f"{kind.upper()}_PROXY", "")).strip())
    }
    system = getattr(urllib.request, "getproxies_macosx_sysconf", getattr(urllib.request, "getproxies_registry", dict))
    proxies = named or system()
    kind = url.scheme if url.scheme in proxies else "all"
    if kind not in proxies or url.host in _LOOPBACK or _is_exempt(url, proxies.get("no", "")):
        return None
    with suppress(httpx2.InvalidURL):
        proxy = httpx2.URL(proxies[kind] if "://" in proxies[kind] else f"http://{proxies[kind]}")
        if proxy.scheme in _PROXY_SCHEMES and proxy.host:
            return proxy
    raise httpx2.ConnectError(f"{kind.upper()}_PROXY is not a URL of one of the kinds {', '.join(_PROXY_SCHEMES)}")


def _is_exempt(url: httpx2.URL, no_proxy: str) -> bool:
    """NO_PROXY lists hosts, domains and networks. A host or domain may have a port."""
    port = url.port or (443 if url.scheme == "https" else 80)
    for entry in no_proxy.lower().replace(",", " ").split():
        name = entry.rpartition("://")[2].removesuffix(f":{port}").lstrip("*.").strip("[]")
        if entry == "*" or f".{url.host}".endswith(f".{name}"):
            return True
        with suppress(ValueError):
            if ipaddress.ip_address(url.host) in ipaddress.ip_network(name, strict=False):
                return True
    return False
