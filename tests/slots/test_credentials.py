import re
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slots.common.credentials import MASK, mask, mask_json, masking, patterns

RANDOM = "a1B2c3D4" * 5
TOKENS = [
    *(start + RANDOM for start in ("ariel_0123abcd_", "sk-", "sk-ant-", "sk_live_", "rk_test_", "whsec_", "ghp_")),
    *(start + RANDOM for start in ("github_pat_", "glpat-", "xoxb-", "xapp-", "ya29.", "hf_", "npm_", "gsk_")),
    *(start + "A1" * 8 for start in ("AKIA", "ASIA")),
    *(f"{digits}:AA{RANDOM[:33]}" for digits in ("12345678", "123456789", "1234567890")),
    *("AIza" + RANDOM[:35], "pypi-AgE" + RANDOM, f"SG.{RANDOM}.{RANDOM}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
]


@pytest.mark.parametrize("token", TOKENS)
def test_every_kind_of_token_is_masked_wherever_it_stands(token):
    assert mask(f"{token} İİ 😀 {token}") == (f"{MASK} İİ 😀 {MASK}", 2)


@pytest.mark.parametrize(
    ("sentence", "secret"),
    [
        ("the password is {}", "purple-walrus-42"),
        ("The wifi password is {}. Do not share it.", "purple-walrus-42"),
        ("my password was {}, sadly", "Tr0ub4dor&3"),
        ("The password for the staging database is now {}", "hunter22!"),
        ("the password to prod is: {}", "p@ssword"),
        ("I changed the password to {} today", "hunter22"),
        ("the password has been reset to `{}`", "hunter22"),
        ("the password is **{}**", "hunter22"),
        ("the password's {}", "hunter22"),
        ("the passphrase is {}", "correct-horse-battery-staple"),
        ('the passphrase is "{}", all lower case', "correct horse battery staple"),
        ("the password is “{}”", "swordfish"),
        ("Our API key is {}", "9f8e7d6c5b4a"),
        ("API key: {}", "9f8e7d6c5b4a"),
        ("the client secret is {}", "Zx81-qq72-ab"),
        ("log in as admin with password {}", "hunter22"),
        ("mysql --password {} --host db", "hunter22"),
    ],
)
def test_a_secret_in_a_sentence_is_masked(sentence, secret):
    assert mask(sentence.format(secret)) == (sentence.format(MASK), 1)
    assert mask(sentence.format(MASK)) == (sentence.format(MASK), 0)


@pytest.mark.parametrize(
    "text",
    [
        "the password is required!",
        "the password is case-sensitive, and the API key is out-of-date",
        "the password is in 1Password; the secret is base64-encoded.",
        "the password is 12-character.",
        "the password is 16 characters long",
        "the secret is ${DB_SECRET2}, and the API key is `STRIPE_KEY_V2`",
        "the secret is /run/secrets/db2",
        "the secret to good bread is patience",
        "the password was changed to something longer on 2026-01-05",
        "send the access token to https://example.test/v2/check",
        "the password hash is argon2id",
    ],
)
def test_a_sentence_about_a_secret_is_left_alone(text):
    assert mask(text) == (text, 0)


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        *((f"{name}={{}}", "swordfish") for name in ("DB_PASS", "SMTP_PWD", "SESSION_SECRET", "PGPASSWORD", "SSHPASS")),
        ("export DB_PASS='{}' && make", "two words"),
        ("Set `ADMIN_PW={}`, then run it.", "1234"),
        ("DB_USER=app\nDB_PASS={}\nDB_PORT=5432", "a(b&c;d"),
        ('SECRET_KEY_BASE = "{}"', "swordfish"),
        ("db_pass: {}", "hunter22"),
        ('smtpPwd = "{}"', "hunter22"),
        ("VAULT_TOKEN={}", "hvs.CAESIJ1a2b3c4d"),
        ("APP_ENCRYPTION_KEY={}", RANDOM),
        ("Server=db;Uid=app;Pwd={};Encrypt=yes", "swordfish"),
        ("AccountName=acme;AccountKey={};EndpointSuffix=core.windows.net", f"{RANDOM}+/=="),
        ("SharedAccessKeyName=root;SharedAccessKey={}", f"{RANDOM}="),
        ("curl -u admin:{} https://example.test", "swordfish"),
        ("curl -s 'https://example.test/?a=1&b=2' \\\n  --user 'admin:{}'", "swordfish"),
        ("curl -sSu admin:{} example.test", "x"),
        ("curl --proxy-user me:{} example.test", "swordfish"),
        ("curl example.test -u {}:", RANDOM),
        ("mysql -u root -p{} shop", "swordfish"),
        ("/usr/bin/mysqldump -h db -p'{}' shop", "two words"),
        ("wget --http-password={} example.test", "swordfish"),
        ("sshpass -p {} ssh -p 2222 host", "swordfish"),
        ("sshpass -p'{}' scp a host:", "swordfish"),
        ("docker login -u me -p {} registry.test", "swordfish"),
        ("redis-cli -h cache -a {} ping", "swordfish"),
        ("sqlcmd -S db -U sa -P {}", "swordfish"),
        ("openssl rsa -in key.pem -passin pass:{}", "swordfish"),
        ("Post to https://hooks.slack.com/services/{}.", f"T01AB/B02CD/{RANDOM}"),
        ("https://discord.com/api/webhooks/{}", f"123456789012345678/{RANDOM}-_"),
        ("https://acme.webhook.office.com/webhookb2/{}", f"1a-2b@3c-4d/IncomingWebhook/{RANDOM}/5e"),
        ("https://prod-1.westus.logic.azure.com/workflows/a/invoke?sv=1.0&sig={}", RANDOM),
        ("https://chat.googleapis.com/v1/spaces/AAAA/messages?{}", f"key=k&token={RANDOM}%3D"),
        ("https://hooks.zapier.com/hooks/catch/{}", "1234567/abcdef/"),
        ("https://chat.example.test/hooks/{}", RANDOM.lower()[:26]),
        ("https://api.telegram.org/bot{}", f"123456789:AA{RANDOM[:33]}"),
        ("Das Passwort ist {}.", "hunter22"),
        ("Das WLAN-Kennwort für das Büro lautet jetzt {}", "Sommer2026!"),
        ("Das Passwort ist „{}“.", "Schwertfisch"),
        ("Passwort: {}", "hunter22"),
        ("La contraseña de la base de datos es {}, gracias", "hunter22"),
        ("Le mot de passe est {}", "hunter22"),
        ("Le mot de passe du wifi, c'est « {} ».", "espadon"),
        ("mot de passe : {}", "hunter22"),
        ("A senha do banco é {}", "hunter22"),
        ("Пароль от базы — {}", "Солнышко123"),
        ("мой пароль {}", "hunter22"),
        ("Пароль: {}", "swordfish"),
        ("пароль «{}»", "рыба-меч"),
        ("パスワードは{}です", "hunter22"),
        ("DBのパスワードは {} です。", "p@ssw0rd!"),
        ("パスワードは「{}」です", "ひみつのことば"),
        ("パスワードは{}です", "swordfish"),
        ("数据库密码是{}，不要外传", "hunter22"),
        ("密码：{}", "123456"),
        ("密碼為{}。", "swordfish"),
    ],
)
def test_a_secret_in_a_variable_a_command_a_webhook_or_another_language_is_masked(text, secret):
    assert mask(text.format(secret)) == (text.format(MASK), 1)
    assert mask(text.format(MASK)) == (text.format(MASK), 0)


@pytest.mark.parametrize(
    "text",
    [
        *("PWD=/home/me", "OLDPWD=/home/me", "HOST_PWD=/Users/Me", "cd x; PWD=/home/me", "BYPASS=always"),
        *("tests pass=true", "ALL_TESTS_PASS=true", "RENDER_PASS=2", "first_pass=2026-01-05", "compass=north123"),
        *("DB_PASS=$DB_PASS", 'DB_PASS="${PASS}"', "DB_PASS=<password>", "DB_PASS=", "DB_PASS=your_password"),
        *('DB_PASS=os.environ["DB_PASS"]', "SESSION_SECRET=process.env.SECRET", "DB_PASS_FILE=/run/secrets/db"),
        *("Set DB_PASS=... first", "if DB_PASS==other:", "MAX_TOKEN=4096", "SORT_KEY=created_at_2", "DB_PASS: unset"),
        *(
            "mkdir -p build/out",
            "ssh -p 22 host",
            "docker run -u 1000:1000 image",
            "psql -p 5432",
            "git push -u origin",
        ),
        *("curl example.test && docker run -u 1000:1000 image", "curl -u admin example.test", "curl -u me:$TOKEN x"),
        *("curl example.test | sort -u a:b", "mysql -u root -p shop", "mysql -P3306", "Use `mysql -p` to be asked"),
        *("docker run --name mysql -p3306:3306 mysql", "find /var/lib/mysql -print", "mysql shop; mkdir -pv out"),
        *(
            "sshpass -p is unsafe",
            "sshpass -p exposes it",
            "sshpass -e ssh -p 2222 host",
            "docker login --password-stdin",
        ),
        *("https://hooks.slack.com/services/...", "https://discord.com/developers/docs/resources/webhook"),
        *("src/hooks/useauthenticationprovider", "AccountKey=<key>", "the password is required"),
        *("Das Passwort ist erforderlich.", "Das Passwort ist 12-stellig", "Das Passwort ist base64-kodiert"),
        *("La contraseña es obligatoria", "La clave es la paciencia", "Le mot de passe est obligatoire"),
        *("A senha é obrigatória", "Пароль обязателен", "Пароль — это секрет", "пароль 8-значный"),
        *(
            "パスワードは必須です",
            "パスワードは8文字以上です",
            "パスワードはbcryptでハッシュ化",
            "パスワードは1Passwordにある",
        ),
        *("密码是必填项", "密码是SHA256加密的", "密码是LastPass生成的", "密码为2026年设置"),
    ],
)
def test_ordinary_text_comes_back_as_written(text):
    assert mask(text) == (text, 0)


def test_a_field_is_masked_if_its_assignment_would_be():
    ordinary = {"tests_pass": "true", "PWD": "/home/me", "sort_key": "name2", "key": "editor"}
    assert mask_json({"DB_PASS": "swordfish", **ordinary}) == ({"DB_PASS": MASK, **ordinary}, 1)


PIECES = [
    *TOKENS,
    *("password", "PAſſWORD", "APİ_KEY", "Secret", "refresh-token", "auth_token", "accessToken", "with ", " is "),
    *("=", ": ", '"', " ", "\n", "İ", "x", "hunter22", "Bearer ", "Authorization: Basic ", RANDOM, "://u:", "@"),
    *("-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----", "-"),
    *("DB_PASS", "_pwd", "APP_TOKEN", "curl ", " -u ", "a:", "mysql", " -p", "sshpass", "--", ";", "AccountKey"),
    *("Passwort", " ist ", "пароль", "密码是", "「", "」", "https://hooks.slack.com/services/", "?sig"),
    *(
        "blue sky",
        " and ",
        "pw",
        "seed phrase",
        "senha",
        "(",
        "-eyJ",
        " for ",
        " to ",
        "'",
        "one-two-three",
        "p@ss",
        "a" * 199,
        " " * 590,
    ),
]


def masked_everywhere(shape, text):
    search = patterns.compiled(shape.pattern).search
    masked, end = "", 0
    match = search(text)
    while match:
        if shape.accepts(match):
            masked += text[end : match.end(1)] + MASK
            end = shape.end(match)
        match = search(text, max(end, match.start() + 1))
    return masked + text[end:]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_trying_patterns_only_at_their_starts_masks_as_much_as_searching_everywhere(text):
    expected = text = f"It says:  {text}"
    for shape in masking.ALL_SHAPES:
        expected = masked_everywhere(shape, expected)
    assert mask(text, also_unclear=True)[0] == expected


class Counted:
    def __init__(self, pattern):
        self.pattern, self.tries = re.compile(pattern), 0
        self.search = self.pattern.search

    def match(self, text, place):
        self.tries += 1
        return self.pattern.match(text, place)


@pytest.mark.parametrize(
    ("piece", "end"), [("password for ", ""), ("password to ", ""), ("secret=", ""), ("-eyJ", ""), ("secret=1", "(")]
)
def test_a_long_run_of_false_starts_is_not_tried_one_by_one(piece, end, monkeypatch):
    compiled = cache(Counted)
    monkeypatch.setattr(masking, "compiled", compiled)
    run = piece * 5000 + end
    assert mask(f"{run} and the password is hunter22") == (f"{run} and the password is {MASK}", 1)
    # A digit in every piece leaves the sentence's pattern its tries, each of which is short.
    searching = [shape for shape in masking.ALL_SHAPES if shape.starts == patterns.NAME_STARTS or shape.rules_out]
    assert sum(compiled(shape.pattern).tries for shape in searching if shape.rules_out or "1" not in piece) < 500


def test_the_longest_sentence_is_within_reach():
    said = "secret access key for" + f" {'a' * 40}" * 5 + f" should be currently:    **{'b' * 190}7"
    assert mask(said)[1] == 1


def test_a_password_said_beside_a_token_is_not_stored(start):
    ariel = start()
    assert "masked" in ariel("think", text=f"Staging takes ghp_{RANDOM}, and the password is purple-walrus-42")
    assert f"takes {MASK}, and the password is {MASK}" in ariel("dream", query="staging")["summary"]


@pytest.mark.parametrize(
    ("sentence", "password", "qualities"),
    [
        (
            "The password for the wifi is {}.",
            "swordfish",
            "required optional expired missing incorrect plaintext secret",
        ),
        ("the password is {}", "CorrectHorse", "unchanged mandatory unknown different available weak elsewhere"),
        ("Das Passwort ist {}.", "Sonnenschein", "erforderlich abgelaufen falsch ungültig unsicher verschlüsselt"),
        ("La contraseña es {}", "mariposa", "obligatoria incorrecta segura inválida diferente"),
        ("Le mot de passe est {}.", "papillon", "obligatoire requis expiré incorrect faible invalide"),
        ("A senha é {}.", "borboleta", "obrigatória incorreta inválida secreta opcional"),
    ],
)
def test_a_plain_word_that_ends_the_sentence_is_the_password_unless_it_describes_one(sentence, password, qualities):
    assert mask(sentence.format(password)) == (sentence.format(MASK), 1)
    assert [word for word in qualities.split() if mask(sentence.format(word))[1]] == []


@pytest.mark.parametrize(
    "secret", ["%Xk29fjs", "*Xk29fjs", "$ecret!99", "[Xk29fjs", "<Xk29", "{Xk29", "ADMIN_2024", "a`b", "abc"]
)
@pytest.mark.parametrize("text", ["DB_PASS={}", "DB_PASS='{}'", "  POSTGRES_PASSWORD: {}\n", '"password": "{}",'])
def test_a_name_that_leaves_no_doubt_masks_a_value_that_only_starts_like_a_reference(text, secret):
    assert mask(text.format(secret)) == (text.format(MASK), 1)


@pytest.mark.parametrize(
    "value",
    [
        "$NAME",
        "$name",
        "${NAME}",
        "$(cat f)",
        "%NAME%",
        "%s",
        "<a secret>",
        "{{ vault.pw }}",
        "****",
        "false",
        "hf_...",
    ],
)
def test_a_reference_or_a_usual_value_stays(value):
    for text in (
        "DB_PASS={}",
        "DB_PASS: {}",
        '"password": "{}"',
        "x.password={}",
        "the password is {}",
        "--password {}",
    ):
        assert mask(text.format(value)) == (text.format(value), 0)
    assert mask_json({"password": value}) == ({"password": value}, 0)


@pytest.mark.parametrize(
    "marked",
    [
        *(
            "POSTGRES_PASSWORD: ‹supersecret›",
            "SESSION_SECRET: ‹keyboardcat› # dev",
            "DB_PASS: ‹secret›",
            "DB_PASS: ‹it's3cret›",
            "DB_PASS=‹it's3cret›",
        ),
        *("spring.datasource.password=‹swordfish›", "db:\n  password: ‹swordfish›\n  port: 1", "db_pass=‹swordfish›"),
        *('send {"password": "‹swordfish›"} to it', "client_secret = '‹swordfish›'", "AIRFLOW_PASS=‹shadow›"),
        *("mysql -u root --password ‹swordfish›", "tool --password ‹swordfish› shop", "sshpass -p ‹123› ssh host"),
        *("the password is ‹swordfish› and the user is admin", "the password is ‹swordfish›, can you log in?"),
        *("the password is ‹12345›", "the password is ‹P@ss›", "the password is ‹admin›", "the pw is ‹hunter22›"),
        *("the wifi password is ‹butterfly›", "the password is ‹elephant›", "the password is `‹seaweed›`."),
        *("the password here is ‹hunter22›", "the password I use is ‹hunter22›", "user admin password ‹hunter22›"),
        *("the value of the password is ‹hunter22›", "For the router the password is ‹hunter22›"),
        *("On the box in the office password is ‹hunter22›", "the note that says the password is ‹hunter22›"),
        *("the user for staging is admin and the password is ‹swordfish›", "see if the password is ‹hunter22›"),
        *("Das Passwort ist ‹Sonnenschein›, bitte einloggen", "Das Passwort ist ‹1234›", "senha: ‹borboleta›"),
        *("le mot de passe c'est ‹soleil›", "a senha e ‹abc12345›", "La clave del wifi es ‹hola1234›"),
        *("Пароль: ‹солнышко›", "パスワードは ‹swordfish› です", "パスワードは「‹さくら›」です"),
        *(
            "密码是‹swordfish›,帮我登录",
            "密码 ‹abc12345›",
            "密码‹abc12345›",
            "mi password es ‹hola1234›",
            "my password is ‹sunshine› btw",
        ),
    ],
)
def test_the_marked_part_is_masked_and_nothing_else(marked):
    masked = re.sub("‹.*›", MASK, marked)
    assert mask(re.sub("[‹›]", "", marked)) == (masked, 1)
    assert mask(masked) == (masked, 0)


@pytest.mark.parametrize(
    "text",
    [
        *('La clave primaria de la tabla es "order_id"', "La clave de caché es user:123:profile"),
        *('The error on wrong password is "Invalid credentials"', "The column for the password is varchar(255)"),
        *("The minimum length of the password is twelve.", "The owner of the API key is alice2@example.com"),
        *("The function that hashes the password is hashPassword.", 'Set the label of the password to "Log in"'),
        *("Das Ticket zum Passwort ist PROJ-1234", "La longitud de la contraseña es doce."),
        *("Le mot de passe est mauvais.", "La contraseña es errónea.", "If the password is mangled, ask again"),
        *("the password is salted and hashed", "the password is 8-64 characters long", "密码为8-16位"),
        *("existingSecret: postgres-creds-v2", "RENDER_PASS=shadow", "second_pass=result2", "MIN_PASSWORD=8"),
        *("api_key = config.v2.api_key", "api_key = app.v2.api_key", "connect(password=given, user=user)"),
        *(
            "    password: str",
            "cannot read password: timeout",
            "DB_PASSWORD: Where the database's is",
            'input("Password: ") or ask("Again")',
        ),
        *('"password": "Enter a password"', 'PASSWORD_FIELD = "password"', "The --password flag is unsafe"),
    ],
)
def test_text_that_is_about_something_else_stays(text):
    assert mask(text) == (text, 0)
