"""Projects: one record each, holding its decisions and its map of files."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from slots.errors import ToolError
from slots.memory.context_sources import ACTIVE, ARCHIVED, DAY
from slots.memory.views import present, times
from slots.parameters import Result
from slots.store.model import Order, Record, Type

if TYPE_CHECKING:
    from slots.store.space import Space

_STALE_DAYS = 30


def find_project(space: Space, name: str) -> Record:
    if project := space.by_key(Type.PROJECT, name):
        return project
    known = ", ".join(str(project.key) for project in space.find(Type.PROJECT, order=Order.CHANGED, limit=20))
    raise ToolError(f"No project {name[:120]!r} in this layer. Action 'init' creates it. Projects: {known or 'none'}.")


def revise(space: Space, project: Record, details: str, fields: dict[str, str]) -> Record:
    """Change what is given. The status `archived` archives it, and any other brings it back."""
    state = project.kind if "status" not in fields else ARCHIVED if fields["status"] == ARCHIVED else ACTIVE
    return space.update(project, kind=state, body=details or project.body, data={**project.data, **fields})


def add_decision(space: Space, project: Record, decision: dict[str, str]) -> Record:
    decisions = [*project.data.get("decisions", []), {**decision, "created_at": space.now}]
    return space.update(project, operation="decision", data={**project.data, "decisions": decisions})


def map_file(space: Space, project: Record, path: str, fields: dict[str, str]) -> Record:
    artifacts: dict[str, dict[str, Any]] = {entry["path"]: entry for entry in project.data.get("artifacts", [])}
    artifacts[path] = {"path": path, **artifacts.get(path, {}), **fields, "updated_at": space.now}
    return space.update(project, operation="mapping", data={**project.data, "artifacts": list(artifacts.values())})


def recall(project: Record) -> Result:
    fields = {"status": project.kind, **project.data}
    lists = {name: fields.pop(name, []) for name in ("decisions", "artifacts")}
    return {
        "project": {"id": project.id, "name": project.key, "details": project.body, **fields, **times(project)},
        **lists,
    }


def audit(project: Record, now: float) -> Result:
    decisions, artifacts = project.data.get("decisions", []), project.data.get("artifacts", [])
    long_ago = now - _STALE_DAYS * DAY
    lacking = [
        name
        for name, value in {"details": project.body, "decisions": decisions, "mapping": artifacts}.items()
        if not value
    ]
    for entry in decisions:
        lacking += [f"{part} of decision {entry['decision']!r}" for part in ("reason", "outcome") if part not in entry]
    lacking += [f"role of {entry['path']}" for entry in artifacts if "role" not in entry]
    stale = [f"the project: unchanged for {_STALE_DAYS} days"] * (project.updated < long_ago)
    for entry in artifacts:
        if entry.get("status", "").lower() in ("stale", "outdated", "deprecated"):
            stale.append(f"{entry['path']}: marked {entry['status']}")
        elif entry["updated_at"] < long_ago:
            stale.append(f"{entry['path']}: not confirmed for {_STALE_DAYS} days")
    return {"missing": lacking, "stale": stale, **present(archived=project.kind == ARCHIVED)}
