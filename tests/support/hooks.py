"""Sending hook events to an Ariel in this process."""

import json
import os
from pathlib import Path

from mcp_server.hooks import answer as answering
from tests.support.tour import stored


def be_patient(monkeypatch):
    for patience in ("_READ_SECONDS", "_CHECK_SECONDS", "_SHARED_WRITE_SECONDS"):
        monkeypatch.setattr(answering, patience, 60)


def hook(ariel, name, client="claude-code", warns="", **more):
    """The context, after a check that the answer has the keys that every client accepts, and no other."""
    event = json.dumps({"hook_event_name": name, "session_id": "abc", "cwd": str(Path.cwd()), **more})
    reply = answering.answer(ariel.gateway.config, ariel.gateway.services, client, event, os.urandom(8).hex())
    assert warns in reply["stderr"] if warns else reply["stderr"] == ""
    if not reply["stdout"]:
        return ""
    output = json.loads(reply["stdout"])
    context = output["hookSpecificOutput"]["additionalContext"]
    assert output == {"hookSpecificOutput": {"hookEventName": name, "additionalContext": context}}
    return context


def say(ariel, prompt, **more):
    return hook(ariel, "UserPromptSubmit", prompt=prompt, **more)


def watch_every_prompt(ariel):
    ariel("memory_watch", action="add", name="all", trigger="new_message", action_kind="save_episode")


def on_disk(ariel):
    """All rows, and the files beside the store."""
    files = ariel.data_dir.rglob("*.json")
    return repr(stored(ariel)) + "".join(path.read_text(encoding="utf-8") for path in files)
