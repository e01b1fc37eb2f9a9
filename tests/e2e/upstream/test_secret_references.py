"""`${secret:NAME}` and `${command:...}` in a running gateway."""

import json
import sys

import pytest

from mcp_server.config import load_config
from mcp_server.config.entry import Entry
from mcp_server.config.variables import EntryError, variables_of
from mcp_server.upstream.entries import launch_for
from tests.support.keychain import BUS
from tests.support.stored_secrets import noted, noting, store_in
from tests.support.upstreams import is_running
from tests.support.web import eventually
from tests.support.wire import WireError, run


@pytest.fixture
def given(fixtures):
    return fixtures.folder / "given"


@pytest.fixture
def store(fixtures):
    return store_in(fixtures.folder / "data")


def with_token(fixtures, given, reference):
    return noting(fixtures.server().entry, given) | {"env": {"TOKEN": reference}}


def refusal(front):
    with pytest.raises(WireError) as raised:
        front.call("fx.pid", {})
    return str(raised.value)


def test_a_secret_is_followed_from_unset_to_removed(keychain, fixtures, store, given, monkeypatch):
    servers = {"fx": with_token(fixtures, given, "${secret:shop}"), "other": fixtures.server()}
    front = fixtures.front(servers)
    other = front("other.pid")
    assert f"Run `ariel secret set shop --data-dir {fixtures.folder}/data`" in refusal(front)

    store.set({"shop": "first"})
    eventually(lambda: front.members("fx"))
    first = front("fx.pid")
    store.set({"shop": "second"})
    eventually(lambda: front("fx.pid") != first)
    second = front("fx.pid")
    assert noted(given) == ["first|", "second|"]

    monkeypatch.delenv(BUS)
    assert run("call", "fx_pid", *fixtures.flags(servers)[:4]).returncode == 0
    assert noted(given)[2:] == ["second|"]
    store.remove("shop")
    eventually(lambda: not is_running(second))
    assert front("other.pid") == other


@pytest.mark.parametrize(("trouble", "cause"), [("lock", "The keychain is locked"), ("freeze", None)])
def test_a_keychain_in_trouble_stops_only_its_server(keychain, fixtures, store, given, trouble, cause):
    store.set({"shop": "first"})
    getattr(keychain, trouble)()
    front = fixtures.front({"fx": with_token(fixtures, given, "${secret:shop}"), "other": fixtures.server()})
    assert front("other.pid") and not front.members("fx") and not noted(given)
    if cause:
        assert cause in refusal(front)


def test_a_slow_command_holds_up_no_other_server_and_runs_once(fixtures, given):
    go, runs = fixtures.folder / "go", fixtures.folder / "runs"
    line = f"""sh -c 'echo >> {runs}; until [ -e {go} ]; do sleep 0.05; done; echo " $0 "' 'a; $b'"""
    servers = {"fx": with_token(fixtures, given, f"${{command:{line}}}"), "other": fixtures.server()}
    front = fixtures.front(servers, env={"ARIEL_LISTING_WAIT": 0.1})
    waiting = front.begin("fx.pid")
    assert front("other.pid")
    go.touch()
    assert not front.wire.finish(waiting).get("isError")
    fixtures.flags(servers | {"third": fixtures.server()})
    eventually(lambda: front.members("third"))
    assert noted(given) == ["a; $b|"] and runs.read_text() == "\n"


def test_a_changed_or_deleted_file_takes_effect_without_a_save_of_the_config(fixtures, given):
    token = fixtures.folder / "token"
    token.write_text("first\n")
    front = fixtures.front({"fx": with_token(fixtures, given, "${file:token}")})
    first = front("fx.pid")
    token.write_text("second\n")
    eventually(lambda: not is_running(first))
    second = front("fx.pid")
    token.unlink()
    eventually(lambda: not is_running(second))
    assert noted(given) == ["first|", "second|"] and "cannot be read" in refusal(front)


def launch(value, owner=None):
    return launch_for("fx", Entry(command="x", env={"A": value}), load_config({}), owner)


def python(code):
    return f"${{command:{sys.executable} -c '{code}'}}"


def test_references_nest_and_an_owner_stays_one_word(tmp_path, monkeypatch):
    monkeypatch.setenv("WORDS", "a b")
    store_in().set({"shop/ann%20b": "of ann"})
    (tmp_path / "ann%20b.token").write_text("in a file")
    assert launch("${secret:shop/${owner}}", "ann b").env == {"A": "of ann"}
    assert launch(f"${{file:{tmp_path}/${{owner}}.token}}", "ann b").env == {"A": "in a file"}
    assert launch("${command:printf %s. ${WORDS} ${secret:shop/ann%20b}}").env == {"A": "a b.of ann."}
    assert launch("${secret:unset:-usual} $${secret:x}").env == {"A": "usual ${secret:x}"}
    assert launch(python("print({1: 2})")).env == {"A": "{1: 2}"}
    assert variables_of({"env": {"A": "${command:op read ${VAULT}} ${secret:a}"}}) == ["VAULT"]


def test_a_command_may_leave_an_agent_running(tmp_path):
    done = tmp_path / "done"
    agent = f"(until [ -e {done} ]; do sleep 0.05; done) >/dev/null &"
    try:
        assert launch(f"${{command:sh -c '{agent} echo token'}}").env == {"A": "token"}
    finally:
        done.touch()


def test_a_value_is_a_secret_whatever_it_looks_like():
    store_in().set({"short": "tulip"})
    assert launch("${secret:short} ${command:echo daisy}").mask("daisy, tulip") == "[masked], [masked]"


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("${command:}", "names no program"),
        ("${command:echo 'a}", "quote that is not closed"),
        ("${command:no-such-program | cat}", "`no-such-program` of ${command:...} cannot start"),
        ("${command:true}", "printed nothing"),
        (python('import sys; print("tul"+"ip"); sys.exit("no tul"+"ip here")'), "status 1: no [masked] here"),
        (python("import os; os.write(1, bytes([255]))"), "other than UTF-8"),
        ("${command:jq {a:{b:1}}}", "braces within braces"),
        ("${secret:a b}", "secret's name has"),
        ("${secret:open", "is not closed"),
    ],
)
def test_a_reference_that_cannot_be_filled_names_the_cause(value, cause):
    with pytest.raises(EntryError) as raised:
        launch(value)
    assert cause in str(raised.value)


def test_a_command_that_only_looks_at_memory_runs_no_program(fixtures, given):
    flags = fixtures.flags({"fx": with_token(fixtures, given, f"${{command:sh -c 'touch {given}.ran; echo a'}}")})[:4]
    assert run("call", "dream", "query=tea", *flags).returncode == 0 and not given.with_suffix(".ran").exists()
    catalog = run("catalog", "--json", *flags)
    assert "fx_pid" in json.dumps(json.loads(catalog.stdout)) and noted(given) == ["a|"]
