"""`ariel restart`."""

from mcp_server.cli.flags import FILES, AsJson, takes
from mcp_server.cli.output import terminal
from mcp_server.flags import Flags
from mcp_server.reports.restart import restart_server
from mcp_server.sharing import control
from slots.errors import ToolError


@takes(*FILES)
def command(server: str, /, *, json: AsJson = False, flags: Flags) -> None:
    """Restart a server wherever it runs. Calls finish first, and clients stay connected.

    Example: ariel restart github

    Parameters
    ----------
    server
        Its name after `ariel wrap`, or in the config file.
    """
    restart = restart_server(control.address_of(flags), server)
    if json:
        terminal.print_json({"servers": restart.instances})
    else:
        for sentence in restart.sentences:
            terminal.say(sentence)
    if restart.problem:
        raise ToolError(restart.problem)
