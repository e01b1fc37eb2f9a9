"""Credentials said in a sentence: "the password for staging is now X", "set the API key to X", "密码是X"."""

import re

from slots.common.credentials.patterns import (
    MEASURE,
    NAME_STARTS,
    NO_SECRET,
    NOT_A_REFERENCE,
    PASSWORD,
    PATH,
    SECRET_NAME,
    Shape,
    follows,
)

_NAME = r"[\w.@'’/-]{1,40}"
WHICH = (
    rf"(?: (?:for|of|to|on|at|in)(?: {_NAME}){{1,5}}?| here| there| now| again"
    rf"|(?: that)? (?:I|we|you|they)(?: {_NAME}){{1,4}}?)?"
)
IS = (
    r"(?:['’]s| is| ist| lautet| es| est| é| was| will be| should be| remains)"
    r"(?: (?:now|still|just|currently|actually))?:?"
)
_SAID = (
    rf"(?i:(?:{SECRET_NAME}|\bpw){WHICH}(?:{IS}|(?:(?: is| was| has been)? (?:set|reset|changed))? to)"
    rf"|(?:(?<=with )|(?<=use )|(?<=using )|(?<=and )){PASSWORD})\s{{1,4}}"
)

# Other languages may also say whose password it is: "das Passwort für die Datenbank ist X".
WHOSE = rf"(?: {_NAME}){{0,5}}?"
_COLON = rf"(?: {_NAME})?[ \u00a0\u202f]?[:=]"
_GERMAN_IS = r"(?:ist|lautet|war|heißt|geändert (?:auf|zu|in))(?: (?:jetzt|nun|übrigens))?"
SPANISH_IS = r"(?:es|era|será)(?: ahora)?"
_IN_LATIN_SCRIPT = (
    ("seed phrase|recovery phrase|mnemonic phrase", r"(?:is|was)(?: now)?"),
    ("passwort|kennwort|passphrase", _GERMAN_IS),
    ("contraseña|contrasena|frase secreta|frase de contraseña|frase de paso|frase semilla", SPANISH_IS),
    ("mot de passe|mdp|phrase de passe|phrase secrète", r"(?:(?:c['’])?est|était|sera)(?: (?:maintenant|désormais))?"),
    ("senha|palavra-passe|frase-passe|frase secreta", r"(?:é|eh|era|será|ficou)(?: agora)?"),
)
STATED = "|".join(rf"(?:{names})(?:,?{WHOSE},? {verb}:?|[ \u00a0\u202f]?[:=])" for names, verb in _IN_LATIN_SCRIPT)
LATIN_NAMES = "|".join(names for names, _ in _IN_LATIN_SCRIPT)
_CLAVE = (
    r"clave(?! (?:primaria|principal|for[aá]nea|externa|ajena|[uú]nica|compuesta|p[uú]blica)"
    r"| (?:de|del|de la) (?:cach[eé]|tabla|diccionario|mapa|objeto|json|[ií]ndice"
    r"|partici[oó]n|orden\w*|traducci[oó]n)\b)"
    rf"(?:,?{WHOSE},? {SPANISH_IS}:?|{_COLON})"
)
"""A password, but also any other kind of key."""
RUSSIAN_NAMES = "пароль|парольная фраза|кодовая фраза|секретная фраза|кодовое слово"
_RUSSIAN = (
    rf"(?:{RUSSIAN_NAMES})(?:{WHOSE}(?: [—–-](?: это)?| это| такой:?| теперь)|{_COLON}|(?: (?:от|для|к) {_NAME})?:?)"
)
_JAPANESE = r"(?:パスワード|パスフレーズ|暗証番号)(?:[はがを]、?|[:：=])"
CHINESE = r"(?:密码|密碼|口令)(?:(?:现在|現在|就|已)?(?:是|[改设設]?[为為]|[改设設]成|[设設]置[为為成])[:：]?|[:：=])"
UNSPACED_NAMES = ("パスワード", "パスフレーズ", "暗証番号", "密码", "密碼", "口令")
SPACED_NAMES = (*LATIN_NAMES.split("|"), *RUSSIAN_NAMES.split("|"), "clave")
_SAID_WITH_SPACES = rf"(?i:{STATED}|(?:{LATIN_NAMES}){_COLON}|senha e|{_CLAVE}|{_RUSSIAN})\s{{1,4}}"
_SAID_WITHOUT_SPACES = rf"(?:{_JAPANESE}|{CHINESE})\s{{0,4}}"

_WORD_END = r"""[.,;:?)`*"']{0,4}(?:\s|$)"""
_ASCII_END = r"""[.,;:?)`*"']{0,4}(?![!-~])"""
_AMOUNT = (
    r"\d{1,4}(?:-\d{1,4}|\+)? ?(?:(?:char|character|digit|letter|bit|byte|second|minute|hour|day)s?\b"
    r"|zeichen|stellen|caract[eè]res|d[ií]gitos|chiffres|символ\w{0,2}|[文桁位个個年])"
)
_DESCRIPTION = (
    r"(?i:(?:sha|aes|rsa|hs|rs|utf|base|argon|pbkdf|md|oauth|rfc)-?\d{1,4}(?:id)?(?:-[a-z]{1,20})?"
    r"|1password|bitwarden|lastpass|keepass|(?:2fa|[bs]crypt)(?:-[^\W\d]{1,20})?|out-of-date|up-to-date|one-time-use"
    rf"|https?://[^\s@]{{1,200}}|{MEASURE}|{PATH})|[A-Z][A-Z0-9]{{0,30}}(?:_[A-Z0-9]{{1,30}}){{1,9}}"
)
NO_DESCRIPTION = rf"{NOT_A_REFERENCE}(?!(?:{_DESCRIPTION})!?{_ASCII_END}|(?i:{_AMOUNT}))"
_LOOKS_SECRET = r"(?=\S{0,200}?(?:\d|\w[!@#$%^&*+]\w)|(?:[^\W\d]{3,30}-){2}[^\W\d]{3})"
_MARKUP = r"(?:`|\*\*)?+"
_UNUSUAL_WORD = rf"""{NO_DESCRIPTION}{_LOOKS_SECRET}(?!["'“‘„«]|\S{{0,3}}{_WORD_END})\S{{4,200}}?(?={_WORD_END})"""
_HAS_A_SIGN = r"\d|[!@#$%^&*+]\w|-\w{3,30}-"

# What comes before the name when the sentence is about something else: "the column for the password is".
ARTICLE = r"(?:the|an?|this|that|my|our|your|its|der|die|das|dem|den|ein|eine|el|la|un|una|le|une|o|um|uma)"
_OF = r"(?:of|for|on|about|behind|für|zum|zur|vom|beim|von|de|del|para|du|pour|da|do)"
_THAT_HANDLES = (
    r"(?:that|which|to) (?:hash|check|validate|verif[yi]|reset|store|hold|change|read|encrypt|rotate|update)(?:e?s)?"
)
_HOLDS_THE_VALUE = r"(?:value|text|default|guess|rest|half|part|start|end|wert|valor|valeur)"
_PROPERTY = r"(?:length|type|size|format|name|label|column|field|owner|placeholder)"
MODIFIER = rf"(?!(?:{ARTICLE}|{_OF}|is|was|and|but|so|ist|und|es|y|est|et|é|e) )[\w-]+ "
_OTHER_SUBJECT = (
    rf"(?i)(?:^|[^\w\s]\s*|\n\s*|\b(?:and|but|so|that|set|change|think|und|y|et|e) )"
    rf"(?:{ARTICLE} (?:{MODIFIER}){{0,2}}(?!{_HOLDS_THE_VALUE} ){MODIFIER}|(?:{MODIFIER})?{_PROPERTY} )"
    rf"(?:{_OF}|{_THAT_HANDLES}) (?:{ARTICLE} )?(?:{MODIFIER}){{0,2}}\Z"
)


def is_about_the_secret(match: re.Match[str]) -> bool:
    return not follows(_OTHER_SUBJECT, match)


SENTENCES = [
    # Quotes are enough to mark the value.
    Shape(
        NAME_STARTS,
        rf"""({_SAID}["'“‘]){NO_DESCRIPTION}[^"'”’\n]{{3,200}}+(?=["'”’](?!\w))""",
        needs=r"""["'“‘](?<=\s.)""",
        accepts=is_about_the_secret,
    ),
    Shape(
        (*SPACED_NAMES, *UNSPACED_NAMES),
        rf"""((?:{_SAID_WITH_SPACES}|{_SAID_WITHOUT_SPACES})["'“‘„«「『][ \u00a0]?+){NO_DESCRIPTION}"""
        rf"""[^"'“”’»」』\n]{{3,200}}?(?=[ \u00a0]?["'“”’»」』])""",
        needs="[\"'“‘„«「『]",
        accepts=is_about_the_secret,
    ),
    # So is a digit or a symbol.
    Shape(NAME_STARTS, rf"({_SAID}{_MARKUP}){_UNUSUAL_WORD}", needs=_HAS_A_SIGN, accepts=is_about_the_secret),
    Shape(
        SPACED_NAMES,
        rf"({_SAID_WITH_SPACES}{_MARKUP}){_UNUSUAL_WORD}",
        needs=_HAS_A_SIGN,
        accepts=is_about_the_secret,
    ),
    # Amid another script, a word in Latin letters that ends the clause is mark enough.
    Shape(
        ("пароль", *UNSPACED_NAMES),
        rf"((?:{_SAID_WITHOUT_SPACES}|(?i:пароль)(?:{_COLON}| [—–-]| это) ){_MARKUP}){NO_DESCRIPTION}"
        rf"""(?!(?:{NO_SECRET}){_ASCII_END})(?!["'])"""
        rf"(?:(?=[!-~]{{0,200}}?[\d!@#$%^&+])[!-~]{{4,200}}?(?={_ASCII_END})"
        rf"|[!-~]{{4,200}}?(?=[.`*]{{0,3}} ?(?:$|[\n。，、！]|[,;](?![!-~])|です|だ|でログイン)))",
    ),
    # With no verb, it takes letters and then digits: "user admin password hunter22", "密码 abc12345".
    Shape(
        ("pass", *SPACED_NAMES, *UNSPACED_NAMES),
        rf"((?i:password|{LATIN_NAMES}) |(?:{'|'.join(UNSPACED_NAMES)}) ?){NO_DESCRIPTION}"
        rf"(?:[A-Za-z]{{3,60}}+\d\d|\d{{6}})[!-~]{{0,200}}?(?={_ASCII_END})",
        needs=r"\d\d",
        accepts=is_about_the_secret,
    ),
]
