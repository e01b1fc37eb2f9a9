"""The commands of `ariel memory` that work on whole projects."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from mcp_server.cli.flags import FILES, AsJson, Switch, audited, takes
from mcp_server.cli.output import terminal
from mcp_server.cli.output.memories import print_projects
from mcp_server.config import Config
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags
from mcp_server.project_folders import real
from mcp_server.reports.memory.project_choice import HERE, described, in_project, project_named
from mcp_server.reports.memory.store_access import opened, writable
from mcp_server.repositories import repository_of
from mcp_server.wording import counted, some_of
from slots.errors import ToolError
from slots.memory import moving
from slots.memory.context.join_notice import join_command, related_projects
from slots.memory.views import present
from slots.store.model import EVERYWHERE, FOLDER_PREFIX, NO_PROJECT, REPOSITORY_PREFIX, Project, Record

if TYPE_CHECKING:
    from slots.store.space import Transaction

ProjectName = Annotated[str, Parameter(name="PROJECT", help="A name from `ariel memory projects`.")]
Yes = Annotated[Switch, Parameter(help="Do not ask.")]


@takes(*FILES, "user_id")
@audited("memory projects")
def projects(*, json: AsJson = False, flags: Flags) -> None:
    """List the projects, with their folders and how many records each has.

    Example: ariel memory projects
    """
    from slots.store.whole_projects import record_counts

    with in_project(flags) as transaction:
        counts, here = record_counts(transaction), transaction.project
        listed = [*transaction.projects.by_id.values(), NO_PROJECT]
        notes = [f"This folder has {described(transaction)}."]
        if here.id not in transaction.projects.by_id:
            notes += [f"To share an earlier one: {join_command(other)}" for other in related_projects(transaction)]
    rows = []
    for project in listed:
        records, changed = counts.get(project.id, (0, None))
        place = {"path": project.path, "remote": project.remote, "current": project.id == here.id}
        rows.append({"name": project.name, "records": records, "updated_at": changed, **place})
    if json:
        terminal.print_json({"projects": rows, "count": len(rows)})
    else:
        print_projects(terminal.console(), rows, notes)


@takes(*FILES, "user_id", "read_only")
@audited("memory join")
def join(name: ProjectName, /, *, yes: Yes = False, json: AsJson = False, flags: Flags) -> None:
    """Make this folder and another project one, as for a second clone. What each has saved is kept.

    Of two records with one key, the older goes to the bin. It asks first, unless the two have one remote or folder.

    Example: ariel memory join shop
    """
    from slots.store.whole_projects import keys_bound_to

    config = writable(flags)
    if config.settings.project:
        raise ConfigError(f"{config.source_of('project')} chooses the project, whatever the folder. Remove it first.")
    with in_project(flags) as transaction:
        other = project_named(transaction, name, flags)
        if other.id == transaction.project.id:
            terminal.print_result({"status": "unchanged"}, json, f"This folder has project {other.name} already.")
            return
        _check_join(transaction.project, other)
        is_expected = other in related_projects(transaction)
    if not (is_expected or yes or terminal.agrees(f"Give this folder and {other.name} one memory, for good?")):
        raise ToolError("Nothing was joined.")
    with in_project(flags, writes=True) as transaction:
        other, keys = project_named(transaction, name, flags), list[str]()
        if transaction.project.id in transaction.projects.by_id:
            keys = keys_bound_to(transaction, transaction.project)
        moved, gave_way = _join(transaction, other, config, flags)
    binned = [record.id for record in gave_way if record.deleted is not None]
    renamed = [record.key or "" for record in gave_way if record.deleted is None]
    sentence = f"This folder has project {other.name} now. {counted(moved, 'record')} moved."
    if binned:
        ids = some_of([f"id:{number}" for number in binned], 20)
        sentence += f"\nIn the bin, since a newer record has the same key: {ids}."
    if renamed:
        sentence += f"\nSnapshots, branches or stashes with a new name: {some_of(renamed, 20)}."
    if keys:
        sentence += f"\nAPI keys that name the earlier project, and now reach none of this: {', '.join(keys)}."
    result = {"status": "joined", "project": other.name, "moved": moved, "binned": binned, "renamed": renamed}
    terminal.print_result(result | present(api_keys=keys), json, sentence)


def _check_join(here: Project, other: Project) -> None:
    is_repository = here.id.startswith(REPOSITORY_PREFIX)
    if other.id.startswith(REPOSITORY_PREFIX) and is_repository:
        return
    if other.id.startswith(FOLDER_PREFIX) and here.path:
        folder = Path(other.path)
        if not folder.exists() or (is_repository and folder.is_relative_to(here.path)):
            return
    raise ToolError(
        "A repository can join a repository, and a folder's project can follow a folder that has moved or become a "
        f"repository. To share {other.name} in any other case, set ARIEL_PROJECT to that name."
    )


def _join(transaction: "Transaction", other: Project, config: Config, flags: Flags) -> tuple[int, list[Record]]:
    """Gives what `moving.merge` does."""
    if other.id.startswith(FOLDER_PREFIX):  # its id is that of a path, so it cannot be taken over
        here = replace(project_named(transaction, HERE, flags, writes=True), name=other.name)
        transaction.projects.drop(here.id)  # it is stored again, under the name that was joined
        return moving.merge(transaction, other, here)
    merged = moving.merge(transaction, transaction.project, other)
    repository = repository_of(real(config.environment.cwd), real(config.environment.home))
    assert repository
    try:
        repository.keep_id(other.id)
    except OSError as error:
        raise ToolError(f"Nothing was joined: {repository.common} cannot be written ({error.strerror}).") from None
    return merged


@takes(*FILES, "user_id", "read_only")
@audited("memory erase-project")
def erase_project(name: ProjectName, /, *, yes: Yes = False, json: AsJson = False, flags: Flags) -> None:
    """Erase a project for good: its records, history, links and name. What holds everywhere stays.

    Example: ariel memory erase-project shop
    """
    from mcp_server.hooks import session
    from slots.store import whole_projects
    from slots.store.transfer.exporting import copies_since

    config = writable(flags)
    with in_project(flags) as transaction:
        project = project_named(transaction, name, flags)
        if project.id == EVERYWHERE:
            raise ToolError("What holds everywhere is no project. To erase some of it: ariel memory forget --erase ID")
        if project.id not in transaction.projects.by_id:
            raise ToolError(f"Project {project.name} has no records, so there is nothing to erase.")
        records, _ = whole_projects.record_counts(transaction).get(project.id, (0, 0))
    place = f" ({project.path})" if project.path else ""
    if not (yes or terminal.agrees(f"Erase {project.name}{place} and its {counted(records, 'record')} for good?")):
        raise ToolError("Nothing was erased.")
    with in_project(flags, writes=True) as transaction:
        transaction.project = project
        records = whole_projects.erase_project(transaction, project)
        keys = whole_projects.keys_bound_to(transaction, project)
    session.detach_from(config.settings.data_dir, project)
    copies = present(**copies_since(config.settings.data_dir, transaction.owner, 0))
    lines = [f"Erased project {project.name}, with {counted(records, 'record')}."]
    if copies:
        lines += ["These files may still hold it:", *(f"  {path}" for paths in copies.values() for path in paths)]
    if keys:
        lines.append(f"API keys that still name it: {', '.join(keys)}. `ariel keys revoke` ends them.")
    with opened(config) as store:
        if not store.backend.can_wipe:
            copies["database_server"] = "Its files, until its vacuum and log recycling reach them."
            lines.append("The database server's files hold it until its vacuum and log recycling reach them.")
    if not transaction.wiped:
        lines.append("Its bytes stay in the store's log until another process stops reading.")
    result = {"status": "erased", "project": project.name, "records": records, "erased": transaction.wiped}
    terminal.print_result(result | {"remaining": copies | present(api_keys=keys)}, json, "\n".join(lines))
