"""What looks like a secret in a server's entry. Masking, and the choice of a safe file for an entry, both go by this.

A false hit costs little here, so it casts wider than `slots.common.credentials`, which must leave prose whole.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from mcp_server.audit_log.secret_spans import parts_of, readings, secret_spans, without_scheme
from mcp_server.messages import Json, compact, object_in
from slots.common import credentials

NamedValue = tuple[str, str]
"""A value, after the name of its variable, header, flag or field. The name may be empty."""

_SECRET_PART = re.compile(r"key|token|secret|pass|pwd|auth|credential|cookie|bearer|jwt|assertion|signature")
_SECRET_WORDS = {"pat", "pats", "pw", "sig", "sign", "signed", "signing", "cred", "creds"}
"""These count only as whole words: `--path` names no secret."""
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SHORTEST_SECRET = 4
LONG_ENOUGH = 8
_WORD_OR_NUMBER = re.compile(r"[A-Za-z_-]+|[\d.]+")
_RANDOM = re.compile(r"(?=[\w-]{0,64}\d)(?=[\w-]{0,64}[A-Za-z])[A-Za-z0-9_]{24}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-")
_RUN = re.compile(r"[\w-]+")
_FILE_PATH = re.compile(r"""(?<![^\s"'=,])(?:~|\.{0,2}|[A-Za-z]:)[/\\][^\s"']*""")
_REFERENCE = re.compile(r"(?<!\$)\$\{(?:[^{}]|\{[^{}]*\})*?(?::-([^{}]*))?\}")

_ASSIGNMENT = re.compile(r"""(?<![\w.-])([\w.-]{1,64})=(?=["']?([^&\s"']+))""")
_HEADER_OR_MEMBER = re.compile(r"""(?<![\w./@-])([\w.-]{1,64})["']?: ?(?!//)(?=["']?([^"'\n]+))""")
_URL_PASSWORD = re.compile(r"://[^\s:/@]*:([^\s/]+)@")
_URL_PATH = re.compile(r"://[^\s/]*(/[^\s?#\"']*)")
_RANDOM_SEGMENT = re.compile(
    r"(?=[A-Za-z]*\d+[A-Za-z]+\d)[A-Za-z0-9]{12}|^(?=.*\d)(?=.*[a-z])(?=.*[A-Z]).{16}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-"
)


def is_secret_name(name: str) -> bool:
    if _SECRET_PART.search(name.lower()):
        return True
    return not _SECRET_WORDS.isdisjoint(words_of(name))


def words_of(name: str) -> list[str]:
    """In lower case, from `SNAKE_CASE`, `camelCase` or `--a-flag`."""
    return [word.lower() for word in _WORD.findall(name)]


def secrets_among(values: Iterable[NamedValue]) -> Iterator[str]:
    """The values, or the parts of them, that are secrets by their name or by their shape."""
    for name, given in values:
        value = without_scheme(given)
        if len(value) < _SHORTEST_SECRET or value.lower() in ("true", "false"):
            continue
        if is_secret_name(name) or credentials.mask(value)[1]:
            yield value
        else:
            yield from filter(_RANDOM.search, _RUN.findall(_FILE_PATH.sub("", value)))


def evident_secrets(values: list[NamedValue]) -> set[str]:
    """The same, also by the lines of a value, and with each part that a server may quote alone."""
    lines = [(name, line) for name, value in values for line in value.splitlines() if line != value]
    found = set(secrets_among([*values, *lines]))
    for name, value in values:
        if is_secret_name(name):
            found |= parts_of(value)
        found.update(_secrets_within(value))
    return found


def _secrets_within(value: str) -> Iterator[str]:
    """A value may be JSON, a header's line, a connection string or a URL."""
    for start, end in secret_spans(value, also_unclear=False):
        for secret in readings(value[start:end]):
            is_a_name_too = secret.isalpha() and value.count(secret) > 1  # postgres://postgres:postgres@db
            if len(secret) >= _SHORTEST_SECRET and not is_a_name_too:
                yield from (without_scheme(secret) or secret, *parts_of(secret))
    for path in _URL_PATH.findall(value):
        for segment in filter(_RANDOM_SEGMENT.search, path.split("/")):
            yield from (segment, unquote(segment))


def distinct_secrets(evident: Iterable[str]) -> set[str]:
    """Those that no ordinary text has, in each spelling. `serve` and `wrap` both go by this."""
    return with_encodings(secret for secret in evident if not may_be_ordinary(secret))


def may_be_ordinary(secret: str) -> bool:
    """A short word or number, such as `none` after `--auth`, is left in a server's own text."""
    return len(secret) < LONG_ENOUGH and bool(_WORD_OR_NUMBER.fullmatch(secret))


def without_paths(values: Iterable[NamedValue], workdir: str) -> list[NamedValue]:
    """A path that exists is no secret: errors are of little use without those."""
    # Path raises on a value that is too long for a path.
    return [it for it in values if not (it[1] and os.path.exists(os.path.join(workdir, it[1])))]  # noqa: PTH110, PTH118


def with_encodings(secrets: Iterable[str]) -> set[str]:
    """Also as a server may quote them: from a URL, or in JSON that escapes slashes."""
    spellings = set()
    for secret in secrets:
        raw = secret.encode(errors="replace")
        spellings |= {secret, quote_plus(raw), quote(raw, safe=""), secret.replace("/", "\\/")}
    return spellings


def longest_first(secrets: Iterable[str]) -> tuple[str, ...]:
    """So that one that holds another is replaced whole."""
    return tuple(sorted(secrets, key=lambda secret: (-len(secret), secret)))


def masked(text: str, secrets: Iterable[str]) -> str:
    """`secrets` must be `longest_first`."""
    for secret in secrets:
        text = text.replace(secret, credentials.MASK)
    return text


def secrets_in(value: Any, secrets: Collection[str]) -> list[str]:
    """Those that a JSON value holds."""
    text = compact(value) if secrets else ""
    return [secret for secret in secrets if compact(secret)[1:-1] in text]


def values_in_line(line: Sequence[str]) -> Iterator[NamedValue]:
    """What a command line gives: after a flag, in a header, a URL or JSON, or in a shell's line within it."""
    yield from _flag_values(line)
    for word in line:
        yield from _ASSIGNMENT.findall(word)
        yield from _HEADER_OR_MEMBER.findall(word)
        yield from (("password", password) for password in _URL_PASSWORD.findall(word))
        if " " in word:
            yield from _flag_values([part.strip("\"';") for part in word.split()])


def _flag_values(words: Sequence[str]) -> Iterator[NamedValue]:
    for previous, word in pairwise(["", *words]):
        name, equals, value = word.partition("=")
        if equals:
            yield name, value
        if word.startswith("--"):
            continue
        follows_a_flag = previous.startswith("-") and "=" not in previous
        yield (previous if follows_a_flag else ""), word


def holds_secret(entry: Json) -> bool:
    """Whether an entry spells out a secret. A reference to a variable is none, and nor is the path of a file."""
    keys = ("command", "args", "url", "openapi", "headers_command")
    line = [_spelt_out(word) for key in keys for word in _words(entry, key)]
    values = list(values_in_line(line))
    for key in ("env", "headers"):
        values += [(name, _spelt_out(value)) for name, value in object_in(entry, key).items()]
    oauth = object_in(entry, "oauth")
    values += [("secret", _spelt_out(oauth.get(key, ""))) for key in ("client_secret", "private_key")]
    return any(secrets_among(pair for pair in values if not pair[1].startswith(("/", "~", "./"))))


def _words(entry: Json, key: str) -> list[Any]:
    value = entry.get(key) or []
    return value if isinstance(value, list) else [value]


def _spelt_out(value: Any) -> str:
    """The value without its references, but with their defaults."""
    return _REFERENCE.sub(r"\1", str(value))
