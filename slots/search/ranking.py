"""The arithmetic that tool search and memory search share: BM25's parts, and its fusion with similarity."""

import math
from collections.abc import Mapping

WORDS, HYBRID = "fts", "hybrid"
"""The methods that a result can name."""

K1 = 1.6


def idf(holders: int, total: int) -> float:
    """Inverse document frequency of a term that `holders` of `total` texts hold."""
    return math.log(1 + (max(total, holders) - holders + 0.5) / (holders + 0.5))


def length_norm(relative_length: float, length_weight: float) -> float:
    """BM25's length normalisation, for a text this many times the average length. `length_weight` is its b."""
    return K1 * (1 - length_weight + length_weight * relative_length)


def bm25_tf(count: float, norm: float) -> float:
    """BM25's saturating term frequency: 1 for one occurrence in a text of average length."""
    return count * (1 + K1) / (count + norm)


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
