"""The Catalog screen. Starlette runs each view that is not async in a thread."""

from functools import partial
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mcp_server.errors import ConfigError
from mcp_server.gateway import costs
from mcp_server.messages import compact
from mcp_server.reports.catalog import CatalogReport, catalog_report, wrapped_definition
from mcp_server.reports.explain import explain_report
from mcp_server.reports.tiers import tiers_report
from mcp_server.reports.tool_lookup import selection_with
from mcp_server.reports.trial import sent_report, spellings_of
from mcp_server.web.catalog_trial import Trial, trial_of
from mcp_server.web.paging import paging_of, view_of
from mcp_server.web.rendering import redirect, render, url
from mcp_server.web.site import site_of
from mcp_server.wording import counted, visible_json
from mcp_server.wrap.known import KnownServers
from tiers import Placement, Rule

_PAGE_SIZE = 100
_WRAPPED = "wrapped"
_OWN = "Ariel's own"
_FILTERS = ("find", "slot", "tier", "shown", "sort")


def tools(request: Request) -> Response:
    trial = trial_of(request)
    filters = view_of(request, *_FILTERS)
    slots, tiers = ([filters[name]] if filters[name] else [] for name in ("slot", "tier"))
    rows, problem = [], ""
    try:
        report = catalog_report(trial.gateway, filters["find"], slots=slots, tiers=tiers)
    except ConfigError as error:  # a slot or tier that is gone
        problem = str(error)
    else:
        rows = _rows(report, with_own=not (filters["find"] or slots or tiers))
    rows = [row for row in rows if filters["shown"] in ("", row["placement"])]
    if filters["sort"]:
        rows.sort(key=lambda row: -row["tokens"])
    catalog = trial.gateway.inventory.catalog
    wrapped = [server.name for server in KnownServers(trial.gateway.config.settings.data_dir).all() if server.tools]
    return _render(
        request,
        "catalog_tools.html",
        trial,
        kept=filters,
        rows=rows,
        problem=problem,
        paging=paging_of(request, _PAGE_SIZE),
        slots=list(dict.fromkeys([*(slot for slot, members in catalog.slots.items() if members), *wrapped])),
        tiers=[*(name for name, tier in catalog.tiers.items() if not tier.placeholder), *catalog.presets],
        placements=[*Placement, _WRAPPED],
    )


def _rows(report: CatalogReport, *, with_own: bool) -> list[dict[str, Any]]:
    """The gateway's own tools, the catalog's and the wrapped servers', with the same keys."""
    rows = []
    if with_own:
        for tool in (*report.dispatchers, *report.discovery):
            rows.append(vars(tool) | {"slot": _OWN, "description": tool.description.partition(". ")[0]})
    rows += map(vars, report.tools)
    for server in report.wrapped:
        rows += [vars(tool) | {"slot": server.name, "tiers": [], "placement": _WRAPPED} for tool in server.tools]
    return rows


def slots(request: Request) -> Response:
    trial = trial_of(request)
    return _render(request, "catalog_slots.html", trial, report=catalog_report(trial.gateway))


def tiers(request: Request) -> Response:
    trial = trial_of(request)
    report = tiers_report(trial.gateway)
    tiers = [(tier.name, tier.description, tier.own_cost) for tier in report.tiers if tier.own_cost.tools]
    presets = [
        (preset.name, preset.expands_to.replace(",", ", "), preset) for preset in report.presets if not preset.problem
    ]
    return _render(request, "catalog_tiers.html", trial, report=report, tiers=tiers, presets=presets)


def sent(request: Request) -> Response:
    trial = trial_of(request)
    report, paging = sent_report(trial.gateway), paging_of(request, _PAGE_SIZE)
    entries = [(entry, costs.entry_tokens(entry)) for entry in report.tools[paging.part]]
    return _render(request, "catalog_sent.html", trial, report=report, entries=entries, paging=paging)


def sent_as_json(request: Request) -> Response:
    trial = trial_of(request)
    if trial.error:
        raise ConfigError(trial.error)
    text = visible_json(compact(vars(sent_report(trial.gateway))))
    return Response(text, media_type="application/json")


def tool(request: Request) -> Response:
    trial, name = trial_of(request), request.query_params.get("name", "")
    try:
        explanation = explain_report(trial.gateway, name)
    except ConfigError as error:
        return _render(request, "catalog_tool.html", trial, kept={"name": name}, tool=None, problem=str(error))
    widened = None
    is_in_catalog = explanation.name in trial.gateway.inventory.catalog.cards
    if is_in_catalog and explanation.placement is Placement.HIDDEN and explanation.rule is Rule.SELECTION:
        widened = selection_with(explanation.name, trial.gateway)
    definition = costs.definition_of(explanation.name, trial.gateway)
    values = {"tool": vars(explanation), "widened": widened, "definition": definition}
    return _render(request, "catalog_tool.html", trial, kept={"name": name}, **values)


def wrapped_tool(request: Request) -> Response:
    trial = trial_of(request)
    server, name = request.query_params.get("server", ""), request.query_params.get("name", "")
    found = wrapped_definition(trial.gateway.config, server, name)
    if found is None:
        raise HTTPException(404, "No wrapped server has listed that tool.")
    return _render(request, "catalog_wrapped.html", trial, server=server, tool=found[0], definition=found[1])


async def read_servers(request: Request) -> Response:
    """Start once each server whose tools are not known, as `ariel catalog` does."""
    site = site_of(request)
    async with site.running(await site.config()) as gateway:
        reports = await gateway.probe(only_unknown=True)
    address = url(request, "/catalog", **request.query_params)
    problems = [report.problem for report in reports if report.problem]
    if problems:
        return redirect(request, address, "\n".join(problems), "bad")
    counts = [f"{report.name} has {counted(report.tools, 'tool')}." for report in reports]
    return redirect(request, address, " ".join(counts) or "Every server's tools are known.")


def _render(
    request: Request, template: str, trial: Trial, /, kept: dict[str, str] | None = None, **values: Any
) -> Response:
    """`kept` is what the address has beside the trial. `to(path)` links with the trial, and `same()` with both."""
    path = request.scope["path"].removeprefix(site_of(request).root)
    kept = kept or {}
    to = partial(url, request, **trial.query)
    spellings = spellings_of(trial.shown)
    return render(
        request,
        template,
        trial=trial,
        spellings=spellings,
        path=path,
        kept=kept,
        to=to,
        view=view_of(request, *_FILTERS, "page"),
        same=partial(to, path, **kept),
        **values,
    )


routes = [
    Route("/catalog", tools),
    Route("/catalog/slots", slots),
    Route("/catalog/tiers", tiers),
    Route("/catalog/sent", sent),
    Route("/catalog/sent.json", sent_as_json),
    Route("/catalog/tool", tool),
    Route("/catalog/wrapped", wrapped_tool),
    Route("/catalog/read", read_servers, methods=["POST"]),
]
