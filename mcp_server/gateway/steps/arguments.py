"""Repair the arguments, refuse or name unknown ones, and validate them. `_unchecked` skips all three."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from mcp_server.gateway.call import Call
from mcp_server.gateway.listed_names import signature_line
from mcp_server.gateway.results.json_values import has_few_parts
from mcp_server.gateway.schema.reader import members, shapes_of
from mcp_server.gateway.schema.repair import Repair, RoundedError, check_depth
from mcp_server.gateway.steps.notes import add_note
from mcp_server.messages import INPUT_REQUIRED, Json, compact
from mcp_server.wording import some_of
from slots.errors import ArgumentError
from tiers import Effect, nearest

UNCHECKED = "_unchecked"
_HOW_TO_SKIP = (
    f"If the server takes this call though its schema does not, `{UNCHECKED}: true` among the tool's arguments "
    "sends it as it is."
)
_Outcome = TypeVar("_Outcome")
_MOST_NAMED = 5
_MOST_PARTS_ON_THE_LOOP = 500


async def read_unchecked(call: Call) -> None:
    """Take `_unchecked` out of the arguments, unless the tool has a parameter of that name."""
    call.unchecked = False
    if UNCHECKED not in call.arguments or not call.tool.takes_unchecked:
        return
    word = compact(call.arguments[UNCHECKED]).strip('"').lower()
    if word not in ("true", "false", "null"):
        return
    call.unchecked = word == "true"
    declared = members(shapes_of(call.tool.card).top)[0]
    if UNCHECKED not in declared:
        call.arguments = {name: value for name, value in call.arguments.items() if name != UNCHECKED}
    if call.unchecked:
        check_depth(call.arguments, call.host.config.settings.max_depth)


async def repair_arguments(call: Call) -> None:
    call.unknown_names = call.repaired_names = call.omitted_nulls = ()
    if call.unchecked or _goes_as_sent(call) or shapes_of(call.tool.card).plainly_fits(call.arguments):
        return
    repair, call.arguments = await _checking(_repaired, call)
    call.omitted_nulls = repair.omitted
    if repair.changed_parameters:
        declared = members(shapes_of(call.tool.card).top)[0]
        call.repaired = call.arguments
        call.repaired_names = [name for name in repair.changed_parameters if name in declared]
    if call.indirect and not call.tool.policy.pass_unknown_arguments:
        call.unknown_names = [unknown for unknown in repair.unknown if unknown.path != call.tool.card.owner_arg]


async def validate_arguments(call: Call) -> None:
    if call.unchecked:
        call.arguments = call.tool.with_defaults(call.arguments)
    elif not _goes_as_sent(call):
        call.arguments = await _checking(_validated, call)


async def name_unknown_arguments(call: Call) -> None:
    """After a reading tool ran with a name that it may have ignored."""
    card = call.card
    if call.unknown_names and card and _has_ended(call):
        add_note(call, f"{_unknown_names(call)} The tool may have ignored it.\n{signature_line(call, card)}")


async def name_omitted_nulls(call: Call) -> None:
    """The caller may have meant to clear a field. No memory tool does that with null."""
    if not call.omitted_nulls or call.tool.policy.is_memory or not _has_ended(call):
        return
    if call.tool.card.effect_of(call.arguments) is not Effect.READ:
        named = some_of([f"`{path[:80]}`" for path in call.omitted_nulls], _MOST_NAMED)
        add_note(call, f"Left out, not cleared, since null is not allowed: {named}.")


def _has_ended(call: Call) -> bool:
    return bool(call.ran and call.result and call.result.get("resultType") != INPUT_REQUIRED)


async def _checking(work: Callable[[Call], _Outcome], call: Call) -> _Outcome:
    """Large arguments are worked on in a thread. A refusal says how to skip the check, where that is possible."""
    try:
        if has_few_parts(call.arguments, _MOST_PARTS_ON_THE_LOOP):
            return work(call)
        return await asyncio.to_thread(work, call)
    except ArgumentError as error:
        if isinstance(error, RoundedError) or not call.tool.takes_unchecked:
            raise
        raise ArgumentError(f"{error}\n{_HOW_TO_SKIP}") from None


def _validated(call: Call) -> Json:
    """Most servers ignore a name that they do not know, so a tool that can write is not given one."""
    if call.unknown_names:
        reads = call.tool.card.effect_of(call.arguments) is Effect.READ
        if not reads or not _fits(call.arguments, call):
            raise ArgumentError(f"{_unknown_names(call)} Nothing was run.")
    return call.tool.validate(call.arguments)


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
