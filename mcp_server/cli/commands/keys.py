"""`ariel keys`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import time
from typing import TYPE_CHECKING, Any

from cyclopts import App

from mcp_server.cli.flags import FILES, AsJson, Switch, takes
from mcp_server.cli.output.terminal import console, plain, print_json, warn
from mcp_server.config import Config, load_config
from mcp_server.config.environment import Environment
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags
from mcp_server.gateway.caller import signed_in_viewer
from mcp_server.reports.memory.store_access import opened
from mcp_server.settings import check_owner
from tiers import Exposure, ExposureError, Rule, parse, resolve

if TYPE_CHECKING:
    from slots.store.keys import Keys

command = App(
    name="keys",
    group_commands="Commands",
    help="""Create, list and revoke the API keys of the HTTP server.

Example: ariel keys create alice --label laptop --expose agent --meta""",
)


@command.command
@takes(*FILES, "project", "expose", "profile", "meta", "detail", "read_only")
def create(user: str, /, *, label: str = "", operator: Switch = False, json: AsJson = False, flags: Flags) -> None:
    """Create a key, and show it this once.

    Here --expose, --profile, --meta, --detail and --read-only describe the key. They narrow the server's surface, and
    never widen it. Without them the key sees what the server exposes. --project binds the key's memory to a project,
    whatever the server's own is.

    Example: ariel keys create alice --label laptop --expose agent --meta

    Parameters
    ----------
    user
        The owner of the memory that the key reads and writes.
    label
        A note on where the key is used.
    operator
        Allow the restricted tools that the server exposes, and /metrics.
    """
    try:
        check_owner(user)
    except ValueError as error:
        raise ConfigError(f"For USER, {error}.") from None
    own = _own_config(flags)
    surface = _surface_from(own)
    config = load_config({name: flags.get(name) for name in FILES})
    if surface.selection:
        _check_selection(surface, operator, config)
    with _keys(config) as keys:
        created = keys.create(
            user, now=time(), label=label, operator=operator, surface=surface, project=own.settings.project
        )
    if json:
        print_json(created)
    else:
        print(
            f"Created key {created['id']} for {user}. It is shown this once; send it as a bearer token.",
            file=sys.stderr,
        )
        print(created["api_key"])


@command.command(name="list")
@takes(*FILES)
def list_keys(*, json: AsJson = False, flags: Flags) -> None:
    """List every key's id, user, project, label, surface and last use. The keys themselves are not stored.

    Example: ariel keys list --json
    """
    with _keys(load_config(flags)) as keys:
        rows = keys.list()
    if json:
        print_json(rows)
    elif rows:
        _print_table(rows)
    else:
        print("No keys yet. Make one with `ariel keys create USER`.")


@command.command
@takes(*FILES)
def revoke(id: str, /, *, json: AsJson = False, flags: Flags) -> None:
    """Revoke a key. Its next request is refused on every replica, and its open streams end.

    Example: ariel keys revoke 3f9c01ab

    Parameters
    ----------
    id
        The key's id, or the key itself.
    """
    with _keys(load_config(flags)) as keys:
        revoked = keys.revoke(id, now=time())
    if json:
        print_json(revoked)
    else:
        console().print(plain(f"Key {revoked['id']} of {revoked['user_id']} is revoked."))


@contextmanager
def _keys(config: Config) -> Iterator["Keys"]:
    from slots.store.keys import Keys

    with opened(config) as store:
        yield Keys(store)


def _own_config(flags: Flags) -> Config:
    """From flags alone: the environment and the config file describe the server."""
    given = {name: value for name, value in flags.items() if name not in FILES}
    return load_config(given | {"config": os.devnull}, Environment({}))


def _surface_from(config: Config) -> Exposure:
    settings = config.settings
    selection = getattr(settings, config.surface_setting)
    detail = settings.detail if "detail" in config.sources else None
    return Exposure(selection, settings.profile is not None, settings.meta, settings.read_only, detail=detail)


def _check_selection(surface: Exposure, operator: bool, config: Config) -> None:
    """Even under --expose an unknown name is an error: a key cannot be edited, and nobody watches its warnings."""
    from mcp_server.assembly import build_gateway

    inventory = build_gateway(config).inventory
    catalog = inventory.catalog
    try:
        selection = parse(surface.selection or "", catalog, strict=True)
        selection.check()
        if selection.unmatched and not inventory.pending:
            raise ExposureError(selection.unmatched[0])
    except ExposureError as error:
        flag = "--profile" if surface.profile else "--expose"
        raise ConfigError(
            f"{flag}: {error} For a tier or tool of the server's config, pass the same --config."
        ) from None
    for warning in selection.warnings:
        warn(warning)
    seen = resolve(catalog, surface, signed_in_viewer(None, granted_operator=operator))
    if any(verdict.rule is Rule.OPERATOR for verdict in seen.verdicts.values()):
        warn("The selection holds restricted tools, which a key gets only with --operator.")


def _print_table(rows: list[dict[str, Any]]) -> None:
    from rich.table import Column, Table

    folding = (Column(heading, overflow="fold") for heading in ("User", "Project", "Label", "Role", "Surface"))
    table = Table(Column("Id", min_width=8), *folding, "Created", "Last used", "Revoked", box=None, pad_edge=False)
    for row in rows:
        role = "operator" if row["operator"] else "user"
        times = [(row[name] or "-")[:16].replace("T", " ") for name in ("created", "last_used", "revoked")]
        project = row["project"] or "-"
        cells = (row["id"], row["user_id"], project, row["label"], role, _surface_words(row["surface"]), *times)
        table.add_row(*map(plain, cells), style="dim" if row["revoked"] else None)
    table.caption, table.caption_justify = "Times are UTC.", "left"
    console().print(table)


def _surface_words(narrowed: dict[str, Any] | None) -> str:
    if narrowed is None:
        return "unreadable"
    words = [name if value is True else f"{name}={value}" for name, value in narrowed.items()]
    return " ".join(words) or "the server's"
