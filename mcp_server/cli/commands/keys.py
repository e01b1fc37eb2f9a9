"""`ariel keys`."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from time import time
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Parameter

from mcp_server.cli.flags import FILES, AsJson, Repeated, Switch, takes
from mcp_server.cli.output.keys import edit_in_words, offboarding_in_words, print_keys, restore_in_words
from mcp_server.cli.output.terminal import print_json, print_result, visible, warn
from mcp_server.config import Config, load_config
from mcp_server.config.environment import Environment
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags
from mcp_server.reports.memory.store_access import for_reading, opened, store_in_words
from mcp_server.wording import counted
from slots.errors import ArgumentError, StoreError, ToolError
from tiers import Catalog

if TYPE_CHECKING:
    from slots.memory.key_settings import KeySettings
    from slots.store.database import Store

_OF_A_KEY = ("project", "expose", "profile", "meta", "detail", "read_only")

command = App(
    name="keys",
    group_commands="Commands",
    help="""Create, list, edit, revoke and back up the API keys of the HTTP server.

Each command names its store on stderr. It must be the server's.

Example: ariel keys create alice --label laptop --expose agent --meta""",
)


@command.command
@takes(*FILES, *_OF_A_KEY)
def create(
    user: str,
    /,
    *,
    label: str = "",
    expires: str | None = None,
    operator: Switch = False,
    json: AsJson = False,
    flags: Flags,
) -> None:
    """Create a key, and show it this once.

    Here --expose, --profile, --meta, --detail and --read-only describe the key. They narrow the server's surface, and
    never widen it. Without them the key sees what the server exposes. --project binds the key's memory to a project,
    whatever the server's own is.

    Example: ariel keys create alice --label laptop --expires 90d --expose agent --meta

    Parameters
    ----------
    user
        The owner of the memory that the key reads and writes.
    label
        A note on where the key is used.
    expires
        A span such as 12h, 90d or 2w, or a date or time in UTC. A date includes its whole day. Default: never.
    operator
        Allow the restricted tools that the server exposes, and /metrics.
    """
    from slots.memory.key_settings import create_key
    from slots.store.keys import Keys

    asked = _asked(flags, label=label, expires=expires, operator=operator)
    config = _servers_config(flags)
    with _named_store(config, may_create=True) as store:
        created = create_key(Keys(store), user, asked, _catalog_of(config), time())
    _warn_of(created)
    if json:
        print_json(created)
        return
    until = f", until {created['expires']}" if created["expires"] else ""
    _note(f"Created key {created['id']} for {user}{until}. It is shown this once; send it as a bearer token.")
    print(created["api_key"])


@command.command(name="list")
@takes(*FILES)
def list_keys(*, json: AsJson = False, flags: Flags) -> None:
    """List every key's id, user, project, label, surface, expiry and last use. The keys themselves are not stored.

    Example: ariel keys list --json
    """
    from slots.store.keys import Keys

    with _named_store(_servers_config(flags)) as store:
        rows = Keys(store).list()
    if json:
        print_json(rows)
    elif rows:
        print_keys(rows, time())
    else:
        print("No keys yet. Make one with `ariel keys create USER`.")


@command.command
@takes(*FILES, *_OF_A_KEY)
def edit(
    id: str,
    /,
    *,
    label: str | None = None,
    expires: str | None = None,
    operator: Annotated[bool | None, Parameter(negative="--no-operator")] = None,
    clear: Repeated = None,
    json: AsJson = False,
    flags: Flags,
) -> None:
    """Change what is named of a key. Its secret stays, and a running server applies this at its next request.

    --project, --expose, --profile, --meta, --detail and --read-only describe the key, as in `ariel keys create`. A
    change of the surface, the project or the role ends the key's open sessions, streams and calls.

    Example: ariel keys edit 3f9c01ab --expires 30d --expose context --clear read-only

    Parameters
    ----------
    id
        The key's id, or the key itself.
    label
        A note on where the key is used.
    expires
        A span from now such as 90d, a date or time in UTC, or never.
    operator
        Allow the restricted tools that the server exposes, and /metrics, or no longer.
    clear
        What to take off the key, as a comma list: label, expires, project, operator, expose, profile, meta, detail,
        read-only, or surface for the last five.
    """
    from slots.memory.key_settings import edit_key
    from slots.store.keys import Keys

    for name, value in flags.items():
        if name in ("project", "meta", "detail") and not str(value).strip():  # the settings would ignore it
            raise ConfigError(f"--{name} is empty. Give a value, or take it off the key with --clear {name}.")
    cleared = [name for names in clear or () for name in names.split(",")]
    asked = _asked(flags, label=label, expires=expires, operator=operator, clear=cleared)
    config = _servers_config(flags)
    with _named_store(config) as store:
        edited = edit_key(Keys(store), id, asked, _catalog_of(config), time())
    _warn_of(edited)
    print_result(edited, json, edit_in_words(edited))


@command.command
@takes(*FILES)
def revoke(id: str | None = None, /, *, user_id: str | None = None, json: AsJson = False, flags: Flags) -> None:
    """Revoke a key, or all of a user's. Its next request is refused on every replica, and its open streams end.

    Example: ariel keys revoke 3f9c01ab

    Example: ariel keys revoke --user-id alice

    Parameters
    ----------
    id
        The key's id, or the key itself.
    user_id
        Revoke all of this user's keys, and delete their logins to upstream servers from the store. Their memory stays.
    """
    from slots.store.keys import Keys

    if (id is None) == (user_id is None):
        raise ConfigError("Give either a key's id, or --user-id USER for all of a user's keys.")
    with _named_store(_servers_config(flags)) as store:
        if user_id is not None:
            done = Keys(store).revoke_user(user_id, now=time())
            sentence = offboarding_in_words(done)
        else:
            done = Keys(store).revoke(id or "", now=time())
            sentence = f"Key {done['id']} of {done['user_id']} is revoked."
    if "wipe_pending" in done:
        warn(done["wipe_pending"])
    print_result(done, json, sentence)


@command.command
@takes(*FILES)
def backup(file: str, /, *, json: AsJson = False, flags: Flags) -> None:
    """Write every key's hash and settings to a private file. `ariel store backup` leaves keys out.

    Example: ariel keys backup keys.json

    Parameters
    ----------
    file
        A new file.
    """
    from slots.store.keys import Keys
    from slots.store.transfer.key_backup import back_up_keys

    with _named_store(_servers_config(flags)) as store:
        if not Keys(store).list():
            raise ToolError("There are no keys to back up. Use the server's --data-dir or ARIEL_DATABASE_URL.")
        made = back_up_keys(store, Path(file).expanduser().absolute(), time())
    print_result(made, json, f"Backed up {counted(made['keys'], 'key')} ({made['revoked']} revoked) to {made['path']}.")


@command.command
@takes(*FILES)
def restore(file: str, /, *, json: AsJson = False, flags: Flags) -> None:
    """Add a backup's keys that the store lacks, and apply its revocations. No revocation or edit is undone.

    Example: ariel keys restore keys.json

    Parameters
    ----------
    file
        A file that `ariel keys backup` wrote.
    """
    from slots.store.transfer.key_backup import read_key_backup, restore_keys

    with _named_store(_servers_config(flags), may_create=True) as store:
        done = restore_keys(store, read_key_backup(Path(file).expanduser()))
    print_result(done, json, restore_in_words(done))


@contextmanager
def _named_store(config: Config, *, may_create: bool = False) -> Iterator["Store"]:
    """The store, named on stderr or in the error, since wrong settings lead to another store without failing."""
    from slots.memory.key_settings import UnknownSelection

    with opened(config) as store:
        place = store_in_words(config, store)
        existed = store.exists()
        named = f"The store is {place}." if existed else f"There is no store at {place}."
        try:
            if may_create:
                yield store
            else:
                with for_reading(store) as found:
                    yield found
        except UnknownSelection as error:
            raise ConfigError(f"{error} For a tier or tool of the server's config, pass the same --config.") from None
        except ArgumentError as error:
            raise ConfigError(str(error)) from None
        except StoreError:
            raise  # it names the store or the file
        except ToolError as error:
            raise ToolError(f"{error} {named}") from None
    if may_create and not existed:
        warn(
            f"There was no store at {place}, so a new one was created. "
            "If your server has a store already, run this again with its --data-dir or ARIEL_DATABASE_URL."
        )
    else:
        _note(named)


def _asked(flags: Flags, **others: Any) -> "KeySettings":
    """From flags alone: the environment and the config file describe the server."""
    from slots.memory.key_settings import KeySettings

    typed = {name: flags[name] for name in _OF_A_KEY if name in flags}
    settings = load_config(typed | {"config": os.devnull}, Environment({})).settings
    given = settings.model_dump(mode="json", include=set(typed))
    return KeySettings(**given, **others)


def _servers_config(flags: Flags) -> Config:
    """A key must be revocable while the config is broken, but only the config may know the store."""
    try:
        return load_config({name: flags.get(name) for name in FILES})
    except ConfigError as error:
        without = f"add `--config {os.devnull}`, with the server's --data-dir or ARIEL_DATABASE_URL"
        raise ConfigError(f"{error} To go on without the file, {without}.") from None


def _catalog_of(config: Config) -> Callable[[], Catalog]:
    @cache
    def catalog() -> Catalog:
        from mcp_server.assembly import build_gateway

        return build_gateway(config).inventory.catalog

    return catalog


def _warn_of(key: dict[str, Any]) -> None:
    for warning in key.get("warnings", ()):
        warn(warning)


def _note(sentence: str) -> None:
    print(visible(sentence), file=sys.stderr)
