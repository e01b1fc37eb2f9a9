import re
from pathlib import Path

import pytest

from slots.common.credentials import MASK, mask

PASSWORDS = [
    "the password is ‹Kimberly›",
    "the password is ‹admin please›",
    "A senha no banco é ‹borboleta›",
    "Das Passwort zu Jira ist ‹Sonnenschein›",
    "DB_PASS=‹blue sky›",
    "Passwort fürs WLAN: ‹gelbe Tulpen im Mai›",
    "mot de passe wifi : ‹lapin bleu rapide›",
    "пароль на архив — ‹тихий дон вечером›",
    "the passphrase is ‹correct horse battery staple›",
    "wifi password: ‹purple monkey dishwasher›",
    "PASSPHRASE=‹correct horse battery›",
    "My laptop password is ‹green tea at noon›, don't share it.",
    "The passphrase for the backup key is ‹seven owls dance slowly›.",
    "Remember that the guest wifi password is ‹welcome to the jungle›",
    "I changed the router password to ‹tiny purple elephant›",
    "The vault's master password is ‹river stone maple 42›",
    "ssh key passphrase: ‹the quick brown fox›",
    "The old password was ‹monkey business forever› but nobody uses it",
    "GPG_PASSPHRASE=‹lunar cactus violin parade›",
    "login: admin, password: ‹open sesame please›",
    "Our seed phrase is ‹abandon ability able about above absent absorb abstract absurd abuse access accident›",
    "The disk encryption passphrase is ‹Winter Is Coming 2024›",
    "the staging db password is now ‹flying spaghetti monster›",
    "Password - ‹orange bicycle thunder›",
    "The password is ‹i love my cat›",
    "  password: ‹crimson tide rising fast›",
    "**Passphrase:** ‹velvet hammer quiet lake›",
    "pw for the NAS is ‹dusty red wagon›",
    "The recovery phrase: ‹ocean limb tuna grid polar fence›",
    "the admin password is ‹hunter two three›; the user is root",
    "das Passwort ist ‹blauer Himmel über Berlin›",
    "Das WLAN-Passwort lautet ‹drei kleine Schweinchen›.",
    "Passwort: ‹grüner Apfel fällt tief›",
    "Das Kennwort für den Server ist ‹Sommer Sonne Kaktus›",
    "Meine Passphrase ist ‹der Hund bellt laut›",
    "Das neue Passwort ist jetzt ‹rote Rosen blühen›, bitte merken",
    "la contraseña es ‹caballo correcto batería grapa›",
    "La contraseña del wifi es ‹mi perro come queso›.",
    "contraseña: ‹luna llena sobre Madrid›",
    "La clave del router es ‹tres tristes tigres›",
    "La frase de contraseña es ‹gato negro salta alto›",
    "Mi contraseña nueva es ‹verde que te quiero verde›",
    "Cambié la contraseña a ‹playa sol arena›",
    "le mot de passe est ‹cheval correct pile agrafe›",
    "Le mot de passe du wifi est ‹petit chat noir›.",
    "mot de passe : ‹soleil rouge sur Paris›",
    "La phrase secrète est ‹les carottes sont cuites›",
    "Le mot de passe c'est ‹fromage baguette vin›",
    "mdp : ‹trois pommes vertes›",
    "La phrase de passe de la clé SSH est ‹hibou chou genou caillou›",
    "a senha é ‹cavalo correto bateria grampo›",
    "senha: ‹praia azul de Lisboa›",
    "A palavra-passe é ‹pão com manteiga›",
    "A frase secreta é ‹macaco roxo dança samba›",
    "Minha senha do banco era ‹feijão arroz farofa›",
    "A nova senha é ‹chuva forte amanhã›, não conte a ninguém",
    "пароль: ‹синий кит плывёт домой›",
    "Пароль от вайфая — ‹рыжий кот спит›",
    "Парольная фраза: ‹белая берёза под окном›",
    "пароль от сервера это ‹зелёный чай утром›",
    "Новый пароль - ‹три весёлых гуся›, запомни",
    "Кодовая фраза — ‹над всей Испанией безоблачное небо›",
    "DB_PASSWORD=‹big blue whale song›",
    "export BORG_PASSPHRASE=‹paper moon rocket ship›",
    "the password is ‹fish and chips›",
    "the password is ‹blue sky› and the user is admin",
    "the password is ‹blue sky› but it expires soon",
    "the password is ‹Tr0ub4dor horse staple›",
    "PASSPHRASE=‹welcome to the jungle›\nUSER=app",
    "passphrase = ‹correct horse battery›",
    "Server=db;Pwd=‹blue sky›;Encrypt=yes",
    "the password is `‹blue sky›` there",
    "I changed the password to ‹swordfish›.",
    "my seed phrase is ‹under maple siren stadium walrus lamp›",
    "la contraseña es ‹cafe\u0301 negro fri\u0301o›",
    "the password is ‹hunter22› for staging",
    "PGPASSWORD=‹swordfish› psql shop",
    "DB_PASS=‹swordfish› mytool run --fast",
    "DB_PASS=‹swordfish› DB_USER=app",
    "Set DB_PASS=‹swordfish› before you start",
    "tool --password=‹swordfish› shop orders",
]
DESCRIPTIONS = [
    "the lint_pass is flaky",
    "RENDER_PASS=shadow map blur",
    "Пароль: выдаётся при регистрации",
    "Passwort ändern: Einstellungen öffnen",
    "the password is stored in the vault",
    "the password is rotated every month",
    "the passphrase is too short",
    "password: see 1Password",
    "The password is the same as for staging.",
    "The wifi password is on the fridge",
    "My password is something only I would know",
    "The database password is managed by Terraform",
    "The passphrase is required to unlock the key",
    "Password: ask Maria from IT",
    "The password was leaked last year and has been replaced",
    "The password is case sensitive",
    "The admin password is different on every host",
    "The password is at least 12 characters long",
    "password: minimum eight characters, one digit",
    "The password is hashed with argon2 before it is saved",
    "The passphrase is four random words",
    "If the password is wrong, the API returns 401",
    "The root password is whatever Ansible generated",
    "Forgot password: click the link in the email",
    "The password is sent by SMS after signup",
    "PASSWORD=$DB_PASSWORD make migrate",
    "The password is only valid for ten minutes",
    "A strong password is essential for security",
    "The password reset flow is broken on Safari",
    "Password is optional when using SSH keys",
    "I changed the password to something longer",
    "The seed phrase is written on paper in the safe",
    "password (str): The password used to log in.",
    "The password is Bob's responsibility now",
    "Das Passwort ist im Tresor gespeichert",
    "Das Passwort ist zu kurz",
    "Das Passwort ist seit gestern abgelaufen",
    "Passwort: siehe Keepass",
    "Das Kennwort ist dasselbe wie beim Testsystem",
    "Das Passwort ist mindestens zwölf Zeichen lang",
    "Das Passwort ist leider falsch",
    "la contraseña es demasiado corta",
    "La contraseña es la misma que en producción",
    "La contraseña está guardada en el gestor",
    "contraseña: pregunta a Carlos",
    "La clave es practicar todos los días",
    "La contraseña es obligatoria para todos los usuarios",
    "La contraseña es generada automáticamente",
    "le mot de passe est trop court",
    "Le mot de passe est stocké dans le coffre",
    "Le mot de passe est le même que celui de la recette",
    "mot de passe : voir Bitwarden",
    "Le mot de passe est changé tous les mois",
    "Le mot de passe est envoyé par courriel",
    "La phrase secrète est facultative pour cette clé",
    "a senha é muito curta",
    "A senha é a mesma do ambiente de testes",
    "A senha é trocada a cada 90 dias",
    "senha: consulte o cofre da equipe",
    "A senha é enviada por email",
    "A senha é obrigatória no primeiro acesso",
    "Пароль хранится в сейфе",
    "Пароль — слишком короткий",
    "пароль: спроси у админа",
    "Пароль меняется каждый месяц",
    "Пароль от сервера лежит в Bitwarden",
    "Мой пароль больше не работает",
    "The password is burned into the firmware",
    "The password is causing trouble again",
    "The password is Maria's birthday",
    "The password is a huge pain to type",
    "The password is untrusted",
    "Your password is inactive.",
    "Sharing your password is grounds for dismissal",
    "We changed the password to comply with SOC2",
    "Sending the password to Sentry hurts",
    "Log in to change the password of a user's home area",
    "password = input or default",
    "password: await getPassword()",
    "hide_password: Defaults to True",
    "passwd: пароль успешно обновлён",
    "Ce mot de passe est entièrement numérique.",
    "el tamaño del paquete de contraseña no es válido",
    "La contraseña caduca y el usuario es baneado",
]


@pytest.mark.parametrize("marked", PASSWORDS)
def test_every_word_of_a_password_is_masked_and_nothing_else(marked):
    masked = re.sub("‹.*›", MASK, marked)
    assert mask(re.sub("[‹›]", "", marked)) == (masked, 1)
    assert mask(masked) == (masked, 0)


@pytest.mark.parametrize("text", DESCRIPTIONS)
def test_a_description_stays(text):
    assert mask(text) == (text, 0)


def test_a_phrase_does_not_hide_the_name_of_the_next_credential():
    masked, _ = mask("password: blue sky api key: 9f8e7d6c5b4a curl -u me:swordfish")
    assert [secret for secret in ("blue", "sky", "9f8e", "swordfish") if secret in masked] == []


def test_a_mask_that_covered_only_the_first_word_is_widened():
    assert mask(f"PASSPHRASE={MASK} horse battery") == (f"PASSPHRASE={MASK}", 1)


def test_the_examples_in_the_manual_hold():
    manual = (Path(__file__).parents[2] / "docs" / "memory.md").read_text(encoding="utf-8")
    table = manual.split("| Plain words |")[1].split("\n\n")[0]
    rows = [line.split("|")[2:4] for line in table.splitlines()[2:]]
    assert {(mask(masked.strip())[1], mask(kept.strip())[1]) for masked, kept in rows} == {(1, 0)}


def test_a_passphrase_is_not_stored_and_its_description_is(start):
    ariel = start()
    text = "The backup passphrase is {}. The passphrase is rotated every month."
    assert "masked" in ariel("think", text=text.format("correct horse battery staple"))
    assert text.format(MASK) in ariel("dream", query="backup")["summary"]
