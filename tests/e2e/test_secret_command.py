import json
import os
import pty
import subprocess

import pytest

from mcp_server.config.environment import Environment
from mcp_server.secret_store import SecretStore
from tests.support.wire import ARIEL, run


def secret(*arguments, stdin=b""):
    done = subprocess.run([ARIEL, "secret", *arguments], input=stdin, capture_output=True, check=False)
    return done.returncode, (done.stdout + done.stderr).decode()


def stored():
    return SecretStore(Environment().default_data_dir, os.environ).read().values


def typed(text):
    """All that the terminal shows while the text is typed at the prompt."""
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(ARIEL, [ARIEL, "secret", "set", "typed"])
    with os.fdopen(terminal, "r+b", buffering=0) as screen:
        shown = b""
        while b"Value for" not in shown:
            shown += screen.read(1000)
        screen.write(text)
        os.waitpid(pid, 0)
        return (shown + screen.read(1000)).decode()


def test_set_list_and_remove(keychain):
    assert secret("set", "github", stdin=b"tok-123\n") == (0, "The secret 'github' is in the keychain.\n")
    assert keychain.values() == ["tok-123"]
    assert [(row["name"], row["kept_in"]) for row in json.loads(secret("list", "--json")[1])] == [
        ("github", "keychain")
    ]
    assert "github  keychain" in secret("list")[1]
    assert secret("remove", "github")[0] == 0 and keychain.values() == []
    assert secret("remove", "github") == (
        1,
        "ariel: There is no secret 'github'. `ariel secret list` shows those that are set.\n",
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_with_no_keychain_it_says_so_and_reads_what_any_shell_pipes(encoding):
    status, said = secret("set", "key", stdin="pä ss\r\nword \r\n".encode(encoding))
    assert status == 0 and "only this account can read" in said and "No keychain was found" in said
    assert stored() == {"key": "pä ss\nword"}


@pytest.mark.parametrize(
    "words", [["key", "hunter2"], ["key=hunter2"], ["key", "--value=hunter2"], ["key", "-hunter2"]]
)
def test_a_value_in_the_command_line_is_refused_and_not_repeated(words):
    status, said = secret("set", *words, stdin=b"other")
    assert status == 2 and "hunter2" not in said and stored() == {}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_prompt_hides_the_value_and_takes_no_first_line_of_a_key():
    assert "Nothing was stored" in typed(b"-----BEGIN KEY-----\nabc\n") and stored() == {}
    assert "hunter2" not in typed(b"hunter2\n") and stored() == {"typed": "hunter2"}


def test_each_flag_has_its_effect(keychain, tmp_path):
    (tmp_path / "other.toml").write_text('[mcp]\ndata_dir = "other"\n')
    by_folder, by_config = ("--data-dir", tmp_path / "other"), ("--config", tmp_path / "other.toml")
    assert json.loads(secret("set", "a", "--in-file", "--json", *by_folder, stdin=b"1")[1])["kept_in"] == "file"
    assert secret("set", "b", *by_config, stdin=b"2")[0] == 0 and keychain.values() == ["2"]
    assert stored() == {} and secret("list", *by_folder) == secret("list", *by_config) != secret("list")
    keychain.lock()
    assert "ariel secret remove b --force" in secret("remove", "b", *by_folder)[1]
    assert json.loads(secret("remove", "b", "--force", "--json", *by_config)[1])["name"] == "b"
    assert [row["name"] for row in json.loads(secret("list", "--json", *by_folder)[1])] == ["a"]


def test_doctor_says_where_secrets_are_and_which_are_out_of_reach(keychain, tmp_path):
    def findings():
        report = json.loads(run("doctor", "--json", "--config", tmp_path / "ariel.toml").stdout)
        return {it["name"]: (it["status"], it["about"]) for it in report["findings"] if it["area"] == "secrets"}

    entry = '[servers.{}]\nenabled = false\ncommand = "x"\nenv.TOKEN = "{}"\n'
    (tmp_path / "ariel.toml").write_text(
        entry.format("plain", "tulip-77") + entry.format("fine", "${secret:a/${owner}}")
    )
    secret("set", "a", stdin=b"1")
    secret("set", "b", "--in-file", stdin=b"2")
    assert findings() == {"keychain": ("ok", []), "file": ("note", ["b"]), "config": ("note", ["plain"])}
    keychain.lock()
    assert findings()["a"] == ("fault", [])
