"""What the store holds, as plain values."""

from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import Any

LAYERS = ("user", "agent")
LONGEST_KEY = 500
LONGEST_OWNER = 128
LONGEST_KIND = 100


def is_owner_name(name: str) -> bool:
    return bool(name.strip()) and len(name) <= LONGEST_OWNER and name.isprintable()


class Type(StrEnum):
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


SEARCHABLE = (Type.FACT, Type.EPISODE, Type.PAGE, Type.NODE)
SHOWN_VISIBILITIES = ("visible", "pinned")


class Scope(Enum):
    """Which records a read may return."""

    SHOWN = auto()  # those fit for a search or a context
    LIVE = auto()  # also private, hidden and expired ones
    BINNED = auto()
    WITHHELD = auto()  # all that are not shown: private, hidden, expired or binned
    ANY = auto()


class Order(Enum):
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
    """A fact's kind, a page's or node's type, a proposal's or session's state."""
    title: str = ""
    body: str = ""
    importance: float = 0.5
    visibility: str = "visible"
    tags: list[str] = field(default_factory=list)
    data: dict[str, Any] = field(default_factory=dict)
    source: str = ""
    expires: float | None = None
    deleted: float | None = None

    @property
    def dated(self) -> float:
        """The time that a reader would give it: when an episode happened, or when anything else last changed."""
        return self.occurred if self.type == Type.EPISODE else self.updated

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


@dataclass(frozen=True, slots=True)
class Change:
    id: int
    layer: str
    record_id: int
    type: str
    key: str | None
    operation: str
    before: dict[str, Any] | None
    """None when the change created the record. An event that changed nothing has neither side."""
    after: dict[str, Any] | None
    actor: str
    batch: str
    """Shared by all changes of one call."""
    time: float


@dataclass(frozen=True, slots=True)
class Link:
    id: int
    origin: Record
    target: Record
    relation: str
    weight: float
    created: float


@dataclass(frozen=True, slots=True)
class Hit:
    record: Record
    score: float


@dataclass(frozen=True, slots=True)
class Found:
    hits: list[Hit]
    method: str
    """What was really used: `fts` or `hybrid`."""

    @property
    def records(self) -> list[Record]:
        return [hit.record for hit in self.hits]
