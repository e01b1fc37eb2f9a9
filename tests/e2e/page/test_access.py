"""Who may use the page. Each refusal is checked by its effect: a server that a request would have started."""

import shlex
import socket
import stat
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx2
import pytest
from playwright.sync_api import expect

from mcp_server.web.access import LINK_MINUTES, Access
from tests.support.page import check_accessible
from tests.support.remote_server import LoopbackServer, Reply
from tests.support.web import eventually
from tests.support.wire import run


@pytest.fixture
def http():
    with httpx2.Client(trust_env=False, timeout=60) as client:
        yield client


class OtherSite(LoopbackServer):
    """Another local web server."""

    def __init__(self):
        super().__init__()
        self.html, self.cookies = "", []

    def answer(self, request):
        self.cookies.append(request.headers.get("cookie"))
        return Reply(200, self.html, {"content-type": "text/html"})


def test_only_a_post_of_the_session_from_the_page_itself_changes_anything(fronts, start_ui, http):
    server = fronts.server()
    fronts.configure({"fx": server})
    ui = start_ui(*fronts.place)
    check, form, own = ui.url("/servers/check"), {"name": "fx"}, {"origin": ui.origin}

    for address in (ui.origin, ui.url("/servers"), ui.url("/?link=wrong"), f"{ui.origin}/static/../servers"):
        refused = http.get(address)
        assert refused.status_code == 403 and urlsplit(ui.url("")).path not in refused.text
    assert http.post(check, data=form, headers=own).status_code == 403
    assert http.post(check, data=form, headers=own | {"cookie": "ariel=wrong"}).status_code == 403
    assert http.get(ui.link, headers={"host": "ariel.example"}).status_code == 421

    assert http.get(ui.link).status_code == 303
    again = httpx2.get(ui.link, trust_env=False)
    assert again.status_code == 403 and "has been used" in again.text and "set-cookie" not in again.headers
    for origin in ("http://ariel.example", "http://127.0.0.1:1", "null", ui.origin.replace("http", "https")):
        assert http.post(check, data=form, headers={"origin": origin}).status_code == 403
        assert http.get(ui.url("/servers"), headers={"origin": origin}).status_code == 403
    assert http.post(check, data=form).status_code == 403
    assert http.post(check, data=form, headers=own | {"host": "ariel.example"}).status_code == 421
    assert http.get(check, params=form, headers=own).status_code == 405
    assert not server.journal.exists()

    assert http.post(check, data=form, headers=own).status_code == 303
    assert server.events("tools/list")
    for response in (again, http.get(ui.url("/servers")), http.get(ui.url("/nothing"))):
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        assert response.headers["cache-control"] == "no-store"


def test_a_link_expires():
    now = [0]
    access = Access(8000, clock=lambda: now[0])
    early, late = (access.new_link().partition("=")[2] for _ in range(2))
    now[0] = LINK_MINUTES * 60 - 1
    assert access.redeem(early)
    now[0] += 1
    assert not access.redeem(late)


def test_the_session_stays_with_its_own_page(fronts, start_ui, page):
    server = fronts.server()
    fronts.configure({"fx": server})
    ui, second = start_ui(*fronts.place), start_ui()
    page.goto(ui.url("/servers"))
    expect(page.get_by_role("heading")).to_have_text("This page needs a link")
    check_accessible(page)
    page.goto(ui.new_link())
    assert page.url == ui.url("/servers") and page.evaluate("document.cookie") == ""
    page.goto(second.link)
    page.goto(ui.url("/servers"))
    expect(page.locator("#server-fx")).to_be_visible()

    other = fronts.enter_context(OtherSite())
    other.html = f'<form method="post" action="{ui.url("/servers/check")}"><button name="name" value="fx">Go</button>'
    page.goto(other.origin)
    page.get_by_role("button").click()
    expect(page.locator("body")).to_contain_text("nothing was done")
    assert set(other.cookies) == {None} and not server.journal.exists()
    page.expected.append("403 (Forbidden)")


def test_the_browser_gets_its_link_through_a_private_file(tmp_path, start_ui, page):
    told, browser = tmp_path / "told", tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$@" > {shlex.quote(str(told))}')
    browser.chmod(0o755)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    ui = start_ui("--port", port, browser=True, env={"BROWSER": str(browser)})
    address = eventually(lambda: told.exists() and told.read_text().strip())
    path = Path(url2pathname(urlsplit(address).path))
    assert address.startswith("file:") and stat.S_IMODE(path.parent.stat().st_mode) == 0o700

    page.goto(address, wait_until="commit")
    page.wait_for_url(ui.url("/servers"))
    assert ui.origin == f"http://127.0.0.1:{port}"
    expect(page.get_by_role("heading", level=1)).to_have_text("Servers")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_in_viewport()

    ui.process.terminate()
    assert ui.process.wait(60) == 0 and not path.exists()
    expect(page.get_by_role("alert")).to_contain_text("lost its connection")
    page.expected += [address, "net::ERR_"]


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = run("ui", "--no-browser", "--port", port)
    assert refused.returncode == 2 and f"port {port}: address already in use" in refused.stderr
