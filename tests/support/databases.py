"""The database engines that store and tool tests run on."""

import importlib.util
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

PASSWORD = "swordfish-7391"
_NOBODY = 65534
_schemas = itertools.count(1)


def postgres_programs():
    """The folder of PostgreSQL's server programs, or None if they or the driver are missing."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = shutil.which("initdb") or (debian and debian[-1])
    return Path(initdb).resolve().parent if initdb and importlib.util.find_spec("psycopg") else None


def require_postgres():
    if postgres_programs() is None:
        if os.environ.get("CI"):
            pytest.fail("CI must test PostgreSQL, but its server programs or psycopg are not installed")
        pytest.skip("PostgreSQL or psycopg is not installed, so only SQLite was tested")


class ThrowawayPostgres:
    """A new cluster in a temporary folder, on a free loopback port: `with ThrowawayPostgres() as server:`.

    It does not flush to disk unless `durable`. That loses nothing when the server dies, only when the machine does.
    """

    def __init__(self, *, durable=False):
        self._programs, self._durable, self._process = postgres_programs(), durable, None
        # PostgreSQL refuses to run as root.
        self._account = {"user": _NOBODY, "group": _NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="ariel-postgres-"))
        try:
            if self._account:
                os.chown(self._folder, _NOBODY, _NOBODY)
            (self._folder / "password").write_text(PASSWORD)
            (self._folder / "password").chmod(0o644)
            options = "-D data -U ariel --pwfile=password -A password -E UTF8 --no-locale --no-sync".split()  # noqa: SIM905
            assert self._spawn("initdb", *options).wait() == 0, self.log
            with socket.create_server(("127.0.0.1", 0)) as probe:
                self.port = probe.getsockname()[1]
            self.url = f"postgresql://ariel:{PASSWORD}@127.0.0.1:{self.port}/postgres"
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    @property
    def log(self):
        return (self._folder / "log").read_text(errors="replace")

    def start(self):
        settings = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": ""}
        settings |= {"fsync": self._durable, "shared_buffers": "32MB", "dynamic_shared_memory_type": "mmap"}
        self._process = self._spawn("postgres", "-D", "data", *(f"--{name}={to}" for name, to in settings.items()))
        deadline = time.monotonic() + 120
        while not self._is_ready():
            assert self._process.poll() is None and time.monotonic() < deadline, self.log
            time.sleep(0.02)

    def stop(self):
        """Stop at once, without a checkpoint, as in a crash."""
        if self._process is not None:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()
            self._process = None

    def restart(self):
        self.stop()
        self.start()

    def empty_database(self):
        """The URL of a new schema, which costs far less than a new database."""
        import psycopg

        name = f"test_{next(_schemas)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self.url}?options=-csearch_path%3D{name}"

    def _is_ready(self):
        # Its own status file says so. Asking the port could reach another server that took it first.
        status = self._folder / "data" / "postmaster.pid"
        lines = status.read_text().split() if status.exists() else []
        return lines[:1] == [str(self._process.pid)] and lines[-1] == "ready"

    def _spawn(self, program, *arguments):
        with (self._folder / "log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            command = [self._programs / program, *arguments]
            return subprocess.Popen(command, cwd=self._folder, env={"LC_ALL": "C"}, **streams, **self._account)


@pytest.fixture(scope="session")
def postgres():
    """The server that a test process shares. A test that stops it must start it again."""
    require_postgres()
    with ThrowawayPostgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """The settings that select an empty database, on each engine."""
    return {} if request.param == "sqlite" else {"database_url": request.getfixturevalue("postgres").empty_database()}
