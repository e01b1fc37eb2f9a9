"""A shell command through which a real model plays the agent in a benchmark."""

import json
import shlex
import socket
import sys
import time

from mcp_server.messages import compact
from tests.support.wire import WireError

CLIENT = """\
import json, socket, sys
words = sys.argv[1:]
if words == ["reply"] or (words[:1] == ["call"] and len(words) == 2):
    words.append(sys.stdin.read())
with socket.socket(socket.AF_UNIX) as link:
    link.connect({address!r})
    link.sendall(json.dumps(words).encode() + b"\\n")
    print(link.makefile(encoding="utf-8").read())
"""


def write_command(folder):
    command = folder / "mcp"
    (folder / "client.py").write_text(CLIENT.format(address=str(folder / "socket")))
    command.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-IS", str(folder / "client.py")])} "$@"\n')
    command.chmod(0o700)
    return command


def answer_commands(folder, prompt, reply, is_over, minutes):
    """Write the model's prompt, and then `reply` to the words of each command."""
    deadline = time.monotonic() + 60 * minutes
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "socket"))
        listener.listen()
        (folder / "prompt.txt").write_text(prompt)
        print(f"Ready. Give the model {folder / 'prompt.txt'}", flush=True)
        while not is_over():
            listener.settimeout(max(deadline - time.monotonic(), 0.01))
            try:
                link, _ = listener.accept()
            except TimeoutError:
                sys.exit(f"Time is up after {minutes:g} minutes.")
            with link:
                link.sendall(reply(json.loads(link.makefile().readline())).encode(errors="replace"))


def listing(ariel):
    instructions = ariel.initialized.get("instructions") or ""
    return "\n".join([instructions, *map(compact, ariel.tools())]).strip()


def call(ariel, tool, arguments):
    """The result's text, and whether the call failed."""
    try:
        result = ariel.call(tool, json.loads(arguments or "{}"))
    except (ValueError, WireError) as error:
        return str(error), True
    return "\n".join(block.get("text", "") for block in result["content"]), bool(result.get("isError"))
