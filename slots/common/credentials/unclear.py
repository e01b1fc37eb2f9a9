"""Plain words that may be a password, or may describe one: "the password is over the rainbow".

Storing them could leak a password, and masking them could lose a fact. So a tool asks which it is.
"""

import re

from slots.common.credentials import phrases
from slots.common.credentials.descriptions import is_plainly_a_description, is_plainly_a_password
from slots.common.credentials.mentions import may_give_a_password
from slots.common.credentials.odd_words import very_odd_words
from slots.common.credentials.ordinary_words import Kind, describes_unspaced, has_describing_ending, kind_of
from slots.common.credentials.patterns import MASK, NO_SECRET, REFERENCE, Shape, compiled, follows
from slots.common.credentials.phrases import ANY_NAME, CLAUSE, LEAD, STARTS, STATEMENT, WORD
from slots.common.credentials.sentences import (
    ARTICLE,
    CHINESE,
    LATIN_NAMES,
    UNSPACED_NAMES,
    WHICH,
    WHOSE,
    is_about_the_secret,
)

_MOST_PARTS = 24
_NEXT_PART = rf"(?:, ?| (?=(?:and|but|und|aber|y|pero|et|mais|e|mas|и|но|а) ))({WORD}(?: {WORD}){{0,7}}+)(?! \w)"
_A_CLAUSE_OF_ITS_OWN = (
    r"(?i)\b(?:is|are|was|it|its|uses?|user\w*|login|please|don['’]t|ist|bitte|benutzer\w*|es|usu[aá]rio|no|não|est"
    r"|utilisateur|é|не|логин|запомни)\b"
)
_CODE_OR_A_PATH = r" (?:[.~/$`<]\S|[\w-]+[(/.]\w)"

_QUOTE = "[\"'“”‘’„«»]"
_MARKUP = rf"(?:`|\*\*|{_QUOTE})?+"
_IN_QUOTES = rf"({LEAD}{_QUOTE} ?)(?P<clause>{CLAUSE})"
"""For the leads after which quotes alone do not get a value masked."""

_LINE_BREAK = r"(?:\*\*)?[ \t]{0,4}\r?\n(?:\r?\n)?(?:```\w{0,10}\r?\n)?"
_ON_THE_NEXT_LINE = (
    rf"((?i:(?:{STATEMENT}){_LINE_BREAK}[ \t]{{0,8}}|(?!passwd){ANY_NAME}{WHICH}(?:\*\*)? ?:{_LINE_BREAK})"
    rf"(?:> )?{_MARKUP})(?P<clause>{CLAUSE})(?=(?:[`*.]|{_QUOTE}){{0,3}}[ \t]{{0,4}}(?:\Z|[\r\n]))"
)

_A_KEY = rf"((?i:clave(?: de(?:l| la| mi)?{WHOSE})? (?:es|era)) {_MARKUP})(?P<clause>{CLAUSE})"
_SOMEONES = r"(?i)\b(?:mi|tu|su|nuestra|nueva) \Z"

_WITHOUT_A_VERB = rf"((?i:{ANY_NAME}|паролем) {_MARKUP})(?P<clause>{CLAUSE})"
_USE = r"use|using|with|enter|type|nutze|mit|con|usa|utilise|avec|com|с"
_USED = (
    rf"(?i)\b(?:(?:{_USE}|my|мой|наш|новый)(?: {ARTICLE})?"
    rf"|(?:user\w*|login|benutzer\w*|usu[aá]rio|utilisateur|логин\w*|под|{_USE}):? [\w.@-]{{1,40}}"
    rf"(?:,| and| und| y| et| e| и| /)?(?: {ARTICLE})?) \Z"
)

_BEFORE_ITS_NAME_STARTS = (
    *("use ", "used ", "set ", "chose ", "nimm ", "nutze ", "usa ", "usé ", "puse ", "utilise ", "utilisé ", "mis "),
    *("usei ", "coloquei ", "используй ", "поставил "),
)
_AS_A_PASSWORD = (
    rf"(?i:(?:as|als|como|comme)(?: {ARTICLE})?(?: [\w-]{{1,20}})?[ -](?:pass(?:word|phrase)|{LATIN_NAMES})"
    r"|как пароль|в качестве пароля)\b(?! (?:manager|hash|store|gen|field|poli))"
)
_BEFORE_ITS_NAME = (
    rf"(\b(?i:{'|'.join(_BEFORE_ITS_NAME_STARTS)}){_MARKUP})(?P<clause>{WORD}(?: {WORD}){{0,11}}?)"
    rf"(?={_MARKUP} {_AS_A_PASSWORD})"
)

_SEVERAL = (
    rf"((?i:(?:pass(?:word|phrase|code)s{WHICH}(?: are| were| ?:)|(?:passwörter|kennwörter){WHOSE} (?:sind|lauten)"
    rf"|(?:contraseñas|senhas){WHOSE} s(?:on|ão)|mots de passe{WHOSE} sont)(?: now)?:? ){_MARKUP})(?P<clause>{CLAUSE})"
)
_PLURAL_STARTS = ("pass", "kennw", "contraseñas", "senhas", "mots de passe")

_UNSPACED_STARTS = (*UNSPACED_NAMES, "合言葉")
_IN_JAPANESE = r"(?:パスワード|パスフレーズ|合言葉)"
_UNSPACED_CLAUSE = r"[^\W\d][\w -]{1,40}"
_WITHOUT_SPACES = (
    rf"((?:{CHINESE}|密[码碼](?:短语[:：是]|(?= ?[A-Za-z-]{{6}}))|"
    rf"{_IN_JAPANESE}(?:は、?|[:：]))了? ?[「『“]?)(?P<clause>{_UNSPACED_CLAUSE})"
)
_CHANGED_IN_JAPANESE = rf"({_IN_JAPANESE}を)(?P<clause>{_UNSPACED_CLAUSE}?)(?=に(?:変更し|設定し|変え|し)[たま])"


def _words(match: re.Match[str]) -> list[str]:
    return match.string[match.end(1) : phrases.clause_end(match)].split()


def _end_of_parts(match: re.Match[str]) -> int:
    """A password may go on after a comma or a conjunction: "red, green, blue", "beauty and the beast"."""
    end = phrases.clause_end(match)
    for _ in range(_MOST_PARTS):
        part = compiled(_NEXT_PART).match(match.string, end)
        if not part or compiled(_A_CLAUSE_OF_ITS_OWN).search(part[1]):
            break
        if all(kind_of(word) is not Kind.UNLISTED for word in part[1].split()):
            break
        end = part.end()
    return end


def _is_unclear(match: re.Match[str]) -> bool:
    if phrases.states_a_password(match):
        return not _is_certain(match)
    return _is_unclear_after_the_lead(match)


def _is_certain(match: re.Match[str]) -> bool:
    if match["assignment"]:
        return phrases.assigns_a_phrase(match)
    return is_plainly_a_password(_words(match)) and _end_of_parts(match) == phrases.clause_end(match)


def _is_unclear_after_the_lead(match: re.Match[str]) -> bool:
    if match["assignment"]:
        return False
    return _is_no_description(match) and phrases.lead_can_state_one(match)


def _is_no_description(match: re.Match[str]) -> bool:
    words = _words(match)
    if compiled(_CODE_OR_A_PATH).match(match.string, match.end()) and kind_of(words[-1]) is not Kind.UNLISTED:
        return False  # "in the .env file"
    return words[0] != MASK and not is_plainly_a_description(words) and phrases.is_about_its_value(match)


def _is_unclear_key(match: re.Match[str]) -> bool:
    """A Spanish "clave" is any key, also the one to success, unless it is someone's or something's."""
    return (follows(_SOMEONES, match) or " de" in match[1]) and _is_no_description(match)


def _is_unclear_without_a_verb(match: re.Match[str]) -> bool:
    """As in "use the password banana split", but not "use the password manager" or "the password that Maria gave"."""
    first = _words(match)[0]
    if first == MASK or kind_of(first) is not Kind.UNLISTED or has_describing_ending(first):
        return False
    return follows(_USED, match)


def _is_unclear_before_its_name(match: re.Match[str]) -> bool:
    words = match["clause"].split()
    return words[0] != MASK and any(kind_of(word) is Kind.UNLISTED for word in words)


def _is_unclear_without_spaces(match: re.Match[str]) -> bool:
    clause = match["clause"].strip()
    if compiled(NO_SECRET).fullmatch(clause) or describes_unspaced(clause):
        return False
    return is_about_the_secret(match)


def may_be_the_password(name: str, value: str) -> bool:
    """Whether a name such as `wifi_password` has a value that neither describes the password nor stands for it."""
    if any(very_odd_words(value)) and may_give_a_password(f"{name.replace('_', ' ')}:"):
        return True
    if not compiled(rf"(?i:{ANY_NAME})\Z").search(name) or compiled(rf"(?i:{ANY_NAME})").search(value):
        return False
    value = value.strip().rstrip(".")
    if compiled(rf"""["']?(?:{REFERENCE}|{NO_SECRET})["']?|\w+://[^\s@]+""").fullmatch(value):
        return False
    return not is_plainly_a_description(value.split() or [MASK])


def names_a_password(text: str) -> bool:
    """A quick test. False means that the text has no word for a password."""
    lowered = text.lower()
    return any(name in lowered for name in (*STARTS, "парол", *_PLURAL_STARTS, *_UNSPACED_STARTS))


UNCLEAR = [
    Shape(STARTS, rf"({LEAD})(?P<clause>{CLAUSE})", accepts=_is_unclear, end=_end_of_parts),
    Shape(STARTS, _IN_QUOTES, needs=_QUOTE, accepts=_is_unclear_after_the_lead, end=_end_of_parts),
    Shape(STARTS, _ON_THE_NEXT_LINE, needs="\n", accepts=_is_no_description),
    Shape(_PLURAL_STARTS, _SEVERAL, accepts=_is_no_description, end=_end_of_parts),
    Shape(("clave",), _A_KEY, accepts=_is_unclear_key, end=_end_of_parts),
    Shape((*STARTS, "паролем"), _WITHOUT_A_VERB, accepts=_is_unclear_without_a_verb, end=_end_of_parts),
    Shape(
        _BEFORE_ITS_NAME_STARTS,
        _BEFORE_ITS_NAME,
        needs=rf"(?i:{ANY_NAME}|пароля)",
        accepts=_is_unclear_before_its_name,
    ),
    Shape(_UNSPACED_STARTS, _WITHOUT_SPACES, accepts=_is_unclear_without_spaces),
    Shape(_UNSPACED_STARTS, _CHANGED_IN_JAPANESE, accepts=_is_unclear_without_spaces),
]
