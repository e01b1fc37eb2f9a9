"""Plain words that may be a password, or may describe one: "the password is over the rainbow".

Storing them could leak a password, and masking them could lose a fact. So a tool asks which it is.
"""

import re

from slots.common.credentials import phrases
from slots.common.credentials.descriptions import is_plainly_a_description, is_plainly_a_password
from slots.common.credentials.ordinary_words import Kind, describes_unspaced, has_describing_ending, kind_of
from slots.common.credentials.patterns import MASK, Shape, compiled, follows
from slots.common.credentials.phrases import ANY_NAME, CLAUSE, LEAD, STARTS, STATEMENT, WORD
from slots.common.credentials.sentences import ARTICLE, UNSPACED_NAMES, WHICH, is_about_the_secret

_AFTER_A_COMMA = rf", ?({WORD}(?: {WORD}){{0,5}}+)(?! \w)"
_MOST_AFTER_COMMAS = 24

_QUOTE = "[\"'“”‘’„«»]"
_IN_QUOTES = rf"({LEAD}{_QUOTE} ?)(?P<clause>{CLAUSE})"
"""For the leads after which quotes alone do not get a value masked."""

_LINE_BREAK = r"(?:\*\*)?[ \t]{0,4}\r?\n(?:\r?\n)?(?:```\w{0,10}\r?\n)?"
_ON_THE_NEXT_LINE = (
    rf"((?i:(?:{STATEMENT}){_LINE_BREAK}[ \t]{{0,8}}|(?!passwd){ANY_NAME}{WHICH}(?:\*\*)? ?:{_LINE_BREAK})"
    rf"(?:> |`|\*\*|{_QUOTE})?+)(?P<clause>{CLAUSE})(?=(?:[`*.]|{_QUOTE}){{0,3}}[ \t]{{0,4}}(?:\Z|[\r\n]))"
)

_USED = (
    rf"(?i)\b(?:(?:use|using|with|enter|type|mit|con|usa|avec|com)(?: {ARTICLE})?|с"
    r"|(?:user|username|login):? [\w.@-]{1,40}(?:,| and| /)?) \Z"
)
_WITHOUT_A_VERB = rf"((?i:{ANY_NAME}|паролем) (?:`|\*\*|{_QUOTE})?+)(?P<clause>{CLAUSE})"

_UNSPACED = (
    r"((?:密码|密碼|口令)(?:(?:现在|現在|就|已)?(?:是|改[为為成]|[设設]置?[为為成])[:：]?|[:：])|パスワード(?:は、?|[:：]))"
    r"(?P<clause> ?[\u3041-\u30ff\u3400-\u9fff][\w ]{1,40}+)"
)


def _words(match: re.Match[str]) -> list[str]:
    return match.string[match.end(1) : phrases.clause_end(match)].split()


def _list_end(match: re.Match[str]) -> int:
    """A password may go on after commas: "red, green, blue". A part that has a listed word is another clause."""
    end = phrases.clause_end(match)
    for _ in range(_MOST_AFTER_COMMAS):
        part = compiled(_AFTER_A_COMMA).match(match.string, end)
        if not part or not _has_only_unlisted(part[1].split()):
            break
        end = part.end()
    return end


def _has_only_unlisted(words: list[str]) -> bool:
    return all(kind_of(word) in (Kind.UNLISTED, Kind.NEUTRAL) for word in words)


def _is_unclear(match: re.Match[str]) -> bool:
    words = _words(match)
    if phrases.states_a_password(match):
        return not _is_certain(match, words)
    if words[0] == MASK or match["assignment"] or not phrases.lead_can_state_one(match):
        return False
    return not is_plainly_a_description(words)


def _is_certain(match: re.Match[str], words: list[str]) -> bool:
    if match["assignment"]:
        return phrases.assigns_a_phrase(match)
    return is_plainly_a_password(words) and _list_end(match) == phrases.clause_end(match)


def _is_unclear_in_quotes(match: re.Match[str]) -> bool:
    return not match["assignment"] and phrases.lead_can_state_one(match) and _is_no_description(match)


def _is_no_description(match: re.Match[str]) -> bool:
    words = _words(match)
    return words[0] != MASK and phrases.is_about_its_value(match) and not is_plainly_a_description(words)


def _is_unclear_without_a_verb(match: re.Match[str]) -> bool:
    """As in "use the password banana split", but not "use the password manager" or "the password that Maria gave"."""
    first = _words(match)[0]
    if first == MASK or kind_of(first) is not Kind.UNLISTED or has_describing_ending(first):
        return False
    return follows(_USED, match)


def _is_unclear_unspaced(match: re.Match[str]) -> bool:
    return not describes_unspaced(match["clause"]) and is_about_the_secret(match)


UNCLEAR = [
    Shape(STARTS, rf"({LEAD})(?P<clause>{CLAUSE})", accepts=_is_unclear, end=_list_end),
    Shape(STARTS, _IN_QUOTES, needs=_QUOTE, accepts=_is_unclear_in_quotes, end=_list_end),
    Shape(STARTS, _ON_THE_NEXT_LINE, needs="\n", accepts=_is_no_description, end=phrases.clause_end),
    Shape((*STARTS, "паролем"), _WITHOUT_A_VERB, accepts=_is_unclear_without_a_verb, end=_list_end),
    Shape(UNSPACED_NAMES, _UNSPACED, accepts=_is_unclear_unspaced),
]
