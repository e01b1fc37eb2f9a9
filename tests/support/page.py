"""The real `ariel ui`, and Debian's Chromium to drive it. tests/e2e/page/conftest.py makes fixtures of them."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import sync_playwright

from tests.support.log_file import LogFile
from tests.support.wire import ARIEL

CHROMIUM = Path("/usr/bin/chromium")
HOSTILE = "<img src=x onerror=alert(1)></pre><script>alert(2)</script>\x1b[31m\u202egnp"
HOSTILE_SHOWN = r"<img src=x onerror=alert(1)></pre><script>alert(2)</script>\x1b[31m\u202egnp"
_SERIOUS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter(fault => ["serious", "critical"].includes(fault.impact))
    .flatMap(fault => fault.nodes.map(node => `${fault.id}: ${node.html} ${node.failureSummary}`))"""
_OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"


class Ui:
    """`with Ui("--config", path) as ui:`. `ui.link` is the one that it printed, and `ui.url("/calls")` a view."""

    def __init__(self, *arguments, browser=False, env=None, **popen):
        self._stderr = LogFile()
        self.process = subprocess.Popen(
            [ARIEL, "ui", *([] if browser else ["--no-browser"]), *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            text=True,
            env=os.environ | (env or {}),
            **popen,
        )

    def __enter__(self):
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.log
        self.origin = f"http://{urlsplit(self.link).netloc}"
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate(timeout=60)
        log = self.log
        self._stderr.close()
        assert "Traceback" not in log, log

    @property
    def log(self):
        return self._stderr.text

    def url(self, path):
        return self.link.partition("/?")[0] + path

    def new_link(self):
        print(file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()


@contextmanager
def chromium():
    """With a home and a profile of its own. It can resolve no name, so it reaches only 127.0.0.1."""
    with tempfile.TemporaryDirectory(prefix="ariel-browser-") as home, sync_playwright() as playwright:
        arguments = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=arguments, env={"HOME": home, "PATH": os.defpath}
        )
        yield browser
        browser.close()


def follow(page, role, name):
    """Click a link or a button, and wait for the page that it leads to."""
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).click()


def check_accessible(page):
    """In light and dark, at 400 and 1,600 pixels: axe finds nothing serious, and the page does not scroll sideways."""
    before = page.viewport_size
    page.evaluate(AXE_SCRIPT)
    for width in (400, 1600):
        page.set_viewport_size({"width": width, "height": 900})
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            faults = page.evaluate(_SERIOUS)
            assert not faults, f"in {scheme} at {width}: {faults}"
        assert page.evaluate(_OVERFLOW) <= 0, f"it scrolls sideways at {width}"
    page.set_viewport_size(before)
