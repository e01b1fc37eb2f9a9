"""A prepared home in which any command can run, and what a person could observe of one run there."""

import http.client
import json
import re
import shlex
import shutil
import socket
import threading
import time
from contextlib import chdir, closing
from dataclasses import replace
from itertools import takewhile
from types import SimpleNamespace
from unittest.mock import Mock

import httpx2
import pytest
import tomlkit

from mcp_server.audit_log import FILE_NAME, CallRecord
from tests.support.console import Outcome, tool, with_servers
from tests.support.foreign import entity, write_lines
from tests.support.harness import InProcess
from tests.support.replay_server import replay_config
from tests.support.web import eventually
from tests.support.wire import ARIEL, Wire, run

_DAY = 86_400
_DATA = ("share/ariel", "project/other")
_NOISE = re.compile(
    r"""\d{4}-?\d\d-?\d\d(?:[T _-][\d:.+-]+(?:Z-\w{4}|Z)?)?  # dates, also in file names
    | [\d,.]+\ m?s\b | "(?:seconds|\w+_ms|pid|bytes)":\ [\d.]+ | process\ \d+ | "stopped":\ \[\s*\d+
    | (?<=127\.0\.0\.\d:)\d+ | (?<=/authorize\?)\S+ | test_\d+  # ports, sign-in addresses, PostgreSQL schemas
    | \d{13}(?=\.v1)  # files of the record
    | \b[0-9a-f]{8}\b | \bariel_[\w-]{30,}  # keys
    """,
    re.VERBOSE,
)


class World:
    """The default config and data folder, with `other.toml` and `other` beside them in the working folder."""

    def __init__(self, folder, provider, remote):
        self.root, self._saved = folder / "world", folder / "saved"
        self._provider, self._remote = provider, remote
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._values = {"{port}": str(probe.getsockname()[1])}
        """The words that stand for something in a line."""

    def enter(self, cli, request):
        self._cli, self._fixture = cli, request.getfixturevalue
        self._patch = self._fixture("monkeypatch")
        for name, folder in {"HOME": "home", "XDG_CONFIG_HOME": "config", "XDG_DATA_HOME": "share"}.items():
            self._patch.setenv(name, str(self.root / folder))
        self._patch.setenv("EDITOR", """sh -c 'echo corrected >> "$0"'""")
        self._patch.setenv("ARIEL_PORT", "0")
        self._patch.setenv("ARIEL_SHARED_LINGER", "60")
        if not self._saved.exists():
            self._prepare()

    def observe(self, line, before="", then=""):
        """The line's outcome in the world as prepared, and all that it shows: stderr is no part of that."""
        self._restore()
        if before:
            self._succeed(before)
        untouched = self._files()
        outcome = self._run(line)
        changed = [path for path, _ in self._files().items() - untouched.items()]
        if line.startswith(("memory ", "store ")):  # any --user-id makes an audit line
            changed = [path for path in changed if path.name != FILE_NAME]
        written = list(map(self._describe, changed))
        later = self._succeed(then) if then else ""
        seen = {"status": str(outcome.status), "stdout": outcome.out, "later": later}
        seen["written"] = "\n".join(sorted(_NOISE.sub("#", text) for text in written))
        return outcome, {name: _NOISE.sub("#", text) for name, text in seen.items()}

    def _prepare(self):
        for folder in ("home/.cursor", "config/ariel", "project/.cursor"):
            (self.root / folder).mkdir(parents=True)
        self._patch.chdir(self.root / "project")
        self._write_configs()
        self._write_clients_files()
        write_lines(self.root / "project/memory.jsonl", [entity("Ann", "person")])
        for data in _DATA:
            self._fill(self.root / data)
        self._succeed("catalog")  # only the default data folder has the server's catalog
        self._succeed("login tracker --config remote.toml")
        self._succeed("store export mine.json")
        self._values["{key}"] = self._cli.json("keys", "create", "ann")["id"]
        self._succeed("keys create ben --data-dir other")
        listed = self.root / "config/ariel/catalogs.json"
        listed.write_text(listed.read_text().replace("Buys one", "Buys two"))  # so there is something to approve
        self._tokens = dict(self._provider.access)
        shutil.copytree(self.root, self._saved)

    def _write_configs(self):
        shop = [tool("buy", "Buys one."), tool("pay"), *(tool(f"aisle{number}") for number in range(40))]
        surface = {"expose": "agent,upstreams", "meta": True}
        path = with_servers(
            self.root / "config/ariel", {"shop": shop}, entries={"shop": {"confirm": ["pay"]}}, mcp=surface
        )
        usual = tomlkit.parse(path.read_text()).unwrap()
        configs = {
            "other": usual | {"mcp": {"expose": "write,upstreams", "data_dir": "other"}},
            "large": {"tiers": {f"tier{number}": {"tools": ["wiki_add"]} for number in range(25)}},
            "remote": {"servers": {"tracker": {"url": self._remote.url, "share": "owner"}}},
        }
        for name, config in configs.items():
            (self.root / f"project/{name}.toml").write_text(tomlkit.dumps(config))

    def _write_clients_files(self):
        listed = self.root / "home/catalogs.json"
        listed.write_text(json.dumps({"mall": [tool("browse")]}))
        started = replay_config(listed)["mcpServers"]["mall"]
        clients = {
            "home/.cursor/mcp.json": {"mcpServers": {"mall": started, "kiosk": started | {"env": {"SIZE": "small"}}}},
            "home/.claude.json": {"projects": {str(self.root / "project"): {"mcpServers": {"stall": started}}}},
            "project/.cursor/mcp.json": {"mcpServers": {"stall": started}},
            "project/secret.json": {"mcpServers": {"shop": started | {"env": {"TOKEN": "hunter2"}}}},
            "project/client.json": {"mcpServers": {"shop": started | {"env": {"SIZE": "large"}}}},
        }
        for name, content in clients.items():
            (self.root / name).write_text(json.dumps(content))

    def _fill(self, data):
        """Each owner, layer and data folder has its own texts under the same keys. So has the project `gone`."""
        gone = self.root / "gone"
        gone.mkdir()
        with chdir(gone), InProcess(data_dir=data, expose="all") as ariel:
            ariel.clock.time = time.time() - 4 * _DAY
            for owner in ("default", "alice"):
                for version in ("ed", "sam"):
                    ariel("memory_remember", key="editor", value=f"The editor was {version}", user_id=owner)
            ariel("memory_remember", key="pager", value="less")
            if data.name == "other":
                ariel("memory_remember", key="browser", value="lynx")
        gone.rmdir()
        with InProcess(data_dir=data, expose="all") as ariel:
            ariel.clock.time = time.time() - 3 * _DAY
            for owner in ("default", "alice"):
                for version in ("vi", "nano", "emacs"):
                    text = f"{owner}'s editor in {data.name} is {version}"
                    ariel("memory_remember", key="editor", value=text, user_id=owner)
                for layer, shell in (("user", "zsh"), ("agent", "dash"), ("agent", "bash")):
                    ariel("memory_remember", key="shell", value=shell, layer=layer, user_id=owner)
                ariel("memory_episode_save", summary="Changed the editor", layer="agent", user_id=owner)
                ariel("memory_remember", key="diary", value="Not for all", visibility="private", user_id=owner)
        self._succeed(f"store backup --data-dir {shlex.quote(str(data))}")
        times = (time.time(), time.time() - 9 * _DAY)
        calls = [CallRecord(moment, "default", f"{data.name}_tool", "flat", "ok", 1, 30_000) for moment in times]
        (data / FILE_NAME).write_text("".join(json.dumps(call._asdict()) + "\n" for call in calls))

    def _restore(self):
        """The project stays the same folder, so that its catalogs stay cached."""
        project = self.root / "project"
        for path in [*project.iterdir(), *(path for path in self.root.iterdir() if path != project)]:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
        shutil.copytree(self._saved, self.root, dirs_exist_ok=True)
        self._patch.chdir(self.root / "project")
        self._provider.access.update(self._tokens)

    def _files(self):
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}

    def _describe(self, path):
        """A data folder's files are only named. What is in them shows in a later call."""
        name = str(path.relative_to(self.root))
        if name.startswith(_DATA):
            return name
        return f"{name}: {path.read_text()}"

    def _succeed(self, line):
        outcome = self._run(line)
        assert outcome.status == 0, outcome
        return outcome.out

    def _run(self, line):
        """As in a shell, a line may start with variables."""
        words = shlex.split(line)
        variables = list(takewhile(lambda word: "=" in word, words))
        words = [self._values.get(word, word) for word in words[len(variables) :]]
        runners = {
            "serve": self._serve,
            "hook": self._hook,
            "login": self._login,
            "status": self._status,
            "restart": self._with_background,
            "store move": self._move,
            "model pull": self._pull,
            "model": self._with_model,
        }
        runner = runners.get(" ".join(words[:2])) or runners.get(words[0], self._cli)
        with pytest.MonkeyPatch.context() as self._for_one_run:
            for variable in variables:
                self._for_one_run.setenv(*variable.split("=", 1))
            return runner(*words)

    def _serve(self, *words):
        """What a client gets, on whichever transport the server announces."""
        server = Wire([ARIEL, *words])
        try:
            if "--log-level" not in words:
                eventually(lambda: re.search(r"serving .*\n", server.stderr) or server.process.poll() is not None)
            address = re.search(r"listening on http://([\d.]+):(\d+)", server.stderr)
            if address:
                answers = [address[1], address[2] == self._values["{port}"], *_http_statuses(*address.groups())]
                server.process.terminate()
            else:
                server.__enter__()
                answers = [server.tools(), "serving" in server.stderr]
                if "dream" in server.names():
                    answers.append(server("dream", query="editor"))
                if "shop_buy" in server.names():
                    server.call("shop_buy", {})
        finally:
            server.__exit__()
            background = self._cli("stop", "--json").out
        return Outcome(0, json.dumps(answers) + background, server.stderr)

    def _hook(self, *words):
        """A hook always exits 0, so a complaint stands for its failure."""
        event = {"hook_event_name": "UserPromptSubmit", "prompt": "Remember that the editor is emacs, not vi"}
        done = run(*words, stdin=None, input=json.dumps(event))
        return Outcome(int(bool(done.stderr)), done.stdout + self._cli("stop", "--json").out, done.stderr)

    def _login(self, *words):
        """The person at the browser takes a moment, and gives up when the command has ended."""
        ended = threading.Event()

        def browse(url):
            if not ended.wait(0.5):
                httpx2.get(self._provider.approve(url), trust_env=False)
            return True

        self._for_one_run.setattr("webbrowser.open", browse)
        outcome = self._cli(*words)
        ended.set()
        return outcome

    def _status(self, *words):
        """The person presses Ctrl-C at the second pause."""
        clock = SimpleNamespace(sleep=Mock(side_effect=[None, KeyboardInterrupt]))
        self._for_one_run.setattr("mcp_server.cli.commands.status.time", clock)
        outcome = self._cli(*words)
        if outcome.status == 130:
            return replace(outcome, status=0)
        return outcome

    def _with_background(self, *words):
        with Wire([ARIEL, "serve", "--shared"], env={"ARIEL_SHARED_LINGER": 0}):
            return self._cli(*words)

    def _move(self, *words):
        return self._cli(*words, self._fixture("postgres").empty_database())

    def _pull(self, *words):
        endpoint = self._fixture("hub")[0]["HF_ENDPOINT"]
        template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        self._for_one_run.setenv("NO_PROXY", "*")
        self._for_one_run.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        self._for_one_run.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        self._for_one_run.setattr("huggingface_hub.hf_api.api.endpoint", endpoint)
        return self._cli(*words)

    def _with_model(self, *words):
        self._for_one_run.setenv("ARIEL_MODEL", str(self._fixture("model_folder")))
        return self._cli(*words)


def _http_statuses(host, port):
    """Of a request without a key, under the server's own name and under a public one."""
    for name in (f"{host}:{port}", "ariel.example"):
        with closing(http.client.HTTPConnection(host, int(port), timeout=60)) as connection:
            connection.request("POST", "/mcp", "{}", {"Host": name})
            yield connection.getresponse().status
