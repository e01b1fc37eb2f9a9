"""`ariel hook`, for its help and completion. `main` runs a hook without loading the command line."""

from mcp_server.cli.flags import takes
from mcp_server.flags import Flags, as_words
from mcp_server.hooks.command import HOOK_SETTINGS, run


@takes(*HOOK_SETTINGS)
def command(client: str, /, *, flags: Flags) -> None:
    """Answer a client's hook event, read from stdin, with memories. It always exits 0.

    A start gets `wake_up`, and a prompt the few memories that bear on it. A request to remember is saved, and the
    last reply is the session's summary. `ariel install CLIENT --hooks` sets it up.

    Example: ariel hook claude-code --shared < event.json

    Parameters
    ----------
    client
        The client that sends the event.
    """
    run([client, *as_words(flags)])
