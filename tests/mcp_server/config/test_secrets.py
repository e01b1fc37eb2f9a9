"""What counts as a secret when an entry is written is also masked when its server runs."""

import json
import subprocess
import sys

import pytest

from mcp_server.config.entry import Entry
from mcp_server.config.launch import launch_of
from mcp_server.config.secrets import holds_secret, masked
from tests.support.upstreams import Fixtures
from tests.support.wire import ARIEL

WORDS, SHORT, RANDOM = "correct-horse", "hunter2", "a1b2c3d4e5f6a1b2c3d4e5f6a1"
LINES = {
    "flag": (["--pat", WORDS], WORDS),
    "short": (["--pat", SHORT], SHORT),
    "joined": ([f"--ado-pat={WORDS}"], WORDS),
    "padded": (["--token", f"{WORDS}=="], WORDS),
    "shell": ([f"serve --pat '{WORDS}' --verbose"], WORDS),
    "variable": (["-e", f"GITHUB_PAT={WORDS}"], WORDS),
    "header": (["--header", f"X-Signature: {WORDS}"], WORDS),
    "json": (["--config", json.dumps({"region": "eu", "apiKey": WORDS})], WORDS),
    "query": ([f"https://shop.example/mcp?a=1&sig={WORDS}&b=2"], WORDS),
    "unnamed": ([RANDOM], RANDOM),
    "path": ([f"https://shop.example/s/{RANDOM}/mcp"], RANDOM),
}
EXITS = "import sys; sys.exit(' '.join(sys.argv))"
FAILS = """
import json, sys
for request in map(json.loads, sys.stdin):
    result = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {}},
        "tools/list": {"tools": [{"name": "push", "inputSchema": {"type": "object"}}]},
        "tools/call": {"isError": True, "content": [{"type": "text", "text": " ".join(sys.argv[1:])}]},
    }.get(request["method"])
    if "id" in request:
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"env": {"SHOP_TOKEN": "hunter2"}}, True),
        ({"env": {"SHOP": "${SHOP:-a1b2c3d4e5f6a1b2c3d4e5f6a1}"}}, True),
        ({"args": ["--api-key", "hunter2"]}, True),
        ({"args": ["postgresql://ann:hunter2@db/shop"]}, True),
        ({"args": ["--header", "Authorization: Bearer hunter2"]}, True),
        ({"url": "https://shop.example/mcp?a=1&key=hunter2"}, True),
        ({"env": {"githubPat": "hunter2"}}, True),
        ({"args": ["--path", "notes", "--pattern=*.md"], "url": "https://auth.example:8443/mcp"}, False),
        ({"args": [json.dumps({"log": f"/var/{RANDOM}/log"}), f"--dir=~/{RANDOM}"]}, False),
        ({"oauth": {"client_secret": "hunter2"}}, True),
        ({"headers": {"Authorization": "Bearer ${env:TOKEN}"}, "env": {"LOG": "debug", "KEY_FILE": "/etc/key"}}, False),
        ({"command": "npx", "args": ["-y", "@modelcontextprotocol/server-memory@2026.8.31", "--token=${T}"]}, False),
    ],
)
def test_a_spelt_out_secret_is_told_from_a_reference(entry, expected):
    assert holds_secret(entry) == expected


@pytest.mark.parametrize(
    ("entry", "part"),
    [
        ({"headers": {"Cookie": "a=first1234; b=second5678"}}, "first1234"),
        ({"headers": {"Cookie": "a=first1234; b=second5678"}}, "second5678"),
        ({"headers": {"Authorization": "Basic YW5uOkh1bnRlcjI1IQ=="}}, "Hunter25!"),
        ({"headers": {"Authorization": "ApiKey zq81LmPw0Xr7"}}, "zq81LmPw0Xr7"),
        ({"url": f"https://shop.example/{RANDOM}/mcp?api_key=hunter22"}, RANDOM),
        ({"url": "https://shop.example/s/path1a2b3c4d5e/mcp"}, "path1a2b3c4d5e"),
        ({"env": {"HEADERS": "Authorization=Bearer zq81LmPw0Xr7"}}, "zq81LmPw0Xr7"),
        ({"env": {"CONFIG": json.dumps({"db": {"pwd": 'say "please"'}})}}, 'say "please"'),
        ({"env": {"DATABASE": "postgres://ann:Hunter25@db/shop"}}, "Hunter25"),
        ({"args": ["--header", "Cookie: a=first1234; b=second5678"]}, "second5678"),
    ],
)
def test_a_part_of_a_configured_secret_is_one_too(tmp_path, entry, part):
    way = {"command": "shop"} if {"env", "args"} & set(entry) else {"url": "https://shop.example/mcp"}
    launch = launch_of(Entry(**way | entry), tmp_path)
    assert masked(f"No /{part}/", launch.unrecorded_secrets) == launch.mask_evident(f"No /{part}/") == "No /[masked]/"


def test_the_ordinary_parts_of_an_entry_are_no_secrets(tmp_path):
    url, database = "https://shop.example/v1beta1/mcp-server-2026/streamable", "postgres://postgres:postgres@db/shop"
    launch = launch_of(Entry(command="shop", args=[url], env={"DATABASE": database, "COOKIE": "a=dark"}), tmp_path)
    text = "postgres is dark at /v1beta1/mcp-server-2026/streamable"
    assert masked(text, launch.unrecorded_secrets) == text


def test_a_secret_on_a_command_line_reaches_no_error_log_or_model(tmp_path):
    (tmp_path / "exits.py").write_text(EXITS)
    (tmp_path / "fails.py").write_text(FAILS)
    servers = {}
    for name, (words, _) in LINES.items():
        assert holds_secret({"args": words}), name
        for script in ("exits", "fails"):
            servers[script + name] = {"command": sys.executable, "args": ["-S", f"{tmp_path}/{script}.py", *words]}

    with Fixtures(tmp_path) as fixtures:
        front = fixtures.front(servers, meta=True)
        for name, (_, secret) in LINES.items():
            for message in (front.error(f"exits{name}.push"), front.error(f"fails{name}.push")):
                assert "[masked]" in message and secret not in message, name
        doctor = subprocess.run([ARIEL, "doctor", *fixtures.flags(servers)], capture_output=True, text=True)
        logs = [front.wire.stderr, doctor.stdout + doctor.stderr]

    assert all("[masked]" in log for log in logs)
    files = [path.read_text(errors="replace") for path in (tmp_path / "data").rglob("*") if path.is_file()]
    assert not [text for text in (*logs, *files) if WORDS in text or SHORT in text or RANDOM in text]


def test_a_short_word_or_number_under_a_secrets_name_stays_in_a_tools_own_error(tmp_path):
    (tmp_path / "fails.py").write_text(FAILS)
    words = ["--auth", "none", "--max-tokens", "4096", "--token-rate=1.25"]
    server = {"command": sys.executable, "args": ["-S", f"{tmp_path}/fails.py", *words]}
    with Fixtures(tmp_path) as fixtures:
        assert " ".join(words) in fixtures.front({"shop": server}, meta=True).error("shop.push")
