"""Where a person's login goes. One that was given for another target is not used."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from mcp_server.config.entry import Entry
from mcp_server.config.own_login import tokens_asked_by
from mcp_server.config.variables import personal_names

_ADDRESS_NAME = re.compile(r"(?:^|_)(?:HOST(?:NAME)?|DOMAIN|ENDPOINT|SERVER|ADDR(?:ESS)?|SITE|URL|URI)$", re.IGNORECASE)
_HOST_IN_URL = re.compile(r"[\w+.-]+://(?:[^/\s]*@)?([^/?#\s]*)")


def login_target(entry: Entry, url: str, args: Sequence[str], env: Mapping[str, str]) -> list[object]:
    """Given the expanded values. A secret in a URL or a variable is left out, so rotating it signs nobody out."""
    parts = urlsplit(url)
    if parts.query or "@" in parts.netloc:
        url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    hosts = filter(None, (_host_in(entry, name, value) for name, value in sorted(env.items())))
    return [url, entry.command, list(args), sorted(tokens_asked_by(entry)), *hosts]


def _host_in(entry: Entry, name: str, value: str) -> str | None:
    if name.upper().endswith("_PROXY"):
        return None
    written = entry.env.get(name, "")
    in_url = _HOST_IN_URL.match(value)
    host = in_url[1] if in_url else value
    if personal_names([written]):  # the value differs once the person has signed in
        as_written = _HOST_IN_URL.match(written)
        host = as_written[1] if as_written else written
    if in_url or _ADDRESS_NAME.search(name):
        return f"{name}={host}"
    return None
