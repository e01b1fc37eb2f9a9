"""The Servers screen."""

import asyncio

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mcp_server.reports.status import status_report
from mcp_server.sharing import control
from mcp_server.web.rendering import render
from mcp_server.web.site import site_of


async def overview(request: Request) -> Response:
    report = await asyncio.to_thread(status_report, control.address_of(site_of(request).flags))
    return render(request, "servers.html", report=report)


routes = [Route("/servers", overview)]
