"""Which project a call has."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from mcp_server.config import Config
from mcp_server.gateway.caller import Caller
from mcp_server.projects import project_for
from slots.store.model import GENERAL, Project


async def _at_once() -> None:
    pass


class CallProjects:
    """Finds the project of each call to one gateway."""

    def __init__(self, config: Config) -> None:
        self._settings, self._environment = config.settings, config.environment
        self.root: Path | None = None
        """The first root of the client on stdio."""
        self.wait_for_root: Callable[[], Awaitable[None]] = _at_once
        self.was_asked = False
        """Some call has depended on the folder."""
        self._last: dict[Path, Project] = {}

    async def find(self, caller: Caller) -> Project:
        await self.wait_for_root()
        return await asyncio.to_thread(self.of, caller)

    @property
    def folder(self) -> Path:
        return self.root or self._environment.cwd

    def fixed_name(self, caller: Caller) -> str | None:
        """The name of its project, unless the folder decides that."""
        name = caller.project or self._settings.project
        if name is None and caller.remote:
            return GENERAL.name
        return name

    def of(self, caller: Caller, *, writes: bool = False) -> Project:
        """Its key's, or the one in the settings, or that of its first root or the working directory.

        It blocks, and `wait_for_root` must come first.
        """
        name = caller.project or self._settings.project
        if name:
            return Project.named(name)
        if caller.remote:
            return GENERAL
        self.was_asked = True
        folder = self.folder
        last = self._last.get(folder)
        if last and not folder.exists():  # it was moved or deleted under a session that goes on
            return last
        project = project_for(self._settings, folder, home=self._environment.home, writes=writes)
        self._last = {folder: project}
        return project
