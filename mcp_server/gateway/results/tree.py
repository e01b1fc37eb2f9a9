"""The outline of an indented tree, such as a page's snapshot, YAML or source code."""

import heapq
import re
from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import pairwise

from mcp_server.gateway.results import budget

_LINE = re.compile(r"^([ \t│├└─\xa0]*+)\S.*", re.MULTILINE)
_HEADING = re.compile(r"""- '?heading\b(?:.*\[level=(\d)\])?|\S+ heading "(?:.*level="(\d)")?""")
"""As Playwright and Chrome DevTools write one."""
_MARKUP = re.compile(r"^- /url:.*|^- [a-z]+(?=[ :]|$)|\[[^\]]*\]|[\W_]")
"""What a line has beside words of the page's own: a role, attributes, a link's address, punctuation."""
_NAMELESS_GROUP = re.compile(r"- generic( \[[^\]]*\])*:?\s*$|[\W_]*$")
_LEAST_DEPTHS = 3
_SAMPLES, _SAMPLE_LENGTH = 8, 4000
_FEWEST_ROWS, _TOKENS_OF_A_SHORT_ROW = 3, 12
_LONGEST_ROW = 90
_BRANCH_SHARE = 30
"""A branch is named if it holds this fraction of the text."""
_LINES_TRIED, _LINES_TO_A_NAME = 60, 4
_FEW_LETTERS = 10
_TITLE = "[An outline of the whole follows. Each line has the offset to read from.]"


def outline(text: str, tokens: int) -> str | None:
    """Its start, its headings, its large branches, lines from each gap between those, and its end. It blocks.

    None if the text is no tree, or there is no room for an outline.
    """
    if not _is_tree(text):
        return None
    tree = _Tree(text)
    start = _whole_lines(budget.start_of(text, tokens // 10))
    end = budget.end_of(text, tokens // 10)
    rows = tokens // _TOKENS_OF_A_SHORT_ROW
    while rows >= _FEWEST_ROWS:
        middle = "\n".join(tree.rows(rows, len(start), len(text) - len(end)))
        written = f"{start}{_TITLE}\n{middle}\n[The end, from offset {len(text) - len(end)}:]\n{end}"
        if budget.fits(written, tokens):
            return written
        rows = rows * 9 // 10
    return None


def _is_tree(text: str) -> bool:
    """Most lines are indented, to several depths. A log with some tracebacks in it is no tree."""
    step = max(len(text) // _SAMPLES, _SAMPLE_LENGTH)
    depths = []
    for start in range(0, len(text), step):
        depths += [len(line[1]) for line in _LINE.finditer(text, start, start + _SAMPLE_LENGTH)]
    return len(set(depths)) >= _LEAST_DEPTHS and 3 * depths.count(0) < len(depths)


def _whole_lines(text: str) -> str:
    return text[: text.rfind("\n") + 1]


@dataclass
class _Tree:
    """The lines of a text that are not empty, by number."""

    text: str
    starts: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    headings: dict[int, int] = field(default_factory=dict)
    """The level of each."""
    branches: dict[int, int] = field(default_factory=dict)
    """The offset at which each large one ends."""

    def __post_init__(self) -> None:
        open_lines: list[int] = []
        for number, line in enumerate(_LINE.finditer(self.text)):
            depth = line.end(1) - line.start()
            while open_lines and self.depths[open_lines[-1]] >= depth:
                self._close(open_lines.pop(), line.start())
            open_lines.append(number)
            self.starts.append(line.start())
            self.depths.append(depth)
            heading = _HEADING.match(self.text, line.end(1), line.end())
            if heading:
                self.headings[number] = int(heading[1] or heading[2] or 1)
        for number in open_lines:
            self._close(number, len(self.text))

    def rows(self, most: int, start: int, end: int) -> list[str]:
        """So many of the lines between two offsets."""
        lines = range(bisect_left(self.starts, start), bisect_left(self.starts, end))
        largest = sorted((line for line in self.branches if line in lines), key=self._size, reverse=True)
        chosen = set(largest[: most // 4])
        chosen.update(self._top_headings(lines, most * 4 // 5 - len(chosen)))
        self._fill_gaps(chosen, most, lines)
        rows = []
        inside: list[int] = []
        for line in sorted(chosen):
            inside = [branch for branch in inside if self.branches[branch] > self.starts[line]]
            row = f"[offset {self.starts[line]}] {'  ' * len(inside)}{self._label(line)}"
            if line in self.headings and not self._letters(line):
                row += self._name_below(line)
            if line in self.branches:
                row += f" ({self._size(line):,} characters)"
                inside.append(line)
            rows.append(row)
        return rows

    def _close(self, line: int, end: int) -> None:
        is_large = (end - self.starts[line]) * _BRANCH_SHARE >= len(self.text)
        if is_large and not _NAMELESS_GROUP.match(self._label(line)):
            self.branches[line] = end

    def _size(self, branch: int) -> int:
        return self.branches[branch] - self.starts[branch]

    def _label(self, line: int) -> str:
        found = _LINE.match(self.text, self.starts[line])
        assert found
        label = self.text[found.end(1) : min(found.end(), found.end(1) + _LONGEST_ROW)].rstrip()
        if found.end() - found.end(1) > _LONGEST_ROW:
            label += "..."
        return label

    def _letters(self, line: int) -> int:
        return len(_MARKUP.sub("", self._label(line)))

    def _name_below(self, heading: int) -> str:
        """A heading that holds a link has its words on a later line."""
        below = range(heading + 1, min(heading + 1 + _LINES_TO_A_NAME, len(self.starts)))
        for line in below:
            if self.depths[line] <= self.depths[heading]:
                break
            if self._letters(line):
                return f" ... {self._label(line)}"
        return ""

    def _top_headings(self, lines: range, most: int) -> list[int]:
        """Level by level. Of the first level that does not fit, some at even steps."""
        chosen: list[int] = []
        for level in sorted(set(self.headings.values())):
            found = [line for line, its_level in self.headings.items() if its_level == level and line in lines]
            room = min(most - len(chosen), len(found))
            chosen += [found[step * len(found) // room] for step in range(room)]
        return chosen

    def _fill_gaps(self, chosen: set[int], most: int, lines: range) -> None:
        """Each time, a line from the middle of the longest part of which nothing is shown."""
        edges = [lines.start - 1, *sorted(chosen), lines.stop]
        gaps = [self._gap(before, after) for before, after in pairwise(edges)]
        heapq.heapify(gaps)
        while gaps and len(chosen) < most:
            _, before, after = heapq.heappop(gaps)
            if after - before < 2:
                continue
            middle = (before + after) // 2
            reach = min((after - before) // 4, _LINES_TRIED)
            line = min(range(middle - reach, middle + reach + 1), key=lambda line: self._rank(line, middle))
            chosen.add(line)
            heapq.heappush(gaps, self._gap(before, line))
            heapq.heappush(gaps, self._gap(line, after))

    def _gap(self, before: int, after: int) -> tuple[int, int, int]:
        """It sorts the longest first."""
        last = len(self.starts) - 1
        return self.starts[max(before, 0)] - self.starts[min(after, last)], before, after

    def _rank(self, line: int, middle: int) -> tuple[bool, bool, int, int]:
        """A heading is best, and then a line with words that is near the root."""
        says_little = self._letters(line) < _FEW_LETTERS
        return line not in self.headings, says_little, self.depths[line], abs(line - middle)
