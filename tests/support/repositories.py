"""Real git repositories."""

import os
import subprocess

_ENVIRONMENT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "PATH": os.environ["PATH"]}
_SETTINGS = ["-c", "user.name=Ann", "-c", "user.email=ann@example.com", "-c", "protocol.file.allow=always"]


def git(folder, *arguments):
    command = ["git", *_SETTINGS, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=_ENVIRONMENT, check=True, capture_output=True, text=True).stdout


def repository(folder, remote=None):
    """A new one, with one commit."""
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder
