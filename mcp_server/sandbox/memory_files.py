"""Files that are never on disk. Some Pythons, such as conda's, lack `os.memfd_create`, so this asks the C library."""

import ctypes
import os
from typing import BinaryIO

from mcp_server.sandbox.rules import SandboxError

_CLOSE_ON_EXEC = 1


def memory_file() -> BinaryIO:
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"sandbox", _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise SandboxError(f"its sandbox needs a file in memory: {os.strerror(ctypes.get_errno())}")
    return os.fdopen(descriptor, "w+b")
