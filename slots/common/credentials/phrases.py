"""Passwords in plain words, without quotes: "the passphrase is correct horse battery staple".

The rest of the clause is the password, unless it opens like a description: "the password is stored in the vault".
"""

import re
from itertools import takewhile

from slots.common.credentials.descriptions import is_a_password_alone
from slots.common.credentials.ordinary_words import (
    Kind,
    has_describing_ending,
    is_adverb,
    is_command,
    is_ordinary,
    kind_of,
)
from slots.common.credentials.patterns import MASK, PASSWORD, Shape, compiled, follows
from slots.common.credentials.sentences import (
    ARTICLE,
    IS,
    LATIN_NAMES,
    MODIFIER,
    NO_DESCRIPTION,
    RUSSIAN_NAMES,
    SPACED_NAMES,
    SPANISH_IS,
    STATED,
    WHICH,
    WHOSE,
    is_about_the_secret,
)

STARTS = ("pass", "pw", *SPACED_NAMES)
_SHORTEST_LIST = 6
_MASKED = re.escape(MASK)
_ENGLISH_NAMES = rf"(?:{PASSWORD}|(?<![a-z])pw)"
_OTHER_NAMES = rf"(?:{LATIN_NAMES}|{RUSSIAN_NAMES})"
ANY_NAME = rf"(?:{_ENGLISH_NAMES}|{_OTHER_NAMES})"
_OF_WHAT = (
    r"(?: (?:fürs?|vom|zum|de|del|du|pour|para|da|do|от|для|к|на)(?: [\w.@'’/-]{1,40}){1,4}?"
    r"| (?:wi-?fi|wlan|vpn|ssh|admin|root))?"
)
STATEMENT = (
    rf"{_ENGLISH_NAMES}(?:{WHICH}(?= ))?{IS}|{STATED}|{_OTHER_NAMES}{_OF_WHAT} ?:"
    rf"|clave (?:de acceso|(?:del? )?(?:la )?(?:wi-?fi|router|red)){WHOSE}(?: {SPANISH_IS}|:)"
    rf"|(?:{RUSSIAN_NAMES}){_OF_WHAT}(?: [—–-](?: это)?| это| такой:| теперь)"
)
LEAD = (
    rf"(?i:(?:{STATEMENT}|(?P<label>(?!passwd){ANY_NAME}{WHICH}(?:\*\*)?(?: ?:| [—–-]))"
    rf"|(?P<change>{_ENGLISH_NAMES}{WHICH}(?: is| was| has been)?(?: set| reset| changed)? to"
    rf"|{_OTHER_NAMES}{_OF_WHAT} (?:auf|a|por|en|para|pra|на)))(?:\*\*)?[ \t\u00a0]{{1,4}}"
    rf"|(?P<assignment>{ANY_NAME} ?= ?|(?:pass|pwd)=(?={_MASKED})))(?:`|\*\*)?+"
)

WORD = rf"(?:{_MASKED}|\w(?:[\w\u0300-\u036f]|['’!@#$%^&*+-]{{1,3}}(?=\w)){{0,60}}+)(?![\w(\[=/]|[.:]\w)"
_NEXT_CLAUSE = r"(?:but|btw|aber|pero|mais|mas|но|а)\b|\w{1,40}: "
CLAUSE = rf"(?:(?={_MASKED})|{NO_DESCRIPTION}){WORD}(?: {{1,2}}(?!{_NEXT_CLAUSE}){WORD}){{0,39}}"
_AND = frozenset({"and", "und", "y", "et", "e", "и"})
_AFTER_A_PASSWORD = _AND | {"please", "bitte"}
_A_FLAG = r"(?<!\S)-[\w-]*\Z"
_END_OF_ASSIGNMENT = r"""[ \t]{0,40}(?:$|[\r\n#])|[.,;!`"')](?!\w)|;"""

_CONDITION = (
    r"(?i)\b(?:if|when|whenever|unless|whether|once|until|after|before|sure|ensures?|wenn|falls|si|cuando|quand|se|quando)"
    rf" (?:that )?(?:{ARTICLE} )?(?:{MODIFIER}){{0,2}}\Z"
)
_ANOTHER_SUBJECT = (
    r"(?i)(?:(?:^|[^\w\s])\s*(?!staging|testing)[a-z]{2,}ing|\b(?:problem|issue|trouble) with)"
    rf" {ARTICLE} (?:{MODIFIER}){{0,2}}\Z"
)
"""As in "sharing your password is"."""
_ANOTHER_CLAUSE = r"(?i) (?:no es|não|nicht|y|e|et|und|si|se|wenn|cuando|quando|quand|porque|weil)[ :]"
_A_TASK_OR_AN_ERROR = (
    r"(?i)\b(?:(?:forgot|forgotten|reset|change|enter|confirm|fix|add|update|remove|check|validate|show|hide)"
    rf"[ _](?:{ARTICLE} )?|(?:error|failed|cannot|could not|unable|invalid|bad|wrong|missing)\b[^\n.,;]*)\Z"
)
_A_CHANGE = (
    r"(?i)\b(?:(?:re)?set|changed?|updated?|habe?|ändere|setze|cambi[aéeó]|chang[ée]|mud(?:ei|e|ou)|troquei|alterei"
    rf"|(?:с|по|из)менил[аи]?|поменял[аи]?) (?:{ARTICLE} )?(?:{MODIFIER}){{0,2}}\Z"
)


def _opening(words: list[str]) -> list[str]:
    """The words before the first that links them to more: "stored" of "stored in the vault"."""
    rest = takewhile(lambda word: kind_of(word) not in (Kind.LINK, Kind.DETERMINER), words[1:])
    return [words[0], *rest]


def _reads_as_a_password(words: list[str]) -> bool:
    """Whether unlisted words outnumber describing ones in the opening. An article counts as two describing words."""
    if len(words) == 1:
        return is_a_password_alone(words[0])
    if words[1] in _AFTER_A_PASSWORD and is_a_password_alone(words[0]):
        return True
    if _is_a_list_of_words(words):
        return True
    opening = _opening(words)
    kinds = [kind_of(word) for word in opening]
    if kinds[0] is Kind.LINK or is_adverb(words[0]):
        return False
    if is_ordinary(words[0]) and has_describing_ending(words[0]):
        return False
    if len(opening) < len(words) and len(opening) <= 2 and any(map(has_describing_ending, opening)):
        return False
    return kinds.count(Kind.UNLISTED) > kinds.count(Kind.DESCRIBING) + 2 * kinds.count(Kind.DETERMINER)


def _is_a_list_of_words(words: list[str]) -> bool:
    """A generated phrase can open with any word, but it is long and has few listed ones."""
    if len(words) < _SHORTEST_LIST:
        return False
    unlisted = sum(kind_of(word) is Kind.UNLISTED for word in words)
    return 3 * unlisted > 2 * len(words)


def _goes_on(match: re.Match[str], words: list[str]) -> bool:
    """Whether the words after a masked one belong to it, as in `PASSPHRASE=[masked] horse battery`."""
    if len(words) == 1:
        return False
    if assigns_a_phrase(match):
        return True
    return len(_opening(words)) > 1 and _reads_as_a_password(words)


def _is_a_command_line(match: re.Match[str], words: list[str]) -> bool:
    if follows(_A_FLAG, match) or (len(words) > 1 and is_command(words[1])):
        return True
    return not compiled(_END_OF_ASSIGNMENT).match(match.string, match.end())


def assigns_a_phrase(match: re.Match[str]) -> bool:
    return "phrase" in (match["assignment"] or "").lower()


def is_about_its_value(match: re.Match[str]) -> bool:
    return not follows(_CONDITION, match) and is_about_the_secret(match)


def lead_can_state_one(match: re.Match[str]) -> bool:
    """False where the words before show another use: "forgot password:", "if the password is"."""
    if match["change"]:
        fits = follows(_A_CHANGE, match) or match["change"].endswith(("set to", "changed to"))
    elif match["label"]:
        fits = not follows(_A_TASK_OR_AN_ERROR, match)
    elif match["assignment"]:
        fits = True
    else:
        fits = not compiled(_ANOTHER_CLAUSE).search(match[1]) and not follows(_ANOTHER_SUBJECT, match)
    return fits and is_about_its_value(match)


def _is_enough_after_the_lead(match: re.Match[str], words: list[str]) -> bool:
    """A lead that has other uses needs more: code follows `password =`, and a purpose "changed the password to"."""
    if match["assignment"]:
        return len(_opening(words)) >= 3
    if match["change"]:
        return len(words) == 1 or len(_opening(words)) >= 3
    return len(words) > 1 or not match["label"]


def states_a_password(match: re.Match[str]) -> bool:
    words = match.string[match.end(1) : clause_end(match)].split()
    if match["assignment"] and _is_a_command_line(match, words):
        return False
    if words[0] == MASK:
        return _goes_on(match, words)
    return _reads_as_a_password(words) and _is_enough_after_the_lead(match, words) and lead_can_state_one(match)


def clause_end(match: re.Match[str]) -> int:
    """An "and" starts another clause if a listed word comes after it. "Fish and chips" is one password."""
    words = match["clause"].split(" ")
    for place, word in enumerate(words[1:], 1):
        if word in _AND and any(kind_of(later) is not Kind.UNLISTED for later in words[place + 1 :]):
            return match.end(1) + len(" ".join(words[:place]).rstrip())
    return match.end()


PHRASES = [Shape(STARTS, rf"({LEAD})(?P<clause>{CLAUSE})", accepts=states_a_password, end=clause_end)]
