"""docs/guides/team.md, and the files that it installs. The machine is a folder, and `Service` stands in for systemd."""

import json
import os
import pwd
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from dotenv import dotenv_values

from tests.support.upstreams import Fixtures
from tests.support.web import Web, eventually
from tests.support.wire import ARIEL, MODERN

ROOT = Path(__file__).resolve().parents[2]
GUIDE = (ROOT / "docs" / "guides" / "team.md").read_text(encoding="utf-8")
UNIT = (ROOT / "deploy" / "ariel.service").read_text(encoding="utf-8")
PLACES = re.compile(r"(?<![\w/])(/etc/ariel|/etc/systemd/system|/opt/ariel|/var/lib/ariel|/usr/local/bin)")


def blocks(heading, language):
    section = GUIDE.split(f"## {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


def under(machine, text):
    return PLACES.sub(lambda place: f"{machine}{place[0]}", text)


class Service:
    """Runs the unit's command lines with only the variables that systemd would give."""

    def __init__(self, machine):
        self.unit = dict(re.findall(r"^(\w+)=(.*)$", under(machine, UNIT), re.MULTILINE))
        self.process, self._log = None, machine / "journal"

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        folder = self.unit["WorkingDirectory"]
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, self._log.open("w") as log:
            systemd.bind("")  # a free abstract address
            systemd.settimeout(0.1)
            env = {"HOME": folder, "NOTIFY_SOCKET": f"@{systemd.getsockname()[1:].decode()}"}
            env |= dotenv_values(self.unit["EnvironmentFile"])
            command = shlex.split(self.unit["ExecStart"])
            self.process = subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stderr=log)
            assert eventually(lambda: self._heard(systemd)) == b"READY=1"
        self.port = int(re.search(r"listening on http://127\.0\.0\.1:(\d+)", self.log)[1])

    def _heard(self, systemd):
        assert self.process.poll() is None, self.log
        try:
            return systemd.recv(100)
        except TimeoutError:
            return None

    def reload(self):
        subprocess.run(shlex.split(self.unit["ExecReload"].replace("$MAINPID", str(self.process.pid))), check=True)
        eventually(lambda: "nothing has changed" in self.log)

    def stop(self):
        if self.process:
            self.process.terminate()
            assert self.process.wait(60) == 0, self.log
            self.process = None

    def restart(self):
        self.stop()
        self.start()

    enable = start


class Machine:
    """Follows the guide. It leaves out what needs root or a network, and links each release to the installed Ariel."""

    def __init__(self, folder, fixtures):
        self.folder, self.service = folder, Service(folder)
        self.checkout = folder / "checkout"
        for place in ("etc/systemd/system", "usr/local/bin", "var/lib/ariel", "checkout/deploy"):
            (folder / place).mkdir(parents=True)
        for release in ("first", "second"):
            (folder / "opt/ariel" / release).mkdir(parents=True)
            (folder / "opt/ariel" / release / "bin").symlink_to(Path(ARIEL).parent)
        self.remote = fixtures.server("http")
        for file in (ROOT / "deploy").iterdir():
            text = re.sub(r"https://\w+\.example\.com/mcp", self.remote.entry["url"], under(folder, file.read_text()))
            text = text.replace('" = ariel ]', f'" = {pwd.getpwuid(os.geteuid()).pw_name} ]')
            (self.checkout / "deploy" / file.name).write_text(text.replace("[mcp]\n", "[mcp]\nport = 0\n"))
        (self.checkout / "alice.token").write_text("the-token-of-alice\n")
        local = fixtures.server().entry
        npx = folder / "usr/local/bin/npx"
        npx.write_text(f"#!/bin/sh\nexec {shlex.join([local['command'], *local['args']])}\n")
        npx.chmod(0o755)

    def follow(self, heading, which=slice(None)):
        """What each `ariel` command printed."""
        printed = []
        for line in "".join(blocks(heading, "sh")[which]).splitlines():
            match shlex.split(line, comments=True):
                case ["ariel", *_]:
                    printed.append(self.run(line))
                case ["sudo", "systemctl", action, *_]:
                    getattr(self.service, action)()
                case ["sudo", "install" | "ln" | "cp" | "mv", *_]:
                    self.run(line.removeprefix("sudo ").replace(" -g ariel", ""))
        return printed

    def run(self, line):
        env = {"HOME": f"{self.folder}/var/lib/ariel", "PATH": f"{self.folder}/usr/local/bin:{os.defpath}"}
        command = ["sh", "-c", under(self.folder, line)]
        done = subprocess.run(command, cwd=self.checkout, env=env, capture_output=True, text=True)
        assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
        return done.stdout

    def client(self, key):
        [entry] = json.loads(blocks("Give out keys", "json")[0])["mcpServers"].values()
        headers = {name: value.replace("${TEAM_KEY}", key.strip()) for name, value in entry["headers"].items()}
        return Web(self.service.port, era=MODERN, headers=headers | {"Host": entry["url"].split("/")[2]})


@pytest.fixture
def machine(tmp_path):
    if sys.platform != "linux":
        pytest.skip("the guide is for Linux")
    with Fixtures(tmp_path) as fixtures:
        made = Machine(tmp_path, fixtures)
        fixtures.callback(made.service.stop)
        made.follow("Install")
        yield made


def test_systemd_accepts_the_unit(machine):
    if not shutil.which("systemd-analyze"):
        if os.environ.get("CI"):
            pytest.fail("CI must verify the unit, but systemd-analyze is not installed")
        pytest.skip("systemd-analyze is not installed")
    unit = machine.folder / "etc/systemd/system/ariel.service"
    unit.write_text(re.sub(r"^#(?=\w+=)", "", unit.read_text(), flags=re.MULTILINE))  # with its optional lines
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and "ariel.service" not in done.stderr, done.stderr  # a wrong key is only a warning


def test_the_guide_shows_the_config_that_it_installs():
    installed = (ROOT / "deploy" / "ariel.toml").read_text(encoding="utf-8")
    assert tomllib.loads(blocks("Choose the servers", "toml")[0]) == tomllib.loads(installed)


def test_the_guide_from_start_to_end(machine, postgres):
    [doctor] = machine.follow("Choose the servers")
    assert re.search(r"ok +code", doctor)
    machine.follow("Start the service")
    key, bobs_key, *_ = machine.follow("Give out keys")

    def remembered():
        return json.dumps(machine.client(key)("dream", query="tea"))

    alice = machine.client(key)
    assert alice("code_echo", text="hi") == alice("tracker_echo", text="hi") == {"text": "hi"}
    assert alice("notes_env")["env"]["MEMORY_FILE_PATH"].endswith("/notes-alice.jsonl")
    assert [name for name in machine.client(bobs_key).names() if name.endswith("_echo")] == ["tracker_echo"]
    alice("think", text="Alice drinks green tea")

    catalog, status, usage = machine.follow("Check it")
    assert "code" in catalog and "code is per owner" in status and "alice" in usage
    assert "notes was restarted for alice" in machine.follow("Change it")[0]

    machine.follow("Back up and restore", slice(1))
    machine.client(key)("think", text="Bob spilled the black tea")
    machine.follow("Back up and restore", slice(1, None))
    assert "green" in remembered() and "black" not in remembered()

    machine.follow("Upgrade")
    machine.client(key)("think", text="Carol brought white tea")
    machine.run("ariel keys revoke --user-id bob")
    machine.follow("Go back")
    keys = json.loads(machine.run("ariel keys list --json"))
    assert [key["user_id"] for key in keys if key["revoked"]] == ["bob"]
    assert "green" in remembered() and "white" not in remembered()

    with (machine.folder / "etc/ariel/ariel.env").open("a") as env:
        env.write(re.sub("postgresql://[^']*", postgres.empty_database(), blocks("Move to PostgreSQL", "ini")[0]))
    assert "verified" in machine.follow("Move to PostgreSQL")[0]
    (machine.folder / "var/lib/ariel/data/ariel.db").unlink()
    assert "green" in remembered()


def test_the_images_command_serves_and_its_health_check_says_so(tmp_path):
    dockerfile = (ROOT / "Dockerfile").read_text(encoding="utf-8").replace("\\\n", "")
    steps = dict(re.findall(r"^([A-Z]+) (.*)$", dockerfile, re.MULTILINE))
    env = dict(pair.split("=") for pair in steps["ENV"].split())
    assert env["ARIEL_DATA_DIR"] == steps["VOLUME"] and not steps["USER"].startswith(("0", "root"))
    env["PATH"] = env["PATH"].replace("/opt/ariel/bin", str(Path(ARIEL).parent)).replace("$PATH", os.defpath)
    for name in ("ARIEL_CONFIG", "ARIEL_DATA_DIR"):
        env[name] = str(tmp_path / Path(env[name]).name)
    Path(env["ARIEL_CONFIG"]).touch()
    env |= {"HOME": str(tmp_path), "ARIEL_HOST": "127.0.0.1", "ARIEL_PORT": "0"}
    check, log = json.loads(steps["HEALTHCHECK"].partition(" CMD ")[2]), tmp_path / "log"

    command = json.loads(steps["ENTRYPOINT"]) + json.loads(steps["CMD"])
    with log.open("w") as stderr, subprocess.Popen(command, env=env, stderr=stderr) as server:
        try:
            env["ARIEL_PORT"] = eventually(lambda: re.search(r"listening on \S+:(\d+)", log.read_text()))[1]
            assert subprocess.run(check, env=env).returncode == 0
        finally:
            server.terminate()
    assert subprocess.run(check, env=env, capture_output=True).returncode == 1
