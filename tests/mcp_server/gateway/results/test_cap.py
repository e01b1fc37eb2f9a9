import json
from dataclasses import replace
from functools import partial

import pytest

from mcp_server.assembly import Resources
from mcp_server.errors import RpcError
from mcp_server.gateway.listing.tokens import count_tokens
from mcp_server.gateway.results import budget
from tests.support.fixture_server import ANYTHING, ECHO
from tests.support.harness import text_of
from tests.support.results import gateway_with_fixture, id_of, pieces_of, text_result
from tests.support.upstreams import fixtures  # noqa: F401

LIMIT = 1200
LOG = "".join(f"line {number} of the log\n" for number in range(2000))
IMAGE = {"type": "image", "data": "A" * 50_000, "mimeType": "image/png"}


@pytest.fixture
def capped(start, fixtures):  # noqa: F811
    return lambda **options: gateway_with_fixture(start, fixtures, **{"result_tokens": LIMIT, **options})


def give(gateway, result):
    return gateway.call("fx_give", {"result": result})


def as_key(gateway, key, **viewer):
    local = gateway.gateway.local_caller
    gateway.caller = replace(local, key=key, viewer=replace(local.viewer, **viewer))
    return gateway


def is_held(gateway, result):
    return not gateway.call("ariel_result", {"id": id_of(result)})["isError"]


def test_it_is_off_unless_set(capped):
    gateway = capped(result_tokens=0)
    assert give(gateway, text_result(LOG)) == text_result(LOG)
    assert "ariel_result" not in gateway.names()
    with pytest.raises(RpcError, match="Unknown tool"):
        gateway.call("ariel_result", {"id": "x"})


def test_a_result_within_the_limit_is_untouched_and_a_small_one_needs_no_tokenizer(capped, monkeypatch):
    gateway, at_limit = capped(), " word" * LIMIT
    assert give(gateway, text_result(at_limit)) == text_result(at_limit)
    assert "_meta" in give(gateway, text_result(at_limit + " word"))
    repeated = text_result(at_limit, structuredContent={"content": at_limit})
    assert give(gateway, repeated) == repeated
    assert "_meta" in give(gateway, text_result(at_limit, structuredContent={"more": 1}))
    monkeypatch.setattr(budget, "count_tokens", None)
    small = {"content": [*text_result("small")["content"], IMAGE], "structuredContent": {"a": [1, 2]}}
    assert give(gateway, small) == small


def test_a_large_error_becomes_a_preview_beside_its_media(capped):
    gateway = capped()
    result = give(gateway, {"content": [IMAGE, *text_result(LOG)["content"]], "isError": True, "_meta": {"own": 1}})
    block, image = result["content"]
    note, preview = block["text"].split("\n", 1)
    assert result["isError"] and result["_meta"]["own"] == 1 and image == IMAGE
    assert preview.startswith("line 0 of") and preview.endswith("line 1999 of the log\n")
    assert id_of(result) in note and f"2,000 lines of {len(LOG):,} characters" in note
    assert count_tokens(text_of(result)) <= LIMIT / 3
    assert "".join(pieces_of(gateway, id_of(result))) == LOG
    assert "line 77 of" in text_of(
        gateway.call("ariel_result", {"id": id_of(result), "query": "E 77 ", "context": "0"})
    )
    listed = next(tool for tool in gateway.tools() if tool["name"] == "ariel_result")
    assert listed["annotations"]["readOnlyHint"]


def test_structured_content_counts_and_is_outlined_and_held(capped):
    gateway, structured = capped(), {"total": 500, "rows": [{"id": number, "tag": "x" * 20} for number in range(500)]}
    result = give(gateway, text_result("Done.", structuredContent=structured))
    assert "structuredContent" not in result
    assert all(part in text_of(result) for part in ("Done.", "/total: 500", "/rows: list of 500", '/rows/0: {"id":0'))
    assert json.loads("".join(pieces_of(gateway, id_of(result), path=""))) == structured


def test_a_servers_own_limit_decides_its_previews_and_its_output_schemas(start, fixtures):  # noqa: F811
    server = fixtures.server(tools=[ECHO | {"outputSchema": ANYTHING}])
    for setting, limits in (
        (0, {"on": {"result_tokens": LIMIT}, "off": {}}),
        (LIMIT, {"on": {}, "off": {"result_tokens": 0}}),
    ):
        entries = {name: server.entry | keys for name, keys in limits.items()}
        gateway = start(toml=fixtures.toml(entries), result_tokens=setting, memory=False)
        assert [tool["name"] for tool in gateway.tools() if "outputSchema" in tool] == ["off_echo"]
        assert gateway("off_echo", text=LOG) == {"text": LOG}
        assert json.loads("".join(pieces_of(gateway, id_of(gateway.call("on_echo", {"text": LOG}))))) == {"text": LOG}


def test_it_works_dispatched_and_under_a_profile(capped):
    dispatched, profiled = capped(meta=True), capped(profile="core")
    result = dispatched.call("fx", {"action": "give", "args": {"result": text_result(LOG)}})
    assert "".join(pieces_of(dispatched, id_of(result))) == LOG
    result = profiled.call("memory_call", {"tool": "fx_echo", "args": {"text": LOG, "colour": "red"}})
    assert "`colour` is not a parameter" in result["content"][0]["text"]
    assert json.loads("".join(pieces_of(profiled, id_of(result))))["text"] == LOG


def test_an_id_answers_only_its_owner_and_key_for_an_hour(capped):
    gateway = as_key(capped(), "one", owner="ann")
    result = give(gateway, text_result(LOG))
    missing = gateway.error("ariel_result", id="0" * 16)
    assert "Make the call again" in missing
    for key, owner in (("two", "ann"), ("one", "bob"), (None, "ann")):
        assert as_key(gateway, key, owner=owner).error("ariel_result", id=id_of(result)) == missing
    gateway.clock.advance(minutes=59)
    assert is_held(as_key(gateway, "one", owner="ann"), result)
    gateway.clock.advance(minutes=2)
    assert gateway.error("ariel_result", id=id_of(result)) == missing


def test_an_id_ends_with_the_permission_for_its_tool_also_through_a_script(capped):
    gateway = capped(scripts="read")
    direct = give(gateway, text_result(LOG))
    copied = gateway.call("ariel_run", {"code": f"await result({id_of(direct)!r})"})
    assert is_held(gateway, copied)
    narrower = replace(gateway.gateway.config.exposure, selection="primitives")
    as_key(gateway, None, narrowing=narrower)
    assert not is_held(gateway, direct) and not is_held(gateway, copied)


def test_a_caller_that_fills_the_cache_loses_its_own_results(capped):
    gateway = capped(result_cache_bytes=5 * len(LOG))
    quiet = give(as_key(gateway, "quiet"), text_result(LOG))
    greedy = [give(as_key(gateway, "greedy"), text_result(LOG)) for _ in range(8)]
    assert [is_held(gateway, result) for result in greedy] == [False] * 5 + [True] * 3
    refused = give(gateway, text_result(LOG * 4))
    assert "_meta" not in refused and "ARIEL_RESULT_CACHE_BYTES" in text_of(refused)
    assert is_held(as_key(gateway, "quiet"), quiet)


def test_the_size_limit_covers_every_gateway_with_the_same_cache(capped):
    own = [Resources(), Resources()]  # each gateway here has an event loop, and so needs a pool, of its own
    own[1].results = own[0].results
    first, second = (capped(resources=resources, result_cache_bytes=3 * len(LOG)) for resources in own)
    older, newer = give(first, text_result(LOG)), give(first, text_result(LOG))
    assert is_held(second, give(second, text_result(LOG)))
    assert not is_held(first, older) and is_held(first, newer)
    first.portal.call(own[0].close)
    second.portal.call(own[1].close)
    first.__exit__()
    services = first.gateway.services
    assert services.on_erasure == [services.spool.try_to_catch_up]


def test_the_result_of_a_write_goes_out_whole_when_it_cannot_be_held(capped):
    gateway = capped(entry={"effects": {"give": "write"}}, result_cache_bytes=100)
    assert give(gateway, text_result(LOG)) == text_result(LOG)


def test_erasing_a_memory_drops_that_owners_held_memory_results(capped):
    gateway = capped(expose="all", scripts="read")
    for owner in ("ann", "bob"):
        gateway("memory_remember", key="log", value=LOG, user_id=owner)
    anns, bobs = (gateway.call("memory_recall", {"query": "log", "user_id": owner}) for owner in ("ann", "bob"))
    scripted = gateway.call("ariel_run", {"code": "await call('memory_recall', query='log', user_id='ann')"})
    upstream = gateway.call("fx_give", {"result": text_result(LOG)})
    assert is_held(gateway, anns) and is_held(gateway, scripted)
    gateway("forget", key="log", shadow_bin=False, user_id="ann")
    assert [is_held(gateway, result) for result in (anns, scripted, bobs, upstream)] == [False, False, True, True]
    capped(expose="all")("forget", key="log", shadow_bin=False, user_id="bob")  # as another process would
    assert not is_held(gateway, bobs)
    gateway("memory_remember", key="log", value=LOG, user_id="bob")
    assert is_held(gateway, gateway.call("memory_recall", {"query": "log", "user_id": "bob"}))


def test_a_program_can_ask_for_the_whole_result(capped):
    gateway = capped()
    call = partial(gateway.gateway.call, "fx_give", {"result": text_result(LOG)}, gateway.caller, whole=True)
    assert gateway.portal.call(call) == text_result(LOG)
