from hypothesis import given
from hypothesis import strategies as st

from mcp_server.upstream.transports.lines import Lines, Pace

MESSAGE = b'{"jsonrpc":"2.0","method":"notifications/message"}\n'


def rests_of(lines, data):
    rests = [lines.feed(data)]
    while rests[-1] is not None:
        rests.append(lines.feed(b""))
    return rests[:-1]


@given(st.lists(st.sampled_from([b"\n", b"a", b"b" * 700, MESSAGE * 8])))
def test_every_line_comes_once_however_the_stream_is_cut(chunks):
    got = []
    lines = Lines(2000, Pace(), got.append, lambda ends: got.append((ends[:100], ends[-100:])))
    for chunk in chunks:
        rests_of(lines, chunk)
    sent = b"".join(chunks).split(b"\n")[:-1]
    assert got == [line if len(line) <= 2000 else (line[:100], line[-100:]) for line in sent]


def test_a_flood_comes_a_few_messages_at_a_time_and_earns_rests():
    got = []
    lines = Lines(2000, Pace(), got.append, got.append)
    assert lines.feed(MESSAGE * 50_000) is not None
    assert len(got) <= 5
    assert max(rests_of(lines, b"")) > 0
    assert len(got) == 50_000


def test_awaited_answers_earn_no_rest(monkeypatch):
    monkeypatch.setattr("time.perf_counter", lambda: 1000.0)
    pace = Pace()
    assert rests_of(Lines(2000, pace, lambda _: pace.excuse(), print), MESSAGE * 5000) == []
