"""Where a person's login goes. One that was given for another target is not used."""

import re
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import urlsplit

from mcp_server.config.entry import Entry
from mcp_server.config.own_login import tokens_asked_by

# Narrower than `is_secret_name`, which may err towards a secret. Here that would let a token follow `VALKEY_NODES`.
_SECRET = r"(?i:(?:api|(?<![a-z]))(?:key|pass|pat|pw)|token|secret|password|pwd|authorization|cookie|jwt)"
_SECRET_NAME = re.compile(rf"{_SECRET}\Z")
_SECRET_INSIDE = re.compile(rf"""({_SECRET}["']? ?[:=] ?["']?)(?:Bearer |Basic )?[^\s;&,"']*|(://)[^/\s]*@""")
_HOST_IN_URL = re.compile(r"://(?:[^/\s]*@)?([^/?#\s]*)")


def login_target(
    entry: Entry, url: str, line: Sequence[str], env: Mapping[str, str], headers: Mapping[str, str]
) -> list[object]:
    """Given the expanded values, without any person's. Secrets are left out, so rotating one signs nobody out.

    `line` is the command with its arguments.
    """
    names = sorted(tokens_asked_by(entry))
    parts = urlsplit(url)
    if names and (parts.query or "@" in parts.netloc):  # OAuth tokens are bound to the whole URL
        url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    variables = [(name, entry.env.get(name, ""), value) for name, value in sorted(env.items())]
    variables += [(name, entry.headers[name], value) for name, value in sorted(headers.items())]
    arguments = _expanded_arguments([entry.command, *entry.args], line)
    places = [_place_in(*value) for value in (*arguments, *variables)]
    return [url, entry.command, entry.args, names, *filter(None, places)]


def _expanded_arguments(written: Sequence[str], args: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Each after the flag that it is the value of, and as it is written. The others count as they are written."""
    for before, as_written, word in zip(("", *written), written, args, strict=False):
        if word != as_written:
            flag = before if before.startswith("-") and "=" not in before else ""
            yield flag, as_written, word


def _place_in(name: str, written: str, value: str) -> str | None:
    """Any value may name a host. Only secrets, proxies and the paths of one machine are known not to."""
    if name.upper().endswith("_PROXY") or value.startswith("/"):
        return None
    if _SECRET_NAME.search(name):
        kept = " ".join(_HOST_IN_URL.findall(value))
    elif "${secret:" in written and written.count("${") == written.count("${secret:"):
        kept = " ".join([written, *_HOST_IN_URL.findall(value)])
    else:
        kept = _SECRET_INSIDE.sub(r"\1\2", value)
    return f"{name}={kept}" if kept else None
