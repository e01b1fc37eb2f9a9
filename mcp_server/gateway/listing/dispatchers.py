"""A dispatcher as `tools/list` shows it. The text depends on the catalog alone, so that prompts stay cached."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from mcp_server.gateway.listing.entries import DESCRIBE, LIST, action_for, hints
from mcp_server.gateway.listing.open_objects import OBJECT_OR_TEXT
from mcp_server.gateway.listing.purpose import purpose_of, search_hint
from mcp_server.gateway.listing.said_once import SaidOnce
from mcp_server.gateway.listing.signatures import Parameter, written
from mcp_server.gateway.listing.tokens import count_tokens, token_ceiling
from mcp_server.messages import Json
from tiers import Card, Detail, Dispatcher, Surface

_LONGEST_DESCRIPTION = 1023
_MORE = f"; {LIST} has more"
_INSIDE_ARGS = "Put parameters in args as JSON."
_SEARCH_HINT = "anthropic/searchHint"
"""Claude Code's tool search reads it, and no model is sent it."""


@dataclass(frozen=True)
class Listed:
    """A dispatcher's entry, and the actions of which `dispatcher_tokens` hides something."""

    entry: Json
    without_optional: list[str]
    without_parameters: list[str]
    unnamed: list[str]


@dataclass
class _Member:
    name: str
    forms: list[str]
    """From the fullest to the name alone. The first is the one that is shown."""
    is_cut: bool = False


def listed_dispatchers(surface: Surface, budget: int | None) -> dict[Dispatcher, Listed]:
    """A member of two dispatchers has its signature in the first."""
    listed = {}
    earlier: dict[Card, str] = {}
    for dispatcher in surface.dispatchers.values():
        listed[dispatcher] = _listed(dispatcher, surface, budget, earlier)
        for card in dispatcher.members.values():
            earlier.setdefault(card, dispatcher.name)
    return listed


def _listed(dispatcher: Dispatcher, surface: Surface, budget: int | None, earlier: Mapping[Card, str]) -> Listed:
    """`earlier` names a member's first holder."""
    cards = [card for card in dispatcher.members.values() if not (card.has_page and surface.hosts_apps)]
    members = [_Member(name, [name]) for name in (_name(card, dispatcher) for card in cards)]
    named = members if budget is None else _first_within(members, budget)
    purpose = f"{purpose_of(dispatcher, surface)}."
    usage, separator = f" action: {LIST} {DESCRIBE}(args.tool; shows args)", " "
    if surface.detail is Detail.SIGNATURES and len(named) == len(members):
        said_once = SaidOnce({card: action_for(card, dispatcher) for card in cards})
        for card, member in zip(cards, members, strict=True):
            if card in earlier and card.name not in surface.flat:
                member.forms.insert(0, f"{member.name}(see {earlier[card]})")
            elif card.name not in surface.flat:
                _add_signatures(member, said_once.own(card))
        if budget is not None:
            _shorten(members, budget - token_ceiling(said_once.text))
        if any(member.forms[1:] for member in members):
            purpose += f" {_INSIDE_ARGS}"
            usage, separator = f"{said_once.text} action(required;optional): {DESCRIBE}(tool), {LIST}", ", "
    elif surface.detail is Detail.SIGNATURES:
        for member in named:
            member.is_cut = True
    tail = _MORE if dispatcher.tier.pending or len(named) < len(members) else ""
    return Listed(
        _entry(dispatcher, *_split(purpose, usage, named, separator, tail)),
        without_optional=[member.name for member in named if member.is_cut and member.forms[1:]],
        without_parameters=[member.name for member in named if member.is_cut and not member.forms[1:]],
        unnamed=[member.name for member in members[len(named) :]],
    )


def _entry(dispatcher: Dispatcher, description: str, continued: str) -> Json:
    action = {"type": "string"}
    if continued:
        action["description"] = continued
    return {
        "name": dispatcher.name,
        "description": description,
        "inputSchema": {
            "type": "object",
            "properties": {"action": action, "args": OBJECT_OR_TEXT},
            "required": ["action"],
        },
        "annotations": hints(dispatcher.effect),
        "_meta": {_SEARCH_HINT: search_hint(dispatcher)},
    }


def _name(card: Card, dispatcher: Dispatcher) -> str:
    """A name that had to be replaced has its original beside it."""
    action = action_for(card, dispatcher)
    original = " ".join(card.original_name.split())[:80]
    if _letters(original) in _letters(card.name):
        return action
    return f"{action} [{original}]"


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _add_signatures(member: _Member, alternatives: list[list[Parameter]]) -> None:
    if not all(given.required for found in alternatives for given in found):
        required = (written(given for given in found if given.required) for found in alternatives)
        member.forms.insert(0, member.name + "|".join(dict.fromkeys(f"({text};...)" for text in required)))
    member.forms.insert(0, member.name + "|".join(f"({written(found)})" for found in alternatives))


def _shorten(members: list[_Member], budget: int) -> None:
    """The members that save most fall back first: all to required parameters, before any to its name."""
    if _tokens_within([member.forms[0] for member in members], budget):
        return
    cost = _exact_tokens
    over = sum(cost(member.forms[0]) + 1 for member in members) - budget
    for forms_left in (3, 2):
        candidates = [member for member in members if len(member.forms) == forms_left]
        for member in sorted(candidates, key=lambda member: cost(member.forms[1]) - cost(member.forms[0])):
            if over <= 0:
                return
            over -= cost(member.forms.pop(0)) - cost(member.forms[0])
            member.is_cut = True


def _tokens_within(texts: list[str], budget: int) -> bool:
    return any(sum(cost(text) + 1 for text in texts) <= budget for cost in (token_ceiling, _exact_tokens))


def _first_within(members: list[_Member], budget: int) -> list[_Member]:
    if not _tokens_within([member.name for member in members], budget):
        for count, member in enumerate(members):
            budget -= _exact_tokens(member.name) + 1
            if budget < 0:
                return members[:count]
    return members


@lru_cache(50_000)
def _exact_tokens(text: str) -> int:
    return count_tokens(" " + text)


def _split(purpose: str, usage: str, members: list[_Member], separator: str, tail: str) -> tuple[str, str]:
    """Some clients cut a long description. It names every member if it can, and `action` has what does not fit."""
    head = purpose + usage
    signatures = [member.forms[0] for member in members]
    whole = separator.join([head, *signatures]) + tail
    if len(whole) <= _LONGEST_DESCRIPTION:
        return whole, ""
    pointer = "; see action" + tail
    if len(head) + len(pointer) > _LONGEST_DESCRIPTION:  # what is said once can be long
        return purpose.removesuffix(".") + pointer, separator.join([usage.lstrip(), *signatures])
    room = _LONGEST_DESCRIPTION - len(head) - len(pointer)
    shown: list[str] = []
    for member in members:
        needed = len(separator) + len(member.name)
        if needed > room:
            break
        shown.append(member.name)
        room -= needed
    for needed, place in sorted((len(members[i].forms[0]) - len(name), i) for i, name in enumerate(shown)):
        if needed <= room:
            shown[place] = members[place].forms[0]
            room -= needed
    rest = [member.forms[0] for place, member in enumerate(members) if shown[place : place + 1] != member.forms[:1]]
    return separator.join([head, *shown]) + pointer, separator.join(rest)
