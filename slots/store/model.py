"""What the store holds, as plain values."""

import re
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto
from hashlib import sha256
from typing import Any

LAYERS = ("user", "agent")
LONGEST_KEY = 500
LONGEST_OWNER = 128
LONGEST_KIND = 100
UNNAMED = "unnamed"
"""In a fact's data: its key was made up from its text."""
AUTOMATIC_SOURCES = ("ariel hook", "memory_hook")
"""The `source` of what a hook saved. Such a record follows the private and erased values that it repeats."""
PATH_ESCAPES = str.maketrans({"%": "%25", "/": "%2F", "\\": "%5C"})
"""What a page's title becomes in its path."""
_MENTION = re.compile(r"\[\[([^\[\]\n]{1,500})\]\]")


def is_owner_name(name: str) -> bool:
    return bool(name.strip()) and len(name) <= LONGEST_OWNER and name.isprintable()


EVERYWHERE = ""
"""The project of a record that has none, and so holds in all."""
LONGEST_PROJECT_NAME = 100
_NAMED_PROJECT = "named-"
REPOSITORY_PREFIX, FOLDER_PREFIX = "git-", "folder-"
"""How the id of a repository's project starts, and that of a plain folder's."""


@dataclass(frozen=True, slots=True)
class Project:
    """What a call's memory is kept under: a repository, a folder or a name. It is not a record of type `project`."""

    id: str
    name: str
    """Among an owner's stored projects it is unique, so the store may add a number to it."""
    path: str = ""
    remote: str = ""
    """A repository's remote, without credentials."""

    @classmethod
    def named(cls, name: str) -> "Project":
        """What a person means by a name. A stored project that has it takes its place."""
        for reserved in (NO_PROJECT, GENERAL):
            if name.lower() == reserved.name:
                return reserved
        return cls(_NAMED_PROJECT + sha256(name.encode()).hexdigest()[:16], name)

    @property
    def is_only_named(self) -> bool:
        return self.id.startswith(_NAMED_PROJECT)


NO_PROJECT = Project(EVERYWHERE, "none")
GENERAL = Project("general", "general")
"""Of the home folder, of `/`, and of HTTP with no project."""


def is_project_name(name: str) -> bool:
    return bool(name.strip()) and len(name) <= LONGEST_PROJECT_NAME and name.isprintable()


def projects_overlap(one: str, other: str) -> bool:
    """Whether some call can read the records of both."""
    return one == other or EVERYWHERE in (one, other)


@dataclass(frozen=True, slots=True)
class Extent:
    """The projects that a space reaches, by their ids."""

    home: str
    """New records go there."""
    reads: tuple[str, ...] | None
    """None for all."""
    shadows: bool = False
    """A record of `home` hides the one that holds everywhere under the same key."""

    @classmethod
    def of_call(cls, project: str) -> "Extent":
        if project == EVERYWHERE:
            return cls.only(project)
        return cls(project, (project, EVERYWHERE), shadows=True)

    @classmethod
    def only(cls, project: str) -> "Extent":
        return cls(project, (project,))

    def covers(self, project: str) -> bool:
        return self.reads is None or project in self.reads


ALL_PROJECTS = Extent(EVERYWHERE, None)


class Type(StrEnum):
    """What sort of thing a record is. All sorts share one table."""

    FACT = "fact"
    EPISODE = "episode"
    SESSION = "session"
    MESSAGE = "message"
    PAGE = "page"
    NODE = "node"
    PROJECT = "project"
    NOTE = "note"
    PROCEDURE = "procedure"
    COUNTERFACTUAL = "counterfactual"
    REFLECTION = "reflection"
    SNAPSHOT = "snapshot"
    BRANCH = "branch"
    BRANCH_FACT = "branch_fact"
    STASH = "stash"
    STASHED = "stashed"
    QUERY = "query"
    PROPOSAL = "proposal"
    WATCH = "watch"
    DISCLOSURE = "disclosure"
    DECISION = "decision"
    MAPPING = "mapping"


CORE_TYPES = (Type.FACT, Type.EPISODE, Type.PAGE, Type.NODE)
WORK_TYPES = (Type.PROJECT, Type.DECISION, Type.MAPPING, Type.SESSION, Type.PROCEDURE, Type.NOTE)
"""A project's decisions and file mappings are records of their own, with the project's name as their title."""
SEARCHABLE = (*CORE_TYPES, *WORK_TYPES)
_TEXT_IN_DATA: dict[str, tuple[str, ...]] = {
    Type.DECISION: ("reason", "outcome"),
    Type.MAPPING: ("role", "status", "details"),
    Type.PROCEDURE: ("steps", "lessons"),
}
SHOWN_VISIBILITIES = ("visible", "pinned")


class Scope(Enum):
    """Which records a read may return."""

    SHOWN = auto()  # those fit for a search or a context
    LIVE = auto()  # also private, hidden and expired ones
    BINNED = auto()
    WITHHELD = auto()  # all that are not shown: private, hidden, expired or binned
    EXCEPTIONAL = auto()  # the withheld, and also the pinned and those that will expire
    ANY = auto()


class Order(Enum):
    """The order in which a read gives records."""

    NEWEST = auto()  # by when it happened
    OLDEST = auto()
    CREATED = auto()
    CHANGED = auto()
    IMPORTANT = auto()


@dataclass(frozen=True, slots=True)
class Record:
    """One row. `data` never holds a record's id, so that export and import need to remap links and history only."""

    id: int
    uid: str
    """Its identity across stores."""
    layer: str
    type: str
    created: float
    updated: float
    occurred: float
    key: str | None = None
    kind: str = ""
    """A fact's kind, a page's or node's type, a proposal's or session's state, a snapshot's count of facts."""
    title: str = ""
    body: str = ""
    importance: float = 0.5
    visibility: str = "visible"
    tags: list[str] = field(default_factory=list)
    data: dict[str, Any] = field(default_factory=dict)
    source: str = ""
    expires: float | None = None
    deleted: float | None = None
    project: str = EVERYWHERE
    """Its project's id."""

    @property
    def dated(self) -> float:
        """The time that a reader would give it: when an episode happened, or when anything else last changed."""
        return self.occurred if self.type == Type.EPISODE else self.updated

    @property
    def text(self) -> str:
        """What a search reads and a digest shows: the body, and the parts of `data` that are prose."""
        if self.type not in _TEXT_IN_DATA:
            return self.body
        parts = [self.body] if self.body else []
        for name in _TEXT_IN_DATA[self.type]:
            part = self.data.get(name)
            if isinstance(part, list):
                part = ", ".join(map(str, part))
            if part:
                parts.append(f"{name}: {part}")
        return "; ".join(parts)

    def is_expired(self, now: float) -> bool:
        return self.expires is not None and self.expires <= now

    def is_shown(self, now: float) -> bool:
        return self.deleted is None and self.visibility in SHOWN_VISIBILITIES and not self.is_expired(now)

    def state(self) -> dict[str, Any]:
        """What a change records of it, and what reversing the change puts back."""
        return {name: getattr(self, name) for name in STATE_FIELDS}


STATE_FIELDS = (
    *("type", "key", "kind", "title", "body", "importance", "visibility"),
    *("tags", "data", "source", "occurred", "expires", "deleted"),
)


def with_facts(holder: Record, facts: list[dict[str, Any]]) -> Record:
    """A snapshot or branch that holds these facts. Their count is kept apart, so that a listing need not read them."""
    return replace(holder, kind=str(len(facts)), data={**holder.data, "facts": facts})


def page_path(title: str, page_type: str) -> str:
    """The title itself is in the path, so different titles never share one."""
    return f"{page_type}/{title.strip().translate(PATH_ESCAPES)}"


def mapping_key(project: str, path: str) -> str:
    key = f"{project}\t{path}"
    if len(key) <= LONGEST_KEY:
        return key
    return f"{key[: LONGEST_KEY - 17]}#{sha256(key.encode()).hexdigest()[:16]}"


def mentioned_names(text: str) -> set[str]:
    """What a text names in double brackets. `[[Title|label]]` and `[[Title#part]]` count, as written and as `Title`."""
    return {name.strip() for whole in _MENTION.findall(text) for name in (whole, re.split(r"[|#]", whole)[0])}


@dataclass(frozen=True, slots=True)
class Change:
    """One entry of the change log: a record's state before and after a write."""

    id: int
    layer: str
    record_id: int
    type: str
    key: str | None
    operation: str
    before: dict[str, Any] | None
    """None when the change created the record. An event that changed nothing has neither side.

    Except for a fact, a state may leave out what the change kept: `History.whole` fills that in.
    """
    after: dict[str, Any] | None
    actor: str
    batch: str
    """Shared by all changes of one call."""
    time: float
    project: str = EVERYWHERE


@dataclass(frozen=True, slots=True)
class Link:
    """A typed, weighted arrow from one record to another."""

    id: int
    origin: Record
    target: Record
    relation: str
    weight: float
    created: float


@dataclass(frozen=True, slots=True)
class Hit:
    """A record that a search found, with its score."""

    record: Record
    score: float


@dataclass(frozen=True, slots=True)
class Found:
    """A search's hits, best first."""

    hits: list[Hit]
    method: str
    """What was really used: `fts` or `hybrid`."""

    @property
    def records(self) -> list[Record]:
        return [hit.record for hit in self.hits]
