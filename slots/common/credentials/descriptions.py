"""Whether the plain words after "the password is" plainly describe it, or plainly are it. Many do neither."""

from itertools import dropwhile, takewhile

from slots.common.credentials.ordinary_words import Kind, is_adverb, is_handling, is_ordinary, is_pointer, kind_of
from slots.common.credentials.patterns import MASK, USUAL_VALUE, compiled

_SHORTEST_WORD = 4
_COMMON_PASSWORDS = ("password", "secret", "default")
_GRAMMAR = (Kind.LINK, Kind.DETERMINER)


def is_plainly_a_description(words: list[str]) -> bool:
    """It says where to look, or what is done to the password, or else has listed words alone."""
    if is_pointer(words):
        return True
    if " ".join(words).lower() in _COMMON_PASSWORDS:
        return False
    if words[0] == "Password" or (words[-1] == "password" and kind_of(words[0]) is not Kind.DETERMINER):
        return True  # a parameter's description: "Redis password", "Password of the broker"
    if compiled(USUAL_VALUE).fullmatch(" ".join(words)):
        return True
    meant = list(dropwhile(_only_leads_on, words))
    head = list(takewhile(lambda word: kind_of(word) not in _GRAMMAR, meant))
    if not head:
        return len(words) == 1
    if is_handling(head[0]) and all(map(_is_listed, head)):
        return True
    return all(map(_is_listed, meant)) and any(map(_describes, meant))


def is_plainly_a_password(words: list[str]) -> bool:
    """No word of it joins a sentence or is said of passwords. A quality may be there: "correct horse battery"."""
    if len(words) == 1:
        return is_a_password_alone(words[0])
    return all(kind_of(word) in (Kind.UNLISTED, Kind.NEUTRAL) or _is_a_quality(word) for word in words)


def is_a_password_alone(word: str) -> bool:
    if len(word) < _SHORTEST_WORD or not word.isalpha():
        return False
    return not is_ordinary(word) and kind_of(word) is not Kind.LINK


def _only_leads_on(word: str) -> bool:
    return not _describes(word) and (kind_of(word) in (*_GRAMMAR, Kind.NEUTRAL) or is_adverb(word))


def _is_listed(word: str) -> bool:
    return kind_of(word) is not Kind.UNLISTED or is_adverb(word) or word == MASK


def _describes(word: str) -> bool:
    return kind_of(word) is Kind.DESCRIBING or is_handling(word)


def _is_a_quality(word: str) -> bool:
    return kind_of(word) is Kind.DESCRIBING and is_ordinary(word) and not is_handling(word)
