"""All that differs between database engines: connecting, locking, full-text search and backup."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from sqlalchemy import Connection


class FullText(Protocol):
    """The engine's full-text index. A token is a short run of lower-case letters and digits."""

    def put(self, connection: Connection, record_id: int, tokens: Sequence[str]) -> None: ...

    def drop(self, connection: Connection, record_id: int) -> None: ...

    def holders(self, connection: Connection, groups: Sequence[Sequence[str]], limit: int) -> list[list[int]]:
        """For each group, the newest `limit` records that hold any of its tokens."""


class Backend(Protocol):
    name: str
    fulltext: FullText

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one state of the store."""

    def writing(self, owner: str | None) -> AbstractContextManager[Connection]:
        """A transaction that excludes this owner's other writers, or with None everyone's. Durable on exit."""

    def wipe_freed_space(self) -> None:
        """After an erasure, remove what the engine's own files still hold of the erased text."""

    def explain(self, error: Exception) -> str:
        """A database or file error as its cause and the fix, without statements, values or secrets."""

    def close(self) -> None: ...
