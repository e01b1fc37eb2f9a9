"""Tools' vectors: embedded in the background, and kept in one file for each model. Needs the extra `semantic`."""

import logging
import os
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import islice
from pathlib import Path

import numpy as np

from slots.common.atomic_write import make_private_folder
from slots.search.background import Background
from slots.search.embedding.embedder import Embedder, Meaning, Vector, pack, unit, unpack
from slots.search.text.terms import split_names
from tiers import Card

logger = logging.getLogger(__name__)

_VERSION = 1
"""Part of the file's name, so that releases never read or replace each other's files."""
_KEY_BYTES = 12
_MOST_KEPT = 50_000
_LONGEST_DESCRIPTION = 600
_EMBEDDED_IN_A_CALL = 4
_SECONDS_BETWEEN_SAVES = 2


class ToolVectors:
    """All that one model has embedded, by the text's digest, so that a changed catalog reuses the rest."""

    def __init__(self, embedder: Embedder, data_dir: Path) -> None:
        self.embedder = embedder
        self._path = data_dir / "cache" / f"tool-vectors-v{_VERSION}-{embedder.fingerprint}.bin"
        self._packed = self._read()
        self._waiting: dict[bytes, Card] = {}
        self._lock = threading.Lock()
        self._saved = time.monotonic()
        self._background = Background(self._embed_next)

    def missing(self, cards: Sequence[Card]) -> dict[bytes, Card]:
        keyed = {_key(card): card for card in cards}
        return {key: card for key, card in keyed.items() if key not in self._packed}

    def embed_all(self, cards: Sequence[Card], progress: Callable[[int, int], None]) -> int:
        """Embed what is missing now, and say how many that was."""
        with self._lock:
            self._waiting |= self.missing(cards)
        total = len(self._waiting)
        while self._embed_next():
            progress(total - len(self._waiting), total)
        return total

    def matrix(self, cards: Sequence[Card]) -> Vector | None:
        """A row for each card, or None while the background still has to embed more than a few."""
        missing = self.missing(cards)
        if missing:
            with self._lock:
                self._waiting |= missing
            self._background.wake()
        if len(missing) > _EMBEDDED_IN_A_CALL:
            return None
        rows = [self._packed.get(_key(card)) or self._embed(card) for card in cards]
        return unpack(rows, self.embedder.dimensions)

    def _embed(self, card: Card) -> bytes:
        """Names are terse and often made up, so the description is also read without one."""
        description = _description(card)
        vector = self.embedder.embed(f"{split_names(card.name)}: {description}")
        if description:
            vector = vector + 0.8 * self.embedder.embed(description)
        return pack(vector)

    def _embed_next(self) -> bool:
        with self._lock:
            if not self._waiting:
                return False
            key, card = self._waiting.popitem()
        if key not in self._packed:
            self._packed[key] = self._embed(card)
        if not self._waiting or self._background.closed or time.monotonic() > self._saved + _SECONDS_BETWEEN_SAVES:
            self._save()
        return True

    def _read(self) -> dict[bytes, bytes]:
        try:
            content = self._path.read_bytes()
        except OSError:
            return {}
        rows = content[4:]
        size = _KEY_BYTES + self.embedder.dimensions
        if content[:4] != zlib.crc32(rows).to_bytes(4):
            return {}
        return {rows[at : at + _KEY_BYTES]: rows[at + _KEY_BYTES : at + size] for at in range(0, len(rows), size)}

    def _save(self) -> None:
        """Other processes save too: take in what they added, and replace the file in one step."""
        self._packed = self._read() | self._packed
        newest = islice(self._packed.items(), max(len(self._packed) - _MOST_KEPT, 0), None)
        rows = b"".join(key + vector for key, vector in newest)
        scratch = self._path.with_suffix(f".{os.getpid()}.tmp")
        try:
            make_private_folder(self._path.parent)
            scratch.write_bytes(zlib.crc32(rows).to_bytes(4) + rows)
            scratch.replace(self._path)
        except OSError as error:
            if not self._waiting:
                logger.warning("Cannot write %s (%s), so each start embeds tools again.", self._path, error.strerror)
        self._saved = time.monotonic()


shared_vectors = lru_cache(maxsize=2)(ToolVectors)
"""A process has one of these for its model, however often the catalog changes."""


class ToolMeanings:
    """One catalog's vectors."""

    def __init__(self, matrix: Vector) -> None:
        # What all tools share, such as sounding like software, says nothing about which one fits.
        centre = matrix.sum(axis=0) / (len(matrix) + 20)
        self._matrix = matrix
        self._distinct = unit(matrix - centre)

    def __len__(self) -> int:
        return len(self._matrix)

    def nearest(
        self, meaning: Meaning, wanted: int, allowed: Callable[[int], bool], also: Iterable[int]
    ) -> dict[int, tuple[float, float]]:
        """For the nearest allowed tools and those in `also`: a score to rank by, and the plain similarity."""
        scores = meaning.similarities(self._distinct)
        tools = [*islice(filter(allowed, map(int, np.argsort(-scores))), wanted), *also]
        plain = meaning.similarities(self._matrix[tools])
        return dict(zip(tools, zip(scores[tools].tolist(), plain.tolist(), strict=True), strict=True))


def _key(card: Card) -> bytes:
    text = f"{card.name}\0{_description(card)}"
    return blake2b(text.encode(errors="replace"), digest_size=_KEY_BYTES).digest()


def _description(card: Card) -> str:
    return f"{card.description} {card.notes}".strip()[:_LONGEST_DESCRIPTION]
