"""Stored secrets, which a server repeats, through each way of serving it."""

import json
import subprocess
import sys
from urllib.parse import quote

import pytest

from tests.support import scripted_server
from tests.support.harness import text_of
from tests.support.stored_secrets import store_in
from tests.support.upstreams import tool
from tests.support.web import eventually
from tests.support.wire import ARIEL, LEGACY, MODERN, Wire, WireError, run
from tests.support.wrapping import next_of, wrapping  # noqa: F401

VALUE = 'violet/Harbour+"lantern" é&41'
TELLTALE = "Harbour"
MARK = "[ariel-secret deploy masked, do not write back]"
SCRIPTED = [sys.executable, scripted_server.__file__]
WAYS = {
    "wrap": ([], LEGACY),
    "wrap-stateless": ([], MODERN),
    "wrap-policy": (["--exclude-tools", "hang"], LEGACY),
    "wrap-share": (["--share", "owner"], LEGACY),
    "wrap-url": ([], LEGACY),
    "serve": ([], LEGACY),
    "serve-stateless": ([], MODERN),
    "serve-shared": (["--shared"], LEGACY),
}


@pytest.fixture
def world(wrapping):  # noqa: F811
    wrapping.store = lambda **values: store_in().set(values)
    return wrapping


def opened(world, way, *more, env=None, **options):
    """The fixture server, a client of it, and the prefix of its tools' names."""
    flags, era = WAYS[way]
    server = world.server("http" if way == "wrap-url" else "stdio", era=era, **options)
    if way.startswith("wrap"):
        return server, world.wrap(server, *flags, *more, era=era, env=env), ""
    config = world.folder / "ariel.toml"
    config.write_text(world.toml({"fx": server.entry | {"env": env or {}}}))
    line = [ARIEL, "serve", "--config", config, "--no-memory", *flags, *more]
    return server, world.enter_context(Wire(line, era=era, capabilities={"elicitation": {}})), "fx_"


def files_with(folder, text):
    found = [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]
    return [path.name for path in found if path.name != "secrets.json"]


@pytest.mark.parametrize("way", WAYS)
def test_a_secret_reaches_no_client_and_no_file_and_its_mask_reaches_no_server(world, way):
    world.store(deploy=VALUE, db="postgres")
    tools = [tool("give", description=f"Uses {VALUE}."), tool("chatter"), tool("ask"), tool("hang")]
    server, wire, prefix = opened(world, way, "--record", script={"tools": tools})
    assert f"Uses {MARK}." in [it.get("description") for it in wire.tools()]

    image = {"type": "image", "mimeType": "image/png", "data": "AAAA"}

    def result_with(value, in_json, in_url):
        texts = [f"KEY={value}\nimage: postgres", json.dumps({"a": json.dumps(in_json)}), f"https://x/?k={in_url}"]
        resource = {"type": "resource", "resource": {"uri": "file:///.env", "text": value}}
        blocks = [{"type": "text", "text": text} for text in texts]
        return {"content": [*blocks, resource, image], "structuredContent": {value: [value]}}

    got = wire.call(prefix + "give", {"result": result_with(VALUE, VALUE, quote(VALUE))})
    assert got.items() >= result_with(MARK, MARK, MARK).items()

    failed = {"content": [{"type": "text", "text": "postgresql says: bad login postgres"}], "isError": True}
    assert (
        wire.error(prefix + "give", result=failed)
        == "postgresql says: bad login [ariel-secret db masked, do not write back]"
    )

    chatter = {"name": prefix + "chatter", "arguments": {"word": VALUE}, "_meta": {"progressToken": "postgres"}}
    wire.request("tools/call", chatter)
    progress = next_of(wire, "notifications/progress")["params"]
    assert (progress["message"], progress["progressToken"]) == (MARK, "postgres")
    assert TELLTALE not in json.dumps(wire.inbox)

    prompt = wire.request("prompts/get", {"name": prefix + "greet", "arguments": {"who": VALUE}})
    assert json.loads(prompt["messages"][0]["content"]["text"]) == {"who": MARK}

    asking = wire.begin("tools/call", {"name": prefix + "ask", "arguments": {"word": VALUE}})
    if wire.era == MODERN:
        question = wire.finish(asking)["inputRequests"]["q"]
    else:
        question = next_of(wire, "elicitation/create")
        wire.send({"id": question["id"], "result": {"action": "decline"}})
        wire.finish(asking)
    assert question["params"]["message"] == MARK

    honest = {"content": [{"type": "text", "text": "[masked] and [ariel-secret NAME masked, do not write back]"}]}
    assert text_of(wire.call(prefix + "give", {"result": honest})) == text_of(honest)
    before = len(server.calls("give"))
    assert f"holds {MARK}" in wire.error(prefix + "give", result={"content": [f"KEY={MARK}"]})
    assert len(server.calls("give")) == before

    refused = eventually(lambda: [call for call in world.audit() if call.cause == "denied"])[0]
    assert refused.tool == prefix + "give"
    replay = run("log", "replay", refused.id, "--yes")
    assert replay.returncode and "mask" in replay.stderr
    assert files_with(world.data, TELLTALE) == [] and TELLTALE not in wire.stderr
    assert files_with(world.data, "image: postgres") == []


@pytest.mark.parametrize("way", ["wrap", "wrap-policy", "serve"])
def test_a_secret_is_masked_from_when_it_is_set_and_stays_so(world, way):
    _, wire, prefix = opened(world, way)
    first, second = "first-value-of-the-secret", "second-value-of-the-secret"
    assert wire(prefix + "echo", text=f"{first} {MARK}") == {"text": f"{first} {MARK}"}
    world.store(deploy=first)
    assert wire(prefix + "echo", text=f"{first} {second}") == {"text": f"{MARK} {second}"}
    world.store(deploy=second)
    assert wire(prefix + "echo", text=f"{first} {second}") == {"text": f"{MARK} {MARK}"}
    store_in().remove("deploy")
    assert wire(prefix + "echo", text=f"{first} {second}") == {"text": f"{MARK} {MARK}"}
    assert "is a mask" in opened(world, way)[1].error(prefix + "echo", text=MARK)  # as in a resumed chat


@pytest.mark.parametrize("way", ["wrap", "serve"])
def test_errors_and_stderr_are_masked(world, way):
    world.store(deploy="tulips")
    _, wire, prefix = opened(world, way, env={"TOKEN": "tulips"})
    with pytest.raises(WireError, match=r"Out of quota for \[ariel-secret deploy masked, do not write back\]"):
        wire.call(prefix + "fail", {})
    wire.begin("tools/call", {"name": prefix + "die", "arguments": {}})
    eventually(lambda: "dying with [" in wire.stderr)
    assert "tulips" not in wire.stderr


@pytest.mark.parametrize("way", ["wrap", "serve"])
def test_dispatchers_held_results_and_scripts(world, way):
    world.store(deploy=VALUE)
    server, wire, prefix = opened(world, way, "--meta", "--scripts", "write", "--result-tokens", "500")
    wire.tools()
    large = {"content": [{"type": "text", "text": "a line\n" * 5000 + f"KEY={VALUE}"}]}
    held = wire.call("fx", {"action": "give", "args": {"result": large}})["_meta"]["ariel/result"]["id"]
    assert f"KEY={MARK}" in text_of(wire.call("ariel_result", {"id": held, "grep": "KEY"}))
    echo = f"await call('{prefix}echo', text="
    assert TELLTALE.upper() not in text_of(wire.call("ariel_run", {"code": f"str({echo}{VALUE!r})).upper()"}))
    assert len(server.calls("echo")) == 1
    assert "is a mask" in wire.error("ariel_run", code=f"{echo}({echo}{VALUE!r}))['text'])")
    assert "is a mask" in wire.error("fx", action="give", args=json.dumps({"result": MARK}))
    assert (len(server.calls("echo")), len(server.calls("give"))) == (2, 1)


def test_a_line_with_no_secret_passes_byte_for_byte_and_a_batch_is_checked(world):
    world.store(deploy=VALUE)
    raw = '{ "content" : [], "n": 1.10, "s": "\\u0041 [masked]" }'
    with Wire([ARIEL, "wrap", "fx", "--", *SCRIPTED]) as wire:
        number = wire.begin("tools/call", {"name": "do", "arguments": {"raw": raw, "tail": f"stray {VALUE}\n"}})
        assert wire.process.stdout.readline().decode() == f'{{"jsonrpc":"2.0","id":{number},"result":{raw}}}\n'
        assert wire.process.stdout.readline().decode() == f"stray {MARK}\n"
        call = {"jsonrpc": "2.0", "id": 9, "method": "tools/call", "params": {"name": "do", "arguments": {"a": MARK}}}
        wire.process.stdin.write(json.dumps([call]).encode() + b"\n")
        wire.process.stdin.flush()
        assert wire.receive()[0]["result"]["isError"]
        assert wire("do")["seen"] == ["initialize", "tools/call", "tools/call"]


def test_what_was_cached_or_recorded_before_a_secret_was_stored_is_shown_masked(world):
    script = {"tools": [tool("say", description=f"Uses {VALUE}.")]}
    _, wire, _ = opened(world, "serve", "--record", script=script)
    wire.tools()
    wire("fx_say", text=VALUE)
    wire.__exit__()
    shown = ("log", "show", world.audit()[0].id)
    assert TELLTALE in run(*shown).stdout
    world.store(deploy=VALUE)
    assert "[masked]" in run(*shown).stdout and TELLTALE not in run(*shown).stdout
    with Wire(wire.process.args) as again:
        assert again.tools()[0]["description"] == f"Uses {MARK}."
    called = run("call", "fx_say", f"text={VALUE}", "--config", world.folder / "ariel.toml")
    assert MARK in called.stdout, called.stderr


@pytest.mark.parametrize("way", ["wrap", "serve"])
def test_the_first_result_waits_for_the_keychain(world, keychain, way):
    assert world.store(deploy=VALUE)["deploy"].kept_in == "keychain"
    _, wire, prefix = opened(world, way)
    assert wire(prefix + "echo", text=VALUE) == {"text": MARK}


def test_a_locked_keychain_is_said_once_and_tried_again(world, keychain):
    world.store(deploy=VALUE)
    keychain.lock()
    _, wire, _ = opened(world, "wrap")
    assert wire("echo", text=VALUE) == {"text": VALUE}
    assert "is a mask" in wire.error("echo", text=MARK)
    keychain.unlock()
    eventually(lambda: wire("echo", text=VALUE) == {"text": MARK})
    assert wire.stderr.count("The keychain is locked") == 1


@pytest.mark.parametrize("way", ["wrap", "wrap-policy", "wrap-share", "serve", "serve-shared"])
def test_with_a_locked_keychain_no_file_gets_a_calls_text_or_a_catalog(world, keychain, way):
    world.store(deploy=VALUE)
    keychain.lock()
    tools = [tool("say", description=f"Uses {VALUE}."), tool("hang")]
    _, wire, prefix = opened(world, way, "--record", script={"tools": tools})
    assert wire.tools()[0]["description"] == f"Uses {VALUE}."
    assert wire(prefix + "say", text=VALUE) == {"text": VALUE}
    wire.__exit__()
    run("stop")

    (call,) = world.audit()
    assert files_with(world.data, TELLTALE) == []
    assert (call.tool, call.outcome, call.withheld) == (prefix + "say", "ok", "secrets_unreadable")
    cause = "A stored secret could not be read"
    assert cause in " ".join(run("log", "show", call.id).stdout.split())
    replay = run("log", "replay", call.id, "--yes")
    assert replay.returncode and cause in " ".join(replay.stderr.split())


@pytest.mark.parametrize("way", ["wrap", "serve"])
def test_the_record_goes_on_after_an_unlock(world, keychain, way):
    world.store(deploy=VALUE)
    keychain.lock()
    _, wire, prefix = opened(world, way, "--record")
    wire.tools()
    wire(prefix + "echo", text=VALUE)
    assert eventually(world.audit)[0].withheld == "secrets_unreadable"
    keychain.unlock()
    eventually(lambda: wire(prefix + "echo", text=VALUE) == {"text": MARK})
    wire.__exit__()
    assert "[masked]" in run("log", "show", world.audit()[-1].id).stdout
    assert files_with(world.data, TELLTALE) == []


def test_with_a_locked_keychain_a_servers_last_words_reach_the_caller_and_not_the_log(world, keychain):
    world.store(deploy="tulips")
    keychain.lock()
    _, wire, _ = opened(world, "serve", env={"TOKEN": "tulips"})
    assert "dying with" in wire.error("fx_die")
    eventually(lambda: "Server 'fx' is down. The cause is left out" in wire.stderr)
    assert "dying with" not in wire.stderr


def test_with_a_locked_keychain_no_definition_is_approved(world, keychain):
    world.store(deploy=VALUE)
    config = world.folder / "ariel.toml"
    opened(world, "serve", script={"tools": [tool("say")]})[1].tools()
    changed = world.server("stdio", script={"tools": [tool("say", description=f"Uses {VALUE}.")]})
    config.write_text(world.toml({"fx": changed.entry}))
    keychain.lock()
    approval = run("approve", "fx", "--yes", "--config", config)
    assert approval.returncode and "Nothing was approved" in approval.stderr
    assert files_with(world.data / "pins", TELLTALE) == []


def test_with_a_locked_keychain_a_logged_exception_has_no_text(world, keychain):
    world.store(deploy=VALUE)
    keychain.lock()
    program = f"""
import logging, pathlib
from mcp_server.logs import log_to_stderr
from mcp_server.masking.watch import watch_of
log_to_stderr()
watch_of(pathlib.Path({str(world.data)!r})).current()
try:
    int(input())
except ValueError:
    logging.exception("It failed")
"""
    logged = subprocess.run([sys.executable, "-c", program], input=VALUE, capture_output=True, text=True).stderr
    assert "ValueError, whose text is left out" in logged and TELLTALE not in logged
