"""Reads a page of the manual as steps, and runs its commands as a reader would, on a scratch home."""

import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack, chdir
from dataclasses import dataclass, field
from itertools import dropwhile
from pathlib import Path

from mcp_server.cli.app import build_app
from mcp_server.flags import with_meta_value
from mcp_server.wrap.line import read_wrap_line
from tests.support.console import REPLAY
from tests.support.harness import InProcess
from tests.support.wire import ARIEL

_PARTS = re.compile(r"^#+ (?P<heading>[^\n]*)|^ *```(?P<language>\w*)\n(?P<text>.*?)^ *```", re.MULTILINE | re.DOTALL)
_SHELL = ("sh", "bash", "shell", "console")
_UNSTABLE = re.compile(
    r"""\d{8}T\d+Z-[0-9a-f]{4}      # in the name of a backup
    | \d{4}-\d\d-\d\d | \d\d:\d\d(:\d\d)?
    | \b\d[0-9a-z]{11}\b            # the id of a call
    """,
    re.VERBOSE,
)
_MEASURED = re.compile(r"(?<![\w.])\d+([,.]\d+)*")


@dataclass
class Block:
    heading: str
    language: str
    text: str
    shown: str = ""
    """For commands, their output: the next block, if that is `text` and under the same heading."""

    @property
    def commands(self):
        if self.language not in _SHELL:
            return []
        lines = self.text.replace("\\\n", " ").splitlines()
        if self.language == "console":
            lines = [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
        without_comments = [re.sub(r"(^|\s+)# .*", "", line).strip() for line in lines]
        return [line for line in without_comments if line]


def blocks_of(markdown):
    blocks, heading = [], ""
    for part in _PARTS.finditer(markdown):
        if part["heading"]:
            heading = part["heading"]
        elif part["language"] == "text" and blocks and blocks[-1].commands and blocks[-1].heading == heading:
            blocks[-1].shown += part["text"]
        else:
            blocks.append(Block(heading, part["language"], part["text"]))
    return blocks


def programs_of(command):
    """The words of each program in a command line, without variables before it or redirections after it."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    programs, redirected = [[]], False
    for word in lexer:
        if word in ("|", "||", "&", "&&", ";"):
            programs.append([])
        elif word not in ("<", ">", ">>") and not redirected:
            programs[-1].append(word)
        redirected = word in ("<", ">", ">>")
    return [list(dropwhile(lambda word: "=" in word, words)) for words in programs if words]


def parse(command):
    """Give each `ariel` of the line to the parser that would read it. That raises if it does not fit."""
    for words in programs_of(command):
        if words[:2] == ["ariel", "wrap"]:
            read_wrap_line(words[2:])
        elif words[:1] == ["ariel"]:
            arguments = with_meta_value(words[1:], takes_a_word=True)
            build_app(words[1]).parse_args(arguments, exit_on_error=False, print_error=False)


def first_missing(shown, output, *, measured=False):
    """The first shown line that the output lacks, in order. `...` stands for anything.

    Spacing, dates and ids do not count. Nor do numbers if they are `measured`, as a stand-in's tokens and times are.
    """

    def stable(text):
        text = _UNSTABLE.sub("#", " ".join(text.split()))
        return _MEASURED.sub("#", text) if measured else text

    rest = stable(output)
    for line in shown.splitlines():
        for piece in filter(None, map(stable, line.split("..."))):
            _, found, rest = rest.partition(piece)
            if not found:
                return line
    return None


@dataclass
class Home:
    """An account with the repository `shop`, whose shell has the installed `ariel` and no variable of ours."""

    path: Path
    stack: ExitStack
    """Ends what was started for it."""
    replaced: dict = field(default_factory=dict)
    """What stands in for a text of the page, such as a port or an id."""
    started: dict = field(default_factory=dict)
    """Servers that a later check asks, by name."""

    def __post_init__(self):
        self.project, self.data = self.path / "shop", self.path / ".local/share/ariel"
        self.write("shop/.git/HEAD", "ref: refs/heads/main\n")
        self.variables = {
            "HOME": str(self.path),
            "PATH": os.pathsep.join([str(self.path / "bin"), str(Path(ARIEL).parent), os.defpath]),
            "LANG": "C.UTF-8",
            "COLUMNS": "300",
            "XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"],
            "PYTHON_KEYRING_BACKEND": os.environ["PYTHON_KEYRING_BACKEND"],
        }

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def filled(self, text):
        for old, new in self.replaced.items():
            text = text.replace(old, new)
        return text

    def program(self, name, *words):
        self.write(f"bin/{name}", f"#!/bin/sh\nexec {shlex.join(map(str, words))}\n").chmod(0o755)

    def stand_in(self, name, tools):
        """A server on the PATH that lists these tools, and echoes each call."""
        catalog = self.write(f"bin/{name}.json", json.dumps({name: tools}))
        self.program(name, sys.executable, "-I", "-S", REPLAY, catalog, name)

    def agent_calls(self, tool, /, **arguments):
        """What an agent in the repository did before the reader came."""
        with chdir(self.project), InProcess(data_dir=self.data, expose="agent") as ariel:
            ariel(tool, **arguments)

    def run(self, command, *, piped=None, interrupted=False):
        """The status, and all that it printed. At a terminal, the reader says yes to a question."""
        command = self.filled(command)
        if command.startswith("export "):
            self.variables.update(word.split("=", 1) for word in shlex.split(command)[1:])
            return 0, ""
        keyboard, terminal = pty.openpty()
        try:
            os.write(keyboard, b"y\n")
            with subprocess.Popen(
                ["/bin/sh", "-c", f"exec {command}" if interrupted else command],
                cwd=self.project,
                env=self.variables,
                stdin=terminal if piped is None else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                start_new_session=True,
            ) as process:
                output = _output_of(process, piped, interrupted)
        finally:
            os.close(keyboard)
            os.close(terminal)
        return process.returncode, output


def _output_of(process, piped, interrupted):
    try:
        if not interrupted:
            return process.communicate(piped)[0]
        output = process.stdout.readline() + process.stdout.readline()
        process.send_signal(signal.SIGINT)
        return output + process.communicate()[0]
    finally:
        if process.poll() is None:  # the test has timed out
            os.killpg(process.pid, signal.SIGKILL)
