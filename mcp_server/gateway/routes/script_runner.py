"""`ariel_run`, which runs a Python script that makes many calls in one turn."""

from collections.abc import Iterable
from dataclasses import replace
from importlib.util import find_spec

from mcp_server.config import Config
from mcp_server.errors import ConfigError
from mcp_server.gateway.call import Call
from mcp_server.gateway.inventory import Inventory
from mcp_server.gateway.listing.entries import tool_entry
from mcp_server.gateway.routes.base import Route, checked_arguments, parameter
from mcp_server.gateway.scripts.run import run_script
from mcp_server.messages import Json
from slots.common.extras import how_to_add
from slots.errors import ToolError
from slots.parameters import Text, schema_of
from tiers import Card, Effect, Surface

NAME = "ariel_run"
_PARAMETERS = (parameter("code", Text),)


class ScriptRunnerRoute(Route):
    """Answers `ariel_run`, which is listed unless `scripts` is off."""

    def cards(self, config: Config) -> Iterable[Card]:
        if config.settings.scripts == "off":
            return
        if find_spec("pydantic_monty") is None:
            raise ConfigError(
                f"Setting `scripts` from {config.source_of('scripts')} needs the extra `scripts`. "
                f"{how_to_add('scripts')}"
            )
        effect = Effect.DESTRUCTIVE if config.settings.scripts == "write" else Effect.READ
        yield Card(NAME, _description(effect), schema_of(_PARAMETERS, config.options), "scripts", (), effect)

    def entries(self, inventory: Inventory, surface: Surface) -> Iterable[Json]:
        card = inventory.own_cards.get(NAME)
        if card:
            effect = Effect.READ if surface.read_only else card.effect
            yield tool_entry(replace(card, description=_description(effect), effect=effect))

    def claims(self, call: Call) -> bool:
        return call.name == NAME and NAME in call.inventory.own_cards

    async def follow(self, call: Call) -> Json:
        code = checked_arguments(call, NAME, call.arguments, _PARAMETERS, {"script": "code"})["code"]
        if call.parent is not None:
            raise ToolError(f"A script cannot call {NAME}. Define a function instead.")
        call.reads_only |= call.inventory.own_cards[NAME].effect is Effect.READ
        return await run_script(code, call)


def _description(effect: Effect) -> str:
    return (
        f"Run Python that calls {'reading ' if effect is Effect.READ else ''}tools: use it for many calls, or to "
        "filter or sum a large result. Only prints and the last expression come back. "
        '`await call("TOOL" or "TOOL_ACTION", **args)` gives the parsed JSON, else the text; errors raise. '
        '`_raw=True` gives {"text", "structured"} unparsed: use it to copy or edit a file. asyncio.gather works. '
        "`await result(id)` gives a previewed result whole. No files or network."
    )
