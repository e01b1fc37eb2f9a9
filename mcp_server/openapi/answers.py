"""What the model is told of an API's answer."""

import json
import re
from typing import Any

import httpx2

from mcp_server.messages import compact
from mcp_server.upstream.transports.http_errors import without_markup

_ABOUT_THE_RESOURCE = ("location", "etag", "last-modified")
_ABOUT_THE_ERROR = ("location", "retry-after")
_STRING_OR_SPACE = re.compile(r'("(?:[^"\\]++|\\.)*+")|\s+')


class _Unparsed(httpx2.Response):
    """Parsed and written again, a long number would be rounded, and `NaN` would turn a success into an error."""

    def json(self, **options: Any) -> Any:
        raise ValueError


def for_provider(response: httpx2.Response) -> httpx2.Response:
    """A successful answer, in a form that the provider passes on once and unchanged. JSON loses only its spacing."""
    content, kind = response.content, response.headers.get("content-type", "")
    if not content:  # as to HEAD or DELETE
        told = {name: response.headers[name] for name in _ABOUT_THE_RESOURCE if name in response.headers}
        content, kind = compact({"status": response.status_code, **told}).encode(), "text/plain"
    elif "json" in kind.lower():
        content, kind = _without_spacing(response.text).encode(), "text/plain"
    return _Unparsed(httpx2.codes.OK, headers={"content-type": kind}, content=content, request=response.request)


def error_text(response: httpx2.Response) -> str:
    """With the whole body. The provider's own text cuts it, which could leave half a secret unmasked."""
    lines = [f"HTTP {response.status_code} {response.reason_phrase}"]
    if response.next_request:
        lines[0] += ". This redirect is not followed."
    lines += [f"{name.title()}: {response.headers[name]}" for name in _ABOUT_THE_ERROR if name in response.headers]
    body = response.text
    if "html" in response.headers.get("content-type", ""):
        body = " ".join(without_markup(body).split())
    return "\n".join([*lines, body]).strip()


def _without_spacing(text: str) -> str:
    try:
        json.loads(text)
    except (ValueError, RecursionError):  # such as one value on each line
        return text
    return _STRING_OR_SPACE.sub(r"\1", text)
