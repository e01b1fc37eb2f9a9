"""The way out of a sandbox that lists hosts.

The sandbox has only a loopback of its own. Its first program listens there, hands the sockets to `proxy.py` outside,
and becomes the server.
"""

import json
import os
import re
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from itertools import count

from mcp_server.installation import package_variables
from mcp_server.sandbox.rules import SandboxError
from slots.common.extras import how_to_add

_LOCAL_PORT = re.compile(r"(localhost|127\.0\.0\.1):(\d+)")
_FIRST_FREE_PORT, _PROXY_PORT = 1024, 43128
_LAUNCHER = """
import _signal, _socket, os, sys
channel = _socket.socket(fileno=int(sys.argv[1]))
for port in sys.argv[2].split():
    listener = _socket.socket()
    listener.bind(("127.0.0.1", int(port)))
    listener.listen(128)
    channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, listener.fileno().to_bytes(4, sys.byteorder))])
channel.close()
for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
    _signal.signal(number, _signal.SIG_DFL)
given = open("/proc/self/environ", "rb").read().split(b"\\0")
os.execvpe(sys.argv[3], sys.argv[3:], dict(pair.split(b"=", 1) for pair in given if pair))
"""


class Network:
    """It starts the proxy's process, which ends when the sandbox does. Raises SandboxError."""

    def __init__(self, hosts: Sequence[str], variables: Mapping[str, str], stack: ExitStack) -> None:
        """`stack` closes this process's copies of the sockets."""
        if find_spec("nono_py") is None:
            fix = how_to_add("sandbox").removesuffix(".")
            raise SandboxError(f"a sandbox with hosts needs Ariel's `sandbox` extra. {fix}")
        local = [found for found in map(_LOCAL_PORT.fullmatch, hosts) if found and int(found[2]) >= _FIRST_FREE_PORT]
        forwarded = {int(found[2]): found[1] for found in local}
        port = next(port for port in count(_PROXY_PORT) if port not in forwarded)
        outer, inner = map(stack.enter_context, socket.socketpair())
        self.channel = inner.fileno()
        self.lifeline = stack.enter_context(inner.dup()).fileno()
        """bubblewrap holds it open while any process of the sandbox lives."""
        ports = " ".join(map(str, [port, *forwarded]))
        self.launcher = [os.path.realpath(sys.executable), "-I", "-S", "-c", _LAUNCHER, str(self.channel), ports]
        self.variables = {"NODE_USE_ENV_PROXY": "1"}
        for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
            self.variables[name] = f"http://127.0.0.1:{port}"
        task = {"hosts": hosts, "forwarded": list(forwarded.items()), **_next_proxy(variables)}
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "mcp_server.sandbox.proxy"],
            stdin=outer.fileno(),
            stdout=subprocess.DEVNULL,
            env=package_variables() | {"MCP_GATEWAY_PROXY": json.dumps(task)},
            cwd=os.sep,
            start_new_session=True,
        )
        threading.Thread(target=process.wait, daemon=True).start()


def _next_proxy(variables: Mapping[str, str]) -> dict[str, object]:
    """The proxy that the server would have used."""
    names = ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")
    name = next((name for name in names if variables.get(name)), None)
    exempt = variables.get("no_proxy", variables.get("NO_PROXY", "")).replace(",", " ").split()
    if name is None or "*" in exempt:
        return {}
    found = re.fullmatch(r"(?:http://)?([^/@]+:\d+)/?", variables[name].strip())
    if not found:
        raise SandboxError(f"a sandbox can use only a proxy of the form http://HOST:PORT, and {name} is not. Unset it")
    domains = [f"*.{host.lstrip('*.')}" for host in exempt]
    return {"next": found[1], "exempt": [*(host.lstrip("*.") for host in exempt), *domains]}
