"""Signing in to a server that a person names, and out of it."""

from collections.abc import Callable
from pathlib import Path

from mcp_server.adoption.servers import remote_entry
from mcp_server.config import Config
from mcp_server.config.entry import Entry
from mcp_server.config.launch import Launch
from mcp_server.config.own_login import takes_own_logins
from mcp_server.config.variables import EntryError
from mcp_server.errors import ConfigError
from mcp_server.upstream.entries import find_entry, launch_for
from mcp_server.upstream.transports.transport import UpstreamError
from slots.errors import ToolError

LOGIN_SECONDS = 300


def login_launch(config: Config, server: str) -> Launch:
    """The server's launch for the config's owner. Raises ConfigError if it can have no login."""
    name, entry = find_remote(config, server)
    if entry.openapi:
        raise ConfigError(f"Server '{name}' is an OpenAPI document, which has no login. Give it `headers` instead.")
    if not entry.url:
        raise ConfigError(f"Server '{name}' runs a command. Only a server with a `url` has a login.")
    if config.flags.get("user_id") and (entry.share != "owner" or entry.login == "shared"):
        if takes_own_logins(entry):
            fix = 'Leave out --user-id, or set `share = "owner"` in its entry.'
            raise ConfigError(f"Server '{name}' has one login on this machine, which all its owners use. {fix}")
        raise ConfigError(f"Server '{name}' has one login, which all owners use. Leave out --user-id.")
    try:
        return launch_for(name, entry, config)
    except EntryError as error:
        raise ConfigError(f"Server '{name}' cannot be used: {error}.") from None


async def sign_in(launch: Launch, data_dir: Path, show: Callable[[str, str], None], timeout: float) -> str:
    """Gives a sentence on the new login. `show` is that of `log_in`. Raises ConfigError or ToolError."""
    from mcp_server.upstream.auth.login import log_in

    refuse_if_authorized(launch)
    try:
        scopes = await log_in(launch, data_dir, show, timeout)
    except UpstreamError as error:
        raise failure_of(launch, error) from None
    return signed_in_sentence(launch, scopes)


def refuse_if_authorized(launch: Launch) -> None:
    from mcp_server.upstream.auth.credentials import has_own_authorization

    if has_own_authorization(launch):
        fix = "Remove the Authorization header, or the user name in its `url`, to sign in with OAuth."
        raise ConfigError(f"Server '{launch.name}' has a credential in its entry, so a login would not be used. {fix}")


def signed_in_sentence(launch: Launch, scopes: tuple[str, ...]) -> str:
    if scopes:
        return f"Signed in to {login_name(launch)}. Scopes: {' '.join(scopes)}"
    return f"Signed in to {login_name(launch)}."


async def sign_out(launch: Launch, data_dir: Path) -> bool | None:
    """Whether the tokens were revoked, or None if there were none. Raises ToolError."""
    from mcp_server.upstream.auth.login import log_out

    try:
        return await log_out(launch, data_dir)
    except UpstreamError as error:
        raise failure_of(launch, error) from None


def login_name(launch: Launch) -> str:
    if launch.owner:
        return f"'{launch.name}' for the owner '{launch.owner}'"
    return f"'{launch.name}'"


def find_remote(config: Config, server: str) -> tuple[str, Entry]:
    """An entry of ariel.toml, or else a wrapped server, or one of a client's that `adopt --meta` could wrap."""
    try:
        return find_entry(config, server)
    except ConfigError:
        entry = None if server in config.file.servers else remote_entry(server, config.settings.data_dir)
        if entry is None:
            raise
        return server, entry


def failure_of(launch: Launch, error: UpstreamError) -> ToolError:
    return ToolError(f"Server '{launch.name}' {launch.mask(str(error)).rstrip('.')}.")
