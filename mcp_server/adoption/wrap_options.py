"""The words that an adoption puts before a server's command."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mcp_server.adoption import own_entry
from mcp_server.adoption.wrapped_entry import ClientEntry
from mcp_server.clients.model import Client
from mcp_server.config import Config, load_config
from mcp_server.config.environment import Environment
from mcp_server.config.light import LightSettings
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags, flag_for
from mcp_server.messages import Json, object_in
from mcp_server.settings import as_text
from mcp_server.wrap.line import OPTIONS, SAVINGS, is_on

_RESULT_TOKENS = "5000"
_PYTHON_VARIABLES = ("PYTHONPATH", "PYTHONHOME")
"""Meant for a server, they would also make Ariel import the wrong code."""
_SWITCHES = ("read_only", "record")
_FROM_FLAGS = ("detail", "result_tokens", "scripts")


@dataclass(frozen=True)
class Wrapping:
    """How the servers of one file are wrapped."""

    client: Client
    accounts_file: Path
    """The client's file for the whole account. Its rule files lie beside it."""
    flags: Flags
    """The settings that were given to `ariel adopt` as flags."""
    config: Config
    portable: bool
    """Others use the file too, so it gets no path of this machine."""

    @property
    def meta(self) -> bool:
        return is_on(self.flags.get("meta"))

    def program(self, entry: ClientEntry, translated: Json) -> list[str]:
        """An entry that is wrapped keeps its program while that exists."""
        if entry.is_wrapped and (self.portable or shutil.which(str(entry.program[0]))):
            return entry.program
        return own_entry.program(portable=self.portable, ignoring_variables=sets_python_variables(translated))

    def options(self, present: Mapping[str, Any], *, shared: bool) -> dict[str, Any]:
        """Those that an entry has stay, unless a flag says otherwise."""
        options = dict(present)
        if "meta" in self.flags and not self.meta:
            options = {name: value for name, value in options.items() if OPTIONS[name].group != SAVINGS}
        options |= self.savings()
        for name in _SWITCHES:
            if is_on(self.flags.get(name)):
                options[name] = True
            elif name in self.flags:
                options.pop(name, None)
        if shared:
            options["share"] = "owner"
        if not self.portable:
            options |= self._places(present)
        return {name: value for name, value in options.items() if _counts(name, options)}

    def savings(self, *, assume_meta: bool = False) -> dict[str, Any]:
        """A client that has its own way with large results gets neither previews nor scripts, unless flags ask."""
        options: dict[str, Any] = {}
        if self.meta or assume_meta:
            options["meta"] = "split"
            if self.client.habits.large_results == "whole":
                options["result_tokens"] = _RESULT_TOKENS
                if find_spec("pydantic_monty"):
                    options["scripts"] = "read"
        options |= {name: as_text(self.flags[name]).strip().lower() for name in _FROM_FLAGS if name in self.flags}
        if not any(is_on(options.get(name)) for name in OPTIONS["client"].needs):
            return options
        options["client"] = self.client.name
        usual = self.client.user_file.candidates({"HOME": str(Environment().home)})
        if not self.portable and self.accounts_file not in usual:
            options["client_file"] = str(self.accounts_file)
        return options

    def _places(self, present: Mapping[str, Any]) -> dict[str, str]:
        places = {}
        if "config" in self.flags:
            places["config"] = str(self.config.path)
        data_dir = self.config.settings.data_dir
        is_moved = "data_dir" in present and "data_dir" in self.flags
        is_missing = "data_dir" not in present and data_dir != self._found_by_itself()
        if (is_moved or is_missing) and "secret" not in present:  # its secrets are in the folder that it has
            places["data_dir"] = str(data_dir)
        return places

    def _found_by_itself(self) -> Path:
        """The data folder of a process that a client starts with a bare environment."""
        return LightSettings({}, Environment({"HOME": str(Environment().home)}), ()).data_dir


def check_savings(flags: Flags) -> None:
    """Raises ConfigError for a bad value, and for --detail alone."""
    load_config({name: flags.get(name) for name in ("meta", *_FROM_FLAGS, "config", "data_dir")})
    if "detail" in flags and not is_on(flags.get("meta")):
        raise ConfigError(f"{flag_for('detail')} would have no effect without --meta, so nothing was done.")


def sets_python_variables(translated: Json) -> bool:
    return any(name in object_in(translated, "env") for name in _PYTHON_VARIABLES)


def _counts(name: str, options: Mapping[str, Any]) -> bool:
    """Whether an option still does something."""
    option = OPTIONS[name]
    if option.group == SAVINGS and not is_on(options[name]):
        return False
    return not option.needs or any(is_on(options.get(other)) for other in option.needs)
