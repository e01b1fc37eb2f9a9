"""Take the README's picture of the page, docs/page.png: `PYTHONPATH=. python scripts/page_picture.py`.

It is a real `ariel ui` in Chromium. The day's calls are made up, and written to the audit log of a scratch home.
"""

import math
import os
import random
import tempfile
import time
from pathlib import Path

from benchmarks.made_up_calls import write_calls
from tests.support.page import Ui, chromium

PICTURE = Path(__file__).parents[1] / "docs" / "page.png"


def working_day(now: float) -> list[float]:
    """The times of calls in two stretches of work, of which the second goes on."""
    chance, moments = random.Random(11), []
    for minute in range(24 * 60, 0, -1):
        hours = minute / 60
        rate = 2.6 * math.exp(-(((hours - 19.5) / 2.4) ** 2)) + 3.4 * math.exp(-(((hours - 2) / 2.8) ** 2))
        for _ in range(round(rate * chance.uniform(0, 2))):
            moments.append(now - 60 * minute + chance.uniform(0, 60))
    return sorted(moments)


def main() -> None:
    with tempfile.TemporaryDirectory() as home, chromium() as browser:
        write_calls(Path(home), working_day(time.time()))
        for name in [name for name in os.environ if name.startswith(("ARIEL_", "XDG_"))]:
            del os.environ[name]
        with Ui("--data-dir", home, env={"HOME": home}) as ui:
            page = browser.new_page(viewport={"width": 1280, "height": 800}, device_scale_factor=1.5)
            page.goto(ui.link)
            page.goto(ui.url("/calls"))
            assert page.locator(".chart").count() == 3 and home not in page.content()
            page.screenshot(path=PICTURE)


if __name__ == "__main__":
    main()
