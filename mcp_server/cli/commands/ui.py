"""`ariel ui`."""

import asyncio
import signal
import sys
import threading
import time
import webbrowser
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from mcp_server.cli.flags import FILES, Switch, takes
from mcp_server.code_snapshot import keep_code
from mcp_server.flags import Flags


@takes(*FILES, "user_id", "read_only")
def command(
    *,
    no_browser: Switch = False,
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 0,
    flags: Flags,
) -> None:
    """Open a local page with your servers, calls, catalog and memory. It runs until Ctrl-C.

    Each link works once. Enter prints a new one.

    Example: ariel ui

    Parameters
    ----------
    no_browser
        Only print the link.
    port
        The port on 127.0.0.1. 0 takes a free one.
    """
    from mcp_server.web.access import LINK_MINUTES, Access
    from mcp_server.web.serving import listen, private_redirect, serve_page

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up as after Ctrl-C
    with suppress(KeyboardInterrupt), listen(port) as listener, ExitStack() as stack:
        keep_code()
        access = Access(listener.getsockname()[1])
        print(access.new_link(), flush=True)
        advice = (
            f"This link works once, within {LINK_MINUTES} minutes. Enter prints a new one, and Ctrl-C ends the page."
        )
        print(advice, file=sys.stderr)
        if not no_browser:
            path = stack.enter_context(private_redirect(access.new_link()))
            threading.Thread(target=_open_browser, args=(path,), daemon=True).start()  # some block until closed
        threading.Thread(target=_print_links, args=(access.new_link,), daemon=True).start()
        asyncio.run(serve_page(flags, access, listener))


def _open_browser(path: Path) -> None:
    if not webbrowser.open(path.as_uri()):
        print("No browser was found. Open the link yourself.", file=sys.stderr)


def _print_links(new_link: Callable[[], str]) -> None:
    """One for each line on stdin."""
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN])  # a background job's read then fails, not stops it
    # Unbuffered, because a thread that waits in a buffered read makes Python abort at exit.
    with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as stdin:
        while True:
            try:
                if not stdin.readline():
                    return
                print(new_link(), flush=True)
            except OSError:
                time.sleep(1)  # until `fg`
