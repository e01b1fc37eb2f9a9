"""Ariel and its libraries are upgraded or removed under running processes, whose clients go on."""

import os
import shutil
import subprocess
import sys
import sysconfig
from contextlib import ExitStack
from pathlib import Path

import pytest

from mcp_server.installation import PACKAGES, ROOT
from tests.support import web
from tests.support.tour import tour
from tests.support.web import Served, eventually
from tests.support.wire import Wire
from tests.support.wrapping import command_of

SETTINGS = {"ARIEL_SEMANTIC": 0, "ARIEL_SHARED_LINGER": 60}
EVERYTHING = ("--expose", "all", "--scripts", "write", "--result-tokens", "5000")


class Installation:
    """A virtual environment with Ariel in it, as a wheel leaves it. The libraries are links to the tests' own."""

    def __init__(self, folder):
        self.folder, self.ariel = folder, folder / "bin" / "ariel"
        self.libraries = Path(sysconfig.get_path("purelib", vars={"base": folder}))
        self.install()

    def install(self):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", self.folder], check=True)
        unwanted = shutil.ignore_patterns("*.pth", "mypy*", "pip", "onnxruntime", "numpy*", *PACKAGES)
        libraries = sysconfig.get_path("purelib")
        shutil.copytree(libraries, self.libraries, copy_function=link_or_copy, ignore=unwanted, dirs_exist_ok=True)
        for package in PACKAGES:
            shutil.copytree(ROOT / package, self.libraries / package)
        link_or_copy(Path(sys.executable).with_name("monty"), self.ariel.with_name("monty"))
        self.ariel.write_text(f"#!{self.ariel.with_name('python')}\nfrom mcp_server.cli import main\nmain()\n")
        self.ariel.chmod(0o755)

    def remove(self):
        shutil.rmtree(self.folder)

    def upgrade(self):
        """To a version of which nothing works. Ariel's files are written in place, and all else is made anew."""
        unusable = "raise RuntimeError('this is the new version')"
        for path in list(self.libraries.iterdir()):
            if path.name in PACKAGES:
                for file in path.rglob("*.py"):
                    file.write_text(unusable)
            elif path.is_dir():
                shutil.rmtree(path)
                path.mkdir()
                (path / "__init__.py").write_text(unusable)
        shutil.rmtree(self.ariel.parent)


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


@pytest.fixture
def installation(tmp_path, monkeypatch):
    pytest.importorskip("pydantic_monty")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return Installation(tmp_path / "venv")


def snapshots_held_by(pid):
    """It waits until the process has all three: Ariel's files, the libraries and the script worker."""
    if sys.platform != "linux":
        pytest.skip("it reads /proc")

    def held():
        try:
            targets = [link.readlink() for link in Path(f"/proc/{pid}/fd").iterdir()]
        except FileNotFoundError:  # it has just closed one
            return None
        folders = {target for target in targets if target.parent.name == "code"}
        is_done = not any(target.name == "code" for target in targets)
        return is_done and any((folder / "monty").exists() for folder in folders) and folders

    return eventually(held)


def test_every_kind_of_process_goes_on_with_the_code_that_it_started_with(installation, fronts, monkeypatch):
    def start(*words):
        return fronts.enter_context(Wire([installation.ariel, *words], env=SETTINGS))

    server, remote = fronts.server(), fronts.server("http")
    fronts.configure({"up": server, "far": remote})
    monkeypatch.setattr(web, "ARIEL", installation.ariel)
    http = fronts.enter_context(Served(fronts.folder / "http", *EVERYTHING, toml=fronts.config.read_text(), semantic=0))
    private = start("serve", *EVERYTHING, "--config", fronts.config, "--data-dir", fronts.folder / "private")
    front = start("serve", *EVERYTHING, "--shared", *fronts.place)
    wrap = ("wrap", "fx", *fronts.place)
    plain = start(*wrap, "--", *command_of(server))
    shared = start(*wrap, "--share", "owner", "--", *command_of(server))
    saving = start(*wrap, "--scripts", "write", "--result-tokens", "500", "--", *command_of(server))
    distant = start(*wrap, "--url", remote.entry["url"])
    keepers = [fronts.status()["pid"], *(each.process.pid for each in (http, private, saving, distant))]
    assert len({frozenset(snapshots_held_by(pid)) for pid in keepers}) == 1
    assert not (fronts.data / "ariel.db").exists()

    installation.upgrade()
    for client in (private, front, http.client(http.key(operator=True))):
        tour(client, admin=False)
        assert client("up_echo", text="a") == client("far_echo", text="a") == {"text": "a"}
        assert "ariel_result" in str(client.call("up_big", {"size": 200_000}))
        assert client("ariel_run", code="6 * 7") == 42
    for relay in (plain, shared, saving, distant):
        assert relay.tools() and relay("echo", text="a") == {"text": "a"}
    assert "ariel_result" in str(saving.call("big", {"size": 200_000}))
    assert saving("ariel_run", code="await call('echo', text='a')") == {"text": "a"}
    before = plain("pid")
    assert fronts.command("restart", "fx").returncode == 0 and plain("pid") != before


def test_a_front_outlasts_a_time_without_any_installation(installation, fronts):
    front = fronts.enter_context(Wire([installation.ariel, "serve", "--shared", *fronts.place], env=SETTINGS))
    front("think", text="The heron is grey")
    old = snapshots_held_by(fronts.status()["pid"])
    installation.remove()
    fronts.kill()
    eventually(lambda: "Ariel cannot start again" in front.stderr)
    assert "Ariel cannot start again" in front.error("dream", query="heron")

    installation.install()
    version = installation.libraries / "mcp_server" / "__init__.py"
    version.write_text(version.read_text() + '__version__ = "99.0"\n')
    assert "heron" in front("dream", query="heron")["summary"]
    [process] = fronts.status()["processes"]
    assert process["version"] == "99.0"
    new = snapshots_held_by(process["pid"])
    assert new != old and new == set((fronts.folder / "cache" / "ariel" / "code").iterdir())


def test_a_snapshot_in_use_is_kept_a_damaged_one_is_made_again_and_none_is_needed(installation, tmp_path):
    with ExitStack() as stack:

        def start():
            wire = stack.enter_context(Wire([installation.ariel, "serve"], env=SETTINGS))
            return wire, snapshots_held_by(wire.process.pid)

        first, old = start()
        (installation.libraries / "slots" / "added.py").touch()
        _, new = start()
        assert new != old and all(folder.exists() for folder in old)

        [own] = [folder for folder in new - old if not (folder / "sqlalchemy").exists()]
        (own / "slots" / "store" / "database.py").write_text("raise RuntimeError('damaged')")
        assert start()[0]("think", text="The heron is grey")

        shutil.rmtree(tmp_path / "cache")
        assert "heron" in first("dream", query="heron")["summary"]
