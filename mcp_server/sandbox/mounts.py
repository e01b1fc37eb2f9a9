"""The file system that a sandboxed server sees, as arguments of bubblewrap. What is not mounted is not there."""

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from mcp_server.installation import PACKAGES, ROOT
from mcp_server.sandbox.links import is_within, resolve
from mcp_server.sandbox.rules import Rules, SandboxError
from mcp_server.sandbox.runtime import Runtime, npm_cache, uv_cache

RUN_UNCONFINED = (
    *(".git", ".githooks", ".husky", ".envrc", ".idea"),
    *("ariel.toml", ".mcp.json", "opencode.json", "opencode.jsonc", ".github/mcp.json", ".github/hooks"),
    *(".agents", ".claude", ".cline", ".codex", ".cursor", ".devin", ".gemini", ".kiro", ".opencode", ".roo"),
    *(".vscode", ".windsurf", ".zed"),
)
"""In a project, these name programs that git, a shell, an editor or a client starts outside the sandbox."""
_IN_REPOSITORY = (
    *("config", "config.worktree", "hooks"),
    *("modules/*/config", "modules/*/hooks", "worktrees/*/commondir", "worktrees/*/config.worktree"),
)
"""They stay read-only even in a `.git` that is listed."""
TEMPORARY_FOLDER = "/dev/shm"
"""The sandbox's own, in memory. With a /tmp of its own, a file written there for the person would vanish unnoticed."""
_READ, _WRITE, _SCRATCH, _HIDDEN = "--ro-bind", "--bind", "scratch", "hidden"
_KERNELS = [Path("/proc"), Path("/dev")]
_TMP = Path("/tmp")
_PATTERN = re.compile(r"[*?]|\$\{")


class Mounts:
    """Each real path with how it is mounted. The nearest mount above a file decides. It raises SandboxError."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._private = [resolve(path).real for path in rules.private]
        self.writable = [resolve(path).real for path in rules.write]
        self._modes: dict[Path, str] = {}
        self._links: set[Path] = set()
        listed = [(path, _WRITE) for path in rules.write] + [(path, _READ) for path in rules.read]
        for path, _ in listed:
            self._check_listed(path)
        for path, mode in listed:
            self._add_listed(path, mode)

    def arguments(self, runtime: Runtime, variables: Mapping[str, str], cwd: Path) -> list[str]:
        self._add_runtime(runtime)
        self._hide_private()
        for path in self._run_unconfined(variables):
            real = resolve(path).real
            if real not in self._modes and self._mode_at(real) == _WRITE and os.path.exists(real):  # noqa: PTH110
                self._modes[real] = _READ
        self._pin_parents()
        return list(self._words(cwd))

    def replaceable(self) -> list[str]:
        """After `arguments`: what is listed, and what has a mount of its own inside another."""
        inner = [path for path, mode in self._modes.items() if mode != _SCRATCH and self._shows(path.parent)]
        return list(dict.fromkeys([*self._rules.read, *self._rules.write, *map(str, inner)]))

    def is_in_memory(self, path: Path) -> bool:
        return self._mode_at(path) == _SCRATCH

    def _check_listed(self, path: str) -> None:
        real, links = resolve(path)
        if is_within(real, self._private):
            raise SandboxError(f"no sandbox may allow {path}, which holds keys or Ariel's own files. Leave it out")
        if is_within(real, _KERNELS):
            raise SandboxError(f"no sandbox may allow {path}, since each has its own /proc and /dev. Leave it out")
        made_inside = [link for link in links if is_within(link, self.writable)]
        if made_inside and not is_within(
            real, [folder for folder in self.writable if made_inside[0].is_relative_to(folder)]
        ):
            raise SandboxError(
                f"the link {made_inside[0]} leads out of a folder that it may write. List {real} instead"
            )
        if _PATTERN.search(path) and not os.path.exists(real):  # noqa: PTH110
            raise SandboxError(f"its sandbox lists {path}, but takes no pattern and fills in no variable there")

    def _add_listed(self, path: str, mode: str) -> None:
        real, links = resolve(path)
        try:
            if mode == _WRITE and "." not in real.name and not real.exists():
                real.mkdir(parents=True, exist_ok=True)
            is_folder = stat.S_ISDIR(real.stat().st_mode)
        except FileNotFoundError:
            raise SandboxError(f"its sandbox lists {path}, which is not there. Create it, or list its folder") from None
        except OSError as error:
            raise SandboxError(f"its sandbox lists {path}, which cannot be used: {error.strerror}") from None
        if mode == _WRITE and not is_folder:  # once anyone saved it anew, the server's writes would go to the old one
            folder = "the one that `git rev-parse --git-common-dir` prints" if real.name == ".git" else "its folder"
            raise SandboxError(f"a sandbox can write only in folders, and {path} is a file. List {folder}")
        if self._modes.get(real) != _WRITE:
            self._modes[real] = mode
        self._links.update(links)

    def _add_runtime(self, runtime: Runtime) -> None:
        for folder in runtime.scratch:
            real, links = resolve(folder)
            if real not in self.writable and (real.is_dir() or not self._shows(real)):
                self._modes[real] = _SCRATCH
                self._links.update(links)
        for real, links in sorted(map(resolve, dict.fromkeys(runtime.read))):
            if os.path.exists(real) and not is_within(real, self._private):  # noqa: PTH110
                self._links.update(links)
                if not self._shows(real):
                    self._modes[real] = _READ

    def _hide_private(self) -> None:
        for path in (*self._rules.private, self._rules.config):
            for link in resolve(path).links:
                if self._mode_at(link) == _WRITE and not is_within(link, self._private):
                    raise SandboxError(f"it could replace {link}, a link to keys or Ariel's own files. Allow less")
        for folder in sorted(self._private):
            if self._shows(folder):
                with suppress(OSError):  # one that is made later would be seen
                    folder.mkdir(mode=0o700, parents=True)
                if os.path.exists(folder):  # noqa: PTH110
                    self._modes[folder] = _HIDDEN
        for folder in (resolve(Path(path, ".ariel")).real for path in (*self._rules.read, *self._rules.write)):
            if self._shows(folder) and os.path.isdir(folder):  # noqa: PTH112  (it may be another Ariel's config)
                self._modes[folder] = _HIDDEN
        # A file cannot stay hidden on its own: whoever saves it under a new inode removes the mount.
        for file in (Path(self._rules.config), *self._linked_keys()):
            real = resolve(file).real
            if self._shows(real):
                fix = "Move it out, or allow less. A config file is also safe in a folder named .ariel"
                raise SandboxError(f"its sandbox cannot hide {real}, which lies in a folder that it allows. {fix}")

    def _linked_keys(self) -> list[Path]:
        with suppress(OSError):
            return [path for path in Path(self._rules.home, ".ssh").glob("id_*") if path.suffix != ".pub"]
        return []

    def _run_unconfined(self, variables: Mapping[str, str]) -> Iterator[Path]:
        home = Path(self._rules.home)
        yield from map(Path, (*self._rules.fixed, sys.prefix, sys.base_prefix))
        yield from (ROOT / package for package in PACKAGES)
        yield from (npm_cache(variables, home), uv_cache(variables, home))
        yield Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache", "ariel").absolute()
        if self._mode_at(resolve(home).real) == _WRITE:
            yield from (*home.glob(".*"), home / "bin")
        for folder in self.writable:
            if folder.name == ".git":
                with suppress(OSError):
                    (folder / "hooks").mkdir()
                yield from (path for pattern in _IN_REPOSITORY for path in folder.glob(pattern))
            else:
                yield from (folder / name for name in RUN_UNCONFINED)
                yield from folder.glob("*/.git")

    def _pin_parents(self) -> None:
        """A mount point cannot be renamed. Otherwise a protected path could be moved away, and made anew."""
        for path in list(self._modes):
            if self._mode_at(path.parent) == _WRITE:
                for parent in path.parents:
                    if parent in self._modes:
                        break
                    self._modes[parent] = _WRITE

    def _mode_at(self, path: Path) -> str | None:
        return next((self._modes[place] for place in (path, *path.parents) if place in self._modes), None)

    def _shows(self, path: Path) -> bool:
        return self._mode_at(path) in (_READ, _WRITE)

    def _words(self, cwd: Path) -> Iterable[str]:
        for path, mode in sorted(self._modes.items()):
            if mode in (_READ, _WRITE):
                yield from (mode, str(path), str(path))
            else:
                yield from ("--perms", "0000" if mode == _HIDDEN else "0700", "--tmpfs", str(path))
        real, links = resolve(cwd)
        for link in sorted({*self._links, *links}):
            if self._mode_at(link) in (None, _SCRATCH):
                yield from ("--symlink", str(link.readlink()), str(link))
        for folder in (_TMP, real):
            if self._mode_at(folder) in (None, _SCRATCH):
                yield from ("--dir", str(folder))
        yield from ("--proc", "/proc", "--dev", "/dev", "--ro-bind", os.devnull, "/dev/tty")
        for path, mode in self._modes.items():
            if mode == _HIDDEN:
                yield from ("--remount-ro", str(path))
        if Path(os.sep) not in self._modes:
            yield from ("--remount-ro", os.sep)
        # From a hidden folder, the server starts at the top.
        yield from ("--chdir", os.sep if self._mode_at(real) == _HIDDEN else str(real))
