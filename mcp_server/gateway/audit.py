"""What the audit log and the record keep of a call that took the call path."""

import time
from pathlib import Path
from typing import Protocol

from mcp_server.audit_log import UNKNOWN_TOOL, CallRecord, Withheld
from mcp_server.audit_log.exchange import Exchange, Setup
from mcp_server.audit_log.lines import FAILURES, estimated_tokens, outcome_of, sizes_of
from mcp_server.config.secrets import longest_first
from mcp_server.gateway.call import Call
from mcp_server.gateway.caller import DEFAULT_OWNER
from mcp_server.messages import Json


class Audit(Protocol):
    """Where a gateway's calls are kept: an `AuditLog`, or the journal of a relay."""

    def exchange(self, parts: Json, setup: Setup) -> Exchange: ...

    def record(self, call: CallRecord, folder: Path | None = None, exchange: Exchange | None = None) -> None: ...


def record_of(call: Call) -> CallRecord:
    elapsed = round((time.perf_counter() - call.started) * 1000, 3)
    caller = call.caller
    outcome = outcome_of(call.result, rejected=call.rejected)
    size, text_size = sizes_of(call.result or {})
    sent = estimated_tokens(text_size) if call.parent is None else 0
    route = call.via or "flat"
    if call.denied and call.target and call.parent is None:
        route = call.target
    return CallRecord(
        round(time.time(), 3),
        call.owner,
        call.denied or call.target or UNKNOWN_TOOL,
        route,
        outcome,
        elapsed,
        size,
        sent,
        estimated_tokens(call.produced_bytes or text_size),
        server=call.server,
        id=call.id,
        actor=caller.actor or caller.viewer.owner or DEFAULT_OWNER,
        key=caller.key,
        client=caller.channel.client_name,
        project=call.host.projects.fixed_name(caller),
        script=call.parent.id if call.parent else None,
        replay_of=caller.replay_of,
        repaired=call.repaired_names,
        cause=call.cause if outcome in FAILURES else None,
    )


def keep(call: Call, record: CallRecord, audit: Audit) -> None:
    folder = None if record.project else call.host.projects.folder
    exchange = None
    if call.setup or call.host.config.settings.record:
        withheld = _why_withheld(call, record)
        if withheld:
            record = record._replace(withheld=withheld)
        elif call.setup:
            exchange = audit.exchange(_parts_of(call), _with_new_secrets(call.setup, call))
    audit.record(record, folder, exchange)


def _why_withheld(call: Call, record: CallRecord) -> Withheld | None:
    if call.origin.may_quote_memory:  # a script's calls share its origin
        return Withheld.MEMORY
    if call.sent is None:
        return Withheld.NO_TOOL if record.failed and not call.card else Withheld.OWN_TOOL
    return Withheld.MEMORY if call.tool.policy.is_memory else None


def _with_new_secrets(setup: Setup, call: Call) -> Setup:
    """The server's entry may have been reloaded during the call."""
    now = call.tool.recording(call.caller)
    if now is None or now.secrets is setup.secrets:
        return setup
    return setup._replace(secrets=longest_first({*setup.secrets, *now.secrets}))


def _parts_of(call: Call) -> Json:
    parts: Json = {"sent": call.sent}
    if call.repaired_names:
        parts["repaired"] = call.repaired
    if call.rejection:
        parts["error"] = call.rejection
    elif call.result is not None:
        parts["result"] = call.own_result()
    return parts
