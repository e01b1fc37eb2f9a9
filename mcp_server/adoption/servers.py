"""Adding a server to ariel.toml, and removing one without breaking what depends on it."""

import shlex
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mcp_server.adoption.client_file import readable_files
from mcp_server.adoption.consent import is_agreed
from mcp_server.adoption.editing.ariel_toml import ArielToml, ariel_toml, config_path
from mcp_server.adoption.editing.safe_write import may_be_committed
from mcp_server.adoption.trial import direct_entry, with_servers
from mcp_server.adoption.wrapped_entry import spells_out_secret
from mcp_server.assembly import build_gateway
from mcp_server.config import Config, load_config
from mcp_server.config.entry import Entry, read_entry
from mcp_server.config.variables import EntryError
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags
from mcp_server.messages import Json, object_in
from mcp_server.upstream.auth.login_files import LoginFiles
from mcp_server.upstream.entries import launch_for
from mcp_server.upstream.transports.transport import UpstreamError
from mcp_server.wrap.known import KnownServers
from tiers import nearest

_REPLACED_KEYS = ("command", "args", "env", "cwd", "url", "openapi", "transport", "headers")
"""Replacing a server sets or removes these, and leaves the rest of its entry."""


@dataclass(frozen=True)
class ServerChange:
    """What was done to one server of ariel.toml."""

    name: str
    status: Literal["added", "replaced", "unchanged", "removed"]
    file: Path
    backup: Path | None = None


def add_server(name: str, entry: Json, flags: Flags, *, replace: bool) -> ServerChange:
    _, problem = read_entry(entry)
    if problem:
        raise ConfigError(f"Server '{name}' is not added: {problem}.")
    with ariel_toml(config_path(flags)) as target:
        return _add(target, name, entry, flags, replace)


def _add(target: ArielToml, name: str, entry: Json, flags: Flags, replace: bool) -> ServerChange:
    is_secret = spells_out_secret(entry)
    if is_secret and may_be_committed(target.path):
        advice = "Run `ariel secret set NAME` and write '${secret:NAME}', or write a variable as '${NAME}'."
        raise ConfigError(f"This holds a secret, and git may commit {target.path}. {advice}")
    if name not in target.servers:
        backup = target.save({("servers", name): entry}, private=is_secret)
        return ServerChange(name, "added", target.path, backup)

    present = object_in(target.servers, name)
    differing = [key for key in (*_REPLACED_KEYS, *entry) if present.get(key) != entry.get(key)]
    if not differing:
        return ServerChange(name, "unchanged", target.path)
    if not replace:
        raise ConfigError(f"{target.path} already has a server '{name}' that differs. --replace updates it.")
    if "url" in present and "url" in differing:
        reason = _held_login(name, load_config(flags))
        if reason:
            raise ConfigError(f"'{name}' is not replaced, since {reason}.")
    backup = target.save({("servers", name, key): entry.get(key) for key in differing}, private=is_secret)
    return ServerChange(name, "replaced", target.path, backup)


def remove_server(name: str, flags: Flags, warn: Callable[[str], None]) -> ServerChange:
    with ariel_toml(config_path(flags)) as target:
        return _remove(target, name, flags, warn)


def _remove(target: ArielToml, name: str, flags: Flags, warn: Callable[[str], None]) -> ServerChange:
    if name not in target.servers:
        hint = nearest(name, target.servers) or f" It has: {', '.join(target.servers) or 'none'}."
        raise ConfigError(f"{target.path} has no server '{name}'.{hint}")
    reason = why_needed(name, load_config(flags))
    if reason:
        raise ConfigError(f"'{name}' is not removed, since {reason}.")
    entry = object_in(target.servers, name)
    if "url" in entry and "openapi" not in entry and entry.get("share") == "owner":
        warn(f"Other owners' logins to '{name}' stay on disk. To log them out, add it again.")
    return ServerChange(name, "removed", target.path, target.save({("servers", name): None}))


def remote_entry(name: str, data_dir: Path) -> Entry | None:
    """A remote server outside ariel.toml: the one that last ran wrapped under this name, or a client's."""
    known = KnownServers(data_dir).get(name)
    if known and known.url:
        return Entry(url=known.url)
    for file in readable_files():
        for server in file.servers:
            launch = direct_entry(server)
            if server.name == name and server.is_for(Path.cwd()) and "url" in launch and is_agreed(file, server):
                entry, _ = read_entry({key: launch[key] for key in ("url", "openapi", "headers") if key in launch})
                return entry
    return None


def why_needed(key: str, config: Config, leaving: Collection[str] = ()) -> str | None:
    """Why a server cannot leave ariel.toml, as a clause. `leaving` names other servers that go with it."""
    return _held_login(key, config) or _why_no_start(config, {key, *leaving})


def _held_login(key: str, config: Config) -> str | None:
    """Without the entry, or with another URL, `ariel logout` could no longer find the tokens to revoke them."""
    entry, problem = read_entry(config.file.servers.get(key))
    if entry.url and not entry.openapi and not problem:
        with suppress(EntryError, UpstreamError):
            if LoginFiles(launch_for(key, entry, config), config.settings.data_dir).login_id():
                return f"you are signed in to it. Run `{shlex.join(['ariel', 'logout', key])}` first"
    return None


def _why_no_start(config: Config, without: set[str]) -> str | None:
    """A preset, tier or allowlist that names a missing server stops Ariel from starting."""
    rest = {key: entry for key, entry in config.file.servers.items() if key not in without}
    problem = _problem(with_servers(config, rest))
    if not problem or _problem(config):  # if it does not start as it is, this may be the cure
        return None
    return f"Ariel would not start without it: {problem.rstrip('.')}"


def _problem(config: Config) -> str | None:
    try:
        build_gateway(config)
    except ConfigError as error:
        return str(error)
    return None
