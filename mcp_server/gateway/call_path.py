"""The one path that every call takes: a route, then the steps in the order below. The gateway audits it."""

import logging
from collections.abc import Awaitable, Callable

from mcp_server.audit_log import Cause
from mcp_server.config import Config
from mcp_server.errors import RpcError
from mcp_server.gateway.call import Call
from mcp_server.gateway.inventory import Inventory
from mcp_server.gateway.listed_names import signature_line
from mcp_server.gateway.routes.base import Forward, Route
from mcp_server.gateway.routes.discovery import DiscoveryRoute
from mcp_server.gateway.routes.dispatcher import DispatcherRoute
from mcp_server.gateway.routes.flat import AppToolRoute, FlatRoute
from mcp_server.gateway.routes.result_reader import ResultReaderRoute
from mcp_server.gateway.routes.script_runner import ScriptRunnerRoute
from mcp_server.gateway.sources import CallTimeoutError, SignedInError, SignInNeededError, StaleToolError
from mcp_server.gateway.steps.access import bind_owner, check_effect, check_exposure
from mcp_server.gateway.steps.arguments import (
    name_omitted_nulls,
    name_unknown_arguments,
    read_unchecked,
    repair_arguments,
    validate_arguments,
)
from mcp_server.gateway.steps.confirm import carry_confirmation, confirm
from mcp_server.gateway.steps.masks import mask_own_result, refuse_masks
from mcp_server.gateway.steps.run import cap_result, note_origin, run_tool
from mcp_server.messages import Json, failure, text_block
from slots.errors import ArgumentError, LimitError, StoreError, ToolError
from tiers import Card, Surface

logger = logging.getLogger(__name__)
Step = Callable[[Call], Awaitable[None]]

FLAT = FlatRoute()
ROUTES: tuple[Route, ...] = (
    DispatcherRoute(),
    DiscoveryRoute(),
    AppToolRoute(),
    ResultReaderRoute(),
    ScriptRunnerRoute(),
)
"""Listed in this order, after the flat tools. A new tool of the gateway's own is one more route here."""
STEPS: tuple[Step, ...] = (
    check_exposure,
    read_unchecked,
    repair_arguments,
    bind_owner,  # before validation, so that a refused call is audited under its owner
    refuse_masks,
    validate_arguments,
    check_effect,
    confirm,
    note_origin,
    run_tool,
)
"""A step refuses the call by raising, and answers it by setting `call.result`."""
RESULT_STEPS: tuple[Step, ...] = (
    mask_own_result,
    carry_confirmation,
    name_unknown_arguments,
    name_omitted_nulls,
    cap_result,
)
"""They shape every result, also an error or a route's own answer."""
_CAUSE_BY_ERROR = {
    LimitError: Cause.LIMIT,
    StoreError: Cause.STORE,
    CallTimeoutError: Cause.TIMEOUT,
}
_CAUSE_BY_STEP: dict[Step, Cause] = {
    check_exposure: Cause.DENIED,
    bind_owner: Cause.DENIED,
    refuse_masks: Cause.DENIED,
    check_effect: Cause.DENIED,
    confirm: Cause.UNCONFIRMED,
}


def own_cards(config: Config) -> dict[str, Card]:
    """The gateway's own tools under this config, by name."""
    return {card.name: card for route in ROUTES for card in route.cards(config)}


async def follow_path(call: Call) -> Json:
    """The MCP result. Raises RpcError."""
    sent = call.arguments
    try:
        if call.parent is not None:
            if call.name in call.surface.permitted:
                call.target = call.name  # for the audit of a refusal
                call.note_server(call.surface.permitted[call.name])
            call.cause = Cause.LIMIT
            call.caller.spend_rate_limit()
        call.cause = Cause.TOOL_ERROR
        await _route_and_run(call)
    except ArgumentError as error:
        call.cause = Cause.ARGUMENTS
        call.result = failure(f"{error}{_usage(call)}{_route_of(call).advice(sent)}")
    except SignInNeededError as error:
        call.sign_in, call.result = error, failure(str(error))
    except SignedInError as news:
        call.result = {"content": [text_block(str(news))], "isError": False}
    except ToolError as error:
        call.cause = next((cause for kind, cause in _CAUSE_BY_ERROR.items() if isinstance(error, kind)), call.cause)
        call.result = failure(str(error))
    except RpcError as error:
        call.rejection = {"code": error.code, "message": error.message, "data": error.data}
        raise
    except Exception:
        call.cause = Cause.INTERNAL
        logger.exception("%s failed", call.target)
        call.result = failure(f"Internal error in {call.target}. The server's log has the details.")
    for step in RESULT_STEPS:
        await step(call)
    assert call.result is not None
    return call.result


async def _route_and_run(call: Call) -> None:
    route = _route_of(call)
    if route is FLAT and call.name not in call.inventory.tools:
        await FLAT.look_for(call)
        route = _route_of(call)  # a server's tags may have brought a dispatcher of that name
    found = await route.follow(call)
    if not isinstance(found, Forward):
        call.result = found
        return
    call.target, call.denied = found.tool, None
    call.indirect |= route.indirect or call.parent is not None
    call.reads_only |= found.reads_only
    try:
        await _take_steps(call, found.arguments)
    except ArgumentError:
        if call.ran or not await _has_new_schema(call):
            raise
        await _take_steps(call, found.arguments)
    except StaleToolError:
        call.ran = False
        call.resolve_surface()
        await _take_steps(call, found.arguments)


def _route_of(call: Call) -> Route:
    if call.parent is not None and call.name in call.surface.permitted:
        return FLAT  # a script means the tool, also where a dispatcher has the same name, as `wiki_read` can
    return next((route for route in ROUTES if route.claims(call)), FLAT)


async def _take_steps(call: Call, arguments: Json) -> None:
    call.arguments = arguments
    call.cause = Cause.TOOL_ERROR
    for step in STEPS:
        try:
            await step(call)
        except (ToolError, RpcError) as error:
            call.cause = _cause_in(step, error, call)
            raise
        if call.result is not None:
            return


def _cause_in(step: Step, error: Exception, call: Call) -> Cause:
    if step is not run_tool:
        return _CAUSE_BY_STEP.get(step, Cause.ARGUMENTS)
    if isinstance(error, RpcError):
        return Cause.SERVER_ERROR
    return Cause.UNAVAILABLE if call.server else Cause.TOOL_ERROR  # a server's own failure is a result


async def _has_new_schema(call: Call) -> bool:
    """A cached schema may be stale, so its server is asked before a call is refused against it."""
    await call.tool.refresh(call.caller)
    before = call.inventory
    call.resolve_surface()
    return call.inventory is not before


def _usage(call: Call) -> str:
    if call.card is None:
        return ""
    return f"\n{signature_line(call, call.card)}\n{call.card.notes}".rstrip()


def tool_list(inventory: Inventory, surface: Surface) -> list[Json]:
    return [entry for route in (FLAT, *ROUTES) for entry in route.entries(inventory, surface)]
