"""The views of several servers together: without clashes, and within the limit on tools."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from mcp_server.config import Config
from mcp_server.errors import Notice
from mcp_server.gateway.group_names import reserved_names
from mcp_server.gateway.sources import Snapshot
from mcp_server.upstream.catalog.tag_tiers import TagTiers
from mcp_server.upstream.tool import UpstreamTool
from mcp_server.upstream.view import View
from slots.catalog import TIERS
from tiers.catalog import PRIMITIVES, READ_SUFFIX


def snapshot_of(
    views: Sequence[View], config: Config, own_tools: Collection[str], room: int, warnings: Sequence[Notice]
) -> Snapshot:
    """`own_tools` names Ariel's own, `room` is how many more the catalog takes, and `warnings` are the config's."""
    notices = [*warnings, *(warning for view in views for warning in view.warnings)]
    kept = list(views)
    while sum(len(view.tools) for view in kept) > max(room, 0):
        largest = max(kept, key=lambda view: len(view.tools))  # so that one runaway list cannot crowd out the rest
        kept.remove(largest)
        server = largest.served.name
        problem = (
            f"The {len(largest.tools):,} tools of server '{server}' are left out: they take the catalog over the "
            f"limit of {config.settings.max_tools:,}. Raise ARIEL_MAX_TOOLS, or set `include_tools`."
        )
        notices.append(Notice(problem, server=server, fault=True))

    holders = dict.fromkeys(own_tools, "Ariel's own tool")
    built_in = [tier.name for tier in TIERS] if config.settings.memory else [PRIMITIVES]
    for tier in (*built_in, *config.file.tiers, *(view.tier.name for view in views)):
        holders |= dict.fromkeys((tier, tier + READ_SUFFIX), f"the dispatcher of tier '{tier}'")
    tools: dict[str, UpstreamTool] = {}
    for view in kept:
        server, own_dispatchers = view.served.name, (view.tier.name, view.tier.name + READ_SUFFIX)
        holder = f"that of server '{server}'"
        for name, tool in view.tools.items():
            if name in holders and name not in own_dispatchers:
                problem = f"Tool '{name}' of server '{server}' clashes with {holders[name]}, and is left out."
                notices.append(Notice(f"{problem} Give '{server}' another `prefix`.", server=server, fault=True))
            else:
                holders[name] = holder
                tools[name] = tool

    tiers = {view.tier.name: view.tier for view in views}
    by_tag = TagTiers([*reserved_names(config), *own_tools, *tiers, *tools])
    for view in kept:
        if view.tier.parts is None:
            continue
        tier_of, notes = by_tag.add(view.tier)
        notices += [view.notice(f"{note}.") for note in notes]
        tiers[view.tier.name] = replace(view.tier, parts=tuple(dict.fromkeys(tier_of.values())))
        for name, tool in view.tools.items():
            if tools.get(name) is tool:
                tools[name] = tool.in_tiers((*sorted({tier_of[tag] for tag in tool.card.tags}), view.tier.name))
    return Snapshot([*tiers.values(), *by_tag.tiers.values()], list(tools.values()), notices)
