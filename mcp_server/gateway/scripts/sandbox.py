"""One script in a pydantic-monty worker process of its own. This module needs the extra `scripts`."""

import math
import sys
from collections.abc import Callable, Mapping
from typing import Any

from pydantic_monty import (
    AsyncMonty,
    MontyCrashedError,
    MontyError,
    MontyRuntimeError,
    MontySyntaxError,
    ResourceLimits,
)

from mcp_server.code_snapshot import kept_program
from mcp_server.gateway.scripts.errors import ScriptError, raised
from mcp_server.settings import Settings

# Results enter the sandbox as text and are parsed there, so that a large one does not hold up the event loop.
# `call` names no parameter: the sandbox would refuse a tool's argument of that name, even beside `/`.
_PRELUDE = """
import asyncio, json, re
from json import loads as _loads

_not_awaited = [0]

def _started(pending):
    _not_awaited[0] += 1
    return _parsed(pending)

async def _parsed(pending):
    _not_awaited[0] -= 1
    text, is_json = await pending
    if not is_json:
        return text
    try:
        return _loads(text)
    except ValueError:  # it is nested too deeply for the sandbox
        return text

def call(*positional, **named):
    return _started(_call(positional, named))

def result(id, _raw=False):
    return _started(_result(id, _raw))
"""
_PRELUDE_FILE = "<python-input-0>"
_SPARE_SUSPENSIONS = 10_000


async def evaluate(
    code: str, functions: Mapping[str, Callable[..., Any]], printed: Callable[[str], None], settings: Settings
) -> tuple[Any, bool]:
    """The value of the last expression, and whether every call was awaited.

    `functions` are `_call` and `_result`. Cancelling it kills the worker.
    """
    limits = ResourceLimits(
        max_feed_duration_secs=settings.script_cpu_seconds,
        max_memory=settings.script_memory_bytes,
        max_suspensions=10 * settings.script_max_calls + _SPARE_SUSPENSIONS,
    )
    try:
        pool = AsyncMonty(
            binary_path=kept_program("monty"),
            max_processes=1,
            max_checkouts_per_worker=None,
            request_timeout=2 * settings.script_timeout,
            execution_clock="cpu" if sys.platform == "linux" else "wall",
        )
        async with pool, pool.checkout(limits=limits, os_policy={"sleep_system_max": math.inf}) as session:
            await session.feed_run(_PRELUDE)
            value = await session.feed_run(
                code, external_lookup=dict(functions), print_callback=lambda _, text: printed(text)
            )
            return value, await session.feed_run("_not_awaited == [0]")
    except MontyError as error:
        raise _failure(error, code, settings) from None
    except OSError as error:
        raise ScriptError(f"The sandbox could not be started: {error}") from None


def _failure(error: MontyError, code: str, settings: Settings) -> ScriptError:
    frames = []
    if isinstance(error, MontyRuntimeError | MontySyntaxError):
        frames = error.traceback()
    lines = [frame.line for frame in frames if frame.filename != _PRELUDE_FILE][-1:]
    cause = error.exception()
    timed_out = isinstance(cause, TimeoutError)
    if isinstance(error, MontyCrashedError):
        timed_out = error.timed_out
    if timed_out:
        seconds = f"{settings.script_cpu_seconds:g} s (ARIEL_SCRIPT_CPU_SECONDS)"
        return ScriptError(f"It computed for more than {seconds}. Look for an endless loop.", lines)
    if isinstance(cause, MemoryError):
        size = f"{settings.script_memory_bytes:,} bytes (ARIEL_SCRIPT_MEMORY_BYTES)"
        return ScriptError(f"It needed more memory than {size}. Keep less at a time.", lines)
    return raised(cause, lines[0] if lines else None, code)
