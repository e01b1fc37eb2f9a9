"""How one server is reached, with its variables filled in, and the secrets that this brings."""

import hashlib
import io
import os
import re
from collections import ChainMap
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from mcp_server.config.entry import Entry, starts_gateway
from mcp_server.config.variables import EntryError, Variables
from mcp_server.messages import compact, safe_message
from slots.credentials import MASK
from slots.textfile import read_text

_SECRET_NAME = re.compile(r"key|token|secret|pass|pwd|auth|credential|cookie", re.IGNORECASE)
_SHORTEST_NAMED_SECRET, _SHORTEST_SECRET = 4, 8
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[\t\x20-\x7e]*", re.ASCII)

_HEADER_ARGUMENT = re.compile(r"""(?:^|["'=])([\w-]{1,64}): ?([^"'\n]+)""")
_FIELD = re.compile(r"""[?&]([\w.-]{1,64})=([^&#\s"']+)""")


@dataclass(frozen=True, repr=False)
class Launch:
    command: str
    args: tuple[str, ...]
    env: dict[str, str]
    cwd: str | None
    url: str
    headers: dict[str, str]
    secrets: tuple[str, ...]
    """Longest first, so that one that holds another is replaced whole."""

    def mask(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, MASK)
        return safe_message(text)

    def fingerprint(self, *more: object) -> str:
        """The same for the same server. Ariel's working directory counts only where a relative path may use it."""
        words = (self.command, *self.args)
        relative = any(not Path(word).is_absolute() and os.path.exists(word) for word in words)  # noqa: PTH110
        folder = self.cwd or (str(Path.cwd()) if relative else None)
        settings = [words, sorted(self.env.items()), folder, self.url, sorted(self.headers.items()), *more]
        return hashlib.sha256(compact(settings).encode(errors="replace")).hexdigest()[:32]

    def repeats(self, config: Path | None, data_dir: Path) -> bool:
        """Whether it is this gateway again: Ariel on the same config, or on no other config or data folder."""
        if not starts_gateway(self.command, self.args):
            return False
        if named := self._setting("config"):
            return config is not None and named == config.resolve()
        return self._setting("data_dir") in (None, data_dir.resolve())

    def _setting(self, name: str) -> Path | None:
        flag, value = "--" + name.replace("_", "-"), self.env.get(f"ARIEL_{name.upper()}")
        words = self.args if "serve" in self.args else " ".join([self.command, *self.args]).split()
        for previous, word in zip(("", *words), words, strict=False):
            if previous == flag or word.startswith(f"{flag}="):
                value = word.removeprefix(f"{flag}=").strip("\"'")
        return Path(self.cwd or "", _at_home(value)).resolve() if value else None


def launch_of(entry: Entry, folder: Path) -> Launch:
    """Relative paths start at `folder`, the config file's. Raises EntryError."""
    env: dict[str, str] = {}
    variables = Variables(ChainMap(os.environ, env), folder)
    if entry.env_file:
        env |= _read_env_file(folder / _at_home(variables.expand(entry.env_file)))
    env |= {name: os.environ[name] for name in entry.pass_env if name in os.environ}
    env |= {name: variables.expand(value) for name, value in entry.env.items()}
    args = tuple(map(variables.expand, entry.args))
    headers = {name: variables.expand(value).strip() for name, value in entry.headers.items()}
    for name, value in headers.items():
        if not _HEADER.fullmatch(f"{name}:{value}"):
            raise EntryError(f"the header {name!r} holds a character that HTTP does not allow. Use plain ASCII")
    url = variables.expand(entry.url).strip()
    command = _at_home(variables.expand(entry.command).strip())
    cwd = str(folder / _at_home(variables.expand(entry.cwd))) if entry.cwd else None
    named = [*env.items(), *headers.items(), *_url_fields(url), *_named_values((command, *args))]
    return Launch(command, args, env, cwd, url, headers, _secrets([*named, *(("", used) for used in variables.used)]))


def _at_home(path: str) -> str:
    return os.path.expanduser(path)  # noqa: PTH111  (Path would turn `./server` into `server`)


def _read_env_file(path: Path) -> dict[str, str]:
    from dotenv import dotenv_values

    try:
        values = dotenv_values(stream=io.StringIO(read_text(path)))
    except (OSError, ValueError):
        raise EntryError(f"its env file {path} cannot be read. Check the path") from None
    return {name: value for name, value in values.items() if value is not None}


def _url_fields(url: str) -> list[tuple[str, str]]:
    try:
        parts = urlsplit(url)
        if url and (parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0):
            raise ValueError(url)
    except ValueError:
        raise EntryError("its `url` is not of the form http(s)://host[:port]/path") from None
    return [("password", parts.password or ""), *parse_qsl(parts.query)]


def _named_values(line: tuple[str, ...]) -> Iterable[tuple[str, str]]:
    """What a command line gives under a secret's name: as a flag, in a header or a URL, or in a line within it."""
    yield from _flag_values(line)
    for word in line:
        yield from (pair for pair in _FIELD.findall(word) if _SECRET_NAME.search(pair[0]))
        yield from (pair for pair in _HEADER_ARGUMENT.findall(word) if _SECRET_NAME.search(pair[0]))
        if " " in word:
            yield from _flag_values(tuple(part.strip("\"';") for part in word.split()))


def _flag_values(args: tuple[str, ...]) -> Iterable[tuple[str, str]]:
    for previous, word in zip(("", *args), args, strict=False):
        flag, _, value = word.partition("=") if "=" in word else (previous, "", word)
        if (flag.startswith("-") or "=" in word) and _SECRET_NAME.search(flag) and not value.startswith("-"):
            yield flag, value


def _secrets(named: Iterable[tuple[str, str]]) -> tuple[str, ...]:
    """Any long value may be a secret, but for a path that exists: errors are of little use without those."""
    found = set()
    for name, value in named:
        shortest = _SHORTEST_NAMED_SECRET if _SECRET_NAME.search(name) else _SHORTEST_SECRET
        if not os.path.exists(value):  # noqa: PTH110  (Path raises on a value that is too long for a path)
            parts = (value, re.sub(r"^(?i:bearer|basic|token) +", "", value), *value.splitlines())
            found |= {part for part in parts if len(part) >= shortest}
    return tuple(sorted(found, key=lambda secret: (-len(secret), secret)))
