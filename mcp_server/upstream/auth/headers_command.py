"""Running an entry's `headers_command`, which prints a JSON object of headers."""

import asyncio
import json
import re
import subprocess
from contextlib import suppress

from mcp_server.config.launch import Launch
from mcp_server.upstream.transports.command_line import NO_WINDOW, child_command
from mcp_server.upstream.transports.process_tree import ProcessTree
from mcp_server.upstream.transports.transport import CredentialsError

TIMEOUT_SECONDS = 20
_EXIT_SECONDS = 1
_STDERR_SHOWN = 300
_HEADER_NAME, _HEADER_VALUE = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII), re.compile(r"[\t\x20-\x7e]*")


async def run_headers_command(launch: Launch) -> dict[str, str]:
    """The headers, with names in lower case. No error quotes stdout, which holds the secret."""
    try:
        words, env = await asyncio.to_thread(child_command, launch.headers_command, launch)
        process = await asyncio.create_subprocess_exec(
            *words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=env,
            cwd=launch.workdir,
            start_new_session=True,
            creationflags=NO_WINDOW,
        )
    except (OSError, ValueError) as error:
        raise _failure(f"'{launch.headers_command[0]}' cannot start: {getattr(error, 'strerror', error)}") from None
    tree = ProcessTree(process.pid)
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            printed, complaint = await process.communicate()
    except BaseException as error:
        tree.kill()
        with suppress(TimeoutError):  # a process that left the group may still hold its pipes
            await asyncio.wait_for(process.wait(), _EXIT_SECONDS)
        if isinstance(error, TimeoutError):
            raise _failure(f"did not end within {TIMEOUT_SECONDS} s") from None
        raise
    if process.returncode:
        tail = launch.mask(complaint.decode(errors="replace")).strip()[-_STDERR_SHOWN:]
        raise _failure(f"exited with status {process.returncode}" + (f": {tail}" if tail else ""))
    return _headers_in(printed)


def _headers_in(printed: bytes) -> dict[str, str]:
    try:
        headers = json.loads(printed)
    except (ValueError, RecursionError):
        headers = None
    if not isinstance(headers, dict) or not all(isinstance(value, str) for value in headers.values()):
        raise _failure('did not print a JSON object of texts, such as {"X-Api-Key": "..."}')
    headers = {name.lower(): value.strip() for name, value in headers.items()}
    if not all(_HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(value) for name, value in headers.items()):
        raise _failure("printed a header with a character that HTTP does not allow. Use plain ASCII")
    return headers


def _failure(cause: str) -> CredentialsError:
    return CredentialsError(f"has no headers: its `headers_command` {cause}")
