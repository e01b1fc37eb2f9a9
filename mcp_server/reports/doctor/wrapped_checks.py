"""The checks of `ariel doctor` on wrapped servers: those in the clients' files, and those that have run."""

import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mcp_server.adoption import trial
from mcp_server.adoption.client_file import ClientFile, readable_files
from mcp_server.adoption.consent import is_agreed
from mcp_server.adoption.wrapped_entry import bare_entry, secret_names, wrap_line_of
from mcp_server.clients.model import Client
from mcp_server.config import Config
from mcp_server.config.client_files.server import ClientServer
from mcp_server.config.entry import Entry
from mcp_server.config.tool_rules import misfits
from mcp_server.config.variables import variables_of
from mcp_server.errors import ConfigError
from mcp_server.messages import object_in
from mcp_server.reports.doctor.checks import NEEDS_SIGN_IN, Finding
from mcp_server.reports.doctor.hint_checks import of_wrapped_hints
from mcp_server.reports.doctor.sandbox_checks import of_wrap_line
from mcp_server.wording import counted
from mcp_server.wrap.known import KnownServers
from mcp_server.wrap.line import WrapLine
from mcp_server.wrap.target import typed_options

_AREA = "wrapped"


@dataclass(frozen=True)
class _Wrapped:
    """An entry of a client's file that runs `ariel wrap`."""

    server: ClientServer
    line: WrapLine
    file: ClientFile
    may_start: bool


def of_wrapped(config: Config, client: Client | None, named: Path | None) -> list[Finding]:
    """It starts them, and blocks. A project's file may be a stranger's, so it must have been adopted or named."""
    findings, wrapped = list[Finding](), dict[str, _Wrapped]()
    for file in _files(client, named):
        with suppress(ConfigError):
            file.apply_rules()
        for server in file.servers:
            if not server.is_for(Path.cwd()) or server.entry.get("enabled") is False:
                continue
            try:
                line = wrap_line_of(server)
            except ConfigError as error:
                findings.append(Finding(_AREA, server.name, "fault", f"In {file.path}: {error}"))
                continue
            if line:
                may_start = file.path == named or is_agreed(file, server)
                wrapped[f"{server.name}-{len(wrapped)}"] = _Wrapped(server, line, file, may_start)
    launches = {key: trial.direct_entry(each.server) for key, each in wrapped.items() if _can_be_tried(each, config)}
    trials = trial.try_each(config, {key: (wrapped[key].line.name, entry) for key, entry in launches.items()})
    for key, each in wrapped.items():
        findings += _of_entry(each, trials.get(key))
    names = {each.line.name for each in wrapped.values()}
    findings += _of_last_runs(KnownServers(config.settings.data_dir), names, client is None)
    return [finding for each in wrapped.values() for finding in of_wrap_line(each.line)] + findings


def _files(client: Client | None, named: Path | None) -> list[ClientFile]:
    files = [file for file in readable_files() if client in (None, file.client) and file.path != named]
    if client and named:
        with suppress(ConfigError):  # the check of the client's files names it
            files.append(ClientFile(named, client))
    return files


def _can_be_tried(wrapped: _Wrapped, config: Config) -> bool:
    """An entry of ariel.toml is tried with the others there, and only the client may have a variable."""
    has_address = bool(wrapped.line.command) or "url" in wrapped.line.options
    needed = variables_of(bare_entry(wrapped.server) | {"pass_env": []})
    return wrapped.may_start and has_address and all(name in config.environment.variables for name in needed)


def _of_entry(wrapped: _Wrapped, tried: trial.Trial | None) -> Iterator[Finding]:
    name, path, program = wrapped.line.name, wrapped.file.path, wrapped.server.entry["command"]
    assert wrapped.file.client
    for variable, secret in secret_names(wrapped.line).items():
        if object_in(wrapped.server.entry, "env").get(variable):
            detail = f"The value of {variable} in {path} is not used, since --secret fills it."
            yield Finding(_AREA, name, "fault", detail, f"Remove it, and run `ariel secret set {secret}`.")
    if "$" not in program and not shutil.which(program):
        fix = shlex.join(["ariel", "adopt", wrapped.file.client.name, "--file", str(path)])
        yield Finding(_AREA, name, "fault", f"Its entry in {path} starts {program}, which is not there.", fix)
    elif tried is None:
        yield Finding(_AREA, name, "ok", f"In {path}. It was not started.")
    elif tried.report.needs_sign_in:
        yield Finding(_AREA, name, "fault", NEEDS_SIGN_IN, shlex.join(["ariel", "login", name]))
    elif tried.report.problem:
        yield Finding(_AREA, name, "fault", tried.report.problem, f"Correct its entry in {path}.")
    else:
        detail = f"{counted(len(tried.tools), 'tool')} in {tried.report.seconds:.1f} s, in {wrapped.file.client.title}"
        yield Finding(_AREA, name, "ok", detail)
        options = typed_options(wrapped.line)
        entry = Entry(**{key: options[key] for key in ("exclude_tools", "confirm", "confirm_writes") if key in options})
        for note, is_fault in misfits(entry, {tool["name"]: tool["name"] for tool in tried.tools}):
            yield Finding(_AREA, name, "fault" if is_fault else "note", f"{note}, in {path}.")
        yield from of_wrapped_hints(name, tried.tools, options)


def _of_last_runs(known: KnownServers, in_files: set[str], others_too: bool) -> Iterator[Finding]:
    for server in known.all():
        if server.name not in in_files and not others_too:
            continue
        if server.problem:
            yield Finding(_AREA, server.name, "note", f"Its last run for a client failed: it {server.problem}.")
        elif server.name not in in_files:
            yield Finding(_AREA, server.name, "ok", f"{counted(len(server.tools), 'tool')} when a client last ran it")
        changed = tuple(known.pins(server.name).waiting())
        if changed:
            fix = shlex.join(["ariel", "approve", server.name])
            yield Finding(_AREA, server.name, "note", "It has changed definitions", fix, changed)
