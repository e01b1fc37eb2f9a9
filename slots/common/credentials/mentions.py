"""Sentences that name a password.

No list has every way to give one, so what is stored without anyone's asking leaves these sentences out.
"""

import re

from slots.common.credentials.descriptions import is_plainly_a_description
from slots.common.credentials.ordinary_words import Kind, kind_of
from slots.common.credentials.patterns import MASK, compiled
from slots.common.credentials.phrases import ANY_NAME, CLAUSE, LEAD
from slots.common.credentials.unclear import UNSPACED_STARTS, names_a_password

_SENTENCE = r"(?:[^.!?。！？\n]|[.!?](?=\S))++"
_NAME = rf"(?i:(?:{ANY_NAME}|парол(?:я|ем))(?![\w(-])|{'|'.join(UNSPACED_STARTS)})"
_NEXT_WORD = r" (\w+)"


def mask_mentions(text: str) -> str:
    """Each such sentence with only the word for password left."""
    if not names_a_password(text):
        return text
    return compiled(_SENTENCE).sub(_masked, text)


def _masked(match: re.Match[str]) -> str:
    sentence = match[0]
    if not names_a_password(sentence):
        return sentence
    for name in compiled(_NAME).finditer(sentence):
        if _may_give_one(name):
            indent = sentence[: len(sentence) - len(sentence.lstrip())]
            return f"{indent}{name[0]}: {MASK}"
    return sentence


def _may_give_one(name: re.Match[str]) -> bool:
    """Not if its value is masked or described, or if it is a part of another thing's name: "password reset"."""
    sentence = name.string
    if MASK in sentence[name.end() : name.end() + 200]:
        return False
    stated = compiled(rf"{LEAD}(?P<clause>{CLAUSE})").match(sentence, name.start())
    if stated:
        return not is_plainly_a_description(stated["clause"].split())
    following = compiled(_NEXT_WORD).match(sentence, name.end())
    return not following or kind_of(following[1]) is not Kind.DESCRIBING
