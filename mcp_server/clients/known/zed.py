"""Zed. Its servers and rules are a part of the editor's settings."""

from collections.abc import Iterator
from pathlib import Path

from mcp_server.clients.draft import Draft, Table
from mcp_server.clients.locations import at
from mcp_server.clients.model import Client, ClientRule, Dialect, Habits, Places, Quirks, Rules, Verdict
from mcp_server.clients.providers import ANY_MODEL
from mcp_server.clients.rule_reading import skills_in, tables_in
from mcp_server.messages import object_in

_KEY = "context_servers"
_USER_FILE = "${CONFIG}/zed/settings.json"
_VERDICTS: dict[str, Verdict] = {"deny": "deny", "confirm": "ask", "allow": "allow"}


def _mark_extension(draft: Draft) -> None:
    """The entry of an extension has settings alone."""
    if _KEY in draft.place and not draft.entry.keys() & {"command", "url"}:
        draft.built_in = True


def _rules(document: Table, _: Path) -> Iterator[ClientRule]:
    agent = object_in(document, "agent")
    tools = object_in(object_in(agent, "tool_permissions"), "tools")
    for name in tools:
        choice = str(object_in(tools, name).get("default"))
        if choice in _VERDICTS:
            yield ClientRule(_VERDICTS[choice], name)
    for profile in tables_in(agent.get("profiles")):
        yield from _denied_in(object_in(profile, _KEY))


def _denied_in(servers: Table) -> Iterator[ClientRule]:
    for server in servers:
        switches = object_in(object_in(servers, server), "tools")
        for tool, on in switches.items():
            if not on:
                yield ClientRule("deny", f"mcp:{server}:{tool}", conditional=True)


CLIENT = Client(
    name="zed",
    title="Zed",
    user_file=at(_USER_FILE),
    project_files=(".zed/settings.json",),
    dialect=Dialect(_KEY, variables="none", needs_args=True),
    limits=ANY_MODEL,
    quirks=Quirks(obstacles={"remote": "the client runs it elsewhere"}, after=_mark_extension),
    habits=Habits(passes_environment=True),
    rules=Rules(
        read=_rules,
        tool_name="mcp:SERVER:TOOL",
        user_files=(_USER_FILE,),
        other_files=Places(("${CONFIG}/zed/global_settings.json", *skills_in("~/.agents")), skills_in(".agents")),
        unseen="the rules of an external agent that it hands its servers to",
    ),
)
