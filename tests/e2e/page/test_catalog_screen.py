"""The Catalog screen, held against what a real `ariel serve` sends and what the commands report."""

import json
import re
import shlex
import sys

import pytest
from playwright.sync_api import expect

from tests.support.console import REPLAY, tool, with_servers
from tests.support.page import HOSTILE, HOSTILE_SHOWN, check_accessible, follow
from tests.support.upstreams import Fixtures
from tests.support.wire import ARIEL, Wire, serve

SHOP = [tool("list_orders", "List the orders."), tool("delete_order", "Delete an order.")]


@pytest.fixture
def config(tmp_path, monkeypatch):
    path = with_servers(tmp_path, {"shop": SHOP}, mcp={"expose": "wiki,shop"})
    monkeypatch.setenv("ARIEL_CONFIG", str(path))
    return path


@pytest.fixture
def open_catalog(page, start_ui):
    def open_catalog(path="/catalog"):
        ui = start_ui()
        page.goto(ui.link)
        page.goto(ui.url(path))
        return ui

    return open_catalog


def try_out(page, expose, meta="0", profile=False):
    if not page.get_by_label("Meta").is_visible():
        page.get_by_text("Try other settings").click()
    page.get_by_label("Meta").select_option(meta)
    page.get_by_label("As a profile").set_checked(profile)
    page.get_by_label("Expose").fill(expose)
    with page.expect_navigation():
        page.get_by_label("Expose").press("Enter")


def column(page, table, selector):
    return page.get_by_role("group", name=table, exact=True).locator(f"tbody {selector}").all_text_contents()


def copied(page, label):
    page.get_by_role("button", name=f"Copy: {label}").click()
    expect(page.get_by_role("button", name=f"Copy: {label}")).to_have_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def cost(page, which):
    return int(page.get_by_role("region", name=which).locator(".figure strong").text_content().replace(",", ""))


def test_slots_tiers_and_tools_are_those_of_the_commands(page, open_catalog, config, cli, tmp_path):
    with Fixtures(tmp_path) as fixtures:
        entry = fixtures.server().entry
        with Wire([ARIEL, "wrap", "fx", "--", entry["command"], *entry["args"]]) as client:
            wrapped = client.tools()
    usable = config.read_text()
    config.write_text(f"{usable}\n[servers.unusable]\n")
    open_catalog()
    expect(page.get_by_text("have not listed their tools here yet")).to_contain_text("shop")
    expect(page.locator(".notice").filter(has_text="unusable")).to_have_count(1)
    config.write_text(usable)
    follow(page, "button", "Start them once")
    expect(page.get_by_role("status")).to_have_text("shop has 2 tools.")

    report = cli.json("catalog")
    listed = [*report["tools"], *report["wrapped"][0]["tools"]][:100]
    assert column(page, "Tools", "th a") == [row["name"] for row in listed]
    assert [text.strip() for text in column(page, "Tools", ".num")] == [f"{row['tokens']:,}" for row in listed]
    assert cost(page, "In force") == report["tokens"] + report["instructions_tokens"]

    follow(page, "link", "Tiers")
    agent = next(preset for preset in cli.json("tiers")["presets"] if preset["name"] == "agent")
    row = page.get_by_role("row").filter(has=page.get_by_role("link", name="agent", exact=True))
    assert row.locator(".num").all_text_contents()[:3] == [
        f"{agent[name]:,}" for name in ("tools", "flat_tokens", "collapsed_tokens")
    ]
    check_accessible(page)
    follow(page, "link", "shop")
    assert column(page, "Tools", "th a") == ["shop_list_orders", "shop_delete_order"]
    check_accessible(page)

    follow(page, "link", "Slots")
    assert column(page, "Slots", "th a") == [slot["name"] for slot in report["slots"]]
    check_accessible(page)
    follow(page, "link", "fx")
    follow(page, "link", wrapped[0]["name"])
    assert json.loads(copied(page, "Definition")) == wrapped[0]


def test_a_trial_shows_exactly_what_a_server_sends_with_the_copied_settings(page, open_catalog, config, cli, tmp_path):
    before = config.read_bytes()
    now = cli.json("catalog")
    open_catalog("/catalog/sent")
    trials = [
        ("Agent, -tool:shop_delete_order", "1", False, "Flags of ariel serve"),
        ("-tool:shop_list_orders,shop", "split", False, "A client's env block"),
        ("core", "0", True, "ariel.toml"),
    ]
    for expose, meta, profile, spelling in trials:
        try_out(page, expose, meta, profile)
        page.reload()
        page.get_by_text("Copy the tried settings").click()
        settings = copied(page, spelling)
        flags, env = [], {}
        if spelling == "ariel.toml":
            other = tmp_path / "other.toml"
            other.write_text(config.read_text().partition("[mcp]")[0] + settings)
            flags = ["--config", other]
        elif spelling == "A client's env block":
            env = json.loads(settings)
        else:
            flags = shlex.split(settings)
        with serve(*flags, env=env) as server:
            real = {"instructions": server.initialized["instructions"], "tools": server.tools()}
        shown = [json.loads(text) for text in page.locator(".definitions pre").all_text_contents()]
        assert {"instructions": copied(page, "Instructions"), "tools": shown} == real
        with page.expect_download() as download:
            page.get_by_role("link", name="Download as JSON").click()
        assert json.loads(download.value.path().read_bytes()) == real

    tried = cli.json("catalog", "--profile", "core")
    assert cost(page, "Tried") == tried["tokens"] + tried["instructions_tokens"]
    assert cost(page, "In force") == now["tokens"] + now["instructions_tokens"]
    check_accessible(page)
    page.go_back()
    expect(page.get_by_role("region", name="Tried")).to_contain_text("meta=split")
    assert config.read_bytes() == before


def test_a_bad_selection_has_its_error_at_the_field_and_a_hidden_tool_its_reason(page, open_catalog, config, cli):
    explained = cli.json("explain", "memory_backup")
    ui = open_catalog("/catalog?find=backup")
    try_out(page, "agent,-wikki")
    field = page.get_by_label("Expose")
    expect(field).to_have_value("agent,-wikki")
    expect(field).to_be_focused()
    expect(field).to_have_accessible_description(re.compile("Unknown name 'wikki'. Did you mean 'wiki'"))
    expect(page.get_by_role("region", name="Tried")).to_have_count(0)
    check_accessible(page)
    try_out(page, "agent,wikki")
    expect(field).to_have_accessible_description(re.compile("Unknown name 'wikki'.*It is ignored"))

    follow(page, "link", "Reset")
    follow(page, "link", "memory_backup")
    why = page.get_by_role("region", name="Why it is hidden")
    for part in (explained["reason"], explained["fix"], explained["decided_by"][0]["source"]):
        expect(why).to_contain_text(part)
    check_accessible(page)
    follow(page, "link", "Try that selection")
    expect(page.get_by_role("region", name="How it is shown")).to_contain_text("flat")

    for path, answer in (("?slot=gone", "There is no slot 'gone'"), ("/tool?name=thinkk", "Did you mean 'think'")):
        page.goto(ui.url(f"/catalog{path}"))
        expect(page.get_by_text(answer)).to_be_visible()


def test_a_thousand_tools_come_in_pages_and_their_markup_is_text(page, open_catalog, cli, tmp_path, monkeypatch):
    odd = tool(HOSTILE, HOSTILE + "\x85\u200b\U000e0073", properties={"long" * 40: {"type": "string"}})
    catalogs = {"big": [tool(f"step_{number}", f"Does step {number}.") for number in range(1000)], "odd": [odd]}
    monkeypatch.setenv("ARIEL_CONFIG", str(with_servers(tmp_path, catalogs, mcp={"memory": False})))
    with Wire([ARIEL, "wrap", "raw", "--", sys.executable, REPLAY, tmp_path / "catalogs.json", "odd"]) as client:
        client.tools()
    cli.json("catalog")
    ui = open_catalog()
    follow(page, "link", "Next")
    assert column(page, "Tools", "th a") == [f"big_step_{number}" for number in range(100, 200)]
    expect(page.get_by_text("101 to 200 of 1,002")).to_be_visible()
    page.get_by_label("Find").fill("step 777")
    follow(page, "button", "Filter")
    assert column(page, "Tools", "th a") == ["big_step_777"]

    page.goto(ui.url("/catalog?sort=tokens"))
    expect(page.locator("tbody .excerpt").first).to_contain_text("<img src=x onerror=alert(1)></pre><script>")
    follow(page, "link", HOSTILE_SHOWN)
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE_SHOWN)
    assert json.loads(copied(page, "Definition")) == odd
    expect(page.locator("p.text")).to_contain_text(r"\u200b\U000e0073")
    check_accessible(page)
    page.locator(".back").click()
    expect(page.get_by_label("Order")).to_have_value("tokens")
    page.goto(ui.url("/catalog/sent?page=11"))
    expect(page.locator(".definitions pre")).to_contain_text("<script>alert(2)</script>")
    expect(page.locator(".definitions pre")).to_contain_text(r"\u200b\udb40\udc73")
    assert page.locator("main img, main script").count() == 0
