"""The approved definitions of one server: its first catalog, and whatever `ariel approve` has recorded since.

The relay of `ariel wrap` imports this, so it stays light.
"""

import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mcp_server.config.secrets import secrets_in
from mcp_server.errors import ConfigError
from mcp_server.masking.known import RESULT
from mcp_server.masking.marks import MARK_PATTERN, MARK_START
from mcp_server.masking.watch import SecretWatch
from mcp_server.messages import Json, hinted_effect, map_texts, object_in, tags_of
from slots.common.atomic_write import write_private
from slots.common.credentials import MASK

PINS_VERSION = 1
INSTRUCTIONS = "(instructions)"
"""Stands for the server's title and instructions in a list of tool names."""
_SERVER = ""
"""Their key in the record. No tool has an empty name."""
_MOST_SEEN = 20_000
_UNREADABLE = (OSError, ValueError, TypeError, LookupError, AttributeError)
_SETS = ("required", "default", "enum", "type")
_PINNED_FIELDS = ("title", "description", "inputSchema", "outputSchema")

Definitions = tuple[str, str, list[Json]]
"""What a model is told of a server: its title, its instructions and its tools."""


class Difference(NamedTuple):
    """A definition that is not among the approved ones."""

    tool: str | None
    """The server's own name for it; None for the server's title and instructions."""
    approved: Json | None
    """None for a new tool."""
    current: Json

    @property
    def label(self) -> str:
        return self.tool or INSTRUCTIONS

    @property
    def key(self) -> str:
        return self.tool or _SERVER


class Pins:
    """The record holds the approved forms of each tool, and what differed for each kind of client at its first visit.

    Beside it are the unapproved forms that gateways have seen, which a fresh start of the server may not show.
    """

    def __init__(
        self, path: Path, secrets: tuple[str, ...], warn: Callable[[str], None], stored: SecretWatch | None = None
    ) -> None:
        """While a secret of `stored` cannot be read, a catalog is compared, and nothing of it is written."""
        self.path, self._warn, self._stored = path, warn, stored
        self._unmasked_because: str | None = None
        """Why the catalog that was last given may still hold a secret."""
        self._seen_path = self.path.with_suffix(".seen.json")
        self._secrets = secrets
        self.problem: str | None = None
        """Why the record could not be read. Nothing then counts as approved."""
        self._newer = False
        self._clients: dict[str, dict[str, Json]] = {}
        """As the record was last read: for each kind of client, the forms that are approved for it alone."""

    def stamp(self) -> tuple[int, int] | None:
        """It changes when the record does."""
        try:
            stat = self.path.stat()
        except OSError:
            return None
        return stat.st_ino, stat.st_mtime_ns

    def waiting(self) -> list[str]:
        """The labels of the unapproved definitions that have been seen."""
        return [difference.label for difference in _differences(self._seen(), self._load() or {})]

    def differences(self, catalog: Definitions, client: str, *, strict: bool) -> list[Difference]:
        """What is new or changed.

        The first catalog that each kind of client gets is trusted and recorded; with `strict`, only its new tools.
        """
        current = self._definitions(catalog)
        approved = self._load()
        if approved is None:
            self._clients = {client: {}}
            self._try_to_write(self.path, {name: [form] for name, form in current.items()}, clients=self._clients)
            return []
        self._add_missing_tags(approved, current)
        found, seen = _differences(current, approved), self._seen()
        if self._clients and client not in self._clients:  # a record that names no kind may be of this one
            trusted = [it for it in found if it.key not in seen and not (strict and it.approved is not None)]
            self._clients[client] = {it.key: it.current for it in trusted}
            self._try_to_write(self.path, approved, clients=self._clients)
        found = self._not_its_own(found, client)
        merged = seen | {it.key: it.current for it in found}
        if merged != seen:
            self._try_to_write(self._seen_path, dict(list(merged.items())[-_MOST_SEEN:]))
        return found

    def to_review(self, catalog: Definitions | None, client: str = "") -> list[Difference]:
        """The differences of a fresh catalog, and those that gateways have seen. Raises ConfigError."""
        approved = self._load() or {}
        if self._newer:
            raise ConfigError(str(self.problem))
        fresh = self._not_its_own(_differences(self._definitions(catalog), approved), client) if catalog else []
        covered = {difference.tool for difference in fresh}
        return fresh + [it for it in _differences(self._seen(), approved) if it.tool not in covered]

    def approve(self, differences: list[Difference], catalog: Definitions | None) -> None:
        """Each replaces the earlier forms, but for one that the fresh catalog still has. Raises ConfigError."""
        approved, fresh = self._load() or {}, self._definitions(catalog) if catalog else {}
        if self._unmasked_because:
            raise ConfigError(f"Nothing was approved, since a definition may hold a secret. {self._unmasked_because}")
        for difference in differences:
            name = difference.key
            still = (form for form in approved.get(name, ()) if _unordered(form) == _unordered(fresh.get(name)))
            approved[name] = [difference.current, *still]
            for forms in self._clients.values():
                forms.pop(name, None)
        try:
            _write(self.path, approved, clients=self._clients)
            self._seen_path.unlink(missing_ok=True)
        except OSError as error:
            raise ConfigError(f"{self.path} cannot be written: {error.strerror}.") from None

    def _add_missing_tags(self, approved: dict[str, list[Json]], current: dict[str, Json]) -> None:
        """A form that was recorded without its tags takes the first that are seen."""
        forms = [(name, form) for name in approved for form in approved[name]]
        forms += [pair for own in self._clients.values() for pair in own.items()]
        lacking = [(name, form) for name, form in forms if "tags" not in form and "tags" in current.get(name, {})]
        for name, form in lacking:
            form["tags"] = current[name]["tags"]
        if lacking:
            self._try_to_write(self.path, approved, clients=self._clients)

    def _not_its_own(self, differences: list[Difference], client: str) -> list[Difference]:
        own = self._clients.get(client, {})
        return [it for it in differences if _unordered(it.current) != _unordered(own.get(it.key))]

    def _load(self) -> dict[str, list[Json]] | None:
        self.problem, self._newer, self._clients = None, False, {}
        try:
            record = json.loads(self.path.read_bytes())
            if record["version"] <= PINS_VERSION:
                self._clients = {kind: dict(forms) for kind, forms in record.get("clients", {}).items()}
                return {name: [dict(form) for form in forms] for name, forms in record["definitions"].items()}
            self.problem, self._newer = f"{self.path} was written by a newer Ariel. Upgrade this one.", True
        except (FileNotFoundError, NotADirectoryError):
            return None
        except _UNREADABLE:
            self.problem = f"{self.path} cannot be read, so nothing counts as approved."
        return {}

    def _seen(self) -> dict[str, Json]:
        try:
            return {name: dict(form) for name, form in json.loads(self._seen_path.read_bytes())["definitions"].items()}
        except _UNREADABLE:
            return {}

    def _try_to_write(self, path: Path, definitions: Json, **more: Json) -> None:
        try:
            if not self._newer and not self._unmasked_because:
                _write(path, definitions, **more)
        except OSError as error:
            self._warn(f"No definitions can be pinned in {path.parent}: {error.strerror}.")

    def _definitions(self, catalog: Definitions) -> dict[str, Json]:
        title, instructions, tools = catalog
        told = {"title": title, "instructions": instructions}
        forms = {_SERVER: {name: text for name, text in told.items() if text}}
        forms |= {tool["name"]: _pinned(tool) for tool in tools}
        if self._stored:
            self._unmasked_because = self._stored.problem
            if self._stored.masks:  # the catalog may be from before they could be read
                forms = self._stored.masks.value(forms, RESULT)
        if secrets_in(forms, [MARK_START]):  # moving a secret into the store changes no definition
            forms = map_texts(forms, partial(re.compile(MARK_PATTERN).sub, MASK))
        if shown := secrets_in(forms, self._secrets):
            forms = map_texts(forms, partial(re.compile("|".join(map(re.escape, shown))).sub, MASK))
        return forms


def kind_of_client(capabilities: Json) -> str:
    """Names all in a client's capabilities that a server may list other tools for."""
    names = [name for name in ("elicitation", "roots", "sampling", "tasks") if name in capabilities]
    return " ".join([*names, *sorted(object_in(capabilities, "extensions"))])


def _differences(current: dict[str, Json], approved: dict[str, list[Json]]) -> list[Difference]:
    found = []
    for name, form in current.items():
        forms = approved.get(name, [])
        if form and form not in forms and _unordered(form) not in map(_unordered, forms):
            found.append(Difference(name or None, next(iter(forms), None), form))
    return found


def _unordered(value: object, key: str = "") -> object:
    """With those lists sorted that a server may make from a set, whose order differs at each start."""
    if isinstance(value, dict):
        return {name: _unordered(part, name) for name, part in value.items()}
    if not isinstance(value, list):
        return value
    items = [_unordered(item) for item in value]
    if key in _SETS:
        items.sort(key=partial(json.dumps, sort_keys=True))
    return items


def _write(path: Path, definitions: Json, **more: Json) -> None:
    """In ASCII, so that a text with half a surrogate pair is read back as it was."""
    record = {"version": PINS_VERSION, "definitions": definitions, **more}
    write_private(path, json.dumps(record, separators=(",", ":")))


def _pinned(tool: Json) -> Json:
    pinned = {name: tool[name] for name in _PINNED_FIELDS if name in tool}
    if title := object_in(tool, "annotations").get("title"):
        pinned["annotations.title"] = title
    return pinned | {"effect": hinted_effect(tool), "tags": sorted(tags_of(tool))}
