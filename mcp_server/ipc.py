"""How Ariel's own processes talk: lines of JSON, over Unix sockets in the data folder. It imports no library."""

import json
import os
import socket
import stat
import zlib
from _thread import allocate_lock
from collections.abc import Callable
from contextlib import chdir, suppress
from io import BufferedReader
from pathlib import Path

TYPE_CHECKING = False  # importing `typing` would slow the start
if TYPE_CHECKING:
    from typing import Any

Message = dict[str, "Any"]
_LONGEST_SOCKET_PATH = 100
_DESCRIPTORS = Path("/proc/self/fd")
_changing_folder = allocate_lock()


def encode(message: Message) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def decode(line: bytes) -> Message:
    """Empty for anything but a JSON object."""
    message = _parsed(line)
    return message if isinstance(message, dict) else {}


def decode_batch(line: bytes) -> list[Message]:
    """Empty for anything but a JSON array."""
    batch = _parsed(line)
    return [message for message in batch if isinstance(message, dict)] if isinstance(batch, list) else []


def _parsed(line: bytes) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(line.decode("utf-8-sig", errors="replace"))
    return None


def socket_folder(data_dir: Path) -> Path:
    return data_dir / "run"


def make_socket_folder(data_dir: Path) -> None:
    make_private_folder(socket_folder(data_dir))


def make_private_folder(folder: Path) -> None:
    """Raises OSError, also for a folder that another account could use."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise PermissionError("it must be a folder that only this account can open. Remove it")


def listen(path: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    _with_short_path(path, listener.bind)
    listener.listen(socket.SOMAXCONN)
    return listener


def connect(path: Path) -> socket.socket | None:
    """None if nothing listens there. It never waits: the full queue of a suspended process raises BlockingIOError."""
    connection = socket.socket(socket.AF_UNIX)
    connection.setblocking(False)
    try:
        _with_short_path(path, connection.connect)
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    connection.setblocking(True)
    return connection


def remove_stale_sockets(folder: Path, suffix: str) -> None:
    """Those of this machine on which nothing listens. Hold the folder's lock, as whoever makes one must."""
    for path in folder.glob(f"{host_mark()}-*{suffix}"):
        with suppress(BlockingIOError):
            connection = connect(path)
            if connection:
                connection.close()
            else:
                path.unlink(missing_ok=True)


def read_reply(connection: socket.socket, seconds: float) -> tuple[Message, BufferedReader]:
    """The reply, empty if the process ended first, and a reader of what follows it. Raises TimeoutError."""
    reader = connection.makefile("rb")
    connection.settimeout(seconds)
    try:
        return decode(reader.readline()), reader
    except ConnectionError:
        return {}, reader
    finally:
        connection.settimeout(None)


def ask(path: Path, line: bytes, seconds: float) -> Message:
    """One short request on a connection of its own. The reply is empty if nothing listens at the path."""
    connection = connect(path)
    if connection is None:
        return {}
    with connection:
        with suppress(ConnectionError):
            connection.sendall(line)
        reply, reader = read_reply(connection, seconds)
        reader.close()
    return reply


def host_mark() -> str:
    """Starts a socket's name. Machines that share a home folder cannot reach each other's sockets."""
    return checksum(socket.gethostname())


def checksum(value: object) -> str:
    return f"{zlib.crc32(ascii(value).encode()):08x}"


def _with_short_path(path: Path, use: Callable[[str], None]) -> None:
    """A socket's address holds about a hundred bytes, so a longer path is reached through its folder."""
    if len(bytes(path)) <= _LONGEST_SOCKET_PATH:
        use(str(path))
    elif _DESCRIPTORS.is_dir():
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            use(f"{_DESCRIPTORS}/{folder}/{path.name}")
        finally:
            os.close(folder)
    else:
        with _changing_folder, chdir(path.parent):  # other threads see this folder meanwhile
            use(path.name)
