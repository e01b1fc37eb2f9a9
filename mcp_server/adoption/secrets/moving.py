"""Which secrets of a client's file move to the store, under which names, and why the others stay."""

import hashlib
import itertools
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from mcp_server.adoption.consent import is_accounts_file
from mcp_server.adoption.editing import merge
from mcp_server.adoption.editing.merge import Changes, KeyPath
from mcp_server.adoption.editing.safe_write import EditError
from mcp_server.adoption.record import AdoptionRecords, EncryptedRecord, SecretName
from mcp_server.adoption.secrets import copies, entry_edits
from mcp_server.adoption.secrets.spots import Spot, has_reference
from mcp_server.adoption.secrets.stores import by_folder, is_set, store_in, values_of
from mcp_server.adoption.wrapped_entry import ClientEntry, secrets_folder
from mcp_server.clients.model import Client
from mcp_server.config.client_files.server import ClientServer
from mcp_server.config.environment import Environment
from mcp_server.secret_store import SecretError, SecretStore, check_value
from mcp_server.secret_store.keychain import BUS_VARIABLE, Keychain

_ALWAYS_GIVEN = ("HOME", "LOGNAME", "PATH", "USER", "APPDATA", "LOCALAPPDATA", "SYSTEMROOT", "USERPROFILE")
"""The variables that every client gives a server."""
_LONGEST_PART = 40


@dataclass
class Move:
    """One secret of an entry. It has a name in the store, or a reason to stay."""

    server: ClientServer
    spot: Spot
    secret: SecretName | None = None
    reason: str | None = None


@dataclass
class Moving:
    """Plans the moves, entry by entry, and then stores the values. Raises SecretError."""

    client: Client
    path: Path
    data_dir: Path
    moves: list[Move] = field(default_factory=list)

    @property
    def values(self) -> dict[SecretName, str]:
        return {move.secret: move.spot.value for move in self.moves if move.secret}

    @cached_property
    def keychain(self) -> Keychain | None:
        return store_in(self.data_dir).keychain()

    def leave(self, server: ClientServer, spots: list[Spot], reason: str | None) -> None:
        self.moves += [Move(server, spot, reason=reason) for spot in spots]

    def take(self, server: ClientServer, text: str, others: list[Spot]) -> list[Changes]:
        """The changes, in their order, that take the secrets out of an entry that is wrapped in `text`."""
        entry = self._entry(text, server.place)
        moves = [Move(server, spot) for spot in (*entry_edits.spots_of(entry, self.client.dialect), *others)]
        self.moves += moves
        for move in moves:
            move.reason = self.why_not_movable(move.spot) or _why_entry_needs(entry, move.spot)
        movable = [move for move in moves if not move.reason]
        try:
            return self._changes(text, entry, movable) if movable else []
        except EditError as refusal:
            for move in movable:
                move.secret, move.reason = None, str(refusal)
            return []

    def why_not_movable(self, spot: Spot) -> str | None:
        if spot.value is None:
            return "only variables, arguments, headers and URLs can move"
        if not isinstance(spot.value, str):
            return "it is not written as text. Put it in quotes"
        if has_reference(spot.value, self.client.dialect.variables):
            return f"{self.client.title} fills in a variable there. Give the secret a variable of its own"
        try:
            check_value(spot.label, spot.value)
        except SecretError:
            return "it is too long for the store, or is not text"
        return None

    def store(self) -> None:
        """Each value is read back as `ariel wrap` will read it: anew, and with only what the client gives."""
        for data_dir, values in by_folder(self.values).items():
            store_in(data_dir).set(values, replace=False)
            reading = SecretStore(data_dir, self._clients_variables(), attended=True).read_anew(values)
            for name, value in values.items():
                if name in reading.problems:
                    raise SecretError(f"{self.client.title}'s servers could not read it back. {reading.problems[name]}")
                if reading.values[name] != value:
                    raise SecretError(f"Another command has just set the secret '{name}'. Run this again.")

    def _changes(self, text: str, entry: ClientEntry, moves: list[Move]) -> list[Changes]:
        dialect, options = self.client.dialect, entry.wrap_line.options
        if not entry_edits.is_fixed_path(options.get("data_dir", str(self.data_dir))):
            raise EditError("its --data-dir is not a full path, so it is not known which store it reads")
        data_dir = secrets_folder(entry.wrap_line) if options.keys() & {"secret", "data_dir"} else self.data_dir
        names = []
        for move in moves:
            move.secret = next(it for it in self._names(move, data_dir) if self._is_free(it, move.spot.value))
            names.append((move.spot, move.secret.name))
        steps = [entry_edits.with_secrets(entry, names, data_dir)]
        text = merge.merged(text, steps[0], dialect.syntax)
        if self._needs_bus and not self.client.habits.passes_environment:
            passing = entry_edits.passing_bus(entry, dialect)
            if passing is None:
                raise EditError(f"{self.client.title} cannot pass on {BUS_VARIABLE}, which changes with each login")
            steps.append(passing)
            text = merge.merged(text, passing, dialect.syntax)
        for variable in (move.spot.key for move in moves if move.spot.part == "env"):
            steps.append(self._removal(text, entry.place_of(variable)))
            text = merge.merged(text, steps[-1], dialect.syntax)
        return steps

    def _removal(self, text: str, place: KeyPath) -> Changes:
        """Where a comment would go with the variable, it stays, and is empty."""
        try:
            merge.merged(text, {place: None}, self.client.dialect.syntax)
        except EditError:
            return {place: ""}
        return {place: None}

    def _names(self, move: Move, data_dir: Path) -> Iterator[SecretName]:
        """Such as `cursor/github/GITHUB_TOKEN`. A project, or another file, adds its name and a digest of its path."""
        server, parts = move.server, [self.client.name]
        if server.project or not is_accounts_file(self.client, self.path):
            digest = hashlib.sha256(os.fsencode(f"{self.path.resolve()}\0{server.project}")).hexdigest()[:6]
            parts.append(f"{_word((server.project or self.path).name)}-{digest}")
        name = "/".join([*parts, _word(server.name), _word(move.spot.label.removeprefix("MCP_HEADER_"))])
        yield SecretName(data_dir, name)
        yield from (SecretName(data_dir, f"{name}-{number}") for number in itertools.count(2))

    def _is_free(self, secret: SecretName, value: str) -> bool:
        """A name that an interrupted adoption of this file gave to the same value is used again."""
        if secret in self.values or copies.mentions(self.path, secret.name):
            return False
        if not is_set(secret):
            return True
        record = AdoptionRecords.usual().of(self.path)
        is_own = isinstance(record, EncryptedRecord) and secret in record.secrets
        return is_own and values_of([secret]) == {secret: value}

    @property
    def _needs_bus(self) -> bool:
        """Whether the keychain is on a bus whose address is not the one that every login of this account has."""
        if self.keychain is None or not self.keychain.bus or "SecretService" not in self.keychain.backend:
            return False
        return self.keychain.bus.split(",")[0] != f"unix:path=/run/user/{os.getuid()}/bus"

    def _clients_variables(self) -> Mapping[str, str]:
        given = (*_ALWAYS_GIVEN, BUS_VARIABLE) if self._needs_bus else _ALWAYS_GIVEN
        return {name: value for name, value in Environment().variables.items() if name in given}

    def _entry(self, text: str, place: KeyPath) -> ClientEntry:
        return ClientEntry(merge.parsed(text, self.client.dialect.syntax), place, self.client.dialect)


def _why_entry_needs(entry: ClientEntry, spot: Spot) -> str | None:
    if spot.part != "env":
        return None
    if not re.fullmatch(r"[^\s=${}-][^\s=${}]*", str(spot.key)):
        return "--secret cannot name this variable"
    if entry_edits.is_named_by_an_argument(entry, spot.key):
        return f"an argument ends in env:{spot.key}, which --secret would fill in"
    return None


def _word(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip("-")[:_LONGEST_PART] or "_"
