import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.console import Cli
from tests.support.page import CHROMIUM, Ui, chromium

_PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop in this thread, so it must end before the tests of another module."""
    if not CHROMIUM.exists():
        if os.environ.get("CI"):
            pytest.fail(f"CI must test the page, but {CHROMIUM} is not installed")
        pytest.skip(f"{CHROMIUM} is not installed, so the page was not tested")
    expect.set_options(timeout=_PATIENCE_MS)
    with chromium() as running:
        yield running


@pytest.fixture
def start_ui():
    """`start_ui("--config", path)` runs `ariel ui` until the test ends."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Ui(*arguments, **options))


@pytest.fixture
def page(browser, start_ui):
    """A tab: `page.goto(ui.link)`. A console error, a dialog or a request to elsewhere fails the test.

    A test that expects one adds some of its words to `page.expected`.
    """
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        context.set_default_timeout(_PATIENCE_MS)
        tab = context.new_page()
        faults, visited, tab.expected = [], set(), []

        def note_request(request):
            address = urlsplit(request.url)
            if request.is_navigation_request() and address.hostname == "127.0.0.1":
                visited.add(address.netloc)
            if address.netloc not in visited:
                faults.append(f"a request to {request.url}")

        tab.on("request", note_request)
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        tab.on("pageerror", lambda error: faults.append(str(error)))
        tab.on("dialog", lambda dialog: (faults.append(f"a dialog: {dialog.message}"), dialog.dismiss()))
        yield tab
    assert [fault for fault in faults if not any(words in fault for words in tab.expected)] == []


class _CliInThread(Cli):
    """A command needs a thread with no event loop, and Playwright has one in this."""

    def __call__(self, *arguments):
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(super().__call__, *arguments).result()


@pytest.fixture
def cli(monkeypatch, capsys):
    return _CliInThread(monkeypatch, capsys)
