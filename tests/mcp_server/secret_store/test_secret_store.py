import json
import os
import signal
import stat
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from mcp_server.secret_store import SecretError, SecretStore, store
from tests.support.keychain import BUS, Keychain
from tests.support.web import eventually

VALUE = 'tok-ü-"9f8e"\n second line '


@pytest.fixture
def fresh(tmp_path):
    """A store as a new process has it."""

    def fresh(without=(), folder="data"):
        store._known_values.clear()
        return SecretStore(tmp_path / folder, {name: os.environ[name] for name in os.environ if name not in without})

    return fresh


def test_the_keychain_has_the_value_and_the_file_only_its_place(keychain, fresh):
    assert fresh().set({"github": VALUE})["github"].kept_in == "keychain"
    assert keychain.values() == [VALUE] and "9f8e" not in fresh().path.read_text()
    assert fresh().get("github") == fresh(without=[BUS]).get("github") == VALUE
    fresh().set({"github": "second"})
    assert keychain.values() == ["second"] == [fresh().get("github")]
    fresh().set({"github": "third"}, in_file=True)
    assert (keychain.values(), fresh().get("github")) == ([], "third")
    fresh().set({"github": "fourth"})
    assert "third" not in fresh().path.read_text()
    fresh(without=[BUS]).remove("github")
    assert (keychain.values(), fresh().listed()) == ([], {})


@pytest.mark.parametrize("given", ["disabled:", "unix:abstract=/ariel-test-gone", "${env:DBUS_SESSION_BUS_ADDRESS}"])
def test_a_dead_address_does_not_hide_the_keychain(keychain, fresh, monkeypatch, given):
    fresh().set({"key": "a"})
    monkeypatch.setenv(BUS, given)
    assert fresh().get("key") == "a"


def test_a_process_that_has_a_new_logins_bus_notes_it_for_the_others(keychain, fresh):
    fresh().set({"key": "a", "other": "b"})
    fresh().path.write_text(fresh().path.read_text().replace(keychain.address, "unix:path=/no/such/bus"))
    assert "No keychain can be reached" in fresh(without=[BUS]).read().problems["other"]
    assert (fresh().get("key"), fresh(without=[BUS]).get("other")) == ("a", "b")


def test_a_second_keychain_is_not_taken_for_the_first(keychain, fresh, monkeypatch):
    fresh().set({"key": "a"})
    with tempfile.TemporaryDirectory(prefix="keys") as folder, closing(Keychain(folder)) as second:
        eventually(second.is_ready)
        monkeypatch.setenv(BUS, second.address)
        second.lock()
        assert fresh().get("key") == "a"
        second.unlock()
        keychain.close()
        with pytest.raises(SecretError, match="No keychain can be reached"):
            fresh().remove("key")
    assert list(fresh().listed()) == ["key"]


def test_two_data_folders_keep_one_name_apart(keychain, fresh):
    fresh(folder="a").set({"key": "of a"})
    fresh(folder="b").set({"key": "of b"})
    fresh(folder="b").remove("key")
    assert fresh(folder="a").get("key") == "of a"


def test_a_name_that_is_set_can_be_kept(keychain, fresh):
    fresh().set({"key": "first"})
    fresh().set({"key": "second", "other": "new"}, replace=False)
    assert fresh().read().values == {"key": "first", "other": "new"} and keychain.values() == ["first", "new"]


@pytest.mark.parametrize("may_prompt", [True, False])
def test_a_locked_keychain_is_named_and_nothing_goes_to_the_file(keychain, fresh, may_prompt):
    fresh().set({"locked": "a"})
    fresh().set({"plain": "b"}, in_file=True)
    keychain.lock()
    reading = fresh().read(may_prompt=may_prompt)
    assert reading.values == {"plain": "b"} and "The keychain is locked" in reading.problems["locked"]
    before = fresh().path.read_bytes()
    for change in (lambda: fresh().set({"new": "c"}), lambda: fresh().remove("locked")):
        with pytest.raises(SecretError, match="is locked"):
            change()
    assert fresh().path.read_bytes() == before
    fresh().remove("locked", force=True)
    assert list(fresh().listed()) == ["plain"]


def test_a_keychain_that_never_answers_is_given_up(keychain, fresh, monkeypatch):
    fresh().set({"key": "a"})
    keychain.freeze()
    monkeypatch.setattr(store, "SERVING_SECONDS", 1)
    assert "did not answer in 1 s" in fresh().read(may_prompt=False).problems["key"]


def test_a_value_that_left_the_keychain_names_the_command(keychain, fresh):
    fresh().set({"key": "a"})
    keychain.clear()
    with pytest.raises(SecretError, match=r"no longer has the secret 'key'\. Run `ariel secret set key`"):
        fresh().get("key")
    keychain.close()
    with pytest.raises(SecretError, match="No keychain can be reached"):
        fresh().get("key")


def test_with_no_keychain_the_file_is_private_and_no_writer_loses_a_value(fresh):
    values = {f"name{number}": f"{VALUE}{number}" for number in range(12)}
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda name: fresh().set({name: values[name]}, in_file=True), values))
    assert fresh().set({"last": "x"})["last"].kept_in == "file"
    assert fresh().read(values).values == values
    path = fresh().path
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]
    assert "9f8e" not in repr(fresh().read()) + repr(fresh().listed())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps({"version": 2, "secrets": {}}), "newer Ariel"),
        ('{"version": 1, "secrets": {"a": {"val', "damaged"),
        ('{"version": 1, "secrets": {"a": {"set_at": 1, "revision": "r"}}}', "damaged"),
        ("[]", "damaged"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_untouched(fresh, text, cause):
    path = fresh().path
    path.parent.mkdir(parents=True)
    path.write_text(text)
    with pytest.raises(SecretError, match=cause):
        fresh().set({"new": "value"})
    assert path.read_text() == text


@pytest.mark.parametrize("values", [{"a b": "x"}, {"": "x"}, {"a}": "x"}, {"a": ""}, {"a": "x\0"}, {"a": "\udcff"}])
def test_a_bad_name_or_value_stores_nothing(fresh, values):
    with pytest.raises(SecretError):
        fresh().set({"good": "value", **values})
    assert fresh().listed() == {}


FORMAT_1 = """{"version": 1, "removed": ["old"], "secrets": {
  "a": {"set_at": 1.5, "revision": "r1", "value": "in the file"},
  "b": {"set_at": 2.5, "revision": "r2", "account": "b (r2)",
        "keychain": {"backend": "keyring.backends.SecretService.Keyring", "bus": "unix:path=/no/such/bus"}}
}}"""


def test_the_first_format_opens_whole(fresh):
    fresh().path.parent.mkdir(parents=True)
    fresh().path.write_text(FORMAT_1)
    fresh().set({"c": "new"}, in_file=True)
    assert (fresh().get("a"), fresh().listed()["b"].account, fresh().removed_names()) == (
        "in the file",
        "b (r2)",
        ["old"],
    )


@pytest.mark.parametrize(
    ("step", "kept"), [("store.editing_index", "the first"), ("store.SecretStore._delete_values", "the second")]
)
def test_what_a_killed_set_leaves_in_the_keychain_is_deleted_later(keychain, tmp_path, step, kept):
    store = SecretStore(tmp_path, os.environ)
    store.set({"deploy": "the first"})
    program = f"""
import os, pathlib, signal
from mcp_server.secret_store import store
{step} = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
store.SecretStore(pathlib.Path({str(tmp_path)!r}), os.environ).set({{"deploy": "the second"}})
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    store.set({"other": "another"})
    assert keychain.values() == ["another", "the first", "the second"]  # that `set` might still be running

    for path in (tmp_path / "secrets").glob("pending/*"):
        os.utime(path, (0, 0))
    store.remove("other")
    assert (keychain.values(), store.get("deploy")) == ([kept], kept)
    assert list((tmp_path / "secrets").glob("pending/*")) == []
