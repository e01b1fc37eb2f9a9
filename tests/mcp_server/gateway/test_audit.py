import time

import pytest

from mcp_server.audit_log import FILE_NAME, AuditLog, CallRecord, read_audit
from tests.support.wire import ERAS, WireError, serve


def record(number, owner="alice", tool="think"):
    return CallRecord(number, owner, tool, "flat", "ok", 1.5, 10)


def write(folder, records, max_bytes=100_000):
    log = AuditLog(folder, max_bytes, print)
    for one in records:
        log.record(one)
    log.close()


@pytest.mark.parametrize("era", ERAS)
def test_stdio_audits_every_outcome_and_no_value(tmp_path, era):
    began = time.time()
    with serve("--expose", "write", "--meta", "--data-dir", tmp_path, era=era) as server:
        saved = server.call("write", {"action": "episode_save", "args": {"summary": "zebra", "user_id": "bob"}})
        server.error("dream", query="zebra", limit="zebra")
        with pytest.raises(WireError):
            server.call("zebra", {})
    records = list(read_audit(tmp_path))
    assert [(one.owner, one.tool, one.route, one.outcome) for one in records] == [
        ("bob", "memory_episode_save", "write", "ok"),
        ("default", "dream", "flat", "error"),
        ("default", "(unknown)", "flat", "rejected"),
    ]
    assert began <= records[0].time <= time.time() and records[0].duration_ms > 0
    assert records[0].result_bytes == len(saved["content"][0]["text"].encode())
    assert "zebra" not in (tmp_path / FILE_NAME).read_text()
    assert (tmp_path / FILE_NAME).stat().st_mode & 0o077 == 0


def test_the_log_stays_within_its_size_and_keeps_the_newest(tmp_path):
    write(tmp_path, map(record, range(2000)), max_bytes=20_000)
    assert 9_000 < sum(path.stat().st_size for path in tmp_path.glob("audit*")) <= 20_000
    kept = [one.time for one in read_audit(tmp_path)]
    assert kept == list(range(2000 - len(kept), 2000))


def test_writers_that_share_a_log_lose_nothing_when_it_rotates(tmp_path):
    logs = [AuditLog(tmp_path, 800_000, print) for _ in range(4)]
    for number in range(4000):
        logs[number % 4].record(record(number))
    for log in logs:
        log.close()
    assert len(list(tmp_path.glob("audit*"))) == 2
    assert sorted(one.time for one in read_audit(tmp_path)) == list(range(4000))


def test_a_line_cut_short_costs_no_other_record(tmp_path):
    write(tmp_path, [record(1)])
    with (tmp_path / FILE_NAME).open("ab") as file:
        file.write(b'{"time":2,"own')
    write(tmp_path, [record(3)])
    assert list(read_audit(tmp_path)) == [record(1), record(3)]


def test_a_line_from_before_tokens_were_logged_is_read(tmp_path):
    line = '{"time":1,"owner":"alice","tool":"think","route":"flat","outcome":"ok","duration_ms":1.5,"result_bytes":10}'
    (tmp_path / FILE_NAME).write_text(line + "\n")
    assert list(read_audit(tmp_path)) == [record(1)]


def test_odd_names_neither_stop_the_log_nor_leak(tmp_path):
    write(tmp_path, [record(1, tool="half\ud800"), record(2, owner="ghp_" + "a1" * 18)])
    assert [(one.owner, one.tool) for one in read_audit(tmp_path)] == [("alice", r"half\ud800"), ("[masked]", "think")]


def test_calls_go_on_when_the_log_cannot_be_written(tmp_path):
    (tmp_path / FILE_NAME).mkdir()
    with serve("--data-dir", tmp_path) as server:
        server("think", text="The deploy is on Friday.")
        assert "Friday" in str(server("dream", query="deploy"))
    assert server.stderr.count("is losing records") == 1


def test_it_can_be_turned_off(tmp_path):
    with serve("--data-dir", tmp_path, env={"ARIEL_AUDIT": "off"}) as server:
        server("think", text="The deploy is on Friday.")
    assert not list(tmp_path.glob("audit*"))
