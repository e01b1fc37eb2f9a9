"""Ariel's hook entries in a client's file."""

import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcp_server.adoption.editing.merge import Changes, KeyPath, value_at
from mcp_server.adoption.editing.safe_write import EditError
from mcp_server.adoption.own_entry import DATABASE_URL, is_gone, program, settings_as_variables
from mcp_server.clients.model import Client, Hooks
from mcp_server.config import Config
from mcp_server.errors import ConfigError
from mcp_server.messages import Json, object_in
from mcp_server.settings import ENV_PREFIX

_HOOK_SECONDS = 10
_HOOK_COMMAND = re.compile(r"""(?:\bariel(?:\.exe)?|\bmcp_server)["']? hook\b""")


def hooks_of(client: Client) -> Hooks:
    if client.hooks is None:
        raise ConfigError(f"{client.title} has no hooks that Ariel can answer. Leave --hooks out.")
    return client.hooks


def hooks_file(client: Client, project: Path | None) -> Path:
    hooks = hooks_of(client)
    return project / hooks.project_file if project else hooks.user_file.path()


def hook_changes(client: Client, document: Json, config: Config, *, portable: bool = False) -> Changes:
    """What adds Ariel's handler to each event, or brings its command up to date. Other handlers stay."""
    hooks, line = hooks_of(client), _hook_command(client, config, portable)
    handler = {"type": "command", "command": line, "timeout": _HOOK_SECONDS * {"s": 1, "ms": 1000}[hooks.timeout_unit]}
    changes: dict[KeyPath, Any] = {}
    for event in hooks.events:
        groups = value_at(document, ("hooks", event)) or []
        if not isinstance(groups, list):
            raise EditError(f"its `hooks.{event}` is not a list")
        if any(_is_ariels(each) for group in groups for each in _handlers(group)):
            changes["hooks", event] = [_with_command(group, line) for group in groups]
        else:
            changes["hooks", event] = [*groups, {"hooks": [handler]}]
    return changes


def has_hooks(document: Json) -> bool:
    return bool(without_hooks(document, {}))


def missing_program(document: Json) -> str | None:
    """The path by which a handler starts Ariel, if nothing is there."""
    for groups in object_in(document, "hooks").values():
        handlers = [each for group in groups for each in _handlers(group)] if isinstance(groups, list) else []
        for handler in filter(_is_ariels, handlers):
            with suppress(ValueError):  # not a line of a POSIX shell
                first = shlex.split(str(handler["command"]))[0]
                if is_gone(first):
                    return first
    return None


def mentions_hooks(text: str) -> bool:
    return _HOOK_COMMAND.search(text) is not None


def without_hooks(document: Json, earlier: Json) -> Changes:
    """What removes Ariel's handlers, and each group, event and table that held nothing else and is not in `earlier`."""
    events = object_in(document, "hooks")
    changes: dict[KeyPath, Any] = {}
    for event, groups in events.items():
        if isinstance(groups, list) and any(_is_ariels(each) for group in groups for each in _handlers(group)):
            kept = [rest for rest in map(_without_ariels, groups) if rest is not None]
            changes["hooks", event] = kept if kept or event in object_in(earlier, "hooks") else None
    if changes and "hooks" not in earlier and changes == {("hooks", event): None for event in events}:
        return {("hooks",): None}
    return changes


def _without_ariels(group: Any) -> Any:
    others = [each for each in _handlers(group) if not _is_ariels(each)]
    if others == _handlers(group):
        return group
    return group | {"hooks": others} if others else None


def _handlers(group: Any) -> list[Any]:
    handlers = value_at(group, ("hooks",))
    return handlers if isinstance(handlers, list) else []


def _is_ariels(handler: Any) -> bool:
    return bool(_HOOK_COMMAND.search(str(value_at(handler, ("command",)))))


def _with_command(group: Any, line: str) -> Any:
    handlers = [each | {"command": line} if _is_ariels(each) else each for each in _handlers(group)]
    return group | {"hooks": handlers} if handlers else group


def _hook_command(client: Client, config: Config, portable: bool) -> str:
    """A hook has no `env`, so flags name the store that Ariel's entry uses."""
    env, words = settings_as_variables(config, portable=portable), [*program(portable=portable), "hook", client.name]
    if DATABASE_URL in env:
        raise ConfigError(f"A hook cannot be given {DATABASE_URL}. Set `database_url` under [mcp] in ariel.toml.")
    if not config.settings.memory:
        raise ConfigError(f"Hooks serve memories, and memory is off ({config.source_of('memory')}). Leave one out.")
    for name in ("config", "data_dir", "user_id", "project"):
        value = env.get(ENV_PREFIX + name.upper())
        if value:
            words.append(f"--{name.replace('_', '-')}={value}")
    words += [f"--{name.replace('_', '-')}" for name in ("read_only", "shared") if getattr(config.settings, name)]
    if not config.settings.shared and config.file.mcp.get("shared"):
        words.append("--no-shared")
    if sys.platform == "win32":
        return windows_line(words, hooks_of(client).windows_shell)
    return shlex.join(words)


def windows_line(words: Sequence[str], shell: str) -> str:
    """A command line for the shell to which a client gives its hooks on Windows."""
    if shell == "bash":
        return shlex.join([words[0].replace("\\", "/"), *words[1:]])
    if shell == "powershell":  # without `&`, a quoted program is only a text
        quoted = (word if re.fullmatch(r"[\w-]+", word) else _powershell_text(word) for word in words)
        return " ".join(["&", *quoted])
    return subprocess.list2cmdline(words)


def _powershell_text(word: str) -> str:
    """PowerShell also takes curly quotes for quotes."""
    return "'" + re.sub("(['\u2018-\u201b])", r"\1\1", word) + "'"
