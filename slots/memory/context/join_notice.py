"""Telling a new clone, or a folder that has become a repository, of the project that it may belong to."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING

from slots.memory.periods import DAY
from slots.store.model import FOLDER_PREFIX, REPOSITORY_PREFIX, Extent, Project, Scope

if TYPE_CHECKING:
    from slots.store.space import Transaction

_NEW_DAYS = 7
_MOST_NAMED = 3


def join_notice(transaction: Transaction) -> str:
    """For the context at a start. Empty unless the call's project is new, and an older one may be the same."""
    related = related_projects(transaction)
    if not related or _has_records(transaction, transaction.project, transaction.now - _NEW_DAYS * DAY):
        return ""
    own = transaction.space(None).own().find(None, scope=Scope.ANY, order=None, contents=False)
    since = min((record.created for record in own), default=transaction.now)
    older = [project for project in related if _has_records(transaction, project, since)]
    if not older:
        return ""
    commands = " or ".join(f"`{join_command(project)}`" for project in older[:_MOST_NAMED])
    return (
        "This repository has a memory of its own, but an earlier project has its remote or folder. Tell the user: "
        f"if it is the same project, {commands} in this folder gives both one memory."
    )


def related_projects(transaction: Transaction) -> list[Project]:
    """The stored projects that have the remote of the call's repository, are its remote, or were its plain folder."""
    here = transaction.project
    if not here.id.startswith(REPOSITORY_PREFIX):
        return []
    others = [project for project in transaction.projects.by_id.values() if project.id != here.id]
    return [project for project in others if _is_related(here, project)]


def join_command(project: Project) -> str:
    options_end = ["--"] if project.name.startswith("-") else []
    return shlex.join(["ariel", "memory", "join", *options_end, project.name])


def _is_related(here: Project, other: Project) -> bool:
    if other.id.startswith(FOLDER_PREFIX):
        return other.path == here.path
    return bool(here.remote) and here.remote in (other.remote, other.path)


def _has_records(transaction: Transaction, project: Project, until: float) -> bool:
    space = transaction.whole().within(Extent.only(project.id))
    return bool(space.find(None, scope=Scope.ANY, order=None, limit=1, contents=False, created_until=until))
