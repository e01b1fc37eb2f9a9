"""`ariel usage`."""

from dataclasses import asdict
from typing import Annotated

from cyclopts import Parameter, validators

from mcp_server.cli.flags import FILES, AsJson, Switch, takes
from mcp_server.cli.loading import known_gateway
from mcp_server.cli.output import terminal
from mcp_server.cli.output.usage import show_usage
from mcp_server.flags import Flags
from mcp_server.reports.usage import Grouping, usage_report
from mcp_server.settings import SURFACE_SETTINGS


@takes(*SURFACE_SETTINGS, "meta", "result_tokens", "read_only", "user_id", "memory", *FILES)
def command(
    *,
    days: Annotated[float | None, Parameter(validator=validators.Number(gt=0))] = None,
    by: Grouping | None = None,
    all: Switch = False,
    json: AsJson = False,
    flags: Flags,
) -> None:
    """Show calls, errors, latency and result tokens per tool from the audit log, and the exposed tools never used.

    With --user-id, only that user's calls count.

    Example: ariel usage --days 7 --expose agent

    Example: ariel usage --by project

    Parameters
    ----------
    days
        Only the last so many days.
    by
        Sum by user, server or project, and not by tool.
    all
        Every tool, even past 25.
    """
    gateway = known_gateway(flags)
    report = usage_report(gateway, days, gateway.config.settings.user_id if "user_id" in flags else None, by)
    if json:
        terminal.print_json(asdict(report))
    else:
        show_usage(terminal.console(), report, gateway.config, all)
