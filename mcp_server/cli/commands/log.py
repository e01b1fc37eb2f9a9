"""`ariel log`."""

import asyncio
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from typing import Annotated

from cyclopts import App, Parameter, validators

from mcp_server.cli.flags import FILES, AsJson, Switch, takes
from mcp_server.cli.output import calls as output
from mcp_server.cli.output import terminal
from mcp_server.config import Config, load_config
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags
from mcp_server.reports.calls import CallFilter, CallPage, call_report, calls_report, newer_calls_report
from mcp_server.reports.calls.clearing import clear_record
from mcp_server.settings import SURFACE_SETTINGS
from mcp_server.wording import counted
from slots.errors import ArgumentError, ToolError
from slots.memory.periods import time_of

CallId = Annotated[str, Parameter(name="ID", help="A call's id, as `ariel log` lists it.")]
Yes = Annotated[Switch, Parameter(help="Do not ask.")]
_POLL_SECONDS = 0.25
_READING = "Reading the log"

command = App(
    name="log",
    group_commands="Commands",
    help="""List calls, newest first. With --record on `serve` or `wrap`, see their arguments and results too.

Example: ariel log --failed --since 2h""",
)


@command.default
@takes(*FILES)
def list_(
    *,
    server: str | None = None,
    tool: str | None = None,
    user_id: str | None = None,
    failed: Switch = False,
    since: str | None = None,
    limit: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=10**9))] = 30,
    follow: Annotated[Switch, Parameter(alias="-f")] = False,
    json: AsJson = False,
    flags: Flags,
) -> None:
    """List calls, newest first.

    Parameters
    ----------
    server
        Only this server's. `ariel` stands for Ariel's own tools.
    tool
        Only this tool's: a name or a glob.
    user_id
        Only those for this owner.
    failed
        Only those that failed.
    since
        A span such as 30m, 12h or 7d, or a date or time.
    limit
        How many to show at most.
    follow
        Oldest first, and then each call as it ends, until Ctrl-C. With --json, one object on each line.
    """
    config = load_config(flags)
    wanted = CallFilter(server, tool, user_id, failed, _moment(since))
    with terminal.progress(_READING):
        page = calls_report(config, wanted, limit=limit)
    if follow:
        _follow(config, wanted, page, json)
    elif json:
        terminal.print_json({"calls": [asdict(call) for call in page.calls], "more": page.older is not None})
    else:
        output.show_calls(terminal.console(), page, wanted, config)


@command.command
@takes(*FILES)
def show(call_id: CallId, /, *, json: AsJson = False, flags: Flags) -> None:
    """Show one call, with its arguments and result if they were recorded.

    Example: ariel log show 1w3k9d4qz8hm
    """
    with terminal.progress(_READING):
        details = call_report(load_config(flags), call_id)
    if json:
        terminal.print_json(asdict(details))
    else:
        output.show_call(terminal.console(), details)


@command.command
@takes(*FILES, *SURFACE_SETTINGS)
def replay(
    call_id: CallId, /, *, yes: Yes = False, changed_launch: Switch = False, json: AsJson = False, flags: Flags
) -> None:
    """Make a recorded call again, and show how the answer differs. It asks first if the tool can write.

    Example: ariel log replay 1w3k9d4qz8hm

    Parameters
    ----------
    changed_launch
        Let a tool that can write run though its server's command, URL, variables, headers or defaults have changed.
    """
    from mcp_server.reports.calls.replay import plan_replay, replay_report

    config = load_config(flags)
    plan = asyncio.run(plan_replay(config, call_id, changed_launch=changed_launch))
    if plan.warning:
        terminal.warn(plan.warning)
    if plan.must_ask and not yes:
        print(terminal.visible(output.what_would_run(plan)), file=sys.stderr)
        if not terminal.agrees("Run it again?"):
            raise ToolError("Nothing was run.")
    report = asyncio.run(replay_report(config, plan, agreed=plan.must_ask or yes))
    if json:
        terminal.print_json(asdict(report))
    else:
        output.show_replay(terminal.console(), report)


@command.command
@takes(*FILES)
def clear(
    *, user_id: str | None = None, all: Switch = False, yes: Yes = False, json: AsJson = False, flags: Flags
) -> None:
    """Remove the recorded arguments and results. The audit lines stay.

    Example: ariel log clear --user-id alice

    Parameters
    ----------
    user_id
        Only those of this owner's calls.
    all
        Remove the audit log too, and so what `ariel usage` counts. It asks first.
    """
    if all and user_id is not None:
        raise ConfigError("--all removes every owner's lines, so it does not go with --user-id.")
    config = load_config(flags)
    if all and not yes and not terminal.agrees(f"Remove the audit log in {config.settings.data_dir}?"):
        raise ToolError("Nothing was removed.")
    cleared = clear_record(config, user_id, audit_log=all)
    sentence = f"Removed the arguments and results of {counted(cleared.recorded_calls, 'call')}"
    sentence += ", and the audit log." if all else ". The audit log stays."
    terminal.print_result(asdict(cleared), json, sentence)


def _follow(config: Config, wanted: CallFilter, page: CallPage, as_json: bool) -> None:
    console = terminal.console()
    if not as_json:
        output.show_following(console, page, config)
    while True:
        for call in reversed(page.calls):
            if as_json:
                print(terminal.json_text(asdict(call)), flush=True)
            else:
                console.print(output.call_line(call), soft_wrap=True)
        if not page.calls:
            time.sleep(_POLL_SECONDS)
        page = newer_calls_report(config, wanted, page.newer)
        if page.missed:
            terminal.warn("The log was cleared or has overflowed, so some calls may be missing here.")


def _moment(since: str | None) -> float | None:
    """A time with no zone is local, as those in the list are."""
    if since is None:
        return None
    with suppress(ValueError, OverflowError):
        if not since.isdecimal():
            return datetime.fromisoformat(since).timestamp()
    try:
        return time_of("--since", since, time.time())
    except ArgumentError as error:
        raise ConfigError(str(error)) from None
