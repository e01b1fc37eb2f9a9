"""The arithmetic that tool search and memory search share: BM25's parts, and its fusion with similarity."""

import math
from collections.abc import Mapping

WORDS, HYBRID = "fts", "hybrid"
"""The methods that a result can name."""

_SATURATION = 1.6


def rarity(holders: int, total: int) -> float:
    """How much a term says when this many of the texts hold it."""
    return math.log(1 + (max(total, holders) - holders + 0.5) / (holders + 0.5))


def damping(relative_length: float, length_weight: float) -> float:
    """What `strength` needs to know of a text this many times as long as usual."""
    return _SATURATION * (1 - length_weight + length_weight * relative_length)


def strength(count: float, damped_by: float) -> float:
    """How strongly a text holds a term: 1 for once in a text of usual length, and less with each repeat."""
    return count * (1 + _SATURATION) / (count + damped_by)


def fuse(
    by_words: Mapping[int, float], by_meaning: Mapping[int, float], meaning_weight: float, doubt: float = 0
) -> dict[int, float]:
    """Word scores scaled to 0..1, plus weighted similarities. Adding scores keeps margins that ranks would lose.

    A best word score equal to `doubt` is scaled to a half, so that one weak match does not count as a perfect one.
    """
    best = max(by_words.values(), default=0) + doubt or 1
    return {
        item: by_words.get(item, 0) / best + meaning_weight * by_meaning.get(item, 0)
        for item in {*by_words, *by_meaning}
    }
