"""An owner's memories as Markdown files: one for each page, and one for each other type."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mcp_server.cli.output.memories import as_text
from mcp_server.cli.output.terminal import visible
from mcp_server.wording import local_time
from slots.common.progress import Progress
from slots.errors import ToolError
from slots.memory import browsing
from slots.store.model import EVERYWHERE, UNNAMED, Project, Record, Scope, Type
from slots.store.space import Space
from slots.store.transfer import files
from slots.store.transfer.copying import Meter

_LONGEST_NAME = 50
"""In characters, which take up to four of a file name's 255 bytes each."""
_HTML_OR_IMAGE = re.compile(r"(\\*)(<(?=[A-Za-z/!?])|!(?=\[))")


def write_markdown(space: Space, folder: Path, withheld_too: bool, progress: Progress) -> dict[str, Any]:
    """The folder must be empty, since a file of an earlier export could keep what has been forgotten since."""
    states = browsing.States.ALL if withheld_too else browsing.States.SHOWN
    records = browsing.newest(space, browsing.LISTED, None, states)
    projects = space.transaction.projects.by_id
    folders = {EVERYWHERE: ""} | _folders_of(projects.values())
    by_file: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        by_file[folders[record.project] + _file_of(record)].append(record)
    meter = Meter(progress, len(records))
    with files.explaining(folder, "written"):
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise ToolError(f"{folder} exists and is not an empty folder. Choose a new one.")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, held in by_file.items():
            _write(folder / name, _document(held, space))
            meter.advance(len(held))
        _write(folder / "README.md", _contents(by_file, space))
    withheld = 0 if withheld_too else browsing.count(space, browsing.LISTED, Scope.WITHHELD)
    return {"path": str(folder), "records": len(records), "files": len(by_file) + 1, "withheld": withheld}


def _folders_of(projects: Iterable[Project]) -> dict[str, str]:
    """By project id. The number keeps names apart on any file system."""
    return {it.id: f"projects/{_words(it.name, 'project')}-{at}/" for at, it in enumerate(projects, 1)}


def _contents(by_file: dict[str, list[Record]], space: Space) -> str:
    by_project = defaultdict(list)
    for name, held in sorted(by_file.items()):
        by_project[held[0].project].append(f"- [{name}]({name}): {len(held):,}")
    parts = [f"# Memory of {_inline(space.transaction.owner)}"]
    if EVERYWHERE in by_project:
        parts += ["## Everywhere", "\n".join(by_project[EVERYWHERE])]
    for project in space.transaction.projects.by_id.values():
        if project.id in by_project:
            place = _inline(" · ".join(filter(None, (project.path, project.remote))))
            parts += [f"## Project {_inline(project.name)}", place, "\n".join(by_project[project.id])]
    return "\n\n".join(filter(None, parts))


def _words(name: str, otherwise: str) -> str:
    return "-".join(re.findall(r"\w+", name))[:_LONGEST_NAME].strip("-") or otherwise


def _file_of(record: Record) -> str:
    """A page's id keeps its name apart from others on any file system, and from names such as CON."""
    if record.type != Type.PAGE:
        return f"{record.layer}/{record.type}s.md"
    return f"{record.layer}/pages/{_words(record.title, 'page')}-{record.id}.md"


def _document(records: list[Record], space: Space) -> str:
    first = records[0]
    if first.type == Type.PAGE:
        return f"# {_inline(first.title)}\n\n{_about(first, space)}\n\n{first.body}"
    return "\n\n".join([f"# {first.type.capitalize()}s", *(_section(record, space) for record in records)])


def _section(record: Record, space: Space) -> str:
    """The text is quoted, so that its own Markdown cannot run on into the next record."""
    title = _inline(browsing.name_of(record) or local_time(record.dated))
    quoted = "\n".join(f"> {line}" for line in _inert(record.body).splitlines())
    fields = [f"- {_inline(f'{name}: {as_text(v)}')}" for name, v in record.data.items() if name != UNNAMED and v]
    return "\n\n".join(filter(None, (f"## {title}", quoted, "\n".join(fields), _about(record, space))))


def _about(record: Record, space: Space) -> str:
    state, project = browsing.state_of(record, space.now), browsing.project_of(space, record)
    parts = [f"{record.type} {record.id}", record.kind, state, local_time(record.dated), *record.tags]
    if project:
        parts.append(f"project {project}")
    return _inline(" · ".join(part for part in parts if part not in ("", "visible", record.type)))


def _inline(text: str) -> str:
    return _inert(" ".join(text.split()))


def _inert(text: str) -> str:
    """A viewer shows HTML and images in it as text, and so fetches nothing."""
    return _HTML_OR_IMAGE.sub(lambda found: found[0] if len(found[1]) % 2 else f"{found[1]}\\{found[2]}", text)


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(visible(text).rstrip("\n") + "\n")
