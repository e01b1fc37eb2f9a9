"""How one server is reached, with its variables filled in, and the secrets that this brings."""

import hashlib
import io
import os
import re
import sys
from base64 import b64encode
from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path, PureWindowsPath
from urllib.parse import parse_qsl, unquote_to_bytes, urlsplit

from mcp_server.audit_log.launch_digest import SANDBOX, Parts
from mcp_server.audit_log.secret_spans import without_scheme
from mcp_server.clients.session_variables import lasting_variables, session_variables
from mcp_server.config.entry import Entry, Grant, OAuthTable, ObjectEntry, starts_gateway
from mcp_server.config.environment import Environment
from mcp_server.config.inherited import LOGIN_VARIABLES, inherited_variables
from mcp_server.config.launch_parts import named_parts, process_parts
from mcp_server.config.login_target import login_target
from mcp_server.config.lookups import Lookups
from mcp_server.config.openapi import ARGUMENTS, Api, is_url
from mcp_server.config.own_login import OwnLogin, tokens_asked_by
from mcp_server.config.sandbox import rules_of
from mcp_server.config.secrets import (
    LONG_ENOUGH,
    NamedValue,
    distinct_secrets,
    evident_secrets,
    is_secret_name,
    longest_first,
    masked,
    may_be_ordinary,
    values_in_line,
    with_encodings,
    without_paths,
)
from mcp_server.config.server_object import ServerObject
from mcp_server.config.variables import EntryError, Variables
from mcp_server.config.watch import FileStamp
from mcp_server.confinement import confinement
from mcp_server.messages import Json, compact, map_texts, safe_message
from mcp_server.sandbox.rules import Rules

_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[\t\x20-\x7e]*", re.ASCII)
_HOME_ARGUMENT = re.compile(r"(--?[\w.-]+=)?(~(?:[/\\].*)?)", re.DOTALL)
_RUNS_ELSEWHERE = ("ssh", "wsl")
"""In their arguments, `~` is the home folder of another system."""
ANCESTORS = "MCP_GATEWAY_ANCESTORS"
"""Tells a child which config files the gateways above it serve, so that a wrapper script cannot start a loop."""
_NETWORK_VARIABLE = re.compile(r"proxy|cert|_ca_", re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class Launch:
    name: str
    """The entry's key in the config file."""
    owner: str | None
    """Whose login it uses. None unless that is a person's own, or the entry has a `url` and `share = "owner"`."""
    command: str
    args: tuple[str, ...]
    env: dict[str, str]
    """The entry's own variables. A child gets `inherited | env`."""
    inherited: dict[str, str]
    cwd: str | None
    """The entry's own working directory, or its project."""
    workdir: str
    """Where a child runs: `cwd`, or else the client's working directory."""
    folder: str
    """The identity of `workdir`, which differs once another folder has taken its path."""
    url: str
    headers: dict[str, str]
    headers_command: tuple[str, ...]
    oauth: OAuthTable | None
    grant: Grant | None
    transport: str | None
    protocol: str
    defaults: Json
    secrets: tuple[str, ...]
    """Longest first, so that one that holds another is replaced whole."""
    evident_secrets: tuple[str, ...]
    """Secrets by their name or shape, but no plain word. Only these are taken out of a tool's own error."""
    possible_secrets: tuple[str, ...]
    """With those that name a file. A server may create one, so keys and the catalog cache go by these."""
    server_object: ServerObject | None = None
    sandbox: Rules | None = None
    own_login: OwnLogin | None = None
    """None where the login is one that `ariel login` keeps in the data folder."""
    lacks_token: bool = False
    """It needs a personal token that has not been given, and so must not start."""
    target: str = ""
    """The digest of its address or program. A person's login does not follow the entry's name to another."""

    @property
    def sandbox_summary(self) -> str | None:
        return self.mask(self.sandbox.summary()) if self.sandbox else None

    def mask(self, text: str) -> str:
        return safe_message(masked(text, self.secrets))

    def mask_evident(self, text: str) -> str:
        return masked(text, self.evident_secrets)

    def without_personal_tokens(self, message: Json) -> Json:
        """A server may repeat one anywhere: in an error, a result or a tool's description."""
        if not self._personal_tokens:
            return message
        cleaned: Json = map_texts(message, lambda text: masked(text, self._personal_tokens))
        return cleaned

    @cached_property
    def _personal_tokens(self) -> tuple[str, ...]:
        tokens = list(self.own_login.values.values()) if self.own_login else []
        return longest_first(with_encodings(tokens) | {compact(token)[1:-1] for token in tokens})

    @cached_property
    def unrecorded_secrets(self) -> tuple[str, ...]:
        """What the record masks: all but a short word or number."""
        return tuple(secret for secret in self.secrets if not may_be_ordinary(secret))

    @cached_property
    def catalog_key(self) -> str:
        """The same for launches whose fresh instances list the same."""
        if not (self.command or self.headers_command):
            return self._digest(self.name)  # its catalog may depend on who signed in, which is kept by name
        variables = {name: value for name, value in self._lasting.items() if name not in LOGIN_VARIABLES}
        variables["PATH"] = _real_folders(variables.get("PATH", ""))
        name = self.name if self.url else None
        return self._digest(name, self.folder, sorted(variables.items()), repr(confinement(origin=False)))

    @cached_property
    def instance_key(self) -> str:
        """The same for launches that one process, or one connection, can serve."""
        variables = sorted(self._lasting.items())
        if self.command or self.headers_command:
            return self._digest(self.name, self.folder, variables, *(self.sandbox or ()))
        return self._digest(self.name, [pair for pair in variables if _NETWORK_VARIABLE.search(pair[0])])

    @cached_property
    def parts(self) -> Parts:
        """What may decide the target of a call."""
        sign_in = [self.owner, self.oauth and self.oauth.model_dump(mode="json"), self.grant]
        parts: Parts = (("the URL", self.url), ("the sign-in", compact(sign_in)))
        command = (self.command, *self.args) if self.command else self.headers_command
        if command:
            parts += process_parts(command, self.workdir, self.inherited, self.env)
        if self.sandbox:
            parts += ((SANDBOX, self.sandbox.identity),)
        return parts + named_parts("the header", self.headers) + named_parts("the default", self.defaults)

    @cached_property
    def _lasting(self) -> dict[str, str]:
        lasting = lasting_variables(self.inherited)
        return {name: value for name, value in lasting.items() if name not in ("TERM", ANCESTORS)}

    def _digest(self, *more: object) -> str:
        process = [self.command, self.args, sorted(self.env.items())]
        if self.sandbox:
            process.append(self.sandbox.identity)
        remote = [self.url, sorted(self.headers.items()), self.headers_command, self.transport]
        sign_in = [self.owner, self.oauth and self.oauth.model_dump(mode="json"), self.grant]
        if self.own_login:
            sign_in.append(self.own_login.id)
        return digest([process, remote, sign_in, self.protocol, self.possible_secrets, *more])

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
        return Environment(self.inherited, Path(self.workdir)).absolute(value).resolve() if value else None


def launch_of(
    entry: Entry,
    folder: Path,
    *,
    name: str = "",
    environment: Environment | None = None,
    owner: str | None = None,
    local: bool = True,
    lookups: Lookups | None = None,
    files: dict[Path, FileStamp] | None = None,
    secrets: Iterable[str] = (),
    own_login: OwnLogin | None = None,
) -> Launch:
    """Relative paths start at `folder`, the config file's. Raises EntryError, and whatever `lookups` does.

    `files` gets the stamp of each file that it reads. `secrets` are values that are known to be some.
    """
    environment = environment or Environment()
    outer, project = environment.variables, project_of(entry, folder, environment)
    env: dict[str, str] = {}
    personal = own_login.values if own_login else None
    workspace = project or environment.cwd
    variables = Variables(ChainMap(dict(outer), env), environment, folder, workspace, owner, lookups, files)

    def path_of(text: str) -> str:
        return environment.expand_home(variables.expand(text).strip())

    if entry.env_file:
        env |= _read_env_file(folder / path_of(entry.env_file), entry.env_file, variables)
    env |= lasting_variables({key: outer[key] for key in entry.pass_env if key in outer})
    blank_env, blank_headers = {}, {}
    if own_login and tokens_asked_by(entry):  # as it is for anyone, signed in or not
        blank_env = env | {key: variables.expand_with_personal(value, {}) for key, value in entry.env.items()}
        blank_headers = _headers(entry, variables, {})
    env |= {key: variables.expand_with_personal(value, personal) for key, value in entry.env.items()}
    command = path_of(entry.command)
    args = tuple(map(variables.expand, entry.args))
    if PureWindowsPath(command).stem not in _RUNS_ELSEWHERE:
        args = tuple(_with_home(word, environment) for word in args)
    headers, url = _headers(entry, variables, personal), variables.expand(entry.url).strip()
    headers_command = tuple(_with_home(variables.expand(word), environment) for word in entry.headers_command)
    oauth = entry.oauth and OAuthTable.model_validate(variables.expand_within(entry.oauth.model_dump()))
    defaults = variables.expand_within(entry.defaults)
    document = path_of(entry.openapi)
    sandbox = rules_of(entry, folder, workspace, environment.home, path_of)
    cwd = folder / path_of(entry.cwd) if entry.cwd else project
    workdir = str(cwd or environment.cwd)
    values = [*env.items(), *headers.items(), *_url_fields(url), *(("", used) for used in variables.used)]
    values += [("secret", secret) for secret in (*variables.secrets, *secrets, *(personal or {}).values())]
    if is_url(document):
        values += _url_fields(document, "openapi")
    if oauth:
        values += [("secret", oauth.client_secret), ("secret", oauth.private_key)]
    other_values = [*values_in_line((command, *args, url, *headers_command))]
    if is_url(document):
        other_values.append(("", document))
    other_values += [(key, value) for key, value in defaults.items() if isinstance(value, str) and is_secret_name(key)]
    evident = evident_secrets(without_paths([*values, *other_values], workdir))
    inherited = inherited_variables(outer, local=local)
    if local and entry.share in ("auto", "session"):
        own = session_variables(outer).items()
        inherited |= {key: value for key, value in own if key in entry.pass_env or not is_secret_name(key)}
    else:
        inherited = lasting_variables(inherited)
    is_signed_in = bool(own_login and own_login.id)
    has_login_by_owner = bool(url) and entry.share == "owner" and entry.login != "shared"
    launch = Launch(
        name=name,
        owner=owner if is_signed_in or has_login_by_owner else None,
        command=command,
        args=args,
        env=env,
        inherited=inherited,
        cwd=workdir if cwd else None,
        workdir=workdir,
        folder=_folder_identity(Path(workdir)),
        url=url,
        headers=headers,
        headers_command=headers_command,
        oauth=oauth,
        grant=entry.grant or (oauth.grant if oauth else None),
        transport=entry.transport,
        protocol=entry.protocol,
        defaults=defaults,
        secrets=longest_first(with_encodings(evident | _long_values(without_paths(values, workdir)))),
        evident_secrets=longest_first(distinct_secrets(evident)),
        possible_secrets=longest_first(evident_secrets([*values, *other_values]) | _long_values(values)),
        server_object=entry.server if isinstance(entry, ObjectEntry) else None,
        sandbox=sandbox,
        own_login=own_login,
        target=digest(login_target(entry, url, (command, *args), blank_env, blank_headers)),
        lacks_token=own_login is not None and not is_signed_in and bool(tokens_asked_by(entry)),
    )
    if not entry.openapi:
        return launch
    return _openapi_launch(launch, document, entry.path_slashes, folder)


def _openapi_launch(remote: Launch, document: str, path_slashes: bool, folder: Path) -> Launch:
    """The child that serves an API. It runs in the config's folder, so all projects have one catalog of it."""
    if not document or ("://" in document and not is_url(document)):
        raise EntryError("its `openapi` is neither a file's path nor an http(s) URL")
    if not is_url(document):
        document = str((folder / document).absolute())
    api = Api(document, remote.url, remote.headers, path_slashes)
    return replace(
        remote,
        owner=None,
        command=sys.executable,
        args=ARGUMENTS,
        env=remote.env | api.variables(),
        cwd=str(folder),
        workdir=str(folder),
        folder=_folder_identity(folder),
        url="",
        headers={},
        protocol="handshake",
    )


def digest(value: object) -> str:
    return hashlib.sha256(compact(value).encode(errors="replace")).hexdigest()[:32]


def _folder_identity(folder: Path) -> str:
    try:
        stat = folder.stat()
    except (OSError, ValueError):  # starting the server says so
        return str(folder)
    return f"{folder}\0{stat.st_dev}\0{stat.st_ino}"


@lru_cache(16)
def _real_folders(path: str) -> str:
    """A version manager such as fnm gives each terminal a link of its own to the same folder."""
    return os.pathsep.join(os.path.realpath(folder) for folder in path.split(os.pathsep) if folder)


def project_of(entry: Entry, folder: Path, environment: Environment) -> Path | None:
    return folder / environment.expand_home(entry.project) if entry.project else None


def _headers(entry: Entry, variables: Variables, personal: Mapping[str, str] | None) -> dict[str, str]:
    headers = {name: variables.expand_with_personal(value, personal).strip() for name, value in entry.headers.items()}
    for name, value in headers.items():
        if not _HEADER.fullmatch(f"{name}:{value}"):
            raise EntryError(f"the header {name!r} holds a character that HTTP does not allow. Use plain ASCII")
    return headers


def _with_home(word: str, environment: Environment) -> str:
    """`~/x` and `--flag=~/x`, as someone who is used to a shell means them."""
    found = _HOME_ARGUMENT.fullmatch(word)
    return (found[1] or "") + environment.expand_home(found[2]) if found else word


def _read_env_file(path: Path, written: str, variables: Variables) -> dict[str, str]:
    from dotenv import dotenv_values

    try:
        values = dotenv_values(stream=io.StringIO(variables.read(path)))
    except (OSError, ValueError):
        raise variables.error_about(written, f"its env file {path} cannot be read. Check the path") from None
    return {name: value for name, value in values.items() if value is not None}


def _url_fields(url: str, key: str = "url") -> list[tuple[str, str]]:
    try:
        parts = urlsplit(url)
        if url and (parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0):
            raise ValueError(url)
    except ValueError:
        raise EntryError(f"its `{key}` is not of the form http(s)://host[:port]/path") from None
    fields = [("password", parts.password or ""), *parse_qsl(parts.query)]
    if parts.username or parts.password:  # they are sent as Basic authentication, and the name may be the key
        login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}".encode(errors="replace"))
        fields.append(("authorization", b64encode(login).decode()))
    return fields


def _long_values(values: list[NamedValue]) -> set[str]:
    """Any long value of a variable, a header or a URL's query may be a secret too."""
    found = set()
    for _, value in values:
        found |= {value, without_scheme(value), *value.splitlines()}
    return {part for part in found if len(part) >= LONG_ENOUGH}
