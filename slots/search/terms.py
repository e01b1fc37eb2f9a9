"""Turning text in any script into search terms."""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

# Scripts written without spaces, or with endings glued on, are indexed as overlapping pairs of characters.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_INDIC = "\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_INDIC}])+)")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
_UNDECOMPOSED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
STOP_WORDS = frozenset(
    """a about all also am an and any are as at be been but by can could d did do does for from had has have he her
    him his how i if in into is it its just ll m me my of on or our re s she should so some t than that the their
    them then there these they this those to us ve was we were what when where which who whom why will with would
    you your""".split()  # noqa: SIM905
)
_stemmers = threading.local()


def fold(text: str) -> str:
    """The text without case and accents."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_UNDECOMPOSED)


def words(text: str) -> list[str]:
    found: list[str] = []
    for unspaced, word in _WORD.findall(fold(text)):
        found += [word] if word else [*unspaced, *(unspaced[i : i + 2] for i in range(len(unspaced) - 1))]
    return found


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    if not hasattr(_stemmers, "english"):  # a stemmer must stay in one thread
        _stemmers.english = Stemmer.Stemmer("english", 0)
    return str(_stemmers.english.stemWord(word))


def terms(text: str) -> list[str]:
    """What a text is indexed under."""
    return [stem(word) for word in words(text)]


def query_terms(text: str) -> list[str]:
    """What a query looks for. Stop words count only when there is nothing else."""
    found = words(text)
    return list(dict.fromkeys(stem(word) for word in [word for word in found if word not in STOP_WORDS] or found))


def mentions(text: str, phrase: str) -> bool:
    """Whether the text holds the phrase, starting at a word's start, case and accents aside."""
    folded = fold(phrase).strip()
    boundary = r"(?<![^\W_])" if re.match(rf"[^\W{_UNSPACED}]", folded) else ""
    return bool(folded) and re.search(boundary + re.escape(folded), fold(text)) is not None
