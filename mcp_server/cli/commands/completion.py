"""`ariel completion`, and the candidates that a shell asks for. Completing starts no server."""

from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from mcp_server.cli import build_app
from mcp_server.cli.output.terminal import print_json
from mcp_server.config import load_config
from tiers import ALL

if TYPE_CHECKING:
    from cyclopts.completion import CompletionContext

    from mcp_server.gateway import Gateway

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
    script = build_app().generate_completion(shell=shell) + _ZSH_START * (shell == "zsh")
    if json:
        print_json({"shell": shell, "script": script})
    else:
        print(script)


def tool_names(context: "CompletionContext") -> list[str]:
    return list(_gateway(context).inventory.catalog.cards)


def slot_names(context: "CompletionContext") -> list[str]:
    return [name for name, tools in _gateway(context).inventory.catalog.slots.items() if tools]


def tier_names(context: "CompletionContext") -> list[str]:
    catalog = _gateway(context).inventory.catalog
    return [*filter(catalog.members, catalog.tiers), *catalog.presets]


def selection_items(context: "CompletionContext") -> list[str]:
    """The last item of a comma list."""
    before, comma, _ = context.incomplete.rpartition(",")
    return [before + comma + name for name in (*tier_names(context), ALL)]


def meta_values(_: "CompletionContext") -> list[str]:
    return ["1", "split", "0"]


def _gateway(context: "CompletionContext") -> "Gateway":
    from mcp_server.assembly import build_gateway  # every command imports this module, for its flags

    typed = {name: context[f"--{name.replace('_', '-')}"].raw for name in ("config", "data_dir")}
    return build_gateway(load_config(typed))
