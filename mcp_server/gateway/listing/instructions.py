"""The prose about a surface: the `instructions` that a client gets when it connects, and what each family is for.

A family is a tier in which a caller can look for tools.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from mcp_server.gateway.listing.entries import DESCRIBE
from mcp_server.gateway.listing.tokens import token_ceiling
from slots.declare import OWNER_ARG
from tiers import PRIMITIVES, Binding, Detail, Surface, Tier

_LONGEST = 2047
_SHORTEST_EXCERPT = 200
_CUT = " [...]"
_SENTENCE_END = re.compile(r"(?<=[.!?。])(?=\s)|(?=\n)")
_MOST_TOKENS = 120
_LONGEST_DESCRIPTION = 120
FILLER = {"get", "list", "set", "create", "update", "delete", "add", "by", "to", "of", "for", "and", "mcp", "server"}


def instructions_for(surface: Surface) -> str:
    return "\n\n".join(_parts(surface).values())


def server_instructions(tier: str, surface: Surface) -> str:
    """The guidance of the servers whose tools the caller has in this tier."""
    return _joined(_guidance_in(tier, surface))


def unsent_instructions(tier: str, surface: Surface) -> str:
    """The same, less what the client got whole when it connected."""
    texts = _guidance_in(tier, surface)
    sent = _parts(surface) if texts else {}
    return _joined({server: text for server, text in texts.items() if not sent.get(server, "").endswith(text)})


def _guidance_in(tier: str, surface: Surface) -> dict[str, str]:
    texts = {server: _guidance_of(server, surface) for server in _servers_in(tier, surface)}
    return {server: text for server, text in texts.items() if text}


def _servers_in(tier: str, surface: Surface) -> list[str]:
    """By their own tiers. A user's tier, or a tag's, may hold the tools of several."""
    slots = dict.fromkeys([tier, *(card.slot for card in surface.family_members(tier))])
    return [slot for slot in slots if slot in surface.catalog.tiers]


def _guidance_of(server: str, surface: Surface) -> str:
    """A server's instructions, without what they say of tools that this caller cannot reach."""
    text = surface.catalog.tiers[server].instructions.strip()
    if not text or not (surface.is_open(server) or surface.family_members(server)):
        return ""
    hidden = (surface.catalog.cards[name] for name in surface.catalog.members(server) if name not in surface.permitted)
    return without_mentions(text, [card.original_name or card.short_name for card in hidden])


def _joined(texts: dict[str, str]) -> str:
    if len(texts) == 1:
        return next(iter(texts.values()))
    return "\n\n".join(f"{server}: {text}" for server, text in texts.items())


def without_mentions(text: str, tools: Collection[str]) -> str:
    """The text without each sentence or line that names one of these tools."""
    named = [tool for tool in tools if tool in text]  # a pattern of thousands is slow to compile
    if not named:
        return text
    mention = re.compile(rf"(?<![\w-])({'|'.join(map(re.escape, named))})(?![\w-])")
    return "".join(part for part in _SENTENCE_END.split(text) if not mention.search(part)).strip()


def _parts(surface: Surface) -> dict[str, str]:
    """By tier, with Ariel's own first. Servers whose text fits whole come before one that must be cut."""
    own = " ".join(_how_to_use(surface))
    parts = {"": own} if own else {}
    room = _LONGEST - len(own)
    too_long = []
    dispatched = {card.slot for dispatcher in surface.dispatchers.values() for card in dispatcher.members.values()}
    for tier in surface.catalog.tiers:
        text = _guidance_of(tier, surface)
        if not text or not any(surface.is_loaded(name) for name in surface.catalog.members(tier)):
            continue
        part = f"{tier}: {text}"
        if len(part) + 2 <= room:
            parts[tier] = part
            room -= len(part) + 2
        elif tier not in dispatched:
            too_long.append((tier, part))  # no `list` or `describe` could bring it later
    for place, (tier, part) in enumerate(too_long):
        share = room // (len(too_long) - place) - 2 - len(_CUT)
        if share >= _SHORTEST_EXCERPT:
            parts[tier] = part[:share].rsplit(" ", 1)[0] + _CUT
            room -= len(parts[tier]) + 2
    return parts


def _how_to_use(surface: Surface) -> Iterable[str]:
    """The tools' own descriptions say the rest."""
    if {"wake_up", "think", "dream"} <= surface.flat.keys():
        yield "Memory lasts between sessions: wake_up at the start, think to save, dream to look up."
    if surface.dispatchers:
        yield 'A tool that lists actions takes {"action":NAME,"args":{...}}.'
        members = (card for dispatcher in surface.dispatchers.values() for card in dispatcher.members.values())
        if any(
            card.binding is Binding.OFFERED and card.owner_arg in card.schema.get("properties", ()) for card in members
        ):
            yield f"Memory actions also take {OWNER_ARG}."
        if surface.detail is Detail.NAMES:
            yield f"Use {DESCRIBE} before you guess args."


def families_of(surface: Surface) -> list[str]:
    """The tiers in which the caller may reach something, or soon may."""
    tiers = surface.catalog.tiers
    whole = {name for name in surface.families if tiers[name].pending or surface.family_members(name)}
    partial = {surface.family_of(tool) for tool in surface.permitted}
    return [name for name in tiers if name in whole or name in partial]


def description_of(family: str, surface: Surface) -> str:
    """Its own, else one from its server's title, instructions or tool names."""
    tier = surface.catalog.tiers[family]
    text = tier.description or stated_purpose(family, surface) or _common_words(family, surface)
    return ": ".join(filter(None, [lost_name(tier), text]))


def lost_name(tier: Tier) -> str:
    """Its server's name in the config, if the tier's name could not keep its letters."""
    if all(letter in tier.name for letter in tier.server.lower() if letter.isalpha()):
        return ""
    return " ".join(tier.server.split())[:_LONGEST_DESCRIPTION]


def _common_words(family: str, surface: Surface) -> str:
    names = (card.short_name for card in surface.family_members(family)[:200])
    counts = Counter(word for name in names for word in _words(name) if word not in FILLER and word != family)
    return " ".join(word for word, _ in counts.most_common(4))


def stated_purpose(family: str, surface: Surface) -> str:
    """What its server says of itself in a title, or in a short first sentence of its instructions."""
    tier = surface.catalog.tiers[family]
    if set(_words(tier.title)) - FILLER - set(_words(family)):
        return " ".join(tier.title.split())[:_LONGEST_DESCRIPTION]
    prose = (line.strip() for line in _guidance_of(family, surface).splitlines() if not line.startswith("#"))
    sentence = next(filter(None, prose), "").partition(". ")[0].rstrip(".")
    return sentence if len(sentence) <= _LONGEST_DESCRIPTION else ""


def families_line(surface: Surface) -> str:
    """For the listing: with descriptions if they fit, else as many names as do."""
    names = [name for name in families_of(surface) if name != PRIMITIVES]
    if 0 < len(names) <= _MOST_TOKENS // 6:
        line = f" Families: {', '.join(_described(name, surface) for name in names)}."
        if token_ceiling(line) <= _MOST_TOKENS:
            return line
    room = _MOST_TOKENS - 10
    shown: list[str] = []
    for name in names:
        room -= token_ceiling(name) + 1
        if room < 0:
            shown.append(f"{len(names) - len(shown):,} more")
            break
        shown.append(name)
    return f" Families: {', '.join(shown)}." if shown else ""


def _described(family: str, surface: Surface) -> str:
    text = description_of(family, surface)
    return f"{family} ({text})" if text else family


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]{2,}", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower())
