"""What Ariel adds to a sandboxed server's errors. A hidden file looks like a missing one, so it can only guess."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from mcp_server.ipc import decode, encode
from mcp_server.messages import Json, object_in, text_block

ADVICE = (
    "It runs in a sandbox, which hides all but the listed files and hosts. To allow more, add to `read`, `write` or "
    "`hosts` in its entry's `sandbox`, where a table must list the project too, or give its `ariel wrap` "
    "--allow-read, --allow-write or --allow-host."
)
_MAY_BE_DENIAL = (
    r"ENOENT|EROFS|EACCES|EPERM|EBUSY|ENETUNREACH|EAI_AGAIN|ECONNREFUSED|\b403\b"
    r"|(?i:no ?such ?(file|path)|does not exist|read-only file|permission denied|not permitted|resource busy"
    r"|unreachable|name resolution|not resolve|connection (refused|issue|attempts)|connecterror|fetch failed)"
)
_SEARCHED_CHARACTERS = 4000


def advice_for(program: str) -> str:
    """For a server that has ended."""
    if PurePath(program).name in ("npx", "npm", "uvx", "uv"):
        return f"{ADVICE} No package is installed there: run its command once without the sandbox."
    return ADVICE


def with_advice(result: Json) -> Json:
    """A tool's result. An error that the sandbox may have caused gets a last block which says so."""
    content = result.get("content")
    if result.get("isError") is not True or not isinstance(content, list):
        return result
    if not any(_may_be_denial(str(block.get("text"))) for block in content if isinstance(block, dict)):
        return result
    return result | {"content": [*content, text_block(f"Ariel: the server may have met a limit. {ADVICE}")]}


def error_with_advice(message: str) -> str:
    """The same for the message of a JSON-RPC error."""
    return f"{message}\n{ADVICE}" if _may_be_denial(message) else message


def lines_with_advice(lines: Iterable[bytes]) -> Iterator[bytes]:
    """A server's output. Only a line that may be an error is parsed."""
    may_be_error = re.compile(rb'"(?:isError":\s*true|error":\s*\{)').search
    for line in lines:
        yield _advised(line) if may_be_error(line) else line


def _advised(line: bytes) -> bytes:
    answer = decode(line)
    result, error = object_in(answer, "result"), object_in(answer, "error")
    advised = with_advice(result)
    if advised is not result:
        return encode(answer | {"result": advised})
    message = error.get("message")
    if isinstance(message, str) and _may_be_denial(message):
        return encode(answer | {"error": error | {"message": error_with_advice(message)}})
    return line


def _may_be_denial(text: str) -> bool:
    return re.search(_MAY_BE_DENIAL, text[:_SEARCHED_CHARACTERS]) is not None
