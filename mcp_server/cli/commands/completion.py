"""`ariel completion`."""

from typing import Annotated, Literal

from cyclopts import Parameter

from mcp_server.cli.app import build_app
from mcp_server.cli.output.terminal import print_json

# cyclopts only defines the function. This makes the script work both sourced and as `_ariel` on fpath.
_ZSH_START = 'if [[ $funcstack[1] == _ariel ]]; then _cyclopts_ariel "$@"; else compdef _cyclopts_ariel ariel; fi'


def command(
    shell: Literal["bash", "zsh", "fish", "powershell"],
    /,
    *,
    json: Annotated[bool, Parameter(negative="", show_default=False)] = False,
) -> None:
    """Print the script that completes commands, flags, tools and tiers in a shell.

    Example: source <(ariel completion bash)

    Parameters
    ----------
    shell
        The shell to write for.
    json
        Print JSON, and nothing else, on stdout.
    """
    script = build_app().generate_completion(shell=shell) + (_ZSH_START if shell == "zsh" else "")
    if json:
        print_json({"shell": shell, "script": script})
    else:
        print(script)
