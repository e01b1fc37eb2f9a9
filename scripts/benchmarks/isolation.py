"""Private state with the real Playwright server, and what a late server, a config edit and a listing cost."""

import argparse
import os
import shutil
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

import psutil

from benchmarks.measuring import in_turn, report
from benchmarks.outside import FOLDER, npm_install
from benchmarks.upstreams import NPM
from slots.common.atomic_write import write_atomically
from tests.support.fronts import Fronts
from tests.support.harness import text_of
from tests.support.upstreams import Front, is_running
from tests.support.web import Served, eventually
from tests.support.wire import LEGACY, serve

EDITS = 9


class Page(BaseHTTPRequestHandler):
    """`/sign-in/NAME` sets a lasting cookie. Every page shows the cookies that came with the request."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("content-type", "text/html")
        if self.path.startswith("/sign-in/"):
            self.send_header("set-cookie", f"user={self.path.rpartition('/')[2]}; Path=/; Max-Age=3600")
        self.end_headers()
        self.wfile.write(f"<h1>{self.path} with {self.headers['cookie']}</h1>".encode())

    def log_message(self, *_):
        pass


def playwright(folder):
    command = npm_install(FOLDER / "servers-npm", NPM) / "playwright-mcp"
    args = ["--headless", "--executable-path", shutil.which("chromium")]
    if os.geteuid() == 0:
        args.append("--no-sandbox")
    servers = {"web": {"command": str(command), "args": args, "cwd": str(folder)}}
    site = ThreadingHTTPServer(("127.0.0.1", 0), Page)
    threading.Thread(target=site.serve_forever, daemon=True).start()

    def shown(client, path=None):
        if path:
            client.call("web_browser_navigate", {"url": f"http://127.0.0.1:{site.server_port}{path}"})
        return text_of(client.call("web_browser_snapshot", {}))

    def check(claim, holds, text):
        print(f"ok     {claim}" if holds else f"MISSED {claim}:\n{text}")

    def apart(who, one, two):
        shown(one, "/sign-in/ada")
        check(f"{who}: one does not see the other's page", "ada" not in (text := shown(two)), text)
        check(f"{who}: nor its cookie", "/bob with None" in (text := shown(two, "/bob")), text)
        check(f"{who}: each keeps its own page", "/sign-in/ada with" in (text := shown(one)), text)

    with Fronts(folder) as fronts:
        with Served(folder, toml=fronts.toml(servers), memory=0) as team:
            ada, bob, eve = (team.client(team.key(owner), LEGACY) for owner in ("ada", "bob", "eve"))
            apart("Two keys", ada, bob)
            for client in (ada, bob):
                client.call("web_browser_close", {})
            check("A later key gets no cookie of theirs", "/eve with None" in (text := shown(eve, "/eve")), text)
        args.append("--isolated")  # as without Ariel, one profile on disk serves one browser at a time
        fronts.configure(servers)
        apart("Two sessions", fronts.join(), fronts.join())


def late(folder):
    with Fronts(folder) as fixtures:
        flags = fixtures.flags({"slow": fixtures.server(gate=folder / "never"), "quick": fixtures.server()})
        for title in ("A listing beside a server that is late / 3 s", "The same in the next session"):
            with serve(*flags) as ariel:
                started = time.perf_counter()
                assert "quick_pid" in ariel.names()
                report(title, time.perf_counter() - started, 3, 1, "s")


class Crowd(Fronts):
    """Clients of many servers, each of which has 14 tools that are cached."""

    def __init__(self, folder, clients, servers, *flags):
        folder.mkdir()
        super().__init__(folder)
        self.entries = {f"s{number}": self.server().entry for number in range(servers)}
        self.configure(self.entries)
        with self.spawn("--no-memory") as first:
            eventually(lambda: len(first.names()) == 14 * servers, 600)
            started = [row["pid"] for row in self.status()["servers"] if row["pid"]]
        eventually(lambda: not any(map(is_running, started)))
        self.clients = [Front(self.join("--no-memory", *flags), meta=False) for _ in range(clients)]
        for client in self.clients:
            client.names()
        self.process = psutil.Process(self.status()["pid"])

    def edit(self, number):
        """Hide a tool, until every client has been told. Gives the CPU time that the background process took."""
        before = sum(self.process.cpu_times()[:2])
        self.entries["s0"]["exclude_tools"] = [("pid", "env")[number % 2]]
        write_atomically(self.config, self.toml(self.entries).encode())
        for client in self.clients:
            client.wait_for("notifications/tools/list_changed")
        return sum(self.process.cpu_times()[:2]) - before

    def edit_cost(self):
        return 1000 * median(self.edit(number) for number in range(EDITS))

    def longest_wait(self):
        """Milliseconds for which an edit holds up another client's requests."""
        waits, bystander = [], self.join("--no-memory")
        for number in range(EDITS, 2 * EDITS):
            editing, longest = threading.Thread(target=self.edit, args=[number]), 0
            editing.start()
            while editing.is_alive():
                started = time.perf_counter()
                bystander.request("ping")
                longest = max(longest, time.perf_counter() - started)
                time.sleep(0.005)
            waits.append(longest)
        return 1000 * median(waits)


def edits(folder):
    for title, flags in {"flat": [], "dispatched": ["--meta"]}.items():
        costs, waits = [], []
        for clients in (30, 1):
            with Crowd(folder / f"{title}{clients}", clients, 50, *flags) as crowd:
                costs.append(crowd.edit_cost())
                waits.append(crowd.longest_wait())
        report(f"An edit's CPU time, 50 servers, {title}: 30 clients / 1", *costs, 1.5)
        report("The longest that it holds up another client", *waits, 1.5)


def scale(folder):
    with Crowd(folder / "many", 3, 150) as many, Crowd(folder / "few", 3, 15) as few:
        report("An edit's CPU time: 150 servers / 15", many.edit_cost(), few.edit_cost(), 10)
        times = in_turn({"many": many.clients[0].tools, "few": few.clients[0].tools}, 20)
        report("A listing: 150 servers / 15", times["many"], times["few"], 10)


def main():
    parts = {part.__name__: part for part in (playwright, late, edits, scale)}
    parser = argparse.ArgumentParser("scripts/bench isolation", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    for name in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(HOME=folder, XDG_CONFIG_HOME=folder, XDG_CACHE_HOME=folder, ARIEL_SEMANTIC="0")
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
