"""The person's name for a server that may commit. Their own git config stays hidden, since it may hold tokens."""

import json
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

_SECONDS = 5


def author_config(writable: Sequence[Path], variables: Mapping[str, str]) -> bytes:
    """A git config with `user.name` and `user.email`. Empty unless a repository is listed, and git knows them."""
    repository = next((folder for folder in writable if folder.name == ".git"), None)
    git = repository and shutil.which("git")
    if not git:
        return b""
    words = [git, f"--git-dir={repository}", "config", "--null", "--get-regexp", r"^user\.(name|email)$"]
    try:
        found = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, env=variables, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        return b""
    pairs = (item.partition("\n") for item in found.stdout.decode(errors="replace").split("\0") if item)
    lines = [f"\t{key.removeprefix('user.')} = {json.dumps(value, ensure_ascii=False)}\n" for key, _, value in pairs]
    return "".join(["[user]\n", *lines]).encode() if lines else b""
