"""Making a recorded call again: first a plan that says whether it can write, then the call and the difference."""

import asyncio
import shlex
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from mcp_server.assembly import AssembledGateway, build_gateway
from mcp_server.audit_log.launch_digest import UNKNOWN_LAUNCH
from mcp_server.config import Config
from mcp_server.config.environment import Environment
from mcp_server.errors import RpcError
from mcp_server.gateway.call import Call
from mcp_server.gateway.caller import operator_caller, operator_name
from mcp_server.reports import tool_lookup
from mcp_server.reports.calls.details import CallDetails, call_report, recorded_launch
from mcp_server.tracing.setup import context_in
from mcp_server.wording import diff_lines, some_of
from mcp_server.wrap import control
from slots.errors import ToolError
from tiers import Effect

_WRITTEN_SECONDS = 10
_MOST_NAMED = 20


@dataclass(frozen=True)
class ReplayPlan:
    """A call that can be made again. Nothing has been called yet."""

    original: CallDetails
    can_write: bool
    must_ask: bool
    """It can write, or its server's entry asks for confirmation."""
    where: str
    """A phrase, such as `in a new instance of 'git', in /work`."""
    launch_changes: list[str]
    """The parts of the server's launch that are not as they were, such as `the variable TARGET`."""
    relay: Path | None = field(default=None, repr=False)
    """The socket of the relay that takes a wrapped server's call."""

    @property
    def warning(self) -> str | None:
        """A sentence, if the launch has changed."""
        if not self.launch_changes:
            return None
        changes = some_of(self.launch_changes, _MOST_NAMED)
        return (
            f"'{self.original.call.server}' is not launched as it was for the original call. These differ: {changes}."
        )


@dataclass(frozen=True)
class ReplayReport:
    """A call and its replay, both as the record has them."""

    original: CallDetails
    replay: CallDetails
    same: bool
    """They ended alike, and what the record has of their answers is equal."""
    difference: list[str]
    """The `diff_lines` of the answers."""
    partial: bool
    """One of the answers is cut or masked, so they may differ where the record cannot tell."""
    launch_changes: list[str] = field(default_factory=list)
    """Those of its plan."""


async def plan_replay(config: Config, call_id: str, *, changed_launch: bool = False) -> ReplayPlan:
    """Raises ToolError, with the reason, for a call that cannot be made again.

    With `changed_launch`, one that can write may go to a server whose launch has changed.
    """
    original = await asyncio.to_thread(call_report, config, call_id)
    try:
        _check_record(original)
        if original.call.wrapped:
            plan = await asyncio.to_thread(_plan_in_relay, config, original)
        else:
            plan = await _plan_in_gateway(config, original)
        if plan.can_write and plan.launch_changes and not changed_launch:
            raise ToolError(_why_not_elsewhere(plan))
        return plan
    except (ToolError, RpcError) as error:
        raise ToolError(f"Call {original.call.id} cannot be replayed. {error}") from None


async def replay_report(config: Config, plan: ReplayPlan, *, agreed: bool, client: str = "ariel log") -> ReplayReport:
    """Make the call, which is audited and recorded. With `must_ask`, it takes `agreed`. Raises ToolError."""
    if plan.must_ask and not agreed:
        raise ToolError("This call is replayed only after a yes. Nothing was run.")
    if plan.relay:
        call_id = await asyncio.to_thread(_call_in_relay, config, plan.relay, plan.original, agreed, client)
    else:
        call_id = await _call_in_gateway(config, plan, agreed, client)
    original, replay = plan.original, await _once_written(config, call_id)
    if replay.not_recorded:
        raise ToolError(f"The call was made as {call_id}, and ended as `{replay.call.outcome}`. {replay.not_recorded}")
    return replace(compared(original, replay), launch_changes=plan.launch_changes)


def compared(original: CallDetails, replay: CallDetails) -> ReplayReport:
    """Of two calls that are both on record."""
    difference = diff_lines(original.answer_lines(), replay.answer_lines())
    same = not difference and original.call.outcome == replay.call.outcome
    incomplete = {*original.cut, *original.masked, *replay.cut, *replay.masked}
    return ReplayReport(original, replay, same, difference, bool(incomplete & {"result", "error"}))


def _check_record(original: CallDetails) -> None:
    if original.not_recorded:
        raise ToolError(original.not_recorded)
    if "sent" in original.cut:
        raise ToolError("The record has only the start of its arguments. `record_characters` sets how much is kept.")
    if "sent" in original.masked:
        raise ToolError("A secret in its arguments was masked, and the tool would get the mask in its place.")
    if not isinstance(original.sent, dict):
        raise ToolError("Its arguments were not an object.")


def _why_not_elsewhere(plan: ReplayPlan) -> str:
    call = plan.original.call
    restore = (
        "Start it in the client as it was then" if call.wrapped else "Restore its entry and the variables that it had"
    )
    return (
        f"{plan.warning} So `{call.tool}` could write to another target. {restore}. "
        f"To send the call to the server as it is now, run `ariel log replay {call.id} --changed-launch`."
    )


def _gateway_for(config: Config, original: CallDetails) -> AssembledGateway:
    """Under today's settings, for the owner, project and folder of that time."""
    call, folder = original.call, Path(original.folder or "")
    if original.source != str(config.path or ""):
        if not original.source:
            raise ToolError(f"A program gave Ariel the server '{call.server}', so no config file defines it.")
        raise ToolError(f"Its server is that of another config file. Add --config {shlex.quote(original.source)}.")
    if not folder.is_dir():
        raise ToolError(f"It was made in {folder}, which is gone.")
    if not config.settings.audit:
        raise ToolError(f"A replay is audited, and {config.source_of('audit')} turns the audit log off.")
    settings = config.settings.model_copy(update={"user_id": call.owner, "project": call.project, "record": True})
    environment = Environment(config.environment.variables, folder)
    return build_gateway(replace(config, settings=settings, environment=environment))


async def _plan_in_gateway(config: Config, original: CallDetails) -> ReplayPlan:
    call, gateway = original.call, await asyncio.to_thread(_gateway_for, config, original)
    if call.tool not in gateway.inventory.tools:
        async with gateway.running():
            await gateway.probe(only_unknown=True)
    tool_lookup.callable_name(call.tool, gateway)
    tool, catalog = gateway.inventory.tools.get(call.tool), gateway.inventory.catalog
    if tool is None or catalog.tiers[tool.card.slot].server != call.server:
        raise ToolError(f"`{call.tool}` is no longer a tool of the server '{call.server}'.")
    if tool.recording(gateway.local_caller) is None:
        raise ToolError(f"The entry of '{call.server}' now has `record = false`, or cannot be used.")
    can_write = tool.card.effect_of(original.sent) is not Effect.READ
    where = f"in a new instance of '{call.server}', for {call.owner}, in {original.folder}"
    changes = await _launch_changes(gateway, original)
    return ReplayPlan(original, can_write, can_write or tool.policy.confirm, where, changes)


async def _launch_changes(gateway: AssembledGateway, original: CallDetails) -> list[str]:
    tool = gateway.inventory.tools.get(original.call.tool)
    setup = tool.recording(gateway.local_caller) if tool else None
    if not (setup and setup.launch):
        return [UNKNOWN_LAUNCH]
    earlier = await asyncio.to_thread(recorded_launch, gateway.config, original.call.id or "")
    return await asyncio.to_thread(setup.launch.differences, earlier)


async def _call_in_gateway(config: Config, plan: ReplayPlan, agreed: bool, client: str) -> str:
    async def confirm(_: str) -> bool:
        return agreed

    original = plan.original
    gateway, logged = await asyncio.to_thread(_gateway_for, config, original), original.call
    if await _launch_changes(gateway, original) != plan.launch_changes:  # as by an edit of its `env_file`
        raise ToolError(f"The launch of '{logged.server}' has just changed, so nothing was run. Replay it again.")
    gateway.spans.export_as_in(config.environment)
    caller = replace(operator_caller(gateway.local_caller, client), confirm=confirm, replay_of=logged.id)
    caller = replace(caller, trace_context=context_in(config.environment.variables))
    async with gateway.running():
        # What was planned as a read stays one, even if the tool has changed since.
        call = Call(gateway, logged.tool, original.sent, caller, reads_only=not plan.can_write, whole=True)
        call.indirect = logged.route != "flat"
        with suppress(RpcError):  # the record has it
            await gateway.enter(call)
    return call.id


def _plan_in_relay(config: Config, original: CallDetails) -> ReplayPlan:
    call, data_dir = original.call, config.settings.data_dir
    wanted = {"server": call.server, "cwd": original.folder, "owner": call.owner, "recording": original.source}
    fitting = [(path, status) for path, status in control.relays(data_dir) if wanted.items() <= status.items()]
    if not fitting:
        raise ToolError(
            f"Ariel keeps neither the command line nor the variables of the wrapped server '{call.server}', since they "
            f"hold its secrets. So it must be running, as it was then and with the record on: open "
            f"{call.client or 'the client'} in {original.folder}, and try again."
        )
    earlier = recorded_launch(config, call.id or "")
    changes = {path: control.launch_differences(path, earlier) for path, _ in fitting}
    fitting.sort(key=lambda relay: (relay[1]["client"] != call.client, relay[1]["idle_seconds"]))
    path, status = min(fitting, key=lambda relay: len(changes[relay[0]]))
    can_write = not control.only_reads(path, call.tool)
    if can_write and config.settings.read_only:
        raise ToolError(f"`{call.tool}` can write, and {config.source_of('read_only')} allows only reads.")
    where = f"in the running server '{call.server}', which {status['client'] or 'a client'} opened in {original.folder}"
    return ReplayPlan(original, can_write, can_write or status["confirms"], where, changes[path], path)


def _call_in_relay(config: Config, relay: Path, original: CallDetails, agreed: bool, client: str) -> str:
    call, seconds = original.call, config.settings.call_timeout
    request = {"of": call.id, "name": call.tool, "arguments": original.sent, "indirect": call.route != "flat"}
    request |= {"actor": operator_name(), "client": client, "agreed": agreed, "seconds": seconds}
    reply = control.replay(relay, request)
    if reply.get("can_write"):
        raise ToolError(f"`{call.tool}` no longer only reads, so it was not run. Replay it again.")
    if reply.get("timed_out"):
        raise ToolError(f"The replay was cancelled after {seconds:g} s (`call_timeout`). It may have taken effect.")
    if not reply.get("id"):
        raise ToolError(f"The wrapped server '{call.server}' gave no answer. The call may have taken effect.")
    return str(reply["id"])


async def _once_written(config: Config, call_id: str) -> CallDetails:
    """A relay writes its log twice a second."""
    deadline = time.monotonic() + _WRITTEN_SECONDS
    while time.monotonic() < deadline:
        try:
            return await asyncio.to_thread(call_report, config, call_id)
        except ToolError:
            await asyncio.sleep(0.1)
    raise ToolError("The call was made, but the audit log cannot be written, so there is no answer to compare.")
