"""Claude Desktop, Anthropic's chat app."""

from mcp_server.clients.locations import at
from mcp_server.clients.model import Client, Dialect, Habits, Kind, Limit, Rules
from mcp_server.clients.providers import ANTHROPIC

CLIENT = Client(
    name="claude-desktop",
    title="Claude Desktop",
    user_file=at(
        "${LOCALAPPDATA}/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
        "${APP}/Claude/claude_desktop_config.json",
    ),
    project_files=(),
    dialect=Dialect(variables="none"),
    limits=(
        Limit(Kind.NAME_LENGTH, "anthropics/claude-code#19882", 64),
        Limit(Kind.LIST_CHANGED, "anthropics/claude-ai-mcp#960", advisory=True),
        *ANTHROPIC,
    ),
    habits=Habits(tells_folder=False),
    rules=Rules(unseen="the tool permissions chosen in its interface, and an organisation's settings"),
)
