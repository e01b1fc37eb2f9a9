"""The `ariel hook` process. It runs at every prompt, so it imports next to nothing until it must answer by itself.

It always exits 0, and in time: another status would block the person's prompt, or show as an error.
"""

from __future__ import annotations

import json
import os
import sys

from mcp_server.flags import CommandLine, Flags, flag_for
from mcp_server.hooks.deadline import Late, within

TYPE_CHECKING = False  # importing `typing` would add a tenth to a hook's time
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    Reply = dict[str, str]
    AskBackground = Callable[[Flags, str, str, str], Reply | None]

DEADLINE_SECONDS = 8
HOOK_SETTINGS = ("read_only", "user_id", "project", "memory", "data_dir", "config", "shared")
_STDIN_SECONDS = 2
_LONGEST_EVENT = 32 * 1024 * 1024
_CHUNK_BYTES = 1024 * 1024
_PAUSE_SECONDS = 0.05
_USAGE = "See `ariel hook --help`."


class UnusableInput(Exception):
    """Arguments or an event that cannot be answered."""


class TooLong(Exception):
    """An event of which the rest is still unread."""


def run(arguments: list[str], ask_background: AskBackground | None = None) -> NoReturn:
    try:
        client, flags = parse_arguments(arguments)
        event = within(_STDIN_SECONDS, "No whole event came on stdin", _read_event)
        reply = within(DEADLINE_SECONDS, "No answer came", lambda: _answer(flags, client, event, ask_background))
        _write(1, reply["stdout"])
        _warn(reply["stderr"])
    except TooLong as error:
        _warn(str(error))
        within(DEADLINE_SECONDS, "The event did not end", _discard_input)
    except (UnusableInput, Late) as error:
        _warn(str(error))
    except Exception as error:  # its text might quote the prompt
        _warn(f"The hook failed with {type(error).__name__}. Run `ariel doctor`.")
    finally:
        os._exit(0)  # a thread may still be waiting for the store's lock


def parse_arguments(arguments: list[str]) -> tuple[str, Flags]:
    """The client, and the flags. An unknown flag is refused: it may be a mistyped `--user-id`.

    Another flag of `ariel serve` is only named. Nobody sees a hook's refusal, which would cost every memory.
    """
    line = CommandLine(arguments, takes_a_word=True)
    if line.problems:
        raise UnusableInput(f"{line.problems[0]} {_USAGE}")
    if len(line.others) != 1:
        raise UnusableInput(f"Name one client, as in `ariel hook CLIENT`. {_USAGE}")
    flags = {}
    for setting, value in line.flags.items():
        if setting in HOOK_SETTINGS:
            flags[setting] = value
        else:
            _warn(f"{flag_for(setting, value)} has no effect on a hook. Remove it.")
    return line.others[0], flags


def _read_event() -> str:
    """One JSON object. It is not necessary that the client closes stdin after it."""
    if os.isatty(0):
        raise UnusableInput(f"A client runs this command, with its event on stdin. {_USAGE}")
    received = bytearray()
    is_long = False
    while True:
        chunk = os.read(0, _CHUNK_BYTES)
        received += chunk
        if len(received) > _LONGEST_EVENT:
            raise TooLong(f"The event is over the limit of {_LONGEST_EVENT:,} bytes, so nothing of it was used.")
        may_be_whole = not chunk or chunk.rstrip().endswith(b"}")
        if not may_be_whole or (chunk and is_long and _more_is_coming()):
            continue
        text = received.decode("utf-8-sig", "replace")
        if text.rstrip().endswith("}") and _is_json(text):
            return text
        if not chunk:
            raise UnusableInput(f"The event on stdin is not a JSON object. {_USAGE}")
        is_long = True


def _more_is_coming() -> bool:
    """To parse a long event again at each of its braces would take minutes."""
    if sys.platform == "win32":  # it cannot wait for a pipe
        return False
    import select

    return bool(select.select([0], [], [], _PAUSE_SECONDS)[0])


def _discard_input() -> None:
    """A client takes a broken pipe for a failed hook."""
    while os.read(0, _CHUNK_BYTES):
        pass


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _answer(flags: Flags, client: str, event: str, ask_background: AskBackground | None) -> Reply:
    event_id = os.urandom(8).hex()
    try:
        reply = ask_background and ask_background(flags, client, event, event_id)
        if reply:
            return reply
    except (OSError, ValueError):
        _warn("The background process did not answer, so the hook answers by itself.")
    from mcp_server.hooks.answer import answer_privately

    return answer_privately(flags, client, event, event_id)


def _warn(message: str) -> None:
    _write(2, "".join(f"ariel: {line}\n" for line in message.splitlines()))


def _write(descriptor: int, text: str) -> None:
    with open(descriptor, "wb", closefd=False) as stream:
        stream.write(text.encode(errors="replace"))
