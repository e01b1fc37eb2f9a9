"""`ariel logout`."""

import asyncio

from mcp_server.cli.flags import FILES, Switch, takes
from mcp_server.cli.output.terminal import say, warn
from mcp_server.config import Config, load_config
from mcp_server.config.entry import read_entry
from mcp_server.config.own_login import takes_own_logins
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags
from mcp_server.logs import log_to_stderr
from mcp_server.reports.own_logins import is_kept_in_store, may_be_in_files, sign_out_everyone, sign_out_person
from mcp_server.reports.sign_in import find_remote, login_launch, login_name, sign_out
from mcp_server.upstream.entries import own_owner
from mcp_server.wording import counted


@takes(*FILES, "user_id")
def command(server: str, /, *, everyone: Switch = False, flags: Flags) -> None:
    """Revoke a server's tokens and forget them. Running gateways stop using them at once.

    Example: ariel logout tracker

    Example: ariel logout tracker --user-id alice

    Parameters
    ----------
    server
        A server of the config, or a wrapped one. With --user-id, the login is that person's own.
    everyone
        End every person's own login in the store, also if their key is lost or the entry is gone.
    """
    log_to_stderr()
    config = load_config(flags)
    if everyone:
        _sign_out_everyone(config, server)
        return
    name, entry = find_remote(config, server)
    if is_kept_in_store(config, entry) or (takes_own_logins(entry) and flags.get("user_id")):
        owner = own_owner(config)
        whose = f"'{name}' for the owner '{owner}'"
        revoked = asyncio.run(sign_out_person(config, owner, name))
    else:
        launch = login_launch(config, server)
        whose = login_name(launch)
        revoked = asyncio.run(sign_out(launch, config.settings.data_dir))
    outcome = "There was no login to" if revoked is None else "Signed out of"
    say(f"{outcome} {whose}.")
    if revoked is False:
        warn("The tokens are forgotten, but the authorization server did not revoke them. Revoke them in your account.")


def _sign_out_everyone(config: Config, server: str) -> None:
    if config.flags.get("user_id"):
        raise ConfigError("--everyone and --user-id are one choice. Keep one.")
    server, forgotten, revoked = asyncio.run(sign_out_everyone(config, server))
    say(f"Forgot {counted(forgotten, 'login')} to '{server}', and its provider revoked {revoked:,}.")
    if may_be_in_files(read_entry(config.file.servers.get(server))[0]):
        warn(f"Logins in the data folder stay. `ariel logout {server} --user-id NAME` ends a person's.")
