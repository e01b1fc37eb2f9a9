"""What the scripted model does in a harness. A scenario gives what it saw, and raises `Failure` on a miss."""

import json

from benchmarks.clients.actions import random_word
from benchmarks.clients.formats import ToolCall
from benchmarks.clients.home import Failure
from benchmarks.frameworks import guide

_EVERY_KIND_OF_TOOL = '"--meta", "--profile", "all", "--result-tokens", "5000", "--scripts", "read"'
_ADVICE = "send it as a string of JSON"
_INSTRUCTIONS = "A tool that lists actions takes"
_SIGNATURE = "create_branch("
_SLOW_START = 8
_MISTAKES = 3


class NotAdmitted(Failure):
    """The provider would refuse the request, or its model could not make the call."""


def calls_arrive(harness, mode, *, plain_objects=False):
    """With the framework's defaults, each kind of open object is filled in each form that the schema admits."""
    harness.set_ariel(plain_objects=plain_objects)
    code = guide.with_defaults(harness.code, but_timeouts=True)  # so that a busy machine does not decide the outcome
    harness.code = guide.edited(code, {'"--meta"': _EVERY_KIND_OF_TOOL, **mode.edits})
    with harness.session(mode.api) as session:
        schemas = {name: mode.api.schema(tool) for name, tool in session.request.tools.items()}
        faults = [fault for name, schema in schemas.items() for fault in schema.faults(name)]
        if faults:
            raise NotAdmitted(f"{faults[0]}, one of {len(faults)} faults")
        empty = schemas["git"].admitted({"action": "create_branch", "args": {}})
        if empty:
            session.reply(ToolCall("git", empty))
            _require(_ADVICE in session.request.text, "an empty `args` got no advice")
        forms = _make_branches(harness, session, schemas, "git", {"action": "create_branch"})
        _make_branches(harness, session, schemas, "memory_call", {"tool": "git_create_branch"})
        _save_through_payload(session, schemas)
    return f"{schemas['git'].name}: {' and '.join(forms)}"


def _calls(schemas, tool, others, name, value_for):
    """By form, each call that the model can make with a value in the open object `name`."""
    values = {"object": value_for("object"), "text": json.dumps(value_for("text"))}
    admitted = {form: schemas[tool].admitted(others | {name: value}) for form, value in values.items()}
    calls = {form: ToolCall(tool, arguments) for form, arguments in admitted.items() if arguments}
    if not calls:
        raise NotAdmitted(f"{tool}.{name} can only be empty")
    return calls


def _make_branches(harness, session, schemas, tool, selector):
    word = random_word()
    calls = _calls(schemas, tool, selector, "args", lambda form: {"repo_path": ".", "branch_name": f"{word}-{form}"})
    for form, call in calls.items():
        session.reply(call)
        _require(harness.has_branch(f"{word}-{form}"), f"{call} made no branch: {session.request.text[-400:]}")
    return list(calls)


def _save_through_payload(session, schemas):
    word = random_word()
    calls = _calls(schemas, "memory_hook", {"event": "session_ended"}, "payload", lambda form: {"summary": word + form})
    for form, call in calls.items():
        session.reply(call)
        before = session.request.text.count(word + form)
        session.reply(ToolCall("wake_up", schemas["wake_up"].admitted({"budget": 2000})))
        recalled = session.request.text.count(word + form) > before
        _require(recalled, f"{call} saved nothing: {session.request.text[-800:]}")


def control(harness, mode):
    """The same with `{"type": "object", "additionalProperties": true}`, to show that the check can fail."""
    try:
        seen = calls_arrive(harness, mode, plain_objects=True)
    except NotAdmitted as refusal:
        _require(mode.needs_text, str(refusal))
        return f"fails, as it should: {refusal}"
    _require(not mode.needs_text, "a plain object passed the check")
    return seen


def late_server(harness, mode):
    """With the framework's defaults and nothing cached, a server that is slow to start still has its dispatcher."""
    harness.set_server(seconds_to_start=_SLOW_START)
    harness.code = guide.with_defaults(harness.code)
    with harness.session(mode.api) as session:
        _require("git" in session.request.tools, "the dispatcher is not listed")
    return "listed"


def cached_server(harness, mode):
    """From the harness's second run on, such a server has its signatures too."""
    with harness.session(mode.api) as session:
        session.reply(ToolCall("git", {"action": "list"}))
    harness.set_server(seconds_to_start=_SLOW_START)
    harness.code = guide.with_defaults(harness.code)
    with harness.session(mode.api) as session:
        _require(_SIGNATURE in session.request.text, "the dispatcher has no signatures")
    return "listed with signatures"


def as_in_the_guide(harness, mode):
    """The example as it stands, with a slow server and a model that makes mistakes."""
    harness.set_server(seconds_to_start=_SLOW_START)
    harness.home.write("project/ariel.toml", guide.patient_config())
    with harness.session(mode.api) as session:
        _require(_SIGNATURE in session.request.text, "the dispatcher has no signatures")
        has_instructions = _INSTRUCTIONS in session.request.text
        _require(has_instructions == harness.framework.passes_instructions, f"instructions sent: {has_instructions}")
        for _ in range(_MISTAKES):
            session.reply(ToolCall("git", {"action": "create_branch", "args": {"repo_path": "."}}))
        session.reply(ToolCall("git", {"action": "create_branch", "args": {"repo_path": ".", "branch_name": "fix"}}))
    _require(harness.has_branch("fix"), "no branch was made")
    _require(harness.starts_of_ariel() == 1, f"Ariel started {harness.starts_of_ariel()} times")
    return f"one process, {_MISTAKES} mistakes survived, {'with' if has_instructions else 'no'} instructions"


def _require(holds, miss):
    if not holds:
        raise Failure(miss)


IN_EVERY_MODE = {"calls": calls_arrive, "control": control}
SCENARIOS = IN_EVERY_MODE | {"late": late_server, "cached": cached_server, "guide": as_in_the_guide}
