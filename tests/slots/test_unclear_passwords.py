import json
import re
from pathlib import Path

import pytest

from slots.common.credentials import MASK, mask, unclear_passwords
from slots.store.access import Access
from tests.support.harness import text_of
from tests.support.tour import SECRET, stored, tour

UNCLEAR = [
    "the passwords are ‹lemurkiwi and badgerplum›",
    "Die Passwörter sind ‹nebelkraehe und kieselwurm›",
    "the password is ‹over the rainbow›",
    "the password is ‹my dog Rex›",
    "the password is ‹let me in›",
    "the password is ‹to be or not to be›",
    "the password is ‹see you later alligator›",
    "the password is ‹password›",
    "the password is ‹cat›",
    "the passphrase is ‹untamed›",
    "the passphrase is ‹under the lamp in the hall›",
    "the password is ‹red, green, blue›",
    "the password is ‹swordfish, trout, cod›. Keep it safe.",
    "I changed the password to ‹over the rainbow›",
    "wifi password:\n‹blue sky›\nSSID: Office",
    "The password is:\r\n\r\n```\r\n‹blue sky›\r\n```",
    "use the password ‹banana split sundae›",
    "user admin password ‹swordfish›",
    "Das Passwort ist ‹über den Wolken›",
    "Melde dich mit dem Passwort ‹Sonnenschein›",
    "la contraseña es ‹en un lugar de la Mancha›",
    "le mot de passe est ‹sous le pont Mirabeau›",
    "a senha é ‹no meio do caminho›",
    "Пароль — ‹в лесу родилась ёлочка›",
    "войди с паролем ‹подснежник›",
    "the password is ‹beauty and the beast›",
    "the password is ‹slow but steady wins›, don't share it",
    "the password is ‹hello darkness, my old friend›",
    "the password is ‹hidden in plain sight›",
    "the password is ‹see spot run›",
    "use ‹blue whale pancake› as the password for the archive",
    "Anmelden mit Benutzer admin und Passwort ‹Regenbogen›",
    "Mi clave del correo es ‹mariposa›",
    "Connecte-toi avec admin et le mot de passe ‹tournesol›",
    "Мой пароль ‹ромашка›",
    "パスワードを‹あおいくじら›に変更しました",
    "服务器的密码是 ‹green dragon noodle›",
    "密码是‹在水一方›",
    "密码是‹芝麻开门›，别告诉别人",
    "パスワードは‹ひらけごま›。",
]
PLAIN = [
    "passwords are hashed with argon2id",
    "the password is stored in the blue folder",
    "The password is required, Maria said",
    "the password is not working",
    "the password is in AWS Secrets Manager",
    "password: Redis password",
    "password: bool\nname: str",
    "if not password:\n    raise ValueError",
    "password:\n  secretKeyRef: db",
    "Password:\n- at least twelve characters",
    "use the password manager",
    "log in with the password that Maria gave",
    "Das Passwort ist im Tresor gespeichert",
    "A senha é obrigatória no primeiro acesso",
    "The password is in the .env file",
    "Login with password fails on Safari",
    "password: hashedPassword,",
    "password: Password used to connect to the broker.",
    "We use Bitwarden as the password manager",
    "La clave es practicar todos los días",
    "密码是必填的",
    "Passwords are hashed with PBKDF2WithHmacSHA256 in OAuth2Client, and kept in 1Password",
    "Maria knows the password of db01-staging, as of PROJ-1234 and bcrypt@5",
    "The password reset page is in Checkout2Flow",
    "パスワードは定期的に変更する",
]


def outcome(text):
    if unclear_passwords(text):
        return "Asked"
    return "Masked" if mask(text)[1] else "Stored"


@pytest.mark.parametrize("marked", UNCLEAR)
def test_words_that_may_be_a_password_are_found_and_can_be_masked_whole(marked):
    text, masked = re.sub("[‹›]", "", marked), re.sub("‹.*›", MASK, marked)
    assert outcome(text) == "Asked"
    assert mask(text, also_unclear=True) == (masked, 1)
    assert outcome(masked) == "Stored"


@pytest.mark.parametrize("marked", UNCLEAR)
def test_quotes_do_not_get_them_stored(marked):
    assert outcome(re.sub("[‹›]", '"', marked)) != "Stored"


@pytest.mark.parametrize("text", PLAIN)
def test_a_plain_description_is_stored(text):
    assert outcome(text) == "Stored"


def test_the_examples_in_the_manual_hold():
    manual = (Path(__file__).parents[2] / "docs" / "reference" / "memory.md").read_text(encoding="utf-8")
    table = manual.split("| Plain words |")[1].split("\n\n")[0]
    rows = [line.split(" | ")[1:] for line in table.splitlines()[2:]]
    promised = {example: result for result, examples in rows for example in examples.strip(" |").split("; ")}
    assert len(promised) > 10
    assert {example: outcome(example) for example in promised} == promised


@pytest.mark.parametrize("words", ["over the rainbow", "rainbow on Mondays"])
def test_every_tool_that_stores_text_asks_and_a_reported_event_is_masked(start, words):
    ariel = start(expose="all")
    asked = set()

    def call(tool, **arguments):
        unclear = json.loads(json.dumps(arguments).replace(SECRET, f"{SECRET}. The password is {words}. So"))
        if unclear == arguments:
            return ariel(tool, **arguments)
        before = stored(ariel)
        result = ariel.call(tool, unclear)
        assert "rainbow" not in text_of(result) + str(stored(ariel))
        if not result.get("isError"):
            assert tool == "memory_hook" or str(stored(ariel)).count(MASK) == str(before).count(MASK)
            return json.loads(text_of(result))
        assert "the words after `password is`" in text_of(result) and stored(ariel) == before
        asked.add(tool)
        return ariel(tool, **arguments)

    tour(call, admin=False)
    assert {"think", "memory_remember", "memory_save_typed", "wiki_add", "memory_graph_add"} <= asked


def test_the_advice_works(start):
    ariel = start()
    advice = ariel.error("think", text="The wifi password is on the fridge")
    assert f'"{MASK}"' in advice
    for text in (advice.rpartition(": ")[2], f'Run WIFI_PASS="{MASK}" mytool join, for the wifi'):
        assert "masked" not in ariel("think", text=text)
        assert text in ariel("dream", query="wifi")["summary"]


@pytest.mark.parametrize(
    "text",
    [
        "Tr4mpoline$88 is the new root password on build-02.",
        "Rotated the SMTP password this morning. Old: gone. New: **Tr4mpoline_88**",
        "| User | Password |\n| --- | --- |\n| netops | `tr4mpoline&wire` |",
        "## Wifi password\n\nTr4mpoline$88",
        "Tr4mpolineDarwin1859 is the wifi password",
        "Trampoline-2024! is the wifi password",
        "The test user signs in with Tr4mpoline!",
        "小王昨天把后台密码改了，现在是Tr4mpoline#2047。",
    ],
)
def test_a_word_that_is_spelt_like_a_password_is_asked_about_in_any_wording(start, text):
    ariel = start(expose="all")
    refusal = ariel.error("think", text=text)
    assert "the words with digits" in refusal and "mpoline" not in refusal + str(stored(ariel))


@pytest.mark.parametrize("key", ["wifi password for guests", "staging_login"])
def test_such_a_word_is_judged_with_its_key(start, key):
    ariel = start(expose="all")
    assert "may be a password" in ariel.error("memory_remember", key=key, value="bob / Tr4mpoline$88")
    ariel("memory_remember", key=key, value="bob, on Ubuntu22")
    assert [row["value"] for row in ariel("memory_query")["rows"]] == ["bob, on Ubuntu22"]


def test_the_advice_for_a_name_works(start):
    ariel = start()
    assert '"named"' in ariel.error("think", text="Maria has the password. The host is Falcon9Rack")
    ariel("think", text="Maria has the password. The host is named Falcon9Rack")
    assert "Falcon9Rack" in ariel("dream", query="host")["summary"]


def test_the_refusal_names_the_first_lines_and_counts_the_rest(start):
    lines = ["The password is stored in the vault", *["The password is on the fridge"] * 500]
    refusal = start().error("think", text="\n".join(lines))
    assert "in line 1," not in refusal and "in line 2," in refusal and "490 more" in refusal
    assert len(refusal) < 700


def test_a_link_and_the_label_of_a_key_hold_none(start):
    ariel = start(expose="all")
    words = "the password is over the rainbow"
    node = ariel("memory_graph_add", content="Ops")["node_id"]
    assert "may be a password" in ariel.error("memory_graph_add", content="Kim", relates_to=node, relation=words)
    ariel("memory_api_key", action="create", label=words)
    assert f"the password is {MASK}" in str(ariel("memory_api_key", action="list"))


@pytest.mark.parametrize("key", ["wifi_password", "WLAN-Passwort", "db:pw"])
def test_a_value_under_a_passwords_key_is_stored_only_as_private(start, key):
    ariel = start(expose="all")
    for value in ("purple monkey dishwasher", "hunter22"):
        assert "may be a password" in ariel.error("memory_remember", key=key, value=value)
    for value in ("kept in the vault", "$WIFI", "op://office/wifi", "Maria knows the password"):
        ariel("memory_remember", key=key, value=value)
        assert [row["value"] for row in ariel("memory_query")["rows"]] == [value]
    ariel("memory_remember", key=key, value="hunter22", visibility="private")
    assert "hunter22" in str(ariel("memory_fact_blame", key=key)) and "hunter22" not in str(ariel("wake_up"))


def test_words_that_are_stored_already_are_kept_and_can_be_erased(start, monkeypatch):
    ariel = start(expose="all")
    text = "The wifi password is on the fridge."
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(Access, "refuse_unclear", lambda *_: None)
        ariel("wiki_add", title="Office", content=text)

    ariel("wiki_add", title="Office", content=f"{text} Coffee is free.")
    assert "may be a password" in ariel.error("wiki_add", title="Office", content=f"{text} The VPN password is my cat")
    export = ariel("memory_data", action="export")["path"]
    ariel("memory_data", action="import", file_path=export, target_user_id="heir")
    assert ariel("wiki_read", path="Office", user_id="heir")["content"] == f"{text} Coffee is free."

    ariel("forget", scope="fuzzy", key="password is on the fridge", shadow_bin=False)
    assert "fridge" not in str(stored(ariel, "default"))
