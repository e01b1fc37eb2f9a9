"""Where a person's login goes. One that was given for another target is not used."""

import re
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import urlsplit

from mcp_server.config.entry import Entry
from mcp_server.config.own_login import tokens_asked_by
from mcp_server.config.secrets import is_secret_name

_ADDRESS_NAME = re.compile(r"(?i)(?:host(?:name)?|domain|endpoint|server|addr(?:ess)?|site|instance|ur[li])s?$")
_HOST_IN_URL = re.compile(r"://(?:[^/\s]*@)?([^/?#\s]*)")


def login_target(entry: Entry, url: str, args: Sequence[str], env: Mapping[str, str]) -> list[object]:
    """Given the expanded values, without any person's. Secrets are left out, so rotating one signs nobody out."""
    names = sorted(tokens_asked_by(entry))
    parts = urlsplit(url)
    if names and (parts.query or "@" in parts.netloc):  # OAuth tokens are bound to the whole URL
        url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    values = [*_expanded_arguments(entry.args, args), *sorted(env.items())]
    places = filter(None, (_place_in(name, value) for name, value in values))
    return [url, entry.command, entry.args, names, *places]


def _expanded_arguments(written: Sequence[str], args: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each with its flag. The others count as they are written."""
    for before, as_written, word in zip(("", *written), written, args, strict=False):
        if word != as_written:
            flag, sign, value = word.partition("=")
            yield (flag, value) if sign and flag.startswith("-") else (before, word)


def _place_in(name: str, value: str) -> str | None:
    """Any value may name a host. Only secrets, proxies and the paths of one machine are known not to."""
    if name.upper().endswith("_PROXY"):
        return None
    if in_url := _HOST_IN_URL.search(value):
        return f"{name}={in_url[1]}"
    if not value or value.startswith("/") or _names_a_secret(name):
        return None
    return f"{name}={value}"


def _names_a_secret(name: str) -> bool:
    """`AUTH_HOST` does not."""
    return is_secret_name(name) and not _ADDRESS_NAME.search(name)
