"""Turning a template into a response, and a POST into a redirect with its outcome."""

import json
import secrets
from functools import cache, partial
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from starlette.datastructures import URL
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from mcp_server import __version__
from mcp_server.web.site import Outcome, Tone, site_of
from mcp_server.wording import counted, duration, local_time, mebibytes, short_path, visible, visible_json
from slots.options import MIB


def render(request: Request, template: str, /, *, status: int = 200, **values: Any) -> Response:
    """A template gets `values`, and `url(path, **query)` for its links."""
    site = site_of(request)
    path = request.scope["path"]
    outcome = site.outcomes.pop(request.query_params.get("outcome", ""), None)
    screen = path.removeprefix(f"{site.root}/").partition("/")[0]
    return page(template, status, url=partial(url, request), screen=screen, outcome=outcome, **values)


def page(template: str, status: int, /, **values: Any) -> Response:
    text = templates().get_template(template).render(values)
    return HTMLResponse(text.encode(errors="backslashreplace"), status)


def url(request: Request, path: str, /, **query: object) -> str:
    """The address of a view, such as `url(request, "/calls", server="git")`. Empty values are left out."""
    given = {name: value for name, value in query.items() if value is not None and value is not False and value != ""}
    address = site_of(request).root + quote(path, errors="replace")
    if not given:
        return address
    return f"{address}?{urlencode(given, doseq=True, errors='replace')}"


def redirect(request: Request, address: str, outcome: str, tone: Tone = "good", output: str = "") -> Response:
    """End a POST. The page at `address`, which `url` gives, shows the outcome once, in the tab that posted."""
    token = secrets.token_urlsafe(6)
    site_of(request).outcomes[token] = Outcome(outcome, tone, output)
    return RedirectResponse(URL(address).include_query_params(outcome=token), 303)


async def form_of(request: Request, largest_field: int = MIB) -> dict[str, str]:
    """A form's fields. A browser sends each line break as CR LF, which is undone here."""
    async with request.form(max_files=0, max_part_size=largest_field) as form:
        return {name: str(value).replace("\r\n", "\n") for name, value in form.items()}


@cache
def templates() -> Environment:
    """Every value is escaped, and its control codes are spelled out, unless it goes through `verbatim`."""
    environment = Environment(
        loader=PackageLoader("mcp_server.web"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals["version"] = __version__
    environment.filters |= {"counted": counted, "json": _json, "number": "{:,}".format, "prose": _prose}
    environment.filters |= {"duration": duration, "mebibytes": mebibytes, "short_path": short_path}
    environment.filters["local_time"] = local_time
    environment.filters["verbatim"] = escape  # for a field whose value is sent back
    return environment


def _as_text(value: object) -> object:
    if isinstance(value, Markup):
        return value
    return visible(str(value))


def _json(value: object) -> str:
    return visible_json(json.dumps(value, indent=2, ensure_ascii=False, default=str))


def _prose(text: str) -> Markup:
    """One of Ariel's own messages, with what it has in backticks set as code."""
    parts = visible(text).split("`")
    if len(parts) % 2 == 0:
        return escape(visible(text))
    forms = (Markup("{}"), Markup("<code>{}</code>"))
    return Markup().join(forms[place % 2].format(part) for place, part in enumerate(parts))
