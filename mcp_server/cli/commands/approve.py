"""`ariel approve`."""

import asyncio
import difflib
import json
from collections.abc import Iterator
from typing import Any

from mcp_server.assembly import AssembledGateway, build_gateway
from mcp_server.cli.flags import FILES, Switch, takes
from mcp_server.cli.output import terminal
from mcp_server.config import load_config
from mcp_server.flags import Flags
from mcp_server.reports.approval import PinReview, review_pins
from mcp_server.upstream.catalog.pins import Difference
from mcp_server.wording import counted
from slots.errors import ToolError

_STYLES = {"+": "green", "-": "red"}


@takes(*FILES, "user_id")
def command(server: str, /, *, yes: Switch = False, flags: Flags) -> None:
    """Show how a server's definitions differ from the approved ones, and approve them.

    It starts a server of the config file to read them. Running gateways take up the approval within seconds.

    Example: ariel approve tracker

    Parameters
    ----------
    server
        Its name after `ariel wrap`, or in the config file.
    yes
        Approve without asking.
    """
    for review in asyncio.run(_review(build_gateway(load_config(flags)), server)):
        _decide(review, yes)


def _decide(review: PinReview, yes: bool) -> None:
    for warning in review.warnings:
        terminal.warn(warning)
    if not review.differences:
        terminal.say(f"The definitions of '{review.server}' are as approved.")
        return
    for difference in review.differences:
        _show(difference)
    what = f"{counted(len(review.differences), 'definition')} of '{review.server}'"
    if not yes and not terminal.agrees(f"Approve {what}?"):
        raise ToolError("Nothing was approved.")
    review.approve()
    terminal.say(f"Approved {what}.")


async def _review(gateway: AssembledGateway, server: str) -> list[PinReview]:
    async with gateway.running():
        return await review_pins(gateway, server)


def _show(difference: Difference) -> None:
    console = terminal.console()
    console.print(terminal.plain(f"{difference.label}: {'changed' if difference.approved else 'new'}", "bold"))
    before, after = list(_lines(difference.approved or {})), list(_lines(difference.current))
    for line in list(difflib.unified_diff(before, after, n=0, lineterm=""))[2:]:
        if line[0] in _STYLES:
            console.print(terminal.plain(f"  {line[0]} {_spelt_out(line[1:])}", _STYLES[line[0]]), soft_wrap=True)
    console.print()


def _lines(value: Any, path: str = "") -> Iterator[str]:
    """One line for each value, and for each line of a text, under its path."""
    if isinstance(value, dict) and (value or not path):
        for name in sorted(value):
            yield from _lines(value[name], f"{path}.{name}" if path else name)
    elif isinstance(value, str):
        yield from (f"{path}: {line}" for line in value.split("\n"))
    elif value or path != "tags":  # most servers have none
        yield f"{path} = {json.dumps(value, sort_keys=True, ensure_ascii=False)}"


def _spelt_out(line: str) -> str:
    """A model reads characters that a terminal does not show, such as Unicode tags."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in line)
