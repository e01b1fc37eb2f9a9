"""One tool of a server, as the call path sees it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Protocol

from mcp_server.clients.tool_names import spellings
from mcp_server.config.entry import Entry
from mcp_server.gateway.caller import Caller
from mcp_server.gateway.schema import reader
from mcp_server.gateway.schema.editing import with_optional_argument, without_argument
from mcp_server.gateway.schema.validation import SchemaCheck
from mcp_server.gateway.sources import RunContext, Tool, ToolPolicy
from mcp_server.messages import Json, hinted_effect, object_in
from slots.errors import ArgumentError
from tiers import Binding, Card, Effect

_NOT_EXTRAS = ("name", "description", "inputSchema", "execution")
_NEARLY = 0.85
_SHORTEST_STEM = 5
"""Of a pattern that may be a slip. `set_*` is no slip for `get_*`."""
_WILDCARD = re.compile(r"[*?\[]")


class ToolServer(Protocol):
    @property
    def plain_defaults(self) -> Json: ...

    async def call(self, tool: "UpstreamTool", arguments: Json, caller: Caller) -> Json: ...

    async def refresh(self, caller: Caller) -> None: ...

    def take_note(self, caller: Caller) -> str | None: ...


class UpstreamTool(Tool):
    def __init__(
        self, card: Card, policy: ToolPolicy, definition: Json, defaulted: list[str], server: ToolServer
    ) -> None:
        """`defaulted` names the arguments that the entry's `defaults` fill."""
        self._card, self._policy, self._server = card, policy, server
        self.definition, self.defaulted = definition, defaulted

    @property
    def card(self) -> Card:
        return self._card

    @property
    def policy(self) -> ToolPolicy:
        return self._policy

    async def refresh(self, caller: Caller) -> None:
        await self._server.refresh(caller)

    def take_note(self, caller: Caller) -> str | None:
        return self._server.take_note(caller)

    @property
    def takes_unchecked(self) -> bool:
        return True

    def with_defaults(self, arguments: Mapping[str, Any]) -> Json:
        plain = self._server.plain_defaults
        return {name: plain[name] for name in self.defaulted if name in plain} | dict(arguments)

    def validate(self, arguments: Mapping[str, Any]) -> Json:
        given = self.with_defaults(arguments)
        problems = self._schema_check.problems(given)
        if problems:
            raise ArgumentError(problems)
        return given

    async def run(self, arguments: Json, call: RunContext) -> Json:
        if self.owner_argument:
            arguments = arguments | {self.owner_argument: call.owner}
        return await self._server.call(self, arguments, call.caller)

    @cached_property
    def _schema_check(self) -> SchemaCheck:
        return SchemaCheck(self.card.schema, self.card.name)

    @cached_property
    def owner_argument(self) -> str | None:
        """It is left out for a tool that lists its parameters and does not have this one."""
        name, schema = self.card.owner_arg, self.definition["inputSchema"]
        if name is None:
            return None
        declared = name in reader.parameters(schema) or without_argument(schema, name) != schema
        return name if declared or schema.get("additionalProperties") not in (None, False) else None


def card_for(definition: Json, entry: Entry, name: str, tier: str, prefix: str) -> Card:
    """A server's tool under its public name, with the entry's changes to its schema and its hints."""
    schema = definition["inputSchema"]
    if entry.scope_arg:
        schema = without_argument(schema, entry.scope_arg)
    for argument in defaulted_in(definition, entry):
        schema = with_optional_argument(schema, argument)
    effect, hints = _effect_of(definition, (definition["name"], name), entry.effects)
    return Card(
        name,
        definition.get("description", ""),
        schema,
        tier,
        (tier,),
        effect,
        restricted=entry.restricted,
        prefix=prefix,
        owner_arg=entry.scope_arg or None,
        binding=Binding.HIDDEN,
        extras={key: value for key, value in definition.items() if key not in _NOT_EXTRAS} | {"annotations": hints},
        original_name=definition["name"],
    )


def defaulted_in(definition: Json, entry: Entry) -> list[str]:
    """The tool's arguments that the entry's `defaults` fill."""
    named = (argument for argument in entry.defaults if argument != entry.scope_arg)
    return [argument for argument in named if argument in reader.parameters(definition["inputSchema"])]


def _effect_of(definition: Json, names: tuple[str, ...], corrections: Mapping[str, str]) -> tuple[Effect, Json | None]:
    """A tool's effect and the hints to show. A correction by exact name beats one by glob."""
    hints = definition.get("annotations")
    exact = (corrections[name] for name in names if name in corrections)
    by_glob = (label for glob, label in corrections.items() if matches(names, [glob]))
    if corrections and (label := next(exact, None) or next(by_glob, None)):
        effect = Effect[label.upper()]
        corrected = {"readOnlyHint": effect is Effect.READ, "destructiveHint": effect is Effect.DESTRUCTIVE}
        return effect, (hints or {}) | corrected
    return Effect[hinted_effect(definition).upper()], hints


def needs_task(definition: Json) -> bool:
    return object_in(definition, "execution").get("taskSupport") == "required"


def matches(names: tuple[str, ...], globs: list[str]) -> bool:
    return any(glob == name or fnmatchcase(name, glob) for glob in globs for name in names)


def named_by(globs: list[str], names: Mapping[str, str]) -> set[str]:
    """The tools that a restriction names. `names` maps the server's own names, which are returned, to public ones.

    A glob that fits no tool is taken for a slip, and names each tool that it nearly fits.
    """
    named = set[str]()
    for glob in globs:
        fitted = _fitted_by(glob, names)
        named |= fitted or {own for own in names if _nearly_fits(glob, own) or _nearly_fits(glob, names[own])}
    return named


def served_by(entry: Entry, names: Mapping[str, str]) -> set[str]:
    """The server's own names of the tools that the entry includes, and does not exclude."""
    included = set(names)
    if entry.include_tools is not None:
        included = {own for glob in entry.include_tools for own in _fitted_by(glob, names)}
    return included - named_by(entry.exclude_tools, names)


def confirmed_by(entry: Entry, definitions: Iterable[Json], names: Mapping[str, str]) -> set[str]:
    """The server's own names of the tools that need the person's yes."""
    confirmed = named_by(entry.confirm, names)
    if_writing = named_by(entry.confirm_writes, names)
    for definition in definitions:
        own = definition["name"]
        if own in if_writing and _effect_of(definition, (own, names[own]), entry.effects)[0] is not Effect.READ:
            confirmed.add(own)
    return confirmed


def misfits(entry: Entry, names: Mapping[str, str]) -> Iterator[tuple[str, bool]]:
    """A note for each restriction that fits no tool, and whether that is a fault. A pattern may be a precaution."""
    for glob in dict.fromkeys([*entry.exclude_tools, *entry.confirm, *entry.confirm_writes]):
        if _fitted_by(glob, names):
            continue
        note = f"'{glob}' in its entry fits none of its tools"
        nearly = sorted(named_by([glob], names))
        if nearly:
            yield f"{note}, and is taken to mean {', '.join(nearly)}. Correct it", True
        elif _WILDCARD.search(glob):
            yield note, False
        else:
            yield f"{note}. Correct or remove it", True


def _fitted_by(glob: str, names: Mapping[str, str]) -> set[str]:
    """The tools that a glob fits, also as clients spell them: `admin_drop` for `admin.drop`."""
    return {own for own, public in names.items() if matches((public, *spellings(own)), [glob])}


def _nearly_fits(glob: str, name: str) -> bool:
    """But for case, separators, or a slip of the keyboard."""
    glob, name = (re.sub(r"[\s._-]", "_", text.lower()) for text in (glob, name))
    if not _WILDCARD.search(glob):
        written, meant = glob.replace("_", ""), name.replace("_", "")
        return _is_one_slip(written, meant) or SequenceMatcher(None, written, meant).ratio() >= _NEARLY
    if fnmatchcase(name, glob):
        return True
    stem = glob.rstrip("_*")
    if len(stem) < _SHORTEST_STEM or _WILDCARD.search(stem) or name.startswith(stem):
        return False
    first_words = name.split("_")[: stem.count("_") + 1]
    return _is_one_slip(stem, "_".join(first_words))


def _is_one_slip(one: str, other: str) -> bool:
    """Whether the two are the same once each has lost at most one character."""

    def shortened(text: str) -> set[str]:
        return {text[:index] + text[index + 1 :] for index in range(len(text) + 1)}

    return bool(shortened(one) & shortened(other))
