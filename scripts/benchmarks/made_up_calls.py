"""Audit lines of a coding agent's calls, made up for the page's picture and its benchmark."""

import random
from collections.abc import Iterable
from pathlib import Path

from mcp_server.audit_log import FILE_NAME, CallRecord
from mcp_server.audit_log.lines import line_of, new_call_id

TOOLS = [
    # server, tool, share of calls, usual tokens, usual milliseconds, share that fails
    ("github", "get_file_contents", 14, 1500, 320, 0.02),
    ("github", "search_issues", 8, 1900, 610, 0.03),
    ("github", "create_pull_request", 1, 240, 900, 0.1),
    ("playwright", "browser_snapshot", 7, 4200, 180, 0.02),
    ("playwright", "browser_click", 9, 310, 240, 0.1),
    ("postgres", "query", 11, 620, 22, 0.08),
    ("git", "git_diff", 10, 980, 14, 0),
    ("git", "git_status", 10, 90, 9, 0),
    (None, "dream", 9, 260, 6, 0),
    (None, "think", 5, 30, 4, 0),
]


def write_calls(data_dir: Path, moments: Iterable[float]) -> None:
    """One call for each of these times, which ascend."""
    chance = random.Random(11)
    data_dir.mkdir(mode=0o700, exist_ok=True)
    with (data_dir / FILE_NAME).open("wb") as log:
        log.writelines(line_of(_a_call(chance, moment)._asdict()) for moment in moments)


def _a_call(chance: random.Random, moment: float) -> CallRecord:
    [(server, tool, _, tokens, milliseconds, failing)] = chance.choices(TOOLS, [row[2] for row in TOOLS])
    outcome, cause, tokens = "ok", None, round(tokens * chance.lognormvariate(0, 0.4))
    if chance.random() < failing:
        outcome, cause, tokens = "error", chance.choice(["tool_error", "arguments"]), chance.randint(20, 60)
    took = round(milliseconds * chance.lognormvariate(0, 0.4), 1)
    call = CallRecord(moment, "default", tool, "flat", outcome, took, 4 * tokens, tokens, tokens, server, bool(server))
    return call._replace(id=new_call_id(), cause=cause, client=chance.choice(["claude-code", "claude-code", "codex"]))
