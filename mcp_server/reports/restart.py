"""Restarting a server wherever it runs, and what came of that."""

from dataclasses import dataclass

from mcp_server.gateway.caller import DEFAULT_OWNER
from mcp_server.ipc import Message
from mcp_server.reports.status import none_runs, status_report
from mcp_server.sharing import control, private
from mcp_server.sharing.address import Address
from mcp_server.wrap import control as relays
from slots.errors import ToolError
from tiers import nearest


@dataclass(frozen=True)
class Restart:
    """A server's instances after a restart."""

    instances: list[Message]
    sentences: list[str]
    """One for each that came back."""
    problem: str | None


def restart_server(address: Address, server: str) -> Restart:
    """It blocks until running calls have ended and the server is back. Raises ToolError if nothing has the server."""
    control.check_access(address)
    shared, unresponsive = control.restart(address, server)
    wrapped = relays.restart(address.data_dir, server)
    for relay in wrapped:
        if relay["problem"]:
            relay["problem"] += ". The client has lost this server: reconnect it there."
    instances = [*wrapped, *private.restart(address, server), *shared]
    if not instances and not unresponsive:
        raise ToolError(_why_not_found(server, address))
    problems = [f"'{server}' did not come back: {it['problem']}" for it in instances if it["problem"]]
    problems += [f"{control.advice(it.pid, it.problem)} Nothing in it was restarted." for it in unresponsive]
    sentences = [_sentence(instance) for instance in instances if not instance["problem"]]
    return Restart(instances, sentences, next(iter(problems), None))


def _sentence(instance: Message) -> str:
    if instance.get("state") == "idle":
        return f"{instance['server']} starts at its next call."
    done = f"{instance['server']} was restarted"
    if instance.get("owner") not in (None, DEFAULT_OWNER):
        done += f" for {instance['owner']}"
    if instance["pid"]:
        return f"{done} as process {instance['pid']}."
    return f"{done}."


def _why_not_found(server: str, address: Address) -> str:
    report = status_report(address)
    if report.pid is None and not report.wrapped and not report.private:
        return f"No wrapped server runs. {none_runs(address, report.other_configs)}"
    instances = [*report.servers, *(row for gateway in report.private for row in gateway.servers)]
    names = sorted({row.server for row in instances} | {row.server for row in report.wrapped})
    hint = nearest(server, names) or f" These do: {', '.join(names) or 'none'}."
    return f"There is no server '{server}' that runs.{hint}"
