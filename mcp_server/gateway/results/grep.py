"""Finding a text in a held result, however its JSON spells it, and showing the lines that hold it."""

import re
from dataclasses import dataclass

from mcp_server.gateway.results import budget, spelling
from mcp_server.gateway.results.spelling import Respelled

_LONGEST_LINE = 1000
_WINDOW = 150
"""Characters that are shown on each side of a match in a longer line, and of a longer line of context."""
_SLICE = 1 << 20
_PLAIN_WORDS = re.compile(r"[A-Za-z0-9 _.-]*")
"""No JSON writer escapes these characters in one place and not in another."""
_PUNCTUATION = re.compile(r"[\[\]{}:,]")


@dataclass(frozen=True)
class Matches:
    """One page of the lines that hold a text."""

    text: str
    matches: int
    lines: int
    """How many lines hold a match."""
    next: int | None
    """The offset of the first match that is not shown."""
    context: int
    """The lines of context that there was room for."""


def grep(text: str, wanted: str, context: int, offset: int, tokens: int, *, has_json: bool) -> Matches:
    """Lines as `NUMBER:match` and `NUMBER-context`, from `offset` on. The counts are of the whole text. It blocks."""
    search = _best_search(text, wanted, has_json)
    context = min(context, tokens)
    page = search.page(context, offset, tokens)
    while page is None:
        context //= 2
        page = search.page(context, offset, tokens)
    return Matches(page[0], search.matches, search.count_lines(), page[1], context)


def _best_search(text: str, wanted: str, has_json: bool) -> "_Search":
    """The one that finds most, and of equals the most literal.

    A preview writes JSON without spaces and with few escapes, so a model may ask in another spelling than the server's.
    Other text may have JSON in it, so its escapes are read if nothing is found without that.
    """
    best = _Search(text, Respelled(text), wanted)
    if best.matches and (not has_json or _PLAIN_WORDS.fullmatch(wanted)):
        return best
    spellings = list(dict.fromkeys([wanted, spelling.unescaped(wanted).text]))
    if "\\" in text or len(spellings) > 1:
        best = _better(best, spelling.unescaped(text), spellings)
    may_be_spaced = '":' in wanted or (not best.matches and _PUNCTUATION.search(wanted))
    if has_json and may_be_spaced:
        best = _better(best, spelling.tightened(text), [spelling.tightened(wanted.strip()).text])
    return best


def _better(best: "_Search", searched: Respelled, spellings: list[str]) -> "_Search":
    searches = [_Search(best.text, searched, wanted) for wanted in spellings]
    return max([best, *searches], key=lambda search: search.matches)


def _fold(text: str) -> str:
    """Lower case of the same length, so that offsets hold. In slices, so that other threads get to run."""
    slices = (text[start : start + _SLICE] for start in range(0, len(text), _SLICE))
    return "".join([part.replace("İ", "i").lower().replace("ς", "σ") for part in slices])


class _Search:
    """It looks in one spelling of a text. Lines and offsets are those of the text itself."""

    def __init__(self, text: str, searched: Respelled, wanted: str) -> None:
        self.text, self._searched = text, searched
        self._folded, self._wanted = _fold(searched.text), _fold(wanted)
        self.matches = self._folded.count(self._wanted)

    def count_lines(self) -> int:
        lines = 0
        at = self._find(0)
        while at is not None:
            lines += 1
            at = self._find(self._line_end(at) + 1)
        return lines

    def page(self, context: int, offset: int, tokens: int) -> tuple[str, int | None] | None:
        """The matches that fit and the offset of the next; None if the first does not fit with this much context."""
        groups: list[str] = []
        shown_to, number, numbered_at = 0, 1, 0
        at = self._find(offset)
        while at is not None:
            number += self.text.count("\n", numbered_at, at)
            numbered_at = at
            group, end, following = self._group(at, number, context, shown_to)
            cost = budget.tokens_up_to(group, tokens)
            tokens -= cost
            if tokens < 0 and groups:
                break
            if tokens < 0 and context:
                return None
            if tokens < 0:
                return budget.start_of(group, tokens + cost - 3) + "...", self._find(self._match_end(at))
            groups.append(group)
            shown_to, at = end, following
        return "".join(groups).removesuffix("\n"), at

    def _group(self, at: int, number: int, context: int, shown_to: int) -> tuple[str, int, int | None]:
        """One match with the context that is not shown yet, the offset where that ends, and the next match."""
        start, end = self._line_start(at), self._line_end(at)
        row, following = self._match_row(at, start, end)
        before, after = list[str](), list[str]()
        while len(before) < context and start > shown_to:
            line_end = start - 1
            start = self._line_start(line_end)
            before.append(self._context_row(number - len(before) - 1, start, line_end))
        stop = len(self.text) if following is None else self._line_start(following)
        match_end = self._match_end(at)
        while (len(after) < context or end + 1 < match_end) and end + 1 < stop:
            line_start = end + 1
            end = self._line_end(line_start)
            after.append(self._context_row(number + len(after) + 1, line_start, end))
        heading = [f"[offset {start}]"] if context and start > shown_to else []
        return "\n".join([*heading, *reversed(before), f"{number}:{row}", *after, ""]), end + 1, following

    def _match_row(self, at: int, start: int, end: int) -> tuple[str, int | None]:
        """The line from `start` to `end`, or a long one's part around the match, and the next match after that."""
        if end - start <= _LONGEST_LINE:
            return self._shown(start, end), self._find(end + 1)
        searched = self._searched
        found = searched.own_offset(at)
        window_end = found + min(len(self._wanted), _LONGEST_LINE) + _WINDOW
        left = max(start, searched.original_offset(max(found - _WINDOW, 0)))
        right = min(end, searched.original_offset(window_end))
        row = self._shown(left, right)
        if left > start:
            row = "..." + row
        if right < end:
            row += "..."
        first_cut = max(found, searched.own_offset(right) - len(self._wanted)) + 1
        return f"[offset {left}] {row}", self._find(searched.original_offset(first_cut))

    def _context_row(self, number: int, start: int, end: int) -> str:
        if end - start <= _LONGEST_LINE:
            return f"{number}-{self._shown(start, end)}"
        return f"{number}-[offset {start}] {self._shown(start, start + _WINDOW)}..."

    def _shown(self, start: int, end: int) -> str:
        part = self.text[start:end]
        if self._searched.text is self.text:
            return part
        return spelling.readable(part)

    def _find(self, start: int) -> int | None:
        at = self._folded.find(self._wanted, self._searched.own_offset(start))
        if at < 0:
            return None
        return self._searched.original_offset(at)

    def _match_end(self, at: int) -> int:
        """The offset after the start of the match's last character."""
        return self._searched.original_offset(self._searched.own_offset(at) + len(self._wanted) - 1) + 1

    def _line_start(self, at: int) -> int:
        return self.text.rfind("\n", 0, at) + 1

    def _line_end(self, at: int) -> int:
        end = self.text.find("\n", at)
        return end if end >= 0 else len(self.text)
