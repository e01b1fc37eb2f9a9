"""The pinned clients and servers, and the namespace that they run in."""

import os
import shutil
import subprocess
import sys

from benchmarks.outside import FOLDER, npm_install, pip_install

CLIENTS = [
    "@anthropic-ai/claude-code@2.1.358",
    "@openai/codex@0.177.3",
    "@google/gemini-cli@0.72.0",
    "opencode-ai@1.19.5",
]
NODE_SERVERS = [f"@modelcontextprotocol/server-{name}@2026.8.31" for name in ("everything", "filesystem", "memory")]
PYTHON_SERVERS = ["mcp-server-git==2026.10.19", "mcp-server-time==2026.10.19"]
NODE_VERSION = 22
# The process namespace ends whatever a client leaves behind. Its first process is the shell, which reaps orphans.
UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
WITH_LOOPBACK = ["sh", "-c", 'ip link set lo up && "$@"; exit $?', "sh"]


def check_requirements():
    for program in ("node", "git", "unshare", "ip", "pgrep", "gnome-keyring-daemon"):
        if not shutil.which(program):
            sys.exit(f"This benchmark needs `{program}` on the PATH. It runs on Linux, with Node {NODE_VERSION}.")
    version = subprocess.check_output(["node", "--version"], text=True).strip()
    if int(version.removeprefix("v").split(".")[0]) < NODE_VERSION:
        sys.exit(f"This benchmark needs Node {NODE_VERSION} or later on the PATH, and found {version}.")


def install():
    """The path of each installed command, by its name."""
    folders = [
        npm_install(FOLDER / "clients-npm", CLIENTS),
        npm_install(FOLDER / "clients-servers-npm", NODE_SERVERS),
        pip_install(FOLDER / "clients-servers-python", PYTHON_SERVERS),
    ]
    return {path.name: str(path) for folder in folders for path in folder.iterdir()}


def run_isolated(arguments, module="benchmarks.clients"):
    """Replace this process with the benchmark, in a network namespace that has only loopback."""
    command = [*UNSHARE, *WITH_LOOPBACK, sys.executable, "-m", module, *arguments]
    os.execvp(command[0], command)
