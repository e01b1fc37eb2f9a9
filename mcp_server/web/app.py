"""The page's application: its screens behind the guard, and a page for each kind of failure."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from mcp_server.errors import ConfigError
from mcp_server.reports.memory.project_choice import NoSuchProjectError
from mcp_server.web import calls, catalog, memory, servers, sign_in
from mcp_server.web.access import STATIC, Access, Guard
from mcp_server.web.rendering import page, render, url
from mcp_server.web.site import Site
from slots.errors import ToolError

_SCREENS = [
    *servers.routes,
    *sign_in.routes,
    *calls.routes,
    *catalog.routes,
    *memory.routes,
]


def build_app(site: Site, access: Access) -> ASGIApp:
    screens = Starlette(
        routes=[Route("/", _home), *_SCREENS],
        exception_handlers={ConfigError: _bad_config, ToolError: _failed, HTTPException: _no_page, Exception: _fault},
    )
    screens.add_exception_handler(NoSuchProjectError, memory.no_such_project)
    screens.state.site = site
    static = StaticFiles(packages=[("mcp_server.web", "static")])
    # What a browser with no session gets from here must not name the root.
    app = Starlette(routes=[Mount(STATIC, static), Mount(site.root, screens)])
    return Guard(app, access, locked=lambda reason: page("locked.html", 403, reason=reason))


async def _home(request: Request) -> Response:
    return RedirectResponse(url(request, "/servers"), 303)


def _bad_config(request: Request, error: Exception) -> Response:
    """The request was good, and this is its answer. An error status would also show in the browser's console."""
    advice = "Correct it, and reload this page."
    return render(request, "problem.html", title="The settings cannot be used", problem=str(error), advice=advice)


def _failed(request: Request, error: Exception) -> Response:
    return render(request, "problem.html", title="That did not work", problem=str(error), advice="")


def _no_page(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    values = {"title": "There is no such page", "problem": error.detail, "advice": "Choose a screen above."}
    return render(request, "problem.html", status=error.status_code, **values)


def _fault(request: Request, error: Exception) -> Response:
    advice = "The terminal that runs `ariel ui` has the details."
    values = {"title": "Ariel has a fault", "problem": type(error).__name__, "advice": advice}
    return render(request, "problem.html", status=500, **values)
