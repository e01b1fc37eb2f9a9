"""`confirm` in a server's entry: the person is asked, in either era and at the command line."""

import os
import pty
import subprocess

import pytest

from tests.support.harness import text_of
from tests.support.wire import ARIEL, LEGACY, MODERN, WireError

YES, NO = {"action": "accept", "content": {}}, {"action": "decline"}


@pytest.fixture
def server(fixtures, request):
    made = fixtures.server(era=getattr(request, "param", LEGACY))
    made.entry["confirm"] = ["ec*", "ask"]
    return made


def answering(front, answers, tool, arguments):
    """The result of a call whose questions get these answers, and the questions."""
    asked, more = [], {}
    if front.wire.era == LEGACY:
        request = front.begin(tool, arguments)
        for answer in answers:
            asked.append((question := front.wait_for("elicitation/create"))["params"])
            front.wire.send({"jsonrpc": "2.0", "id": question["id"], "result": answer})
        return front.wire.finish(request), asked
    for answer in answers:
        result = front.call(tool, arguments, **more)
        ((key, question),) = result["inputRequests"].items()
        asked.append(question["params"])
        more = {"requestState": result["requestState"], "inputResponses": {key: answer}}
    front.last_answer = more
    return front.call(tool, arguments, **more), asked


@pytest.mark.parametrize(("era", "server"), [(LEGACY, MODERN), (MODERN, LEGACY), (MODERN, MODERN)], indirect=["server"])
def test_only_a_yes_runs_the_call_and_only_once(fixtures, server, era):
    front = fixtures.front({"fx": server}, era=era, meta=True)
    result, (question,) = answering(front, [NO], "fx.echo", {"text": "rm\u202e -rf"})
    assert question["message"] == 'Run fx_echo?\ntext: "rm\\u202e -rf"'
    assert result["isError"]
    assert not server.calls("echo")

    result, _ = answering(front, [YES], "fx.echo", {"text": "hello"})
    assert "hello" in text_of(result)
    if era == MODERN:
        assert front.call("fx.echo", {"text": "hello"}, **front.last_answer)["resultType"] == "input_required"
        state = front.call("fx.echo", {"text": "hello"})["requestState"]
        with pytest.raises(WireError, match="requestState"):  # the SDK's seal binds it to its call
            front.call("fx.echo", {"text": "other"}, **front.last_answer | {"requestState": state})
    assert len(server.calls("echo")) == 1

    result, asked = answering(
        front, [YES, {"action": "accept", "content": {"name": "Ann"}}], "fx.ask", {"word": "Name?"}
    )
    assert [question["message"] for question in asked] == ['Run fx_ask?\nword: "Name?"', "Name?"]
    assert "Ann" in text_of(result)


def test_a_client_that_cannot_be_asked_is_refused(fixtures, server):
    front = fixtures.front({"fx": server}, capabilities={})
    assert "cannot ask" in front.error("fx.echo", text="hello")
    assert not server.calls("echo")


def test_the_command_line_asks_on_a_terminal_or_takes_yes(fixtures, server):
    command = [ARIEL, "call", "fx_echo", "text=hello", *map(str, fixtures.flags({"fx": server}))]
    refused = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (refused.returncode, "--yes" in refused.stderr, server.calls("echo")) == (1, True, [])
    assert "hello" in subprocess.run([*command, "--yes"], capture_output=True, text=True, check=True).stdout
    keyboard, terminal = pty.openpty()
    for typed, calls in ((b"\n", 1), (b"y\n", 2)):
        os.write(keyboard, typed)
        asked = subprocess.run(command, stdin=terminal, capture_output=True, text=True)
        assert 'text: "hello"' in asked.stderr
        assert len(server.calls("echo")) == calls
    os.close(keyboard)
    os.close(terminal)
