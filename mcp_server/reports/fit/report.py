"""The settings that the search found, and putting them in ariel.toml."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from mcp_server.adoption.client_file import readable_files, settings_of
from mcp_server.adoption.editing.ariel_toml import ariel_toml
from mcp_server.adoption.editing.merge import Changes, parsed
from mcp_server.audit_log import Cause
from mcp_server.config import Config
from mcp_server.gateway import Gateway, costs
from mcp_server.reports.fit.search import best_fit
from mcp_server.reports.usage import audited_calls
from mcp_server.settings import META_VALUES, variable_for
from tiers import Detail


@dataclass(frozen=True)
class FitReport:
    """The `expose`, `meta` and `detail` that keep the most tools flat. If nothing fits, the cheapest there are."""

    budget: int
    fits: bool
    tokens: int
    expose: str
    meta: str
    detail: Detail
    order: Literal["usage", "catalog"]
    """What chose the tools that stay flat."""
    reachable: int
    flat: list[str]
    dispatchers: list[str]
    now: costs.Overview
    written: bool


@dataclass(frozen=True)
class WrittenFit(FitReport):
    """Settings that were put in the config file."""

    file: str
    backup: str | None
    notes: list[str]
    """What is left to do before they take effect."""


def fit_report(gateway: Gateway, budget: int) -> FitReport:
    served = (record for record in audited_calls(gateway.config) if not record.wrapped)
    calls = Counter(record.tool for record in served if record.cause != Cause.DENIED)
    best = best_fit(gateway, budget, calls)
    any_called = not calls.keys().isdisjoint(best.surface.permitted)
    return FitReport(
        budget=budget,
        fits=best.tokens <= budget,
        tokens=best.tokens,
        expose=best.expose,
        meta=META_VALUES[best.meta],
        detail=best.detail,
        order="usage" if any_called else "catalog",
        reachable=len(best.surface.permitted),
        flat=list(best.surface.flat),
        dispatchers=list(best.surface.dispatchers),
        now=costs.overview(gateway),
        written=False,
    )


def write_fit(config: Config, report: FitReport) -> WrittenFit:
    """Put the settings under `[mcp]`, in place of any profile, after a backup."""
    settings = {"expose": report.expose, "meta": report.meta, "detail": report.detail.value}
    with ariel_toml(config.expected_path) as target:
        changes: Changes = {("mcp",): settings}
        if "mcp" in parsed(target.file.text, "toml"):
            changes = {("mcp", name): value for name, value in {"profile": None, **settings}.items()}
        backup = target.save(changes)
    return WrittenFit(
        **vars(replace(report, written=True)),
        file=str(target.path),
        backup=str(backup) if backup else None,
        notes=list(_notes(config, settings | {"profile": ""})),
    )


def _notes(config: Config, settings: dict[str, str]) -> Iterator[str]:
    yield from _overrides("this shell", config.environment.variables, settings)
    for file in readable_files():
        variables = settings_of(file.ariel) if file.ariel else {}
        named = variables.get(variable_for("config"), config.environment.default_config_path)
        if config.environment.absolute(named) == config.expected_path:
            yield from _overrides(str(file.path), variables, settings)


def _overrides(place: str, variables: Mapping[str, str], settings: dict[str, str]) -> Iterator[str]:
    """A note, if any of these variables beats the settings with another value."""
    wanted = {variable_for(name): value for name, value in settings.items()}
    names = [name for name, value in wanted.items() if variables.get(name, "").strip() not in ("", value)]
    if names:
        yield f"{', '.join(names)} in {place} overrides the file. Remove it there."
