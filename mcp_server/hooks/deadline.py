"""Waiting a limited time for work that cannot be interrupted, such as a wait for the store's lock."""

from __future__ import annotations

import _thread

TYPE_CHECKING = False  # as in `command`
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    T = TypeVar("T")


class Late(Exception):
    """The work goes on in its thread, which does not keep the process alive."""


def within(seconds: float, complaint: str, work: Callable[[], T]) -> T:
    results: list[T] = []
    errors: list[Exception] = []
    running = _thread.allocate_lock()

    def run() -> None:
        try:
            results.append(work())
        except Exception as error:
            errors.append(error)
        finally:
            running.release()

    running.acquire()
    _thread.start_new_thread(run, ())
    if not running.acquire(timeout=seconds):
        raise Late(f"{complaint} within {seconds:g} s.")
    if errors:
        raise errors[0]
    return results[0]
