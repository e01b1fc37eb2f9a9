"""Signing in to a server from the Servers screen."""

import asyncio
from typing import Any
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from mcp_server.config import Config
from mcp_server.errors import ConfigError
from mcp_server.reports.sign_in import LOGIN_SECONDS, login_launch, sign_in
from mcp_server.web.rendering import form_of, redirect, render, url
from mcp_server.web.site import Outcome, SignIn, site_of
from slots.errors import ToolError


async def begin(request: Request) -> Response:
    """A login that is still under way is taken up again, since its listener may hold a fixed port."""
    site, name = site_of(request), (await form_of(request)).get("name", "")
    config = await site.config()
    attempt = site.sign_ins.get(name)
    if attempt is None or attempt.outcome.done():
        address: asyncio.Future[str] = asyncio.Future()
        attempt = site.sign_ins[name] = SignIn(address, asyncio.create_task(_sign_in(config, name, address)))
    either: list[asyncio.Future[Any]] = [attempt.address, attempt.outcome]
    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    if attempt.outcome.done():
        outcome = attempt.outcome.result()
        return redirect(request, url(request, "/servers"), outcome.text, outcome.tone)
    return RedirectResponse(url(request, "/servers/sign-in", name=name), 303)


async def progress(request: Request) -> Response:
    name = request.query_params.get("name", "")
    attempt = site_of(request).sign_ins.get(name)
    host = ended = None
    if attempt and attempt.outcome.done():
        ended = attempt.outcome.result()
    elif attempt and attempt.address.done():
        host = urlsplit(attempt.address.result()).hostname
    return render(request, "sign_in.html", name=name, host=host, ended=ended, minutes=LOGIN_SECONDS // 60)


async def leave(request: Request) -> Response:
    """The address stays off the page, since it quotes the server's URL, which may hold a key."""
    name = request.query_params.get("name", "")
    attempt = site_of(request).sign_ins.get(name)
    if attempt and attempt.address.done() and not attempt.outcome.done():
        return RedirectResponse(attempt.address.result(), 303)
    return RedirectResponse(url(request, "/servers/sign-in", name=name), 303)


async def _sign_in(config: Config, name: str, address: asyncio.Future[str]) -> Outcome:
    try:
        launch = await asyncio.to_thread(login_launch, config, name)
        text = await sign_in(launch, config.settings.data_dir, lambda to, _: address.set_result(to), LOGIN_SECONDS)
    except (ConfigError, ToolError) as error:
        return Outcome(str(error), "bad")
    return Outcome(text, "good")


routes = [
    Route("/servers/sign-in", progress),
    Route("/servers/sign-in", begin, methods=["POST"]),
    Route("/servers/sign-in/provider", leave),
]
