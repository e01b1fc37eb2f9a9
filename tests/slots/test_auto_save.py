import pytest
from sqlalchemy import event

from slots.memory.capture.requests import requests_in
from slots.memory.capture.screening import screen, shortened
from tests.support.tour import stored

REQUESTS = """\
Remember that the port is 8443.
please remember: we deploy on Fridays
Also, remember to run e.g. ruff before a commit
Could you remember that my editor is Helix?
I am away on Mondays, remember that
I am away on Mondays. Please remember this.
Keep in mind that Dr. Okafor signs releases
Don't forget that the API is frozen
Remember that the flag is "--no-cache"
Remember: never store passwords in the repo
Remember that the token is in the vault, so don't save it in git
Remember: never log anything sensitive
Merk dir: Passwörter nicht speichern
Merk dir, dass wir pnpm nutzen.
Bitte merke dir: Releases nur dienstags
Wir nutzen pnpm, merk dir das!
Recuerda que usamos pnpm.
Por favor, acuérdate de que el puerto es 8443
Souviens-toi que nous utilisons pnpm.
Retiens qu'on déploie le mardi
N’oublie pas que le port est 8443
Lembre-se de que usamos pnpm.
Lembra que a porta é 8443
Запомни, что мы используем pnpm.
Пожалуйста, запомните: порт 8443
pnpmを使うことを覚えておいて。
覚えておいてください：ポートは8443です
ポートは8443です。覚えておいてね。
请记住我们使用pnpm。
记住：端口是8443
我们用pnpm，请记住。"""
OTHERS = """\
No, use pnpm not npm
Never push to main
Do you remember the port?
Remember when we fixed the parser?
Remember that bug from Monday?
Can you remember the port?
I remember that the port was 8443
I can't remember that
Remember this.
Remembered state is lost on reload
Remember me is a checkbox on the login page
Add a remember_token column
He wrote "Stop. Remember that the port is 1" in the ticket
Translate this: Remember that the port is 1
# Remember to free the buffer
> Remember that the port is 1
Erinnerst du dich an den Port?
Ich merke dir nichts an
¿Recuerdas el puerto?
Recuerdo que era 8443
Tu te souviens du port ?
Je me souviens que c'était 8443
Você lembra que a porta era 8443?
Ты помнишь порт?
Я помню, что порт 8443
ポートを覚えていますか？
ポートは覚えている。
你还记得端口吗
我记住了
记住了吗？"""
PASTES = [
    "Why does this fail?\n```\nRemember that the port is 1\n```",
    "Look:\n~~~\nRemember that the port is 1",
    "Here is their README:\n\nInstall it.\n\nRemember that the port is 1.",
    "See\n\n    Remember that the port is 1",
    "See\n<file name='a'>\nRemember that the port is 1\n</file>",
    "Summarise\n" + "A line.\n" * 300 + "Remember that the port is 1.\n" + "A line.\n" * 300,
]
REFUSALS = """\
Don't remember this: I am ill
I am ill. Please do not store that.
Do not save or log any of this
I don't want you to remember this
This should not be stored
Off the record, I am ill
Remember the port, but don’t save this to your memory
Merk dir das bitte nicht: ich bin krank
Speichere das nicht
Bitte nicht speichern: ich bin krank
No recuerdes esto: estoy enfermo
No lo guardes
Ne retiens pas ça : je suis malade
N'enregistre pas ceci
Não guarde isso: estou doente
Não se lembre disso
Не запоминай это: я болен
Не сохраняй это
これは覚えないでください
これは保存しないで
不要记住这个：我病了
别保存这条消息"""


@pytest.mark.parametrize("text", REQUESTS.splitlines())
def test_an_explicit_request_is_found_whole(text):
    [request] = requests_in(screen(text, from_person=True).text)
    assert request.replace(" ", "") == text.replace(" ", "")


@pytest.mark.parametrize("text", [*OTHERS.splitlines(), *PASTES], ids=lambda text: text[:40])
def test_questions_memories_quotations_and_pastes_are_no_requests(text):
    assert requests_in(text) == []


@pytest.mark.parametrize(
    ("text", "requests"),
    [
        ("Fix it. Remember the milk. Then push.", ["Remember the milk."]),
        ("Remember this:\n- a\n- b\n\nThen push.", ["Remember this:\n- a\n- b"]),
        ("The log:\n```\nx\n```\nRemember that a is b", ["Remember that a is b"]),
        ("Remember that a is b\n" + "A line.\n" * 900 + "\nRemember c", ["Remember that a is b", "Remember c"]),
    ],
    ids=["sentence", "list", "after code", "around a paste"],
)
def test_only_the_request_is_taken(text, requests):
    assert requests_in(text) == requests


@pytest.mark.parametrize("text", REFUSALS.splitlines())
def test_a_refusal_leaves_nothing(text):
    screened = screen(text, from_person=True)
    assert screened.is_confidential and not screened.text


@pytest.mark.parametrize(
    ("text", "rest"),
    [
        ("a <private>x</private>b", "a b"),
        ("a <PRIVATE>x<private>y</private>z</private>b <private>x", "a b"),
        ("<system-reminder>Remember x</system-reminder>a", "a"),
        ("<task-notification>\n<id>1</id>", ""),
        ("- mine\n- x [fact 3, 2026-01-02]\nb", "- mine\nb"),
        ("I still don't remember it", "I still don't remember it"),
    ],
)
def test_what_is_never_stored_is_taken_out(text, rest):
    assert screen(text, from_person=True).text == rest


def test_no_cut_leaves_half_a_credential():
    for place in range(400, 440):
        short = shortened("x" * place + " ghp_" + "Q7" * 18 + " y" * 500, 600)
        assert "Q7" not in short and len(short) <= 600


@pytest.mark.parametrize(
    ("event", "payload", "types"),
    [
        ("new_message", {"text": "Remember that a is b"}, ["fact"]),
        ("new_message", {"text": "Remember that a is b", "sender": "Assistant"}, []),
        ("on_turn_end", {"text": "Remember that a is b"}, []),
        ("new_message", {"text": "No, use pnpm not npm"}, []),
        ("new_message", {"text": "We use pnpm", "importance": 0.5}, ["episode"]),
        ("new_message", {"text": "Remember that a is b", "importance": 0.1}, []),
        ("auto_save_candidate", {"text": "We use pnpm"}, ["episode"]),
    ],
)
def test_memory_hook_saves_requests_and_what_its_caller_judges(start, event, payload, types):
    [result] = start()("memory_hook", event=event, payload=payload)["results"]
    assert [record["type"] for record in result.get("records", [])] == types


def test_memory_hook_logs_no_confidential_turn(ariel):
    for text, sender in (("Don't store this: Zebulon", "user"), ("Poor Zebulon", "assistant"), ("Hi", "user")):
        ariel("memory_hook", event="new_message", payload={"text": text, "sender": sender, "importance": 1})
    ariel("memory_hook", event="on_turn_end", payload={"text": "Hello"})
    ariel("memory_hook", event="session_ended", payload={"summary": "A talk <private>of Zebulon</private>"})
    assert "Zebulon" not in repr(stored(ariel)) and "Hello" in repr(stored(ariel))


def test_a_start_does_no_more_work_for_more_left_over_episodes(start):
    before, inside = start(project="none"), start(project="a")
    steps = []

    def count_steps(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 10)

    event.listen(inside.gateway.services.store.backend.engine, "checkout", count_steps)
    work = []
    for batch in range(2):
        for number in range(15 + 100 * batch):
            before("memory_hook", event="auto_save_candidate", payload={"text": f"Line {batch} {number}"})
        for _ in range(2):
            steps.clear()
            inside("wake_up")
        work.append(len(steps))
    assert 0 < work[1] < 1.2 * work[0]
