"""Taking a secret out of a wrapped entry, with `--secret` in its place, and writing it there again."""

import itertools
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mcp_server.adoption.editing.merge import Changes, KeyPath
from mcp_server.adoption.secrets.spots import Spot, spots_in
from mcp_server.adoption.wrapped_entry import ClientEntry, secret_names
from mcp_server.clients.model import Dialect
from mcp_server.config.secrets import holds_secret
from mcp_server.messages import Json
from mcp_server.secret_store.keychain import BUS_VARIABLE
from mcp_server.wrap.line import IN_ARGUMENT, filled_argument

_WORD_VARIABLE = "MCP_SECRET_"
"""With a number, it carries a word of the command line."""


def spots_of(entry: ClientEntry, dialect: Dialect) -> list[Spot]:
    options = entry.wrap_line.options
    headers = {name: value.strip() for name, _, value in (each.partition(":") for each in options.get("header", ()))}
    parts = {"env": entry.variables, "args": entry.own_command[1:], "url": options.get("url"), "headers": headers}
    spots = spots_in(parts, dialect.variables)
    if holds_secret({"args": options.get("defaults")}):
        spots.append(Spot("defaults", None, "--defaults", None))
    return spots


def is_named_by_an_argument(entry: ClientEntry, variable: str) -> bool:
    """`--secret` would fill in such an argument, which is now the server's own to read."""
    if variable in secret_names(entry.wrap_line):
        return False
    return variable in _variables_in(entry.own_command)


def with_secrets(entry: ClientEntry, names: Iterable[tuple[Spot, str]], data_dir: Path) -> Changes:
    """The line takes each spot's value from the secret of this name. The entry's variables are not changed."""
    line, command = entry.wrap_line, list(entry.own_command)
    options, filled = dict(line.options), secret_names(line)
    taken = {*filled, *entry.variables, *_variables_in(entry.words)}
    unused = (name for name in (f"{_WORD_VARIABLE}{number}" for number in itertools.count(1)) if name not in taken)
    for spot, name in names:
        variable = spot.key if spot.part == "env" else next(unused)
        filled[variable], reference = name, f"env:{variable}"
        if spot.part == "args":
            command[spot.key + 1] = spot.lead + reference
        elif spot.part == "url":
            options["url"] = reference
        elif spot.part == "headers":
            start = f"{spot.key}:"
            options["header"] = [f"{start} {reference}" if it.startswith(start) else it for it in options["header"]]
    options["secret"] = _pairs(filled)
    options.setdefault("data_dir", str(data_dir))  # whatever variables the client gives
    return entry.wrapped(entry.program, options, command)


def with_values(entry: ClientEntry, values: Mapping[str, str]) -> Changes:
    """The entry spells out these variables of `--secret` again. One that it has been given since stays."""
    line = entry.wrap_line
    options = dict(line.options)
    options["secret"] = _pairs({key: name for key, name in secret_names(line).items() if key not in values})
    in_words = {variable: value for variable, value in values.items() if variable.startswith(_WORD_VARIABLE)}
    if "url" in options:
        options["url"] = _filled(options["url"], in_words)
        options["header"] = [_filled(header, in_words) for header in options.get("header", ())]
    changes = dict(entry.wrapped(entry.program, options, [_filled(word, values) for word in entry.own_command]))
    for variable in values:
        if variable not in in_words and not entry.variables.get(variable):
            changes[entry.place_of(variable)] = values[variable]
    return changes


def passing_bus(entry: ClientEntry, dialect: Dialect) -> Changes | None:
    """What makes the client hand on the address of each login's bus. None if its file cannot say that."""
    if dialect.pass_env_key and not dialect.keyring:
        passed = entry.table.get(dialect.pass_env_key) or []
        if not isinstance(passed, list):
            return None
        return {} if BUS_VARIABLE in passed else {(*entry.place, dialect.pass_env_key): [*passed, BUS_VARIABLE]}
    if BUS_VARIABLE in entry.variables:
        return {}
    if dialect.reference:
        return {entry.place_of(BUS_VARIABLE): dialect.reference.replace("NAME", BUS_VARIABLE)}
    return None


def not_passing_bus(entry: ClientEntry, earlier: ClientEntry, dialect: Dialect) -> Changes:
    """Takes back `passing_bus`."""
    changes: dict[KeyPath, Any] = {}
    key = dialect.pass_env_key or ""
    if _lists_bus(entry.table, key) and not _lists_bus(earlier.table, key):
        rest = [name for name in entry.table[key] if name != BUS_VARIABLE]
        changes[*entry.place, key] = rest if rest or key in earlier.table else None
    reference = dialect.reference and dialect.reference.replace("NAME", BUS_VARIABLE)
    if reference and entry.variables.get(BUS_VARIABLE) == reference and BUS_VARIABLE not in earlier.variables:
        changes[entry.place_of(BUS_VARIABLE)] = None
    return changes


def is_fixed_path(text: str) -> bool:
    """Whether it is the same folder for a client as for this command."""
    return os.path.isabs(os.path.expanduser(text)) and not re.search(r"[$%{]", text)  # noqa: PTH111, PTH117


def _lists_bus(table: Json, key: str) -> bool:
    return isinstance(table.get(key), list) and BUS_VARIABLE in table[key]


def _variables_in(words: Iterable[Any]) -> set[str]:
    return {variable for word in words for variable in IN_ARGUMENT.findall(str(word))}


def _filled(word: Any, values: Mapping[str, str]) -> Any:
    return filled_argument(word, values) if isinstance(word, str) else word


def _pairs(names: Mapping[str, str]) -> list[str]:
    return [f"{variable}={name}" for variable, name in names.items()]
