"""From an entry's `sandbox` to the rules of its launch."""

from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from mcp_server.config.entry import Entry, SandboxTable
from mcp_server.config.openapi import is_url
from mcp_server.config.variables import EntryError
from mcp_server.installation import PACKAGES, ROOT, package_variables
from mcp_server.sandbox.rules import Rules, SandboxError, checked_project


def rules_of(entry: Entry, folder: Path, project: Path, home: Path, expand: Callable[[str], str]) -> Rules | None:
    """Relative paths start at `folder`. Raises EntryError."""

    def filled(texts: list[str]) -> list[str]:
        values = list(map(expand, texts))
        if not all(values):  # it would stand for the whole of `folder`
            raise EntryError("its `sandbox` has an empty path or host. Remove it")
        return values

    if entry.sandbox is False:
        return None
    try:
        rules = Rules()
        if isinstance(entry.sandbox, SandboxTable):
            read = [folder / path for path in filled(entry.sandbox.read)]
            write = [folder / path for path in filled(entry.sandbox.write)]
            rules = rules.allowing(read, write, filled(entry.sandbox.hosts))
        elif not entry.openapi:
            own_folder = [folder / path for path in filled([entry.cwd])] if entry.cwd else []
            read = [checked_project(path, home) for path in own_folder if not path.is_relative_to(project)]
            rules = rules.allowing(read, [checked_project(project, home)], ())
        if entry.openapi:
            rules = _with_api(rules, expand(entry.openapi), expand(entry.url), folder)
    except SandboxError as error:
        raise EntryError(str(error)) from None
    if entry.env_file:
        return rules._replace(fixed=(str(folder / expand(entry.env_file)),))
    return rules


def _with_api(rules: Rules, document: str, url: str, folder: Path) -> Rules:
    """The entry has already named these. The child is Ariel's own code, wherever that is installed."""
    code = [ROOT / package for package in PACKAGES]
    code += [Path(path).absolute() for path in package_variables().get("PYTHONPATH", "").split(":") if path]
    rules = rules._replace(program=tuple(map(str, code)))
    if is_url(document):
        return rules.allowing((), (), [_host_of(url), _host_of(document)])
    return rules.allowing([folder / document], (), [_host_of(url)])


def _host_of(url: str) -> str:
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    if parts.port:
        return host
    return f"{host}:{443 if parts.scheme == 'https' else 80}"
