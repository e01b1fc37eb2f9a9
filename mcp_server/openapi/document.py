"""Reading an OpenAPI document from a file or a URL, and refusing one that cannot be served."""

import re
from pathlib import Path
from typing import Any

import httpx2

from mcp_server.config.openapi import Api, is_url
from mcp_server.messages import Json
from mcp_server.openapi.client import MOST_BYTES, MOST_MIB, ApiClient, TooLargeError, origin_of
from mcp_server.openapi.syntax import parse
from mcp_server.wording import some_of
from slots.common.textfile import decode

MOST_NAMED = 10
_MOST_VALUES, _MOST_DEPTH = 2_000_000, 150
_SMALLER = "Cut it down to the paths that you need, or take a version whose `$ref`s are not expanded"
_VERSION = re.compile(r"3\.[012](\.|$)")
_HOLD_NAMES = ("properties", "patternProperties", "$defs", "definitions", "schemas", "parameters", "requestBodies")
"""The keys in these are the author's own, so one such as `example` is no keyword."""
_HOLDS_DATA = re.compile(r"example|value|x-.*")


class DocumentError(Exception):
    """Why a document cannot be served, and the fix. It follows the words "The OpenAPI document"."""


async def read_document(api: Api, warnings: list[str]) -> Json:
    """An OpenAPI 3 document that refers to nothing outside itself. Raises DocumentError."""
    try:
        raw = await _fetch(api) if is_url(api.document) else _read_file(Path(api.document))
    except TooLargeError:
        raise DocumentError(f"is larger than {MOST_MIB} MiB. {_SMALLER}") from None
    document, repeated = _parsed(raw)
    _check_version(document)
    _check_values(document)
    if repeated:
        keys = some_of(list(dict.fromkeys(repeated)), MOST_NAMED)
        warnings.append(f"its document gives these keys twice, and only the last of each counts: {keys}")
    return dict(document)


def _read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            raw = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise DocumentError(f"cannot be read: {error.strerror}. Check `openapi` in its entry") from None
    except ValueError:
        raise DocumentError("has a character in its path that this system's locale does not allow. Rename it") from None
    if len(raw) > MOST_BYTES:
        raise TooLargeError
    return raw


async def _fetch(api: Api) -> bytes:
    """The API's credentials go along only to the API's own origin."""
    try:
        url = httpx2.URL(api.document)
        is_at_api = origin_of(url) == origin_of(httpx2.URL(api.url))
        client = ApiClient(api.url, api.headers) if is_at_api else ApiClient(api.document, {})
        async with client:
            response = await client.exchange(client.build_request("GET", url.copy_with(query=None), params=url.params))
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise DocumentError(f"cannot be fetched: {str(error) or repr(error)}. Check `openapi` in its entry") from None
    if response.next_request:
        target = public_address(str(response.next_request.url))
        raise DocumentError(f"redirects to {target}. If you trust that address, give it as `openapi`")
    if not response.is_success:
        status = f"HTTP {response.status_code} {response.reason_phrase}"
        fix = "Check `openapi` in its entry. `headers` are sent only to the origin of `url`"
        raise DocumentError(f"cannot be fetched: {status}. {fix}")
    return response.content


def public_address(address: str) -> str:
    """A URL without the parts that may hold a credential. A path stays as it is."""
    if not is_url(address):
        return address
    return re.sub(r"(?<=://)[^/]*@|[?#].*", "", address)


def _parsed(raw: bytes) -> tuple[Any, list[str]]:
    try:
        text = decode(raw).text
    except ValueError:
        raise DocumentError("is not text. Save it as JSON or YAML, in UTF-8") from None
    if text.lstrip().startswith("<"):
        raise DocumentError("is a web page or XML. Give the JSON or YAML file itself, often named openapi.json")
    try:
        return parse(text)
    except ValueError as error:
        raise DocumentError(f"{error}. Correct it there") from None
    except RecursionError:
        raise DocumentError(f"is nested more than {_MOST_DEPTH} levels deep. {_SMALLER}") from None


def _check_version(document: Any) -> None:
    if isinstance(document, dict) and "swagger" in document:
        raise DocumentError("is Swagger 2, and Ariel reads OpenAPI 3. Convert it, for instance with swagger2openapi")
    if not isinstance(document, dict) or "openapi" not in document:
        raise DocumentError("has no `openapi` field at its top. Give a document of OpenAPI 3")
    version = document["openapi"]
    if not isinstance(version, str | float) or not _VERSION.match(str(version)):
        raise DocumentError("names a version that Ariel does not read. Its `openapi` field must be 3.0 to 3.2")


def _check_values(document: Json) -> None:
    """YAML's aliases count as often as they are used, since a few lines of them can stand for billions of values."""
    count = 0

    def check(value: Any, place: tuple[str, ...], is_data: bool) -> None:
        nonlocal count
        count += 1
        if count > _MOST_VALUES:
            raise DocumentError(f"holds more than {_MOST_VALUES:,} values. {_SMALLER}")
        if len(place) > _MOST_DEPTH:
            raise DocumentError(f"is nested more than {_MOST_DEPTH} levels deep. {_SMALLER}")
        if isinstance(value, list):
            for index, item in enumerate(value):
                check(item, (*place, str(index)), is_data)
        elif isinstance(value, dict):
            _check_references(value, place, is_data)
            has_keywords = not place or place[-1] not in _HOLD_NAMES
            for key, item in value.items():
                check(item, (*place, key), is_data or (has_keywords and bool(_HOLDS_DATA.fullmatch(key))))

    check(document, (), False)


def _check_references(value: Json, place: tuple[str, ...], is_data: bool) -> None:
    """In an example or an extension, an outside reference is removed, so that nothing can follow it."""
    for key in ("$ref", "$dynamicRef"):
        target = value.get(key)
        if not isinstance(target, str) or target.startswith("#"):
            continue
        if not is_data:
            found = f"has a `{key}` to {public_address(target)[:120]} at {place_text(place)}"
            raise DocumentError(f"{found}, and Ariel reads no other file. Bundle it into one, as `redocly bundle` does")
        del value[key]


def place_text(place: tuple[str, ...]) -> str:
    return " > ".join(place)[-200:] or "its top"
