"""The decorator that declares a built-in tool. Its schema, hints, tiers and manual entry all derive from it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from slots.errors import LimitError
from slots.options import Options
from slots.parameters import Result, check_storable, model_of, schema_of, validated
from tiers import Binding, Card, Effect

READ, WRITE, DESTRUCTIVE = Effect.READ, Effect.WRITE, Effect.DESTRUCTIVE
OWNER_ARG = "user_id"
PREFIX = "memory_"
RESTRICTED_TIER = "admin"

Function = Callable[..., Result]


@dataclass(frozen=True)
class Declared:
    function: Function
    tiers: tuple[str, ...]
    effect: Effect | Mapping[str, Effect]
    selector: str
    uses_memory: bool

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def parameters(self) -> list[inspect.Parameter]:
        """All but the first, which is the call context."""
        return list(inspect.signature(self.function, eval_str=True).parameters.values())[1:]

    @cached_property
    def _model(self) -> type[BaseModel]:
        # Built at the first call: 66 models would be a tenth of the start-up time.
        return model_of(self.name, self.parameters)

    def card(self, options: Options) -> Card:
        description, _, notes = (inspect.getdoc(self.function) or "").partition("\n\n")
        schema = schema_of(self.parameters, options)
        if self.uses_memory:
            schema["properties"][OWNER_ARG] = {"type": "string"}
        restricted = RESTRICTED_TIER in self.tiers
        actions = {} if isinstance(self.effect, Effect) else self.effect
        return Card(
            name=self.name,
            description=" ".join(description.split()),
            schema=schema,
            slot=self.function.__module__.rpartition(".")[2],
            tiers=self.tiers,
            effect=self.effect if isinstance(self.effect, Effect) else max(actions.values()),
            selector=self.selector if actions else None,
            actions=actions,
            restricted=restricted,
            prefix=PREFIX,
            owner_arg=OWNER_ARG,
            binding=Binding.HIDDEN if not self.uses_memory else Binding.TARGET if restricted else Binding.OFFERED,
            notes=" ".join(notes.split()),
        )

    def validate(self, arguments: Mapping[str, Any], options: Options) -> dict[str, Any]:
        checked = validated(self._model, arguments)
        if (checked.get("limit") or 0) > options.max_limit:
            raise LimitError("`limit`", options.max_limit, "max_limit")
        if self.uses_memory:
            for name in arguments:
                check_storable(name, checked[name])
        return checked


def tool(
    *tiers: str,
    effect: Effect | Mapping[str, Effect],
    selector: str = "action",
    uses_memory: bool = True,
) -> Callable[[Function], Declared]:
    """Declare a tool. Its module is its slot.

    The docstring's first paragraph is the description that every listing pays for; the rest are notes that
    `describe` and errors add. `effect` may map each value of the `selector` argument to its own effect.
    """
    return lambda function: Declared(function, tiers, effect, selector, uses_memory)
