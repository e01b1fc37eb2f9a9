"""`ariel keys`, and how `ariel serve` starts or declines to."""

import json
import socket

import pytest

from tests.support.web import Served, refusal_of
from tests.support.wire import run, serve

HTTP = ("serve", "--transport", "http")


def test_a_key_from_the_command_line_works_until_it_is_revoked(tmp_path):
    toml = '[presets]\nwriter = "write"\n'
    with Served(tmp_path, toml=toml, expose="agent") as server:
        assert "ariel keys create" in server.stderr
        flags = ("--label", "[bold]laptop", "--expose", "writer", "--meta", "--json")
        created = json.loads(run("keys", "create", "zoë", *flags, env=server.env).stdout)
        narrow = server.client(created["api_key"])
        assert "write" in narrow.names() and "insight" not in narrow.names()

        # ARIEL_EXPOSE describes the server, so it is no part of this key.
        plain = run("keys", "create", "root", "--operator", env=server.env | {"ARIEL_EXPOSE": "wiki"}).stdout.strip()
        assert "memory_query" in server.client(plain).names()
        assert server.fetch("/metrics", plain).status == 200

        assert run("keys", "revoke", created["id"], env=server.env).returncode == 0
        assert refusal_of(narrow.tools).status == 401

        table, as_json = (
            run("keys", "list", env=server.env).stdout,
            run("keys", "list", "--json", env=server.env).stdout,
        )
        assert "[bold]laptop" in table and created["id"] in table
        assert [(key["user_id"], key["surface"], bool(key["revoked"])) for key in json.loads(as_json)] == [
            ("zoë", {"expose": "writer", "meta": "on"}, True),
            ("root", {}, False),
        ]
        assert plain not in table + as_json


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("keys", "create", "bob", "--expose", "wikki"), 2, "Did you mean 'wiki'?"),
        (("keys", "create", "bob", "--expose", "agent,-tool:wiki_delet"), 2, "is taken to mean wiki_delete"),
        (("keys", "create", "bob", "--expose", "wiki", "--profile", "core"), 2, "one choice"),
        (("keys", "create", "bob", "--meta", "twice"), 2, "--meta cannot be 'twice'"),
        (("keys", "create", "bob", "--no-memory"), 2, "--no-memory would have no effect on `ariel keys create`"),
        (("keys", "create", " "), 2, "printable"),
        (("keys", "revoke", "00000000"), 1, "No key has the id 00000000"),
        (("serve", "--port", "0"), 2, "--port is for HTTP"),
        ((*HTTP, "--port", "70000"), 2, "`port` from --port"),
        ((*HTTP, "--port", "0", "--public-url", "https://"), 2, "`public_url` from --public-url"),
    ],
)
def test_bad_input_is_one_clear_line(arguments, status, message):
    done = run(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
    assert message in done.stderr


def test_a_port_in_use_is_a_clear_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = run(*HTTP, "--port", port)
    assert done.returncode == 2
    assert f"port {port}" in done.stderr and "already in use" in done.stderr


def test_stdio_imports_nothing_of_http():
    with serve(env={"PYTHONPROFILEIMPORTTIME": 1}) as server:
        assert server.names()
        imported = {line.rpartition("|")[2].strip() for line in server.stderr.splitlines()}
    assert "mcp_server.server.stdio" in imported
    assert not {"mcp_server.http", "slots.store.keys", "prometheus_client"} & imported
