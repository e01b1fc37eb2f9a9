import json
import stat
import tomllib
from pathlib import Path

import json5
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_server.adoption.editing.merge import merged
from mcp_server.clients.records import CLIENTS
from tests.support.wire import ARIEL

COMMENTED = """\
// My servers
{
\t"inputs": [{"id": "key", "note": "a } and a // inside"}],
\t"servers": {
\t\t/* the first */
\t\t"git": {"command": "mcp-server-git"} // keep me
\t},
}
"""
CODEX = """\
# My settings
model = "o3"  # for now

[mcp_servers.git]
command = "mcp-server-git"

# About profiles
[profiles.fast]
model = "mini"
"""


def is_kept(before, after):
    """Whether `after` is `before` with something added, character for character."""
    rest = iter(after)
    return all(character in rest for character in before)


@pytest.mark.parametrize(
    ("client", "file", "key"),
    [
        ("claude-desktop", "config/Claude/claude_desktop_config.json", "mcpServers"),
        ("claude-code", "home/.claude.json", "mcpServers"),
        ("cursor", "home/.cursor/mcp.json", "mcpServers"),
        ("vscode", "config/Code/User/mcp.json", "servers"),
        ("codex", "home/.codex/config.toml", "mcp_servers"),
        ("gemini", "home/.gemini/settings.json", "mcpServers"),
        ("windsurf", "home/.codeium/windsurf/mcp_config.json", "mcpServers"),
        ("zed", "config/zed/settings.json", "context_servers"),
        ("cline", "home/.cline/data/settings/cline_mcp_settings.json", "mcpServers"),
        ("copilot", "home/.copilot/mcp-config.json", "mcpServers"),
        ("kiro", "home/.kiro/settings/mcp.json", "mcpServers"),
    ],
)
def test_each_clients_entry_is_printed_and_written_alike(cli, tmp_path, monkeypatch, client, file, key):
    monkeypatch.setenv("ARIEL_READ_ONLY", "yes")
    read, path = tomllib.loads if client == "codex" else json.loads, tmp_path / file
    arguments = ["install", "--meta", client, "--expose", "agent", "--data-dir", "here"]
    printed = read(cli(*arguments).out)
    assert not path.exists()
    entry = printed[key]["ariel"]
    assert (entry["command"], entry["args"]) == (ARIEL, ["serve"])
    assert entry["env"] == {
        "ARIEL_EXPOSE": "agent",
        "ARIEL_META": "1",
        "ARIEL_READ_ONLY": "1",
        "ARIEL_DATA_DIR": str(Path("here").absolute()),
    } | ({"ARIEL_PROJECT": "general"} if client in ("claude-desktop", "cline") else {})
    assert cli.json(*arguments, "--write")["backup"] is None
    assert read(path.read_text()) == printed
    assert cli.json(*arguments, "--write")["changed"] is False
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\n")]
)
@pytest.mark.parametrize(("client", "text"), [("vscode", COMMENTED), ("codex", CODEX)], ids=["jsonc", "toml"])
def test_writing_keeps_every_byte_and_a_backup(cli, client, text, encoding, line_end):
    path = Path(CLIENTS[client].project_files[0])
    path.parent.mkdir()
    before = text.replace("My", "Mÿ").replace("\n", line_end).encode(encoding)
    path.write_bytes(before)
    path.chmod(0o640)
    found = cli.json("install", client, "--project", "--write")
    after = path.read_bytes()
    assert is_kept(before, after) and Path(found["backup"]).read_bytes() == before
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    decoded = after.decode(encoding)
    assert decoded.count("\n") == decoded.count(line_end)
    document = (tomllib.loads if client == "codex" else json5.loads)(decoded)
    assert list(document[CLIENTS[client].key]) == ["git", "ariel"]
    assert (f'"mcp-server-git"}}, // keep me{line_end}' in decoded) == (client == "vscode")
    again = cli.json("install", client, "--project", "--write", "--meta")
    assert Path(again["backup"]).read_bytes() == after and Path(found["backup"]).read_bytes() == before


@pytest.mark.parametrize("client", ["cursor", "codex"])
def test_an_earlier_entry_keeps_what_is_not_given_again(cli, tmp_path, client):
    path = tmp_path / "file"
    path.write_text(
        '[mcp_servers.ariel]\ncommand = "ariel" # mine\ntimeout = 9\n'
        '[mcp_servers.ariel.env]\nARIEL_USER_ID = "ann" # mine too\nARIEL_EXPOSE = "agent"\n'
        if client == "codex"
        else '{"mcpServers": {"ariel": {"command": "ariel", /* mine */ "timeout": 9,\n'
        '"env": {"ARIEL_USER_ID": "ann", // mine too\n"ARIEL_EXPOSE": "agent"}}}}'
    )
    outcome = cli("install", client, "--file", path, "--write", "--profile", "core", "--data-dir", "/data")
    assert "keeps its earlier ARIEL_USER_ID." in outcome.err and path.read_text().count("mine") == 2
    entry = (tomllib.loads if client == "codex" else json5.loads)(path.read_text())[CLIENTS[client].key]["ariel"]
    env = {"ARIEL_USER_ID": "ann", "ARIEL_EXPOSE": "", "ARIEL_PROFILE": "core", "ARIEL_DATA_DIR": "/data"}
    assert entry == {"command": ARIEL, "args": ["serve"], "timeout": 9, "env": env}


@pytest.mark.parametrize(
    ("client", "content", "reason"),
    [
        ("cursor", b'{"mcpServers": {', "not valid JSON"),
        ("cursor", b"[]", "does not hold an object"),
        ("cursor", b'{"mcpServers": []}', "entries by name"),
        ("cursor", b'{"mcpServers": {"ariel": {"url": "http://localhost"}}}', "not a local command"),
        ("cursor", b'{"mcpServers": {"ariel": {"command": "mermaid", "args": ["serve"]}}}', "another program"),
        ("cursor", b'{"mcpServers": {"ariel": {"command": "ariel", "args": ["serve", "--meta"]}}}', "would be lost"),
        ("cursor", b'{"mcpServers": {"ariel": {"command": "ariel", "args": [/* none yet */]}}}', "comments"),
        ("codex", b"model = ", "not valid TOML"),
    ],
)
def test_what_cannot_be_kept_is_refused_and_the_entry_printed(cli, tmp_path, client, content, reason):
    path = tmp_path / "project" / "file"
    path.write_bytes(content)
    outcome = cli("install", client, "--file", path, "--write")
    assert outcome.status == 1 and reason in outcome.err and outcome.out == cli("install", client).out
    assert path.read_bytes() == content and list(path.parent.iterdir()) == [path]


def test_the_shells_defaults_do_not_move_an_entry_to_another_store(cli, tmp_path):
    path, config = tmp_path / "file", tmp_path / "config" / "ariel" / "ariel.toml"
    config.parent.mkdir(parents=True)
    config.touch()
    path.write_text('{"mcpServers": {"ariel": {"command": "ariel", "env": {"ARIEL_CONFIG": "/mine.toml"}}}}')
    found = cli.json("install", "cursor", "--file", path, "--write")
    assert (found["entry"]["env"]["ARIEL_CONFIG"], found["kept_env"]) == (str(config), ["ARIEL_CONFIG"])
    assert json.loads(path.read_text())["mcpServers"]["ariel"]["env"] == {"ARIEL_CONFIG": "/mine.toml"}


def test_a_link_stays_a_link(cli, tmp_path):
    (tmp_path / "real.json").write_text("// nothing yet")
    (tmp_path / "link.json").symlink_to("real.json")
    cli.json("install", "cursor", "--file", tmp_path / "link.json", "--write")
    assert (tmp_path / "link.json").is_symlink()
    assert "ariel" in json5.loads((tmp_path / "real.json").read_text())["mcpServers"]


def test_the_database_url_reaches_a_private_file_and_never_the_screen(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("ARIEL_DATABASE_URL", "postgresql:///memory?password=hunter2")
    path = tmp_path / "file"
    path.write_text("{}")
    runs = [
        [],
        ["--json"],
        ["--file", path, "--write"],
        ["--file", path, "--write", "--json"],
        ["--project", "--write"],
    ]
    outcomes = [cli("install", "cursor", *more) for more in runs]
    assert "hunter2" not in repr(outcomes) and [outcome.status for outcome in outcomes] == [0, 0, 0, 0, 1]
    assert "hunter2" in path.read_text() and stat.S_IMODE(path.stat().st_mode) == 0o600


def test_the_servers_variables_are_passed_on_by_reference(cli, tmp_path, monkeypatch):
    config = tmp_path / "ariel.toml"
    config.write_text('[mcp]\nmeta = 1\n[servers.a]\ncommand = "a"\nargs = ["${TOKEN}", "${NOT_SET_HERE:-x}"]')
    monkeypatch.setenv("TOKEN", "hunter2")
    found = {client: cli.json("install", client, "--config", config) for client in CLIENTS}
    assert "hunter2" not in repr(found)
    assert found["cursor"]["entry"]["env"].keys() == {"ARIEL_CONFIG", "ARIEL_DATA_DIR", "TOKEN"}
    assert [found[client]["entry"]["env"]["TOKEN"] for client in ("cursor", "gemini")] == ["${env:TOKEN}", "${TOKEN}"]
    assert found["codex"]["entry"]["env_vars"] == ["TOKEN"]
    assert "TOKEN" in found["claude-desktop"]["notes"][0]


GAPS = st.sampled_from(["", " ", "\n", "\n\t", ' // a, } "\n', "/* { ' */", " /* a\nb */ ", "/* a */ // b\n"])
SCALARS = st.sampled_from(["1", "-2.5e3", "null", "true", '"// }"', '"a\\"/*"', "'it\"s'", '"é"'])


@st.composite
def objects(draw, depth=2):
    def gap():
        return draw(GAPS)

    members = []
    for name in draw(st.lists(st.sampled_from(['"a"', "'b'", "c", '"d e"']), max_size=3, unique=True)):
        holds_more = depth and (name == '"a"' or draw(st.booleans()))
        value = draw(objects(depth - 1) if holds_more else SCALARS | SCALARS.map("[{}, {{}}]".format))
        members.append(f"{gap()}{name}{gap()}:{gap()}{value}{gap()}")
    return "{" + ",".join(members) + "," * (bool(members) and draw(st.booleans())) + gap() + "}"


@given(objects())
def test_json_gains_a_member_and_loses_nothing_however_it_is_laid_out(text):
    expected = json5.loads(text)
    expected.setdefault("a", {})["new"] = {"list": [1]}
    changed = merged(text, {("a", "new"): {"list": [1]}}, "json")
    assert json5.loads(changed) == expected and is_kept(text, changed)


def test_the_project_goes_to_the_entry_and_the_hooks_and_a_difference_is_named(cli, monkeypatch):
    monkeypatch.setenv("ARIEL_PROJECT", "my shop")
    done = cli.json("install", "claude-code", "--write")
    assert done["entry"]["env"]["ARIEL_PROJECT"] == "my shop" and "every folder" in done["notes"][0]
    hooks = cli.json("install", "claude-code", "--hooks")
    assert "'--project=my shop'" in json.dumps(hooks["hooks"]) and hooks["notes"] == []
    monkeypatch.delenv("ARIEL_PROJECT")
    assert "with ARIEL_PROJECT=my shop" in cli("install", "claude-code", "--hooks").err


def test_hooks_without_the_entry_say_that_they_need_it(cli):
    assert "Run `ariel install claude-code` too" in cli("install", "claude-code", "--hooks").err.replace("\n", " ")


def test_a_kept_selection_is_said_to_hide_servers(cli, tmp_path):
    (tmp_path / "servers.toml").write_text('[servers.shop]\ncommand = "shop"\n')
    cli.json("install", "claude-code", "--expose", "primitives", "--write")
    notes = cli.json("install", "claude-code", "--config", tmp_path / "servers.toml", "--write")["notes"]
    assert any("stays hidden" in note for note in notes)
