"""Where the server listens, and by which names it may be reached."""

import errno
import os
import socket
import time
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from mcp_server.config import Config
from mcp_server.config.oidc import is_loopback
from mcp_server.errors import ConfigError

MCP_PATH = "/mcp"
_DEFAULT_PORTS = {"http": 80, "https": 443}


class _Origin(NamedTuple):
    scheme: str
    """Empty for a bare host."""
    name: str
    port: int | None


class AllowedHosts:
    """The Host and Origin checks, which keep a web page from reaching the server through its visitor's browser."""

    def __init__(self, config: Config) -> None:
        settings = config.settings
        self._public: list[_Origin] = []
        for given in filter(None, (item.strip() for item in (settings.public_url or "").split(","))):
            site = _parse_origin(given)
            if site is None or site.scheme not in ("", *_DEFAULT_PORTS) or "*" in site.name:
                raise ConfigError(
                    f"Setting `public_url` from {config.source_of('public_url')} has an item that is not a URL or "
                    "a host. Write each in full, as in https://ariel.example.com or ariel.internal."
                )
            self._public.append(site)
        self._names = {settings.host.lower(), *(site.name for site in self._public)}
        self._local_only = is_loopback(settings.host)

    def allows_host(self, host: str) -> bool:
        site = _parse_origin(host)
        if site is None or site.scheme or "/" in host:
            return False
        # Rebinding needs a name, so a server that is open to the network may be reached by any address.
        by_address = not self._local_only and _address(site.name) is not None
        return by_address or site.name in self._names or is_loopback(site.name)

    def allows_origin(self, origin: str, host: str) -> bool:
        page, asked = _parse_origin(origin), _parse_origin(host)
        if page is None or asked is None or page.scheme not in _DEFAULT_PORTS:
            return False
        if is_loopback(page.name) and is_loopback(asked.name):
            return True
        return any(_is_page_of(page, site) for site in self._public)

    def base_url(self, host: str) -> str:
        """The URL by which a client with this Host reached the server. Only `public_url` can say https."""
        asked = _parse_origin(host)
        for site in self._public:
            if asked and site.scheme and site.name == asked.name and asked.port in (None, site.port):
                return _url(site)
        return f"http://{quote(host, safe=':[]')}"

    def url_for_browsers(self, listener: socket.socket) -> str:
        """The first URL in `public_url`, or else its first host, or else the listener's own address."""
        for site in self._public:
            if site.scheme:
                return _url(site)
        host, port = listener.getsockname()[:2]
        if self._public:
            host, port = self._public[0].name, self._public[0].port or port
        elif ip_address(host).is_unspecified:
            host = "::1" if ":" in host else "127.0.0.1"
        return _url(_Origin("http", host, port))


class _Listener(socket.socket):
    """Reports a lack of files once per round of `accept`. For each report, asyncio schedules one more retry."""

    _quiet_until = 0.0

    def accept(self) -> tuple[socket.socket, Any]:
        try:
            return super().accept()
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE):
                if time.monotonic() < self._quiet_until:
                    raise BlockingIOError from None
                self._quiet_until = time.monotonic() + 0.5
            raise


def listen(config: Config) -> socket.socket:
    host, port = config.settings.host, config.settings.port
    host_setting = f"Setting `host` from {config.source_of('host')}"
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP)
    except (OSError, ValueError):
        raise ConfigError(f"{host_setting} cannot be {host!r}: use an address or a name of this machine.") from None
    family, kind, protocol, _, address = min(found, key=lambda candidate: candidate[0] != socket.AF_INET)
    if not config.settings.auth and not is_loopback(str(address[0])):
        raise ConfigError(
            f"Serving without keys ({config.source_of('auth')}) is allowed on loopback only, and `host` from "
            f"{config.source_of('host')} is {host}. Use 127.0.0.1, or keep keys on and run `ariel keys create USER`."
        )
    # asyncio turns Nagle's delay off only on sockets that name TCP as their protocol.
    listener = _Listener(family, kind, protocol)
    try:
        if os.name == "posix":  # elsewhere this would let two servers share a port
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
        listener.listen(socket.SOMAXCONN)
    except OSError as error:
        listener.close()
        if error.errno == errno.EADDRNOTAVAIL:
            raise ConfigError(f"{host_setting} cannot be {host!r}: it is no address of this machine.") from None
        cause = "it is already in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise ConfigError(
            f"Cannot listen on port {port} of {host} (`port` from {config.source_of('port')}): {cause}. "
            "Choose another with --port; 0 takes a free one."
        ) from None
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{_bracketed(host)}:{port}{MCP_PATH}"


def _url(site: _Origin) -> str:
    port = "" if site.port == _DEFAULT_PORTS[site.scheme] else f":{site.port}"
    return f"{site.scheme}://{_bracketed(site.name)}{port}"


def _is_page_of(page: _Origin, site: _Origin) -> bool:
    if site.scheme:
        return page == site
    return page.name == site.name and site.port in (None, page.port)


def _bracketed(host: str) -> str:
    """A URL has an IPv6 address in brackets."""
    return f"[{host}]" if ":" in host else host


def _parse_origin(text: str) -> _Origin | None:
    try:
        url = urlsplit(text if "://" in text else f"//{text}")
        name = (url.hostname or "").removesuffix(".").encode("idna").decode()
        port = url.port
    except ValueError:
        return None
    if not name or " " in name or "@" in url.netloc:
        return None
    return _Origin(url.scheme, name, port or _DEFAULT_PORTS.get(url.scheme))


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name.strip("[]"))
    except ValueError:
        return None
