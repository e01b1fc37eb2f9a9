"""`ariel restart`."""

from mcp_server.cli.flags import FILES, AsJson, takes
from mcp_server.cli.output import terminal
from mcp_server.cli.output.status import none_runs
from mcp_server.flags import Flags
from mcp_server.ipc import Message
from mcp_server.reports.status import status_report
from mcp_server.sharing import control
from mcp_server.sharing.address import Address
from mcp_server.wrap import control as relays
from slots.errors import ToolError
from tiers import nearest


@takes(*FILES)
def command(server: str, /, *, json: AsJson = False, flags: Flags) -> None:
    """Restart a wrapped server, or one of the background process. Calls finish first, and clients stay connected.

    Example: ariel restart github

    Parameters
    ----------
    server
        Its name after `ariel wrap`, or in the config file.
    """
    address = control.address_of(flags)
    shared, unresponsive = control.restart(address, server)
    instances = [*relays.restart(address.data_dir, server), *shared]
    if not instances and not unresponsive:
        raise ToolError(_why_not_found(server, address))
    if json:
        terminal.print_json({"servers": instances})
    else:
        _show_restarted(instances)
    for instance in instances:
        if instance["problem"]:
            raise ToolError(f"'{server}' did not come back: {instance['problem']}")
    for process in unresponsive:
        raise ToolError(f"{control.advice(process.pid, process.problem)} Nothing in it was restarted.")


def _why_not_found(server: str, address: Address) -> str:
    report = status_report(address)
    if report.pid is None and not report.wrapped:
        return f"No wrapped server runs. {none_runs(address, report.other_configs)}"
    names = sorted({row.server for row in report.servers} | {row.server for row in report.wrapped})
    hint = nearest(server, names) or f" These do: {', '.join(names) or 'none'}."
    return f"There is no server '{server}' that runs.{hint}"


def _show_restarted(instances: list[Message]) -> None:
    for instance in instances:
        if instance["problem"]:
            continue
        outcome = "was restarted"
        if instance.get("state") == "idle":
            outcome = "starts at its next call"
        elif instance["pid"]:
            outcome += f" as process {instance['pid']}"
        print(terminal.visible(f"{instance['server']} {outcome}."))
