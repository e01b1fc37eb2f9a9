"""`ariel remove`."""

import shlex
from contextlib import suppress

from mcp_server.assembly import build_gateway
from mcp_server.cli.adoption.trial import with_servers
from mcp_server.cli.config_edit.ariel_toml import ArielToml, config_path
from mcp_server.cli.flags import AsJson, Flags
from mcp_server.cli.output import terminal
from mcp_server.config.entry import read_entry
from mcp_server.config.variables import EntryError
from mcp_server.errors import ConfigError
from mcp_server.upstream.auth.login_files import LoginFiles
from mcp_server.upstream.client.transport import UpstreamError
from mcp_server.upstream.entries import launch_for
from tiers import nearest


def command(name: str, /, *, json: AsJson = False, flags: Flags = Flags()) -> None:
    """Remove a server from ariel.toml, after a backup. The rest of the file stays as it is.

    Example: ariel remove git

    Parameters
    ----------
    name
        The server's name in the file.
    """
    target = ArielToml(config_path(flags.config))
    if name not in target.servers:
        hint = nearest(name, target.servers) or f" It has: {', '.join(target.servers) or 'none'}."
        raise ConfigError(f"{target.path} has no server '{name}'.{hint}")
    _check_nothing_names(name, flags)
    _check_signed_out(name, flags)
    backup = target.save({("servers", name): None})
    if json:
        terminal.print_json({"name": name, "status": "removed", "file": str(target.path), "backup": str(backup)})
    else:
        print(terminal.visible(f"Removed '{name}' from {target.path}. The earlier file is {backup}."))


def _check_signed_out(name: str, flags: Flags) -> None:
    """Without the entry, `ariel logout` could no longer find its tokens to revoke them."""
    config = flags.load()
    entry, problem = read_entry(config.file.servers[name])
    with suppress(EntryError, UpstreamError):
        if (
            entry.url
            and not problem
            and LoginFiles(launch_for(name, entry, config), config.settings.data_dir).login_id()
        ):
            raise ConfigError(f"You are signed in to '{name}'. Run `{shlex.join(['ariel', 'logout', name])}` first.")


def _check_nothing_names(name: str, flags: Flags) -> None:
    """A preset, tier or allowlist that names a missing server would stop Ariel from starting."""
    config = flags.load()
    try:
        build_gateway(config)
    except ConfigError:
        return  # it does not start as it is, and this may be the cure
    try:
        build_gateway(with_servers(config, {key: entry for key, entry in config.file.servers.items() if key != name}))
    except ConfigError as error:
        raise ConfigError(f"'{name}' is not removed, since Ariel would not start without it: {error}") from None
