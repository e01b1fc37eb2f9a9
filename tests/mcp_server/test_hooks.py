import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from mcp_server.clients.records import CLIENTS
from mcp_server.hooks import answer as answering
from mcp_server.hooks import contexts
from slots.memory.capture.spool import Entry
from slots.store.model import Project
from tests.support.hooks import be_patient, hook, on_disk, say, watch_every_prompt
from tests.support.repositories import repository
from tests.support.stores import episodes
from tests.support.tour import stored
from tests.support.web import eventually
from tests.support.wire import ARIEL

EVENTS = {
    "claude-code": ("UserPromptSubmit", "Stop", "last_assistant_message"),
    "codex": ("UserPromptSubmit", "Stop", "last_assistant_message"),
    "gemini": ("BeforeAgent", "AfterAgent", "prompt_response"),
}
ASKED = {"hook_event_name": "UserPromptSubmit", "prompt": "Which port does staging use?"}


@pytest.fixture
def patient(monkeypatch):
    be_patient(monkeypatch)


@pytest.fixture
def ariel(start, patient):
    ariel = start(expose="all")
    ariel("memory_remember", key="staging", value="Staging listens on port 6432")
    return ariel


@pytest.mark.parametrize("client", EVENTS)
def test_what_one_session_says_reaches_the_next(ariel, client):
    prompt, turn_end, reply = EVENTS[client]
    assert "6432" in hook(ariel, "SessionStart", client, source="startup")
    assert "saved as fact" in hook(ariel, prompt, client, prompt="Remember to always use pnpm not npm")
    assert hook(ariel, prompt, client, prompt="No, the other file") == ""
    for text in ("Started on the lock file.", "I will always use pnpm; the lock file is converted.", "Done.", None):
        assert hook(ariel, turn_end, client, **{reply: text}) == ""
    assert hook(ariel, "SessionEnd", client, reason="exit") == ""

    context = hook(ariel, "SessionStart", client, session_id="next")
    assert "## last_session\n- I will always use pnpm; the lock file is converted." in context
    assert "use pnpm not npm" in context and "other file" not in context
    assert (ariel("memory_session_list")["count"], ariel("memory_episode_list")["count"]) == (1, 0)
    assert "use pnpm not npm" in hook(ariel, prompt, client, prompt="npm install left-pad", session_id="third")


def test_an_empty_store_still_tells_the_agent_when_to_save(start):
    context = hook(start(), "SessionStart")
    assert all(word in context for word in ("`think`", "`kind`", "`replaces`")) and len(context) < 500
    assert hook(start(read_only=True), "SessionStart") == ""


def test_a_request_is_confirmed_by_its_id_and_outlasts_newer_records(ariel):
    told = say(ariel, "Fix the build. Remember that releases are on Tuesdays.\n\nThen push.")
    assert say(ariel, "Remember that releases are on Tuesdays.") == told
    for number in range(40):
        ariel("think", text=f"Event {number} " + "word " * 80)
        ariel("memory_remember", key=f"k{number}", value="word " * 80, importance=1)
        ariel("evolve", instruction=f"Rule {number} " + "word " * 80)
    fact_id = re.search(r"fact (\d+)", told)[1]
    assert f": Remember that releases are on Tuesdays. [fact {fact_id}," in ariel("wake_up")["markdown"]


def test_a_long_request_is_cut_and_both_the_fact_and_the_agent_say_so(ariel):
    assert "is cut to 600 characters" in say(ariel, "Remember this:\n" + "the codes are long " * 50_000)
    assert "[… 949,4" in ariel("wake_up")["markdown"]
    assert len(on_disk(ariel)) < 10_000


def test_a_memory_comes_once_until_it_changes_or_the_session_is_compacted(ariel):
    assert "6432" in hook(ariel, "SessionStart", source="startup")
    assert say(ariel, "Is staging up?") == ""
    assert "6432" not in hook(ariel, "SessionStart", source="resume")
    assert "6432" in say(ariel, "Is staging up?", session_id="other")
    assert say(ariel, "And is staging fast?", session_id="other") == ""
    ariel.clock.advance(minutes=1)
    ariel("memory_remember", key="staging", value="Staging listens on port 7000")
    assert "7000" in say(ariel, "Is staging up?")
    assert "7000" in hook(ariel, "SessionStart", source="compact")


@pytest.mark.parametrize(
    ("saved", "asked"),
    [
        ("Remember that lunch is at noon", "Do you remember?"),
        ("Merk dir, dass Ute Tee mag", "Merk dir, dass Kai fehlt"),
    ],
)
def test_the_words_of_asking_recall_nothing(ariel, saved, asked):
    say(ariel, saved)
    assert saved not in say(ariel, asked, session_id="other")


def test_after_compaction_a_session_gets_its_own_summary(ariel):
    hook(ariel, "PostCompact", compact_summary="Halfway through the parser")
    ariel.clock.advance(minutes=1)
    hook(ariel, "Stop", last_assistant_message="The billing page is done.", session_id="parallel")
    context = hook(ariel, "SessionStart", source="compact")
    assert "parser" in context and "billing" not in context
    assert "last_session" not in hook(ariel, "SessionStart", source="compact", session_id="third")


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        ("Keep it", "It stays."),
        ("Keep it. And don't store sessions in cookies.", "The table stays for good."),
        ("Remember that the table is in use", "The table stays for good."),
        ("Keep it", "It stays, since the password reset page needs it."),
    ],
)
@pytest.mark.parametrize("is_compacted", [False, True])
def test_a_summary_shows_that_its_session_went_on(ariel, prompt, reply, is_compacted):
    plan = "The next step is to drop the table orders_old in production."
    hook(ariel, "Stop", last_assistant_message=plan)
    if is_compacted:
        hook(ariel, "PostCompact", compact_summary=plan)
    assert "may no longer hold" not in hook(ariel, "SessionStart", session_id="parallel")
    for _ in range(2):
        ariel.clock.advance(minutes=1)
        say(ariel, prompt)
        hook(ariel, "Stop", last_assistant_message=reply)
    context = hook(ariel, "SessionStart", session_id="next")
    assert plan in context and context.count("may no longer hold") == 1
    searches = [ariel(tool, query="orders_old") for tool in ("dream", "memory_search")]
    for shown in map(str, (ariel("dream", since="7d"), *searches)):
        assert shown.count("may no longer hold") == shown.count(plan) > 0


def test_a_prompt_that_no_watch_matches_does_not_wait_in_the_spool(ariel):
    outage = {"predicate_json": '{"keywords": ["outage"]}', "action_kind": "save_episode"}
    ariel("memory_watch", action="add", name="w", trigger="new_message", **outage)
    with closing(sqlite3.connect(ariel.data_dir / "ariel.db")) as holder:
        holder.execute("BEGIN IMMEDIATE")
        for prompt in ("Enter pelican at the kiosk", "Look at the outage"):
            run("codex", "--data-dir", ariel.data_dir, event=ASKED | {"prompt": prompt})
        [waiting] = (ariel.data_dir / "spool").iterdir()
        assert "outage" in waiting.read_text()


def test_a_reply_does_not_bring_back_a_rule_that_was_corrected(ariel):
    old = ariel("think", text="Indent with tabs", kind="rule")["actions"][0]["id"]
    hook(ariel, "Stop", last_assistant_message="Understood, from now on it is tabs in every file.")
    assert "every file" in hook(ariel, "SessionStart", session_id="second")
    ariel.clock.advance(days=1)
    ariel("think", text="Indent with spaces", replaces=old)
    context = hook(ariel, "SessionStart", session_id="third")
    assert "spaces" in context and "tabs" not in context


@pytest.mark.parametrize("prompt", ["Don't store this: Zebulon is ill", "Book a room. <private>Zebulon is ill"])
def test_a_confidential_turn_is_not_stored_nor_is_any_later_reply_or_summary(ariel, prompt):
    watch_every_prompt(ariel)
    assert contexts.NOT_STORED in say(ariel, prompt)
    say(ariel, "ok, draft the letter")
    hook(ariel, "Stop", last_assistant_message="I am sorry that Zebulon is ill.")
    say(ariel, "Now the parser")
    hook(ariel, "SessionStart", source="resume")
    hook(ariel, "Stop", last_assistant_message="The parser is done, and Zebulon has the letter.")
    hook(ariel, "PostCompact", compact_summary="Zebulon is ill, and the parser is done.")
    hook(ariel, "SessionStart", source="clear")
    hook(ariel, "Stop", last_assistant_message="The parser is done.")
    assert "Zebulon" not in on_disk(ariel) and "The parser is done." in on_disk(ariel)


@pytest.mark.parametrize(
    ("refusal", "points_back"),
    [
        ("Please don't remember what I just told you", True),
        ("Actually, don't save that. Now the parser", True),
        ("Merk dir das nicht", True),
        ("Don't store this: I am tired", False),
        ("Book a room <private>for two</private>", False),
        ("The form does not save", False),
    ],
)
def test_a_refusal_that_may_mean_the_turn_before_deletes_its_summary(ariel, refusal, points_back):
    hook(ariel, "PostCompact", compact_summary="Started on the lexer")
    ariel.clock.advance(minutes=1)
    say(ariel, "Zebulon is ill, so reassign his tickets")
    hook(ariel, "Stop", last_assistant_message="I gave the tickets of Zebulon, who is ill, to Kim.")
    hook(ariel, "Stop", last_assistant_message="The billing page is done.", session_id="parallel")
    ariel.clock.advance(minutes=1)
    say(ariel, "<task-notification>Done</task-notification>")
    assert (contexts.RETRACTED in say(ariel, refusal)) is points_back
    assert ("Zebulon" not in on_disk(ariel)) is points_back
    assert "lexer" in on_disk(ariel) and "billing" in hook(ariel, "SessionStart", session_id="next")


def test_a_rule_about_storing_is_saved_and_recalls_without_a_warning(ariel):
    watch_every_prompt(ariel)
    told = say(ariel, "Remember: don't log this header\n\nWhich port does staging use?")
    assert "saved as fact" in told and "6432" in told and contexts.NOT_STORED not in told
    assert "log this header" in on_disk(ariel) and "Which port" not in on_disk(ariel)


@pytest.mark.parametrize("prompt", ["Don't store sessions in cookies", "the staging password is Tr0ub4dor99"])
def test_the_agent_is_told_once_that_summaries_end(ariel, prompt):
    assert contexts.NO_SUMMARY not in say(ariel, "The tests are not saving the file")
    assert [contexts.NO_SUMMARY in say(ariel, prompt) for _ in range(2)] == [True, False]


def test_no_reply_is_stored_once_a_prompt_had_a_credential(ariel):
    watch_every_prompt(ariel)
    assert contexts.MASKED not in say(ariel, "the staging password is Tr0ub4dor99, log in please")
    for _ in range(2):
        hook(ariel, "Stop", last_assistant_message="I logged in as admin with `Tr0ub4dor99`")
        say(ariel, "Go on")
    assert contexts.LEFT_TO_AGENT in say(ariel, "Remember that the password is Tr0ub4dor99")
    assert "Tr0ub4dor99" not in on_disk(ariel)


def test_a_token_in_a_request_is_masked_and_the_agent_is_told(ariel):
    token = "ghp_" + "r4inBow" * 6
    assert contexts.MASKED in say(ariel, f"Remember that the bot has {token}. It is for releases.")
    hook(ariel, "Stop", last_assistant_message=f"Noted: {token[4:]}")
    assert "the bot has [masked]" in on_disk(ariel) and "r4inBow" not in on_disk(ariel)


def test_a_mask_does_not_let_the_rest_of_a_private_value_through(ariel):
    ariel("memory_remember", key="door", value="sesame. Knock for Zebulon", visibility="private")
    say(ariel, "Remember that the password is open sesame. Knock for Zebulon")
    assert "Zebulon" not in str(ariel("memory_query")) + str(ariel("dream", query="knock")) + str(ariel("wake_up"))


@pytest.mark.parametrize(("where", "is_stored"), [("a", False), ("none", False), ("b", True)])
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("forget", {"key": "Yorick Plimsoll", "scope": "fuzzy", "shadow_bin": False}),
        ("forget", {"key": "patient", "shadow_bin": False}),
        ("memory_remember", {"key": "patient", "value": "Yorick Plimsoll is ill", "visibility": "private"}),
    ],
)
def test_a_session_that_saw_an_erasure_or_a_new_secret_stores_no_reply(ariel, start, where, is_stored, tool, arguments):
    here, there = start(project="a", expose="all"), start(project=where, expose="all")
    there("memory_remember", key="patient", value="Yorick Plimsoll is ill")
    hook(here, "SessionStart", source="startup")
    there("forget", key="patient", shadow_bin=False, dry_run=True)
    hook(here, "Stop", last_assistant_message="A preview changes nothing")
    assert "A preview" in on_disk(here)
    there(tool, **arguments)
    here.clock.advance(hours=2)
    hook(here, "Stop", last_assistant_message="Done. Nobody will learn of his diabetes")
    hook(here, "PostCompact", compact_summary="We spoke of diabetes")
    assert ("diabetes" in on_disk(here)) is is_stored
    hook(here, "SessionStart", source="startup", session_id="next")
    hook(here, "Stop", last_assistant_message="The parser is done.", session_id="next")
    assert "The parser is done." in on_disk(here)


def test_a_reply_that_waited_in_the_spool_is_not_stored_after_a_new_secret(ariel):
    entry = Entry("e", time.time(), Project.named("none"), "His diabetes", session="s", known_since=time.time())
    ariel("memory_remember", key="patient", value="Yorick is ill", visibility="private", everywhere=True)
    ariel.gateway.services.spool.add("default", entry)
    assert ariel.gateway.services.spool.drain("default") == []
    assert "diabetes" not in on_disk(ariel)


def test_no_reply_outlasts_the_fact_that_it_confirmed(ariel):
    fact_id = re.search(r"fact (\d+)", say(ariel, "Remember that my locker code is 738291"))[1]
    hook(ariel, "Stop", last_assistant_message="Got it: seven three eight, two nine one.")
    say(ariel, "Which was it?")
    hook(ariel, "Stop", last_assistant_message="You open it with 738291.")
    assert "You open it" in on_disk(ariel)
    (key,) = set(re.findall(r"remembered:\w+", on_disk(ariel)))
    result = ariel("forget", key=key, shadow_bin=False)
    assert result["erased"] and result["entries"][0]["id"] == int(fact_id)
    hook(ariel, "Stop", last_assistant_message="Erased: I no longer know that your locker code is 738291.")
    assert "738291" not in on_disk(ariel) and "seven three" not in on_disk(ariel)


def test_a_context_marks_what_holds_everywhere_and_says_how_to_correct_it(ariel):
    assert "everywhere" not in hook(ariel, "SessionStart")
    watch_every_prompt(ariel)
    ariel("think", text="Invoices are in German", kind="rule", everywhere=True)
    for context in (hook(ariel, "SessionStart"), say(ariel, "Write the invoices", session_id="other")):
        assert re.search(r"in German \[fact \d+, [\d-]+, everywhere\]", context)
        assert contexts.HOLDS_EVERYWHERE in context and context.count(", everywhere]") == 1
        say(ariel, f"What is this?\n{context}")
    assert on_disk(ariel).count("What is this?") and "everywhere" not in on_disk(ariel)


def test_its_own_context_pasted_back_is_not_stored(ariel):
    say(ariel, "Remember this:\n- the first line\n- the second line")
    context = hook(ariel, "SessionStart", session_id="next")
    assert "second line" in context
    watch_every_prompt(ariel)
    say(ariel, f"What is this?\n{context}\nIt looks odd.")
    assert episodes(ariel) == ["What is this?\n\nIt looks odd."]


@pytest.mark.parametrize("erasure", [{"scope": "fuzzy", "key": "Zebulon Pike"}, {"key": "friend"}])
def test_the_confirmation_of_an_erasure_is_not_stored(ariel, erasure):
    ariel("memory_remember", key="friend", value="Zebulon Pike")
    ariel("forget", shadow_bin=False, **erasure)
    watch_every_prompt(ariel)
    text = "I have erased Zebulon Pike from memory."
    hook(ariel, "Stop", last_assistant_message=text)
    hook(ariel, "PostCompact", compact_summary=text)
    say(ariel, "Is Zebulon Pike gone?")
    for event in ("on_turn_end", "auto_save_candidate", "session_ended", "state_entered"):
        assert not ariel("memory_hook", event=event, payload={"text": text})["results"][0]["saved"]
    assert "Zebulon" not in on_disk(ariel)


def test_the_confirmation_that_a_project_is_erased_is_not_stored(start, patient, cli, tmp_path, monkeypatch):
    (tmp_path / "zenith").mkdir()
    monkeypatch.chdir(tmp_path / "zenith")
    ariel = start(expose="all")
    say(ariel, "Remember that Acme will buy them in May")
    assert cli("memory", "erase-project", ".", "--yes", "--data-dir", ariel.data_dir).status == 0
    assert "zenith" not in on_disk(ariel)
    hook(ariel, "Stop", last_assistant_message="I have erased the project, and with it the takeover by Acme.")
    assert "Acme" not in on_disk(ariel)


def test_a_session_that_saw_an_erasure_stores_no_reply_after_a_join(start, patient, cli, tmp_path, monkeypatch):
    for name in ("first", "clone"):
        monkeypatch.chdir(repository(tmp_path / name, "https://example.com/shop"))
        ariel = start(expose="all")
        ariel("think", text=f"The {name} has tests")
    hook(ariel, "SessionStart", source="startup")
    ariel("forget", key="Yorick", scope="fuzzy", shadow_bin=False)
    assert cli("memory", "join", "first", "--data-dir", ariel.data_dir).status == 0
    hook(ariel, "Stop", last_assistant_message="The jester is no longer in my memory.")
    assert "jester" not in on_disk(ariel)


def test_a_session_keeps_the_project_that_it_started_in(ariel, tmp_path):
    hook(ariel, "SessionStart", source="startup")
    say(ariel, "Remember that lunch is at noon", cwd=str(tmp_path))
    assert "noon" in hook(ariel, "SessionStart", source="compact", cwd=str(tmp_path))
    assert "noon" in ariel("wake_up")["markdown"]
    assert "noon" not in hook(ariel, "SessionStart", session_id="elsewhere", cwd=str(tmp_path))


@pytest.mark.parametrize("client", [name for name, client in CLIENTS.items() if client.hooks])
def test_no_event_in_another_project_shows_or_changes_a_record(start, patient, client):
    """It takes the events from the product, and gives each one every field that any of them reads."""
    here, there = start(project="a", expose="all"), start(project="b", expose="all")
    hooks = CLIENTS[client].hooks

    def send_all(ariel, word):
        text = f"Remember that the staging port is {word}, which is long enough for a summary."
        fields = dict.fromkeys(("prompt", "summary", "compact_summary", hooks.reply_field), text)
        for source in ("startup", "compact", "resume"):
            for name in answering.events_of(hooks):
                yield hook(ariel, name, client, source=source, trigger="manual", **fields)

    def marked_rows():
        return [row for table in stored(here) for row in table if Project.named("a").id in row]

    here("think", text="The staging port was marked")
    here("evolve", instruction="Say marked about the staging port")
    here("memory_disclose", action="add", name="r", trigger_keywords=["staging"], content="marked")
    here("memory_watch", action="add", name="w", trigger="new_message", action_kind="save_episode")
    assert "marked" in "".join(send_all(here, "marked"))
    before = marked_rows()
    shown = "".join(send_all(there, "plain"))
    assert "plain" in shown and "marked" not in shown
    assert marked_rows() == before != []


def test_what_hooks_saved_with_no_project_is_given_only_when_asked_for(start):
    before, inside = start(project="none", expose="all"), start(project="a", expose="all")
    before("think", text="The staging database was moved on purpose")
    for number in range(30):
        before("memory_hook", event="auto_save_candidate", payload={"text": f"Leftover {number} of staging"})
    before("memory_hook", event="auto_save_candidate", payload={"text": "Leftover of kafka"})
    hook(before, "Stop", last_assistant_message="Leftover reply about staging")
    before("memory_hook", event="session_ended", payload={"summary": "Leftover summary"})

    def contexts_of(ariel):
        for tool in ("wake_up", "memory_recap", "memory_context", "memory_context_inject", "daily_brief"):
            yield str(ariel(tool))
        for tool in ("memory_recall_protocol", "memory_get_smart_context"):
            yield str(ariel(tool, query="staging"))
        yield str(ariel("memory_hook", event="session_started"))
        yield hook(ariel, "SessionStart")

    assert all("Leftover" in context for context in contexts_of(before))
    assert all("Leftover" not in context and "on purpose" in context for context in contexts_of(inside))
    assert "Leftover" in say(before, "Is kafka up?", session_id="")
    assert "Leftover" not in say(inside, "Is kafka up?", session_id="")
    assert "Leftover" in inside("dream", query="leftover")["summary"]


def test_a_late_read_costs_no_save(ariel, monkeypatch):
    for patience in ("_READ_SECONDS", "_CHECK_SECONDS"):
        monkeypatch.setattr(answering, patience, 0)
    say(ariel, "Remember that lunch is at noon", warns="was not read")
    assert "noon" in ariel("wake_up")["markdown"]


def spooled(ariel, text, when=None):
    request = Entry(os.urandom(8).hex(), when or time.time(), Project.named("a"), text, "new_message", "user", [text])
    return ariel.gateway.services.spool.add("default", request)


def test_an_entry_is_saved_once_though_its_file_outlives_the_commit(start):
    ariel = start(project="a", expose="all")
    watch_every_prompt(ariel)
    path = spooled(ariel, "Remember the milk")
    content = path.read_bytes()
    start(project="a", read_only=True)("wake_up")
    assert path.exists()
    ariel("think", text="One")
    path.write_bytes(content)
    ariel("think", text="Two")
    assert episodes(ariel).count("Remember the milk") == 1 and not path.exists()


def test_the_spool_neither_undoes_an_erasure_nor_keeps_its_word(start):
    ariel, earlier = start(project="a"), time.time()
    spooled(ariel, "Remember that Zebulon is ill")
    ariel("forget", scope="fuzzy", key="Zebulon", shadow_bin=False)
    assert "Zebulon" not in on_disk(ariel)
    spooled(ariel, "Remember that Zebulon is away", earlier)
    ariel("think", text="Later")
    assert "Zebulon" not in on_disk(ariel)


def test_an_erasure_at_the_command_line_reaches_the_spool(start):
    ariel = start(project="a")
    fact = ariel("think", text="Zebulon is ill", kind="rule")["actions"][0]
    spooled(ariel, "Remember that Zebulon is ill")
    erase = [ARIEL, "memory", "forget", str(fact["id"]), "--erase", "--project=a", "--data-dir", ariel.data_dir]
    subprocess.run(erase, check=True, capture_output=True)
    assert not list((ariel.data_dir / "spool").iterdir())


def test_a_damaged_entry_is_named_and_one_of_another_version_is_left(ariel):
    damaged = spooled(ariel, "Remember the milk")
    newer = damaged.with_name(damaged.name.replace(".v1.", ".v2."))
    for path in (damaged, newer):
        path.write_text("{")
    hook(ariel, "SessionStart", warns="damaged")
    assert list(damaged.parent.iterdir()) == [newer]


@pytest.mark.parametrize(
    "prompt", ["thanks", "what is it?", "What is the capital of Peru?", "use a list", "", "\0\ud800"]
)
def test_a_prompt_that_nothing_bears_on_gets_nothing(ariel, prompt):
    ariel("think", text="It is what we use to make a list of things")
    assert hook(ariel, "UserPromptSubmit", prompt=prompt) == ""


def test_nothing_private_or_of_another_owner_is_given_or_saved(ariel, start):
    ariel("memory_remember", key="door", value="blue heron", visibility="private")
    assert "is not saved" in hook(ariel, "UserPromptSubmit", prompt="Remember: the door word is blue heron")
    hook(ariel, "Stop", last_assistant_message="Your door word is blue heron.")
    assert "heron" not in hook(ariel, "SessionStart")
    assert hook(start(user_id="bob"), "UserPromptSubmit", prompt="Is staging up?") == ""


def test_a_read_only_hook_stores_nothing(ariel, start):
    assert "6432" in hook(start(read_only=True), "UserPromptSubmit", prompt="Remember: staging is on 5432")
    assert "5432" not in ariel("memory_context")["context"]


def test_compaction_stores_its_summary_and_gemini_wakes_at_the_next_prompt(ariel):
    for client in ("claude-code", "gemini"):
        assert hook(ariel, "PostCompact", client, compact_summary="Halfway through the parser", trigger="auto") == ""
    assert "Halfway" in hook(ariel, "SessionStart", source="compact")
    for trigger, wakes in (("auto", False), ("manual", True)):
        assert hook(ariel, "PreCompress", "gemini", trigger=trigger) == ""
        assert ("Halfway" in hook(ariel, "BeforeAgent", "gemini", prompt="go on")) == wakes
    assert hook(ariel, "BeforeAgent", "gemini", prompt="go on") == ""


def test_context_keeps_to_the_clients_limit_and_says_what_is_left_out(ariel):
    for number in range(30):
        ariel("memory_remember", key=f"k{number}", value="😀" * 300)
    context = hook(ariel, "SessionStart")
    assert 5000 < len(context.encode("utf-16-le")) / 2 <= 10_000
    assert "more did not fit" in context


def run(*arguments, event=ASKED):
    given = event if isinstance(event, bytes) else json.dumps(event).encode()
    done = subprocess.run([ARIEL, "hook", *map(str, arguments)], input=given, capture_output=True, timeout=30)
    assert done.returncode == 0 and b"Traceback" not in done.stderr
    return done.stdout.decode(), done.stderr.decode()


@pytest.mark.parametrize(
    ("arguments", "event", "named"),
    [
        (["codex"], b"", "not a JSON object"),
        (["codex"], b"\xff\x00{" * 99 + b"}", "not a JSON object"),
        (["codex"], b'{"a":' * 9999 + b"}", "not a JSON object"),
        ([], ASKED, "Name one client"),
        (["codex", "--user-id"], ASKED, "needs a value"),
        (["codex", "--config", "missing.toml"], ASKED, "missing.toml"),
        (["codex", "--usr-id=ann"], ASKED, "--usr-id"),
        (["cursor"], ASKED, "claude-code"),
    ],
    ids=["empty", "binary", "deep", "no client", "flag", "setting", "unknown flag", "client"],
)
def test_bad_input_is_named_on_stderr_and_exits_0(arguments, event, named):
    stdout, stderr = run(*arguments, event=event)
    assert stdout == "" and named in stderr


def test_a_locked_store_still_gives_context_and_a_damaged_one_is_named(ariel, tmp_path):
    with closing(sqlite3.connect(ariel.data_dir / "ariel.db")) as holder:
        holder.execute("BEGIN IMMEDIATE")
        prompt = "Remember that staging has VAULT_TOKEN=hunter2hunter2. <private>Zebulon</private>"
        stdout, stderr = run("codex", "--data-dir", ariel.data_dir, event=ASKED | {"prompt": prompt})
        [waiting] = (ariel.data_dir / "spool").iterdir()
        assert "hunter2" not in waiting.read_text() and "Zebulon" not in waiting.read_text()
        assert os.name == "nt" or waiting.stat().st_mode & 0o077 == 0
        assert "6432" in ariel("wake_up")["markdown"]
    assert "6432" in stdout and "will be saved" in stdout and "put off" in stderr
    eventually(lambda: "staging has VAULT_TOKEN" in ariel("wake_up")["markdown"])
    (tmp_path / "ariel.db").write_bytes(b"no database" * 500)
    stdout, stderr = run("codex", "--data-dir", tmp_path)
    assert stdout == "" and "damaged" in stderr


def test_the_command_imports_no_library_before_it_must():
    code = "import sys; before = {*sys.modules}; import mcp_server.hooks.command; print(*{*sys.modules} - before)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {"mcp_server"}


def test_the_background_process_saves_once_the_lock_is_free_and_a_killed_one_loses_nothing(ariel):
    shared = ("codex", "--shared", "--data-dir", ariel.data_dir)

    def ask_while_locked(prompt, then=lambda: None):
        with closing(sqlite3.connect(ariel.data_dir / "ariel.db")) as holder:
            holder.execute("BEGIN IMMEDIATE")
            stdout, stderr = run(*shared, event=ASKED | {"prompt": prompt})
            assert "6432" in stdout and "within 0.25 s" in stderr
            then()

    def background():
        status = subprocess.check_output([ARIEL, "status", "--json", "--data-dir", ariel.data_dir])
        return json.loads(status)["pid"]

    try:
        run(*shared)
        pid = eventually(background)
        eventually(lambda: "6432" in run(*shared)[0])
        ask_while_locked("Remember that staging is in Paris")
        eventually(lambda: "Paris" in repr(stored(ariel)))
        ask_while_locked("Remember that staging moves to Rome", then=lambda: os.kill(pid, signal.SIGKILL))
        assert "Rome" not in repr(stored(ariel))
        eventually(lambda: "Rome" in ariel("wake_up")["markdown"])
    finally:
        subprocess.run([ARIEL, "stop", "--data-dir", ariel.data_dir], capture_output=True)


@pytest.mark.parametrize("words", [["--meta", "split", "codex"], ["--meta", "codex"], ["codex", "--meta"]])
def test_a_flag_that_only_serving_uses_is_named_and_costs_no_memory(ariel, words):
    out, err = run(*words, "--data-dir", ariel.gateway.config.settings.data_dir)
    assert "6432" in out
    assert err == "ariel: --meta has no effect on a hook. Remove it.\n"
