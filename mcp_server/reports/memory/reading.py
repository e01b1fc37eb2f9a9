"""Listing, searching and reading memories. None of it counts as recall, and no listing has withheld text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mcp_server.config import load_config
from mcp_server.errors import ConfigError
from mcp_server.reports.memory.project_choice import HERE, described, project_named
from mcp_server.reports.memory.store_access import opened
from mcp_server.reports.memory.viewpoint import Viewpoint, find_all
from slots.memory import browsing
from slots.memory.browsing import States
from slots.parameters import Result
from slots.store.model import GENERAL, NO_PROJECT, SEARCHABLE, Project, Record, Type
from tiers import nearest

if TYPE_CHECKING:
    from slots.store.space import Space

_ALL = slice(None)


@dataclass(frozen=True)
class Place:
    """The owner and the project that a report is about."""

    owner: str
    project: Project
    described: str
    """The project, for a sentence."""
    here: Project
    """The one that an agent in this folder has."""
    projects: list[Project]
    """All that the owner has stored."""
    unread: int
    """How many of those the report leaves out."""

    @property
    def targets(self) -> list[Project]:
        """Where a memory can be moved."""
        by_id = {project.id: project for project in (self.here, NO_PROJECT, *self.projects, GENERAL)}
        return list((by_id | {self.here.id: self.here}).values())


@dataclass(frozen=True)
class Listing:
    """A part of the memories in some states, last changed first."""

    place: Place
    memories: list[Result]
    counts: dict[States, int]


@dataclass(frozen=True)
class Matches:
    """A part of a search's hits, best first."""

    place: Place
    memories: list[Result]
    method: str
    total: int


@dataclass(frozen=True)
class Memory:
    """One record, and all that is shown of it: its fields, links and history."""

    place: Place
    record: Record
    details: Result
    can_undo: bool


def list_memories(viewpoint: Viewpoint, type: str | None, states: States, limit: int, offset: int = 0) -> Listing:
    types = _types(type, browsing.TYPES) or browsing.LISTED
    with viewpoint.space() as space:
        records = browsing.newest(space, types, offset + limit, states)[offset:]
        rows = [browsing.row(space, record) for record in records]
        return Listing(_place(space, viewpoint), rows, browsing.counts(space, types))


def search_memories(viewpoint: Viewpoint, query: str, type: str | None, limit: int, part: slice = _ALL) -> Matches:
    """A `part` of the best `limit`. The limit bears on the ranking, so the pages of one search must share it."""
    types = _types(type, SEARCHABLE) or SEARCHABLE
    with viewpoint.space(with_model=True) as space:
        found = space.search(query, limit, types)
        rows = [browsing.row(space, record, query) for record in found.records[part]]
        return Matches(_place(space, viewpoint), rows, found.method, len(found.records))


def read_memories(viewpoint: Viewpoint, names: Sequence[str], changes: int) -> list[Memory]:
    """By key, title or id, whatever their state, and each with its latest `changes`."""
    with viewpoint.space() as space:
        place = _place(space, viewpoint)
        memories = []
        for record in find_all(space, names):
            can_undo = browsing.reversible_change(space, record) is not None
            memories.append(Memory(place, record, browsing.details(space, record, changes), can_undo))
        return memories


def owners(viewpoint: Viewpoint) -> list[str]:
    """All who have a record in the store."""
    with opened(load_config(viewpoint.flags), kept=viewpoint.store) as store:
        if not store.exists():
            return []
        return store.owners()


def _place(space: "Space", viewpoint: Viewpoint) -> Place:
    transaction = space.transaction
    return Place(
        owner=transaction.owner,
        project=transaction.project,
        described=described(transaction),
        here=project_named(transaction, HERE, viewpoint.flags),
        projects=list(transaction.projects.by_id.values()),
        unread=len(space.other_projects().extent.reads or ()),
    )


def _types(type: str | None, known: Sequence[Type]) -> tuple[str, ...]:
    if type is None:
        return ()
    if type not in known:
        raise ConfigError(f"--type cannot be {type!r}.{nearest(type, known)} Choose one of: {', '.join(known)}.")
    return (type,)
