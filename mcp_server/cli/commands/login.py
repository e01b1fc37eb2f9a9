"""`ariel login`."""

import asyncio
import sys
import threading
import webbrowser
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

from cyclopts import Parameter, validators

from mcp_server.cli.flags import FILES, Switch, takes
from mcp_server.cli.output.terminal import visible
from mcp_server.config import load_config
from mcp_server.flags import Flags
from mcp_server.logs import log_to_stderr
from mcp_server.reports.own_logins import is_kept_in_store, sign_in_own
from mcp_server.reports.sign_in import LOGIN_SECONDS, find_remote, login_launch, sign_in
from mcp_server.upstream.entries import own_owner


@takes(*FILES, "user_id")
def command(
    server: str,
    /,
    *,
    no_browser: Switch = False,
    timeout: Annotated[float, Parameter(validator=validators.Number(gt=0))] = LOGIN_SECONDS,
    flags: Flags,
) -> None:
    """Sign in to a server at a URL. Running gateways use the login at once.

    Example: ariel login tracker

    Parameters
    ----------
    server
        A server of the config, or a wrapped one. With --user-id, the login is that person's own.
    no_browser
        Print the address on stdout. Then wait for the redirect, or for the address that it led to on stdin.
    timeout
        Seconds to wait for the browser.
    """
    log_to_stderr()
    config = load_config(flags)
    show_address = _print_address if no_browser else _open_browser
    name, entry = find_remote(config, server)
    if is_kept_in_store(config, entry):
        signing_in = sign_in_own(config, own_owner(config), name, entry, show_address, timeout)
    else:
        signing_in = sign_in(login_launch(config, server), config.settings.data_dir, show_address, timeout)
    sentence = asyncio.run(signing_in)
    # With --no-browser, stdout holds the address and nothing else.
    print(visible(sentence), file=sys.stderr if no_browser else sys.stdout)


def _open_browser(url: str, _: str) -> None:
    def open_it() -> None:
        if not webbrowser.open(url):
            print("No browser was found. To use one on another machine, add --no-browser.", file=sys.stderr)

    print(f"Opening a browser to sign in at:\n{visible(url)}", file=sys.stderr)
    threading.Thread(target=open_it, daemon=True).start()  # some browsers block until they are closed


def _print_address(url: str, redirect_uri: str) -> None:
    print("Open this address. If it ends on a page that does not load, paste that address here.", file=sys.stderr)
    print(visible(url), flush=True)
    threading.Thread(target=_forward_pasted, args=(redirect_uri,), daemon=True).start()


def _forward_pasted(redirect_uri: str) -> None:
    """Give each pasted address to the listener that waits for the redirect, which checks it."""
    import httpx2

    # Unbuffered, because a thread that waits in a buffered read makes Python abort at exit.
    with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as stdin:
        for line in filter(bytes.strip, stdin):
            with suppress(httpx2.HTTPError, httpx2.InvalidURL, ValueError):
                pasted = urlsplit(line.decode().strip().strip("\"'<>"))
                address = urlsplit(redirect_uri)._replace(path=pasted.path, query=pasted.query).geturl()
                if httpx2.get(address, trust_env=False).is_success:
                    return
            print("That is not the address that this login leads to. Paste the whole of it.", file=sys.stderr)
