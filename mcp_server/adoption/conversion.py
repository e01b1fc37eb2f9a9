"""Adopting a file that has a merged adoption: what that hands on, so that no memory, hook or restriction lapses."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mcp_server.adoption import memory_entry, own_hooks, trial
from mcp_server.adoption.client_file import ClientFile, settings_of
from mcp_server.adoption.editing import merge
from mcp_server.adoption.editing.merge import KeyPath
from mcp_server.adoption.undo import Undoing
from mcp_server.assembly import build_gateway
from mcp_server.clients.model import ENTRY_NAME, Client
from mcp_server.config import Config
from mcp_server.config.entry import read_entry
from mcp_server.messages import Json, object_in
from mcp_server.settings import SURFACE_SETTINGS, variable_for
from slots.catalog import UPSTREAMS
from slots.common.textfile import decode
from tiers import PRIMITIVES

_GLOB_LISTS = ("include_tools", "exclude_tools", "confirm", "confirm_writes")


class Conversion:
    """A client's file as the undo of its merged adoption will leave it. Raises ConfigError."""

    def __init__(self, client: Client, path: Path, undoing: Undoing, *, may_start: bool) -> None:
        assert undoing.moved
        self.undoing, self.moved = undoing, undoing.moved
        self.text = decode(undoing.files[path.resolve()][1] or b"").text
        self.source = ClientFile(path, client, merge.parsed(self.text, client.dialect.syntax))
        self.had_hooks = any(
            data != file.raw and own_hooks.mentions_hooks(file.text) for file, data in undoing.files.values()
        )
        entry = ClientFile(path, client).ariel
        self._variables = settings_of(entry) if entry else {}
        self.config = memory_entry.config_of(entry)
        """That of the merged entry, if it is still there."""
        self._hidden_tools = _hidden_tools(self.config, may_start) if self.config else {}

    @property
    def keeps_earlier_entry(self) -> bool:
        """The entry `ariel` was there before the merged adoption, for whatever else ariel.toml has."""
        return self.source.ariel is not None and self.source.ariel.name == ENTRY_NAME

    @property
    def narrows_servers(self) -> bool:
        """Whether the merged entry may have served less than all of a server's tools."""
        config = self.config
        if config is None:
            return False
        return bool(config.allowlist) or config.exposure.selection not in ("", UPSTREAMS)

    @property
    def memory_variables(self) -> dict[str, str]:
        """The merged entry's settings, less those that were for the servers."""
        config, expose = self.config, variable_for("expose")
        if config is None or self.keeps_earlier_entry or config.surface_setting == "profile":
            return self._variables
        selection = config.exposure.selection if "expose" in config.sources else ""
        items = [item.strip() for item in (selection or "").split(",")]
        items = [item for item in items if item and not self._is_about_servers(item)]
        if items:
            return self._variables | {expose: ",".join([*items, f"-{UPSTREAMS}"])}
        dropped = [expose, *map(variable_for, memory_entry.SAVINGS)]
        carried = {name: value for name, value in self._variables.items() if name not in dropped}
        if config.file.mcp.keys() & set(SURFACE_SETTINGS):  # which would bring the servers back
            carried[expose] = PRIMITIVES
        return carried

    def restrictions(self, place: KeyPath) -> dict[str, Any]:
        """Those on a moved server that only Ariel knew of, as options of `ariel wrap`."""
        server = next((server for server in self.moved.record.servers if server.place == place), None)
        if server is None:
            return {}
        present = self.moved.entry_of(server)
        options = _policies(server.key, present, server.added or {})
        hidden = self._hidden_tools.get(server.key)
        if hidden:
            options["exclude_tools"] = [*options.get("exclude_tools", ()), *hidden]
        if self.config is None:
            return options
        settings = self.config.settings
        if settings.read_only:
            options["read_only"] = True
        if settings.pin == "block" and "pin" not in present:
            options["pin"] = "block"
        if "scope_arg" in options and settings.user_id:
            options["user_id"] = settings.user_id
        return options

    def _is_about_servers(self, item: str) -> bool:
        name = item.removeprefix("-").lower()
        if name in (UPSTREAMS, PRIMITIVES) or item in self.moved.record.hidden:
            return True
        servers = self.moved.servers
        tiers = [str(object_in(servers, key).get("tier", key)).lower() for key in servers]
        return any(name == tier or name.startswith(f"tool:{tier}_") for tier in tiers)


def _hidden_tools(config: Config, may_start: bool) -> dict[str, list[str]]:
    """Each server's tools that the surface or an allowlist keeps out of reach, by their own names."""
    gateway = build_gateway(trial.with_settings(config, read_only=False))
    if may_start:
        gateway.probe_once(only_unknown=True)
    reached = gateway.surface(gateway.local_caller).permitted
    return {
        key: [tool.definition["name"] for name, tool in view.tools.items() if name not in reached]
        for key, view in trial.views_of(gateway).items()
    }


def _policies(key: str, present: Json, added: Json) -> dict[str, Any]:
    """Those of an entry of ariel.toml that the adoption did not copy there from the client."""
    entry, _ = read_entry(present)
    changed = {name for name in entry.model_fields_set if present.get(name) != added.get(name)}
    prefix = entry.prefix or entry.tier or key
    options: dict[str, Any] = {}
    for name in _GLOB_LISTS:
        globs = getattr(entry, name)
        if name in changed and globs:
            options[name] = list(_with_own_names(dict.fromkeys(globs), prefix))
    if "effects" in changed and entry.effects:
        options["effects"] = [f"{glob}={effect}" for glob, effect in _with_own_names(entry.effects, prefix).items()]
    if "defaults" in changed and entry.defaults:
        options["defaults"] = [f"{name}={json.dumps(value, default=str)}" for name, value in entry.defaults.items()]
    for name in ("scope_arg", "pin"):
        if name in changed and getattr(entry, name):
            options[name] = getattr(entry, name)
    is_off = "enabled" in changed and not entry.enabled
    if is_off or ("include_tools" in changed and entry.include_tools == []):
        options["exclude_tools"] = ["*"]
    return options


def _with_own_names(by_glob: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """In ariel.toml a glob may have the prefix, which a wrapped server's tools lack."""
    start = prefix.rstrip("_") + "_"
    return dict(by_glob) | {glob.removeprefix(start): value for glob, value in by_glob.items()}
