"""What the record keeps of a value, how long it keeps it, and what happens when it cannot."""

import json
import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_server.audit_log import AuditLog, CallRecord, new_call_id, read_audit, writer
from mcp_server.audit_log.exchange import Exchange, Setup
from mcp_server.audit_log.record import Record, RecordLimits
from tests.support.web import eventually

SECRET, TOKEN = 'plum/"tart"-é-4711', "ghp_" + "a1B2" * 9
SETUP = Setup((SECRET, "90817263"), "/work", "")
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text("xyz \n\ud800é", max_size=60),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.text("xyz", max_size=20), inner, max_size=6),
)


def kept(value, most=64_000, part="sent"):
    return json.loads(Exchange({part: value}, SETUP, most).line("id", "ann"))


def add(log, value, owner="ann"):
    call = CallRecord(time.time(), owner, "echo", "flat", "ok", 1, 1, id=new_call_id())
    log.record(call, None, log.exchange({"sent": value}, SETUP))


def written(folder, values, limits=None, owner="ann"):
    """Gives the warnings."""
    warnings = []
    log = AuditLog(folder, 10**8, warnings.append, limits or RecordLimits())
    for value in values:
        add(log, value, owner)
    log.close()
    return warnings


def on_record(folder):
    found = (Record(folder).find(call.record, call.id) for call in read_audit(folder) if call.record)
    return [entry["sent"] for entry in found if entry]


@given(VALUES, st.integers(1, 400))
def test_a_value_is_whole_or_said_to_be_cut_and_is_within_its_limit(value, most):
    entry = kept(value, most)
    assert (entry["sent"] == value) == (entry["cut"] == [])
    assert len(json.dumps(entry["sent"], ensure_ascii=False)) < 7 * most + 60


@pytest.mark.parametrize(
    ("value", "secret"),
    [
        ({"note": f"use {TOKEN} here"}, TOKEN),
        ({TOKEN: 1}, TOKEN),
        ({"deep": [{"note": f"<{SECRET}>"}]}, "4711"),
        ({"text": json.dumps({"echo": SECRET})}, "4711"),
        ({"text": json.dumps({"echo": SECRET}, ensure_ascii=False)}, "4711"),
        ({"pin": 90817263}, "90817263"),
        ({"db_password": "correct horse"}, "horse"),
        ({"password": 123456}, "123456"),
        ({"apiKey": ["first-one", "second-one"]}, "second-one"),
        ({"text": json.dumps({"password": "hunter2x"})}, "hunter2x"),
        ({"headers": {"Authorization": "Bearer abc123def456ghi"}}, "abc123def456ghi"),
        ({"headers": {"Authorization": "Basic YW5uOnNlY3JldA=="}}, "YW5uOnNlY3JldA"),
        ({"headers": {"Cookie": "sid=0a1b2c3d4e5f6g"}}, "0a1b2c3d4e5f6g"),
        ({"env": [{"name": "DB_PASSWORD", "value": "hunter2x"}]}, "hunter2x"),
    ],
)
def test_a_secret_is_masked(value, secret):
    entry = kept(value)
    assert secret not in json.dumps(entry) and entry["masked"] == ["sent"]


def test_ordinary_fields_stay():
    value = {"max_tokens": 500, "key": "editor", "author": "ann", "password": None, "text": "[masked]", "passed": True}
    assert (kept(value)["sent"], kept(value)["masked"]) == (value, [])


@pytest.mark.parametrize("secret", [SECRET, TOKEN])
@pytest.mark.parametrize("rest", [0, 20_000])
def test_no_part_of_a_secret_survives_a_cut_through_it(secret, rest):
    for before in range(150, 200):
        text = kept("x" * before + f" {secret} " + f"{secret} " * (rest // len(secret)), 200)["sent"]
        assert secret[:4] not in text


def test_media_are_left_out_of_a_result():
    entry = kept({"content": [{"type": "image", "mimeType": "image/png", "data": "A" * 10**6}, 7]}, part="result")
    assert entry["result"]["content"][0]["data"] == "[1,000,000 characters of base64]"
    assert (entry["result"]["content"][1], entry["cut"]) == (7, ["result"])


def test_a_later_change_to_the_arguments_does_not_reach_the_record(tmp_path):
    log, arguments = AuditLog(tmp_path, 10**6, print), {"tags": ["a"]}
    add(log, arguments)
    arguments["tags"].append("b")
    log.close()
    assert on_record(tmp_path) == [{"tags": ["a"]}]
    assert [path.stat().st_mode & 0o077 for path in (tmp_path / "record", *tmp_path.glob("record/*"))] == [0, 0]


def test_it_stays_within_its_size_and_keeps_the_newest(tmp_path):
    values = [{"number": number, "text": "x " * 200} for number in range(600)]
    assert written(tmp_path, values, RecordLimits(max_bytes=80_000)) == []
    assert 50_000 < sum(path.stat().st_size for path in tmp_path.glob("record/*")) <= 80_000
    left = on_record(tmp_path)
    assert left == values[-len(left) :] and len(list(read_audit(tmp_path))) == 600


def test_each_call_expires_by_the_setting_that_it_was_written_under(tmp_path, monkeypatch):
    written(tmp_path, ["long"], RecordLimits(days=30))
    written(tmp_path, ["short"], RecordLimits(days=1))
    (tmp_path / "record/1.v2.jsonl").write_text("of a later release")
    assert on_record(tmp_path) == ["long", "short"]
    later = time.time() + 1.01 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    log = AuditLog(tmp_path, 10**8, print)
    log.record(CallRecord(later, "ann", "think", "flat", "ok", 1, 1))  # with the record off
    log.close()
    texts = "".join(path.read_text() for path in tmp_path.glob("record/*"))
    assert "short" not in texts and "later release" in texts and on_record(tmp_path) == ["long"]


def test_one_owners_calls_can_be_cleared(tmp_path):
    for owner in ("ann", "anna", "ann"):
        written(tmp_path, [f"of {owner}"], owner=owner)
    assert Record(tmp_path).clear("ann") == 2
    assert on_record(tmp_path) == ["of anna"]


@pytest.mark.parametrize("fault", ["unwritable", "too large", "unencodable", "too fast"])
def test_a_call_that_cannot_be_kept_has_its_line_and_one_warning(tmp_path, monkeypatch, fault):
    if fault == "unwritable":
        (tmp_path / "record").touch()
    if fault == "too fast":
        monkeypatch.setattr(writer, "_MOST_WAITING_CHARACTERS", -1)
    value = 10**5000 if fault == "unencodable" else "x" * 2000
    limits = RecordLimits(max_bytes=1000) if fault == "too large" else None
    (warning,) = written(tmp_path, [value] * 3, limits)
    assert "is losing calls" in warning
    assert [(call.record, call.withheld) for call in read_audit(tmp_path)] == [(None, "lost")] * 3


def test_ten_processes_that_write_at_once_lose_nothing(tmp_path):
    program = """
import sys, time
from pathlib import Path
from mcp_server.audit_log import AuditLog, CallRecord, new_call_id
from mcp_server.audit_log.exchange import Setup
log = AuditLog(Path(sys.argv[1]), 1_200_000, print)
print(flush=True), input()
for number in range(500):
    call = CallRecord(time.time(), "ann", "echo", "flat", "ok", 1, 1, id=new_call_id())
    log.record(call, None, log.exchange({"sent": [sys.argv[2], number, "x" * 300]}, Setup((), "", "")))
log._closing.set(), log._writer.join()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", program, tmp_path, name], **pipes) for name in "abcdefghij"]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
        process.stdin.flush()
    assert [process.communicate()[0] for process in processes] == [b""] * 10
    calls = list(read_audit(tmp_path))
    assert len({call.id for call in calls}) == 5000 and len(list(tmp_path.glob("audit*"))) == 2
    files = {path.name.partition(".")[0]: path.read_text().splitlines() for path in tmp_path.glob("record/*")}
    entries = [(name, json.loads(line)) for name, lines in files.items() for line in lines]
    assert {(name, entry["id"]) for name, entry in entries} == {(call.record, call.id) for call in calls}
    assert len({tuple(entry["sent"]) for _, entry in entries}) == 5000 and len(files) > 1


def test_the_writer_gives_way_within_a_text_and_then_leaves_the_interpreter_as_it_was(tmp_path, monkeypatch):
    usual, during, line = sys.getswitchinterval(), [], Exchange.line
    monkeypatch.setattr(Exchange, "line", lambda *given: during.append(sys.getswitchinterval()) or line(*given))
    written(tmp_path, ["text"])
    assert during[0] < usual / 10
    eventually(lambda: sys.getswitchinterval() == pytest.approx(usual, rel=0.01))  # another log may be writing


def test_calls_are_written_while_the_process_goes_on(tmp_path):
    log = AuditLog(tmp_path, 10**6, print)
    add(log, "first")
    assert eventually(lambda: on_record(tmp_path)) == ["first"]
    log.close()
