"""The Calls screen: charts, the list of calls, one call, and its replay."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from mcp_server.audit_log.lines import OWN_SERVER
from mcp_server.config import Config
from mcp_server.errors import ConfigError
from mcp_server.reports.calls import CallDetails, CallFilter, CallSummary, call_report, calls_report, summary_report
from mcp_server.reports.calls.causes import MEANINGS
from mcp_server.reports.calls.replay import ReplayReport, compared, plan_replay, replay_report
from mcp_server.web.charts import Chart, abbreviated, bar_chart, period_name
from mcp_server.web.paging import view_of
from mcp_server.web.rendering import form_of, redirect, render, url
from mcp_server.web.site import site_of
from slots.errors import ToolError

_PERIODS = {
    "1h": ("1 hour", 3600),
    "24h": ("24 hours", 86_400),
    "7d": ("7 days", 7 * 86_400),
    "30d": ("30 days", 30 * 86_400),
    "all": ("All", None),
}
_USUAL_PERIOD = "24h"
_FILTERS = ("server", "tool", "owner", "failed", "period")


async def overview(request: Request) -> Response:
    config = await site_of(request).config()
    query = view_of(request, *_FILTERS)
    period, before = query["period"] or _USUAL_PERIOD, request.query_params.get("before")
    wanted = CallFilter(query["server"], query["tool"], query["owner"], bool(query["failed"]), _start_of(period))
    try:
        page = await asyncio.to_thread(calls_report, config, wanted, before=before)
    except ConfigError as error:  # of the log or the address, and not of a setting
        raise ToolError(str(error)) from None
    summary = everything = await asyncio.to_thread(summary_report, config, wanted)
    is_filtered = wanted != CallFilter("", "", "", since=wanted.since)
    if is_filtered:
        everything = await asyncio.to_thread(summary_report, config, CallFilter(since=wanted.since))
    servers = {tool.server or OWN_SERVER for tool in everything.tools} | {query["server"]}
    has_calls = bool(page.calls or (await asyncio.to_thread(calls_report, config, limit=1)).calls)
    return render(
        request,
        "calls.html",
        page=page,
        summary=summary,
        charts=_charts(summary),
        servers=sorted(servers - {""}),
        query=query,
        period=period,
        periods=_PERIODS,
        before=before,
        is_filtered=is_filtered,
        has_calls=has_calls,
        audits=config.settings.audit,
        view=partial(url, request, "/calls", **query),
        link=partial(_link, request),
        abbreviated=abbreviated,
        period_name=period_name,
        now=time.time(),
    )


async def one_call(request: Request) -> Response:
    config = await site_of(request).config()
    details = await asyncio.to_thread(call_report, config, request.path_params["id"])
    comparison = await asyncio.to_thread(_beside_its_original, config, details)
    meaning = MEANINGS.get(details.call.cause or "")
    values: dict[str, Any] = {"details": details, "call": details.call, "comparison": comparison, "meaning": meaning}
    return render(request, "call.html", link=partial(_link, request), **values)


async def ask_to_replay(request: Request) -> Response:
    call_id = request.path_params["id"]
    try:
        plan = await plan_replay(await site_of(request).config(), call_id)
    except ToolError as error:
        return redirect(request, _link(request, f"/calls/{call_id}"), str(error), "bad")
    return render(request, "replay.html", link=partial(_link, request), plan=plan, call=plan.original.call)


async def replay(request: Request) -> Response:
    """A tool that can write runs only from the page that asks."""
    config, call_id = await site_of(request).config(), request.path_params["id"]
    agreed = "agreed" in await form_of(request)
    try:
        plan = await plan_replay(config, call_id)
        if plan.must_ask and not agreed:
            return RedirectResponse(_link(request, f"/calls/{call_id}/replay"), 303)
        report = await replay_report(config, plan, agreed=agreed, client="ariel ui")
    except ToolError as error:
        return redirect(request, _link(request, f"/calls/{call_id}"), str(error), "bad")
    page = _link(request, f"/calls/{report.replay.call.id}")
    if plan.warning:
        return redirect(request, page, f"Replayed {plan.where}. {plan.warning}", "warn")
    return redirect(request, page, f"Replayed {plan.where}.", "info")


def _link(request: Request, path: str) -> str:
    """An address that keeps the list's filters and page."""
    return url(request, path, **view_of(request, *_FILTERS, "before"))


def _beside_its_original(config: Config, details: CallDetails) -> ReplayReport | None:
    """For a replay, while the record has both calls."""
    if not details.call.replay_of or details.not_recorded:
        return None
    with suppress(ToolError):
        original = call_report(config, details.call.replay_of)
        if not original.not_recorded:
            return compared(original, details)
    return None


def _start_of(period: str) -> float | None:
    if period not in _PERIODS:
        raise ToolError(f"There is no period '{period}'. Use one of {', '.join(_PERIODS)}.")
    _, seconds = _PERIODS[period]
    return time.time() - seconds if seconds else None


def _charts(summary: CallSummary) -> dict[str, Chart]:
    """By the field that each shows."""
    if not summary.buckets:
        return {}
    chart = partial(bar_chart, summary.buckets[0].start, summary.bucket_seconds)
    fields = ("calls", "failures", "tokens_sent")
    return {field: chart([getattr(bucket, field) for bucket in summary.buckets]) for field in fields}


routes = [
    Route("/calls", overview),
    Route("/calls/{id}", one_call),
    Route("/calls/{id}/replay", ask_to_replay),
    Route("/calls/{id}/replay", replay, methods=["POST"]),
]
