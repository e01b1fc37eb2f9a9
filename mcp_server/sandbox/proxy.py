"""The process that carries a sandbox's connections to nono's proxy, which lets only the listed hosts through.

Its stdin is the socket on which `network.py` sends the listeners.
"""

import json
import os
import re
import socket
import threading
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

_CHUNK = 1 << 16
_MOST_CONNECTIONS = 256
_HEAD_END = b"\r\n\r\n"
_CONNECT = re.compile(rb"CONNECT (\S+) HTTP/1\.[01]")
_PLAIN_REQUEST = re.compile(
    rb"(?P<method>\S+) http://(?:[^/@\s]*@)?(?P<host>\[[^\]\s]+\]|[^:/?\s]+)(?::(?P<port>\d+))?"
    rb"(?P<path>(?:[/?]\S*)?) (?P<version>HTTP/1\.[01])"
)


def main() -> None:
    task = json.loads(os.environ["MCP_GATEWAY_PROXY"])
    nono = _native_module()
    next_proxy = nono.ExternalProxyConfig(task["next"], task["exempt"]) if "next" in task else None
    proxy = nono.start_proxy(nono.ProxyConfig(allowed_hosts=task["hosts"], external_proxy=next_proxy))
    login = b64encode(f"nono:{proxy.env_vars()['NONO_PROXY_TOKEN']}".encode())
    routes = [(("127.0.0.1", proxy.port), login)]
    routes += [((host, port), b"") for port, host in task["forwarded"]]
    channel = socket.socket(fileno=0)
    for address, login in routes:
        for file in socket.recv_fds(channel, 1, 1)[1]:
            threading.Thread(target=_accept, args=(socket.socket(fileno=file), address, login), daemon=True).start()
    with suppress(OSError):
        while channel.recv(_CHUNK):
            pass
    os._exit(0)


def _native_module() -> Any:
    """The package itself also imports pydantic, which would take longer than many a server's whole start."""
    package = find_spec("nono_py")
    assert package
    spec = PathFinder.find_spec("_nono_py", package.submodule_search_locations)
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _accept(listener: socket.socket, address: tuple[str, int], login: bytes) -> None:
    """With `login`, the address is the proxy's. Otherwise it is a port that is forwarded as it is."""
    room = threading.Semaphore(_MOST_CONNECTIONS)

    def serve(inner: socket.socket) -> None:
        with suppress(OSError), inner, socket.create_connection(address) as outer:
            for end in (inner, outer):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if login:
                _tunnel(inner, outer, login)
            else:
                _carry(inner, outer)
        room.release()

    while room.acquire():
        try:
            threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()
        except OSError:
            room.release()


def _tunnel(inner: socket.socket, outer: socket.socket, login: bytes) -> None:
    """A plain request gets a tunnel too, since nono's own way for those takes no second request or chunked body."""
    head, rest = _read_head(inner)
    first, *headers = head.split(b"\r\n")
    connect, plain = _CONNECT.fullmatch(first), _PLAIN_REQUEST.fullmatch(first)
    if connect:
        target = connect[1]
    elif plain:
        target = b"%s:%s" % (plain["host"], plain["port"] or b"80")
    else:
        inner.sendall(b"HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n")
        return
    outer.sendall(b"CONNECT %s HTTP/1.1\r\nHost: %s\r\nProxy-Authorization: Basic %s\r\n\r\n" % (target, target, login))
    answer, early = _read_head(outer)
    is_open = _status_of(answer) == b"200"
    if not (plain and is_open):
        inner.sendall(answer + _HEAD_END + early)
        if is_open:
            outer.sendall(rest)
            _carry(inner, outer)
        else:
            outer.shutdown(socket.SHUT_WR)
            _copy(outer, inner)
        return
    # The next request may be for another host, so each gets a connection of its own.
    wants_upgrade = any(line.lower().startswith(b"upgrade:") for line in headers)
    kept = [line for line in headers if not line.lower().startswith(b"proxy-")]
    first = b"%s /%s %s" % (plain["method"], plain["path"].removeprefix(b"/"), plain["version"])
    head = b"\r\n".join([first, *kept])
    outer.sendall((head if wants_upgrade else _closing(head)) + _HEAD_END + rest)
    _carry(inner, outer, _copy_answer)


def _closing(head: bytes) -> bytes:
    kept = (line for line in head.split(b"\r\n") if not line.lower().startswith((b"connection:", b"keep-alive:")))
    return b"\r\n".join([*kept, b"Connection: close"])


def _read_head(source: socket.socket, data: bytes = b"") -> tuple[bytes, bytes]:
    """An HTTP message's lines, and what has come after them. Raises OSError."""
    while _HEAD_END not in data:
        chunk = source.recv(_CHUNK)
        if not chunk or len(data) > _CHUNK:
            raise ConnectionAbortedError
        data += chunk
    head, _, rest = data.partition(_HEAD_END)
    return head, rest


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(_CHUNK):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def _copy_answer(source: socket.socket, target: socket.socket) -> None:
    """Its last head says that the connection ends, unless that has become another protocol's."""
    with suppress(OSError):
        head, rest = _read_head(source)
        while _status_of(head).startswith(b"1") and _status_of(head) != b"101":
            target.sendall(head + _HEAD_END)
            head, rest = _read_head(source, rest)
        target.sendall((head if _status_of(head) == b"101" else _closing(head)) + _HEAD_END + rest)
    _copy(source, target)


def _status_of(head: bytes) -> bytes:
    return head.partition(b" ")[2][:3]


def _carry(
    inner: socket.socket, outer: socket.socket, copy_back: Callable[[socket.socket, socket.socket], None] = _copy
) -> None:
    answers = threading.Thread(target=copy_back, args=(outer, inner), daemon=True)
    answers.start()
    _copy(inner, outer)
    answers.join()


if __name__ == "__main__":
    main()
