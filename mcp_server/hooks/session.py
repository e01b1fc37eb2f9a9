"""What a client's session carries from one hook event to the next. It is a small file that holds no text."""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from hashlib import sha256
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from slots.common.atomic_write import write_private
from slots.store.model import Project, Record

_FOLDER = "hook-sessions"
_SUFFIX = ".v1.json"
_KEPT_SECONDS = 30 * 24 * 3600


@dataclass
class Session:
    """One session's state."""

    project: Project | None = None
    """That of its first folder. An event's folder follows the agent's `cd`, and the tools' project does not."""
    folder: str = ""
    given: list[str] = field(default_factory=list)
    """The memories that the model's window holds, each as its `stamp`."""
    started: float | None = None
    """The system time of the first event since the model's window was empty."""
    prompted: float | None = None
    """When the person's latest prompt came, by the store's clock."""
    holds_secret: bool = False
    """The window may hold a confidential prompt or a credential, which any later message may repeat."""
    awaits_password: bool = False
    """The latest reply may have asked for one."""
    was_told: bool = False
    """The agent knows that the session is no longer summarised."""
    awaits_confirmation: bool = False
    """The next reply is to a request to remember. It would outlast the fact, in words that no erasure finds."""
    awaits_start: bool = False
    """It was compacted, in a client that takes no context until the next prompt."""


_READER = TypeAdapter(Session)


def stamp(record: Record) -> str:
    """It changes with the record, so that a corrected memory comes again."""
    return f"{record.id}@{record.updated}"


def session_path(data_dir: Path, *names: str) -> Path:
    return data_dir / _FOLDER / (sha256(json.dumps(names).encode()).hexdigest()[:32] + _SUFFIX)


def load(path: Path) -> Session:
    try:
        return _READER.validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return Session()


def save(path: Path, session: Session) -> None:
    write_private(path, json.dumps(asdict(session)))


def detach_from(data_dir: Path, project: Project) -> None:
    """Take an erased project's name and folder out of its sessions.

    The rest stays: a session that seemed to start after the erasure would store the reply that confirms it.
    """
    for path in (data_dir / _FOLDER).glob("*"):
        state = load(path)
        if state.project and state.project.id == project.id:
            save(path, replace(state, project=None, folder=""))


def remove_old(data_dir: Path) -> None:
    for path in (data_dir / _FOLDER).glob("*"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                path.unlink()
