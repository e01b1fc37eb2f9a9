"""What `ariel login` and `ariel logout` share."""

import asyncio
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, TypeVar

from mcp_server.adoption.servers import remote_entry
from mcp_server.config import Config, load_config
from mcp_server.config.entry import Entry
from mcp_server.config.launch import Launch
from mcp_server.config.variables import EntryError
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags
from mcp_server.logs import log_to_stderr
from mcp_server.upstream.entries import find_entry, launch_for
from mcp_server.upstream.transports.transport import UpstreamError
from slots.errors import ToolError

T = TypeVar("T")


def find_launch(server: str, flags: Flags) -> tuple[Launch, Path]:
    """The server's launch for the owner that the flags name, and the data folder."""
    log_to_stderr()
    config = load_config(flags)
    name, entry = _find_remote(config, server)
    if entry.openapi:
        raise ConfigError(f"Server '{name}' is an OpenAPI document, which has no login. Give it `headers` instead.")
    if not entry.url:
        raise ConfigError(f"Server '{name}' runs a command. Only a server with a `url` has a login.")
    if flags.get("user_id") and entry.share != "owner":
        fix = 'Leave out --user-id, or set `share = "owner"` in its entry.'
        raise ConfigError(f"Server '{name}' has one login, which all owners use. {fix}")
    try:
        return launch_for(name, entry, config), config.settings.data_dir
    except EntryError as error:
        raise ConfigError(f"Server '{name}' cannot be used: {error}.") from None


def _find_remote(config: Config, server: str) -> tuple[str, Entry]:
    """An entry of ariel.toml, or else a wrapped server, or one of a client's that `adopt --meta` could wrap."""
    try:
        return find_entry(config, server)
    except ConfigError:
        entry = None if server in config.file.servers else remote_entry(server, config.settings.data_dir)
        if entry is None:
            raise
        return server, entry


def run_for(launch: Launch, work: Coroutine[Any, Any, T]) -> T:
    try:
        return asyncio.run(work)
    except UpstreamError as error:
        raise ToolError(f"Server '{launch.name}' {launch.mask(str(error)).rstrip('.')}.") from None


def login_name(launch: Launch) -> str:
    if launch.owner:
        return f"'{launch.name}' for the owner '{launch.owner}'"
    return f"'{launch.name}'"
