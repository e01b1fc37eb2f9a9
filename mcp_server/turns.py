"""Long work in a thread, without holding up the calls that other threads serve."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_TURN_SECONDS = 0.0001
_lock = threading.Lock()
_usual: list[float] = []
"""The interval that each block under way found. The first is the process's own."""


@contextmanager
def short_turns() -> Iterator[None]:
    """Hand over the interpreter's lock at once. By default, each step of a call would wait 5 ms for it."""
    with _lock:
        _usual.append(sys.getswitchinterval())
        sys.setswitchinterval(_TURN_SECONDS)
    try:
        yield
    finally:
        with _lock:
            sys.setswitchinterval(_usual.pop())
