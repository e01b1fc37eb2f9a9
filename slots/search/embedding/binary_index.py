"""A bit for each dimension of each vector: small enough to hold in memory, and to scan whole at every search."""

from collections.abc import Collection, Sequence

import numpy as np

from slots.search.embedding.embedder import Vector


def signs_of(vector: Vector) -> bytes:
    bits = bytes(np.packbits(vector > 0))
    return bits + bytes(-len(bits) % 8)


class BinaryIndex:
    """A Hamming-distance prefilter, whose candidates are rescored. It is immutable, so threads can share it."""

    def __init__(self, dimensions: int) -> None:
        self._ids = np.empty(0, np.int64)
        self._groups = np.empty(0, np.uint8)
        self._columns = np.empty((-(-dimensions // 64), 0), np.uint64)

    def __len__(self) -> int:
        return len(self._ids)

    def adding(self, entries: Sequence[tuple[int, int, bytes]]) -> "BinaryIndex":
        """With these (id, group, signs) in place of any earlier ones for the same ids."""
        width = len(self._columns)
        sound = [entry for entry in entries if len(entry[2]) == 8 * width]
        ids = np.array([entry[0] for entry in sound], np.int64)
        kept = ~np.isin(self._ids, ids)
        columns = np.frombuffer(b"".join(entry[2] for entry in sound), np.uint64).reshape(-1, width).T
        more = BinaryIndex(64 * width)
        more._ids = np.concatenate([self._ids[kept], ids])
        more._groups = np.concatenate([self._groups[kept], np.array([entry[1] for entry in sound], np.uint8)])
        more._columns = np.ascontiguousarray(np.concatenate([self._columns.compress(kept, axis=1), columns], axis=1))
        return more

    def nearest(self, vector: Vector, groups: Collection[int], wanted: int) -> list[int]:
        """The ids in these groups whose signs differ least from the vector's, nearest first."""
        far = 64 * len(self._columns) + 1
        penalties = np.full(256, far, np.uint16)
        penalties[list(groups)] = 0
        distances = penalties.take(self._groups)
        for column, word in zip(self._columns, np.frombuffer(signs_of(vector), np.uint64), strict=True):
            distances += np.bitwise_count(column ^ word)
        order = np.argpartition(distances, wanted)[:wanted] if wanted < len(self) else np.arange(len(self))
        order = order[np.argsort(distances[order], kind="stable")]
        return list(self._ids[order[distances[order] < far]].tolist())
