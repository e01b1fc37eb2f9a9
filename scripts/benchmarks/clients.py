"""Real clients from npm, in a scratch home: does each accept what `ariel adopt` wrote, and connect?

Only their offline commands run. Telemetry and update checks are off, and nothing signs in or sends a prompt.
`python -m benchmarks.clients [CLIENT...]`
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.outside import FOLDER, npm_install
from tests.support.clients import server
from tests.support.wire import ARIEL

NPM = [
    "@anthropic-ai/claude-code@2.1.358",
    "@openai/codex@0.177.3",
    "@google/gemini-cli@0.72.0",
    "opencode-ai@1.19.5",
]
PROGRAMS = {"claude-code": "claude", "codex": "codex", "gemini": "gemini", "opencode": "opencode"}
QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_AUTOUPDATER": "1",
    "GEMINI_TELEMETRY_ENABLED": "false",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "npm_config_offline": "true",
    "DO_NOT_TRACK": "1",
    "NO_COLOR": "1",
}
CODEX = """\
check_for_update_on_startup = false
[analytics]
enabled = false
[feedback]
enabled = false
[mcp_servers.shop]
command = {command}
args = {args}
"""
GEMINI = {
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


def files_of(client, shop, project):
    """The client's files before the adoption, by their paths from the home folder."""
    opencode = {"shop": {"type": "local", "command": [shop["command"], *shop["args"]]}}
    # Gemini's `mcp list` waits 5 s unless an entry says otherwise. Ariel's entry takes over this time-out.
    patient = {"shop": shop | {"timeout": 120_000}}
    trusted = {str(project): {"hasTrustDialogAccepted": True}}  # two clients start servers only in a trusted folder
    return {
        "claude-code": {".claude.json": json.dumps({"mcpServers": {"shop": shop}, "projects": trusted})},
        "codex": {".codex/config.toml": CODEX.format(**{key: json.dumps(value) for key, value in shop.items()})},
        "gemini": {
            ".gemini/settings.json": json.dumps(GEMINI | {"mcpServers": patient, "mcp": {"allowed": ["shop"]}}),
            ".gemini/trustedFolders.json": json.dumps({str(project): "TRUST_FOLDER"}),
        },
        "opencode": {".config/opencode/opencode.json": json.dumps({"autoupdate": False, "mcp": opencode})},
    }[client]


def states(output):
    """For `ariel` and `shop`, if listed, whether the client says that it connected."""
    lines = re.sub(r"\x1b\[[\d;]*m", "", output).splitlines()
    named = ((re.match(r"\W*(ariel|shop)\b(?![/.])", line), line) for line in lines)
    return {found[1]: bool(re.search(r"(?i)(?<!not )\bconnected\b", line)) for found, line in named if found}


def check(client, programs, home):
    (project := home / "project").mkdir()
    for name, text in files_of(client, server(home), project).items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    environment = {"HOME": str(home), "PATH": os.environ["PATH"], "ARIEL_SHARED_LINGER": "0", **QUIET}

    def run(*words):
        options = {"cwd": project, "env": environment, "stdin": subprocess.DEVNULL, "timeout": 180}
        done = subprocess.run(words, capture_output=True, text=True, **options)
        if done.returncode:
            print(f"{words[0]} exited {done.returncode}:\n{done.stdout}{done.stderr}", file=sys.stderr)
        return done.stdout + done.stderr if done.returncode == 0 else ""

    def listed():
        return states(run(programs / PROGRAMS[client], "mcp", "list"))

    run(ARIEL, "adopt", client, "--yes", *([] if client == "opencode" else ["--hooks"]))
    try:
        adopted = listed()
    finally:
        run(ARIEL, "stop")
    run(ARIEL, "adopt", client, "--undo")
    checks = {"lists Ariel alone": list(adopted) == ["ariel"]}
    if client != "codex":  # its `mcp list` reads the file, and starts nothing
        checks["connects to it"] = adopted.get("ariel", False)
    return checks | {"lists its own server after the undo": list(listed()) == ["shop"]}


def main():
    programs, missed = npm_install(FOLDER / "clients-npm", NPM), False
    for client in sys.argv[1:] or PROGRAMS:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            for claim, holds in check(client, programs, Path(home)).items():
                print(f"{'ok    ' if holds else 'MISSED'} {client} {claim}", flush=True)
                missed |= not holds
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
