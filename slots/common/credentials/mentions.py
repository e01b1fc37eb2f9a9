"""Whether a text is about a password at all.

Its value can be any word of the text or of a later one. So what nobody asked to save is judged whole, and by its topic.
"""

import re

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
_WORDINGS = (
    r"pas{1,3}w[oöar]{0,3}[dt]|passord",  # also German, and the usual typing errors
    r"\b(?:pws?|psw|pswd|creds|mdp|senhas?|claves?|heslo)\b|[_.-](?:pass|pwd|pw)\b(?=[\"'`]? ?[:=\n])",
    r"\b(?:pass|pwd|pin|secret|login)s?(?: (?:is|was|are|ist|lautet|es|est|é)\b|\*{0,2} ?[:=|])",
    r"\b(?:the|my|your|our|their|with|admin|root) (?:pass|pwd|pin)\b|user\w* ?(?:/|and|&) ?(?:pass|pwd)\b",
    r"\b(?:pin|door|gate|alarm|access|unlock|recovery|backup|wi-?fi|wpa2?)[ -](?:codes?|keys?)\b",
    r"\bsecret (?:word|answer)",
    rf"\b(?:(?:log|sign)\w{{0,4}}[ -]?(?:in|on)(?:to)?|authenticate|unlock)\b{_NEAR} (?:with|as|using|is)\b",
    r"\b(?:admin|root|[\w.]{1,40}@[\w.]{1,40})[`*]{0,2} / \S",
    rf"\b(?:melde? dich|logge? dich|anmelden|einloggen)\b{_NEAR} (?:mit|als)\b",
    rf"\b(?:inicia\w* sesión|connecte\w*-(?:toi|vous)|faça login)\b{_NEAR} (?:con|avec|com)\b",
    rf"\b(?:войди\w*|залогинься)\b{_NEAR} (?:как|под|с)\b",
)
_WORDING = "|".join(_WORDINGS)
_CHOSEN_PASSWORD = (
    r"(?<![^\s`\"'(])(?=[\w!@#$%^&*-]{8,40}(?:[\s`\"',.)]|\Z))"
    r"(?=\S{0,40}[a-z])(?=\S{0,40}[A-Z])(?=\S{0,40}\d)(?=\S{0,40}\w[!#$%^&*])|\bPINs?\b"
)
"""A word with both cases, a digit and a symbol, as a site's rules ask for."""
_ONE_ODD_WORD = r"(?=.*\d)(?=.*[^\W\d])[^\s/]{6,64}"


def may_give_a_password(text: str) -> bool:
    """Whether it has a word for a password, tells how to sign in, or has a word that is shaped like a password."""
    lowered = text.lower()
    if any(part in lowered for part in _PARTS_OF_WORDS):
        return True
    if re.fullmatch(_ONE_ODD_WORD, text[:100]):
        return True
    return bool(compiled(_WORDING).search(lowered) or compiled(_CHOSEN_PASSWORD).search(text))
