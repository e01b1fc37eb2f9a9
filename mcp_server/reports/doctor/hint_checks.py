"""The check of `ariel doctor` for servers that do not say which of their tools only read."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from mcp_server.config.entry import Entry
from mcp_server.messages import Json
from mcp_server.reports.doctor.checks import Finding
from mcp_server.upstream.tool import card_for
from tiers import Card


def of_hints(cards: Iterable[Card]) -> Iterator[Finding]:
    servers = tuple(dict.fromkeys(card.slot for card in cards if card.has_no_hints))
    if servers:
        detail = "A tool with no hints counts as writing, so a reading script cannot call it. Such tools are in"
        fix = 'Name those that only read in the server\'s entry, as in `effects = { "get_*" = "read" }`.'
        yield Finding("servers", "hints", "note", detail, fix, servers)


def of_wrapped_hints(name: str, tools: Iterable[Json], options: Mapping[str, Any]) -> Iterator[Finding]:
    """`options` are those of its `ariel wrap`. Hints matter there only if one of them allows nothing but reading."""
    if options.get("scripts") != "read" and not options.get("read_only"):
        return
    entry = Entry(effects=options.get("effects", {}))
    bare = tuple(tool["name"] for tool in tools if card_for(tool, entry, tool["name"], name, "").has_no_hints)
    if bare:
        fix = "Name those that only read in its `ariel wrap`, as in `--effects 'get_*=read'`."
        yield Finding("wrapped", name, "note", "These tools have no hints, so they count as writing", fix, bare)
