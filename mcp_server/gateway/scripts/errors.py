"""Why a script failed, and what to write instead."""

import re
from collections.abc import Sequence

_MODULES = "asyncio, json, re, math, datetime, collections, itertools, functools, statistics, csv, decimal and base64"
_LONGEST_LINE, _MOST_LINES = 200, 5

_INSTEAD = (
    (r"\byield\b", "Build a list and return it instead of `yield`."),
    (r"\bdel\b", "Use `.pop(...)` instead of `del`."),
    (r"@(staticmethod|classmethod|property)", "Use a plain function or method instead."),
    (r"\bclass\s+\w+\(\w*(Exception|Error)\)", "Raise a built-in exception, such as ValueError, instead."),
    (r"\breturn_exceptions\b", "Gather an `async def` of your own that wraps the call in try/except instead."),
    (r"\bSemaphore\b", "Leave it out: Ariel limits how many calls run at once."),
    (r"\bopen\(|\bos\.|\bPath\(", "A script has no files, network or environment: call a tool instead."),
)
"""By a pattern in the line that failed."""
_INSTEAD_OF_MODULE = {
    "operator": "Use a lambda instead.",
    "heapq": "Use sorted() instead.",
    "string": "Write the characters out instead.",
    "io": "csv reads `text.splitlines()`.",
    "ast": "eval(text) reads a Python literal.",
}
_LACKS = (NotImplementedError, TypeError, AttributeError, PermissionError, RuntimeError)


class ScriptError(Exception):
    """A script that did not finish. The message is the cause."""

    def __init__(self, cause: str, lines: Sequence[int] = (), *, misread: bool = False) -> None:
        super().__init__(cause)
        self.lines = lines
        """The line that failed, or those that may have."""
        self.misread = misread
        """It may have taken a result for another shape than it has."""

    def explain(self, code: str) -> str:
        source = code.split("\n")
        lines = [line for line in self.lines[:_MOST_LINES] if 0 < line <= len(source)]
        if not lines:
            return f"The script failed. {self}"
        quoted = source[lines[0] - 1].strip()[:_LONGEST_LINE]
        return f"The script failed at line {' or '.join(map(str, lines))}: {quoted}\n{self}"


def raised(error: BaseException, line: int | None, code: str) -> ScriptError:
    """For an exception that the script did not catch."""
    source = code.split("\n")
    if line is None:  # the sandbox gives no line for a call that fails as a task
        lines = [number for number, text in enumerate(source, 1) if re.search(r"\b(gather|create_task)\(", text)]
    else:
        lines = [line]
    failed = source[line - 1] if line and line <= len(source) else ""
    cause = "\n".join([f"{type(error).__name__}: {error}", *_advice(error, failed, code)])
    return ScriptError(cause, lines, misread=isinstance(error, TypeError | AttributeError | LookupError))


def _advice(error: BaseException, line: str, code: str) -> list[str]:
    if isinstance(error, ImportError):
        advice = [text for module, text in _INSTEAD_OF_MODULE.items() if re.search(rf"\b{module}\b", line)]
        return [*advice, f"The sandbox has {_MODULES}. For files or the network, call a tool."]
    advice = [text for pattern, text in _INSTEAD if isinstance(error, _LACKS) and re.search(pattern, line)]
    if not advice and isinstance(error, NotImplementedError):
        return ["The sandbox runs a subset of Python. Write this with plain functions, loops, lists and dicts."]
    if isinstance(error, TypeError | AttributeError) and re.search(r"\b(call|result)\(", code) and "await" not in code:
        advice.append("Write `await` before call(...) and result(...).")
    return advice
