"""Running one script within its limits, and the result that tells what came of it."""

import asyncio
from importlib import import_module
from typing import Any
from weakref import WeakValueDictionary

import anyio

from mcp_server.gateway.call import Call
from mcp_server.gateway.scripts.calls import ScriptCalls
from mcp_server.gateway.scripts.errors import ScriptError
from mcp_server.gateway.scripts.json_copy import JsonCopy
from mcp_server.gateway.steps.notes import add_note
from mcp_server.messages import Json, compact, safe_message, text_block
from slots.errors import ToolError

MOST_PRINTED = 1 << 20
"""Characters."""
SCRIPTS_AT_ONCE = 4
"""Of one caller. Its further scripts wait, and no other caller's do."""
_PRINTED_AFTER_FAILURE = _LONGEST_CAUSE = 2000
_DEEPEST_ANSWER = 150
_turns: WeakValueDictionary[object, asyncio.Semaphore] = WeakValueDictionary()


async def run_script(code: str, call: Call) -> Json:
    return await _Run(code.encode(errors="replace").decode(), call).result()


class _Run:
    def __init__(self, code: str, call: Call) -> None:
        self._code, self._call, self._settings = code, call, call.host.config.settings
        self._calls = ScriptCalls(call, self._stop)
        self._printed: list[str] = []
        self._printed_length = 0
        self._all_awaited = True
        self._stopped: ScriptError | None = None
        # A task of its own is cancelled just once, so the sandbox can clean up whatever cancels the request.
        self._task = asyncio.create_task(self._answer())

    async def result(self) -> Json:
        timeout = self._settings.script_timeout
        try:
            done, _ = await asyncio.wait([self._task], timeout=timeout)
            if not done:
                self._stop(ScriptError(f"It took more than {timeout:g} s (ARIEL_SCRIPT_TIMEOUT). Split the work."))
        finally:
            self._stop(None)
            with anyio.CancelScope(shield=True):
                cancelled, _ = await asyncio.gather(self._calls.close(), asyncio.wait([self._task]))
        error = None if self._task.cancelled() else self._task.exception()
        if self._stopped:
            return self._failure(self._stopped)
        if isinstance(error, ScriptError):
            return self._failure(error)
        return self._success(self._task.result(), cancelled)

    async def _answer(self) -> str | None:
        call, settings = self._call, self._settings
        # The sandbox is an optional package that takes a while to load, so it waits for the first script.
        sandbox = await asyncio.to_thread(import_module, "mcp_server.gateway.scripts.sandbox")
        caller = (id(call.host), call.caller.viewer.owner, call.caller.key)
        async with _turns.setdefault(caller, asyncio.Semaphore(SCRIPTS_AT_ONCE)):
            functions = {"_call": self._calls.call, "_result": self._calls.result}
            value, self._all_awaited = await sandbox.evaluate(self._code, functions, self._print, settings)
        try:
            return await asyncio.to_thread(_written, value, settings.max_result_bytes)
        except ToolError as error:
            raise ScriptError(str(error)) from None

    def _stop(self, cause: ScriptError | None) -> None:
        """End the script in a way that it cannot catch. The first cause is the one that is reported."""
        self._stopped = self._stopped or cause
        if not self._task.cancelling():
            self._task.cancel()

    def _print(self, text: str) -> None:
        self._printed_length += len(text)
        self._printed.append(text)
        if self._printed_length > MOST_PRINTED:
            cause = f"It printed more than {MOST_PRINTED:,} characters. Print less, or make it the last expression."
            self._stop(ScriptError(cause))

    def _success(self, answer: str | None, cancelled: int) -> Json:
        printed = "".join(self._printed).removesuffix("\n")
        texts = [printed] if printed else []
        if answer is not None:
            texts.append(answer)
        elif not printed:
            texts.append("The script ended with no value. Its last expression is the answer.")
        notes = self._calls.notes
        if cancelled:
            notes.append(f"Calls that were not awaited, and so were cancelled: {cancelled}. Write `await call(...)`.")
        elif not self._all_awaited:
            notes.append("Some calls were not awaited, so their results and errors are lost. Write `await call(...)`.")
        if cancelled or not self._all_awaited:
            notes += filter(None, [self._calls.writes()])
        self._call.result = {"content": [text_block(text) for text in texts], "isError": False}
        for note in notes:
            add_note(self._call, note)
        return self._call.result

    def _failure(self, error: ScriptError) -> Json:
        parts = [_shortened(error.explain(self._code), _LONGEST_CAUSE)]
        if error.misread:
            parts += self._calls.result_starts()
        parts += self._calls.notes
        writes = self._calls.writes()
        if writes:
            parts.append(writes)
        elif not (self._call.reads_only or self._call.surface.read_only):
            parts.append("No writing call had run.")
        printed = "".join(self._printed)
        if printed:
            parts.append(f"Printed:\n{_shortened(printed, _PRINTED_AFTER_FAILURE)}")
        return {"content": [text_block(safe_message("\n".join(parts)))], "isError": True}


def _written(value: Any, most_bytes: int) -> str | None:
    copied = JsonCopy("The answer", most_bytes, "ARIEL_MAX_RESULT_BYTES", _DEEPEST_ANSWER).of(value)
    if copied is None or isinstance(copied, str):
        return copied
    return compact(copied)


def _shortened(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n[... {len(text) - most:,} characters left out ...]\n{text[-most // 2 :]}"
