"""Replacing a text with `[erased]` in a record's state.

Every string of every record type is redacted, however deep in `data`, unless it is listed here as one of Ariel's own
words. So a new record type or field is covered without an edit; list its own words, or erasing one would break it.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from slots.store.model import EVERYWHERE, LONGEST_KEY, PATH_ESCAPES, UNNAMED, Type
from slots.store.privacy.phrases import ERASED, Phrase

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


class Redactor:
    """Redacts one layer's states alike: a key that changes does so wherever it is named, and stays unique."""

    def __init__(self, phrase: Phrase, taken_keys: Iterable[str] = (), spared_titles: Iterable[str] = ()) -> None:
        """`spared_titles` were cut from a text without the phrase, and may only seem to end in it."""
        self.phrase = phrase
        self.project = EVERYWHERE
        """That of the states that it is given now."""
        self.facts: list[tuple[str, Mapping[str, Any], Mapping[str, Any]]] = []
        """Each state of a fact whose key or value it changed: its project, and the state before and after."""
        self.within_words = False
        """Set when a text holds the phrase inside a longer word, where it stays."""
        self._taken = set(taken_keys)
        self._spared = {name for title in spared_titles for name in (title, title.translate(PATH_ESCAPES))}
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
            new["title"] = self._title(state["title"])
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
        self.within_words |= self.phrase.is_within_a_word(text)
        return self.phrase.erase_in(text)

    def _title(self, title: str) -> str:
        if title in self._spared:
            return title
        return self.phrase.erase_cut_off(self.text(title))

    def _name(self, name: str, is_path: bool) -> str:
        page_type = _PAGE_TYPE.match(name)
        prefix = page_type[0] if is_path and page_type else ""
        redacted = prefix + self._title(name.removeprefix(prefix))
        if name in self._renamed:
            return self._renamed[name]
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
            if is_users_number and self.phrase.is_in(str(item)):
                redacted[new] = ERASED
            elif name in own:
                redacted[new] = item
            else:
                redacted[new] = self._value(item, own)
        return redacted
