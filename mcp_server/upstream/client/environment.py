"""Which of Ariel's own variables a server gets."""

from collections.abc import Mapping

_INHERITED = (
    *("HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"),
    *("APPDATA", "LOCALAPPDATA", "PATHEXT", "SYSTEMROOT", "TEMP", "USERPROFILE"),
)


def inherited_variables(variables: Mapping[str, str], *, local: bool) -> dict[str, str]:
    """`local` says that Ariel serves on stdio, so its only caller is the person at this machine."""
    return {name: variables[name] for name in _INHERITED if name in variables}
