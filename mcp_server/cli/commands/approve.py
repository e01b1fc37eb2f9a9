"""`ariel approve`."""

import asyncio

from mcp_server.assembly import AssembledGateway, build_gateway
from mcp_server.cli.flags import FILES, Switch, takes
from mcp_server.cli.output import terminal
from mcp_server.config import load_config
from mcp_server.flags import Flags
from mcp_server.reports.approval import PinReview, changed_lines, review_pins
from mcp_server.upstream.catalog.pins import Difference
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
    if not yes and not terminal.agrees(f"Approve {review.subject}?"):
        raise ToolError("Nothing was approved.")
    review.approve()
    terminal.say(f"Approved {review.subject}.")


async def _review(gateway: AssembledGateway, server: str) -> list[PinReview]:
    async with gateway.running():
        return await review_pins(gateway, server)


def _show(difference: Difference) -> None:
    console = terminal.console()
    console.print(terminal.plain(f"{difference.label}: {'changed' if difference.approved else 'new'}", "bold"))
    for line in changed_lines(difference):
        console.print(terminal.plain(f"  {line[0]} {line[1:]}", _STYLES[line[0]]), soft_wrap=True)
    console.print()
