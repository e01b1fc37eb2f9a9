"""`ariel import`."""

import os
import sys
from pathlib import Path
from typing import Any

from rich.text import Text

from mcp_server.cli.config_edit import merge
from mcp_server.cli.config_edit.safe_write import EditError, KeptFile
from mcp_server.cli.flags import AsJson, Flags, Switch
from mcp_server.cli.output import terminal
from mcp_server.cli.output.table import counted, paragraph
from mcp_server.cli.output.terminal import plain
from mcp_server.clients.records import CLIENTS
from mcp_server.config.dialects import CODEX_KEY
from mcp_server.config.entry import starts_gateway
from mcp_server.config.file import FORMAT_VERSION, default_path, read_config_file
from mcp_server.errors import ConfigError
from mcp_server.messages import Json
from mcp_server.settings import ENV_PREFIX

ADDED, REPLACED, UNCHANGED, SKIPPED, CONFLICT = "added", "replaced", "unchanged", "skipped", "conflict"
_STYLES = {ADDED: "green", REPLACED: "yellow", UNCHANGED: "dim", SKIPPED: "dim", CONFLICT: "bold red"}
_LAUNCH_KEYS = ("command", "args", "env", "env_file", "pass_env", "cwd", "url", "transport", "headers")
"""They say what is started. An entry's other keys are the operator's own, and an import leaves them."""


def command(
    file: Path, /, *, replace: Switch = False, dry_run: Switch = False, json: AsJson = False, flags: Flags = Flags()
) -> None:
    """Add a client's servers to ariel.toml, keeping its comments and leaving variables as references.

    Exits 1 if a server is already there and differs; the others are still added.

    Example: ariel import ~/.cursor/mcp.json

    Parameters
    ----------
    file
        A client's MCP config, or a client's name for its usual file.
    replace
        Update the servers that are already there and differ.
    dry_run
        Say what would happen, and write nothing.
    """
    source = CLIENTS[str(file)].user_file.path() if str(file) in CLIENTS and not file.is_file() else file.expanduser()
    servers = read_config_file(source.absolute(), "the file to import").servers
    target = _target(flags)
    rows: list[Json] = []
    changes: dict[tuple[str, ...], Any] = {}
    try:
        kept = KeptFile(target)
        present = _servers_in(kept, flags)
        for name, entry in servers.items():
            status, detail, change = _compare(entry, present.get(name), replace)
            rows.append({"name": name, "status": status, "detail": detail})
            changes |= {("servers", name, *key): value for key, value in change.items()}
        text = merge.merged(kept.text or f"version = {FORMAT_VERSION}\n", changes, toml=True)
        backup = kept.save(text) if changes and not dry_run else None
    except EditError as refusal:
        raise ConfigError(f"{target} is left as it is: {refusal}.") from None
    found = {"from": str(source), "file": str(target), "written": bool(changes) and not dry_run, "servers": rows}
    found["backup"] = backup and str(backup)
    if json:
        terminal.print_json(found)
    else:
        _show(found, dry_run)
    sys.exit(1 if any(row["status"] == CONFLICT for row in rows) else 0)


def _target(flags: Flags) -> Path:
    """Unlike for other commands, the config file need not exist yet."""
    named = flags.config or os.environ.get(f"{ENV_PREFIX}CONFIG", "").strip()
    return Path(named).expanduser().absolute() if named else default_path()


def _servers_in(kept: KeptFile, flags: Flags) -> Json:
    servers = flags.load().file.servers if kept.text else {}
    is_json = kept.path.suffix.lower().startswith(".json") or kept.text.lstrip().startswith(("{", "/"))
    if is_json or CODEX_KEY in merge.parsed(kept.text, toml=True):
        raise EditError("it is a client's own file. Name an ariel.toml with --config")
    return servers


def _compare(entry: Any, present: Any, replace: bool) -> tuple[str, str, merge.Changes]:
    if not isinstance(entry, dict) or not entry.keys() & {"command", "url"}:
        return SKIPPED, "it has no command or URL", {}
    if _is_ariel(entry):
        return SKIPPED, "it is Ariel itself", {}
    if present is None:
        return ADDED, "switched off, as in the client" * (entry.get("enabled") is False), {(): entry}
    if not isinstance(present, dict):
        return CONFLICT, "ariel.toml has that name, and it is not a table", {}
    differing = [key for key in dict.fromkeys((*_LAUNCH_KEYS, *entry)) if _held(entry, key) != _held(present, key)]
    if not differing:
        return UNCHANGED, "", {}
    if not replace:
        return CONFLICT, f"it is already there with another {', '.join(differing)}; --replace updates it", {}
    return REPLACED, f"its {', '.join(differing)}", {(key,): entry.get(key) for key in differing}


def _held(entry: Json, key: str) -> Any:
    return None if entry.get(key) in ([], {}) else entry.get(key)


def _is_ariel(entry: Json) -> bool:
    arguments = entry["args"] if isinstance(entry.get("args"), list) else []
    return isinstance(entry.get("command"), str) and starts_gateway(entry["command"], [str(arg) for arg in arguments])


def _show(found: Json, dry_run: bool) -> None:
    console = terminal.console()
    for row in found["servers"]:
        line = Text.assemble(plain(row["name"], "bold"), plain(f": {row['detail']}" if row["detail"] else ""))
        paragraph(console, line, Text(row["status"], _STYLES[row["status"]]), 11)
    count = counted(sum(row["status"] in (ADDED, REPLACED) for row in found["servers"]), "server")
    if not found["servers"]:
        lines = [f"{found['from']} lists no servers."]
    elif not found["written"]:
        lines = ["", f"This would write {count} to {found['file']}." if dry_run else f"{found['file']} is unchanged."]
    else:
        lines = ["", f"Wrote {count} to {found['file']}."]
        lines += [f"The earlier file is {found['backup']}."] * bool(found["backup"])
        lines += ["Check with `ariel doctor`, then take the imported servers out of the client."]
    for said in lines:
        print(terminal.visible(said))
