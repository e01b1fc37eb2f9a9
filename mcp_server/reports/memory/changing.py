"""Editing, forgetting, erasing, restoring and moving memories. Each call changes all that it names, or nothing.

`seen` is the version of a record as a person last saw it. If the record is another by now, nothing is changed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mcp_server.reports.memory.project_choice import project_named
from mcp_server.reports.memory.store_access import writable
from mcp_server.reports.memory.viewpoint import Viewpoint, find_all, text_version_of, version_of
from mcp_server.wording import some_of
from slots.common.textfile import with_line_endings_of
from slots.errors import ToolError
from slots.memory import browsing, moving
from slots.memory.views import present
from slots.parameters import Result
from slots.store.model import EVERYWHERE, NO_PROJECT, Record, Scope, Type

if TYPE_CHECKING:
    from slots.store.space import Space


@dataclass(frozen=True)
class Outcome:
    """What happened to a memory: as JSON, and as a sentence."""

    result: Result
    sentence: str


class ChangedMeanwhileError(ToolError):
    """A memory is no longer as the person saw it."""


def called(record: Record) -> str:
    """How a sentence names a record."""
    name = browsing.name_of(record)
    if not record.id:  # only snapshots or branches had it
        return f"Fact {name[:60]}"
    numbered = f"{record.type.capitalize()} {record.id}"
    if name:
        return f"{numbered} ({name[:60]})"
    return numbered


def edit(viewpoint: Viewpoint, record: Record, text: str, seen: str) -> Outcome:
    """Save a text as a tool would. Its lines keep the endings that they had. `seen` is a `text_version_of`."""
    writable(viewpoint.flags)
    if not text.strip() or "\0" in text:
        raise ToolError("The text is empty or holds a NUL, so nothing was saved. To remove the memory, forget it.")
    text = with_line_endings_of(record.body, text)
    if text == record.body:
        return _outcome(record, "unchanged", "is unchanged.")
    with viewpoint.space(writes=True) as space:
        now = space.unshadowed().get(record.type, record.id, Scope.LIVE)
        if now is None or text_version_of(now) != seen:
            raise ChangedMeanwhileError(
                f"{called(record)} was changed by someone else meanwhile, so nothing was saved."
            )
        browsing.rewrite(space, now, text)
    masked = space.transaction.masked > 0
    saved = "is saved, with a credential masked" if masked else "is saved"
    return _outcome(record, "updated", f"{saved}{_reach(space, record)}.", masked=masked)


def forget(viewpoint: Viewpoint, names: Sequence[str], seen: str | None = None) -> list[Outcome]:
    """Move them to the bin."""
    writable(viewpoint.flags)
    with viewpoint.space(writes=True) as space:
        records = _as_seen(find_all(space, names), seen)
        parts = {part.id: part for record in records for part in browsing.with_parts(space, record, Scope.LIVE)}
        for part in parts.values():
            space.remove(part)
        return [
            _outcome(record, "forgotten", f"is in the bin{_reach(space, record)}.{_uncovered(space, record)}")
            for record in records
        ]


def erase(viewpoint: Viewpoint, names: Sequence[str], seen: str | None = None) -> list[Outcome]:
    """Erase them for good, with their history and copies."""
    writable(viewpoint.flags)
    with viewpoint.space(writes=True) as space:
        chosen = {name: browsing.find_to_erase(space, name) for name in names}
        records = _as_seen(list(chosen.values()), seen)
        results = [browsing.erase(space, record, name) for name, record in chosen.items()]
        uncovered = [_uncovered(space, record) for record in records]
    wiped = space.transaction.wiped
    outcomes = []
    for record, result, shown in zip(records, results, uncovered, strict=True):
        sentence = f"is erased{_reach(space, record)}.{shown} {_what_remains(result, wiped)}"
        erased = wiped and result["erased"]
        outcomes.append(_outcome(record, "erased", sentence, erased=erased, remaining=result["remaining"]))
    return outcomes


def undo(viewpoint: Viewpoint, names: Sequence[str], seen: str | None = None) -> list[Outcome]:
    """Bring each back from the bin, or else reverse its last change."""
    writable(viewpoint.flags)
    outcomes = []
    with viewpoint.space(writes=True) as space:
        for found in _as_seen(find_all(space, names), seen):
            record, evicted = space.of(found).get_many([found.id], Scope.ANY)[found.id], list[str]()
            if record == found:  # or else it has come back with an earlier one, as its part
                record, evicted = browsing.undo(space, found)
            state = browsing.state_of(record, space.now)
            outcome = "is as it was before its last change" if found.deleted is None else "is back from the bin"
            sentence = f"{outcome}{_reach(space, record)}, and is {state}."
            if evicted:
                sentence += f" To make room, these notes went to the bin: {', '.join(evicted)}."
            outcomes.append(_outcome(record, "restored", sentence, state=state, **present(evicted=evicted)))
    return outcomes


def move(
    viewpoint: Viewpoint, names: Sequence[str], to: str, seen: str | None = None, *, show_copies: bool = False
) -> Outcome:
    """Move them to the project of that name, with their parts, history and what they replaced."""
    writable(viewpoint.flags)
    with viewpoint.space(writes=True) as space:
        transaction = space.transaction
        target = project_named(transaction, to, viewpoint.flags, writes=True)
        records = _as_seen(find_all(space, names, tuple(Type)), seen)
        moved = [record.id for record in moving.move(transaction, records, target, show_copies=show_copies)]
        name = transaction.projects.by_id.get(target.id, target).name
    parts = [number for number in moved if all(record.id != number for record in records)]
    where = "holds everywhere" if target == NO_PROJECT else f"is in project {name}"
    lines = [f"{called(record)} {where} {'now' if record.id in moved else 'already'}." for record in records]
    if parts:
        lines.append(f"Parts and earlier versions that moved along: {len(parts):,}.")
    result = {"status": "moved", "project": None if target == NO_PROJECT else name, "ids": moved, "parts": parts}
    return Outcome(result, "\n".join(lines))


def _as_seen(records: list[Record], seen: str | None) -> list[Record]:
    for record in records:
        if seen is not None and version_of(record) != seen:
            raise ChangedMeanwhileError(f"{called(record)} has changed meanwhile, so nothing was done.")
    return records


def _what_remains(erasure: Result, wiped: bool) -> str:
    left = erasure["remaining"]
    text = "Backups and exports keep what they had."
    if erasure.get("deleted_copies"):
        text += f" Messages and automatic memories that repeated it, also erased: {erasure['deleted_copies']:,}."
    twins = left.get("records_with_the_same_text")
    if twins:
        text += f" Other memories that have the same text: {twins:,}."
    if left.get("other_projects"):
        text += f" Other projects that have the same text: {some_of(list(left['other_projects']), 20)}."
    for project, ids in left.get("earlier_versions", {}).items():
        text += f" What it replaced stays in the bin of project {project}, by id: {', '.join(map(str, ids))}."
    similar = ", ".join(str(row["id"]) for row in left.get("similar_records", ()))
    if similar:
        text += f" Memories that may say the same in other words, by id: {similar}."
    if not wiped:
        text += " Its bytes stay in the store's log until another process stops reading."
    return text


def _reach(space: "Space", record: Record) -> str:
    return ", for all projects" if record.id and space.is_borrowed(record) else ""


def _uncovered(space: "Space", record: Record) -> str:
    hidden = browsing.hidden_by(space, record)
    if hidden is None:
        return ""
    return f" Under its key, {hidden.type} {hidden.id} still holds everywhere."


def _outcome(record: Record, status: str, sentence: str, **more: Any) -> Outcome:
    result = {"status": status, "id": record.id or None, "type": record.type, "key": record.key, **more}
    if record.id:
        result["everywhere"] = record.project == EVERYWHERE
    return Outcome(result, f"{called(record)} {sentence}")
