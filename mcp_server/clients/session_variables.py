"""Telling the variables that differ by terminal or by a client's session from those that last."""

import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import translate

from mcp_server.clients.records import CLIENTS

_TERMINAL_VARIABLES = (
    *("_", "OLDPWD", "SHLVL", "GPG_TTY", "SSH_TTY", "SSH_CLIENT", "SSH_CONNECTION", "STY"),
    *("WINDOWID", "TMUX", "TMUX_PANE", "TERM_SESSION_ID", "ITERM_SESSION_ID", "WT_SESSION", "ZELLIJ*"),
    *("KITTY_*", "WEZTERM_*", "KONSOLE_DBUS_*", "GNOME_TERMINAL_*", "ALACRITTY_*", "STARSHIP_SESSION_KEY"),
    *("XDG_SESSION_ID", "INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID"),
)
"""None has a name that an entry would set for its own server, such as GNU screen's `WINDOW`."""


def _any_of(globs: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, globs)))


_HABITS = [client.habits for client in CLIENTS.values()]
_NAMES = _any_of([*_TERMINAL_VARIABLES, *(glob for habits in _HABITS for glob in habits.session_variables)])
_FOLDERS = _any_of(glob for habits in _HABITS for glob in habits.session_folders)


def session_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Those that name the terminal or the session."""
    return {name: value for name, value in variables.items() if _NAMES.match(name)}


def lasting_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """All the others, with a PATH that lacks the session's own folders."""
    lasting = {name: value for name, value in variables.items() if not _NAMES.match(name)}
    if "PATH" in lasting:
        folders = lasting["PATH"].split(os.pathsep)
        lasting["PATH"] = os.pathsep.join(folder for folder in folders if not _FOLDERS.match(folder))
    return lasting
