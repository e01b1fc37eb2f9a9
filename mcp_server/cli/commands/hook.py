"""`ariel hook`, for its help and completion. `main` runs a hook without loading the command line."""

from typing import Annotated

from cyclopts import Parameter

from mcp_server.cli.flags import Flags
from mcp_server.hooks.command import run


def command(client: str, /, *, shared: Annotated[bool, Parameter(negative="")] = False, flags: Flags = Flags()) -> None:
    """Answer a client's hook event, read from stdin, with memories. It always exits 0.

    A start gets `wake_up`, and a prompt the few memories that bear on it. Prompts and replies are logged, and a
    person's corrections and decisions are saved. `ariel install CLIENT --hooks` sets it up.

    Example: ariel hook claude-code --shared < event.json

    Parameters
    ----------
    client
        claude-code, codex or gemini.
    shared
        Let the background process answer, which is far quicker.
    """
    run([client, *flags.typed(), *(["--shared"] if shared else [])])
