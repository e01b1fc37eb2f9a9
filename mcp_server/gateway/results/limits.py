"""Which token limit applies to a tool's results."""

from dataclasses import replace

from mcp_server.config import Config
from mcp_server.gateway.sources import Tool
from tiers import Card


def limit_for(tool: Tool | None, config: Config) -> int:
    """0 is no limit. A route's own answer has no tool."""
    own = tool.policy.result_tokens if tool else None
    return config.settings.result_tokens if own is None else own


def any_limit(config: Config) -> bool:
    tables = (table for table in config.file.servers.values() if isinstance(table, dict))
    return bool(config.settings.result_tokens) or any(table.get("result_tokens") for table in tables)


def listed_card(tool: Tool, config: Config) -> Card:
    """Without `outputSchema` while a limit applies: a client would refuse a preview, which does not match it."""
    card = tool.card
    if "outputSchema" not in card.extras or not limit_for(tool, config):
        return card
    return replace(card, extras={name: value for name, value in card.extras.items() if name != "outputSchema"})
