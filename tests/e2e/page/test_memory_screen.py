"""The Memory screen on a real store. An agent's calls, or `ariel memory`, check each change."""

import pytest
from playwright.sync_api import expect

from tests.support.page import HOSTILE, HOSTILE_SHOWN, check_accessible, follow
from tests.support.repositories import repository
from tests.support.stores import files_holding, rows, store_of


@pytest.fixture
def bank(start, tmp_path, monkeypatch):
    monkeypatch.setenv("ARIEL_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.chdir(repository(tmp_path / "bank"))
    return start(expose="all")


@pytest.fixture
def shop(start, tmp_path, monkeypatch, bank):
    """An agent in the folder where the page and the commands run."""
    monkeypatch.chdir(repository(tmp_path / "shop"))
    return start(expose="all")


@pytest.fixture
def open_memory(page, start_ui):
    def open_memory(path="", *flags):
        ui = start_ui(*flags)
        page.goto(ui.link)
        page.goto(ui.url(f"/memory{path}"))
        return ui

    return open_memory


def remember(agent, key, value, **more):
    return agent("memory_remember", key=key, value=value, **more)["entry_id"]


def value(agent, key):
    return agent("memory_fact_blame", key=key)["value"]


def names(page):
    return page.locator(".memories strong").all_text_contents()


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    follow(page, "button", "Search")


def save(page, text, button="Save"):
    page.get_by_role("textbox", name="Text").fill(text)
    follow(page, "button", button)


def test_looking_creates_no_store_and_says_what_to_do(page, open_memory, tmp_path):
    ui = open_memory("", "--data-dir", tmp_path / "unused")
    expect(page.get_by_text("ariel install CLIENT")).to_be_visible()
    search(page, "tea")
    expect(page.get_by_role("heading", name="Nothing matches")).to_be_visible()
    page.goto(ui.url("/memory/1"))
    expect(page.get_by_role("heading", name="No such memory")).to_be_visible()
    page.goto(ui.url("/memory?project=nosuch"))
    expect(page.locator(".empty p")).to_have_text(
        "User 'default' has no project 'nosuch'. No project has a record yet."
    )
    follow(page, "link", "Show all projects")
    assert not list(tmp_path.rglob("ariel.db*"))


def test_browsing_and_searching_show_what_the_command_does_and_change_nothing(page, open_memory, cli, bank, shop):
    for number in range(55):
        remember(shop, f"shelf {number}", f"Shelf {number} holds tea")
    remember(bank, "vault", "The vault holds quokka coins")
    remember(bank, "language", "Answer in German", everywhere=True)
    remember(shop, "door", "blue heron", visibility="private")
    remember(shop, "drink", "Bob likes mate", user_id="bob")
    remember(shop, HOSTILE, HOSTILE)
    with store_of(shop) as store:
        before = rows(store)

    def listed(*words):
        return [row["name"].replace(HOSTILE, HOSTILE_SHOWN) for row in cli.json("memory", *words)["memories"]]

    ui = open_memory()
    first = names(page)
    follow(page, "link", "Next")
    both = first + names(page)
    assert both == listed("list", "--limit", 100)
    assert len(first) == 50 and "language" in both and "vault" not in both
    follow(page, "link", "Withheld 1")
    assert names(page) == ["door"] and "heron" not in page.content()

    search(page, "tea")
    follow(page, "link", "Next")
    page.locator(".memories a").first.click()
    follow(page, "link", "Edit")
    follow(page, "link", "Cancel")
    with page.expect_navigation():
        page.locator(".back").click()
    assert names(page) == listed("search", "tea", "--limit", 200)[50:]
    search(page, "heron")
    assert names(page) == []
    search(page, "quokka")
    follow(page, "link", "Look in 1 other project too")
    assert names(page) == ["vault"]
    check_accessible(page)
    traces = [page.url, page.title()]
    page.locator(".memories a").click()
    expect(page.get_by_role("region", name="Text")).to_have_text("The vault holds quokka coins")
    traces += [page.url, page.title(), str(page.context.cookies()), ui.log]
    assert not [trace for trace in traces if "quokka" in trace or "vault" in trace]
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("quokka")

    follow(page, "link", "Clear the search")
    follow(page, "link", "Everywhere Only what holds in all")
    assert names(page) == listed("list", "--project", "none") == ["language"]
    page.get_by_role("combobox", name="User", exact=True).select_option("bob")
    follow(page, "button", "Switch")
    assert names(page) == ["drink"]
    looked = cli.json("log", "--user-id", "bob")["calls"][0]
    assert (looked["tool"], looked["client"]) == ("memory list", "ariel ui") and looked["actor"].startswith("operator:")

    page.goto(ui.url("/memory"))
    page.locator(".memories a").filter(has_text="onerror").click()
    expect(page.get_by_role("region", name="Text")).to_have_text(HOSTILE_SHOWN)
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE_SHOWN)
    assert page.locator("main img, main script").count() == 0
    with store_of(shop) as store:
        assert rows(store) == before


def test_an_edit_keeps_whitespace_is_masked_and_can_be_undone(page, open_memory, cli, shop):
    original = f"\n  first\t \r\nsecond\n\r\n</textarea>{HOSTILE} \u00a0\u200b\U000e0073東\r\n\r\n"
    number = remember(shop, "steps", original, importance=0.9)
    assert value(shop, "steps") == original
    open_memory(f"/{number}/edit")
    follow(page, "button", "Save")
    expect(page.get_by_role("status")).to_contain_text("is unchanged")

    follow(page, "link", "Edit")
    page.keyboard.press("Control+End")
    page.keyboard.type("password=hunter22")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("with a credential masked")
    assert value(shop, "steps") == original + "password=[masked]"
    shown = cli.json("memory", "show", "steps")
    assert (shown["importance"], shown["history"][0]["by"]) == (0.9, "ariel ui")
    expect(page.locator(".history ins")).to_have_text("+password=[masked]")
    check_accessible(page)

    follow(page, "button", "Undo the last change")
    assert value(shop, "steps") == original
    follow(page, "link", "Edit from this version")
    follow(page, "button", "Save")
    assert value(shop, "steps") == original + "password=[masked]"


def test_a_refused_edit_keeps_the_text_and_overwrites_nothing(page, open_memory, cli, shop, monkeypatch):
    monkeypatch.setenv("ARIEL_MAX_TEXT_BYTES", "1000")
    number = remember(shop, "city", "Lives in Porto")
    open_memory(f"/{number}/edit")
    text = page.get_by_role("textbox", name="Text")
    refused = {"the password is over the rainbow": "may be a password", " \n ": "is empty", "東" * 150_000: "limit"}
    for mine, cause in refused.items():
        save(page, mine)
        expect(page.get_by_role("alert")).to_contain_text(cause)
        assert (text.input_value(), value(shop, "city")) == (mine, "Lives in Porto")

    remember(shop, "city", "Lives in Oslo")
    save(page, "Lives in Bern")
    expect(page.get_by_role("alert")).to_contain_text("changed by someone else")
    expect(page.get_by_role("group", name="What is stored now")).to_have_text("Lives in Oslo")
    assert (text.input_value(), value(shop, "city")) == ("Lives in Bern", "Lives in Oslo")
    check_accessible(page)
    follow(page, "button", "Replace it with my text")
    assert value(shop, "city") == "Lives in Bern"

    follow(page, "link", "Edit")
    cli.json("memory", "forget", "city", "--erase")
    save(page, "Lives in Graz")
    expect(page.get_by_role("alert")).to_contain_text("no longer here")
    assert text.input_value() == "Lives in Graz"
    assert cli.json("memory", "list", "--all")["total"] == 0


def test_a_memory_is_moved_forgotten_restored_and_erased(page, open_memory, cli, bank, shop):
    taken = remember(bank, "pet", "A cat")
    number = remember(shop, "pet", "A quokka")
    shop("think", text="# Feeding times\n" + "Hay at noon. " * 400)
    ui = open_memory()
    assert page.locator(".memories").inner_text().count("Feeding times") == 1
    page.goto(ui.url(f"/memory/{number}"))

    def move(target):
        page.get_by_label("Move to").select_option(label=target)
        follow(page, "button", "Move")

    move("bank")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was moved")
    cli.json("memory", "forget", taken, "--project", "bank")
    move("bank")
    assert value(bank, "pet") == "A quokka" and shop.error("memory_fact_blame", key="pet")
    move("Everywhere")
    assert value(shop, "pet") == "A quokka"
    move("shop (this folder)")
    assert cli.json("memory", "show", "pet")["project"] == "shop"

    remember(shop, "pet", "A tame quokka")
    follow(page, "button", "Forget")
    expect(page.get_by_role("alert")).to_contain_text("has changed meanwhile")
    follow(page, "button", "Forget")
    assert shop("dream", query="quokka")["result_count"] == 0
    page.goto(ui.url("/memory?all=1&state=forgotten"))
    assert "quokka" not in page.content()
    page.locator(".memories a").filter(has_text="shop").click()
    expect(page.locator(".history strong").first).to_have_text("Forget")
    follow(page, "button", "Restore")
    expect(page.get_by_role("status")).to_contain_text("is back from the bin")
    assert value(shop, "pet") == "A tame quokka"

    page.goto(ui.url("/memory"))
    search(page, "quokka")
    searched = page.url
    page.locator(".memories a").click()
    follow(page, "link", "Erase…")
    expect(page.get_by_text("This cannot be undone")).to_be_visible()
    check_accessible(page)
    assert value(shop, "pet") == "A tame quokka"
    follow(page, "button", "Erase for good")
    expect(page.get_by_role("status")).to_contain_text("is erased")
    assert not files_holding(shop, "quokka")
    page.goto(searched)
    expect(page.get_by_text("no longer kept")).to_be_visible()
    assert "quokka" not in page.content()


def test_in_read_only_mode_nothing_is_offered_or_changed(page, open_memory, shop, tmp_path):
    number = remember(shop, "city", "Lives in Porto")
    config = tmp_path / "ariel.toml"
    config.write_text("")
    open_memory(f"/{number}", "--config", config)
    config.write_text("[mcp]\nread_only = true")
    follow(page, "button", "Forget")
    expect(page.get_by_role("alert")).to_contain_text("read-only")
    expect(page.get_by_role("button")).to_have_count(0)
    assert value(shop, "city") == "Lives in Porto"

    ui = open_memory("", "--read-only")
    for form in ("edit", "erase"):
        page.goto(ui.url(f"/memory/{number}/{form}"))
        expect(page.get_by_role("status")).to_contain_text("read-only")
        expect(page.get_by_role("button")).to_have_count(0)
