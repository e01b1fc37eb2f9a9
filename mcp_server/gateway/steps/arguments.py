"""Repair the arguments, refuse or name unknown ones, and validate them."""

import asyncio
from functools import partial

from mcp_server.gateway.call import Call
from mcp_server.gateway.results.json_values import has_few_parts
from mcp_server.gateway.schema import usage
from mcp_server.gateway.schema.reader import shapes_of
from mcp_server.gateway.schema.repair import Repair
from mcp_server.messages import INPUT_REQUIRED, Json, safe_message, text_block
from slots.errors import ArgumentError
from tiers import Effect, nearest

_MOST_NAMED = 5
_MOST_PARTS_ON_THE_LOOP = 500


async def repair_arguments(call: Call) -> None:
    call.unknown_names = ()
    if _goes_as_sent(call) or shapes_of(call.tool.card).plainly_fits(call.arguments):
        return
    if has_few_parts(call.arguments, _MOST_PARTS_ON_THE_LOOP):
        repair, call.arguments = _repaired(call)
    else:
        repair, call.arguments = await asyncio.to_thread(_repaired, call)
    if call.indirect and not call.tool.policy.pass_unknown_arguments:
        call.unknown_names = [unknown for unknown in repair.unknown if unknown.path != call.tool.card.owner_arg]


async def validate_arguments(call: Call) -> None:
    """Most servers ignore a name that they do not know, so a tool that can write is not given one."""
    if _goes_as_sent(call):
        return
    if call.unknown_names:
        reads = call.tool.card.effect_of(call.arguments) is Effect.READ
        if not reads or not _fits(call.arguments, call):
            raise ArgumentError(f"{_unknown_names(call)} Nothing was run.")
    call.arguments = call.tool.validate(call.arguments)


async def name_unknown_arguments(call: Call) -> None:
    """After a reading tool ran with a name that it may have ignored."""
    result = call.result
    card = call.card
    if call.ran and call.unknown_names and result and card and result.get("resultType") != INPUT_REQUIRED:
        signature = f"Signature: {card.name}({usage.signature(card.schema)})"
        call.warning = safe_message(f"{_unknown_names(call)} The tool may have ignored it.\n{signature}")
        call.result = result | {"content": [*result.get("content", ()), text_block(call.warning)]}


def _goes_as_sent(call: Call) -> bool:
    return call.tool.policy.as_sent and not call.indirect


def _repaired(call: Call) -> tuple[Repair, Json]:
    """The repair reads types and choices only. The validator decides whether the values fit as they were sent."""
    tool = call.tool
    new_repair = partial(Repair, shapes_of(tool.card), call.host.config.settings.max_depth, tool.policy.takes_synonyms)
    repair = new_repair()
    outcome: Json | ArgumentError
    try:
        outcome = repair.of(call.arguments)
    except ArgumentError as error:
        outcome = error
    if repair.changed_values or isinstance(outcome, ArgumentError):
        cautious = new_repair(names_only=True)
        as_sent = cautious.of(call.arguments)
        if _fits(as_sent, call):
            return cautious, as_sent
    if isinstance(outcome, ArgumentError):
        raise outcome
    return repair, outcome


def _fits(arguments: Json, call: Call) -> bool:
    try:
        call.tool.validate({name: value for name, value in arguments.items() if name != call.tool.card.owner_arg})
    except ArgumentError:
        return False
    return True


def _unknown_names(call: Call) -> str:
    shown = call.unknown_names[:_MOST_NAMED]
    sentences = [f"`{name.path[:80]}` is not a parameter.{nearest(name.name, name.declared)}" for name in shown]
    more = len(call.unknown_names) - len(shown)
    if more:
        sentences.append(f"Nor are {more:,} more.")
    return " ".join(sentences)
