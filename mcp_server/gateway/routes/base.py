"""What a route is, and how one checks the arguments of a tool that it answers itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from inspect import Parameter
from typing import Any

from pydantic import BaseModel

from mcp_server.config import Config
from mcp_server.gateway.call import Call
from mcp_server.gateway.inventory import Inventory
from mcp_server.gateway.schema.reader import shapes_of
from mcp_server.gateway.schema.repair import Repair
from mcp_server.messages import Json
from slots.parameters import model_of, validated
from tiers import Card, Surface


@dataclass(frozen=True)
class Forward:
    """The catalog's tool that a call is meant for, and the arguments for it."""

    tool: str
    arguments: Json
    reads_only: bool = False


class Route(ABC):
    """One kind of listed name: what it adds to `tools/list`, and what it does with a call."""

    indirect = True
    """The caller names the route, and not the tool."""

    def cards(self, config: Config) -> Iterable[Card]:
        """The gateway's own tools that this route serves. No upstream tool may take their names."""
        return ()

    @abstractmethod
    def entries(self, inventory: Inventory, surface: Surface) -> Iterable[Json]:
        """Its part of `tools/list`."""

    @abstractmethod
    def claims(self, call: Call) -> bool:
        """Whether the called name is this route's."""

    def advice(self, arguments: Json) -> str:
        """Lines to add to an error in these arguments, which are as the caller sent them."""
        return ""

    @abstractmethod
    async def follow(self, call: Call) -> Json | Forward:
        """The MCP result if the route answers the call itself; otherwise the tool that the steps run."""


def parameter(name: str, annotation: Any, default: Any = Parameter.empty) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def checked_arguments(
    call: Call, tool: str, arguments: Json, parameters: Sequence[Parameter], synonyms: Mapping[str, str]
) -> Json:
    """Repaired and validated, with defaults filled in. Some clients add `user_id` to every call, so it is ignored."""
    call.target = call.name
    call.card = call.inventory.own_cards[tool]
    given = {name: value for name, value in arguments.items() if name != "user_id"}
    for synonym, name in synonyms.items():
        if synonym in given and name not in given:
            given[name] = given.pop(synonym)
    repaired = Repair(shapes_of(call.card), call.host.config.settings.max_depth, synonyms=True).of(given)
    return validated(_model(tool, tuple(parameters)), repaired)


@cache
def _model(name: str, parameters: tuple[Parameter, ...]) -> type[BaseModel]:
    return model_of(name, parameters)
