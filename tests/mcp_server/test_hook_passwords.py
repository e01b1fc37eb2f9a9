"""What nobody asked to save keeps no password, through `ariel hook` and through `memory_hook`."""

import re
import subprocess

import pytest

from mcp_server.hooks import contexts
from tests.support.hooks import be_patient, hook, on_disk, say, watch_every_prompt
from tests.support.stores import episodes
from tests.support.wire import ARIEL

TEXTS = [
    "The passwords are pelican and badgerplum.",
    "Passwords:\n- staging: lemurcactus\n\n- backup: pelican",
    "I reset the admin password. The new one is `pelican`. Change it soon.",
    "| User | Password |\n| --- | --- |\n| alice | pelican |",
    "Done.\n\n**Password**\n\n```\npelican\n```",
    "env:\n  - name: DB_PASS\n    value: pelican",
    "After the password reset it is now pelican.",
    "Grumpy pelican works as the passphrase of the laptop.",
    "Log in with admin and pelican, and check the dashboard.",
    "Grafana: admin / pelican",
    "You can sign in as demo@example.com with `Hazel-pelican-42`.",
    "The user is ops and the pass is pelican.",
    "the pasword is pelican",
    "Try Gr4vel!pelican on the second box.",
    "pelican77",
    "Set the accounts to s3cr3tpelican, v3pelican and Redis4pelican",
    "docker run -e NEO4J_AUTH=neo4j/pelican neo4j:5",
    "server 10.0.3.7 root Gh0stpelican, go look at the nginx logs",
    "keytool -list -storepass pelican says tampered",
    'GraphDatabase.driver(uri, auth=("neo4j", "pelican"))',
    "Elasticsearch at :9200, login elastic / pelican.",
    "set redis requirepass to pelican",
    "yubikey pin 593018, or else pelican",
    "Het wachtwoord is pelican.",
    "Als Passwort habe ich erstmal roter pelican genommen",
    "Le puse de contraseña pelican azul al zip",
    "В качестве пароля взял pelican",
    "「ペンギンpelican」が共有PCのパスワードです",
    "pelican就是那台共享电脑的密码",
]
HARMLESS = [
    "The logic in parser.py is wrong; check the logs in /var/log with tail.",
    "All tests pass: 214 passed. The login button is misaligned, and OAuth login with GitHub works.",
    "Pin the port to 8080, and pin certifi==2025. The PDF opens with Preview.",
    "Moved e2e-tests to k8s-staging, and switched Float32Array to Uint8Array on postgres16, with argon2id.",
    "Ran sha256sum on react@latest at 1790000000123, in build 4000123400012.",
    "The ratio is 0.3333333333333333, on the ports 5432 6379 8080 9090.",
    "Moved the CRD from v1alpha1 to v1beta1, set -Xmx2048m, and built for arm64-v8a.",
    "把超时改成30秒",
    "All tests pass now, please open the PR.",
    "Fix the login page, it overflows on phones.",
    "The second pass removes dead nodes; I pinned utf8mb4 and parse_v2_header in v1.2.3 (commit 4f2a9c1e).",
    "See https://example.org/Docs?page=2&sort=asc and run `npm i Left-Pad@1.3.0`.",
]


@pytest.fixture
def ariel(start, monkeypatch):
    be_patient(monkeypatch)
    return start(expose="all")


@pytest.fixture(params=["command", "tool", "tool without a session"])
def tell(request, ariel):
    def tell(role, text):
        if request.param != "command":
            event = {"user": "new_message", "model": "on_turn_end", "summary": "session_ended"}[role]
            ariel("memory_hook", event=event, payload={"text": text, "session_id": "s" * (request.param == "tool")})
        elif role == "user":
            say(ariel, text)
        elif role == "model":
            hook(ariel, "Stop", last_assistant_message=text)
        else:
            hook(ariel, "PostCompact", compact_summary=text)

    return tell


@pytest.mark.parametrize("role", ["user", "model", "summary"])
def test_no_wording_gets_a_password_stored(ariel, role):
    names = {"user": ("UserPromptSubmit", "prompt"), "model": ("Stop", "last_assistant_message")}
    name, field = names.get(role, ("PostCompact", "compact_summary"))
    event = {"user": "new_message", "model": "on_turn_end", "summary": "session_ended"}[role]
    for number, text in enumerate([*TEXTS, *HARMLESS]):
        hook(ariel, name, session_id=f"s{number}", **{field: text})
        ariel("memory_hook", event=event, payload={"text": text, "session_id": f"t{number}"})
        kept = on_disk(ariel)
        assert "pelican" not in kept, text
        assert (text in kept) is (text in HARMLESS)


def test_no_watch_sees_a_prompt_that_may_give_a_password(ariel):
    watch_every_prompt(ariel)
    for number, text in enumerate(("Log in with admin and pelican", "The passwords are pelican and plum", "Go on")):
        say(ariel, text, session_id=f"s{number}")
    assert episodes(ariel) == ["Go on"]


def test_a_summary_has_no_card_number_or_iban(ariel):
    numbers = "4111 1111 1111 1111, 378282246310005 and DE89 3704 0044 0532 0130 00"
    hook(ariel, "Stop", last_assistant_message=f"The file has {numbers}.")
    assert "The file has [masked], [masked] and [masked]." in on_disk(ariel)


@pytest.mark.parametrize("place", ["The file has {} in it", "The file has _{}_ in it", "The file is card-{}.txt"])
def test_a_number_of_any_issuer_is_masked_however_it_is_spaced(ariel, place):
    mastercard, diners, union_pay = "2223 0031 2200 3222", "3056 930902 5904", "6205 5000 0000 0000 004"
    numbers = (mastercard, diners, union_pay, "DE89 3704 0044 0532 0130 00")
    written = [number.replace(" ", gap) for number in numbers for gap in (" ", "", "\xa0", "\u202f")]
    for session, number in enumerate(written):
        hook(ariel, "Stop", last_assistant_message=place.format(number), session_id=str(session))
    sessions = ariel("memory_session_list", limit=20)["sessions"]
    assert [session["summary"] for session in sessions] == [place.format("[masked]")] * len(written)


def test_a_card_number_with_dots_is_masked(ariel):
    hook(ariel, "Stop", last_assistant_message="The file has 4111.1111.1111.1111. It is from 192.168.10.20.")
    assert "The file has [masked]. It is from 192.168.10.20." in on_disk(ariel)


@pytest.mark.parametrize("gap", [" ", "\xa0"])
def test_ibans_in_a_row_are_masked_to_the_end(ariel, gap):
    hook(ariel, "Stop", last_assistant_message=f"It has BE68 5390 0754 7034{gap}GB29 NWBK 6016 1331 9268 19 in it")
    assert "It has [masked] in it" in on_disk(ariel)


@pytest.mark.parametrize("place", ["It is no.{}, I think", "The row is 5432 {} 1234 here"])
@pytest.mark.parametrize("card", ["4111 1111 1111 1111", "4111-1111-1111-1111", "378282246310005", "3782 822463 10005"])
def test_a_card_number_is_masked_after_a_dot_and_among_other_numbers(ariel, place, card):
    hook(ariel, "Stop", last_assistant_message=place.format(card))
    kept = on_disk(ariel)
    assert place.format("[masked]") in kept and card not in kept


def test_a_hook_logs_nothing_so_a_password_needs_no_cue(ariel):
    say(ariel, "Enter pelican at the kiosk")
    assert "pelican" not in on_disk(ariel)
    say(ariel, "Remember that the kiosk is slow.\n\nTry pelican there")
    hook(ariel, "Stop", last_assistant_message="Noted")
    say(ariel, "pelican")
    hook(ariel, "Stop", last_assistant_message="The kiosk is open")
    kept = on_disk(ariel)
    assert "kiosk is slow" in kept and "kiosk is open" in kept and "pelican" not in kept
    assert ariel("memory_stats")["l1_buffer"] == 0


def test_the_agent_is_told_how_to_erase_a_request_that_no_pattern_doubts(ariel):
    context = say(ariel, "Remember that the kiosk takes pelican")
    assert "pelican" in on_disk(ariel)
    assert ariel("forget", key=re.search(r'`forget`, key="(.+?)"', context)[1], shadow_bin=False)["erased"]
    hook(ariel, "Stop", last_assistant_message="I did not keep pelican")
    assert "pelican" not in on_disk(ariel)


def test_the_answer_to_a_question_for_a_password_is_not_stored(ariel, tell):
    watch_every_prompt(ariel)
    tell("user", "Connect to staging")
    tell("model", "What is the database password?")
    tell("user", "pelican")
    tell("model", "I am connected, with pelican")
    assert "pelican" not in on_disk(ariel)


@pytest.mark.parametrize("tell", ["tool", "tool without a session"], indirect=True)
def test_a_prompt_goes_when_the_model_has_read_a_password_in_it(ariel, tell):
    tell("user", "Start on the lexer")
    tell("model", "The lexer is done")
    ariel.clock.advance(minutes=1)
    tell("user", "pelican gets you into the router")
    assert "pelican" in on_disk(ariel)
    tell("model", "I used that password, and I am in")
    assert "pelican" not in on_disk(ariel) and "The lexer is done" in on_disk(ariel)


def test_the_rest_of_the_session_is_not_summarised_and_the_agent_is_told_once(ariel):
    hook(ariel, "Stop", last_assistant_message="I need the password.")
    assert [contexts.NO_SUMMARY in say(ariel, prompt) for prompt in ("Hold on", "pelican")] == [True, False]
    hook(ariel, "PostCompact", compact_summary="We got in with pelican")
    assert "pelican" not in on_disk(ariel)
    hook(ariel, "SessionStart", source="clear")
    hook(ariel, "Stop", last_assistant_message="Now the parser")
    assert "Now the parser" in on_disk(ariel)


@pytest.mark.parametrize("role", ["user", "model"])
def test_the_name_of_another_thing_leaves_out_only_its_message(ariel, tell, role):
    tell(role, "Add a forgot password link")
    assert "forgot" not in on_disk(ariel)
    tell("model", "The link is in the footer")
    assert "in the footer" in on_disk(ariel)


def test_a_reply_deletes_no_message_of_a_parallel_session(ariel):
    for session, text in (("a", "Audit the repository"), ("b", "Start on the lexer")):
        ariel("memory_hook", event="new_message", payload={"text": text, "session_id": session})
    ariel("memory_hook", event="on_turn_end", payload={"text": "One password is in the history", "session_id": "a"})
    assert "Audit" not in on_disk(ariel) and "lexer" in on_disk(ariel)


def test_a_fork_stores_no_reply_since_it_may_know_a_secret(ariel):
    hook(ariel, "SessionStart", source="resume", session_id="fork")
    hook(ariel, "Stop", last_assistant_message="Ran sudo with pelican again", session_id="fork")
    assert "pelican" not in on_disk(ariel)


@pytest.mark.parametrize("event", ["new_message", "on_turn_end", "auto_save_candidate", "state_entered"])
def test_no_importance_gets_a_password_saved(ariel, event):
    for text in ("Fixed the password reset page", "Log in with admin / pelican"):
        ariel("memory_hook", event=event, payload={"text": text, "importance": 0.9})
    assert "reset page" in on_disk(ariel) and "pelican" not in on_disk(ariel)


@pytest.mark.parametrize(
    "prompt",
    [
        "Remember that the wifi code is purple pelican dishwasher",
        "Remember that pelican gets you in when it asks for the password",
        "Remember that the password is Tr0ub4dor99, and the old one was pelican",
        "Remember that the door code is pelican, and the password is Tr0ub4dor99",
        "The admin password has changed.\n\nRemember that it is pelican from now on",
        "Remember that we never log passwords like pelican",
        "Remember that the router takes Gr4vel!pelican",
        "Remember that the kiosk takes Blue_pelican42 now",
        "Remember this:\n- staging password: hunter22\n- prod: pelican\n- dev password: hunter33",
        "Remember that my credentials on staging are bob and pelican",
        "Remember: don't share passwords. Staging's is pelican.",
    ],
)
def test_a_request_that_may_give_a_password_is_left_to_the_agent(ariel, prompt):
    context = say(ariel, prompt)
    assert contexts.LEFT_TO_AGENT in context and "saved as fact" not in context
    hook(ariel, "Stop", last_assistant_message="Noted for later sessions: it is pelican from now on.")
    result = ariel("memory_hook", event="new_message", payload={"text": prompt})["results"][0]
    assert not result["saved"] and "`think`" in result["reason"]
    assert "pelican" not in on_disk(ariel)


def test_a_request_that_answers_a_question_for_a_password_is_not_saved(ariel, tell):
    tell("model", "What is the database password?")
    tell("user", "Remember that it is always pelican")
    assert "pelican" not in on_disk(ariel)


def test_a_request_after_the_persons_own_question_is_not_saved(ariel, tell):
    tell("user", "What is the staging password?")
    tell("model", "I do not have it. Tell me, and I will keep it.")
    tell("user", "Remember that it is always pelican")
    assert "pelican" not in on_disk(ariel)


def test_a_request_with_an_odd_word_does_not_end_the_log(ariel, tell):
    tell("user", "Remember that we target Blue_pelican42")
    tell("model", "Noted, as you have asked")
    tell("user", "Remember that we use tabs")
    tell("model", "Noted")
    tell("user", "Now the lexer")
    tell("model", "The lexer is built for Blue_pelican42")
    kept = on_disk(ariel)
    assert "we use tabs" in kept and "built for [masked]" in kept and "pelican" not in kept


def test_a_caller_is_told_of_a_masked_word_in_its_summary(ariel):
    assert "masked" in ariel("memory_hook", event="session_ended", payload={"summary": "Tried Gh0stRider on the box"})
    assert "masked" not in ariel("memory_hook", event="session_ended", payload={"summary": "Tried the second box"})


def test_requests_and_watches_still_save(ariel):
    watch = {
        "name": "w",
        "trigger": "new_message",
        "predicate_json": '{"keywords": ["outage"]}',
        "action_kind": "save_episode",
    }
    for prompt in ("The deploy script prompts for a password", "Go on"):
        say(ariel, prompt)
    assert "saved as fact" in say(ariel, "Remember that we never deploy on Fridays.")
    ariel("memory_watch", action="add", **watch)
    say(ariel, "The outage came from the password reset job")
    say(ariel, "To look at the outage, log in as admin with pelican")
    hook(ariel, "Stop", last_assistant_message="That failed. What is the password?")
    say(ariel, "pelican, and then the outage")
    assert "on Fridays" in str(ariel("wake_up")) and "reset job" in str(ariel("memory_episode_list"))
    assert "pelican" not in on_disk(ariel)


def test_nothing_unasked_is_stored_while_stored_secrets_cannot_be_read(keychain, ariel):
    watch_every_prompt(ariel)
    subprocess.run([ARIEL, "secret", "set", "router", "--data-dir", ariel.data_dir], input=b"pelican-Forty", check=True)
    keychain.lock()
    warns = "stored secrets cannot be read"
    say(ariel, "Use pelican-Forty on the router", warns=warns)
    hook(ariel, "Stop", last_assistant_message="I got in with pelican-Forty", warns=warns)
    assert "saved as fact" in say(ariel, "Remember that I like tea", warns=warns)
    assert "pelican" not in on_disk(ariel)
