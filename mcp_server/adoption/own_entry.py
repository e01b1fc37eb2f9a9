"""Ariel's own entry in a client's file."""

import os
import sys
from pathlib import Path
from typing import Any

from mcp_server.adoption.editing.merge import Changes, KeyPath, value_at
from mcp_server.adoption.editing.safe_write import EditError
from mcp_server.clients.model import ENTRY_NAME, Client
from mcp_server.config import Config
from mcp_server.config.client_files.finding import is_nested
from mcp_server.config.entry import starts_gateway
from mcp_server.config.variables import variables_of
from mcp_server.errors import ConfigError
from mcp_server.messages import Json, object_in
from mcp_server.settings import ENV_PREFIX, as_text, variable_for
from slots.store.model import GENERAL, NO_PROJECT
from tiers import PRIMITIVES

DATABASE_URL = f"{ENV_PREFIX}DATABASE_URL"
PROJECT = f"{ENV_PREFIX}PROJECT"
NO_PLACE_FOR_A_SECRET = "others may get this file, so it is no place for the database URL. Put that in ariel.toml"
_OTHER_CHOICE = {f"{ENV_PREFIX}EXPOSE": f"{ENV_PREFIX}PROFILE", f"{ENV_PREFIX}PROFILE": f"{ENV_PREFIX}EXPOSE"}


def client_file(client: Client, project: bool, file: Path | None) -> Path:
    if file:
        return Path(os.path.normpath(file.expanduser().absolute()))
    if not project:
        return client.user_file.path()
    if not client.project_files:
        raise ConfigError(f"{client.title} has no file for a project. Leave --project out.")
    paths = [Path(name).absolute() for name in client.project_files]
    return next((path for path in paths if path.exists()), paths[0])


def entry_place(client: Client, document: Json) -> KeyPath:
    nested = client.dialect.nested_key
    return (client.key, nested, ENTRY_NAME) if nested and is_nested(document, client) else (client.key, ENTRY_NAME)


def entry_for(client: Client, config: Config, *, portable: bool = False) -> Json:
    """Clients start a server with a bare environment, so the entry carries all that this shell gave."""
    dialect, line = client.dialect, [*program(portable=portable), "serve"]
    env = settings_as_variables(config, portable=portable)
    if config.settings.memory and not config.settings.project and not client.habits.tells_folder:
        env[PROJECT] = GENERAL.name  # the program's own folder may change with each of its versions
    entry = dict(dialect.required)
    if dialect.command_is_list:
        entry[dialect.command_key] = line
    else:
        entry |= {dialect.command_key: line[0], "args": line[1:]}
    entry[dialect.env_key] = env
    variables = needed_variables(client, config)
    if dialect.reference:
        env |= {name: dialect.reference.replace("NAME", name) for name in variables if name not in env}
    elif dialect.pass_env_key and variables:
        entry[dialect.pass_env_key] = variables
    return entry


def settings_as_variables(config: Config, *, portable: bool = False) -> dict[str, str]:
    settings = config.settings
    given = {name: getattr(settings, name) for name, source in config.sources.items() if not source.startswith("[mcp]")}
    given.pop("login_key", None)  # only HTTP needs it, and a client's file is no place for it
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
    if portable:
        given = {name: value for name, value in given.items() if not isinstance(value, Path)}
    return {variable_for(name): as_text(given[name]) for name in type(settings).model_fields if name in given}


def needed_variables(client: Client, config: Config) -> list[str]:
    """Those that the servers' entries read and this shell has. Most clients refuse a reference to an unset one."""
    entries = [
        entry for entry in config.file.servers.values() if isinstance(entry, dict) and entry.get("enabled", True)
    ]
    names = {name for entry in entries for name in variables_of(entry) if name in os.environ}
    if client.dialect.pass_env_key and not client.dialect.keyring:
        names.update(*(variables_of({"pass_env": entry.get("pass_env")}) for entry in entries))
    return sorted(names)


def without_secrets(client: Client, entry: Json) -> Json:
    env = entry[client.dialect.env_key]
    hidden = {DATABASE_URL: "<your database URL>"} if DATABASE_URL in env else {}
    return entry | {client.dialect.env_key: env | hidden}


def entry_changes(client: Client, document: Json, entry: Json, config: Config) -> Changes:
    """What puts the entry in the client's file. One that is already there keeps whatever else it holds."""
    place = entry_place(client, document)
    old = value_at(document, place)
    changes = {(): entry} if old is None else _updates(client, old, entry, config)
    return {(*place, *key): value for key, value in changes.items()}


def notes_on_allow_list(client: Client, document: Json) -> list[str]:
    """Such a list also approves its servers' calls, so only the person adds to it."""
    allowed = value_at(document, client.dialect.allow_list)
    if not isinstance(allowed, list) or ENTRY_NAME in allowed:
        return []
    key = ".".join(client.dialect.allow_list)
    return [f"{client.title} will not start '{ENTRY_NAME}' until you add it to `{key}`, which also approves its calls."]


def notes_on_project(client: Client, entry: Json, *, in_project: bool) -> list[str]:
    """Says so if the entry gives all folders one project."""
    name = entry[client.dialect.env_key].get(PROJECT)
    if not name or in_project or name.lower() == NO_PROJECT.name:
        return []
    if client.habits.tells_folder:
        return [f"{PROJECT} is set, so every folder will have the project '{name}'. Without it, each has its own."]
    return [f"{client.title} does not tell Ariel a folder, so all its memory is in the project '{name}' ({PROJECT})."]


def adds_database_url(client: Client, changes: Changes) -> bool:
    env = (client.dialect.env_key, DATABASE_URL)
    return any(path[-2:] == env or value_at(value, env) for path, value in changes.items())


def _updates(client: Client, old: Any, entry: Json, config: Config) -> Changes:
    dialect = client.dialect
    if (
        not isinstance(old, dict)
        or dialect.command_key not in old
        or not isinstance(old.get(dialect.env_key) or {}, dict)
    ):
        raise EditError(f"its entry '{ENTRY_NAME}' is not a local command. Rename or remove that one")
    line = old[dialect.command_key]
    arguments = line[1:] if isinstance(line, list) else old.get("args")
    old_program = str(line[0] if isinstance(line, list) and line else line)
    if not starts_gateway(old_program, arguments or ["serve"]):
        raise EditError(f"its entry '{ENTRY_NAME}' starts another program. Rename or remove that one")
    if arguments not in (None, [], ["serve"], ["-m", "mcp_server", "serve"], ["-P", "-m", "mcp_server", "serve"]):
        raise EditError(f"its entry '{ENTRY_NAME}' has arguments of its own, which would be lost. Remove them")
    wanted = {key: value for key, value in entry.items() if key != dialect.env_key}
    wanted |= {key: old[key] for key in dialect.required if key in old}
    key = dialect.pass_env_key
    if key and isinstance(old.get(key), list):
        wanted[key] = old[key] + [name for name in entry.get(key, ()) if name not in old[key]]
    changes: dict[KeyPath, Any] = {(key,): value for key, value in wanted.items() if value and old.get(key) != value}
    env = object_in(old, dialect.env_key)
    for name, value in entry[dialect.env_key].items():
        # A default that this shell implies must not move the entry to another config file or store.
        asked = name.startswith(ENV_PREFIX) and name.removeprefix(ENV_PREFIX).lower() in config.sources
        missing = name not in env and name != f"{ENV_PREFIX}DATA_DIR"
        if missing or (asked and env.get(name) != value):
            changes[dialect.env_key, name] = value
        other = _OTHER_CHOICE.get(name, "")
        if env.get(other):
            changes[dialect.env_key, other] = ""  # empty means unset
    return changes


def is_gone(program: str) -> bool:
    """Whether an entry or a hook starts Ariel by a path that it no longer has."""
    return "$" not in program and Path(program).is_absolute() and not Path(program).exists()


def program(*, portable: bool = False, ignoring_variables: bool = False) -> list[str]:
    """The words that start this Ariel. `portable` ones have no path of this machine."""
    if portable:
        return ["ariel"]
    started_as = Path(sys.argv[0]).absolute()
    if started_as.stem != "ariel" or ignoring_variables:
        return [sys.executable, *(["-E"] if ignoring_variables else []), "-P", "-m", "mcp_server"]
    return [str(started_as.with_suffix(".exe") if sys.platform == "win32" else started_as)]
