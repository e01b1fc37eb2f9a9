"""Whether a text is about a password at all.

Its value can be any word of the text or of a later one. So what nobody asked to save is judged whole, and by its topic.
"""

from slots.common.credentials.patterns import compiled

_PARTS_OF_WORDS = (
    *("passphrase", "pass phrase", "pass word", "passcode", "seed phrase", "recovery phrase", "mnemonic", "credential"),
    *("kennw", "zugangsdaten", "anmeldedaten", "zugangscode", "geheimzahl", "wachtwoord", "lösenord", "adgangskode"),
    *("contraseñ", "contrasen", "credencia", "credenziali", "frase secreta", "frase de paso", "frase semilla"),
    *("mot de passe", "mots de passe", "phrase de passe", "phrase secrète", "identifiants", "code secret"),
    *("palavra-passe", "palavras-passe", "frase-passe", "parola d'ordine", "hasło", "hasła", "salasan", "şifre"),
    *("парол", "кодовая фраза", "секретная фраза", "кодовое слово", "пин-код", "учётные данные", "учетные данные"),
    *("パスワード", "パスフレーズ", "パスコード", "暗証番号", "合言葉", "密码", "密碼", "口令", "비밀번호"),
)
_NEAR = r"(?:[^.\n]|\.\S){0,80}?"
_SIGN_IN = r"(?:(?:log(?:s|ged|ging)?|sign(?:s|ed|ing)?)(?<!logs)[ -]?(?:in|on)(?:to)?|authenticate|unlock)"
_A_PROVIDER = r"(?:google|github|gitlab|apple|microsoft|facebook|okta|sso|oauth|oidc|saml|a |an )"
_WORDINGS = (
    r"pas{1,3}w[oöar]{0,3}[dt]|passord",  # also German, and the usual typing errors
    r"\b(?:pws?|psw|pswd|creds|mdp|senhas?|claves?|heslo)\b|[_.-](?:pass|pwd|pw)\b(?=[\"'`]? ?[:=\n])",
    r"\b(?:store|key|require)pass\b|\bbindpw\b|\bsudo -s\b|\bauth ?= ?\(|_auth=",
    r"\b(?:pwd|pin|secret|login)s?(?: (?:is|was|are|ist|lautet|es|est|é)\b|\*{0,2} ?[:=])",
    r"(?:^|[,;|\n]|\b(?:the|my|your|our|their|with|admin|root)) ?pass(?: (?:is|was)\b|\*{0,2} ?[:=])",
    r"\buser\w*:?(?: \S{1,40})? ?(?:[/&|,]|and) ?(?:pass|pwd)\b|\b(?:with|admin|root) (?:pass|pwd|pin)\b",
    r"\b(?:pin|door|gate|alarm|unlock|recovery|backup|wi-?fi|wpa2?)[ -](?:codes?|keys?)\b",
    r"\b(?:pin|пин) \d{4,8}(?![\w-]|\.\d)",
    r"\b(?:secret|magic) (?:word|answer)|\baccess code|\bkeypad\b|\bbasic auth\b|\bgets? you in\b",
    r"\bпасс\b|ログイン情報",
    rf"(?:\bwi-?fi|\bwlan|вай-?фай){_NEAR}(?:\bkey\b|schlüssel|ключ|入力)|\bcode (?:du )?wi-?fi",
    r"\b(?:protected|encrypted|decrypted|locked) (?:with|using) (?:the word|[\"“])",
    rf"\bunlocks? (?:the|my|our){_NEAR}\b(?:vault|archive|laptop|phone|disk|drive|backup|keychain)",
    rf"\b{_SIGN_IN}\b{_NEAR} (?:with|as|using) (?!{_A_PROVIDER})",
    r"\b(?:admin|root|login:? \S{1,40}|[\w.]{1,40}@[\w.]{1,40})[`*]{0,2} / \S",
    rf"\b(?:melde? dich|logge? dich|anmelden|einloggen)\b{_NEAR} (?:mit|als)\b",
    rf"\b(?:inicia\w* sesión|connecte\w*-(?:toi|vous)|faça login)\b{_NEAR} (?:con|avec|com)\b",
    rf"\b(?:войди\w*|залогинься)\b{_NEAR} (?:как|под|с)\b",
)
_WORDING = "|".join(_WORDINGS)
_ANOTHER_THING = (
    r"(?i)(?:forgot|hash(?:ed)?|show|hide|confirm|validate)[ _-]?passwords?"
    r"|passwords?[ _-]?(?:reset|field|input|link|page|form|hash|polic|manager|validat|strength|toggle|rule|less)"
    r"|credentials?\b(?! ?(?:is\b|are\b|for\b|[:=*]))"
)


def speaks_of_passwords(text: str) -> bool:
    """Whether it has a word for a password, or tells how to sign in."""
    lowered = text.lower()
    if any(part in lowered for part in _PARTS_OF_WORDS):
        return True
    return bool(compiled(_WORDING).search(lowered) or compiled(r"\bPINs?\b").search(text))


def may_give_a_password(text: str) -> bool:
    """Not if each such word is a part of another thing's name, as in "the password reset page"."""
    return speaks_of_passwords(compiled(_ANOTHER_THING).sub(" ", text))
