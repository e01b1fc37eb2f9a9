"""`ariel catalog`."""

from dataclasses import asdict
from typing import Annotated

from cyclopts import Parameter

from mcp_server.cli.completers import slot_names, tier_names
from mcp_server.cli.flags import FILES, SURFACE, AsJson, Switch, takes
from mcp_server.cli.loading import gateway_seen_by
from mcp_server.cli.output import terminal
from mcp_server.cli.output.catalog import show_catalog
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags
from mcp_server.reports.catalog import catalog_report


@takes(*SURFACE, *FILES)
def command(
    text: str | None = None,
    /,
    *,
    slot: Annotated[list[str] | None, Parameter(negative="", completer=slot_names)] = None,
    tier: Annotated[list[str] | None, Parameter(negative="", completer=tier_names)] = None,
    summary: Switch = False,
    all: Switch = False,
    key: str | None = None,
    json: AsJson = False,
    flags: Flags,
) -> None:
    """Show every tool by slot: its tiers, its effect, how these settings show it, and its tokens.

    Example: ariel catalog --expose agent --meta --slot wiki

    Parameters
    ----------
    text
        Only tools with all these words in their name or description.
    slot
        Only this slot. Can be repeated.
    tier
        Only this tier or preset. Can be repeated.
    summary
        One row per slot.
    all
        One row per tool, even past 100 tools.
    key
        Show what the API key with this id sees. The settings then describe its server.
    """
    if summary and all:
        raise ConfigError("--summary gives a row per slot, and --all a row per tool. Keep one.")
    report = catalog_report(gateway_seen_by(key, flags), text or "", slots=slot or (), tiers=tier or ())
    if json:
        terminal.print_json(asdict(report))
    else:
        show_catalog(terminal.console(), report, summary=summary, filtered=bool(text or slot or tier), everything=all)
