"""Real servers under real trouble. `scripts/bench crash` kills them many more times."""

import json
import os
import re
import resource
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.stores import episodes, found, values
from tests.support.wire import ARIEL, Wire, run, serve


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data"


def environment(folder, database=None):
    settings = {"data_dir": folder, "expose": "all", **(database or {})}
    return {f"ARIEL_{name.upper()}": value for name, value in settings.items()}


def test_an_acknowledged_write_survives_kill_9(folder, database, start):
    with serve(env=environment(folder, database)) as server:
        for number in range(20):
            server("memory_remember", key=f"key {number}", value=f"value{number}")
        server.process.kill()
    after = start(expose="all", **database)
    assert values(after) == {f"key {number}": f"value{number}" for number in range(20)}
    assert "value19" in found(after, "value19")


def test_four_servers_started_together_on_a_new_store_lose_no_write(folder, database, start):
    def write(name, server):
        for number in range(25):
            server("memory_episode_save", summary=f"{name}{number}")

    with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        # All four are up before any opens the store, so that they race to create it.
        servers = [serve(env=environment(folder, database)) for _ in range(4)]
        list(pool.map(write, "abcd", [stack.enter_context(server) for server in servers]))
        assert not re.search("(?i)lock|error", "".join(server.stderr for server in servers))
    written = [f"{name}{number}" for name in "abcd" for number in range(25)]
    assert sorted(episodes(start(expose="all", **database))) == sorted(written)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to cap another process's file sizes")
def test_a_full_disk_is_explained_destroys_nothing_and_needs_no_restart(folder):
    def cap_files(size):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    text = "Written before the disk filled. " * 1000
    with serve(env=environment(folder)) as server:
        server("memory_episode_save", summary=text)
        saved = server("memory_backup", action="now")["name"]
        cap_files(20_000)
        errors = [
            server.error("memory_episode_save", summary="Does not fit"),
            server.error("memory_backup", action="now"),
            server.error("memory_backup", action="restore", backup_name=saved),
            server.error("memory_data", action="export"),
            server.error("memory_sync_replica"),
        ]
        assert all(re.search("disk is (not )?full", error) for error in errors), errors
        assert episodes(server) == [text]
        assert [path.name for path in folder.glob("*/*")] == [saved]
        cap_files(resource.RLIM_INFINITY)
        server("memory_episode_save", summary="Fits again")
        assert episodes(server) == ["Fits again", text]


def test_a_read_only_folder_is_explained_destroys_nothing_and_needs_no_restart(folder):
    # Root ignores permissions, unless it gives up the capability to.
    bound = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
    if bound and not shutil.which("setpriv"):
        pytest.skip("as root this needs setpriv")
    folder.mkdir(mode=0o500)
    with Wire([*bound, ARIEL, "serve"], env=environment(folder)) as server:
        assert "writable" in server.error("memory_episode_save", summary="No store yet")
        folder.chmod(0o700)
        server("memory_episode_save", summary="Kept")
    stored = (folder / "ariel.db").read_bytes()
    folder.chmod(0o500)
    with Wire([*bound, ARIEL, "serve"], env=environment(folder)) as server:
        error = server.error("memory_episode_save", summary="Refused")
        assert str(folder) in error
        assert "writable" in error
        assert (folder / "ariel.db").read_bytes() == stored
        folder.chmod(0o700)
        assert episodes(server) == ["Kept"]


@pytest.mark.parametrize("offset", [0, 4096], ids=["header", "pages"])
def test_a_damaged_store_is_left_alone_and_restored_the_way_its_error_says(folder, start, offset):
    with serve(env=environment(folder)) as server:
        server("memory_episode_save", summary="Backed up")
        server("memory_backup", action="now")
    path = folder / "ariel.db"
    damaged = path.read_bytes()[:offset].ljust(path.stat().st_size, b"\xa5")
    path.write_bytes(damaged)
    with serve(env=environment(folder)) as server:
        error = server.error("memory_episode_save", summary="Refused")
    assert "damaged" in error
    assert path.read_bytes() == damaged

    advised = re.search("`ariel (.*?)`", error)[1].split()
    restored = json.loads(run(*advised, "--json", env=environment(folder)).stdout)
    assert (folder / restored["set_aside"] / "ariel.db").read_bytes() == damaged
    assert found(start(expose="all"), "backed") == ["Backed up"]
