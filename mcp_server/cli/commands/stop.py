"""`ariel stop`."""

from mcp_server.cli.flags import FILES, AsJson, takes
from mcp_server.cli.output import terminal
from mcp_server.flags import Flags
from mcp_server.reports.status import none_runs
from mcp_server.sharing import control


@takes(*FILES)
def command(*, json: AsJson = False, flags: Flags) -> None:
    """End the background process and its servers. A connected client's next request starts another.

    Example: ariel stop
    """
    address = control.address_of(flags)
    stopped = control.stop(address)
    sentence = "\n".join(f"Stopped the background process {pid}." for pid in stopped)
    if not stopped:
        sentence = none_runs(address, control.other_configs(address))
    terminal.print_result({"stopped": stopped}, json, sentence)
