"""The Memory screen's changes: edit, move, forget, restore and erase. Each form names the version that it showed."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mcp_server.errors import ConfigError
from mcp_server.reports.memory import changing
from mcp_server.reports.memory.project_choice import NoSuchProjectError
from mcp_server.reports.memory.reading import Memory
from mcp_server.reports.memory.viewpoint import text_version_of, version_of
from mcp_server.web.memory_address import Address
from mcp_server.web.paging import number_in
from mcp_server.web.rendering import form_of, redirect
from mcp_server.web.site import Tone, site_of
from slots.errors import ToolError
from slots.memory.browsing import NoSuchMemoryError

Form = dict[str, str]
_LARGEST_FIELD = 256 * 1024 * 1024
"""Far above a text's limit, so that the store refuses a long one and the form comes back with it."""
_GONE = "That memory is no longer here: it was erased or moved meanwhile. Nothing was changed."
_READ_ONLY = "This page is in read-only mode, so no memory can be changed here."
_KEPT = "Your text is below."


def editor(request: Request) -> Response:
    """With `from`, it starts from the text that a change of that id wrote, which is among the latest `changes`."""
    address, change_id = Address.of(request), number_in(request, "from", 0)
    if address.read_only:
        return _to_record(address, _READ_ONLY, "warn")
    try:
        with address.audited("show"):
            memory = address.memory(number_in(request, "changes", 0))
    except NoSuchMemoryError:
        return address.render("memory_missing.html")
    earlier = {change["id"]: change["text"] for change in memory.details["history"] if "text" in change}
    problem = ""
    if change_id and change_id not in earlier:
        problem = "That version is no longer in the history, so this is the current text."
    text = earlier.get(change_id, memory.record.body)
    return _editor(address, memory, text, text_version_of(memory.record), problem)


def _edit(address: Address, form: Form) -> Response:
    """Whatever refuses the text, the form comes back with it."""
    text, seen = form.get("text", ""), form.get("seen", "")
    memory = None
    try:
        with address.audited("edit"):
            memory = address.memory()
            outcome = changing.edit(address.for_changing(memory), memory.record, text, seen)
    except NoSuchMemoryError:
        return _editor(address, None, text, seen, f"{_GONE} {_KEPT}")
    except (ToolError, ConfigError) as error:
        return _editor(address, memory, text, seen, f"{error} {_KEPT}")
    return _to_record(address, outcome.sentence)


def _editor(address: Address, memory: Memory | None, text: str, seen: str, problem: str) -> Response:
    """If the stored text is no longer the one that was `seen`, it is shown, and the next save replaces it."""
    is_overtaken = False
    if memory:
        now = text_version_of(memory.record)
        is_overtaken, seen = now != seen, now
    values = {"memory": memory, "text": text, "seen": seen, "problem": problem, "is_overtaken": is_overtaken}
    return address.render("memory_edit.html", id=address.request.path_params["id"], **values)


def _forget(address: Address, form: Form) -> Response:
    with address.audited("forget"):
        [outcome] = changing.forget(address.for_changing(address.memory()), [address.name], form.get("seen", ""))
    return _to_record(address, outcome.sentence)


def _undo(address: Address, form: Form) -> Response:
    with address.audited("undo"):
        [outcome] = changing.undo(address.for_changing(address.memory()), [address.name], form.get("seen", ""))
    return _to_record(address, outcome.sentence)


def _move(address: Address, form: Form) -> Response:
    with address.audited("move"):
        viewpoint = address.for_changing(address.memory())
        outcome = changing.move(viewpoint, [address.name], form.get("to", ""), form.get("seen", ""))
    if outcome.result["project"]:
        address = replace(address, project=outcome.result["project"] * (not address.all_projects))
    return _to_record(address, outcome.sentence)


def confirm_erasure(request: Request) -> Response:
    address = Address.of(request)
    if address.read_only:
        return _to_record(address, _READ_ONLY, "warn")
    try:
        with address.audited("show"):
            memory = address.memory()
    except NoSuchMemoryError:
        return address.render("memory_missing.html")
    return address.render("memory_erase.html", memory=memory, seen=version_of(memory.record))


def _erase(address: Address, form: Form) -> Response:
    with address.audited("forget"):
        [outcome] = changing.erase(address.for_changing(address.memory()), [address.name], form.get("seen", ""))
    site_of(address.request).searches.clear()  # one may hold the text
    tone: Tone = "good" if outcome.result["erased"] else "warn"
    view = address.view
    if view["search"]:
        view |= {"search": "", "page": ""}
    return redirect(address.request, address.link("/memory", **view), outcome.sentence, tone)


def _to_record(address: Address, sentence: str, tone: Tone = "good") -> Response:
    return redirect(address.request, address.link(f"/memory/{address.request.path_params['id']}"), sentence, tone)


def _posted(action: str, change: Callable[[Address, Form], Response]) -> Route:
    """The route of a change, which runs in a thread. A refusal shows above the record."""

    async def endpoint(request: Request) -> Response:
        address, form = Address.of(request), await form_of(request, _LARGEST_FIELD)
        try:
            return await asyncio.to_thread(change, address, form)
        except NoSuchMemoryError:
            return _to_record(address, _GONE, "bad")
        except NoSuchProjectError as error:
            return _to_record(address, error.problem, "bad")
        except ToolError as error:
            return _to_record(address, str(error), "bad")

    return Route(f"/memory/{{id:int}}/{action}", endpoint, methods=["POST"])


routes = [
    Route("/memory/{id:int}/edit", editor),
    Route("/memory/{id:int}/erase", confirm_erasure),
    _posted("edit", _edit),
    _posted("forget", _forget),
    _posted("undo", _undo),
    _posted("move", _move),
    _posted("erase", _erase),
]
