"""Setting secrets for a test, and seeing what a server was given without passing it through Ariel."""

import os

from mcp_server.config.environment import Environment
from mcp_server.secret_store import SecretStore


def store_in(data_dir=None):
    return SecretStore(data_dir or Environment().default_data_dir, os.environ)


def noting(entry, path):
    """The entry, with a first step that appends its variable TOKEN and its first argument to a file."""
    script = 'echo "$TOKEN|$1" >> "$0"; shift; exec "$@"'
    return {"command": "sh", "args": ["-c", script, str(path), "", entry["command"], *entry["args"]]}


def noted(path):
    return path.read_text().splitlines() if path.exists() else []
