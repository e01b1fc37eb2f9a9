"""A server whose one tool tries something on a file or socket that a test has set up, itself or in a child."""

import ctypes
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

_KEYCTL = {"x86_64": 250, "aarch64": 219}


def read(path):
    return Path(path).read_text()


def write(path):
    return Path(path).write_text("changed")


def rename(path):
    Path(path).rename(f"{path}-moved")
    Path(f"{path}-moved").rename(path)


def read_through_new_link(path):
    link = Path(tempfile.mkdtemp(), "link")
    link.symlink_to(path)
    return link.read_text()


def temporary(name):
    path = Path(tempfile.gettempdir(), name)
    existed = path.exists()
    path.write_text("scratch")
    return [str(path), existed]


def unix(address):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address.replace("@", "\0", 1) if address.startswith("@") else address)


def unix_datagram(path):
    socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"x", path)


def tcp(port):
    socket.create_connection(("127.0.0.1", port), 5).close()


def udp(port):
    with socket.socket(type=socket.SOCK_DGRAM) as connection:
        connection.settimeout(2)
        connection.connect(("127.0.0.1", port))
        connection.send(b"x")
        connection.recv(1)


def fetch(url):
    return urllib.request.urlopen(url, timeout=10).read().decode()


def converse(url):
    """Two requests on one client, the second with a chunked body."""
    import http.client

    proxy = os.environ.get("HTTP_PROXY", url).removeprefix("http://")
    connection, answers = http.client.HTTPConnection(proxy, timeout=10), []
    upgrade, expect = {"Connection": "Upgrade", "Upgrade": "h2c"}, {"Expect": "100-continue"}
    for method, body, headers in (("GET", None, upgrade), ("POST", iter([b"in ", b"chunks"]), expect)):
        connection.request(method, f"{url}/{method}?a=1", body, headers)
        answer = connection.getresponse()
        answers.append([answer.read().decode(), answer.will_close])
    return answers


def git_ignores(name):
    return subprocess.call(["git", "check-ignore", "--quiet", name]) == 0


def git_author(_):
    return subprocess.check_output(["git", "config", "user.name"], text=True).strip()


def tunnel(port):
    """As for HTTPS."""
    import http.client

    proxy = os.environ.get("HTTPS_PROXY", f"http://127.0.0.1:{port}").removeprefix("http://")
    connection = http.client.HTTPConnection(proxy, timeout=10)
    if "HTTPS_PROXY" in os.environ:
        connection.set_tunnel("127.0.0.1", port)
    connection.request("GET", "/")
    return connection.getresponse().read().decode()


def kernel_keyring(_):
    """It asks only for the id of a new keyring of its own process."""
    library = ctypes.CDLL(None, use_errno=True)
    if library.syscall(_KEYCTL[os.uname().machine], 0, -2, 1) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def signal_process(pid):
    os.kill(pid, 0)


def descriptor(number):
    return os.pread(number, 100, 0).decode()


def variable(name):
    return os.environ[name]


def leave(status):
    os._exit(status)


def linger(path):
    """From now on it outlasts its stdin, and takes a moment to save a file on SIGTERM."""

    def save(*_):
        time.sleep(0.2)
        write(path)
        os._exit(0)

    signal.signal(signal.SIGTERM, save)


def attempt(action, target):
    try:
        return {"content": [{"type": "text", "text": json.dumps(globals()[action](target))}]}
    except (OSError, KeyError) as error:
        return {"content": [{"type": "text", "text": f"{type(error).__name__}: {error}"}], "isError": True}


def answer(method, params):
    if method == "initialize":
        info = {"name": "probe", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        schema = {"type": "object", "properties": {"action": {}, "target": {}, "in_child": {}}}
        return {"tools": [{"name": "attempt", "description": "Try something.", "inputSchema": schema}]}
    if method != "tools/call":
        return None
    arguments = params["arguments"]
    words = [arguments["action"], arguments["target"]]
    if arguments.get("in_child"):
        command = [sys.executable, "-S", __file__, json.dumps(words)]
        return json.loads(subprocess.check_output(command, close_fds=False))
    return attempt(*words)


def main():
    if sys.argv[1:] and sys.argv[1].startswith("["):
        print(json.dumps(attempt(*json.loads(sys.argv[1]))))
        return
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            result = answer(request["method"], request.get("params"))
            reply = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown method"}}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
    if callable(signal.getsignal(signal.SIGTERM)):
        time.sleep(60)


if __name__ == "__main__":
    main()
