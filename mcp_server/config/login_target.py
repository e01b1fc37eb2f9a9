"""Where a person's login goes. One that was given for another target is not used."""

import re
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import urlsplit

from mcp_server.config.entry import Entry
from mcp_server.config.own_login import tokens_asked_by

_ADDRESS_NAME = re.compile(r"(?i)(?:^|[_-])(?:host(?:name)?|domain|endpoint|server|addr(?:ess)?|site|ur[li])$")
_HOST_IN_URL = re.compile(r"://(?:[^/\s]*@)?([^/?#\s]*)")
_BARE_HOST = re.compile(r"(?:[\w.-]+@)?[a-z\d-]+(?:\.[a-z\d-]+)+(?::\d+)?")


def login_target(entry: Entry, url: str, args: Sequence[str], env: Mapping[str, str]) -> list[object]:
    """Given the expanded values, without any person's. Secrets are left out, so rotating one signs nobody out."""
    parts = urlsplit(url)
    if parts.query or "@" in parts.netloc:
        url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    hosts = [_host_in(flag, value) or _bare_host(value) for flag, value in _expanded_arguments(entry.args, args)]
    hosts += [_host_in(name, value) for name, value in sorted(env.items())]
    return [url, entry.command, entry.args, sorted(tokens_asked_by(entry)), *filter(None, hosts)]


def _expanded_arguments(written: Sequence[str], args: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each with its flag. The others count as they are written."""
    for before, as_written, word in zip(("", *written), written, args, strict=False):
        if word != as_written:
            flag, sign, value = word.partition("=")
            yield (flag, value) if sign and flag.startswith("-") else (before, word)


def _bare_host(value: str) -> str | None:
    return value if _BARE_HOST.fullmatch(value) else None


def _host_in(name: str, value: str) -> str | None:
    if name.upper().endswith("_PROXY"):
        return None
    if in_url := _HOST_IN_URL.search(value):
        return f"{name}={in_url[1]}"
    if _ADDRESS_NAME.search(name):
        return f"{name}={value}"
    return None
