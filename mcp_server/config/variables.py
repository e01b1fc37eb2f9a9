"""References in a server's entry: `${NAME}`, `${NAME:-default}`, other clients' spellings, files, secrets, commands."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mcp_server.config.command_words import split_command_line
from mcp_server.config.environment import Environment
from mcp_server.config.lookups import Lookups
from mcp_server.config.watch import FileStamp, stamp_of
from mcp_server.messages import map_texts
from mcp_server.secret_store import SecretError, check_name
from slots.common.textfile import read_text

_TEXT = r"(?:[^{}]|\{[^{}]*\})"
"""One character, or a reference within a reference."""
_REFERENCE = re.compile(
    rf"""\$\$\{{
    | \$\{{ (?P<name> command:{_TEXT}* | (?:file|secret):{_TEXT}*? | [^{{}}]+? ) (?: :- (?P<default>{_TEXT}*) )? \}}
    | \$\{{ (?P<unclosed> command|file|secret ) :""",
    re.VERBOSE,
)
SOURCES = ("file:", "secret:", "command:")
"""The kinds of reference that are no variable."""
_PLACES = ("userHome", "workspaceFolder", "workspaceFolderBasename", "pathSeparator", "/")
_OWNER, _OWNER_REFERENCE = "owner", "${owner}"
_NO_FILES_STAMP = (-1, -1, -1, -1)
ASKS_EACH_PERSON = "is each person's own, and only HTTP with keys can ask for it"
_PERSONAL = "personal:"
_PERSONAL_NAME = re.compile(r"[A-Za-z][\w-]{0,39}", re.ASCII)
# Where file names ignore case, `Ada` and `ada` must still differ.
_ESCAPED_IN_OWNER = re.compile(
    r"^[.-]|\.\Z|" + ("[^a-z0-9_.-]" if sys.platform in ("darwin", "win32") else "[^A-Za-z0-9_.-]")
)


class EntryError(Exception):
    """An entry that cannot be used. It stops that server only."""


class OwnersValueError(EntryError):
    """A file, secret or command that is named after the owner gives no value. Another owner's may."""


class Variables:
    """Fills in the references of one entry, and remembers the values."""

    def __init__(
        self,
        values: Mapping[str, str],
        environment: Environment,
        folder: Path,
        workspace: Path,
        owner: str | None,
        lookups: Lookups | None = None,
        files: dict[Path, FileStamp] | None = None,
    ) -> None:
        """`${file:...}` starts at `folder`. `files` gets the stamp of each file that is read, or is missing."""
        self._values, self._environment, self._folder = values, environment, folder
        self._lookups, self._files = lookups, {} if files is None else files
        places = (str(environment.home), str(workspace), workspace.name, os.sep, os.sep)
        self._fixed = dict(zip(_PLACES, places, strict=True))
        if owner is not None:
            self._fixed[_OWNER] = owner_word(owner)
        self.used: list[str] = []
        """Every value that was filled in. Any of them may be a secret."""
        self.secrets: list[str] = []
        """Those that a stored secret or a command gave."""

    def expand_within(self, value: Any) -> Any:
        """A JSON value, with every text in it expanded."""
        return map_texts(value, self.expand)

    def expand(self, text: str) -> str:
        return _REFERENCE.sub(self._replacement, text)

    def expand_with_personal(self, text: str, personal: Mapping[str, str] | None) -> str:
        """For a header or a variable. Anywhere else, a person's value could choose a program, a file or a host.

        `personal` is None where no one can be asked. A name that it lacks is empty, and the server is not started.
        """

        def replacement(reference: re.Match[str]) -> str:
            written = reference["name"] or ""
            if not written.startswith(_PERSONAL):
                return self._replacement(reference)
            name = written.removeprefix(_PERSONAL)
            if not _PERSONAL_NAME.fullmatch(name):
                raise EntryError("its ${personal:NAME} needs a name of up to 40 letters, digits, _ and -")
            if personal is not None:
                return personal.get(name, "")
            if reference["default"] is None:
                raise EntryError(
                    f"its ${{{written}}} {ASKS_EACH_PERSON}. "
                    f"For use here, give it a default: ${{{written}:-${{secret:NAME}}}}"
                )
            return self.expand(reference["default"])

        return _REFERENCE.sub(replacement, text)

    def _replacement(self, reference: re.Match[str]) -> str:
        name, default = reference["name"], reference["default"]
        if reference["unclosed"]:
            kind = reference["unclosed"]
            raise EntryError(
                f"its ${{{kind}:...}} is not closed, or has braces within braces. Write $${{ for a plain ${{"
            )
        if name is None:
            return "${"
        if name.startswith(_PERSONAL):
            raise EntryError("${personal:...} works only in `headers` and `env`, and not within another reference")
        if name in self._fixed:
            return self._fixed[name]
        value = self._value(name, is_optional=default is not None)
        if not value and default is not None:
            return self.expand(default)
        if value is None and name == _OWNER:
            raise EntryError('${owner} needs an instance for each owner. Remove `share = "all"` from the entry')
        if value is None:
            purpose = f", which stands in for ${{{name}}}," if name.startswith("input:") else ""
            raise EntryError(f"the variable {_source(name)}{purpose} is not set. Set it in Ariel's environment")
        self.used.append(value)
        return value

    def read(self, path: Path) -> str:
        """Raises OSError or ValueError."""
        self._note(path)
        return read_text(path)

    def _note(self, path: Path) -> None:
        """A file that was read in two states matches neither from then on, since it may go back to the first."""
        stamp = stamp_of(path)
        if self._files.setdefault(path, stamp) != stamp:
            self._files[path] = _NO_FILES_STAMP

    def error_about(self, written: str, problem: str) -> EntryError:
        """For a file, secret or command that gave no value. `written` is its name in the entry."""
        if _OWNER_REFERENCE in written:
            return OwnersValueError(problem)
        return EntryError(problem)

    def _value(self, name: str, *, is_optional: bool) -> str | None:
        if not name.startswith(SOURCES):
            return self._values.get(_source(name))
        kind, _, rest = name.partition(":")
        if kind == "file":
            return self._file(rest)
        if self._lookups is None:
            raise EntryError(f"${{{kind}:...}} works only in Ariel's own config")
        try:
            if kind == "secret":
                value = self._secret(rest, self._lookups, is_optional)
            else:
                value = self._lookups.output(self._words(rest))
        except SecretError as error:
            text = str(error)
            raise self.error_about(rest, text[0].lower() + text[1:].removesuffix(".")) from None
        if value:
            self.secrets.append(value)
        return value

    def _file(self, name: str) -> str:
        try:
            return self.read(self._folder / self._environment.expand_home(self._expand_name(name))).strip()
        except (OSError, ValueError, RuntimeError):
            shown = name.replace(_OWNER_REFERENCE, self._fixed.get(_OWNER, _OWNER_REFERENCE))
            raise self.error_about(name, f"the file of ${{file:{shown}}} cannot be read. Check the path") from None

    def _secret(self, written: str, lookups: Lookups, is_optional: bool) -> str | None:
        name = self._expand_name(written).strip()
        check_name(name)
        self._note(lookups.store.path)
        return lookups.secret(name, is_optional=is_optional)

    def _words(self, line: str) -> tuple[str, ...]:
        """It is split first, so that a value stays one word."""
        try:
            words = split_command_line(line)
        except ValueError:
            raise EntryError("its ${command:...} has a quote that is not closed") from None
        if not words:
            raise EntryError("its ${command:...} names no program")
        return tuple(self._environment.expand_home(self._expand_name(word)) for word in words)

    def _expand_name(self, text: str) -> str:
        """What only helps to find a value is no secret of the server's."""
        count = len(self.used)
        expanded = self.expand(text)
        del self.used[count:]
        return expanded


def owner_word(owner: str) -> str:
    """The owner as one path segment or shell word, percent-encoded so that no two owners give the same."""
    return _ESCAPED_IN_OWNER.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), owner)


def variables_of(entry: Mapping[str, Any]) -> list[str]:
    """The environment variables that an entry reads."""
    kinds = (*SOURCES, _PERSONAL)
    names = (name for name in _names_in(entry) if name not in (*_PLACES, _OWNER) and not name.startswith(kinds))
    return list(dict.fromkeys([*map(_source, names), *_texts(entry.get("pass_env"))]))


def personal_names(value: Any) -> list[str]:
    """Each NAME of a `${personal:NAME}` in a JSON value."""
    names = (name.removeprefix(_PERSONAL) for name in _names_in(value) if name.startswith(_PERSONAL))
    return list(dict.fromkeys(names))


def _names_in(value: Any) -> Iterator[str]:
    for text in _texts(value):
        for name in filter(None, (reference["name"] for reference in _REFERENCE.finditer(text))):
            yield name
            yield from _names_in(name)


def _source(name: str) -> str:
    """The variable behind a reference. No one can be asked for a VS Code input, so a variable of its name answers."""
    if name.startswith("input:"):
        return re.sub(r"\W", "_", name.removeprefix("input:")).upper()
    return name.removeprefix("env:")


def _texts(value: Any) -> list[str]:
    found: list[str] = []
    map_texts(value, found.append)
    return found
