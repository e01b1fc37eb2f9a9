"""`ariel status`."""

import sys
import time
from dataclasses import asdict
from itertools import chain

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.segment import Segments
from rich.text import Text

from mcp_server.cli.flags import FILES, AsJson, Switch, takes
from mcp_server.cli.output import terminal
from mcp_server.cli.output.status import status_view
from mcp_server.cli.output.terminal import plain
from mcp_server.flags import Flags
from mcp_server.reports.status import status_report
from mcp_server.sharing import control
from mcp_server.sharing.address import Address
from mcp_server.wording import counted
from slots.errors import ToolError

_REFRESH_SECONDS = 1


@takes(*FILES)
def command(*, watch: Switch = False, json: AsJson = False, flags: Flags) -> None:
    """Show the servers that run: wrapped ones, those of each `ariel serve`, and those of the background process.

    Example: ariel status --watch

    Parameters
    ----------
    watch
        Refresh every second, until Ctrl-C. With --json, print one line a second.
    """
    address = control.address_of(flags)
    if watch and sys.stdout.isatty() and not json:
        _watch_on_screen(address)
    elif watch:
        _watch_in_lines(address, json)
    elif json:
        terminal.print_json(asdict(status_report(address)))
    else:
        terminal.console().print(status_view(status_report(address), address))


def _watch_in_lines(address: Address, json: bool) -> None:
    while True:
        report = status_report(address)
        if json:
            print(terminal.json_text(asdict(report)), flush=True)
        else:
            terminal.console().print(status_view(report, address))
        time.sleep(_REFRESH_SECONDS)


def _watch_on_screen(address: Address) -> None:
    with Live(console=terminal.console(), auto_refresh=False, screen=True) as live:
        while True:
            try:
                view: RenderableType = status_view(status_report(address), address)
            except ToolError as error:
                view = plain(str(error), "red")
            live.update(_one_screen(view, live.console), refresh=True)
            time.sleep(_REFRESH_SECONDS)


def _one_screen(view: RenderableType, console: Console) -> Group:
    """As many lines of the view as fit above a footer."""
    lines = console.render_lines(view, pad=False, new_lines=True)
    shown = lines[: console.height - 1]
    footer = f"{time.strftime('%X')}  Ctrl-C leaves"
    if len(shown) < len(lines):
        footer = f"{counted(len(lines) - len(shown), 'more line')}: see `ariel status`. {footer}"
    return Group(Segments(chain.from_iterable(shown)), Text(footer, "dim"))
