"""The Servers screen: what runs and what is broken, restarts, trial starts and approvals."""

import asyncio
import threading
from concurrent.futures import Future

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mcp_server.errors import ConfigError
from mcp_server.flags import Flags
from mcp_server.reports.approval import PinReview, changed_lines, fingerprint, review_seen
from mcp_server.reports.restart import Restart, restart_server
from mcp_server.reports.servers import check_server, servers_report, split_output
from mcp_server.reports.status import status_report
from mcp_server.sharing import control
from mcp_server.web.rendering import form_of, redirect, render, url
from mcp_server.web.site import site_of
from mcp_server.wording import counted
from mcp_server.wrap.known import KnownServers
from slots.errors import ToolError


async def overview(request: Request) -> Response:
    """What runs is shown even if the config is broken."""
    site = site_of(request)
    try:
        config, problems = await site.config(), []
    except ConfigError as error:
        config, problems = None, [str(error)]
    status = await asyncio.to_thread(lambda: status_report(control.address_of(site.flags)))
    servers = await asyncio.to_thread(servers_report, status, config, site.checks)
    problems += [control.advice(row.pid, row.problem) for row in status.unresponsive]
    return render(request, "servers.html", servers=servers, running=status, problems=problems)


async def restart(request: Request) -> Response:
    name, back = (await form_of(request)).get("name", ""), url(request, "/servers")
    try:
        done = await _restart(site_of(request).flags, name)
    except ToolError as error:
        return redirect(request, back, str(error), "bad")
    if done.problem:
        problem, output = split_output(done.problem)
        return redirect(request, back, " ".join([*done.sentences, problem]), "bad", output)
    return redirect(request, back, " ".join(done.sentences))


async def check(request: Request) -> Response:
    site = site_of(request)
    name, back = (await form_of(request)).get("name", ""), url(request, "/servers")
    async with site.running(await site.config()) as gateway:
        site.checks[name] = made = await check_server(gateway, name)
    report = made.report
    if report.needs_sign_in:
        return redirect(request, back, f"{name} answers, and asks for a sign-in.", "warn")
    if report.problem:
        return redirect(request, back, f"{name} failed its check.", "bad")
    return redirect(request, back, f"{name} started in {report.seconds:.1f} s, with {counted(report.tools, 'tool')}.")


async def dismiss(request: Request) -> Response:
    """Forget a failed check, and the failure of a wrapped server's last run."""
    site = site_of(request)
    name, back = (await form_of(request)).get("name", ""), url(request, "/servers")
    known = KnownServers((await site.config()).settings.data_dir)
    site.checks.pop(name, None)
    try:
        await asyncio.to_thread(known.dismiss_problem, name)
    except OSError as error:
        return redirect(request, back, f"Nothing can be changed in {known.folder}: {error.strerror}.", "bad")
    return redirect(request, back, f"Dismissed the failure of {name}. It shows again if the server fails again.")


async def review(request: Request) -> Response:
    name = request.query_params.get("name", "")
    reviews = await _reviews(request, name)
    differences = [(it, changed_lines(it)) for each in reviews for it in each.differences]
    warnings = [warning for each in reviews for warning in each.warnings]
    shown = fingerprint(reviews)
    return render(request, "review.html", name=name, differences=differences, warnings=warnings, shown=shown)


async def approve(request: Request) -> Response:
    """It approves the differences that were shown, or nothing."""
    form = await form_of(request)
    name = form.get("name", "")
    reviews = await _reviews(request, name)
    waiting = [each for each in reviews if each.differences]
    if not waiting or fingerprint(reviews) != form.get("shown"):
        text = "Nothing was approved, because the differences are no longer those that you saw."
        return redirect(request, url(request, "/servers/review", name=name), text, "warn")
    for each in waiting:
        await asyncio.to_thread(each.approve)
    return redirect(request, url(request, "/servers"), " ".join(f"Approved {each.subject}." for each in waiting))


async def _restart(flags: Flags, name: str) -> Restart:
    """In a daemon thread, so that Ctrl-C need not wait for the server's calls. A restart that was asked for goes on."""
    done: Future[Restart] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            done.set_result(restart_server(control.address_of(flags), name))
        except Exception as error:
            done.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(done)


async def _reviews(request: Request, name: str) -> list[PinReview]:
    config = await site_of(request).config()
    try:
        return await asyncio.to_thread(review_seen, config, name)
    except ConfigError as error:  # of the name or the pins, and not of a setting
        raise ToolError(str(error)) from None


routes = [
    Route("/servers", overview),
    Route("/servers/restart", restart, methods=["POST"]),
    Route("/servers/check", check, methods=["POST"]),
    Route("/servers/dismiss", dismiss, methods=["POST"]),
    Route("/servers/review", review),
    Route("/servers/approve", approve, methods=["POST"]),
]
