"""Which project a folder's memory belongs to. It reads a few small files, so it is called in a thread."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from mcp_server.project_folders import name_for, printable, real
from mcp_server.repositories import repository_of
from mcp_server.settings import Settings
from slots.store.model import FOLDER_PREFIX, GENERAL, Project


def project_for(settings: Settings, folder: Path, *, home: Path | None = None, writes: bool = True) -> Project:
    """The project that the settings name, or else the folder's. A caller that `writes` leaves a repository its id."""
    if settings.project:
        return Project.named(settings.project)
    return folder_project(folder, home or Path.home(), keep_id=writes and not settings.read_only)


def folder_project(folder: Path, home: Path, *, keep_id: bool) -> Project:
    """That of its repository. Outside one it is the folder's own, and `general` for the home folder and `/`."""
    folder, home = real(folder), real(home)
    if folder in (home, folder.parent):
        return GENERAL
    repository = repository_of(folder, home)
    if repository is None:
        return _project_at(folder, FOLDER_PREFIX + sha256(os.fsencode(folder)).hexdigest()[:24], "")
    project_id = repository.id()
    if keep_id:
        with suppress(OSError):  # where `.git` is read-only, the next call derives the same id
            repository.keep_id(project_id)
    return _project_at(repository.top, project_id, repository.remote())


def _project_at(folder: Path, project_id: str, remote: str) -> Project:
    return Project(project_id, name_for(folder), printable(str(folder)), printable(remote))
