"""A card is all that exposure needs to know of a tool, built-in or upstream."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum, auto
from typing import Any


class Effect(IntEnum):
    """What a call can do, ordered by harm."""

    READ = 0
    WRITE = 1
    DESTRUCTIVE = 2

    @property
    def label(self) -> str:
        return self.name.lower()


class Binding(Enum):
    """How a tool's owner argument is treated."""

    OFFERED = auto()  # in the schema, and honoured, until the owner is bound
    HIDDEN = auto()  # never in the schema; a value sent is overridden
    TARGET = auto()  # always in the schema: the user that an operator acts on


@dataclass(frozen=True, eq=False)
class Card:
    """What exposure knows of one tool: its name, schema, slot, tiers and effect."""

    name: str
    description: str
    schema: Mapping[str, Any]
    slot: str
    tiers: tuple[str, ...]
    effect: Effect
    """The most harmful thing that any call does."""
    selector: str | None = None
    """The argument that picks one of `actions`, for a tool whose effect depends on it."""
    actions: Mapping[str, Effect] = field(default_factory=dict)
    restricted: bool = False
    prefix: str = ""
    """The start of the name that may be left out inside a dispatcher."""
    owner_arg: str | None = None
    binding: Binding = Binding.OFFERED
    notes: str = ""
    """Detail that no listing pays for: shown by `describe`, in errors and in the manual."""
    extras: Mapping[str, Any] = field(default_factory=dict)
    """Fields of the MCP tool object that pass through as they are, such as `annotations` or `outputSchema`."""
    original_name: str = ""
    """The name that its own server knows it by."""
    by_name: bool = False
    """A rule of the client knows it by its name."""
    tags: frozenset[str] = frozenset()
    """Its fastmcp tags, as its server spells them."""

    @property
    def summary(self) -> str:
        return self.description.strip().partition("\n")[0].strip()

    @property
    def short_name(self) -> str:
        return self.name.removeprefix(self.prefix) or self.name

    @property
    def can_read(self) -> bool:
        return self.effect is Effect.READ or Effect.READ in self.actions.values()

    @property
    def has_no_hints(self) -> bool:
        """Its server does not say whether it only reads."""
        hints = self.extras.get("annotations") or {}
        return bool(self.original_name) and not hints.keys() & {"readOnlyHint", "destructiveHint"}

    @property
    def guarded(self) -> bool:
        """The client must see each call under this tool's name: to apply a rule, or to ask the person."""
        return self.by_name or self._meta.get("anthropic/requiresUserInteraction") is True

    @property
    def has_page(self) -> bool:
        """The client renders an app's page for it."""
        return bool(self._app.get("resourceUri") or self._meta.get("ui/resourceUri"))

    @property
    def app_only(self) -> bool:
        """Its app may call it, and no model."""
        visibility = self._app.get("visibility")
        return isinstance(visibility, list) and "model" not in visibility

    @property
    def _meta(self) -> Mapping[str, Any]:
        return self.extras.get("_meta") or {}

    @property
    def _app(self) -> Mapping[str, Any]:
        app = self._meta.get("ui")
        return app if isinstance(app, dict) else {}

    def action_of(self, arguments: Mapping[str, Any]) -> str | None:
        """The known action that these arguments pick, if any."""
        if self.selector is None:
            return None
        action = arguments.get(self.selector)
        if action is None:
            action = self.schema["properties"][self.selector].get("default")
        if isinstance(action, str) and action in self.actions:
            return action
        return None

    def effect_of(self, arguments: Mapping[str, Any]) -> Effect:
        action = self.action_of(arguments)
        if action is None:
            return self.effect
        return self.actions[action]

    def reading_only(self) -> "Card":
        """This card as a caller who may only read sees it: the writing actions are gone."""
        if self.selector is None or self.effect is Effect.READ:
            return self
        actions = {name: effect for name, effect in self.actions.items() if effect is Effect.READ}
        choice = {**self.schema["properties"][self.selector], "enum": list(actions)}
        schema = {**self.schema, "properties": {**self.schema["properties"], self.selector: choice}}
        if "default" in choice and choice["default"] not in actions:
            del choice["default"]
            schema["required"] = [self.selector, *schema.get("required", ())]
        return replace(self, schema=schema, effect=Effect.READ, actions=actions)

    def for_bound_owner(self) -> "Card":
        """This card once the gateway knows the owner: the owner argument leaves the schema."""
        if self.owner_arg is None or self.binding is not Binding.OFFERED:
            return self
        properties = {name: value for name, value in self.schema["properties"].items() if name != self.owner_arg}
        return replace(self, schema={**self.schema, "properties": properties})
