"""The table of an owner's projects, which gives each a name. A project enters it with its first record."""

from dataclasses import replace
from functools import cached_property
from itertools import chain, count

from sqlalchemy import bindparam, select

from slots.store.access import Access
from slots.store.model import EVERYWHERE, GENERAL, NO_PROJECT, Project
from slots.store.tables import projects

_c = projects.c
_ALL = select(_c.uid, _c.name, _c.path, _c.remote).where(_c.owner == bindparam("owner"))
_BY = {column: _ALL.where(_c[column] == bindparam("this")) for column in ("uid", "name")}


class Projects:
    """One owner's stored projects."""

    def __init__(self, transaction: Access) -> None:
        self._transaction = transaction
        self._stored: set[str] = {EVERYWHERE}

    @cached_property
    def by_id(self) -> dict[str, Project]:
        """All of them, by name."""
        rows = self._transaction.connection.execute(_ALL.order_by(_c.name), {"owner": self._transaction.owner})
        return {row.uid: Project(*row) for row in rows}

    def name_of(self, project_id: str) -> str:
        return self.by_id.get(project_id, Project(project_id, project_id or NO_PROJECT.name)).name

    def resolve(self, project: Project) -> Project:
        """The stored project that a name stands for. Any other is what it is."""
        if not project.is_only_named:
            return project
        return self._find("name", project.name) or project

    def store(self, project: Project, *, follow: bool = True) -> None:
        """Add it under a free name. With `follow`, one that is there takes its path and remote, as after a move."""
        if project.id in self._stored:
            return
        self._stored.add(project.id)
        call, known = self._transaction, self._find("uid", project.id)
        place = call.cleaned({"data": {"path": project.path, "remote": project.remote}})["data"]
        if known is None:
            call.write(
                projects.insert(), {"owner": call.owner, "uid": project.id, "name": self._free(project), **place}
            )
        elif follow and project.path and known != replace(known, **place):
            call.write(projects.update().where(_c.owner == call.owner, _c.uid == project.id).values(**place))
        vars(self).pop("by_id", None)

    def drop(self, project_id: str) -> None:
        self._transaction.write(projects.delete().where(_c.owner == self._transaction.owner, _c.uid == project_id))
        self._stored.discard(project_id)
        vars(self).pop("by_id", None)

    def _free(self, project: Project) -> str:
        if project.id == GENERAL.id:
            return GENERAL.name
        names = chain([project.name], (f"{project.name}-{number}" for number in count(2)))
        return next(name for name in names if Project.named(name).is_only_named and not self._find("name", name))

    def _find(self, column: str, value: str) -> Project | None:
        values = {"owner": self._transaction.owner, "this": value}
        row = self._transaction.connection.execute(_BY[column], values).first()
        return Project(*row) if row else None
