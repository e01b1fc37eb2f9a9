"""The project that a command works on, and the one that a typed name stands for."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from mcp_server.config import load_config
from mcp_server.flags import Flags
from mcp_server.projects import project_for
from mcp_server.reports.memory.store_access import catch_up_with_hooks, for_reading, opened, owner_of
from mcp_server.wording import some_of
from slots.errors import ToolError
from slots.store.model import GENERAL, NO_PROJECT, Project
from tiers import nearest

if TYPE_CHECKING:
    from slots.store.database import Store
    from slots.store.space import Transaction

ACTOR = "ariel memory"
HERE = "."


class NoSuchProjectError(ToolError):
    """A name is that of no project. `problem` says so without the advice for a command line."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem} `{HERE}` is this folder's, and `{NO_PROJECT.name}` is what holds everywhere.")
        self.problem = problem


@contextmanager
def in_project(
    flags: Flags, *, writes: bool = False, with_model: bool = False, actor: str = ACTOR, store: "Store | None" = None
) -> Iterator["Transaction"]:
    """A transaction of the project that `--project` names, or else of the one that an agent here would have."""
    config = load_config(flags)
    with opened(config, with_model=with_model, kept=store) as real:
        catch_up_with_hooks(config, real, writes=writes)
        choice = nullcontext(real) if writes else for_reading(real)
        with choice as chosen, chosen.transaction(owner_of(config), actor, writes, time.time) as transaction:
            name = config.settings.project if "project" in flags else None
            transaction.project = project_named(transaction, name or HERE, flags)
            yield transaction


def typed_project(flags: Flags) -> Project:
    """The one that `--project` names, for a command that will add records to it. Without the flag, none."""
    if "project" not in flags:
        return NO_PROJECT
    with in_project(flags) as transaction:
        return project_named(transaction, str(flags["project"]).strip(), flags, writes=True)


def project_named(transaction: "Transaction", name: str, flags: Flags, *, writes: bool = False) -> Project:
    """A stored project, `none`, `general`, or the one here. With `writes`, a repository here is left its id."""
    if name != HERE:
        project = transaction.projects.resolve(Project.named(name.encode(errors="replace").decode()))
        if project in (NO_PROJECT, GENERAL) or project.id in transaction.projects.by_id:
            return project
    config = load_config({setting: value for setting, value in flags.items() if setting != "project"})
    here = project_for(config.settings, config.environment.cwd, writes=writes and name == HERE)
    here = transaction.projects.resolve(here)
    stored = transaction.projects.by_id.get(here.id)
    if name == HERE:
        return replace(here, name=stored.name) if stored else here
    if name == here.name and not stored:
        return project_named(transaction, HERE, flags, writes=writes)
    names = [project.name for project in transaction.projects.by_id.values()]
    known = f"Projects: {some_of(names, 20)}." if names else "No project has a record yet."
    raise NoSuchProjectError(f"User {transaction.owner!r} has no project {name[:120]!r}.{nearest(name, names)} {known}")


def described(transaction: "Transaction") -> str:
    """The transaction's project, for a sentence."""
    project = transaction.project
    if project == NO_PROJECT:
        return "what holds everywhere"
    if project.id in transaction.projects.by_id:
        return f"project {project.name}"
    return f"a new project ({project.path or project.name})"
