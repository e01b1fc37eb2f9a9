"""`ariel stop`."""

from mcp_server.cli.flags import AsJson, Flags
from mcp_server.cli.output import terminal
from mcp_server.sharing import control


def command(*, json: AsJson = False, flags: Flags = Flags()) -> None:
    """End the background process and its servers. A connected client's next request starts another.

    Example: ariel stop
    """
    address = control.address_of(flags.data_dir, flags.config)
    stopped = control.stop(address)
    if json:
        terminal.print_json({"stopped": stopped})
    elif not stopped:
        print(terminal.visible(control.none_runs(address)))
    else:
        print("\n".join(f"Stopped the background process {pid}." for pid in stopped))
