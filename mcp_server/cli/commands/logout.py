"""`ariel logout`."""

import asyncio

from mcp_server.cli.flags import FILES, takes
from mcp_server.cli.output.terminal import say, warn
from mcp_server.config import load_config
from mcp_server.flags import Flags
from mcp_server.logs import log_to_stderr
from mcp_server.reports.sign_in import login_launch, login_name, sign_out


@takes(*FILES, "user_id")
def command(server: str, /, *, flags: Flags) -> None:
    """Revoke a server's tokens and forget them. Running gateways stop using them at once.

    Example: ariel logout tracker

    Parameters
    ----------
    server
        A server of the config, or a wrapped one. With `share = "owner"`, --user-id says whose login it is.
    """
    log_to_stderr()
    config = load_config(flags)
    launch = login_launch(config, server)
    revoked = asyncio.run(sign_out(launch, config.settings.data_dir))
    outcome = "There was no login to" if revoked is None else "Signed out of"
    say(f"{outcome} {login_name(launch)}.")
    if revoked is False:
        warn("The tokens are forgotten, but the authorization server did not revoke them. Revoke them in your account.")
