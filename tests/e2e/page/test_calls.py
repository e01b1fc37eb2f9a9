"""The Calls screen, over real calls. What it shows and replays is checked against `ariel log` and the server."""

import re
import time

from playwright.sync_api import expect

from mcp_server.audit_log import CallRecord
from mcp_server.audit_log.files import append_lines
from mcp_server.audit_log.lines import line_of, new_call_id
from tests.support.page import HOSTILE, HOSTILE_SHOWN, check_accessible, follow
from tests.support.upstreams import tool

SECRET = "plain-words-that-are-secret"
_DAY = 86_400


def write_calls(data, count, name, *, age=0, outcome="ok", tokens=10, server="shop", owner="default"):
    call = CallRecord(time.time() - age, owner, name, "flat", outcome, 1.5, 4 * tokens, tokens, tokens, server)
    append_lines(data, b"".join(line_of(call._replace(id=new_call_id())._asdict()) for _ in range(count)), 10**9)


def open_calls(page, ui):
    page.goto(ui.link)
    follow(page, "link", "Calls")


def test_calls_are_charted_filtered_and_paged(fronts, start_ui, page):
    open_calls(page, start_ui(*fronts.place))
    expect(page.locator(".empty")).to_contain_text("No calls yet")
    write_calls(fronts.data, 7, "old", age=3 * _DAY)
    write_calls(fronts.data, 2, HOSTILE, age=5 * 3600, tokens=2000, server="mall", owner="ann")
    write_calls(fronts.data, 3, "pay", age=3 * 3600, outcome="error")
    write_calls(fronts.data, 60, "buy", age=3 * 3600)
    rows, totals = page.locator(".calls tbody tr"), page.locator(".chart strong")

    expect(totals).to_have_text(["65", "3", "4,630"])
    expect(page.locator(".ranking a")).to_have_text([HOSTILE_SHOWN, "buy", "pay"])
    few, many = (bar.bounding_box() for bar in page.locator(".chart").first.locator("rect").all())
    assert few["x"] < many["x"] and 20 < many["height"] / few["height"] < 40
    page.get_by_text("Show as a table").click()
    expect(page.get_by_label("Calls over time", exact=True).locator("td")).to_have_text(
        ["2", "0", "4,000", "63", "3", "630"]
    )

    expect(rows).to_have_count(50)
    follow(page, "link", "Older")
    expect(rows).to_have_count(15)
    rows.locator("a").first.click()
    page.locator(".back").click()
    expect(rows).to_have_count(15)
    check_accessible(page)
    follow(page, "link", "7 days")
    expect(totals.first).to_have_text("72")

    page.get_by_label("Failed only").check()
    follow(page, "button", "Filter")
    rows.locator("a").first.click()
    page.locator(".back").click()
    expect(rows.locator("a")).to_have_text(["pay"] * 3)
    follow(page, "link", "Clear")
    page.get_by_label("Server").select_option("shop")
    page.get_by_label("Tool", exact=True).fill("o*")
    follow(page, "button", "Filter")
    expect(rows.locator("a")).to_have_text(["old"] * 7)
    page.get_by_label("Owner").fill("ann")
    follow(page, "button", "Filter")
    expect(page.locator(".empty")).to_contain_text("No call fits")
    page.go_back()
    expect(totals).to_have_text(["7", "0", "70"])


def test_calls_arrive_without_moving_the_reader_until_paused(fronts, start_ui, page):
    write_calls(fronts.data, 49, "earlier", age=60)
    page.clock.install()
    open_calls(page, start_ui(*fronts.place))
    links = page.locator(".calls tbody a")
    read = page.locator(f"#{page.locator('.calls tbody tr').nth(30).get_attribute('id')} a")
    read.focus()
    place = read.bounding_box()

    write_calls(fronts.data, 5, "later")
    expect(links.first).to_have_text("later")
    expect(read).to_be_focused()
    assert abs(read.bounding_box()["y"] - place["y"]) < 2 and page.evaluate("scrollY") > 0

    links.last.focus()
    write_calls(fronts.data, 1, "held")
    for _ in range(2):  # the second is asked for once the first has been dealt with
        page.wait_for_event("response")
    expect(links.last).to_be_focused()
    assert links.first.inner_text() == "later"
    read.focus()
    expect(links.first).to_have_text("held")

    page.get_by_role("button", name="Pause").click()
    write_calls(fronts.data, 1, "paused")
    asked = []
    page.on("request", asked.append)
    page.clock.run_for(60_000)
    assert links.first.inner_text() == "held" and not asked
    page.get_by_role("button", name="Resume").click()
    expect(links.first).to_have_text("paused")

    fronts.config.write_text("[servers")
    expect(page.get_by_role("alert")).to_contain_text("cannot be brought up to date")
    page.reload()
    expect(page.locator(".notice.bad")).to_contain_text("ariel.toml")


def test_a_call_is_opened_and_replayed(fronts, start_ui, page, cli):
    tools = [tool("pid", annotations={"readOnlyHint": True}), tool("echo")]
    server = fronts.server(tools=tools)
    fronts.configure({"fx": server.entry | {"env": {"API_TOKEN": SECRET}}})
    open_calls(page, start_ui(*fronts.place))
    client = fronts.join("--no-shared", "--record", "--expose", "agent,upstreams")
    client("think", text="A memory's own words")
    client("fx_echo", text=SECRET)
    pid = client("fx_pid")
    client("fx_echo", text=HOSTILE)
    links = page.locator(".calls tbody a")
    expect(links).to_have_text(["fx_echo", "fx_pid", "fx_echo", "think"])
    hostile, reading, secret, memory = (f"{page.url}/{call['id']}" for call in cli.json("log", *fronts.place)["calls"])

    links.first.click()
    page.wait_for_url(hostile)
    for part in ("Arguments", "Result"):
        expect(page.get_by_label(part, exact=True)).to_contain_text(HOSTILE_SHOWN.partition("\\")[0])
    assert "\x1b" not in page.content() and "\u202e" not in page.content()
    follow(page, "button", "Replay")
    expect(page.locator(".notice.warn").first).to_contain_text("can write")
    assert len(server.calls("echo")) == 2
    follow(page, "button", "Run it again")
    expect(page.locator("#difference h2")).to_have_text("The answer is the same")
    assert len(server.calls("echo")) == 3

    page.goto(reading)
    follow(page, "button", "Replay")
    page.reload()
    expect(page.locator("del")).to_contain_text(str(pid))
    expect(page.locator("ins")).to_have_text(re.compile(rf"\+(?!{pid}$)\d+"))
    check_accessible(page)
    latest = cli.json("log", *fronts.place)["calls"][0]
    assert page.url.endswith(latest["id"]) and reading.endswith(latest["replay_of"])
    assert latest["client"] == "ariel ui" and len(server.calls("pid")) == 2

    page.goto(secret)
    assert SECRET not in page.content()
    follow(page, "button", "Replay")
    expect(page.locator("#outcome")).to_contain_text("cannot be replayed")
    page.goto(memory)
    expect(page.locator(".empty")).to_contain_text("memory's text")
    assert "own words" not in page.content() and len(server.calls("echo")) == 3

    fronts.configure({"fx": server.entry | {"env": {"API_TOKEN": SECRET + "2"}}})
    for address, outcome in ((hostile, "could write to another target"), (reading, "Replayed in")):
        page.goto(address)
        follow(page, "button", "Replay")
        expect(page.locator("#outcome")).to_contain_text(outcome)
        expect(page.locator("#outcome")).to_contain_text("the variable API_TOKEN")
    assert (len(server.calls("echo")), len(server.calls("pid"))) == (3, 3)
