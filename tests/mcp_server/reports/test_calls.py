"""Pages, cursors, searches and sums, each against a plain reading of the same calls."""

import json
import random
import time
from collections import Counter
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import pairwise

import pytest

from mcp_server.audit_log import FILE_NAME, CallRecord, new_call_id, read_audit
from mcp_server.audit_log.files import append_lines
from mcp_server.audit_log.lines import line_of
from mcp_server.config import load_config
from mcp_server.errors import ConfigError
from mcp_server.reports.calls import CallFilter, call_report, calls_report, indexes, newer_calls_report, summary_report
from slots.errors import ToolError

DAY = 86_400
TOOLS = [(None, "dream"), ("git", "git_log"), ("git", "git_diff"), ("web", "error"), ("wéb", 'a"b')]
FILTERS = [
    CallFilter(),
    CallFilter(failed=True),
    CallFilter(server="git"),
    CallFilter(server="ariel", user_id="bob"),
    CallFilter(server="wéb", tool='a"b'),
    CallFilter(tool="git_*", failed=True),
    CallFilter(tool="error", user_id="rare"),
    CallFilter(user_id="nobody"),
]


@pytest.fixture
def config(tmp_path):
    return load_config({"data_dir": str(tmp_path / "data")})


def some_calls(count, days=3, seed=1):
    """Spread evenly up to now. One in a hundred got its id long before it ended."""
    chance, now, calls = random.Random(seed), time.time(), []
    for number in range(count):
        moment = now - days * DAY * (count - number) / count
        server, tool = chance.choice(TOOLS)
        owner = chance.choices(["ann", "bob", "rare"], [200, 100, 1])[0]
        outcome = chance.choices(["ok", "error", "rejected", "cancelled"], [30, 2, 1, 1])[0]
        with pytest.MonkeyPatch.context() as patch:
            began = moment - chance.choices([0, DAY / 2], [99, 1])[0]
            patch.setattr(time, "time", lambda began=began: began)
            call_id = new_call_id()
        calls.append(CallRecord(moment, owner, tool, "flat", outcome, 1, 40, number % 50, 60, server, id=call_id))
    return calls


def write(config, calls, max_bytes=10**9):
    for start in range(0, len(calls), 100):
        lines = b"".join(line_of(call._asdict()) for call in calls[start : start + 100])
        append_lines(config.settings.data_dir, lines, max_bytes)


def fitting(calls, wanted):
    return [
        call
        for call in calls
        if wanted.server in (None, call.server or "ariel")
        and fnmatchcase(call.tool, wanted.tool or "*")
        and wanted.user_id in (None, call.owner)
        and (call.outcome in ("error", "rejected") or not wanted.failed)
        and call.time >= (wanted.since or 0)
    ]


def every_page(config, wanted, limit=333):
    page = calls_report(config, wanted, limit=limit)
    ids = [call.id for call in page.calls]
    while page.older:
        page = calls_report(config, wanted, limit=limit, before=page.older)
        assert page.calls
        ids += [call.id for call in page.calls]
    return ids


@pytest.fixture
def calls(config):
    """In both files, and with enough blocks in the older for its indexes to be saved."""
    made = some_calls(4500)
    write(config, made, max_bytes=1_400_000)
    assert len(list(config.settings.data_dir.glob("audit*"))) == 2
    assert list(read_audit(config.settings.data_dir)) == made
    return made


def test_pages_give_each_fitting_call_once_and_newest_first(config, calls):
    for wanted in [*FILTERS, *(replace(wanted, since=calls[2000].time) for wanted in FILTERS)]:
        assert every_page(config, wanted) == [call.id for call in reversed(fitting(calls, wanted))], wanted


def test_every_call_is_found_by_its_id(config, calls):
    late = [call for earlier, call in pairwise(calls) if call.id[:5] < earlier.id[:5]]
    assert late
    for call in [*calls[::40], calls[-1], *late]:
        assert call_report(config, call.id.upper()).call.time == call.time
    for missing, problem in [("0" * 12, "No call 0+ is in the audit log"), ("../x", "12 letters and digits")]:
        with pytest.raises(ToolError, match=problem):
            call_report(config, missing)


@pytest.mark.parametrize("seconds", [None, 3600, 6 * 3600, DAY, 7 * DAY, 30 * DAY, 400 * DAY])
def test_the_summary_adds_up(config, calls, seconds):
    for wanted in FILTERS:
        summary = summary_report(config, replace(wanted, since=seconds and time.time() - seconds))
        start, width = summary.buckets[0].start, summary.bucket_seconds
        assert 0 <= (time.time() - seconds if seconds else calls[0].time) - start < width + 60
        assert len(summary.buckets) <= 63
        counted = fitting(calls, replace(wanted, since=start))
        by_bucket = Counter((call.time - start) // width for call in counted)
        assert [bucket.calls for bucket in summary.buckets] == [by_bucket[at] for at in range(len(summary.buckets))]
        assert (summary.calls, summary.failures) == (len(counted), sum(call.failed for call in counted))
        tokens = Counter()
        for call in counted:
            tokens[call.server, call.tool] += call.tokens_sent
        assert {(tool.server, tool.tool): tool.tokens_sent for tool in summary.tools} == dict(tokens)
        assert [tool.tokens_sent for tool in summary.tools] == sorted(tokens.values(), reverse=True)


def test_following_misses_nothing_across_a_rotation_and_says_when_it_has(config):
    calls, seen = some_calls(1500), []
    first = cursor = calls_report(config).newer
    for start in range(0, 1500, 150):
        write(config, calls[start : start + 150], max_bytes=120_000)
        for _ in range(3):
            page = newer_calls_report(config, CallFilter(), cursor, limit=70)
            assert not page.missed
            seen += [call.id for call in reversed(page.calls)]
            cursor = page.newer
        if not start:
            first = cursor
    assert seen == [call.id for call in calls]
    assert newer_calls_report(config, CallFilter(), first).missed
    with pytest.raises(ConfigError, match="no place in the audit log"):
        calls_report(config, before="../etc")


@pytest.mark.parametrize("harm", ["none", "damaged index", "edited log", "unwritable"])
def test_a_saved_index_is_used_only_while_it_is_right(config, calls, harm):
    data, wanted = config.settings.data_dir, CallFilter(user_id="rare")
    if harm == "unwritable":
        (data / "log-index").touch()
    every_page(config, wanted)
    summary_report(config)
    saved = list(data.glob("log-index/*"))
    assert len(saved) == (0 if harm == "unwritable" else 2)
    if harm == "damaged index":
        for path in saved:
            path.write_bytes(path.read_bytes().replace(b"rare", b"rary"))
    if harm == "edited log":
        lines = (data / f"{FILE_NAME}.1").read_bytes().splitlines(keepends=True)
        (data / f"{FILE_NAME}.1").write_bytes(b"".join(lines[:5] + lines[900:]))
        del calls[5:900]
    indexes._loaded.clear()  # as in another process
    assert every_page(config, wanted) == [call.id for call in reversed(fitting(calls, wanted))]
    assert summary_report(config, wanted).calls == len(fitting(calls, wanted)) > 0


def test_older_and_damaged_lines(config):
    old = {"time": time.time(), "owner": "ann", "tool": "log", "route": "flat", "outcome": "ok", "duration_ms": 1}
    old |= {"result_bytes": 40, "server": "git"}
    lines = [
        json.dumps(old),
        "[]",
        '{"time":',
        json.dumps(old | {"tool": 7}),
        json.dumps(old | {"time": 1e30}),
        "x" * 10**5,
    ]
    config.settings.data_dir.mkdir()
    (config.settings.data_dir / FILE_NAME).write_text("\n".join(lines) + '\n{"time":1,"own')
    (call,) = calls_report(config, CallFilter(server="git")).calls
    assert (call.id, call.tool, call.wrapped, call.tokens_sent) == (None, "log", True, 10)
    assert calls_report(config).calls == [call]
    assert summary_report(config).tokens_sent == 10
    (config.settings.data_dir / FILE_NAME).write_text(json.dumps(old))  # with no newline
    page, (new,) = calls_report(config), some_calls(1)
    write(config, [new])
    assert page.calls == [call]
    assert [found.id for found in newer_calls_report(config, CallFilter(), page.newer).calls] == [new.id]


def test_an_empty_log_is_left_as_it_is(config):
    assert (calls_report(config, CallFilter(failed=True)).calls, summary_report(config).buckets) == ([], [])
    assert not config.settings.data_dir.exists()
