"""What a dispatcher does with a call: list its members, describe one, or forward to one."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from mcp_server.errors import INVALID_PARAMS, RpcError
from mcp_server.gateway.call import Call
from mcp_server.gateway.inventory import Inventory
from mcp_server.gateway.listed_names import action_hint, denial, own_action_hint
from mcp_server.gateway.listing.dispatchers import listed_dispatchers
from mcp_server.gateway.listing.entries import DESCRIBE, LIST, LITERAL, action_for, tool_entry
from mcp_server.gateway.listing.instructions import server_instructions, unsent_instructions
from mcp_server.gateway.routes.base import Forward, Route
from mcp_server.gateway.schema import usage
from mcp_server.gateway.schema.reader import Shapes
from mcp_server.gateway.schema.repair import Repair, decode
from mcp_server.messages import Json, answer, compact
from slots.errors import ArgumentError, ToolError
from slots.search.text.terms import fold, query_terms, terms
from tiers import Card, Dispatcher, Effect, Surface

PAGE = 50
_LONGEST_QUOTE = 80
_LONGEST_SUMMARY = 240
_TEXT = {"type": "string"}
_OWN_ACTIONS: dict[str, Json] = {
    LIST: {"properties": {"query": _TEXT, "page": {"type": "integer"}}},
    DESCRIBE: {"properties": {"tool": _TEXT, "tools": {"type": "array", "items": _TEXT}}},
}
_SENT_BEFORE = f"As sent with the first `{DESCRIBE}`. Action '{LIST}' repeats them."
_EMPTY_ARGS = (
    "`args` was empty. If you cannot put keys in it, send it as a string of JSON: "
    r'"args":"{\"NAME\":\"VALUE\"}".'
)
_told: WeakKeyDictionary[object, set[tuple[str | None, int]]] = WeakKeyDictionary()
"""By session, or by gateway for callers who have none: each key, and the instructions that it was sent."""


class UnknownActionError(ToolError):
    """A dispatcher has no member of that name, as far as the catalog knows."""

    def __init__(self, action: str, message: str) -> None:
        super().__init__(message)
        self.action = action


def summary_of(card: Card) -> str:
    """The description's first line. Some servers put a whole manual on it, which `describe` still gives."""
    line = card.summary
    if len(line) <= _LONGEST_SUMMARY:
        return line
    return line[:_LONGEST_SUMMARY].rsplit(" ", 1)[0] + " ..."


def signatures(cards: Iterable[Card]) -> Json:
    return {
        card.name: {
            "description": summary_of(card),
            "slot": card.slot,
            "read_only": card.effect is Effect.READ,
            "destructive": card.effect is Effect.DESTRUCTIVE,
            "params": usage.signature(card.schema),
        }
        for card in cards
    }


def unpack(arguments: Json, selector: str, max_depth: int) -> tuple[str, Json]:
    """Read a call of the shape `{selector: NAME, "args": {...}}`."""
    name = arguments.get(selector)
    args = arguments.get("args")
    if not isinstance(name, str) or not name.strip():
        raise ArgumentError(f'`{selector}` is required, as text: {{"{selector}":NAME,"args":{{...}}}}.')
    if isinstance(args, str):
        args = decode(args, "args", max_depth) if args.strip() else None
    if not isinstance(args, dict | None):
        raise ArgumentError("`args` must be an object of the tool's parameters, or one as JSON text.")
    strays = [key[:_LONGEST_QUOTE] for key in arguments if key not in (selector, "args")]
    if strays:
        right = {selector: name[:_LONGEST_QUOTE], "args": dict.fromkeys([*(args or {}), *strays][:20], "...")}
        raise ArgumentError(f"`{'`, `'.join(strays[:20])}` must go inside `args`: {compact(right)}.")
    return name.strip(), args or {}


def empty_args_advice(arguments: Json) -> str:
    """For a refused call. In strict mode a model that opens an object can only close it."""
    if arguments.get("args") != {}:
        return ""
    return f"\n{_EMPTY_ARGS}"


def how_to_call(card: Card, surface: Surface, arguments: Json) -> Json:
    """The call that reaches a permitted tool in this surface, as `{"tool", "arguments"}`."""
    holders = surface.holders(card.name)
    if holders and card.name not in surface.flat:
        reads = card.effect_of(arguments) is Effect.READ
        holder = next((holder for holder in holders if reads or not holder.reads_only), holders[0])
        return {
            "tool": holder.name,
            "arguments": {"action": action_for(holder.members[card.name], holder), "args": arguments},
        }
    return {"tool": card.name, "arguments": arguments}


class DispatcherRoute(Route):
    """A tier's tools behind one name, which takes an `action` and its `args`."""

    def __init__(self) -> None:
        self._entries: WeakKeyDictionary[Dispatcher, Json] = WeakKeyDictionary()

    def entries(self, inventory: Inventory, surface: Surface) -> Iterable[Json]:
        dispatchers = surface.dispatchers.values()
        if any(dispatcher not in self._entries for dispatcher in dispatchers):
            budget = inventory.config.settings.dispatcher_tokens
            for dispatcher, listed in listed_dispatchers(surface, budget).items():
                self._entries.setdefault(dispatcher, listed.entry)
        return [self._entries[dispatcher] for dispatcher in dispatchers]

    def claims(self, call: Call) -> bool:
        return call.name in call.surface.dispatchers

    def advice(self, arguments: Json) -> str:
        return empty_args_advice(arguments)

    async def follow(self, call: Call) -> Json | Forward:
        """It waits only for the servers that the call may concern."""
        call.target = call.name
        dispatcher = call.surface.dispatchers[call.name]
        tier = dispatcher.tier
        call.server = tier.server or None
        if tier.patterns and tier.pending and not dispatcher.find(str(call.arguments.get("action"))):
            await call.wait_for_catalogs()
        await call.wait_for_tier(tier.name)
        action, args = unpack(call.arguments, "action", call.host.config.settings.max_depth)
        try:
            return await _dispatch(call, action, args)
        except UnknownActionError as unknown:
            await call.find_unknown_tool(unknown.action, tier.name)
            return await _dispatch(call, action, args)


async def _dispatch(call: Call, action: str, args: Json) -> Json | Forward:
    dispatcher = call.surface.dispatchers.get(call.name)
    if dispatcher is None:  # its server turned out to have no such tools
        if call.surface.is_loaded(call.name):
            return Forward(call.name, call.arguments)
        raise RpcError(INVALID_PARAMS, f"Unknown tool '{call.name}'.")
    dispatch = _Dispatch(dispatcher, call)
    if action not in _OWN_ACTIONS:
        return Forward(dispatch.member(action).name, args, dispatcher.reads_only)
    args = Repair(Shapes(_OWN_ACTIONS[action]), call.host.config.settings.max_depth, synonyms=True).of(args)
    if action == DESCRIBE:
        return answer(dispatch.describe(args))
    if args.get("query") and len(dispatcher.members) > PAGE:
        return answer(await asyncio.to_thread(dispatch.list_members, args))
    return answer(dispatch.list_members(args))


@dataclass(frozen=True)
class _Dispatch:
    dispatcher: Dispatcher
    call: Call

    @property
    def surface(self) -> Surface:
        return self.call.surface

    def list_members(self, args: Json) -> Json:
        query = args.get("query") or ""
        page = args.get("page") or 1
        if args.keys() - {"query", "page"} or not isinstance(query, str) or type(page) is not int or page < 1:
            raise ArgumentError(f"`{LIST}` takes only `query` (text) and `page` (a number from 1).{self._own_list()}")
        cards = _narrowed(self.dispatcher.members.values(), query)
        listing: Json = {"tools": signatures(cards[(page - 1) * PAGE : page * PAGE])}
        if len(cards) > PAGE or page > 1:
            listing |= {"total": len(cards), "page": page, "pages": -(-len(cards) // PAGE)}
        if len(cards) > page * PAGE:
            listing["more"] = f'For more, pass args {{"page":{page + 1}}}, or narrow it with args.query.'
        text = server_instructions(self.dispatcher.tier.name, self.surface)
        if page == 1 and text:
            listing["instructions"] = text
        return listing

    def _own_list(self) -> str:
        card = self.dispatcher.find(LIST)
        if card is None:
            return own_action_hint(LIST, self.dispatcher)
        return f" The member of that name is action '{action_for(card, self.dispatcher)}'."

    def describe(self, args: Json) -> Json:
        match args:
            case {"tool": str(name)} if len(args) == 1:
                described = self._described(name)
            case {"tools": [_, *_] as names} if len(args) == 1 and all(isinstance(name, str) for name in names):
                described = {"tools": [self._described(name) for name in dict.fromkeys(names)]}
            case _:
                shape = f'{{"action":"{DESCRIBE}","args":{{"tool":NAME}}}}'
                raise ArgumentError(f"`{DESCRIBE}` takes one member's name: {shape}. For several, `tools` is a list.")
        text = unsent_instructions(self.dispatcher.tier.name, self.surface)
        if text:
            described["instructions"] = text if _is_news(text, self.call) else _SENT_BEFORE
        return described

    def _described(self, name: str) -> Json:
        card = self.member(name)
        entry = tool_entry(card)
        if card.notes:
            entry["notes"] = card.notes
        return entry

    def member(self, action: str) -> Card:
        name = action.removeprefix(LITERAL)
        card = self.dispatcher.find(name)
        if card:
            return card
        self.call.note_missing(name, self.dispatcher.tier)
        denied = denial(name, self.call, self.dispatcher)
        if denied:
            raise ToolError(f"Action '{name[:_LONGEST_QUOTE]}' of `{self.dispatcher.name}` {denied}")
        missing = f"`{self.dispatcher.name}` has no action '{name[:_LONGEST_QUOTE]}'."
        twins = [card.name for card in self.dispatcher.members.values() if card.short_name == name]
        if twins:
            raise ToolError(f"'{name}' is ambiguous in `{self.dispatcher.name}`. Use one of: {', '.join(twins)}.")
        raise UnknownActionError(name, missing + action_hint(name, self.dispatcher, self.surface))


def _is_news(instructions: str, call: Call) -> bool:
    """True the first time that it is asked for this caller."""
    told = _told.setdefault(call.caller.session or call.host, set())
    telling = (call.caller.key, hash(instructions))
    is_news = telling not in told
    told.add(telling)
    return is_news


def _narrowed(cards: Iterable[Card], query: str) -> list[Card]:
    """Members that hold the query as written, or else the most of its words."""
    if not query.strip():
        return list(cards)
    wanted = set(query_terms(query))
    phrase = fold(query).strip()
    scores = {}
    for card in cards:
        text = f"{card.name} {card.description}"
        if phrase in fold(text):
            scores[card] = max(len(wanted), 1)
        else:
            scores[card] = len(wanted.intersection(terms(text)))
    best = max(scores.values(), default=0)
    return [card for card, score in scores.items() if score and score == best]
