"""Who may use the page."""

from playwright.sync_api import expect

from tests.support.page import check_accessible


def test_a_link_opens_the_page_and_leaves_the_address_bar(start_ui, page):
    ui = start_ui()
    page.goto(ui.link)
    expect(page.get_by_role("heading", level=1)).to_have_text("Servers")
    assert page.url == ui.url("/servers")
    assert page.evaluate("document.cookie") == ""
    check_accessible(page)
