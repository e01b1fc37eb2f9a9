"""SIGHUP, which makes an HTTP server reload and ends one on stdio. It is held until the transport is known."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class _Held:
    """A handler that only remembers the signal, and the handler that it has replaced."""

    def __init__(self) -> None:
        self.arrived = False
        self.usual = signal.getsignal(signal.SIGHUP)

    def __call__(self, *_: object) -> None:
        self.arrived = True


def hold() -> None:
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, _Held())


def release() -> None:
    """Give the signal its usual effect, also one that came while it was held."""
    if sys.platform != "win32":
        held = signal.getsignal(signal.SIGHUP)
        if isinstance(held, _Held):
            _hand_over(held, held.usual)


@contextmanager
def calling(react: Callable[[], object]) -> Iterator[None]:
    """React to each signal, also to one that was held. After the block they are ignored, so that an exit is clean."""
    if sys.platform == "win32":
        yield
        return
    _hand_over(signal.getsignal(signal.SIGHUP), lambda *_: react())
    try:
        yield
    finally:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)


def _hand_over(earlier: object, handler: "signal._HANDLER") -> None:
    signal.signal(signal.SIGHUP, handler)
    if isinstance(earlier, _Held) and earlier.arrived:
        signal.raise_signal(signal.SIGHUP)
