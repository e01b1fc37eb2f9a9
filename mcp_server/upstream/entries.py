"""Which entries of a config are served, under which tier, and with which launch."""

import hashlib
from collections.abc import Iterable, Set
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from mcp_server.config import Config
from mcp_server.config.entry import Entry, read_entry
from mcp_server.config.inherited import variables_for_privacy
from mcp_server.config.launch import ANCESTORS, Launch, digest, launch_of, project_of
from mcp_server.config.light import LightSettings
from mcp_server.config.lookups import BackgroundLookups, LookupPendingError, Lookups, NoLookups
from mcp_server.config.own_login import NOT_SIGNED_IN, OwnLogin, takes_own_logins, tokens_asked_by
from mcp_server.config.own_places import hiding_own_places
from mcp_server.config.secrets import secrets_in
from mcp_server.config.variables import SOURCES, EntryError, OwnersValueError
from mcp_server.config.watch import FileStamp, stamp_of
from mcp_server.errors import ConfigError, Notice
from mcp_server.gateway.caller import DEFAULT_OWNER
from mcp_server.messages import Json, compact
from mcp_server.upstream.catalog.naming import free_tier, safe_prefix, safe_tier
from mcp_server.upstream.relay.roots import gets_roots
from mcp_server.upstream.transports.transport import UpstreamError
from tiers import nearest

_Read = tuple[Entry, str | None]


class _Waiting(str):
    """Stands for a launch until the keychain or a command has given its values."""

    __slots__ = ()


class _Lacking(str):
    """Stands for the launch of an owner who lacks a file, secret or command's value of their own."""

    __slots__ = ()


class ServedEntry:
    """An entry under one config, with its launch for each owner. A reload keeps it unless one of those has changed."""

    def __init__(
        self,
        name: str,
        tier: str,
        entry: Entry,
        fault: str | None,
        config: Config,
        before: "ServedEntry | None",
        *,
        for_people: bool = False,
    ) -> None:
        """`fault` is what is wrong with its keys, and `before` is what it was until this reload.

        `for_people` says that the gateway's callers can sign in for themselves.
        """
        self.name, self.tier, self.entry, self.fault, self.config = name, tier, entry, fault, config
        self.settings = settings = config.settings
        self.prefix = safe_prefix(tier if entry.prefix is None else entry.prefix)
        self.pin = entry.pin or settings.pin
        self.record = settings.record if entry.record is None else entry.record
        self.timeout = entry.timeout or settings.call_timeout
        self.startup_timeout = entry.startup_timeout or settings.startup_timeout
        self.idle_timeout = settings.idle_timeout if entry.idle_timeout is None else entry.idle_timeout
        is_unset = entry.idle_timeout is None and not settings.idle_timeout
        self.expires = is_unset and entry.share == "auto" and settings.transport == "http"
        """Its instances end as idle sessions do, though the entry did not ask for that."""
        if self.expires:
            self.idle_timeout = settings.session_timeout
        text = entry.model_dump_json(exclude_defaults=True)
        self._can_change = bool(entry.env_file or entry.openapi) or any("${" + kind in text for kind in SOURCES)
        self.lookups = BackgroundLookups(settings.data_dir, config.environment, _folder(config))
        if before and before.entry == entry:  # a command is not run again because something else has changed
            self.lookups = before.lookups
        self._files: dict[Path, FileStamp] = {}
        self._last_seen: dict[Path, FileStamp] = {}
        self._lookups_state = self.lookups.state
        self.is_personal = entry.share != "all" and ("${owner" in text or bool(entry.url and entry.share == "owner"))
        """Its launch differs by owner, whoever has signed in."""
        self.has_own_logins = for_people and takes_own_logins(entry)
        self.token_names = tokens_asked_by(entry) if for_people else []
        self.runs_with_tokens = bool(self.token_names and (entry.command or entry.openapi))
        """It is a local program that gets personal tokens, so it cannot refuse one with a status."""
        self.logins: dict[str, OwnLogin] = before.logins if before else {}
        """By owner, as they were last read from the store."""
        has_asked = bool(before and before.entry.url == entry.url and before.asks_sign_in)
        self.asks_sign_in: bool = self.has_own_logins and (has_asked or bool(self.token_names))
        """The server is known to want a login of each person."""
        self.launches: dict[str | None, Launch | str] = {}
        """By owner, or under None for all. It is text for one that cannot be used: a whole sentence."""
        own = self._launch_or_problem(None)
        self.problem = own if isinstance(own, str) and not self.is_waiting(None) else None
        self.needs_an_owner = isinstance(own, _Lacking) and settings.user_id is None
        """Its `problem` is only the default owner's, whom no one has named. It may work for every other."""
        self.serves_keys_only = settings.transport == "http" and settings.auth and settings.user_id is None
        """No caller is the default owner, unless a key says so."""
        self.gets_roots = bool(entry.roots) if isinstance(own, str) else gets_roots(entry, own)
        if (
            before
            and before.usable_launch(None)
            and (before.entry.roots, before.entry.args) == (entry.roots, entry.args)
        ):
            self.gets_roots = before.gets_roots  # a folder that the server has made since must not restart it

    def launch(self, owner: str | None) -> Launch:
        """None stands for the gateway's own owner. Raises UpstreamError, with a whole sentence."""
        launch = self._launch_or_problem(owner)
        if isinstance(launch, str) and self._key(owner) is not None:
            launch = self.launches[owner] = self._resolve(owner)  # the owner's file may be there by now
        if isinstance(launch, str):
            raise UpstreamError(launch)
        return launch

    @property
    def waits_for_owners(self) -> bool:
        """It has no launch of its own, and needs none: each key's owner brings theirs."""
        return self.needs_an_owner and self.serves_keys_only

    def usable_launch(self, owner: str | None) -> Launch | None:
        launch = self._launch_or_problem(owner)
        return None if isinstance(launch, str) else launch

    def login_of(self, owner: str | None) -> OwnLogin | None:
        """The owner's own. It is used only while the launch has its `target`."""
        return self.logins.get(owner or "") if self.has_own_logins else None

    def set_login(self, owner: str, login: OwnLogin | None) -> None:
        self.launches.pop(owner, None)
        self.logins.pop(owner, None)
        if login:
            self.logins[owner] = login

    @cached_property
    def shown_launch(self) -> Launch | None:
        """The gateway's own owner's, for reports. It has stand-ins for what the keychain or a command would give."""
        if self.fault:
            return None
        lookups = NoLookups(self.settings.data_dir, self.config.environment, _folder(self.config))
        try:
            return launch_for(self.name, self.entry, self.config, None, lookups)
        except EntryError:
            return None

    def is_waiting(self, owner: str | None) -> bool:
        return isinstance(self._launch_or_problem(owner), _Waiting)

    @cached_property
    def plain_defaults(self) -> Json:
        """The defaults that are no secret and the same for every caller. The others are filled as the call is sent."""
        launch = self.usable_launch(None)
        if launch is None:
            return {}
        common = (name for name, value in self.entry.defaults.items() if "${owner" not in compact(value))
        return {name: launch.defaults[name] for name in common if not secrets_in(launch.defaults[name], launch.secrets)}

    def still_holds(self, tier: str, config: Config) -> bool:
        """For a reload that left its table as it was."""
        return self.tier == tier and self.settings is config.settings and not self.is_outdated()

    def starts_this_gateway(self) -> bool:
        launch = self.usable_launch(None)
        return bool(launch and launch.repeats(self.config.path, self.settings.data_dir))

    def is_outdated(self) -> bool:
        """Whether a file, a secret or a command now gives another launch. One stays until its successor is known."""
        self._lookups_state = self.lookups.state
        if not self._can_change:
            return False
        self._files = {}
        fresh = {owner: self._resolve(owner) for owner in self.launches}
        return any(not isinstance(new, _Waiting) and new != self.launches[owner] for owner, new in fresh.items())

    def has_news(self, *, of_files: bool = False) -> bool:
        """A cheap test before `is_outdated`. A file counts once two such tests agree, since it may be half written."""
        if of_files:
            earlier, self._last_seen = self._last_seen, {path: stamp_of(path) for path in self._files}
            if any(earlier.get(path, ()) == now != self._files[path] for path, now in self._last_seen.items()):
                return True
        return self._lookups_state != self.lookups.state

    def _key(self, owner: str | None) -> str | None:
        if self.login_of(owner):
            return owner
        return owner if self.is_personal and owner != own_owner(self.config) else None

    def _launch_or_problem(self, owner: str | None) -> Launch | str:
        owner = self._key(owner)
        if owner not in self.launches:
            self.launches[owner] = self._resolve(owner)
        return self.launches[owner]

    def _launch_of(self, owner: str | None) -> Launch:
        """With the owner's login, if that was given for this address or program."""
        launch_with = partial(launch_for, self.name, self.entry, self.config, owner, self.lookups, self._files)
        login = self.login_of(owner)
        if login:
            launch = launch_with(login)
            if launch.target == login.target:
                return launch
        # With `share = "owner"`, `ariel login --user-id` may have left a login in the data folder.
        uses_files = not self.has_own_logins or (self.entry.share == "owner" and not self.token_names)
        return launch_with(None if uses_files else NOT_SIGNED_IN)

    def _resolve(self, owner: str | None) -> Launch | str:
        try:
            if self.fault:
                raise EntryError(self.fault)
            return self._launch_of(owner)
        except LookupPendingError as source:
            return _Waiting(f"Server '{self.name}' is not started yet: it waits for {source}. Try again.")
        except EntryError as error:
            problem = _with_full_stop(f"Server '{self.name}' is not started: {error}")
            if isinstance(error, OwnersValueError):
                return _Lacking(problem)
            return problem


def launch_for(
    name: str,
    entry: Entry,
    config: Config,
    owner: str | None = None,
    lookups: Lookups | None = None,
    files: dict[Path, FileStamp] | None = None,
    own_login: OwnLogin | None = None,
) -> Launch:
    """The launch for one owner, by default the gateway's own. Raises EntryError. Without `lookups`, it may block."""
    launch = launch_of(
        entry,
        _folder(config),
        name=name,
        environment=config.environment,
        owner=None if entry.share == "all" else owner or own_owner(config),
        local=config.settings.transport == "stdio",
        lookups=lookups or Lookups(config.settings.data_dir, config.environment, _folder(config)),
        files=files,
        own_login=own_login,
    )
    added = {ANCESTORS: " ".join([*_ancestors(config), _mark(config)])}
    if entry.share != "all" and config.settings.transport == "http" and config.settings.auth:
        added |= variables_for_privacy([launch.command, *launch.args, *launch.env])
    sandbox = config.sandbox
    if launch.sandbox:
        places = LightSettings(
            {**config.flags, "config": config.flags.get("config") or config.path}, config.environment, ()
        )
        sandbox = hiding_own_places(launch.sandbox, places, config.settings.data_dir)
    return replace(launch, inherited=launch.inherited | added, sandbox=sandbox)


def own_owner(config: Config) -> str:
    return config.settings.user_id or DEFAULT_OWNER


def find_entry(config: Config, name: str) -> tuple[str, Entry]:
    """The entry that a command names, by its tier or its key in the file. Raises ConfigError."""
    here = _entries_here(config, {name: read_entry(table) for name, table in config.file.servers.items()})
    by_tier = {safe_tier(entry.tier or key): key for key, (entry, _) in reversed(here.items())}
    key = name if name in here else by_tier.get(safe_tier(name), name)
    if key not in config.file.servers:
        known = ", ".join(config.file.servers) or "none"
        hint = nearest(name, config.file.servers) or f" Configured servers: {known}."
        raise ConfigError(f"There is no server '{name}'.{hint}")
    entry, problem = read_entry(config.file.servers[key])
    if problem:
        raise ConfigError(_with_full_stop(f"Server '{key}' cannot be used: {problem}"))
    return key, entry


def served_entries(
    config: Config, reserved: Set[str], earlier: Iterable[ServedEntry] = (), *, for_people: bool = False
) -> tuple[list[ServedEntry], list[Notice]]:
    """In the config's order, with warnings. No tier gets a name in `reserved`. `earlier` are kept where they fit."""
    if config.file.servers and _mark(config) in _ancestors(config):
        if config.path is None:
            return [], [Notice("The servers are skipped: a gateway with the same ones started this one.", fault=True)]
        return [], [Notice(f"The servers of {config.path} are skipped: a gateway on that file started this one.")]
    tables = config.file.servers
    before = {it.name: it for it in earlier}
    kept = {it.name: it for it in before.values() if it.config.file.servers[it.name] == tables.get(it.name)}
    read = {name: (kept[name].entry, kept[name].fault) if name in kept else read_entry(tables[name]) for name in tables}
    served: dict[str, ServedEntry] = {}
    warnings = []
    for name, (entry, fault) in _entries_here(config, read).items():
        wanted = safe_tier(entry.tier or name)
        tier = free_tier(wanted, reserved, served.keys())
        one = kept.get(name)
        if one is None or not one.still_holds(tier, config):
            one = ServedEntry(name, tier, entry, fault, config, before.get(name), for_people=for_people)
            if one.starts_this_gateway():
                warnings.append(Notice(f"Server '{name}' is skipped: it would start this gateway again.", server=name))
                continue
        if tier != wanted:
            text = f"Server '{name}' is served as '{tier}', since '{wanted}' is taken; `tier` in its entry gives it "
            warnings.append(Notice(text + "another name.", server=name))
        served[tier] = one
    for one in served.values():
        if one.problem and not one.needs_an_owner:
            warnings.append(Notice(one.problem, server=one.name, fault=True))
        elif one.problem and not one.waits_for_owners:
            text = f"{one.problem} It is per owner, and may work for another: name one with --user-id."
            warnings.append(Notice(text, server=one.name))
    return list(served.values()), warnings


def _entries_here(config: Config, found: dict[str, _Read]) -> dict[str, _Read]:
    """The enabled entries of this working directory. Of those that want one tier, the nearest project's win."""
    depths = {name: depth for name, (entry, _) in found.items() if (depth := _depth(entry, config)) is not None}
    tiers = {name: safe_tier(found[name][0].tier or name) for name in depths}
    deepest: dict[str, int] = {}
    for name, depth in depths.items():
        deepest[tiers[name]] = max(depth, deepest.get(tiers[name], 0))
    return {name: found[name] for name in depths if depths[name] == deepest[tiers[name]] and found[name][0].enabled}


def _depth(entry: Entry, config: Config) -> int | None:
    """How specific the entry's project is: 0 without one, and None if the working directory is outside it."""
    if (project := project_of(entry, _folder(config), config.environment)) is None:
        return 0
    project = project.resolve()
    return len(project.parts) if config.environment.cwd.resolve().is_relative_to(project) else None


def _with_full_stop(sentence: str) -> str:
    return sentence if sentence.endswith((".", "?")) else f"{sentence}."


def _folder(config: Config) -> Path:
    return config.path.parent if config.path else config.environment.cwd


def _mark(config: Config) -> str:
    """A config that a program has made is known by its commands."""
    if config.path is None:
        tables = (table for table in config.file.servers.values() if isinstance(table, dict))
        return digest([[table.get("command"), table.get("args")] for table in tables])[:12]
    return hashlib.sha256(bytes(config.path.resolve())).hexdigest()[:12]


def _ancestors(config: Config) -> list[str]:
    return config.environment.variables.get(ANCESTORS, "").split()
