"""The process that carries a sandbox's connections to nono's proxy, which lets only the listed hosts through.

Its stdin is the socket on which `network.py` sends the listeners.
"""

import json
import os
import socket
import threading
from base64 import b64encode
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

_CHUNK = 1 << 16
_MOST_CONNECTIONS = 256


def main() -> None:
    task = json.loads(os.environ["MCP_GATEWAY_PROXY"])
    nono = _native_module()
    next_proxy = nono.ExternalProxyConfig(task["next"], task["exempt"]) if "next" in task else None
    proxy = nono.start_proxy(nono.ProxyConfig(allowed_hosts=task["hosts"], external_proxy=next_proxy))
    login = b64encode(f"nono:{proxy.env_vars()['NONO_PROXY_TOKEN']}".encode())
    routes = [(("127.0.0.1", proxy.port), b"Proxy-Authorization: Basic %s\r\n" % login)]
    routes += [((host, port), b"") for port, host in task["forwarded"]]
    channel = socket.socket(fileno=0)
    for address, header in routes:
        for file in socket.recv_fds(channel, 1, 1)[1]:
            threading.Thread(target=_accept, args=(socket.socket(fileno=file), address, header), daemon=True).start()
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


def _accept(listener: socket.socket, address: tuple[str, int], header: bytes) -> None:
    room = threading.Semaphore(_MOST_CONNECTIONS)

    def serve(inner: socket.socket) -> None:
        with suppress(OSError), inner, socket.create_connection(address) as outer:
            _carry(inner, outer, header)
        room.release()

    while room.acquire():
        try:
            threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()
        except OSError:
            room.release()


def _carry(inner: socket.socket, outer: socket.socket, header: bytes) -> None:
    """`header` goes after the first line."""
    for end in (inner, outer):
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    answers = threading.Thread(target=_copy, args=(outer, inner, b""), daemon=True)
    answers.start()
    _copy(inner, outer, header)
    answers.join()


def _copy(source: socket.socket, target: socket.socket, header: bytes) -> None:
    with suppress(OSError):
        while data := source.recv(_CHUNK):
            if header and b"\n" in data:
                data, header = data.replace(b"\n", b"\n" + header, 1), b""
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    main()
