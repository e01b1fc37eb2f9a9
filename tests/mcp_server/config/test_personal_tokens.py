import pytest

from mcp_server.config import load_config
from mcp_server.config.entry import Entry, read_entry
from mcp_server.config.launch import launch_of
from mcp_server.config.own_login import OwnLogin, takes_own_logins
from mcp_server.config.variables import EntryError, variables_of
from mcp_server.errors import ConfigError

URL = "http://127.0.0.1:9/mcp"
HEADERS = {"Authorization": "Bearer ${personal:token}"}


@pytest.mark.parametrize(
    ("keys", "is_own"),
    [
        ({}, True),
        ({"share": "owner"}, True),
        ({"headers": HEADERS}, True),
        ({"login": "shared"}, False),
        ({"share": "all"}, False),
        ({"grant": "client_credentials"}, False),
        ({"oauth": {"grant": "client_credentials"}}, False),
        ({"headers": {"authorization": "Bearer $${personal:token}"}}, False),
    ],
)
def test_which_entries_each_person_signs_in_to(keys, is_own):
    assert takes_own_logins(Entry(url=URL, **keys)) is is_own


@pytest.mark.parametrize(
    "keys",
    [
        {"command": "${personal:token}"},
        {"command": "x", "args": ["${personal:token}"]},
        {"url": "http://${personal:token}/"},
        {"command": "x", "env": {"A": "${file:${personal:token}}"}},
    ],
)
def test_a_persons_value_chooses_no_program_file_or_host(tmp_path, keys):
    with pytest.raises(EntryError, match="only in `headers` and `env`"):
        launch_of(Entry(**keys), tmp_path, own_login=OwnLogin("id", values={"token": "anything"}))


@pytest.mark.parametrize("keys", [{"share": "all"}, {"login": "shared"}, {"oauth": {"scopes": ["a"]}}])
def test_a_personal_token_is_not_shared(keys):
    assert "does not go with ${personal:...}" in read_entry({"url": URL, "headers": HEADERS, **keys})[1]


def test_no_command_prints_headers_beside_a_personal_token():
    """It could put one account's token in its place, or send it on to another host."""
    _, problem = read_entry({"url": URL, "headers": HEADERS, "headers_command": ["print-headers"]})
    assert "`headers_command` does not go with ${personal:...}" in problem


def test_where_no_one_can_be_asked_it_needs_a_default(tmp_path):
    with pytest.raises(EntryError, match="give it a default"):
        launch_of(Entry(url=URL, headers=HEADERS), tmp_path)
    table = {"url": URL, "headers": {"X-Key": "${personal:token:-mine}"}}
    assert launch_of(Entry(**table), tmp_path).headers == {"X-Key": "mine"}
    assert variables_of(table) == []


def test_a_short_login_key_is_refused_without_showing_it():
    with pytest.raises(ConfigError, match="at least 32") as refusal:
        load_config({"login_key": "hunter2"})
    assert "hunter2" not in str(refusal.value)
