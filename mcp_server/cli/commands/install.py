"""`ariel install`."""

import os
import sys
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from mcp_server.cli.analysis.costs import META_VALUES
from mcp_server.cli.config_edit import merge
from mcp_server.cli.config_edit.safe_write import EditError, KeptFile
from mcp_server.cli.flags import AsJson, Flags, Switch
from mcp_server.cli.loading import new_gateway, warn_of
from mcp_server.cli.output import terminal
from mcp_server.clients.model import ENTRY_NAME, Client
from mcp_server.clients.records import CLIENTS, ClientName
from mcp_server.config import Config
from mcp_server.config.variables import variables_of
from mcp_server.errors import ConfigError
from mcp_server.messages import Json
from mcp_server.settings import ENV_PREFIX
from tiers import PRIMITIVES, Meta

_DATABASE_URL = f"{ENV_PREFIX}DATABASE_URL"
_OTHER_CHOICE = {f"{ENV_PREFIX}EXPOSE": f"{ENV_PREFIX}PROFILE", f"{ENV_PREFIX}PROFILE": f"{ENV_PREFIX}EXPOSE"}


def command(
    client: ClientName,
    /,
    *,
    write: Switch = False,
    project: Switch = False,
    file: Path | None = None,
    json: AsJson = False,
    flags: Flags = Flags(),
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
    """
    gateway = new_gateway(flags)
    warn_of(gateway, [])
    chosen, config = CLIENTS[client], gateway.config
    path, entry = _path(chosen, project, file), _entry(chosen, config)
    found: Json = {"client": client, "file": str(path), "entry": _without_secrets(entry), "written": False}
    if write:
        try:
            found |= _write(chosen, path, entry, config, shared=project)
        except EditError as refusal:
            found["refused"] = f"{path} is left as it is: {refusal}."
    found["notes"] = _notes(chosen, config, entry, found)
    if json:
        terminal.print_json(found)
    else:
        _show(chosen, found)
    sys.exit(1 if "refused" in found else 0)


def _path(client: Client, project: bool, file: Path | None) -> Path:
    if project and file:
        raise ConfigError("--project and --file both choose the file. Keep one.")
    if not project:
        return file.expanduser().absolute() if file else client.user_file.path()
    if client.project_file is None:
        raise ConfigError(f"{client.title} has no file for a project. Leave --project out.")
    return Path(client.project_file).absolute()


def _entry(client: Client, config: Config) -> Json:
    """Clients start a server with a bare environment, so the entry carries all that this shell gave."""
    program = Path(sys.argv[0]).absolute()
    started = [str(program)] if program.stem == "ariel" else [sys.executable, "-m", "mcp_server"]
    entry: Json = dict(client.dialect.required)
    entry |= {"command": started[0], "args": [*started[1:], "serve"], "env": _settings(config)}
    variables = _variables(config)
    if client.dialect.reference:
        entry["env"] |= {
            name: client.dialect.reference.replace("NAME", name) for name in variables if name not in entry["env"]
        }
    elif (client.dialect.syntax == "toml") and variables:
        entry["env_vars"] = variables
    return entry


def _settings(config: Config) -> dict[str, str]:
    settings = config.settings
    given = {name: getattr(settings, name) for name, source in config.sources.items() if not source.startswith("[mcp]")}
    if config.surface_setting in given:
        given[config.surface_setting] = config.exposure.selection or PRIMITIVES
    if config.path:
        given["config"] = config.path
    if "data_dir" not in config.sources and os.environ.get("XDG_DATA_HOME"):
        given["data_dir"] = settings.data_dir
    if "model" in given and Path(settings.model).is_dir():
        given["model"] = Path(settings.model).absolute()
    if settings.transport != "stdio":
        given["transport"] = "stdio"
    return {ENV_PREFIX + name.upper(): _word(given[name]) for name in type(settings).model_fields if name in given}


def _word(value: Any) -> str:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    return META_VALUES[value] if isinstance(value, Meta) else str(int(value) if isinstance(value, bool) else value)


def _variables(config: Config) -> list[str]:
    """Those that the servers' entries read and this shell has. Some clients refuse a reference to an unset one."""
    entries = (
        entry for entry in config.file.servers.values() if isinstance(entry, dict) and entry.get("enabled", True)
    )
    return sorted({name for entry in entries for name in variables_of(entry) if name in os.environ})


def _without_secrets(entry: Json) -> Json:
    hidden = {_DATABASE_URL: "<your database URL>"} if _DATABASE_URL in entry["env"] else {}
    return entry | {"env": entry["env"] | hidden}


def _write(client: Client, path: Path, entry: Json, config: Config, *, shared: bool) -> Json:
    secret = _DATABASE_URL in entry["env"]
    if secret and shared:
        raise EditError("a project's file is shared, so it is no place for the database URL. Put that in ariel.toml")
    kept = KeptFile(path)
    servers = merge.parsed(kept.text, toml=(client.dialect.syntax == "toml")).get(client.key)
    old = servers.get(ENTRY_NAME) if isinstance(servers, dict) else None
    changes = {(): entry} if old is None else _changes(old, entry, config)
    text = merge.merged(
        kept.text,
        {(client.key, ENTRY_NAME, *key): value for key, value in changes.items()},
        toml=(client.dialect.syntax == "toml"),
    )
    backup = kept.save(text, private=secret) if text != kept.text else None
    earlier = (old or {}).get("env") or {}
    others = [
        name for name, value in earlier.items() if value != entry["env"].get(name, "") and ("env", name) not in changes
    ]
    return {"written": True, "changed": text != kept.text, "backup": backup and str(backup), "kept_env": others}


def _changes(old: Any, entry: Json, config: Config) -> merge.Changes:
    """What brings an entry that is already there up to date. Whatever else it holds stays."""
    if not isinstance(old, dict) or "command" not in old or not isinstance(env := old.get("env") or {}, dict):
        raise EditError(f"its entry '{ENTRY_NAME}' is not a local command. Rename or remove that one")
    if old.get("args") not in (None, [], ["serve"], entry["args"], ["-m", "mcp_server", "serve"]):
        raise EditError(f"its entry '{ENTRY_NAME}' has arguments of its own, which would be lost. Remove them")
    passed_on = old["env_vars"] if isinstance(old.get("env_vars"), list) else []
    wanted = entry | {"env_vars": passed_on + [name for name in entry.get("env_vars", ()) if name not in passed_on]}
    changes: dict[tuple[str, ...], Any] = {
        (key,): value for key, value in wanted.items() if key != "env" and value and old.get(key) != value
    }
    for name, value in entry["env"].items():
        # A default that this shell implies must not move the entry to another config file or store.
        asked = name.startswith(ENV_PREFIX) and name.removeprefix(ENV_PREFIX).lower() in config.sources
        missing = name not in env and name != f"{ENV_PREFIX}DATA_DIR"
        if missing or (asked and env.get(name) != value):
            changes["env", name] = value
        if env.get(other := _OTHER_CHOICE.get(name, "")):
            changes["env", other] = ""  # empty means unset
    return changes


def _notes(client: Client, config: Config, entry: Json, found: Json) -> list[str]:
    notes = []
    if _DATABASE_URL in entry["env"]:
        where = "The file has it, and only you can read that file." if found["written"] else "Fill it in."
        notes.append(f"{_DATABASE_URL} is not shown, as it may hold a password. {where}")
    if variables := ", ".join(_variables(config)):
        where = (
            "its environment"
            if client.dialect.reference or (client.dialect.syntax == "toml")
            else "this entry's `env`: add them there"
        )
        notes.append(f"Your servers need {variables}, which {client.title} takes from {where}.")
    if found.get("kept_env"):
        notes.append(f"The entry keeps its earlier {', '.join(found['kept_env'])}.")
    return notes


def _show(client: Client, found: Json) -> None:
    """The entry alone goes to stdout, so that it can be piped."""
    if not found["written"]:
        said = f"{found['refused']} Add this by hand:" if "refused" in found else f"Add this to {found['file']}:"
        print(terminal.visible(said), file=sys.stderr)
        if client.dialect.syntax == "toml":
            print(merge.as_toml({(client.key, ENTRY_NAME): found["entry"]}), end="")
        else:
            terminal.print_json({client.key: {ENTRY_NAME: found["entry"]}})
    elif found["changed"]:
        print(f"Wrote the entry '{ENTRY_NAME}' to {found['file']}. Restart {client.title} to use it.")
        if found["backup"]:
            print(f"The earlier file is {found['backup']}.")
    else:
        print(f"{found['file']} already has this entry.")
    for note in found["notes"]:
        print(terminal.visible(note), file=sys.stderr)
