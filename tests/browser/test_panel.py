"""The side panel: docked at 1440 px, and over the page at 1100 px."""

import re

import pytest
from playwright.sync_api import expect

QUESTION = "top 5 nations by order total"


@pytest.fixture
def visit(new_chat):
    def open_page(user, path, width):
        page = new_chat(user, own_tab=True).page
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path)
        return page, page.get_by_role("dialog", name="Assistant"), page.frame_locator("#side-panel iframe")

    return open_page


def test_docked_it_outlives_navigation_and_shares_its_thread_with_the_chat_page(visit):
    page, panel, frame = visit("analyst", "/requests", 1440)
    assert page.frames[1].url in ("", "about:blank")
    page.get_by_role("button", name="Assistant").click()
    expect(frame.locator("textarea")).to_be_focused()
    expect(frame.locator(".context")).to_have_text("Context: My requests")
    main = page.locator("#main").bounding_box()
    assert main["x"] + main["width"] == panel.bounding_box()["x"]
    page.keyboard.type(f"{QUESTION}\n")
    expect(frame.locator(".rows tbody tr")).to_have_count(5)

    page.get_by_role("link", name="Expand to the chat page").click()
    expect(page.locator(".question")).to_have_text([QUESTION])
    expect(page.locator(".context")).to_have_text("Context: My requests")
    page.get_by_role("link", name="Account").click()
    page.get_by_role("button", name="Assistant").click()
    page.get_by_role("link", name="Documents").click()
    expect(frame.locator(".question")).to_have_text([QUESTION])
    expect(frame.locator("textarea")).not_to_be_focused()
    page.get_by_title("Dark theme").click()
    expect(frame.locator("html")).to_have_attribute("data-theme", "dark")
    panel.get_by_role("button", name="New chat").click()
    expect(frame.locator(".question")).to_have_count(0)


def test_on_a_narrow_admin_page_it_overlays_and_closes_by_a_click_outside_or_escape(visit):
    page, panel, frame = visit("admin", "/admin/governance/grant/", 1100)
    ask_ai = page.get_by_role("link", name="Ask AI")
    ask_ai.click()
    expect(frame.locator(".context")).to_have_text("Context: Grants")
    expect(page.locator("#side-panel:modal")).to_be_visible()
    frame.get_by_role("button", name="Remove the context").click()
    expect(frame.locator(".context")).to_have_count(0)
    page.keyboard.press("Escape")
    expect(panel).to_be_hidden()
    expect(ask_ai).to_be_focused()
    page.get_by_role("button", name="Assistant").click()
    expect(panel).to_be_visible()
    page.mouse.click(300, 400)
    expect(panel).to_be_hidden()


def test_a_plain_link_sends_nothing_until_asked_and_then_its_long_sql(chat, scripted):
    sql = f"SELECT {'price+' * 1400}1"
    chat.page.goto(f"/ai/chat?page=sql-editor&sql={sql.replace('+', '%2B')}&error=<b>no</b>")
    expect(chat.page.locator(".context summary")).to_have_text("Context: SQL editor")
    expect(chat.page.locator(".context pre")).to_contain_text("error: <b>no</b>")
    expect(chat.page).to_have_url(re.compile("/ai/chat$"))
    expect(chat.turns).to_have_count(0)
    scripted.script("It adds.")
    chat.button("Explain what this SQL does").click()
    expect(chat.text).to_have_text("It adds.")
    assert sql in scripted.requests[-1]["messages"][-1]["content"]
