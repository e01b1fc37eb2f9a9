"""Replacing a text with `[erased]` in a record's state.

Every string of every record type is redacted, however deep in `data`, unless it is listed here as one of Ariel's own
words. So a new record type or field is covered without an edit; list its own words, or erasing one would break it.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from itertools import accumulate, pairwise
from typing import Any

from slots.search.text.terms import UNSPACED, fold
from slots.store.model import EVERYWHERE, LONGEST_KEY, PATH_ESCAPES, UNNAMED, Type
from slots.store.privacy.fingerprints import tokens

ERASED = "[erased]"
_LONG_PHRASE = 8
"""A phrase of this length is erased inside a word too. A shorter one, such as `cat`, only as a whole word."""
_SHORTEST_CUT = 4

_OWN_KINDS = {
    *(Type.FACT, Type.PAGE, Type.SESSION, Type.PROJECT, Type.PROPOSAL, Type.WATCH, Type.DISCLOSURE),
    *(Type.SNAPSHOT, Type.BRANCH),
}
_OWN_KEYS = {Type.SESSION, Type.NODE}
_OWN_VALUES: dict[str, set[str]] = {
    Type.STASHED: {"type"},
    Type.PROPOSAL: {"kind", "batch", "wiki_type"},
    Type.WATCH: {"trigger", "action_kind"},
    Type.QUERY: {"source", "layer", "since", "until", "created_since", "created_until"},
}
FIELD_NAMES = frozenset(
    """action_kind artifacts batch content_like created_at created_since created_until decision decisions details
    episodes facts fields importance importance_max importance_min key key_like keywords kind layer learned lessons
    limit merged message_count min_importance note outcome path period_hours predicate projection reason role sender
    session_id since source state_deltas stats status steps tag tags times_succeeded times_used title top_tags top_terms
    trigger type unnamed until updated_at wiki_type""".split()  # noqa: SIM905
)
"""The names that Ariel gives to fields of `data`."""
_TITLED_BY_A_KEY = {Type.BRANCH_FACT, Type.STASHED, Type.PROPOSAL, Type.DECISION, Type.MAPPING}
_TOOL_NAME = re.compile("[a-z_]+")
_PAGE_TYPE = re.compile("[a-z_]+/")
_WORD = re.compile(rf"[^\W_{UNSPACED}]")


class Phrase:
    """A text to find, whatever its case, accents and spacing."""

    def __init__(self, text: str) -> None:
        self._folded = " ".join(fold(text).split())
        spellings = dict.fromkeys(_pattern(spelling) for spelling in (text, text.translate(PATH_ESCAPES)))
        anywhere = "|".join(spellings) if self._folded else "(?!)"
        whole = f"(?:{anywhere})"
        if len(self._folded) < _LONG_PHRASE:
            whole = f"(?<!{_continuing(self._folded[:1])}){whole}(?!{_continuing(self._folded[-1:])})"
        self._anywhere = re.compile(anywhere)
        self._pattern = re.compile(rf"{re.escape(ERASED)}|({whole})")
        words = [token for token in tokens(text) if token.isalnum()] or [""]
        self._longest_word = max(words, key=len)
        self._opening = words[0][:_SHORTEST_CUT]

    def may_be_in(self, raw: str) -> bool:
        """A quick test that also holds for JSON text. False means that it is certainly absent."""
        folded = fold(raw)
        return self._longest_word in folded or ("…" in raw and self._opening in folded)

    def is_within_a_word(self, text: str) -> bool:
        return self._anywhere.search(_spelled_out(text).replace(ERASED, " ")) is not None

    def erase_in(self, text: str) -> str:
        """Line breaks stay, because history counts lines."""
        if not self.may_be_in(text):
            return text
        if text.isascii():
            spans = [match.span() for match in self._pattern.finditer(text.lower()) if match[1]]
        else:
            spans = self._spans(text)
        pieces = []
        at = 0
        for start, end in spans:
            pieces += [text[at:start], ERASED, "\n" * text.count("\n", start, end)]
            at = end
        return "".join([*pieces, text[at:]])

    def erase_in_name(self, name: str) -> str:
        """A title made of a text's opening may end in the first part of the phrase, and an ellipsis."""
        head, cut, tail = self.erase_in(name).rpartition("…")
        for start in range(max(len(head) - len(self._folded), 0), len(head) - _SHORTEST_CUT + 1):
            if not head[start - 1 : start].isalnum() and self._folded.startswith(fold(head[start:])):
                return f"{head[:start]}{ERASED}{cut}{tail}"
        return head + cut + tail

    def _spans(self, text: str) -> list[tuple[int, int]]:
        """Folding changes lengths, so each character is folded alone and the places are mapped back."""
        spelled = {character: _spelled_out(character) for character in set(text)}
        pieces = [spelled[character] for character in text]
        # The last character at an offset wins, so that a span takes in the accents that follow it.
        places = {offset: place for place, offset in enumerate(accumulate(map(len, pieces), initial=0))}
        found = (match.span() for match in self._pattern.finditer("".join(pieces)) if match[1])
        return [(places[start], places[end]) for start, end in found if start in places and end in places]


class Redactor:
    """Redacts one layer's states alike: a key that changes does so wherever it is named, and stays unique."""

    def __init__(self, phrase: Phrase, taken_keys: Iterable[str] = ()) -> None:
        self.phrase = phrase
        self.project = EVERYWHERE
        """That of the states that it is given now."""
        self.facts: list[tuple[str, Mapping[str, Any], Mapping[str, Any]]] = []
        """Each state of a fact whose key or value it changed: its project, and the state before and after."""
        self.within_words = 0
        """How many texts hold the phrase inside a longer word, where it stays."""
        self._taken = set(taken_keys)
        self._renamed: dict[str, str] = {}

    def state(self, state: Mapping[str, Any]) -> dict[str, Any]:
        type, data = state["type"], state["data"]
        is_path = type == Type.PAGE or (type == Type.PROPOSAL and data.get("kind") == "wiki_write")
        new = {**state, "body": self.text(state["body"]), "tags": [self.text(tag) for tag in state["tags"]]}
        new["data"] = self._data(type, data, is_path)
        if not data.get(UNNAMED):
            new["key"] = self.key(type, state["key"])
        if type in _TITLED_BY_A_KEY:
            new["title"] = self._name(state["title"], is_path)
        else:
            new["title"] = self.phrase.erase_in_name(state["title"])
        if type not in _OWN_KINDS:
            new["kind"] = self.text(state["kind"])
        if type == Type.NODE or not _TOOL_NAME.fullmatch(state["source"]):
            new["source"] = self.text(state["source"])
        if type == Type.FACT and (new["key"], new["body"]) != (state["key"], state["body"]):
            self.facts.append((self.project, state, new))
        if type == Type.BRANCH_FACT and "key" in data:
            old_key, new_key = data["key"], new["data"]["key"]
            if (new_key, new["body"]) != (old_key, state["body"]):
                self.facts.append((self.project, {**state, "key": old_key}, {**new, "key": new_key}))
        return new

    def key(self, type: str, key: str | None) -> str | None:
        if key is None or type in _OWN_KEYS:
            return key
        return self._name(key, type == Type.PAGE)

    def text(self, text: str) -> str:
        new = self.phrase.erase_in(text)
        if self.phrase.may_be_in(new) and self.phrase.is_within_a_word(new):
            self.within_words += 1
        return new

    def _name(self, name: str, is_path: bool) -> str:
        if name in self._renamed:
            return self._renamed[name]
        page_type = _PAGE_TYPE.match(name)
        prefix = page_type[0] if is_path and page_type else ""
        redacted = prefix + self.phrase.erase_in_name(name.removeprefix(prefix))
        if redacted == name:
            return name
        stem = redacted[: LONGEST_KEY - 10]
        new = stem
        number = 1
        while new in self._taken:
            number += 1
            new = f"{stem} ({number})"
        self._renamed[name] = new
        self._taken.add(new)
        return new

    def _data(self, type: str, data: Mapping[str, Any], is_path: bool) -> dict[str, Any]:
        special: dict[str, Any] = {}
        if type in (Type.SNAPSHOT, Type.BRANCH) and "facts" in data:
            special["facts"] = [self.state(fact) for fact in data["facts"]]
        if type == Type.BRANCH_FACT and data.get("merged"):
            special["merged"] = self.state(data["merged"])
        if type in _TITLED_BY_A_KEY and isinstance(data.get("key"), str):
            special["key"] = self._name(data["key"], is_path)
        rest = self._value({name: data[name] for name in data if name not in special}, _OWN_VALUES.get(type, set()))
        return {**rest, **special}

    def _value(self, value: Any, own: set[str]) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self._value(item, own) for item in value]
        if not isinstance(value, dict):
            return value
        redacted: dict[str, Any] = {}
        for name, item in value.items():
            new = name if name in FIELD_NAMES else self._name(name, False)
            is_users_number = name not in FIELD_NAMES and type(item) in (int, float)
            if is_users_number and self.phrase.erase_in(str(item)) != str(item):
                redacted[new] = ERASED
            elif name in own:
                redacted[new] = item
            else:
                redacted[new] = self._value(item, own)
        return redacted


def _spelled_out(text: str) -> str:
    """Folded, in a form that is the same for a text as for its characters one by one."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFD", fold(text))


def _continuing(end: str) -> str:
    """What would make a phrase part of a longer word or number, beside this first or last character of it."""
    if end.isdigit():
        return r"\d"
    if _WORD.match(end):
        return rf"[^\W\d_{UNSPACED}]"
    return "(?!)"


def _pattern(text: str) -> str:
    parts = tokens(text)
    pieces = [re.escape(_spelled_out(part)) for part in parts[:1]]
    for previous, part in pairwise(parts):
        between_words = _WORD.match(previous) and _WORD.match(part)
        pieces.append(r"\s+" if between_words else r"\s*")
        pieces.append(re.escape(_spelled_out(part)))
    return "".join(pieces)
