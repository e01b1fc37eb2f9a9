"""One call's access to one owner's records."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, CursorResult, Executable

from slots.options import Options
from slots.store.space import Space

if TYPE_CHECKING:
    from slots.store.index.search import Search


@dataclass
class Transaction:
    connection: Connection
    search: Search
    options: Options
    owner: str
    actor: str
    writes: bool
    now: float
    batch: str = field(default_factory=lambda: os.urandom(8).hex())
    masked: int = 0
    """How many credentials were masked."""
    erased: bool = False

    def space(self, layer: str | None) -> Space:
        return Space(self, layer)

    def write(self, statement: Executable, parameters: dict[str, Any] | None = None) -> CursorResult[Any]:
        if not self.writes:
            raise RuntimeError(f"{self.actor} is declared as reading, but tried to write")
        return self.connection.execute(statement, parameters)
