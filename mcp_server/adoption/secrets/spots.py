"""Where an entry spells out a secret."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from mcp_server.clients.draft import listed
from mcp_server.config.secrets import evident_secrets, holds_secret, is_secret_name, may_be_ordinary
from mcp_server.messages import Json, object_in
from mcp_server.wrap.line import IN_ARGUMENT
from slots.common import credentials

_BRACED = r"(?<!\$)\$\{[^{}]*?(?::-([^{}]*))?\}"
_REFERENCES = {
    "none": re.compile(r"(?!)()"),
    "${NAME}": re.compile(_BRACED),
    "$NAME": re.compile(rf"{_BRACED}|\$\w+"),
    "{env:NAME}": re.compile(r"\{(?:env|file):[^{}]+\}()"),
}
"""By a dialect's `variables`. The group is a reference's default."""
_FLAG = re.compile(r"--[A-Za-z][A-Za-z_.-]{0,40}|-[A-Za-z]")
_LEAD = re.compile(r"(?:(--?[A-Za-z][A-Za-z_.-]{0,40})=|([A-Z][A-Z_]{1,40})=|([A-Z][A-Za-z-]{1,40}): ?)(?=[^=/\s])")
"""A flag, a variable or a header, before its value."""
_PINNED_VERSION = re.compile(r"@sha256:[0-9a-f]{64}|[@#][0-9a-f]{40}\b")
_PATH = re.compile(r"(?:~|\.{0,2}|[A-Za-z]:)[/\\][^\n=?]*")
_NAMES_A_PASSWORD = re.compile(r"(pass(word|wd|phrase)?|pwd|secret|token|key)$", re.IGNORECASE)
_NAMES_NO_SECRET = re.compile(
    r"(?:^|[\W_])(ids?|ur[li]|host|domain|endpoint|user|(user)?name|e?mail|mode|method|type|provider|region|scopes?"
    r"|path|file|dir|project|ref|tenant|workspace|org|sha|version|flow|audience|issuer|realm|algorithm|prefix|env"
    r"|(project|space|partition|sort|primary|foreign|row|cache|issue|routing|object|public)[\W_]key)$",
    re.IGNORECASE,
)
"""A stored value is masked in results, so an id or an address must not move for its name or its random look."""
_SECRET_WORD = re.compile(
    r"(api|access|secret|private|license)?keys?|.*(token|secret|password|passwd|passphrase)s?|pass|pwd?|pats?"
    r"|auth|authorization|credentials?|creds?|cookies?|bearer|jwt|assertion|signature|sig"
)
"""A whole word of a name: `KEYSPACE`, `AUTHOR` and `TOKENIZER` name none."""
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_IDENTIFIER = re.compile(r"[a-z]{1,15}([_-][a-z]{1,15})*|[A-Z]{1,15}(_[A-Z]{1,15})*")
_PLACEHOLDER = re.compile(r"(?i)(bearer )?(<[^<>]*>|your[\W_][a-z_ -]*|[a-z_ -]*[\W_]here|change_?me|x{3,}|\.{3})")
_PASSWORD_IS_THE_USER = re.compile(r"://([^\s:/@]+):\1@")
_CLIENTS_OWN_KEYS = ("command", "oauth", "headers_command")


@dataclass(frozen=True)
class Spot:
    """A variable, an argument, a header or a URL that holds a secret. It moves as a whole."""

    part: str
    """The entry's key."""
    key: Any
    """Its name or position there."""
    label: str
    value: Any = field(repr=False)
    lead: str = ""
    """The start of an argument, such as `--token=`, which stays."""


def spots_in(entry: Json, references: str = "${NAME}") -> list[Spot]:
    """`entry` has Ariel's keys. `references` says how its texts refer to variables."""
    return [spot for spot in _candidates(entry) if _is_secret(spot, references)] + [
        Spot(key, None, key, None) for key in _CLIENTS_OWN_KEYS if holds_secret({key: _unpinned(entry.get(key))})
    ]


def has_reference(text: str, references: str) -> bool:
    return _REFERENCES[references].search(text) is not None


def _candidates(entry: Json) -> Iterator[Spot]:
    for part in ("env", "headers"):
        for name, value in object_in(entry, part).items():
            yield Spot(part, name, str(name), value)
    if entry.get("url"):
        yield Spot("url", None, "url", entry["url"])
    for position, (previous, word) in enumerate(pairwise(["", *listed(entry, "args")])):
        flag = str(previous) if _FLAG.fullmatch(str(previous)) and not str(word).startswith("--") else ""
        lead = _LEAD.match(word) if isinstance(word, str) else None
        if lead and (not is_secret_name(flag) or is_secret_name(lead[0])):
            yield Spot("args", position, lead[lead.lastindex or 0], word[lead.end() :], lead[0])
        elif flag or not _FLAG.fullmatch(str(word)):
            yield Spot("args", position, flag or f"argument {position + 1}", word)


def _is_secret(spot: Spot, references: str) -> bool:
    if isinstance(spot.value, bool) or not isinstance(spot.value, str | int):
        return False
    text = _unpinned(IN_ARGUMENT.sub("", _REFERENCES[references].sub(r"\1", str(spot.value))))
    is_password = _NAMES_A_PASSWORD.search(spot.label) is not None
    if _PATH.fullmatch(text) and (not is_password or os.path.lexists(text) or re.search(r"[.~\\]", text)):
        return False
    if _PLACEHOLDER.fullmatch(text) or (not is_password and (may_be_ordinary(text) or _IDENTIFIER.fullmatch(text))):
        return False
    text = _PASSWORD_IS_THE_USER.sub("://", text)
    if _NAMES_NO_SECRET.search(spot.label) and not re.search(r"[:=]", text):
        return bool(credentials.mask(text)[1])
    has_secret_word = any(_SECRET_WORD.fullmatch(word.lower()) for word in _WORD.findall(spot.label))
    names_one = has_secret_word and not _NAMES_NO_SECRET.search(spot.label) and (is_password or "://" not in text)
    is_named_so = names_one and holds_secret({"env": {"secret": text.lstrip("/")}})
    return is_named_so or holds_secret({"args": [text]}) or bool(evident_secrets([("", _without_refs(text))]))


def _without_refs(text: str) -> str:
    """A server may fill in `${NAME}` itself, where its client does not."""
    return _REFERENCES["${NAME}"].sub(r"\1", text)


def _unpinned(value: Any) -> Any:
    """An image's digest and a commit's id look random, and are public."""
    return _PINNED_VERSION.sub("", value) if isinstance(value, str) else value
