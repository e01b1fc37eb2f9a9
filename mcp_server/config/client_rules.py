"""A client's rules about its servers, which it keeps outside their entries: deny, ask first, switched off."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from mcp_server.clients.locations import expand
from mcp_server.clients.model import ENTRY_NAME, Client
from mcp_server.config.client_server import ClientServer, Table, listed
from mcp_server.config.environment import Environment
from mcp_server.config.syntax import read_document
from mcp_server.messages import object_in

Verdict = Literal["deny", "ask", "allow", "off", "hook"]
_VERDICTS: dict[str, Verdict] = {"deny": "deny", "ask": "ask", "ask_user": "ask", "confirm": "ask", "allow": "allow"}


@dataclass(frozen=True)
class Rule:
    verdict: Verdict
    pattern: str
    """A glob over the client's names for tools. For `off`, a server's name."""
    conditional: bool = False
    """It holds only for some arguments, modes or agents."""
    project: Path | None = None
    """It holds only there."""
    file: Path = Path()


class ClientRules:
    def __init__(self, client: Client | None, file: Path, project: Path | None, environment: Environment) -> None:
        """Reads the user's files, those of `project` or this folder, and those of each project that they name."""
        self._spec = spec = client.rules if client else None
        self._rules: list[Rule] = []
        self.managed: list[Path] = []
        """An administrator's files, which are not read."""
        if spec is None:
            return
        variables = environment.variables
        own = [path for template in spec.user_files for path in expand(template, variables)]
        # A file that is not in its usual place has its companions beside it.
        if client and project is None and file != (usual := client.user_file.path(variables)):
            beside = (path.relative_to(usual.parent) for path in own if path.is_relative_to(usual.parent))
            own += [file, *(file.parent / name for name in list(beside) if name != Path(usual.name))]
        folders = dict.fromkeys([project or environment.cwd])
        for path in dict.fromkeys(own):
            folders |= dict.fromkeys(map(Path, object_in(self._read(path, None), "projects")))
        for folder in folders:
            for template in spec.project_files:
                for path in (path for path in sorted(folder.glob(template)) if path not in own):
                    self._read(path, folder)
        self.managed = [path for name in spec.managed_files for path in expand(name, variables) if path.exists()]

    def _read(self, path: Path, project: Path | None) -> Table:
        if self._spec is None or not path.is_file():
            return {}
        document, _ = read_document(path, "the client's rules")
        for rule in _READERS[self._spec.reader](document, path):
            self._rules.append(replace(rule, project=rule.project or project, file=path))
        return document

    def verdicts_on_ariel(self) -> set[Verdict]:
        """What the rules say of all of Ariel's own tools."""
        rules = (rule for rule in self._rules if not rule.project and not rule.conditional)
        return {rule.verdict for rule in rules if rule.pattern == ENTRY_NAME or "*" in self._tools(rule, ENTRY_NAME)}

    def apply(self, server: ClientServer, cwd: Path) -> None:
        """Where Ariel cannot follow a rule exactly it is stricter, and says so."""
        rules = [rule for rule in self._rules if _holds_for(rule, server)]
        for rule in (rule for rule in rules if rule.verdict == "off" and rule.pattern == server.name):
            if server.project or rule.project in (None, cwd):
                server.entry["enabled"] = False
            if rule.project and not server.project:
                server.obstacles.append(f"it is switched off for {rule.project} alone")
        # A rule that covers Ariel's own tools goes on holding in the client.
        named = [rule for rule in rules if rule.verdict == "deny" or "*" not in self._tools(rule, ENTRY_NAME)]
        matched = [(rule, tools) for rule in named if (tools := self._tools(rule, server.name))]
        exceptions = [glob for rule, tools in matched if rule.verdict == "allow" for glob in tools]
        for rule, tools in matched:
            if rule.verdict == "hook":
                server.obstacles.append(f"a hook in {rule.file} checks its calls by name")
            elif rule.verdict != "allow":
                self._restrict(server, rule, tools, exceptions)
        server.notes, server.obstacles = list(dict.fromkeys(server.notes)), list(dict.fromkeys(server.obstacles))

    def _restrict(self, server: ClientServer, rule: Rule, tools: list[str], exceptions: list[str]) -> None:
        server.add("exclude_tools" if rule.verdict == "deny" else "confirm", tools)
        # In Claude Code no allow rule beats a deny or ask rule.
        overridden = any(fnmatchcase(name, glob) for name in exceptions for glob in tools)
        if rule.conditional or (overridden and self._spec and self._spec.reader != "claude-code"):
            server.obstacles.append(f"the {rule.verdict} rule for it in {rule.file} has conditions or exceptions")
        elif rule.project and not server.project:
            server.notes.append(f"the {rule.verdict} rule for it in {rule.file} now holds in every project")

    def _tools(self, rule: Rule, server: str) -> list[str]:
        """Globs for those of a server's tools that a rule names."""
        if self._spec is None or rule.verdict == "off":
            return []
        spellings = {server, re.sub(r"[^\w-]", "_", server), re.sub(r"\s", "", server).lower()}
        prefixes = {self._spec.tool_name.partition("TOOL")[0].replace("SERVER", name) for name in spellings}
        pattern, found = rule.pattern, set()
        for prefix in prefixes:
            for cut in (cut for cut in range(len(pattern) + 1) if fnmatchcase(prefix, pattern[:cut])):
                found.add(pattern[cut - 1 :] if pattern[:cut].endswith("*") else pattern[cut:])
        return ["*"] if "*" in found else sorted(found - {""})


def _holds_for(rule: Rule, server: ClientServer) -> bool:
    one, other = rule.project, server.project
    return one is None or other is None or other.is_relative_to(one)


def _names(table: Table, key: str) -> list[str]:
    return [item for item in listed(table, key) if isinstance(item, str)]


def _tables(value: Any) -> list[Table]:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [item for item in items if isinstance(item, dict)]


def _hooks(document: Table, event: str) -> Iterator[Rule]:
    """A matcher is a regular expression. The usual ones are names, `|` and `.*`."""
    for group in _tables(object_in(document, "hooks").get(event)):
        for choice in str(group.get("matcher") or "").split("|"):
            if "mcp" in choice:
                yield Rule("hook", re.split(r"[(\[\\]", re.sub(r"\.[*+]", "*", choice.strip("^$() ")))[0] + "*")


def _claude_code(document: Table, _: Path) -> Iterator[Rule]:
    for verdict in ("deny", "ask", "allow"):
        for name in _names(object_in(document, "permissions"), verdict):
            pattern, _open, condition = name.strip().partition("(")
            if pattern.startswith("mcp__"):
                whole_server = pattern.count("__") == 1 and not pattern.endswith("*")
                yield Rule(_VERDICTS[verdict], f"{pattern}__*" if whole_server else pattern, bool(condition))
    holders = {None: document} | {Path(folder): held for folder, held in object_in(document, "projects").items()}
    for project, holder in holders.items():
        for key in ("disabledMcpServers", "disabledMcpjsonServers"):
            yield from (Rule("off", name, project=project) for name in _names(holder or {}, key))
    yield from (Rule("off", str(denied.get("serverName"))) for denied in _tables(document.get("deniedMcpServers")))
    yield from _hooks(document, "PreToolUse")


def _gemini(document: Table, path: Path) -> Iterator[Rule]:
    if path.name == "mcp-server-enablement.json":
        yield from (Rule("off", name) for name in document if object_in(document, name).get("enabled") is False)
        return
    yield from (Rule("off", name) for name in _names(object_in(document, "mcp"), "excluded"))
    for name in (*_names(object_in(document, "tools"), "exclude"), *_names(document, "excludeTools")):
        yield Rule("deny", name if name.startswith("mcp_") or "__" not in name else "mcp_" + name.replace("__", "_", 1))
    for rule in _tables(document.get("rule")):
        conditional = bool(rule.keys() & {"argsPattern", "modes", "subagent", "toolAnnotations", "interactive"})
        for tool in _names(rule, "toolName") or ["*"]:
            if (verdict := _VERDICTS.get(str(rule.get("decision")))) and "commandPrefix" not in rule:
                yield Rule(verdict, f"mcp_{rule['mcpName']}_{tool}" if "mcpName" in rule else tool, conditional)
    yield from _hooks(document, "BeforeTool")


def _opencode(document: Table, _: Path) -> Iterator[Rule]:
    agents = [*_tables(document.get("agent")), *_tables(document.get("agents"))]
    for holder in (document, *agents):
        given = list(object_in(holder, "permission").items())
        given += [(name, "allow" if on else "deny") for name, on in object_in(holder, "tools").items()]
        given += [(str(rule.get("action")), rule.get("effect")) for rule in _tables(holder.get("permissions"))]
        for pattern, choice in given:
            for each in choice.values() if isinstance(choice, dict) else [choice]:
                # An agent that denies every tool denies Ariel's too, and needs nothing more.
                if (verdict := _VERDICTS.get(str(each))) and (holder is document or pattern != "*"):
                    yield Rule(verdict, pattern, holder is not document or isinstance(choice, dict))


def _zed(document: Table, _: Path) -> Iterator[Rule]:
    agent = object_in(document, "agent")
    tools = object_in(object_in(agent, "tool_permissions"), "tools")
    for name in tools:
        if verdict := _VERDICTS.get(str(object_in(tools, name).get("default"))):
            yield Rule(verdict, name)
    for profile in _tables(agent.get("profiles")):
        servers = object_in(profile, "context_servers")
        for server in servers:
            switches = object_in(object_in(servers, server), "tools")
            yield from (Rule("deny", f"mcp:{server}:{tool}", True) for tool, on in switches.items() if not on)


def _goose(document: Table, _: Path) -> Iterator[Rule]:
    chosen = object_in(document, "user")
    yield from (Rule("deny", name) for name in _names(chosen, "never_allow"))
    yield from (Rule("ask", name) for name in _names(chosen, "ask_before"))


def _copilot(document: Table, _: Path) -> Iterator[Rule]:
    for key in ("disabledMcpServers", "disabled_mcp_servers"):
        yield from (Rule("off", name) for name in _names(document, key))


_READERS: dict[str, Callable[[Table, Path], Iterator[Rule]]] = {
    "claude-code": _claude_code,
    "gemini": _gemini,
    "opencode": _opencode,
    "zed": _zed,
    "goose": _goose,
    "copilot": _copilot,
}
