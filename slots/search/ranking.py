"""BM25 over terms."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75


def rarity(holders: int, total: int) -> float:
    return math.log(1 + (max(total, holders) - holders + 0.5) / (holders + 0.5))


def bm25(documents: Sequence[Sequence[str]], rarities: Mapping[str, float]) -> list[float]:
    """Each document's score for a query whose terms have these rarities."""
    mean_length = sum(map(len, documents)) / max(len(documents), 1) or 1
    scores = []
    for document in documents:
        counts = Counter(document)
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * len(document) / mean_length)
        scores.append(sum(weight * counts[term] / (counts[term] + damping) for term, weight in rarities.items()))
    return scores
