"""What a server that may commit gets of the person's git config. The rest stays hidden, since it may hold tokens."""

import json
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

_SECONDS = 5
_IGNORED = ".gitignore-global"


def git_files(writable: Sequence[Path], variables: Mapping[str, str], home: Path) -> dict[Path, bytes]:
    """Files for its home folder, with the person's name and what they ignore. None unless a repository is listed."""
    repository = next((folder for folder in writable if folder.name == ".git"), None)
    git = repository and shutil.which("git")
    if not git:
        return {}

    def setting(key: str, *flags: str) -> str:
        """That of the account: git reads the repository's own by itself."""
        words = [git, f"--git-dir={repository}", "config", "--show-scope", "--null", *flags, "--get-all", key]
        with suppress(subprocess.TimeoutExpired):
            done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, env=variables, timeout=_SECONDS)
            fields = done.stdout.decode(errors="replace").split("\0")
            values = [value for scope, value in zip(fields[::2], fields[1::2], strict=False) if scope == "global"]
            return values[-1] if values else ""
        return ""

    files, settings = {}, {("user", key): setting(f"user.{key}") for key in ("name", "email")}
    usual = Path(variables.get("XDG_CONFIG_HOME") or home / ".config", "git/ignore")
    with suppress(OSError):
        files[home / _IGNORED] = Path(setting("core.excludesFile", "--path") or usual).read_bytes()
        settings["core", "excludesFile"] = str(home / _IGNORED)
    lines = (f"[{part}]\n{key} = {json.dumps(it, ensure_ascii=False)}\n" for (part, key), it in settings.items() if it)
    return files | {home / ".gitconfig": "".join(lines).encode(errors="replace")}
