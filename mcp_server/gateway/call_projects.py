"""Which project a call has."""

from pathlib import Path

from mcp_server.config import Config
from mcp_server.gateway.caller import Caller
from mcp_server.projects import project_for
from slots.store.model import GENERAL, Project


class CallProjects:
    """Finds the project of each call to one gateway."""

    def __init__(self, config: Config) -> None:
        self._settings, self._environment = config.settings, config.environment
        self.root: Path | None = None
        """The first root of the client on stdio."""
        self._last: dict[Path, Project] = {}

    def of(self, caller: Caller, *, writes: bool = False) -> Project:
        """Its key's, or the one in the settings, or that of its first root or the working directory. It blocks."""
        name = caller.project or self._settings.project
        if name:
            return Project.named(name)
        if caller.remote:
            return GENERAL
        folder = self.root or self._environment.cwd
        last = self._last.get(folder)
        if last and not folder.exists():  # it was moved or deleted under a session that goes on
            return last
        project = project_for(self._settings, folder, home=self._environment.home, writes=writes)
        self._last = {folder: project}
        return project
