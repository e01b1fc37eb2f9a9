"""Masking the parts of one call, so that what is a secret in one place stays in no other."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote, quote_plus

from mcp_server.audit_log.secret_fields import Secrecy, is_secret, may_name_a_secret, with_secrecy
from mcp_server.audit_log.secret_spans import Span, parts_of, readings, secret_spans, through_escapes
from mcp_server.masking.known import RESULT, SERVER_ERROR
from mcp_server.messages import Json
from slots.common.credentials import MASK
from slots.common.credentials.ordinary_words import is_ordinary

if TYPE_CHECKING:
    from mcp_server.masking.masks import Masks

CUT_MARK = " [cut]"
_LONGEST_CACHED = 64
_SHORTEST_ECHO = 6
_ENOUGH = 1000
"""A secret is known by so many of its first characters, since the rest may have been cut."""


class Start(NamedTuple):
    """The start of a text that is too long, of which `kept` characters go on record."""

    text: str
    kept: int


class Masker:
    """Masks one call. A secret that it finds by shape or name joins those that it knows."""

    def __init__(self, secrets: tuple[str, ...], stored: "Masks | None" = None) -> None:
        self._stored = stored
        self._known = set(secrets)
        self._words: set[str] = set()
        """Secrets of letters or of digits alone. They count only as whole words, and in no field's name."""
        self._found: set[str] = set()
        self._spans: dict[str, list[Span]] = {}

    def mask(self, parts: Json) -> tuple[Json, list[str]]:
        """Also gives the names of the parts that had a secret."""
        masked = self._mask_parts(parts)
        if not self._found:
            return masked
        for secret in self._found:
            self._learn(secret)
        return self._mask_parts(parts)

    def _learn(self, written: str) -> None:
        for reading in readings(written):
            for secret in {reading, *parts_of(reading)}:
                if len(secret.strip()) < _SHORTEST_ECHO or secret == MASK or is_ordinary(secret):
                    continue
                if secret.isascii() and (secret.isalpha() or secret.isdigit()):
                    self._words.add(secret)
                else:
                    raw = secret.encode(errors="replace")
                    self._known |= {secret, quote(raw, safe=""), quote_plus(raw)}

    def _mask_parts(self, parts: Json) -> tuple[Json, list[str]]:
        masked, names = {}, []
        for name, value in parts.items():
            self._is_masked = False
            masked[name] = self._mask(value)
            if self._is_masked or (self._stored and self._stored.mark_in(value)):
                names.append(name)
        return masked, names

    def _mask(self, value: Any, secrecy: Secrecy = Secrecy.NONE) -> Any:
        if isinstance(value, str) and not secrecy:
            return self._mask_text(value, len(value))
        if isinstance(value, dict):
            return self._mask_object(value, secrecy)
        if isinstance(value, list):
            return [self._mask(*member) for member in with_secrecy([(None, item) for item in value], secrecy)]
        whole = value.text if isinstance(value, Start) else value
        if secrecy and is_secret(whole, secrecy):
            return self._mask_whole(str(whole))
        if isinstance(value, str):
            return self._mask_text(value, len(value))
        if isinstance(value, Start):
            return self._mask_text(value.text, value.kept) + CUT_MARK
        if (self._known or self._words) and (str(value) in self._known or str(value) in self._words):
            return self._mask_whole(str(value))
        if type(value) is int and self._stored_in(str(value), SERVER_ERROR):
            return self._mask_whole(str(value))
        return value

    def _mask_object(self, given: Json, outer: Secrecy) -> Json:
        names = "\n".join(given)
        if not outer and len(names) <= _LONGEST_CACHED and _are_ordinary(names) and not self._may_echo(names):
            return {name: self._mask(item) for name, item in given.items()}  # most objects, and much quicker
        members = zip(given, with_secrecy(list(given.items()), outer), strict=True)
        return {self._mask_name(name, outer): self._mask(*member) for name, member in members}

    def _mask_name(self, name: str, outer: Secrecy) -> str:
        if outer and is_secret(name, Secrecy.IF_RANDOM):
            return self._mask_whole(name)
        if name in self._words:
            return name
        return self._mask_text(name, len(name), RESULT)

    def _mask_whole(self, secret: str) -> str:
        self._found.add(secret)
        self._is_masked = True
        return MASK

    def _mask_text(self, text: str, kept: int, kind: int = SERVER_ERROR) -> str:
        spans = self._spans_in(text) + self._stored_in(text, kind)
        if self._may_echo(text):
            spans = spans + through_escapes(text, self._echoes)
        if not spans:
            return text[:kept]
        pieces: list[str] = []
        done = 0
        for start, end in sorted(spans):
            if start >= kept:
                break
            if start > done or not pieces:
                pieces += [text[done:start], MASK]
            done = max(done, end)
            self._is_masked = True
        return "".join(pieces) + text[done:kept]

    def _spans_in(self, text: str) -> list[Span]:
        if text not in self._spans:
            spans = _short_spans(text) if len(text) <= _LONGEST_CACHED else secret_spans(text)
            self._spans[text] = spans
            for start, end in spans:
                self._found.add(text[start:end])
        return self._spans[text]

    def _stored_in(self, text: str, kind: int) -> list[Span]:
        if self._stored is None:
            return []
        return [(start, end) for start, end, _ in self._stored.places(text, kind)]

    def _may_echo(self, text: str) -> bool:
        for secret in self._known:
            if secret[:_ENOUGH] in text or "\\" in text:
                return True
        return bool(self._words or self._stored_in(text, RESULT))

    def _echoes(self, text: str) -> Iterator[Span]:
        for secret in self._known:
            yield from _places(secret, text)
        for word in self._words:
            for start, end in _places(word, text):
                if not (_is_of_a_word(text[start - 1 : start]) or _is_of_a_word(text[end : end + 1])):
                    yield start, end


_short_spans = lru_cache(1024)(secret_spans)


@lru_cache(1024)
def _are_ordinary(names: str) -> bool:
    """Whether the names, one on each line, neither are secrets nor tell of one."""
    return not (_short_spans(names) or any(map(may_name_a_secret, names.split("\n"))))


def _is_of_a_word(character: str) -> bool:
    return character.isascii() and character.isalnum()


def _places(secret: str, text: str) -> Iterator[Span]:
    start = text.find(secret[:_ENOUGH])
    while start >= 0:
        yield start, start + len(secret)
        start = text.find(secret[:_ENOUGH], start + len(secret))
