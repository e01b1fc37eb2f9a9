"""The arguments of a tool that a route answers itself."""

from collections.abc import Mapping, Sequence
from functools import cache
from inspect import Parameter

from pydantic import BaseModel

from mcp_server.gateway.call import Call
from mcp_server.gateway.repair import Repair
from mcp_server.messages import Json
from slots.parameters import model_of, validated


def checked_arguments(call: Call, parameters: Sequence[Parameter], synonyms: Mapping[str, str]) -> Json:
    """Repaired and validated, with defaults filled in. Some clients add `user_id` to every call, so it is ignored."""
    call.target, call.card = call.name, call.inventory.own_cards[call.name]
    given = {name: value for name, value in call.arguments.items() if name != "user_id"}
    for synonym, name in synonyms.items():
        if synonym in given and name not in given:
            given[name] = given.pop(synonym)
    repaired = Repair(call.card.schema, call.host.config.settings.max_depth).of(given)
    return validated(_model(call.name, tuple(parameters)), repaired)


@cache
def _model(name: str, parameters: tuple[Parameter, ...]) -> type[BaseModel]:
    return model_of(name, parameters)
