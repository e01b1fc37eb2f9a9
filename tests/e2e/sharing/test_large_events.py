"""A hook event of any size gets an answer, or a refusal that names the limit."""

import json
import subprocess

import pytest

from slots.options import MIB
from tests.support.fronts import Fronts
from tests.support.wire import ARIEL


@pytest.fixture(scope="module")
def fronts(tmp_path_factory):
    with Fronts(tmp_path_factory.mktemp("events")) as made:
        made.join()("think", text="Staging listens on port 6432")
        yield made


def hook(fronts, sharing, **fields):
    """Unlike `communicate`, it fails on a broken pipe, as a client does."""
    event = {"hook_event_name": "UserPromptSubmit", "prompt": "Which port does staging use?"} | fields
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [ARIEL, "hook", "codex", sharing, *fronts.place]
    with subprocess.Popen(command, text=True, encoding="utf-8", **pipes) as process:
        process.stdin.write(json.dumps(event, ensure_ascii=False))
        process.stdin.flush()
        stdout, stderr = process.communicate()
    assert process.returncode == 0
    assert "Traceback" not in (fronts.data / "background.log").read_text()
    return stdout, stderr


@pytest.mark.parametrize("sharing", ["--shared", "--no-shared"])
def test_a_large_event_is_answered_or_refused_by_its_limit(fronts, sharing):
    for filling in ("é" * 3 * MIB, "}" * 20 * MIB):
        stdout, stderr = hook(fronts, sharing, attachment=filling)
        assert "6432" in stdout and "by itself" not in stderr
    assert "6432" in hook(fronts, sharing, prompt="Which port does staging use?\n" + "a word " * MIB)[0]
    refusal = "ariel: The event is over the limit of 33,554,432 bytes, so nothing of it was used.\n"
    assert hook(fronts, sharing, attachment="x" * 40 * MIB) == ("", refusal)
