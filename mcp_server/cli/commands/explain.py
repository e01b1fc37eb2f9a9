"""`ariel explain`."""

from dataclasses import asdict
from typing import Annotated

from cyclopts import Parameter

from mcp_server.cli.arguments import CALL_SETTINGS
from mcp_server.cli.completers import tool_names
from mcp_server.cli.flags import FILES, SURFACE, AsJson, takes
from mcp_server.cli.loading import gateway_seen_by
from mcp_server.cli.output import terminal
from mcp_server.cli.output.catalog import show_catalog
from mcp_server.cli.output.surface import show_explanation
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags, as_words
from mcp_server.reports.catalog import catalog_report
from mcp_server.reports.explain import explain_report


@takes(*SURFACE, *FILES)
def command(
    tool: Annotated[str | None, Parameter(completer=tool_names)] = None,
    /,
    *,
    key: str | None = None,
    json: AsJson = False,
    flags: Flags,
) -> None:
    """Say why a tool is in or out, which setting decided that, and the exact call that reaches it.

    Example: ariel explain wiki_add --expose agent --meta

    Example: ariel explain wiki_add --expose agent --key 3f9c01ab

    Parameters
    ----------
    tool
        A tool, with or without its prefix, or a dispatcher. With --key, leave it out to see every tool.
    key
        Show what the API key with this id sees. The settings then describe its server.
    """
    if tool is None:
        _show_whole_view(key, json, flags)
        return
    report = explain_report(gateway_seen_by(key, flags), tool)
    if json:
        terminal.print_json(asdict(report))
    elif key is not None:
        show_explanation(terminal.console(), report, None)
    else:
        call_flags = {name: value for name, value in flags.items() if name in CALL_SETTINGS}
        show_explanation(terminal.console(), report, as_words(call_flags))


def _show_whole_view(key: str | None, as_json: bool, flags: Flags) -> None:
    if key is None:
        raise ConfigError("Name a TOOL, or a key with --key ID. See `ariel explain --help`.")
    report = catalog_report(gateway_seen_by(key, flags))
    if as_json:
        terminal.print_json(asdict(report))
    else:
        show_catalog(terminal.console(), report, summary=False, filtered=False, everything=False)
