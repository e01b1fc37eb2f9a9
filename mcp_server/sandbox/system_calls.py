"""The system calls that reach past namespaces, as a filter that libseccomp compiles and bubblewrap loads."""

import ctypes
import errno
import os
from functools import cache

from mcp_server.sandbox.memory_files import memory_file
from mcp_server.sandbox.rules import SandboxError

_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_MASKED_EQUAL = 7
_INT, _SOCKET_TYPE = 0xFFFFFFFF, 0xF
_AF_UNIX, _AF_VSOCK, _SOCK_DGRAM, _SOCK_RAW = 1, 40, 2, 3
_TIOCSTI, _TIOCLINUX = 0x5412, 0x541C
_REFUSED: tuple[tuple[str, tuple[int, int, int] | None], ...] = (
    # A socket in an allowed folder takes connections even through a read-only mount.
    ("socket", (0, _INT, _AF_UNIX)),
    ("socketpair", (1, _SOCKET_TYPE, _SOCK_DGRAM)),
    ("socketpair", (1, _SOCKET_TYPE, _SOCK_RAW)),
    ("io_uring_setup", None),  # it opens sockets too
    ("socket", (0, _INT, _AF_VSOCK)),  # to a virtual machine's host
    # The kernel's keychain.
    ("add_key", None),
    ("keyctl", None),
    ("request_key", None),
    # Typing into the client's terminal.
    ("ioctl", (1, _INT, _TIOCSTI)),
    ("ioctl", (1, _INT, _TIOCLINUX)),
)
"""Each call, with the position, mask and value of the argument for which it is refused."""


class _Comparison(ctypes.Structure):
    _fields_ = (("arg", ctypes.c_uint), ("op", ctypes.c_int), ("a", ctypes.c_uint64), ("b", ctypes.c_uint64))


@cache
def compiled_filter() -> bytes:
    """Raises SandboxError."""
    if os.uname().machine not in ("x86_64", "aarch64"):  # others have `socketcall`, or other numbers
        raise SandboxError(f"the sandbox needs an x86-64 or ARM64 processor, and this is {os.uname().machine}")
    try:
        library = ctypes.CDLL("libseccomp.so.2")
    except OSError:
        raise SandboxError("the sandbox needs libseccomp. Install the system's libseccomp2 or libseccomp") from None
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(ctypes.c_uint32(_ALLOW)))
    try:
        for name, argument in _REFUSED:
            comparison = ctypes.byref(_Comparison(argument[0], _MASKED_EQUAL, *argument[1:])) if argument else None
            number = library.seccomp_syscall_resolve_name(name.encode())
            _check(
                library.seccomp_rule_add_array(context, _FAIL_WITH | errno.EPERM, number, bool(argument), comparison)
            )
        with memory_file() as file:
            _check(library.seccomp_export_bpf(context, file.fileno()))
            file.seek(0)
            return file.read()
    finally:
        library.seccomp_release(context)


def _check(status: int) -> None:
    if status:
        raise SandboxError(f"libseccomp cannot make the sandbox's filter: {os.strerror(-status)}. Upgrade it")
