"""Each client's file as it stands, read as far as the command line or request that it means."""

from pathlib import Path

import pytest

from mcp_server.config.entry import read_entry, starts_gateway
from mcp_server.config.file import read_config_file
from mcp_server.config.launch import launch_of
from mcp_server.config.variables import EntryError, variables_of
from mcp_server.errors import ConfigError

URL = "https://tracker.example/mcp"
FILES = {
    "claude_desktop_config.json": """{"globalShortcut": "", "mcpServers": {
        "local": {"command": "run", "args": ["Authorization:${AUTH}", "$TOKEN"], "env": {"AUTH": "pa$$word"}}}}""",
    ".mcp.json": """{"mcpServers": {
        "local": {"type": "stdio", "command": "run", "args": ["${TOKEN}", "${UNSET:-fallback}", "$TOKEN"]},
        "remote": {"type": "sse", "url": "${BASE:-https://tracker.example}/mcp",
                   "headers": {"Authorization": "Bearer ${TOKEN}"}}}}""",
    ".cursor/mcp.json": """{"mcpServers": {
        "local": {"command": "run", "envFile": ".env", "args": ["${env:TOKEN}", "${userHome}${/}a${pathSeparator}b",
                  "${workspaceFolder}", "${workspaceFolderBasename}"]},
        "remote": {"url": "https://tracker.example/mcp", "headers": {"Authorization": "Bearer ${env:TOKEN}"}},
        "off": {"command": "run", "disabled": true}}}""",
    ".vscode/mcp.json": """{
        // Asked for at the first start.
        "inputs": [{"id": "api-key", "type": "promptString"}, {"id": "region", "default": "eu"},],
        "servers": {
            "local": {"command": "run", "args": ["${input:region}"], "envFile": "${workspaceFolder}/.env",},
            /* remote */ "remote": {"type": "http", "url": "https://tracker.example/mcp",
                                    "headers": {"Authorization": "Bearer ${input:api-key}"}},
        },
    }""",
    ".codex/config.toml": """model = "any"
        [mcp_servers.local]
        command = "run"
        args = ["${TOKEN}"]
        env_vars = ["TOKEN", "UNSET"]
        cwd = "src"
        startup_timeout_sec = 20
        tool_timeout_sec = 45
        disabled_tools = ["reset"]
        [mcp_servers.remote]
        url = "https://tracker.example/mcp"
        bearer_token_env_var = "TOKEN"
        http_headers = { X-Team = "core" }
        [mcp_servers.off]
        command = "run"
        enabled = false""",
    ".gemini/settings.json": """{"theme": "dark", // and more
        "mcpServers": {
        "local": {"command": "run", "args": ["--key=$TOKEN", "${TOKEN}", "${UNSET:-fallback}"], "timeout": 500,
                  "includeTools": ["a", "b"], "excludeTools": ["b"], "trust": true},
        "remote": {"httpUrl": "https://tracker.example/mcp", "headers": {"Authorization": "Bearer $TOKEN"}}}}""",
    "windsurf/mcp_config.json": """{"mcpServers": {
        "local": {"command": "run", "env": {"KEY": "${file:key.txt}"}},
        "remote": {"serverUrl": "https://tracker.example/mcp",
                   "headers": {"Authorization": "Bearer ${env:TOKEN}"}}}}""",
}
SAVED_AS = {
    "plain": lambda text: text.encode(),
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
}


@pytest.fixture
def read(tmp_path, monkeypatch):
    for name in ("TOKEN", "API_KEY"):
        monkeypatch.setenv(name, "t0ken")
    (tmp_path / ".env").write_text("FROM_FILE=1\n")

    def read(name, text=None, save=str.encode):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(save(FILES[name] if text is None else text))
        return read_config_file(path, "--config").servers

    return read


@pytest.fixture
def launched(read, tmp_path):
    def launched(name, server="local", text=None):
        entry, problem = read_entry(read(name, text)[server])
        assert problem is None
        return entry, launch_of(entry, (tmp_path / name).parent)

    return launched


@pytest.mark.parametrize("name", FILES)
def test_a_file_reads_the_same_however_it_was_saved_and_expands_nothing(read, name):
    first, *others = (read(name, save=save) for save in SAVED_AS.values())
    assert others == [first, first]
    assert first["local"]["command"] == "run" and "t0ken" not in str(first)
    assert first.get("off", {"enabled": False})["enabled"] is False


@pytest.mark.parametrize("name", list(FILES)[1:])
def test_remote_servers(launched, name):
    entry, launch = launched(name, "remote")
    assert (launch.url, launch.headers["Authorization"]) == (URL, "Bearer t0ken")
    assert entry.transport == ("sse" if name == ".mcp.json" else None)
    assert launch.mask("no t0ken") == "no [masked]"


def test_claude_desktop_has_no_variables(launched):
    _, launch = launched("claude_desktop_config.json")
    assert (launch.args, launch.env) == (("Authorization:${AUTH}", "$TOKEN"), {"AUTH": "pa$$word"})


def test_claude_code(launched, read, tmp_path, monkeypatch):
    assert launched(".mcp.json")[1].args == ("t0ken", "fallback", "$TOKEN")
    monkeypatch.chdir(tmp_path)
    projects = f'"{tmp_path}": {{"mcpServers": {{"here": {{}}}}}}, "/elsewhere": {{"mcpServers": {{"there": {{}}}}}}'
    assert list(read(".claude.json", f'{{"mcpServers": {{"user": {{}}}}, "projects": {{{projects}}}}}')) == [
        "user",
        "here",
    ]


def test_cursor(launched, tmp_path):
    _, launch = launched(".cursor/mcp.json")
    assert launch.args == ("t0ken", f"{Path.home()}/a/b", str(tmp_path), tmp_path.name)
    assert launch.env == {"FROM_FILE": "1"}


def test_vs_code(launched, read, monkeypatch):
    _, launch = launched(".vscode/mcp.json")
    assert (launch.args, launch.env) == (("eu",), {"FROM_FILE": "1"})
    assert variables_of(read(".vscode/mcp.json")["remote"]) == ["API_KEY"]
    monkeypatch.delenv("API_KEY")
    with pytest.raises(EntryError, match=r"API_KEY, which stands in for \$\{input:api-key\}, is not set"):
        launched(".vscode/mcp.json", "remote")


def test_codex(launched, tmp_path):
    entry, launch = launched(".codex/config.toml")
    assert (launch.args, launch.env, launch.cwd) == (("${TOKEN}",), {"TOKEN": "t0ken"}, str(tmp_path / "src"))
    assert (entry.startup_timeout, entry.timeout, entry.exclude_tools) == (20, 45, ["reset"])


def test_gemini(launched):
    entry, launch = launched(".gemini/settings.json")
    assert launch.args == ("--key=t0ken", "t0ken", "fallback")
    assert (entry.timeout, entry.include_tools, entry.exclude_tools) == (0.5, ["a", "b"], ["b"])


@pytest.mark.parametrize(
    ("given", "seconds"), [('"30000"', 30), ('"45"', 45), ("0", None), ("1e999", None), ('"soon"', None)]
)
def test_a_timeout_is_read_from_text_or_named_as_wrong(read, given, seconds):
    servers = read("mcp.json", f'{{"mcpServers": {{"a": {{"command": "run", "timeout": {given}}}}}}}')
    entry, problem = read_entry(servers["a"])
    assert entry.timeout == seconds
    assert "`timeout`" in problem if given == '"soon"' else problem is None


def test_one_gemini_key_changes_neither_time_outs_nor_ordinary_dollars(launched):
    text = """{"mcpServers": {"other": {"command": "run", "excludeTools": ["a"]},
        "local": {"command": "run", "args": ["US$dollars", "--key=$TOKEN"], "timeout": 60}}}"""
    entry, launch = launched("team.json", text=text)
    assert (entry.timeout, launch.args) == (60, ("US$dollars", "--key=t0ken"))


def test_ariels_own_keys_for_variables_work_in_a_clients_file(launched):
    text = '{"mcpServers": {"local": {"command": "run", "env_file": ".env", "pass_env": ["TOKEN"]}}}'
    assert launched("mcp.json", text=text)[1].env == {"FROM_FILE": "1", "TOKEN": "t0ken"}


@pytest.mark.parametrize(
    "line",
    [
        ["run --token hunter-two"],
        ["sh", "-c", "run --api-key 'hunter-two'; exit"],
        ["run", "--header", "Authorization: Token hunter-two"],
        ["run", "--header=X-Auth:hunter-two"],
        ["run", "https://tracker.example/mcp?a=1&token=hunter-two"],
    ],
)
def test_a_secret_anywhere_on_the_command_line_is_masked(tmp_path, line):
    launch = launch_of(read_entry({"command": line[0], "args": line[1:]})[0], tmp_path)
    assert launch.mask("run refused hunter-two") == "run refused [masked]"


def test_windsurf(launched, tmp_path):
    (tmp_path / "windsurf").mkdir()
    (tmp_path / "windsurf" / "key.txt").write_text("from a file\n")
    assert launched("windsurf/mcp_config.json")[1].env == {"KEY": "from a file"}


def test_in_a_file_of_no_known_client_only_a_plain_dollar_name_is_a_variable(launched):
    text = '{"mcpServers": {"local": {"command": "sh", "args": ["$TOKEN", "echo $TOKEN", "pa$sword"]}}}'
    assert launched("servers.json", text=text)[1].args == ("t0ken", "echo $TOKEN", "pa$sword")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{"mcpServers": {\n"a": {}\n"b": {}}}', "line 3: unexpected"),
        ("a.json", '{"mcpServers": {\n"a": {"command": "C:\\Users\\me"}}}', "line 2 has a lone backslash"),
        ("a.json", '{"mcpServers": {\n"a": {}', "line 2: unexpected end"),
        ("a.json", '{"mcpServers": []}', "must hold servers by name"),
        ("a.json", "[]", "must hold one object"),
        ("mcp.json", '{"mcpservers": {"a": {}}}', "has no `mcpServers`"),
        ("a.toml", "[servers.a]\ncommand = run", "line 2"),
    ],
)
def test_a_bad_file_names_the_line_and_the_cause(read, name, text, message):
    with pytest.raises(ConfigError, match=message):
        read(name, text)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("/usr/local/bin/ariel serve --meta", True),
        ("uvx --from ./checkout ariel serve", True),
        ("python -m mcp_server serve", True),
        (r"C:\bin\ariel.exe serve", True),
        ("mcp-server-git --repository /src/ariel", False),
        ("other serve ariel", False),
    ],
)
def test_a_command_line_that_runs_ariel_is_recognised(line, expected):
    command, *args = line.split()
    assert starts_gateway(command, args) == expected
