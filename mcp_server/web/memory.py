"""The Memory screen: listing, searching and reading. Starlette runs each view that is not async in a thread."""

import secrets
from functools import partial
from itertools import pairwise

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from mcp_server.reports.memory import reading
from mcp_server.reports.memory.project_choice import NoSuchProjectError
from mcp_server.reports.memory.viewpoint import version_of
from mcp_server.web import memory_changes
from mcp_server.web.memory_address import Address
from mcp_server.web.paging import number_in, paging_of
from mcp_server.web.rendering import form_of
from mcp_server.web.site import site_of
from mcp_server.wording import diff_lines
from slots.memory import browsing
from slots.memory.browsing import NoSuchMemoryError, States
from slots.parameters import Result
from slots.store.model import LAYERS, SEARCHABLE

_PAGE_SIZE = 50
_MOST_HITS = 200
_MOST_SEARCHES = 200
_CHANGES = 20


def memories(request: Request) -> Response:
    address, paging = Address.of(request), paging_of(request, _PAGE_SIZE)
    token = request.query_params.get("search", "")
    query = site_of(request).searches.get(token, "")
    type, layer = _one_of(request, "type", browsing.TYPES), _one_of(request, "layer", LAYERS)
    states = States(_one_of(request, "state", tuple(States)) or States.SHOWN)
    viewpoint = address.viewpoint(layer)
    notice = ""
    if token and not query:
        notice = "That search is no longer kept. Search again."
    if query and type not in (None, *SEARCHABLE):
        notice = f"A search does not cover the type {type}, so this one is of all that it covers."
        type = None
    kept = {"type": type, "layer": layer}
    report: reading.Matches | reading.Listing
    if query:
        with address.audited("search"):
            report = reading.search_memories(viewpoint, query, type, _MOST_HITS, paging.part)
        total, view = report.total, {"search": token}
    else:
        with address.audited("list"):
            report = reading.list_memories(viewpoint, type, states, paging.size, paging.start)
        total, view = report.counts[states], {"state": request.query_params.get("state", "")}
    return address.render(
        "memory.html",
        report=report,
        total=total,
        query=query,
        states=states,
        kept=kept,
        same=partial(address.link, "/memory", **kept, **view),
        paging=paging,
        notice=notice,
        most_hits=_MOST_HITS,
        owners=reading.owners(viewpoint),
        types=browsing.TYPES,
    )


def _one_of(request: Request, name: str, choices: tuple[str, ...]) -> str | None:
    value = request.query_params.get(name)
    return value if value in choices else None


async def search(request: Request) -> Response:
    """The words may be a memory's, and a browser's history outlasts an erasure. So the address gets a token."""
    form, searches = await form_of(request), site_of(request).searches
    query = form.get("text", "").strip()
    view = {"state": form.get("state")}
    if query:
        token = secrets.token_urlsafe(6)
        searches[token] = query
        view = {"search": token}
    if len(searches) > _MOST_SEARCHES:
        del searches[next(iter(searches))]
    address = Address.of(request).link("/memory", type=form.get("type"), layer=form.get("layer"), **view)
    return RedirectResponse(address, 303)


def record(request: Request) -> Response:
    address, changes = Address.of(request), number_in(request, "changes", _CHANGES)
    try:
        with address.audited("show"):
            memory = address.memory(changes)
    except NoSuchMemoryError:
        return address.render("memory_missing.html")
    return address.render(
        "memory_record.html",
        memory=memory,
        seen=version_of(memory.record),
        differences=_differences(memory.details["history"]),
        changes=changes,
        read_only=address.read_only,
    )


def _differences(history: list[Result]) -> dict[int, list[str]]:
    """By a change's id, the lines in which its text differs from the one before."""
    texts = [change for change in history if "text" in change]
    return {
        change["id"]: diff_lines(earlier["text"].splitlines(), change["text"].splitlines(), context=2)
        for change, earlier in pairwise(texts)
    }


def no_such_project(request: Request, error: Exception) -> Response:
    assert isinstance(error, NoSuchProjectError)
    return Address.of(request).render("memory_no_project.html", problem=error.problem)


routes = [
    Route("/memory", memories),
    Route("/memory/search", search, methods=["POST"]),
    Route("/memory/{id:int}", record),
    *memory_changes.routes,
]
