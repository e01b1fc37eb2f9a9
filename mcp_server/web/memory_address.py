"""What an address of the Memory screen says: whose memories, and of which project. It never holds their text."""

import logging
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from mcp_server.config import Config, load_config
from mcp_server.flags import Flags
from mcp_server.reports import operator_actions
from mcp_server.reports.memory import reading
from mcp_server.reports.memory.viewpoint import Viewpoint
from mcp_server.web.paging import view_of
from mcp_server.web.rendering import render, url
from mcp_server.web.site import site_of
from slots.store.model import NO_PROJECT

logger = logging.getLogger(__name__)
_ACTOR = "ariel ui"


@dataclass(frozen=True)
class Address:
    """The owner and project of a request. An empty one is what `ariel memory` takes with no flag."""

    request: Request
    owner: str
    project: str
    all_projects: bool

    @classmethod
    def of(cls, request: Request) -> "Address":
        given = request.query_params
        all_projects = "all" in given
        return cls(request, given.get("owner", ""), "" if all_projects else given.get("project", ""), all_projects)

    def link(self, path: str, /, **query: object) -> str:
        """The address of a memory keeps the view of the list that led to it."""
        own = {"owner": self.owner, "project": self.project, "all": "1" * self.all_projects}
        if path != "/memory":
            own |= self.view
        return url(self.request, path, **own | query)

    @property
    def view(self) -> dict[str, str]:
        return view_of(self.request, "search", "state", "type", "layer", "page")

    def render(self, template: str, /, **values: Any) -> Response:
        return render(self.request, template, address=self, link=self.link, **values)

    @property
    def flags(self) -> Flags:
        chosen = {"user_id": self.owner, "project": self.project}
        return {**site_of(self.request).flags, **{name: value for name, value in chosen.items() if value}}

    @cached_property
    def config(self) -> Config:
        """It blocks."""
        return load_config(self.flags)

    @property
    def read_only(self) -> bool:
        return self.config.settings.read_only

    def audited(self, command: str) -> AbstractContextManager[None]:
        """Writes the line that this subcommand of `ariel memory` would. It blocks."""
        return operator_actions.audited(self.flags, f"memory {command}", _ACTOR, logger.warning)

    def viewpoint(self, layer: str | None = None) -> Viewpoint:
        """It blocks. The site keeps the store open, so that a search does not load the model again."""
        store = site_of(self.request).resources.services(self.config.options).store
        return Viewpoint(self.flags, layer, self.all_projects, _ACTOR, store)

    def memory(self, changes: int = 0) -> reading.Memory:
        """The one whose id is in the path. It blocks. Raises NoSuchMemoryError."""
        return reading.read_memories(self.viewpoint(), [self.name], changes)[0]

    @property
    def name(self) -> str:
        return f"id:{self.request.path_params['id']}"

    def for_changing(self, memory: reading.Memory) -> Viewpoint:
        """A change is made from one project. In the view of all, that is the memory's own."""
        if not self.all_projects:
            return self.viewpoint()
        return replace(self, project=memory.details["project"] or NO_PROJECT.name, all_projects=False).viewpoint()
