import json
import os
import sys
from dataclasses import replace

import psutil
import pytest

from mcp_server.errors import ConfigError
from mcp_server.gateway.listing.tokens import count_tokens
from slots.errors import ToolError
from tests.support.harness import text_of
from tests.support.results import gateway_with_fixture, id_of, pieces_of, text_result
from tests.support.upstreams import fixtures  # noqa: F401
from tests.support.web import eventually

REMEMBER = "await call('memory_remember', key='k', value='v')"


@pytest.fixture
def scripting(start, fixtures):  # noqa: F811
    return lambda **options: gateway_with_fixture(start, fixtures, **{"scripts": "read", **options})


def run(gateway, code):
    result = gateway.call("ariel_run", {"code": code})
    assert not result["isError"], text_of(result)
    return [block["text"] for block in result["content"]]


def fails(gateway, code):
    return gateway.error("ariel_run", code=code)


def listed(gateway):
    return next(tool for tool in gateway.tools() if tool["name"] == "ariel_run")


def begin(gateway, code):
    return gateway.portal.start_task_soon(gateway.gateway.call, "ariel_run", {"code": code}, gateway.caller)


def workers():
    running = psutil.process_iter(["name", "ppid"])
    return [one for one in running if one.info["name"] == "monty" and one.info["ppid"] == os.getpid()]


def test_it_is_off_unless_set_and_needs_its_extra(start, monkeypatch, tmp_path):
    assert "ariel_run" not in start().names()
    monkeypatch.setitem(sys.modules, "pydantic_monty", None)
    with pytest.raises(ConfigError, match=r"-m pip install '\.\[otel,.*scripts,"):
        start(scripts="read")
    (tmp_path / "uv-receipt.toml").touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    with pytest.raises(ConfigError, match=r"--reinstall '\.\[otel,.*scripts,"):
        start(scripts="read")


def test_the_hints_are_true_and_the_description_is_short(start):
    reading, writing, read_only = start(scripts="read"), start(scripts="write"), start(scripts="write", read_only=True)
    hints = [tuple(listed(gateway)["annotations"].values()) for gateway in (reading, writing, read_only)]
    assert hints == [(True, False), (False, True), (True, False)]
    assert count_tokens(listed(reading)["description"]) <= 150


def test_a_call_gives_structured_content_or_json_or_text_and_its_error_can_be_caught(scripting):
    results = [text_result("shown", structuredContent={"n": 10**30}), text_result("[1, 2]"), text_result("plain")]
    code = f"""
values = await asyncio.gather(*[call("fx_give", result=one) for one in {results!r}])
for name, args in [("fx_give", {{"result": {text_result("refused", isError=True)!r}}}), ("fx_fail", {{}})]:
    try:
        await call(name, args)
    except Exception as error:
        print(error)
values
"""
    printed, answer, note = run(scripting(), code)
    assert 'fx_give also gave text, which the script did not get: "shown"' in note
    assert printed.startswith("fx_give: refused\nfx_fail: Out of quota")
    assert json.loads(answer) == [{"n": 10**30}, [1, 2], "plain"]


def test_a_tools_argument_may_have_any_name(scripting):
    names = dict.fromkeys(("name", "args", "tool", "self", "named", "positional"), 1)
    gateway = scripting(entry={"unknown_args": "pass"})
    assert gateway("ariel_run", code=f"await call('fx_echo', text='a', **{names})") == {"text": "a", **names}


def test_inner_results_are_whole_and_the_answer_is_capped(scripting):
    gateway = scripting(result_tokens=500)
    assert run(gateway, "len(await call('fx_big', size=100_000))") == ["100000"]
    answer = gateway.call("ariel_run", {"code": "list(range(2000))"})
    assert json.loads("".join(pieces_of(gateway, id_of(answer)))) == list(range(2000))
    assert run(gateway, f"sum(await result({id_of(answer)!r}))") == [str(sum(range(2000)))]
    gateway.caller = replace(gateway.caller, key="another")
    assert "No result is held" in fails(gateway, f"await result({id_of(answer)!r})")


def test_values_that_json_lacks_come_back_readable(start):
    code = "import datetime, decimal\n{1: {2}, 'on': datetime.date(2026, 1, 2), 'sum': decimal.Decimal('1.10')}"
    assert run(start(scripts="read"), code) == ['{"1":[2],"on":"2026-01-02","sum":"1.10"}']


def test_inner_calls_are_repaired_bound_audited_and_rate_limited(scripting):
    gateway, records, allowed = scripting(scripts="write", expose="all", user_id="ann"), [], [1, 1, 1]
    gateway.gateway.on_call.append(records.append)

    def spend():
        if not allowed:
            raise ToolError("Over the rate limit.")
        allowed.pop()

    gateway.caller = replace(gateway.caller, spend_rate_limit=spend)
    answer, note = run(gateway, "await call('fx_echo', text='a', tags='[\"b\"]', colour=1)")
    assert json.loads(answer)["tags"] == ["b"] and "`colour` is not a parameter" in note
    assert "rate limit" in fails(
        gateway, "for n in range(3): await call('memory_remember', key='k', value='v', user_id='bob')"
    )
    assert [(one.tool, one.route, one.outcome) for one in records[2:]] == [
        *[("memory_remember", "ariel_run", outcome) for outcome in ("ok", "ok", "error")],
        ("ariel_run", "flat", "error"),
    ]
    assert {one.owner for one in records} == {"ann"}
    assert records[0].tokens_sent == 0 < records[0].tokens_produced
    assert "v" in str(gateway("memory_recall", query="k"))


@pytest.mark.parametrize(
    "flags",
    [{"expose": "agent"}, {"expose": "agent", "meta": "1"}, {"expose": "agent", "meta": "split"}, {"profile": "core"}],
    ids=str,
)
@pytest.mark.parametrize("mode", [{"scripts": "read"}, {"scripts": "write", "read_only": True}], ids=str)
def test_a_reading_script_reaches_no_writing_restricted_or_hidden_tool(start, flags, mode):
    gateway, records = start(**flags, **mode), []
    gateway.gateway.on_call.append(records.append)
    code = """
reached = []
for tool, args in [("memory_remember", {"key": "k", "value": "v"}), ("memory_backup", {"action": "list"}),
                   ("ariel_run", {"code": "1"}), ("memory_recall", {"query": "k"})]:
    routes = [(tool, args), ("memory_call", {"tool": tool, "args": args}), ("write_" + tool, args)]
    routes += [(name, {"action": tool, "args": args}) for name in ("write", "write_read", "admin", "insight")]
    for name, given in routes:
        try:
            await call(name, given)
            reached.append(tool)
        except RuntimeError:
            pass
set(reached)
"""
    assert run(gateway, code) == ['["memory_recall"]']
    assert {one.tool for one in records[:-1] if one.outcome == "ok"} == {"memory_recall"}
    assert start(expose="all")("memory_recall", query="k")["count"] == 0


def test_a_hidden_upstream_tool_is_denied_and_never_called(scripting):
    gateway = scripting(expose="primitives,fx,-tool:fx_echo", scripts="write", meta=True)
    assert "is denied" in fails(gateway, "await call('fx_echo', text='a')")
    assert "is denied" in fails(gateway, "await call('fx', action='echo', args={'text': 'a'})")
    assert not gateway.fixture.calls("echo")


def test_a_tool_is_reached_by_its_full_name_or_as_dispatcher_and_action(start):
    gateway = start(scripts="write", expose="agent", meta="split")
    run(gateway, "await call('write_remember', key='colour', value='teal')")
    assert "teal" in run(gateway, "await call('memory_recall', query='colour')")[0]
    assert "`action`" not in fails(gateway, "await call('wiki_read')")


def test_a_failure_gives_the_line_the_cause_and_the_writes_and_cancels_calls_in_flight(scripting):
    gateway = scripting(scripts="write", expose="all")
    code = f"{REMEMBER}\nprint('so far')\nwaiting = call('fx_hang')\nawait call('fx_echo', text='a')\n1 / 0"
    message = fails(gateway, code)
    assert all(part in message for part in ("line 5: 1 / 0", "ZeroDivisionError", "memory_remember (1 done)", "so far"))
    assert gateway.gateway.busy == 0
    eventually(gateway.fixture.cancellations)
    assert "line 2" in fails(gateway, "x = 1\nawait asyncio.gather(call('fx_fail'), call('fx_hang'))")
    assert 'fx_echo gave {"text": "a"}' in fails(gateway, "(await call('fx_echo', text='a')).split()")
    assert "not awaited" in run(gateway, "call('fx_hang')")[-1]
    assert "not awaited" in run(gateway, "call('memory_remember')\nawait call('fx_echo', text='a')\n'done'")[-1]


def test_an_error_about_what_the_sandbox_lacks_says_what_to_use(start):
    gateway = start(scripts="read")
    for code, advice in {
        "def f():\n    yield 1": "Build a list",
        "x = [1]\ndel x[0]": ".pop(",
        "import heapq": "sorted()",
        "import urllib.request": "call a tool",
        "class Own(Exception): pass": "built-in exception",
        "await asyncio.gather(return_exceptions=True)": "try/except",
        "asyncio.Semaphore(2)": "Leave it out",
        "open('notes.txt')": "no files",
        "import os\nos.getenv('HOME')": "environment: call a tool",
        "call('dream', query='a')['count']": "Write `await`",
        "x = (": "SyntaxError",
    }.items():
        assert advice in fails(gateway, code), code


@pytest.mark.parametrize(
    ("limit", "code", "cause"),
    [
        (
            {"script_cpu_seconds": 0.2},
            "while True:\n  try:\n    while True: pass\n  except BaseException: pass",
            "CPU_SECONDS",
        ),
        ({"script_memory_bytes": 2**24}, "x = []\nwhile True: x.append('a' * 99_999 + str(len(x)))", "MEMORY_BYTES"),
        ({}, "while True: print('a' * 1000)", "printed more than"),
        ({"script_timeout": 1}, "await asyncio.sleep(100)", "SCRIPT_TIMEOUT"),
        ({"script_max_calls": 3}, "while True:\n  try: await call('none')\n  except Exception: pass", "MAX_CALLS"),
        ({}, "['a' * 10**6] * 10**5", "ARIEL_MAX_RESULT_BYTES"),
        ({}, "await call('dream', query=['a' * 10**6] * 10**5)", "ARIEL_MAX_REQUEST_BYTES"),
        ({}, "x = []\nfor _ in range(500): x = [x]\nx", "nested"),
    ],
    ids=["loop", "memory", "prints", "time", "calls", "answer", "argument", "depth"],
)
def test_a_script_past_a_limit_ends_with_the_cause_and_leaves_nothing(start, limit, code, cause):
    gateway = start(scripts="read", **limit)
    message = fails(gateway, code)
    assert cause in message and len(message) < 3000
    assert gateway.gateway.busy == 0
    eventually(lambda: not workers())


def test_calls_run_side_by_side_up_to_the_limit_and_end_with_a_cancelled_script(scripting):
    gateway = scripting(script_concurrency=3)
    running = begin(gateway, "await asyncio.gather(*[call('fx_hang') for _ in range(10)])")
    eventually(lambda: len(gateway.fixture.calls("hang")) == 3)
    assert gateway("fx_echo", text="meanwhile") and gateway.gateway.busy == 4
    running.cancel()
    eventually(lambda: len(gateway.fixture.cancellations()) == 3 and not gateway.gateway.busy and not workers())
    assert len(gateway.fixture.calls("hang")) == 3


def test_one_callers_scripts_do_not_hold_up_anothers(start):
    gateway = start(scripts="read")
    running = [begin(gateway, "while True: pass"), *(begin(gateway, "await asyncio.sleep(100)") for _ in range(5))]
    eventually(lambda: len(workers()) == 4)
    gateway.caller = replace(gateway.caller, key="another")
    assert run(gateway, "1 + 1") == ["2"] and not any(script.done() for script in running)
    for script in running:
        script.cancel()
    eventually(lambda: not gateway.gateway.busy and not workers())
