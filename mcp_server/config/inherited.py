"""Which of Ariel's own variables a server gets: what programs need to run and to reach the network."""

import re
import sys
from collections.abc import Mapping

_BASICS = (
    *("HOME", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"),
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"),
)
_PROXIES = ("ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
NETWORK_VARIABLES = (
    *_PROXIES,
    *map(str.lower, _PROXIES),
    *("CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR", "SSL_CERT_FILE"),
    *("NODE_EXTRA_CA_CERTS", "NODE_USE_ENV_PROXY", "NODE_USE_SYSTEM_CA", "UV_NATIVE_TLS"),
)
# The SDK's list for Windows, and TMP. It is repeated here because the SDK takes a second to import.
_WINDOWS = (
    *("APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROCESSOR_ARCHITECTURE"),
    *("PROGRAMDATA", "PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMW6432", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP"),
    *("USERNAME", "USERPROFILE", "WINDIR"),
)
_DOCKER = ("DOCKER_HOST", "DOCKER_CERT_PATH", "DOCKER_CONFIG", "DOCKER_CONTEXT", "DOCKER_TLS_VERIFY")
LOGIN_VARIABLES = (
    *("SSH_AUTH_SOCK", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"),
)
"""The addresses of a person's desktop and agents, which differ from one login to the next."""
_PLAYWRIGHT = re.compile(r"playwright[/-]mcp|mcp-server-playwright")
_CHOOSES_PROFILE = re.compile(
    r"(--|PLAYWRIGHT_MCP_)(user.data.dir|cdp.endpoint|endpoint|extension|config)", re.IGNORECASE
)


def variables_for_privacy(words: list[str]) -> dict[str, str]:
    """For a server that several owners run. Playwright's would hand one's cookies to the next, in a profile on disk."""
    line = " ".join(words)
    if _PLAYWRIGHT.search(line) and not _CHOOSES_PROFILE.search(line):
        return {"PLAYWRIGHT_MCP_ISOLATED": "true"}
    return {}


def inherited_variables(variables: Mapping[str, str], *, local: bool) -> dict[str, str]:
    """`local` says that Ariel serves on stdio, so its only caller is the person whose desktop and agents these are."""
    variables = with_platform_names(variables)
    names = (*_BASICS, *NETWORK_VARIABLES, *_WINDOWS, *((*_DOCKER, *LOGIN_VARIABLES) if local else ()))
    return {name: variables[name] for name in names if name in variables}


def with_platform_names(variables: Mapping[str, str]) -> dict[str, str]:
    """On Windows, `Path` and `PATH` are one variable. The later one wins."""
    return {name.upper() if sys.platform == "win32" else name: value for name, value in variables.items()}
