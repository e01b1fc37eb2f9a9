"""Stored secrets stay out of the memory store, whichever command writes to it."""

import json
import shlex
import sys

import pytest

from tests.support.stored_secrets import store_in
from tests.support.web import eventually
from tests.support.wire import run, serve

VALUE = "violet-harbour-lantern-evening"


@pytest.fixture
def memory():
    with serve("--expose", "all") as wire:
        wire("memory_remember", key="city", value="Lives in Porto")
        yield wire


def edit(text):
    script = f"import sys, pathlib; pathlib.Path(sys.argv[1]).write_text({text!r})"
    editor = shlex.join([sys.executable, "-I", "-S", "-c", script])
    return run("memory", "edit", "city", env={"VISUAL": editor})


def foreign_file(folder):
    entity = {"type": "entity", "name": "Deploys", "entityType": "process", "observations": [f"Uses {VALUE}"]}
    path = folder / "memory.jsonl"
    path.write_text(json.dumps(entity) + "\n")
    return path


def exported(folder):
    path = folder / "export.json"
    path.unlink(missing_ok=True)
    done = run("store", "export", path)
    assert not done.returncode, done.stderr
    return path.read_text()


def test_an_edit_and_an_import_mask_a_stored_secret(memory, tmp_path):
    store_in().set({"deploy": VALUE})
    assert "with a credential masked" in edit(f"Lives at {VALUE}").stdout
    assert not run("store", "import", foreign_file(tmp_path)).returncode
    stored = exported(tmp_path)
    assert "Lives at [masked]" in stored and "Uses [masked]" in stored and VALUE not in stored


def test_a_keys_label_is_masked():
    store_in().set({"deploy": VALUE})
    assert not run("keys", "create", "ada", "--label", f"for {VALUE}").returncode
    assert "for [masked]" in run("keys", "list", "--json").stdout


def test_a_locked_keychain_loses_no_memory_and_a_value_saved_meanwhile_is_masked_afterwards(memory, keychain):
    store_in().set({"deploy": VALUE})
    keychain.lock()
    memory("memory_remember", key="way", value=f"The heron uses {VALUE}")
    assert "heron" in json.dumps(memory("dream", query="heron"))
    keychain.unlock()
    eventually(lambda: "The heron uses [ariel-secret deploy" in json.dumps(memory("dream", query="heron")))
