"""The variables and working directory that a config is read under. The front imports this, so it stays light."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


class Environment:
    """Variables and a working directory, by default this process's. The background process has one per front."""

    def __init__(self, variables: Mapping[str, str] | None = None, cwd: Path | None = None) -> None:
        self.variables = os.environ if variables is None else variables
        self.cwd = cwd or _own_cwd()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Environment) and (self.cwd, dict(self.variables)) == (other.cwd, dict(other.variables))

    @property
    def home(self) -> Path:
        if sys.platform != "win32" and self.variables.get("HOME"):
            return Path(self.variables["HOME"])
        return Path.home()

    def expand_home(self, path: str) -> str:
        """A leading `~` becomes the home folder. The rest, `./server` for one, stays as it is written."""
        if path == "~" or path.startswith("~/"):
            return str(self.home).rstrip("/") + path[1:] or "/"
        return os.path.expanduser(path)  # noqa: PTH111  (`~name`)

    def absolute(self, path: str | Path) -> Path:
        return self.cwd / self.expand_home(str(path))

    @property
    def default_data_dir(self) -> Path:
        return self._platform_folder("XDG_DATA_HOME", ".local/share")

    @property
    def default_config_path(self) -> Path:
        return self._platform_folder("XDG_CONFIG_HOME", ".config") / "ariel.toml"

    def _platform_folder(self, variable: str, under_home: str) -> Path:
        """What platformdirs gives. It can read only this process's variables."""
        if sys.platform == "win32":
            from platformdirs import user_data_path

            return user_data_path("ariel", appauthor=False)
        named = Path(self.variables.get(variable, "").strip())
        if named.is_absolute():
            return named / "ariel"
        if sys.platform == "darwin":
            return self.home / "Library/Application Support/ariel"
        return self.home / under_home / "ariel"


@contextmanager
def process_variables(values: Mapping[str, str | None]) -> Iterator[None]:
    """Set this process's variables inside the block, for a library that reads only those. None unsets one."""
    before = {name: os.environ.get(name) for name in values}
    _set_variables(values)
    try:
        yield
    finally:
        _set_variables(before)


def _set_variables(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _own_cwd() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:  # the folder was removed
        return Path(os.sep)
