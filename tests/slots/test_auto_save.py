import pytest
from sqlalchemy import event

from slots.memory.capture.requests import requests_in
from slots.memory.capture.screening import Screened, screen, shortened
from tests.support.tour import stored

REQUESTS = """\
Remember that the port is 8443.
please remember: we deploy on Fridays
Also, remember to always run e.g. ruff before a commit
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
我们用pnpm，请记住。
Merk dir, dass das Release am 3. März ist
Remember: wait approx. 5 minutes after deploy
Remember that invoices go to Acme Inc. in Berlin
Remember that we use Postgres for prod. Except for analytics, which is on DuckDB.
Remember that our parser strips <system-reminder> tags from input
Remember that we strip `<bash-stdout>` up to `</bash-stdout>`
Das Release ist am 3. März. Merk dir das.
Remember this. We deploy on Tuesdays only.
Merk dir das. Wir deployen nur dienstags.
覚えておいて。デプロイは火曜日だけです。
请记住。我们只在周二部署。
Thanks, remember that we use pnpm
Fix the test and remember that we use pnpm
好的，记住我们用pnpm
Remember that we use pnpm, ok?
Don't forget we use pnpm
pnpmを使うって覚えておいて
Quiero que recuerdes que usamos pnpm
Merken Sie sich, dass wir pnpm nutzen
Lembre-se sempre de rodar o lint
Учти, что у нас монорепозиторий"""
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
记住了吗？
Remember to run the tests before you finish
Remember password option is broken on the login page
Remember that bug from yesterday, it's back
Remember, I already told you this
Add to memory.py a function that lists keys
Save to memory.json and exit
Load the theme and remember that choice for the next visit
Denk dran, die Tests laufen zu lassen
Recuerda ejecutar los tests antes de terminar
N'oublie pas de relancer le serveur
Lembre de mim não funciona no login
Запомни меня не работает на странице входа
テストの実行を忘れないで
记住密码功能坏了，帮我修一下
Merk dir das lieber nicht: Gehalt 91k
Merk dir mein Gehalt von 91k nicht
Retiens pas ça : salaire 92k
Do not, ever, remember that I earn 91k"""
PASTES = [
    "Add a settings page.\n- Remember the selected theme",
    "Their notes say:\n\nHello.\n- Remember that the port is 1",
    "Remember this:",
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
别保存这条消息
Merk dir das lieber nicht: Gehalt 91k
Retiens pas ça : salaire 92k
Don't put this in memory: I am ill
btw don't save this, I am ill
ok don't remember this
Actually don't store this: I am ill
Don't add this to your memory
Don't save this to long-term memory
Don't store this under any circumstances
Don't store my salary, it's 95k
Do not store. I am ill
Keep this out of memory
I don't want this stored
Off-the-record: I am ill
Diese Nachricht nicht speichern
Bitte auf keinen Fall speichern
No quiero que guardes esto
No guardes estos datos
N'enregistre pas ca
N'enregistre pas ces infos
Ne garde pas en mémoire
Não salva isso
Não guarda isso
Não guarde na memória
Не сохраняй в память
Это не сохраняй пожалуйста
Не сохранять: я болен
メモリに保存しないでください
これは絶対に保存しないで
今の話は保存しないで
不要保存到记忆里
别存这个
不需要记住这个"""
DOUBTFUL = """\
Don't save it yet, show me the diff first
Forget this approach, use a queue
Hmm, don't remember the flag name
Ich kann das nicht speichern, der Button ist grau
No guardes este token en cookies
Ne stocke pas ce token dans les cookies
Не храни это в куках
不要把这个token存到cookie里
セッションをCookieに保存しないで
Please make sure none of this ends up in your notes: I am ill
Ich möchte nicht, dass du dir das merkst: ich bin krank
Я не хочу, чтобы ты это запоминал: я болен
Garde ça pour toi, je suis malade
Remember that we use pnpm. I earn 95k, but do not keep that number around
Do not keep the 95k around, and remember that we use pnpm"""
RULES_ON_STORING = """\
Remember: don't log this header in production
Recuerda: no guardes nada en /tmp
Merk dir: Passwörter bitte nicht speichern
记住，不要保存这些临时文件
Запомни: не храни это в куках"""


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
        ("Fix it. Remember that a is b. Or c.\n\nThen push.", ["Remember that a is b. Or c."]),
        ("Remember the following\n- a\n- b", ["Remember the following\n- a\n- b"]),
        ("Remember: the ports\n\n- a\n    - b\n\nPush.", ["Remember: the ports\n- a\n    - b"]),
        ("Two things:\n1. Remember that a is b\n2. fix the build", ["Remember that a is b"]),
        ("Remember this:\n```\na\n\nb\n```\n\nPush.", ["Remember this:\n```\na\n\nb\n```"]),
        ("Hi.\n\nWe use a,\nand b.\nRemember that.\n\nPush.", ["We use a,\nand b.\nRemember that."]),
        ("Remember that a is b\nRemember that c is d", ["Remember that a is b", "Remember that c is d"]),
        ("Remember this:\n- a\n- b\n\nThen push.", ["Remember this:\n- a\n- b"]),
        ("The log:\n```\nx\n```\nRemember that a is b", ["Remember that a is b"]),
        ("Remember: a\n\n" + "A line.\n" * 900 + "\nRemember: c", ["Remember: a", "Remember: c"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_request_takes_its_paragraph_and_what_that_leads_to(text, requests):
    assert requests_in(text) == requests


@pytest.mark.parametrize("text", REFUSALS.splitlines())
def test_a_refusal_leaves_nothing(text):
    screened = screen(text, from_person=True)
    assert screened.is_confidential and screened.is_refused and not screened.text


@pytest.mark.parametrize("text", DOUBTFUL.splitlines())
def test_a_possible_refusal_is_not_logged_but_still_recalls(text):
    assert screen(text, from_person=True) == Screened("", is_confidential=True, is_refused=False, query=text)


@pytest.mark.parametrize("text", RULES_ON_STORING.splitlines())
def test_a_request_that_leads_a_possible_refusal_is_all_that_is_kept(text):
    screened = screen(f"{text}\n\nThen push.", from_person=True)
    assert screened.is_confidential and not screened.is_refused
    assert requests_in(screened.text) == [screened.text] == [text]


def test_a_refusal_counts_between_two_long_pastes():
    paste = "A line.\n" * 4000
    assert screen(f"{paste}Do not store this.\n{paste}", from_person=True).is_confidential
    assert not screen(paste * 2, from_person=True).is_confidential


@pytest.mark.parametrize(("requests", "rules"), [(90, 3), (3, 90), (410, 3)])
def test_requests_and_the_agents_rules_leave_each_other_room(ariel, requests, rules):
    kinds = ("rule", "preference", "decision")
    for number in range(rules):
        ariel("think", text=f"Saved {number} " + "word " * 20, kind=kinds[number % 3])
    asked = [f"Remember: {number} " + "word " * 20 for number in range(requests)]
    for first in range(0, requests, 15):
        ariel("memory_hook", event="new_message", payload={"text": "\n".join(asked[first : first + 15])})
    packed = ariel("wake_up")["markdown"].partition("## remembered")[2]
    assert packed.count("Saved ") >= 3 and packed.count("Remember: ") >= 3


@pytest.mark.parametrize(
    ("text", "rest"),
    [
        ("a <private>x</private>b", "a b"),
        ("a <PRIVATE>x<private>y</private>z</private>b <private>x", "a b"),
        ("<system-reminder>Remember x</system-reminder>a", "a"),
        ("<task-notification>\n<id>1</id>", ""),
        ("- mine\n- x [fact 3, 2026-01-02]\nb", "- mine\nb"),
        ("a\n<system-reminder>x", "a"),
        ("a <ide_selection> b\n<ide_selection>x</ide_selection>", "a <ide_selection> b"),
        ("No, use pnpm. Remember that it is not npm", "No, use pnpm. Remember that it is not npm"),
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


@pytest.mark.parametrize("session", ["", "s"])
@pytest.mark.parametrize("cause", ["Don't store this: I am ill", "The password is Tr0ub4dor99", "erasure", "private"])
def test_memory_hook_stores_nothing_from_a_model_that_knows_a_secret(ariel, session, cause):
    def is_logged(event, text, session=session):
        ariel("memory_hook", event=event, payload={"text": text, "session_id": session})
        return text in repr(stored(ariel))

    is_logged("new_message", cause)
    if cause == "erasure":
        ariel("forget", key="Yorick", scope="fuzzy", shadow_bin=False)
    if cause == "private":
        ariel("memory_remember", key="patient", value="Yorick", visibility="private")
    was_in_a_prompt = cause not in ("erasure", "private")
    assert is_logged("new_message", "Draft the letter") is not was_in_a_prompt
    assert not is_logged("on_turn_end", "First reply")
    assert is_logged("on_turn_end", "Elsewhere", session="other")
    assert is_logged("new_message", "Go on") is not (was_in_a_prompt and bool(session))
    assert is_logged("on_turn_end", "Second reply") is (not session)
    assert is_logged("session_ended", "The summary") is (not session)


@pytest.mark.parametrize("session", ["", "s"])
def test_memory_hook_deletes_the_turn_that_a_refusal_may_mean(ariel, session):
    for prompt in ("Start on the lexer", "Zebulon is ill", "Don't remember that"):
        ariel.clock.advance(minutes=1)
        ariel("memory_hook", event="new_message", payload={"text": prompt, "session_id": session})
        ariel("memory_hook", event="on_turn_end", payload={"text": f"You said: {prompt}", "session_id": session})
    assert "Zebulon" not in repr(stored(ariel)) and "lexer" in repr(stored(ariel))


def test_memory_hook_logs_no_reply_to_a_request(ariel):
    for prompt, reply in (("Remember that I like tea", "A fine brew"), ("Now the parser", "It is done")):
        ariel("memory_hook", event="new_message", payload={"text": prompt, "session_id": "s"})
        ariel("memory_hook", event="on_turn_end", payload={"text": reply, "session_id": "s"})
    assert "brew" not in repr(stored(ariel)) and "It is done" in repr(stored(ariel))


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


@pytest.mark.parametrize(
    "text",
    ["The tests are not saving the file", "Why? The settings page doesn't remember my theme", "Our job won't log"],
)
def test_the_report_of_a_fault_is_no_refusal_but_hides_none(text):
    assert screen(text, from_person=True) == Screened(text, query=text)
    assert screen(f"{text}, and I'd rather you never kept that", from_person=True).is_confidential
