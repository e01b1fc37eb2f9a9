"""`ariel call`."""

import asyncio
import sys
from dataclasses import replace
from functools import partial
from typing import Annotated

from cyclopts import Parameter

from mcp_server.assembly import AssembledGateway, build_gateway
from mcp_server.cli.arguments import CALL_SETTINGS, Pair, call_for, read_object, split_pairs
from mcp_server.cli.completers import tool_names
from mcp_server.cli.flags import AsJson, Switch, takes
from mcp_server.cli.loading import start_unknown_servers, warn_of
from mcp_server.cli.output import terminal
from mcp_server.cli.output.tool_result import show_result
from mcp_server.config import load_config
from mcp_server.errors import ConfigError, RpcError
from mcp_server.flags import Flags
from mcp_server.gateway.caller import operator_caller
from mcp_server.messages import Json, compact
from mcp_server.reports import tool_lookup
from mcp_server.tracing.setup import context_in
from slots.errors import ToolError


@takes(*CALL_SETTINGS, "record")
def command(
    tool: Annotated[str, Parameter(completer=tool_names)],
    /,
    *pairs: Annotated[str, Parameter(name="KEY=VALUE")],
    args: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    yes: Switch = False,
    json: AsJson = False,
    flags: Flags,
) -> None:
    """Make one call, through the same path as a client's. Exits 1 if the tool fails.

    Example: ariel call memory_search query=tea limit=3 --expose agent

    Parameters
    ----------
    tool
        A tool, with or without its prefix, or a dispatcher.
    pairs
        Arguments, typed by the tool's schema. Repeat a key for a list; write outer.inner for a field of an object.
    args
        The arguments as a JSON object; - reads it from stdin. Pairs are added to it.
    yes
        Do not ask before a tool that its server's entry lists under `confirm`.
    """
    given, typed = _read_arguments(args, pairs)
    try:
        result = asyncio.run(_call(build_gateway(load_config(flags)), tool, given, typed, yes))
    except RpcError as error:
        if json:
            terminal.print_json({"error": {"code": error.code, "message": error.message, "data": error.data}})
        else:
            print(f"ariel: {terminal.visible(error.message)}", file=sys.stderr)
        sys.exit(1)
    if json:
        terminal.print_json(result)
    else:
        show_result(result)
    if result.get("isError"):
        sys.exit(1)


def _read_arguments(args: str | None, words: tuple[str, ...]) -> tuple[Json, list[Pair]]:
    if args == "-":
        args = sys.stdin.read()
    given = {} if args is None else read_object(args, "--args")
    pairs = split_pairs(words)
    try:
        compact([given, pairs]).encode()
    except UnicodeEncodeError:
        raise ConfigError("An argument is not valid text. Send it as UTF-8.") from None
    return given, pairs


async def _call(gateway: AssembledGateway, tool: str, given: Json, pairs: list[Pair], yes: bool) -> Json:
    environment = gateway.config.environment
    gateway.spans.export_as_in(environment, terminal.warn)
    async with gateway.running():
        reports = []
        if tool_lookup.full_name(tool, gateway) not in gateway.inventory.catalog.cards:
            reports = await start_unknown_servers(gateway)
        warn_of(gateway, reports)
        name, arguments = call_for(tool_lookup.callable_name(tool, gateway), given, pairs, gateway)
        caller = operator_caller(gateway.local_caller, "ariel call")
        caller = replace(caller, confirm=partial(_confirm, yes), trace_context=context_in(environment.variables))
        return await gateway.call(name, arguments, caller, whole=True)


async def _confirm(yes: bool, question: str) -> bool:
    if yes:
        return True
    if not sys.stdin.isatty():
        raise ToolError("This tool needs confirmation, and there is no terminal to ask on. Add --yes to run it.")
    return terminal.agrees(f"{question}\nRun it?")  # nothing else is under way, so this may block
