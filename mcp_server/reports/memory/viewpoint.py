"""Whose memories a person looks at, and of which project and layer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING

from mcp_server.errors import ConfigError
from mcp_server.flags import Flags
from mcp_server.reports.memory.project_choice import ACTOR, in_project
from slots.memory import browsing
from slots.store.model import Record

if TYPE_CHECKING:
    from slots.store.database import Store
    from slots.store.space import Space


@dataclass(frozen=True)
class Viewpoint:
    """The part of the store that a person works on. The flags choose the store, the owner and the project."""

    flags: Flags
    layer: str | None = None
    all_projects: bool = False
    actor: str = ACTOR
    """Whom the history names for a change."""
    store: "Store | None" = None
    """One that the caller keeps open. Otherwise each transaction opens its own."""

    @contextmanager
    def space(self, *, writes: bool = False, with_model: bool = False) -> Iterator["Space"]:
        if self.all_projects and "project" in self.flags:
            raise ConfigError("--project and --all-projects are both given. Keep one.")
        opening = in_project(self.flags, writes=writes, with_model=with_model, actor=self.actor, store=self.store)
        with opening as transaction:
            if self.all_projects:
                yield transaction.whole().in_layer(self.layer)
            else:
                yield transaction.space(self.layer)


def find_all(space: "Space", names: Sequence[str], types: Sequence[str] = browsing.TYPES) -> list[Record]:
    """Each once, or an error before anything is changed."""
    records = (browsing.find(space, name, types) for name in names)
    return list({record.id: record for record in records}.values())


def version_of(record: Record) -> str:
    """A digest that any change or move of the record alters."""
    return sha256(repr((record.uid, record.project, record.state())).encode()).hexdigest()


def text_version_of(record: Record) -> str:
    """A digest that only another text alters."""
    return sha256(repr((record.uid, record.body)).encode()).hexdigest()
