"""Take the README's picture of the page, docs/images/page.png: `PYTHONPATH=. python scripts/page_picture.py`.

It is a real `ariel ui` in Chromium. The day's calls are made up, and written to the audit log of a scratch home.
"""

import math
import os
import random
import tempfile
import time
from pathlib import Path

from mcp_server.audit_log import FILE_NAME, CallRecord
from mcp_server.audit_log.lines import line_of, new_call_id
from tests.support.page import Ui, chromium

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "page.png"
ROWS = 6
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


def a_days_calls(now: float) -> list[CallRecord]:
    """Two stretches of work, of which the second goes on."""
    chance, moments = random.Random(11), []
    for minute in range(24 * 60, 0, -1):
        hours = minute / 60
        rate = 2.6 * math.exp(-(((hours - 19.5) / 2.4) ** 2)) + 3.4 * math.exp(-(((hours - 2) / 2.8) ** 2))
        for _ in range(round(rate * chance.uniform(0, 2))):
            moments.append(now - 60 * minute + chance.uniform(0, 60))
    calls = [a_call(chance, moment) for moment in sorted(moments)]
    latest_failure = max(place for place, call in enumerate(calls) if call.cause)
    calls.insert(-2, calls.pop(latest_failure))  # so that the picture has one
    return [call._replace(time=moment) for call, moment in zip(calls, sorted(moments), strict=True)]


def a_call(chance: random.Random, moment: float) -> CallRecord:
    [(server, tool, _, tokens, milliseconds, failing)] = chance.choices(TOOLS, [row[2] for row in TOOLS])
    outcome, cause, tokens = "ok", None, round(tokens * chance.lognormvariate(0, 0.4))
    if chance.random() < failing:
        outcome, cause, tokens = "error", chance.choice(["tool_error", "arguments"]), chance.randint(20, 60)
    took = round(milliseconds * chance.lognormvariate(0, 0.4), 1)
    call = CallRecord(moment, "default", tool, "flat", outcome, took, 4 * tokens, tokens, tokens, server, bool(server))
    return call._replace(id=new_call_id(), cause=cause, client=chance.choice(["claude-code", "claude-code", "codex"]))


def main() -> None:
    with tempfile.TemporaryDirectory() as home, chromium() as browser:
        Path(home, FILE_NAME).write_bytes(b"".join(line_of(call._asdict()) for call in a_days_calls(time.time())))
        for name in [name for name in os.environ if name.startswith(("ARIEL_", "XDG_"))]:
            del os.environ[name]
        with Ui("--data-dir", home, env={"HOME": home}) as ui:
            page = browser.new_page(viewport={"width": 1280, "height": 800}, device_scale_factor=1.5)
            page.goto(ui.link)
            page.goto(ui.url("/calls"))
            assert page.locator(".chart").count() == 3 and home not in page.content()
            row = page.locator(".calls tbody tr").nth(ROWS - 1).bounding_box()
            assert row
            page.set_viewport_size({"width": 1280, "height": round(row["y"] + row["height"])})
            page.screenshot(path=PICTURE)


if __name__ == "__main__":
    main()
