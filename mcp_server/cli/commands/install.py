"""`ariel install`."""

import sys
from pathlib import Path

from mcp_server.adoption import own_entry, own_hooks
from mcp_server.adoption.editing import merge
from mcp_server.adoption.installing import Installation, install_entry, install_hooks, notes_on_hooks_tools
from mcp_server.assembly import build_gateway
from mcp_server.cli.flags import ALL_BUT_HTTP, AsJson, Switch, refuse_others, takes
from mcp_server.cli.loading import warn_of
from mcp_server.cli.output import terminal
from mcp_server.clients.model import ENTRY_NAME, Client
from mcp_server.clients.records import CLIENTS, ClientName
from mcp_server.config import load_config
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags
from mcp_server.hooks.command import HOOK_SETTINGS
from mcp_server.messages import Json


@takes(*ALL_BUT_HTTP)
def command(
    client: ClientName,
    /,
    *,
    write: Switch = False,
    project: Switch = False,
    file: Path | None = None,
    hooks: Switch = False,
    json: AsJson = False,
    flags: Flags,
) -> None:
    """Print a client's entry for Ariel, with the command's full path and these settings in its `env`.

    Example: ariel install claude-code --expose agent --meta --write

    Parameters
    ----------
    client
        The client to write for.
    write
        Merge the entry into the client's file, after a backup. Exits 1 if the rest of the file cannot be kept.
    project
        Use the client's file in this folder, not the one for your whole account.
    file
        Use this file.
    hooks
        Give the hook entries instead, which bring memories into each session. Not every client has hooks.
    """
    if project and file:
        raise ConfigError("--project and --file both choose the file. Keep one.")
    if hooks:
        refuse_others(flags, HOOK_SETTINGS, "ariel install --hooks")
    chosen, config = CLIENTS[client], load_config(flags)
    warn_of(build_gateway(config), [])
    path = own_entry.client_file(chosen, project, file)
    if not hooks:
        done = install_entry(chosen, path, config, write=write, in_project=project)
    elif file:
        done = install_hooks(chosen, path, config, write=write)
    else:
        hooks_file = own_hooks.hooks_file(chosen, Path.cwd() if project else None)
        done = install_hooks(chosen, hooks_file, config, write=write)
        done.notes += notes_on_hooks_tools(chosen, path, config)
    if json:
        terminal.print_json(_as_json(chosen, done, hooks))
    else:
        _show(chosen, done, "Ariel's hooks" if hooks else f"the entry '{ENTRY_NAME}'")
    if done.refused:
        sys.exit(1)


def _as_json(client: Client, done: Installation, hooks: bool) -> Json:
    found: Json = {"client": client.name, "written": done.written}
    if hooks:
        found["hooks"] = {event: groups for (_, event), groups in done.shown.items()}
    else:
        (found["entry"],) = done.shown.values()
    found["file"] = done.file
    if done.written:
        found |= {"changed": done.changed, "backup": done.backup}
    if done.written and not hooks:
        found["kept_env"] = done.kept_env
    if done.refused:
        found["refused"] = done.refused
    return found | {"notes": done.notes}


def _show(client: Client, done: Installation, what: str) -> None:
    """The entry alone goes to stdout, so that it can be piped."""
    if not done.written:
        said = f"{done.refused} Add this by hand:" if done.refused else f"Add this to {done.file}:"
        print(terminal.visible(said), file=sys.stderr)
        text = merge.merged("", done.shown, done.syntax)
        print(terminal.escaped_json(text) if done.syntax == "json" else text, end="")
    elif done.changed:
        terminal.say(f"Wrote {what} to {done.file}. Restart {client.title} to use it.")
        if done.backup:
            terminal.say(f"The earlier file is {done.backup}.")
    else:
        terminal.say(f"{done.file} already has {what}.")
    for note in done.notes:
        print(terminal.visible(note), file=sys.stderr)
