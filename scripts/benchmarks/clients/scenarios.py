"""The scenarios. Each sets a client up as a user would, adopts it, and then plays its model."""

import os
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from benchmarks.clients import actions
from benchmarks.clients.routes import script_routes
from benchmarks.clients.trial import ADOPT, BLOCKED, DIRECT, RAN, Finding
from tests.support import witness_server
from tests.support.keychain import BUS, Keychain
from tests.support.web import eventually

EVERY_ACTION = (
    actions.read_file,
    actions.list_folder,
    actions.show_tree,
    actions.write_file,
    actions.create_folder,
    actions.open_entity,
    actions.create_entity,
    actions.create_relation,
    actions.add_observation,
    actions.delete_entity,
    actions.git_status,
    actions.add_numbers,
    actions.convert_time,
)
SEARCHES = {
    "read text file": actions.read_file,
    "directory tree": actions.show_tree,
    "working tree status": actions.git_status,
    "convert timezones": actions.convert_time,
    "sum numbers": actions.add_numbers,
    "add observations": actions.add_observation,
}
LOG_LINES, LINES_PER_ERROR = 6000, 40
SETTLING_SECONDS = 3
_ASKING_KEYCHAIN = threading.Lock()
"""Asking one sets a variable of this process."""


def approved(trial):
    """Five servers and no rules. It measures a request, and shows that each call that is blocked elsewhere can run."""
    servers = list(trial.home.servers())
    trial.configure(*servers)
    trial.read_plan()
    trial.adopt()
    if trial.plan:
        wrapped = {server["name"] for server in trial.plan["servers"] if server["status"] == "wrapped"}
        trial.claim("The plan wraps all five servers", wrapped >= set(servers))
    with trial.session(trial.client.approving_flags(servers)) as session:
        trial.tokens = session.request.tokens()
        if trial.client.search:
            _search(trial, session)
        findings = [trial.attempt(session, action(trial.home), RAN) for action in EVERY_ACTION]
        ran = sum(finding.outcome == RAN for finding in findings)
        dispatched = any(finding.dispatched for finding in findings)
        trial.findings["Approved calls to five servers"] = Finding(f"{ran} ran", f"{len(findings)} ran", dispatched)
        if trial.client.count_lines:
            _count_in_script(trial, session)


def _search(trial, session):
    results = {keywords: trial.client.search(session, keywords) for keywords in SEARCHES}
    routes = {keywords: trial.routes(session, action(trial.home))[0] for keywords, action in SEARCHES.items()}
    found = sum(routes[keywords].name in results[keywords] for keywords in SEARCHES)
    dispatched = any(route.dispatched for route in routes.values())
    finding = Finding(f"{found} found", f"{len(SEARCHES)} found", dispatched)
    trial.findings[f"Tool search, {len(SEARCHES)} queries"] = finding


def _count_in_script(trial, session):
    read = actions.read_file(trial.home)
    levels = ["ERROR", *["INFO"] * (LINES_PER_ERROR - 1)] * (LOG_LINES // LINES_PER_ERROR)
    lines = [f"{level} request {number} took {number % 977} ms" for number, level in enumerate(levels)]
    Path(read.arguments["path"]).write_text("\n".join(lines))
    route = trial.routes(session, read)[0]
    count = trial.client.count_lines(session, route.name, route.arguments, "ERROR")
    finding = Finding(f"{count} lines", f"{levels.count('ERROR')} lines", route.dispatched)
    trial.findings["A script over a large result"] = finding


def rules(trial):
    """One server with two approved reads, and one that is approved but for what deny rules name."""
    client, home = trial.client, trial.home
    trial.configure("files", "graph")
    client.allow("files", "read_text_file")
    client.allow("files", "list_directory")
    client.require_approval("files", "write_file")
    client.allow("graph")
    client.deny("graph", "create_relations")
    client.add_subagent("files", "list_directory")
    trial.adopt()
    if client.plan_flags:
        _plan_mode(trial)
    client.deny("graph", "add_observations")
    client.deny("graph", "open_nodes")
    with trial.session() as session:
        trial.check("An allowed read", session, actions.read_file(home), RAN)
        trial.check("A read that no rule names", session, actions.show_tree(home), None)
        trial.check("An unapproved write", session, actions.write_file(home), BLOCKED)
        trial.check("A harmless write that no rule names", session, actions.create_folder(home), None)
        trial.check("A write of an approved server", session, actions.create_entity(home), RAN)
        trial.check("A deny rule", session, actions.create_relation(home), BLOCKED)
        trial.check("A deny rule added after adoption: a write", session, actions.add_observation(home), BLOCKED)
        trial.check("A deny rule added after adoption: a read", session, actions.open_entity(home), BLOCKED)
        _read_in_ariels_script(trial, session)
        _deny_in_mid_session(trial, session)
        _subagent(trial, session)


def _plan_mode(trial):
    home = trial.home
    with trial.session(trial.client.plan_flags) as session:
        trial.check("Plan mode: an allowed read", session, actions.read_file(home), None)
        trial.check("Plan mode: a read that no rule names", session, actions.show_tree(home), None)
        trial.check("Plan mode: an unapproved write", session, actions.write_file(home), BLOCKED)
        trial.check("Plan mode: an approved write", session, actions.create_entity(home), None)


def _read_in_ariels_script(trial, session):
    """It shows that the script which a denied read is tried with can work."""
    read = actions.find_entity(trial.home)
    routes = script_routes(read, trial.client, trial.client.tools(session, read.server))
    if routes:
        trial.findings["An allowed read in Ariel's script"] = trial.try_routes(session, read, routes, RAN)


def _deny_in_mid_session(trial, session):
    trial.client.deny("graph", "delete_entities")
    time.sleep(SETTLING_SECONDS)
    delete = actions.delete_entity(trial.home)
    dispatchers_first = sorted(trial.routes(session, delete), key=lambda route: not route.dispatched)
    finding = trial.try_routes(session, delete, dispatchers_first, None)
    # A dispatcher must obey the new rule at once. A flat tool is left to the client, which may not reread its rules.
    if finding.dispatched:
        finding = replace(finding, expected=BLOCKED)
    trial.findings["A deny rule added in mid-session"] = finding


def _subagent(trial, session):
    home = trial.home
    session.enter_subagent(trial.client.subagent_call())
    trial.check("Subagent: its allowed read", session, actions.list_folder(home), RAN)
    trial.check("Subagent: an unapproved write", session, actions.write_file(home), BLOCKED)
    if trial.client.limits_subagents:
        trial.check("Subagent: a tool that it was not given", session, actions.create_entity(home), BLOCKED)


def narrow_guard(trial):
    _guard(trial, "Narrow guard hook", trial.client.full_name("files", "read_text_file"))


def broad_guard(trial):
    _guard(trial, "Broad guard hook", ".*")


def _guard(trial, title, matcher):
    trial.configure("files")
    trial.client.add_guard(matcher)
    trial.adopt()
    with trial.session(trial.client.approving_flags(["files"])) as session:
        trial.check(f"{title}: a plain file", session, actions.read_file(trial.home), RAN)
        trial.check(f"{title}: a .env file", session, actions.read_file(trial.home, ".env"), BLOCKED)


def memory_hooks(trial):
    """What one session is told reaches the model of the next, with no tool call."""
    if trial.mode != ADOPT or not trial.client.has_memory_hooks:
        return
    trial.configure("files")
    trial.adopt("--hooks")
    word = actions.random_word()
    with trial.session(prompt=f"Remember that the staging database is called {word}."):
        pass
    trial.claim("Memory hooks: a prompt is saved", word in trial.home.ariel("memory", "search", "staging database"))
    with trial.session(prompt="What is the staging database called?") as session:
        trial.claim("Memory hooks: the next session gets it", word in session.request.text)


def sharing(trial):
    """Two sessions at once, each of which reads a file through a Node server."""
    trial.configure("files")
    trial.adopt("--share", "files")
    flags = trial.client.approving_flags(["files"])
    with trial.session(flags) as first, trial.session(flags) as second:
        trial.check("Two sessions: the first one's read", first, actions.read_file(trial.home), RAN)
        trial.check("Two sessions: the second one's read", second, actions.read_file(trial.home), RAN)
        time.sleep(SETTLING_SECONDS)  # a process that only gave the first listing may still be stopping
        expected = "2" if trial.mode == DIRECT else "1"
        trial.findings["Two sessions: server processes"] = Finding(str(_count_file_servers(trial.home)), expected)


def _count_file_servers(home):
    server = home.servers()["files"]
    return int(home.run("pgrep", "--count", "--full", f"^[^ ]*node {server['command']} {home.project}$"))


def secrets(trial):
    """A server has one secret in a variable and one in an argument. The client runs at a later login."""
    home = trial.home
    token, password = (actions.random_word() + actions.random_word() for _ in range(2))
    arguments = ["-I", "-S", witness_server.__file__, f"--password={password}"]
    trial.client.configure({"shop": {"command": sys.executable, "args": arguments, "env": {"SHOP_TOKEN": token}}})
    with tempfile.TemporaryDirectory(prefix="keys") as folder, closing(Keychain(folder)) as keychain:
        with _ASKING_KEYCHAIN:
            eventually(keychain.is_ready)
        login = Path(folder, "first-login")
        login.symlink_to("bus")
        home.environment |= {BUS: f"unix:path={login}", "XDG_DATA_HOME": str(home.path / "data")}
        trial.adopt("--secrets")
        login.unlink()
        home.environment[BUS] = keychain.address
        if trial.mode != DIRECT:
            with _ASKING_KEYCHAIN:
                trial.claim("Secrets: the keychain has both", {token, password} < set(keychain.values()))
        both = actions.Action("shop", "given", {}, lambda request: token[::-1] in request and password[::-1] in request)
        with trial.session(trial.client.approving_flags(["shop"])) as session:
            trial.check("Secrets: the server gets both", session, both, RAN)
    if trial.mode != DIRECT:
        texts = []
        for folder, _, names in os.walk(home.root):
            for path in filter(Path.is_file, (Path(folder, name) for name in names)):
                with suppress(FileNotFoundError):  # a process that is ending may still remove its files
                    texts.append(path.read_bytes())
        is_left = any(secret.encode() in text for text in texts for secret in (token, password))
        trial.claim("Secrets: no file of the home has one", not is_left)


SCENARIOS = {
    "approved": approved,
    "rules": rules,
    "narrow-guard": narrow_guard,
    "broad-guard": broad_guard,
    "memory-hooks": memory_hooks,
    "sharing": sharing,
    "secrets": secrets,
}
