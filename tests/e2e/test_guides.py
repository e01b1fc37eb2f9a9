"""Follows each guide and the troubleshooting page: runs its commands in order, and compares the output that it shows.

A new page needs a row in `GUIDES`. If it has a test of its own, that row is `Guide(tested_by="tests/...")`, and its
commands are only parsed here. A command that cannot be run goes in its page's `not_run`, with the reason.
"""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from cyclopts import CycloptsError

from mcp_server.errors import ConfigError
from tests.support import foreign
from tests.support.collector import Collector
from tests.support.console import tool
from tests.support.guides import Home, blocks_of, first_missing, parse, programs_of
from tests.support.http_api import HttpApi
from tests.support.sandboxing import needs_bubblewrap
from tests.support.web import eventually
from tests.support.wire import LEGACY, Wire

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
FIXTURE = ROOT / "tests" / "support" / "fixture_server.py"
CONFIG = ".config/ariel/ariel.toml"
RUNNABLE = {"ariel", "cp", "echo", "export", "seq"}
"""No other program of a page is ever started."""
MEASURING = re.compile(r"ariel (adopt \S+ --hooks|catalog|doctor|fit|log|usage)")

INSTALLS, BROWSER = "installs or removes a program", "needs a browser"

TOKEN = "an-invented-token-9876543210"
WRAP_WITH_A_SECRET = "ariel wrap github --secret GITHUB_TOKEN=github -- github-mcp-server stdio"
WRAP_IN_A_SANDBOX = "ariel wrap files --allow-read . --allow-write out -- mcp-server-filesystem ."
HELLO = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": Wire.client}
INITIALIZE = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}) + "\n"


@dataclass
class Guide:
    before: dict = field(default_factory=dict)
    """By heading, what has happened when the reader gets there. The key "" is the page's start."""
    files: dict = field(default_factory=dict)
    """By language, the file under the home to which the page's blocks are added."""
    not_run: dict = field(default_factory=dict)
    """By command, why it is only parsed."""
    statuses: dict = field(default_factory=dict)
    """By heading and command, an exit status other than 0."""
    piped: dict = field(default_factory=dict)
    """By command, its stdin."""
    interrupted: tuple = ()
    """Commands that run until Ctrl-C."""
    after: object = None
    """A last check, of the home and of each command's output."""
    tested_by: str = ""


def reading_tools(*names):
    path = {"type": "string", "description": "Where to look, as an absolute path or from the working folder. " * 8}
    hints = {"annotations": {"readOnlyHint": True}}
    return [tool(name, properties={"repo_path": path}, required=["repo_path"]) | hints for name in names]


def install_servers(home):
    home.stand_in("mcp-server-git", reading_tools("git_status", "git_log", *(f"git_{n}" for n in "abcdefghij")))
    home.stand_in("mcp-server-time", reading_tools("get_current_time", "convert_time"))


def client_with(home, **servers):
    home.write(".claude.json", json.dumps({"mcpServers": servers}))


def client_with_two_servers(home):
    client_with(home, git={"command": "mcp-server-git"}, time={"command": "mcp-server-time"})


def agent_is_told_to_remember(home):
    """Through the hook that the adoption wrote, as the client would run it."""
    home.stack.callback(home.run, "ariel stop")  # the hook starts a background process
    hooks = json.loads((home.path / ".claude/settings.json").read_text())["hooks"]
    event = {"hook_event_name": "UserPromptSubmit", "prompt": "Remember that staging uses port 8443."}
    command = hooks["UserPromptSubmit"][0]["hooks"][0]["command"]
    assert "is saved" in home.run(command, piped=json.dumps(event))[1]


def nothing_of_ariel_is_left(home, outputs):
    assert "ariel" not in (home.path / ".claude.json").read_text()
    assert not (home.path / ".claude/settings.json").exists()


def files_server(home):
    """Its one working tool reads a file."""
    server = f"""
import sys
sys.path.insert(0, {str(FIXTURE.parent)!r})
import fixture_server as fixture
fixture.Fixture.tool_read_text_file = lambda self, params, send, path: fixture.said(open(path).read())
fixture.main()
"""
    read = tool("read_text_file", properties={"path": {"type": "string"}}) | {"annotations": {"readOnlyHint": True}}
    script = home.write("bin/files.json", json.dumps({"tools": [read, *reading_tools(*"abcdefghijklm")]}))
    journal = home.path / "journal"
    home.program("mcp-server-filesystem", sys.executable, "-ISc", server, "--script", script, "--journal", journal)


def the_listing_shrank(home, outputs):
    flat, fitted, dispatched = (
        int(re.search(r"([\d,]+) tokens (for|reach)", outputs[command])[1].replace(",", ""))
        for command in ("ariel catalog --summary", "ariel fit --budget 2000", "ariel catalog --summary --meta")
    )
    assert flat > 2000 >= fitted > dispatched


def three_memories(home):
    home.agent_calls("memory_remember", key="editor", value="Uses Vim")
    home.agent_calls("think", text="The staging database is on port 5433", kind="decision")
    home.agent_calls("think", text="Answer in German", kind="preference")
    home.variables["VISUAL"] = "sed -i s/Vim/Helix/"


def two_memories(home):
    home.agent_calls("think", text="We deploy on Tuesdays", kind="decision")
    home.agent_calls("think", text="Answer in German", kind="preference")
    home.replaced["/path/to/other/disk"] = str(home.path / "disk")


def new_machine(home):
    shutil.rmtree(home.data)
    home.project = home.write("new/shop/.git/HEAD", "ref: refs/heads/main\n").parents[1]


def backup_of_an_earlier_format(home):
    name = "before-upgrade-20261231T125355016Z-99c7.db"
    shutil.rmtree(home.data / "backups", ignore_errors=True)
    (home.data / "backups").mkdir(mode=0o700)
    shutil.copyfile(ROOT / "tests/formats/3/backup.db", home.data / "backups" / name)


def other_memories(home):
    facts = [foreign.fact("editor", "Helix", user_id="default")]
    foreign.write_database(home.path / ".mcp-ariel-memory/memory.db", {"core_memory": facts})
    foreign.write_lines(home.project / "memory.jsonl", [foreign.entity("shop", "project", "Deploys on Tuesdays")])


def shop_api(home):
    home.replaced["https://shop.example"] = home.stack.enter_context(HttpApi()).url
    home.variables["SHOP_TOKEN"] = "tok-3f9a1c77e2"


def collector(home):
    home.started["collector"] = home.stack.enter_context(Collector())
    home.replaced["localhost:4318"] = f"127.0.0.1:{home.started['collector'].port}"


def traced_client(home):
    """Its entry has the page's `env`, and the shell has none."""
    [block] = [block for block in blocks("guides/tracing.md") if block.language == "json"]
    client_with(home, ariel={"command": "ariel", "args": ["serve"], **json.loads(home.filled(block.text))})
    del home.variables["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]


def the_span_arrived(home, outputs):
    assert [(span.name, span.service) for span in home.started["collector"].spans] == [("tools/call dream", "ariel")]


def install_files_server(home):
    source = FIXTURE.with_name("files_server.py").read_text(encoding="utf-8")
    home.write("bin/mcp-server-filesystem", f"#!{sys.executable}\n{source}").chmod(0o755)


def client_with_a_files_server(home):
    install_files_server(home)
    client_with(home, files={"command": "mcp-server-filesystem", "args": ["."]})


def agent_reads_a_missing_file(home):
    """Through the entry that the adoption wrote. The client stays open, as a replay needs."""
    entry = json.loads((home.path / ".claude.json").read_text())["mcpServers"]["files"]
    variables = [f"{name}={value}" for name, value in home.variables.items()]
    command = ["env", "-i", *variables, entry["command"], *entry["args"]]
    server = home.stack.enter_context(Wire(command, cwd=home.project))
    server.tools()
    assert server.call("read_text_file", {"path": "NOTES.md"})["isError"]
    log = home.data / "audit.jsonl"
    eventually(lambda: log.exists() and log.read_text().endswith("\n"))
    home.replaced["1w3k9d4qz8hm"] = json.loads(log.read_text())["id"]


def client_with_a_secret(home):
    install_files_server(home)
    home.stand_in("github-mcp-server", reading_tools("get_issue"))
    home.write("shop/.env", f"GITHUB_TOKEN={TOKEN}\n")
    github = {"command": "github-mcp-server", "env": {"GITHUB_TOKEN": "an-invented-token-0123456789"}}
    home.write(".cursor/mcp.json", json.dumps({"mcpServers": {"github": github}}))


def bubblewrap_is_installed(home):
    [missing] = needs_bubblewrap.args
    if missing:
        pytest.skip("the rest of the page needs bubblewrap")


def the_wrapped_servers_answered(home, outputs):
    assert "serverInfo" in outputs[WRAP_WITH_A_SECRET]
    assert "serverInfo" in outputs[WRAP_IN_A_SANDBOX]


def browser_that_does_nothing(home):
    home.variables["BROWSER"] = "true"


def ariel_has_moved(home):
    gone = "/opt/old/bin/ariel"
    wrapped = {"command": gone, "args": ["wrap", "git", "--", "mcp-server-git"]}
    client_with(home, git=wrapped, ariel={"command": gone, "args": ["serve"]})
    handler = {"type": "command", "command": f"{gone} hook claude-code"}
    home.write(".claude/settings.json", json.dumps({"hooks": {"Stop": [{"hooks": [handler]}]}}))


def config_is(text):
    return lambda home: home.write(CONFIG, text)


def mistyped_server(home):
    for name in (".claude.json", ".claude/settings.json"):  # the fix for a moved Ariel has worked
        assert "/opt/old" not in (home.path / name).read_text()
    client_with(home)
    home.write(CONFIG, '[servers.git]\ncommand = "mcp-server-gti"\n')


def memory_in_another_project(home):
    home.write(CONFIG, "")
    home.agent_calls("think", text="We deploy on Tuesdays", kind="decision")
    home.project = home.write("blog/.git/HEAD", "ref: refs/heads/main\n").parents[1]


def failed_call(home):
    home.write(CONFIG, '[servers.git]\ncommand = "mcp-server-git"\n')
    assert home.run("ariel call git_log")[0] == 1


def server_that_answers_401(home):
    options = ["--journal", home.path / "journal", "--transport", "http", "--fault", "unauthorized"]
    server = subprocess.Popen([sys.executable, "-IS", FIXTURE, *options], stdout=subprocess.PIPE, text=True)
    home.stack.enter_context(server)
    home.stack.callback(server.kill)
    home.write(CONFIG, f'[servers.tracker]\nurl = "http://127.0.0.1:{int(server.stdout.readline())}/mcp"\n')


def damaged_store(home):
    home.write(CONFIG, "")
    backup_of_an_earlier_format(home)
    [backup] = (home.data / "backups").iterdir()
    backup.rename(backup.with_name(backup.name.replace("before-upgrade", "backup")))
    for path in home.data.glob("ariel.db*"):
        path.write_text("This is not a database.")


GUIDES = {
    "guides/a-memory.md": Guide(before={"": other_memories}),
    "guides/backups.md": Guide(
        before={"": two_memories, "On the new machine": new_machine, "Go back": backup_of_an_earlier_format},
        not_run={
            "uv tool install --reinstall '/path/to/ariel[scripts]'": INSTALLS,
            "uv tool install --reinstall '/path/to/earlier/ariel[scripts]'": INSTALLS,
        },
    ),
    "guides/containment.md": Guide(
        before={"": client_with_a_secret, "Confine a server": bubblewrap_is_installed},
        files={"toml": CONFIG},
        piped={
            "ariel secret set github": TOKEN,
            "ariel secret set cursor/github/GITHUB_TOKEN": "an-invented-token-5555555555",
            WRAP_WITH_A_SECRET: INITIALIZE,
            WRAP_IN_A_SANDBOX: INITIALIZE,
        },
        not_run={"sudo apt install bubblewrap": INSTALLS},
        statuses={("Confine a server", "ariel call files_write_file path=notes.txt content=hello"): 1},
        after=the_wrapped_servers_answered,
    ),
    "guides/fastmcp.md": Guide(tested_by="tests/mcp_server/api/test_guides.py"),
    "guides/first-steps.md": Guide(
        before={"": client_with_two_servers, "See that it works": agent_is_told_to_remember},
        not_run={"uv tool install '/path/to/ariel[scripts]'": INSTALLS, "uv tool uninstall ariel-gateway": INSTALLS},
        after=nothing_of_ariel_is_left,
    ),
    "guides/harnesses.md": Guide(files={"toml": "shop/ariel.toml"}),
    "guides/openapi.md": Guide(before={"": shop_api}, files={"toml": CONFIG, "yaml": ".config/ariel/shop.yaml"}),
    "guides/own-sign-in.md": Guide(tested_by="tests/e2e/http/own_logins/test_own_operating.py"),
    "guides/owner.md": Guide(before={"": three_memories}),
    "guides/page.md": Guide(before={"": browser_that_does_nothing}, interrupted=("ariel ui", "ariel ui --no-browser")),
    "guides/record.md": Guide(before={"": client_with_a_files_server, "Find the call": agent_reads_a_missing_file}),
    "guides/saving-tokens.md": Guide(before={"": files_server}, files={"toml": CONFIG}, after=the_listing_shrank),
    "guides/team.md": Guide(tested_by="tests/e2e/test_team_guide.py"),
    "guides/tracing.md": Guide(
        before={"": collector, "Trace your client's calls": traced_client},
        not_run={"uv tool install --reinstall '/path/to/ariel[scripts,otel]'": INSTALLS},
        after=the_span_arrived,
    ),
    "troubleshooting.md": Guide(
        before={
            "All my servers stopped working": ariel_has_moved,
            "A server does not start": mistyped_server,
            "Ariel itself does not start": config_is("[servers.git]\ncommand = mcp-server-git\n"),
            "It forgot what I told it": memory_in_another_project,
            "A call fails": failed_call,
            "I get a 401": server_that_answers_401,
            "The store is damaged": damaged_store,
        },
        not_run={"ariel login tracker": BROWSER},
        statuses={
            ("All my servers stopped working", "ariel doctor --client claude-code"): 1,
            ("A server does not start", "ariel doctor"): 1,
            ("Ariel itself does not start", "ariel doctor"): 2,
            ("It refuses to save something", 'ariel call think text="The password is on the fridge"'): 1,
            ("I get a 401", "ariel doctor"): 1,
            ("The store is damaged", "ariel doctor"): 1,
        },
    ),
}


def blocks(page):
    return blocks_of((DOCS / page).read_text(encoding="utf-8"))


def test_every_guide_is_listed():
    pages = [*(DOCS / "guides").rglob("*.md"), DOCS / "troubleshooting.md"]
    assert sorted(GUIDES) == sorted(page.relative_to(DOCS).as_posix() for page in pages)


@pytest.mark.parametrize("page", GUIDES)
def test_a_command_is_run_or_else_listed_and_parsed(page):
    guide = GUIDES[page]
    steps = {(block.heading, command) for block in blocks(page) for command in block.commands}
    commands = {command for _, command in steps}
    assert {*guide.not_run, *guide.piped, *guide.interrupted} <= commands
    assert set(guide.statuses) <= steps
    assert set(guide.before) <= {"", *(block.heading for block in blocks(page))}
    if guide.tested_by:
        assert Path(page).name in (ROOT / guide.tested_by).read_text(encoding="utf-8")
    for command in commands:
        if guide.tested_by or command in guide.not_run:
            parse(command)
        else:
            assert is_runnable(command), f"Add `{command}` to the page's not_run, or its program to RUNNABLE"


def is_runnable(command):
    return all(words and words[0] in RUNNABLE for words in programs_of(command))


@pytest.mark.parametrize("page", [page for page, guide in GUIDES.items() if not guide.tested_by])
def test_following_the_page(page, tmp_path):
    guide, outputs = GUIDES[page], {}
    before = dict(guide.before)
    with ExitStack() as stack:
        home = Home(tmp_path / "home", stack)
        install_servers(home)
        for block in blocks(page):
            for heading in ("", block.heading):
                if heading in before:
                    before.pop(heading)(home)
            if block.language in guide.files:
                path = home.path / guide.files[block.language]
                earlier = path.read_text(encoding="utf-8") if path.exists() else ""
                home.write(path, earlier + home.filled(block.text))
            outputs |= follow(block, guide, home)
        assert outputs, "The page has no command that is run"
        if guide.after:
            guide.after(home, outputs)


def follow(block, guide, home):
    """Run a block's commands, and give the output of each."""
    outputs = {}
    for command in block.commands:
        if command in guide.not_run:
            continue
        assert is_runnable(command), command
        status, output = home.run(command, piped=guide.piped.get(command), interrupted=command in guide.interrupted)
        assert status == guide.statuses.get((block.heading, command), 0), f"{block.heading}: {command}\n{output}"
        outputs[command] = output
    if outputs:
        printed = "\n".join(outputs.values()).replace(str(home.path), "~")
        missing = first_missing(block.shown, printed, measured=bool(MEASURING.search(block.text)))
        assert missing is None, f"{block.heading}: the page shows `{missing}`, and Ariel printed\n{printed}"
    return outputs


@pytest.mark.parametrize(
    "command", ["ariel logn tracker", "ariel ui --browse-later", "echo x | ariel wrap git --sandboxed -- git"]
)
def test_a_wrong_command_does_not_parse(command):
    with pytest.raises((CycloptsError, ConfigError)):
        parse(command)


def test_shown_output_must_have_its_words_its_order_and_its_counts():
    printed = "Restored 2   records on 2027-01-05.\nTo undo this: restore"
    assert first_missing("Restored 2 records on 2026-12-31.\n...\nTo undo ...", printed) is None
    assert first_missing("To undo\nRestored", printed) == "Restored"
    assert first_missing("Restored 3 records", printed) == "Restored 3 records"
    assert first_missing("Restored 3 records", printed, measured=True) is None
