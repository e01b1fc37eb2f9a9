"""The checks of `ariel doctor --client` that read the client's own files."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mcp_server.adoption import own_hooks, trial
from mcp_server.adoption.client_file import ClientFile, command_line_of, layered, settings_of
from mcp_server.adoption.consent import is_agreed
from mcp_server.adoption.editing import merge
from mcp_server.adoption.editing.safe_write import EditError, KeptFile
from mcp_server.adoption.importing import entry_of
from mcp_server.clients.model import Client, Kind
from mcp_server.config import Config, load_config
from mcp_server.config.client_files.server import ClientServer
from mcp_server.config.environment import Environment
from mcp_server.errors import ConfigError
from mcp_server.gateway import Gateway
from mcp_server.reports.doctor.checks import Finding
from mcp_server.settings import ENV_PREFIX
from mcp_server.upstream.entries import ServedEntry
from mcp_server.wording import counted

_AREA = "client"


class ClientSetUp:
    """What a client runs in this folder: the servers of the user's file, and over them those of the project's.

    A project's file may be a stranger's, so nothing that it names is started unless it was asked for or adopted.
    """

    def __init__(self, client: Client, named: Path | None) -> None:
        self._client = client
        self._findings: list[Finding] = []
        self._paths = _files_to_read(client, named)
        self._servers: dict[str, ClientServer] = {}
        self._untrusted: list[ClientServer] = []
        self._ariel: tuple[ClientServer, Path] | None = None
        for path in dict.fromkeys(self._paths):
            if not path.exists() and path != named:
                continue
            try:
                self._read(path, path == named)
            except ConfigError as error:
                self._findings.append(Finding(_AREA, "file", "fault", str(error)))

    def _read(self, path: Path, is_named: bool) -> None:
        file = ClientFile(path, self._client)
        file.apply_rules()
        here = [server for server in file.servers if server.is_for(Path.cwd()) and not server.built_in]
        self._servers |= {server.name: server for server in here}
        if not is_named:
            self._untrusted += [server for server in here if not is_agreed(file, server)]
        if file.ariel and file.ariel not in self._untrusted:
            self._ariel = file.ariel, path

    def config_of_entry(self, shell: Config) -> Config:
        """The config with the settings of Ariel's entry. Flags beat them, and they beat this shell's."""
        if self._ariel is None:
            return shell
        ariel, path = self._ariel
        own = settings_of(ariel, (ENV_PREFIX, "OTEL_"))
        variables = layered(shell.environment.variables, own)
        try:
            config = load_config(shell.flags, Environment(variables, shell.environment.cwd))
        except ConfigError as error:
            raise ConfigError(f"With the settings of Ariel's entry in {path}: {error}") from None
        place = f" in {self._client.title}'s entry"
        sources = {name: source + place if source in own else source for name, source in config.sources.items()}
        return replace(config, sources=sources)

    def count_other_tools(self, config: Config) -> int:
        """Start the client's other servers and count their tools, if it limits the number of tools. It blocks."""
        others = self._others()
        if not others:
            return 0
        names = tuple(server.name for server in others)
        if not any(limit.kind is Kind.TOOL_COUNT for limit in self._client.limits):
            self._findings.append(Finding(_AREA, "other servers", "ok", f"{len(others):,} beside Ariel", about=names))
            return 0
        safe = [server for server in others if not server.obstacles and server not in self._untrusted]
        entries = {server.name: entry_of(server, scoped=False) for server in safe}
        trials = trial.try_servers(config, entries)
        tools = {
            name: len(trial.seen_by_client(found.tools, entries[name]))
            for name, found in trials.items()
            if not found.report.problem
        }
        total = sum(tools.values())
        if tools:
            detail = f"The limit also counts {counted(total, 'tool')} of"
            self._findings.append(Finding(_AREA, "other servers", "ok", detail, about=tuple(tools)))
        unknown = tuple(name for name in names if name not in tools)
        if unknown:
            fix = "--project also starts those of this project's file." if self._untrusted else None
            self._findings.append(Finding(_AREA, "other servers", "note", "Not started, so not counted", fix, unknown))
        return total

    def findings(self, gateway: Gateway) -> Iterator[Finding]:
        yield self._of_entry()
        yield from self._of_hooks()
        yield from self._findings
        hidden = trial.hidden_servers(gateway)
        served = [view.served for name, view in trial.views_of(gateway).items() if name not in hidden]
        twice = tuple(other.name for other in self._others() if any(_is_same(other, server) for server in served))
        if twice:
            detail = f"Both {self._client.title} and Ariel serve"
            fix = "Take them out of one. Through Ariel's entry, the client's own rules for them do not hold."
            yield Finding(_AREA, "listed twice", "note", detail, fix, twice)

    def _of_entry(self) -> Finding:
        name = self._client.name
        if any(server.is_ariel for server in self._untrusted):
            detail = "This project's file has an entry for Ariel, whose settings are not checked."
            return Finding(_AREA, "entry", "note", detail, "Add --project.")
        if self._ariel is None:
            detail = f"There is none for Ariel in {self._paths[0]}, so this shell's settings are checked."
            return Finding(_AREA, "entry", "note", detail, f"ariel adopt {name}")
        ariel, path = self._ariel
        if ariel.entry.get("enabled") is False:
            return Finding(_AREA, "entry", "fault", f"Ariel's entry in {path} is switched off.", "Switch it on there.")
        program = ariel.entry["command"]
        is_plain_name = "$" not in program and " " not in program
        if is_plain_name and not shutil.which(program):
            detail = f"Ariel's entry in {path} starts {program}, which is not there."
            return Finding(_AREA, "entry", "fault", detail, f"ariel install {name} --write")
        problems = command_line_of(ariel).problems
        if problems:
            detail = f"Ariel's entry in {path} has a bad command line. {' '.join(problems)}"
            return Finding(_AREA, "entry", "fault", detail, "Correct its arguments there. See `ariel serve --help`.")
        return Finding(_AREA, "entry", "ok", f"In {path}. Its settings are the ones checked here.")

    def _of_hooks(self) -> Iterator[Finding]:
        if self._client.hooks is None:
            return
        for project, flag in ((None, ""), (Path.cwd(), " --project")):
            path = own_hooks.hooks_file(self._client, project)
            if project and path == own_hooks.hooks_file(self._client, None):
                continue
            try:
                program = own_hooks.missing_program(merge.parsed(KeptFile(path).text, "json"))
            except EditError as error:
                yield Finding(_AREA, "hooks", "note", f"{path} was not checked: {error}.")
                continue
            if program:
                detail = f"Ariel's hooks in {path} start {program}, which is not there."
                yield Finding(_AREA, "hooks", "fault", detail, f"ariel adopt {self._client.name} --hooks{flag}")

    def _others(self) -> list[ClientServer]:
        return [
            server
            for server in self._servers.values()
            if not server.is_ariel and server.entry.keys() & {"command", "url"} and server.entry.get("enabled", True)
        ]


def _files_to_read(client: Client, named: Path | None) -> list[Path]:
    """The user's file, and then the project's. A named file stands in for one or the other."""
    of_project = [Path(name).absolute() for name in client.project_files]
    if named is None:
        return [client.user_file.path(), *of_project]
    if named in of_project:
        return [client.user_file.path(), named]
    return [named]


def _is_same(other: ClientServer, server: ServedEntry) -> bool:
    if other.name in (server.name, server.tier):
        return True
    return _address(other.entry) == _address(server.entry.model_dump())


def _address(entry: dict[str, object]) -> list[object]:
    return [entry.get(key) or None for key in ("command", "args", "url", "env", "headers")]
