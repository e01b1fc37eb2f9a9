"""The checks of `ariel doctor`. None of them creates a store."""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError

from mcp_server.adoption.trial import hidden_servers
from mcp_server.clients.limits import Breach, Served, breach
from mcp_server.clients.model import Client, Limit
from mcp_server.clients.records import CLIENTS
from mcp_server.config import Config
from mcp_server.errors import ConfigError
from mcp_server.gateway import Gateway
from mcp_server.gateway.caller import DEFAULT_OWNER
from mcp_server.settings import SURFACE_SETTINGS, Settings, variable_for
from mcp_server.tracing.setup import open_export, wanted_exporters
from mcp_server.upstream.upstreams import ServerReport
from mcp_server.wording import counted
from slots.errors import StoreError
from slots.search.embedding.model import Model, ModelError
from slots.store.transfer.foreign import a_memory_folder

Status = Literal["ok", "note", "fault"]
NEEDS_SIGN_IN = "It needs sign-in. If it takes an API key instead, put that in its headers."


@dataclass(frozen=True)
class Finding:
    """The outcome of one check, with the fix if there is one."""

    area: str
    name: str
    status: Status
    detail: str
    fix: str | None = None
    about: tuple[str, ...] = ()
    """The tools or servers that it is about."""


def of_settings(gateway: Gateway, reports: Sequence[ServerReport]) -> Iterator[Finding]:
    """The settings' problems. What a setting names and Ariel ignores is a fault."""
    for warning in gateway.config.warnings:
        yield Finding("settings", "variable", "fault", warning, "Correct its name, or unset it.")
    for warning in gateway.inventory.selection_warnings:
        yield Finding("settings", "selection", "fault", warning, "Correct or remove it. `ariel tiers` has the names.")
    said = {report.problem for report in reports}
    per_owner = {report.name for report in reports if report.per_owner}
    for notice in gateway.inventory.source_warnings:
        repeats_a_report = notice.server in per_owner and any(problem and problem in notice for problem in said)
        if notice not in said and not repeats_a_report:
            yield Finding("settings", "servers", "fault" if notice.fault else "note", notice)
    yield from _overridden(gateway.config)
    hidden = tuple(hidden_servers(gateway))
    if hidden:
        fix = f"Add `upstreams`, or their names, to {gateway.config.surface_setting}."
        yield Finding("settings", "hidden", "note", "The surface reaches no tool of", fix, hidden)


def _overridden(config: Config) -> Iterator[Finding]:
    """Settings of the config file that a variable beats with another value."""
    for name, value in config.file.mcp.items():
        setting = config.surface_setting if name in SURFACE_SETTINGS else name
        if setting not in config.sources or config.flags.get(setting) is not None:
            continue
        if not config.environment.variables.get(variable_for(setting), "").strip():
            continue
        if name == setting and _has_value(config, name, value):
            continue
        detail = f"{config.source_of(setting)} overrides `{name}` under [mcp] in {config.path}."
        yield Finding("settings", "overridden", "note", detail, "Remove the one that you do not mean.")


def _has_value(config: Config, name: str, value: object) -> bool:
    try:
        return bool(getattr(Settings.model_validate({name: value}), name) == getattr(config.settings, name))
    except ValidationError:
        return False


def of_tracing(config: Config) -> Iterator[Finding]:
    """Only where the OTEL_ variables ask for spans. None is sent."""
    try:
        export = open_export(config.environment, lambda _: None)
    except ConfigError as problem:
        yield Finding("settings", "tracing", "note", f"No spans are sent. {problem}")
        return
    if export:
        export.close()
        exporters = " and ".join(wanted_exporters(config.environment.variables))
        yield Finding("settings", "tracing", "ok", f"Each call is a span, for the exporter {exporters}.")


def of_store(gateway: Gateway) -> Iterator[Finding]:
    settings = gateway.config.settings
    nearest = next(folder for folder in (settings.data_dir, *settings.data_dir.parents) if os.path.lexists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        problem = f"{settings.data_dir} cannot be written: {nearest} is not a folder that you may write to."
        yield Finding("store", "data folder", "fault", problem, "Change its permissions, or use another --data-dir.")
    elif not settings.memory:
        yield Finding("store", "memory", "ok", f"Off ({gateway.config.source_of('memory')}), so no store is needed.")
    else:
        yield from _of_memory(gateway)


def _of_memory(gateway: Gateway) -> Iterator[Finding]:
    try:
        yield from _of_records(gateway)
    except StoreError as error:
        yield Finding("store", "database", "fault", str(error))
    if gateway.config.settings.semantic:
        yield _of_model(gateway)
    book = gateway.services.rules
    if book.rules:
        yield Finding("store", "rules", "ok", f"{counted(len(book.rules), 'rule')} in {book.path}")
    elif book.problem:
        yield Finding("store", "rules", "fault", book.problem, f"Correct {book.path}.")
    folder = a_memory_folder()
    if folder:
        fix = shlex.join(["ariel", "store", "import", str(folder)])
        yield Finding("store", "a-memory", "note", f"{folder} holds memories that Ariel can import.", fix)


def _of_records(gateway: Gateway) -> Iterator[Finding]:
    from slots.store import checks, upgrading  # SQLAlchemy is slow to import

    store = gateway.services.store
    place = store.backend.location
    version = None
    if gateway.config.settings.database_url or os.path.lexists(place):
        with store.explaining_errors(), store.backend.reading() as connection:
            version = upgrading.version_of(connection)
    if version is None:
        yield Finding("store", "database", "ok", f"Not created yet. The first call creates it in {place}.")
    elif version != upgrading.CURRENT:
        yield Finding("store", "database", "note", f"{place} has format {version}. The next call upgrades it.")
    else:
        results = checks.examine(store)
        if all(check.ok for check in results):
            yield Finding("store", "database", "ok", f"{place} passes all {len(results)} checks.")
        for check in results:
            if not check.ok:
                fix = check.command or check.repair
                yield Finding("store", check.name.replace("_", " "), "fault", check.detail, fix)


def _of_model(gateway: Gateway) -> Finding:
    """Search works without the model, so its absence is only a note."""
    settings = gateway.config.settings
    try:
        Model.of(settings.model, settings.data_dir).load()
    except ModelError as error:
        return Finding("store", "search", "note", f"By words alone. {error}")
    return Finding("store", "search", "ok", f"By words and meaning, with {settings.model}.")


def of_servers(reports: Sequence[ServerReport]) -> list[Finding]:
    """A finding for each server: those with a problem first, and then the slowest."""
    ranked = sorted(reports, key=lambda report: (not report.problem, -report.seconds))
    return [_of_server(report) for report in ranked]


def _of_server(report: ServerReport) -> Finding:
    name = report.name
    if report.per_owner:
        detail = f"It is per owner, so it was not checked. For the owner `{DEFAULT_OWNER}`: {report.problem}"
        return Finding("servers", name, "note", detail, "`ariel doctor --user-id NAME` checks it for one owner.")
    if report.needs_sign_in:
        return Finding("servers", name, "fault", NEEDS_SIGN_IN, shlex.join(["ariel", "login", name]))
    if report.problem is not None:
        fix = "Correct its entry in the config file, or set `enabled = false` there."
        return Finding("servers", name, "fault", report.problem, fix)
    detail = f"{counted(report.tools, 'tool')} in {report.seconds:.1f} s"
    if report.changed:
        fix = shlex.join(["ariel", "approve", name])
        return Finding("servers", name, "note", f"{detail}, with changed definitions", fix, report.changed)
    return Finding("servers", name, "ok", detail)


def of_limits(served: Served, client: Client | None) -> Iterator[Finding]:
    if client is None:
        return _of_any_client(served)
    return _of_client(client, served)


def _of_client(client: Client, served: Served) -> Iterator[Finding]:
    breaches = list(_breaches(client, served))
    for limit, found in breaches:
        detail = f"{found.problem} {_held_by(client, limit, limit.source)}"
        yield Finding("limits", limit.kind.value, "note" if limit.advisory else "fault", detail, found.fix, found.names)
    if all(limit.advisory for limit, _ in breaches):
        yield Finding("limits", client.name, "ok", f"The surface is within {client.title}'s known limits.")


def _of_any_client(served: Served) -> Iterator[Finding]:
    """With no client named, a limit is only a note."""
    by_kind: dict[str, dict[str, Breach]] = {}
    for client in CLIENTS.values():
        for limit, found in _breaches(client, served):
            if not limit.advisory:
                by_kind.setdefault(limit.kind.value, {})[_held_by(client, limit)] = found
    for kind, breaches in by_kind.items():
        widest = max(breaches.values(), key=lambda found: len(found.names))
        yield Finding("limits", kind, "note", f"{widest.problem} {', '.join(breaches)}", widest.fix, widest.names)
    if not by_kind:
        yield Finding("limits", "all clients", "ok", "The surface is within every client's known limits.")


def _breaches(client: Client, served: Served) -> Iterator[tuple[Limit, Breach]]:
    for limit in client.limits:
        found = breach(limit, served)
        if found:
            yield limit, found


def _held_by(client: Client, limit: Limit, source: str = "") -> str:
    """The client's title, with the limit's figure and source in brackets."""
    remarks = []
    if limit.most and limit.name_prefix:
        remarks.append(f"{limit.most:,}, counting '{limit.name_prefix}'")
    elif limit.most:
        remarks.append(f"{limit.most:,}")
    if source:
        remarks.append(source)
    if not remarks:
        return client.title
    return f"{client.title} ({'; '.join(remarks)})"
