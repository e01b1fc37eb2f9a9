"""What every command prints with. rich is imported on use, so that `serve` does not pay for it."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol

from mcp_server.wording import visible as visible
from mcp_server.wording import visible_json

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

DEFAULT_WIDTH = 120


class Update(Protocol):
    """Moves a progress bar."""

    def __call__(self, done: float, total: float | None = None) -> None: ...


def print_json(value: Any) -> None:
    """JSON alone on stdout. Whatever a terminal would act on, or its encoding lacks, is escaped."""
    print(json_text(value, indent=2))


def json_text(value: Any, **layout: Any) -> str:
    return escaped_json(json.dumps(value, default=str, ensure_ascii=False, **layout))


def escaped_json(text: str) -> str:
    """The same JSON, with escapes for what a terminal would act on or stdout cannot encode."""
    if not (sys.stdout.encoding or "utf").lower().startswith("utf"):
        text = re.sub(r"[^\0-\x7f]", lambda match: json.dumps(match[0])[1:-1], text)
    return visible_json(text)


def console() -> "Console":
    """A console on stdout. It is as wide as COLUMNS, else as the terminal that a pipe ends in, else fixed."""
    from rich.console import Console

    sized = sys.stdout.isatty() or sys.stderr.isatty() or os.environ.get("COLUMNS", "").isdigit()
    return Console(width=None if sized else DEFAULT_WIDTH, highlight=False, emoji=False)


def plain(text: str, style: str = "") -> "Text":
    """Untrusted text for rich: markup stays text, and escape codes are made visible."""
    from rich.text import Text

    return Text(visible(text), style)


def say(text: str) -> None:
    """Print text that may hold anything."""
    print(visible(text))


def print_result(result: object, as_json: bool, sentence: str) -> None:
    """A command's short result: as JSON, or else as a sentence."""
    if as_json:
        print_json(result)
    else:
        say(sentence)


def agrees(question: str) -> bool:
    """Ask a yes-or-no question. Without a terminal, say so and take it for a no."""
    if not sys.stdin.isatty():
        warn("There is no terminal to ask on. To go ahead, add --yes.")
        return False
    sys.stdout.flush()
    print(f"{visible(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def warn(message: str) -> None:
    print(f"ariel: warning: {visible(message)}", file=sys.stderr)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Update]:
    """A bar on stderr, only on a terminal, that is gone when the work is done."""
    if not sys.stderr.isatty():
        yield lambda done, total=None: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn("{task.completed:,.0f}/{task.total:,.0f}"),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(visible(description), total=total)
        yield lambda done, total=None: bar.update(task, completed=done, total=total)
