import re

import httpx
from playwright.sync_api import expect


def test_only_a_plain_enter_sends(chat):
    keyboard = chat.page.context.new_cdp_session(chat.page)
    chat.box.fill("월별 매")
    keyboard.send("Input.imeSetComposition", {"text": "출", "selectionStart": 1, "selectionEnd": 1})
    keyboard.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13})
    keyboard.send("Input.insertText", {"text": "출"})
    chat.box.dispatch_event("keydown", {"key": "Enter", "keyCode": 229})  # as Safari ends a composition
    chat.box.press("Shift+Enter")
    expect(chat.box).to_have_value("월별 매출\n")
    expect(chat.turns).to_have_count(0)
    chat.box.press("Enter")
    expect(chat.last.locator(".question")).to_have_text("월별 매출")
    expect(chat.last.locator("result-chart[data-type=line] svg")).to_be_visible()


def test_an_overlong_message_stays_in_the_composer(chat):
    chat.send("가" * 4001)
    expect(chat.page.get_by_role("alert")).to_contain_text("4,000 characters")
    expect(chat.box).to_have_value("가" * 4001)


def test_threads_are_opened_renamed_searched_and_deleted(new_chat):
    chat = new_chat("steward").open()
    page, titles = chat.page, chat.page.locator("#threads li a")
    chat.ask("order count by region")
    page.get_by_role("link", name="New chat").click()
    chat.ask("sales by brand")
    expect(titles).to_have_text(["sales by brand", "order count by region"])
    page.go_back()
    expect(chat.turns.locator(".question")).to_have_text(["order count by region"])
    page.go_forward()
    expect(chat.turns.locator(".question")).to_have_text(["sales by brand"])

    chat.button("Rename").first.press("Enter")
    page.get_by_label("Chat name").fill("<b>브랜드</b> 보고서")
    page.keyboard.press("Enter")
    expect(page.locator("#heading")).to_have_text("<b>브랜드</b> 보고서")
    page.get_by_label("Search chats").fill("보고서")
    expect(titles).to_have_text(["<b>브랜드</b> 보고서"])

    chat.button("Delete").press("Enter")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No chats match.")).to_be_visible()
    expect(chat.turns).to_have_count(0)
    page.reload()
    expect(titles).to_have_text(["order count by region"])


def test_language_and_theme_are_kept(new_chat):
    chat = new_chat(own_tab=True)
    chat.page.emulate_media(color_scheme="dark")
    chat.open()
    root = chat.page.locator("html")
    expect(root).to_have_attribute("data-theme", "dark")
    chat.ask("order count by region")
    chat.button("Light theme").click()
    chat.button("한국어").click()
    expect(chat.last.locator(".badge")).to_have_text("인증됨")
    expect(root).to_have_attribute("data-theme", "light")
    chat.page.evaluate("localStorage.clear()")


def test_a_phone_gets_a_drawer_and_no_sideways_scroll(new_chat):
    chat = new_chat(own_tab=True)
    chat.page.set_viewport_size({"width": 360, "height": 720})
    chat.open().ask("daily marketing data")
    assert chat.page.locator("html, .scroller").evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)")
    expect(chat.page.locator("#sidebar")).to_be_hidden()
    chat.button("Menu").click()
    chat.page.get_by_role("link", name="New chat").click()
    expect(chat.page.locator("#sidebar")).to_be_hidden()
    expect(chat.turns).to_have_count(0)


def test_long_lists_are_read_page_by_page(new_chat):
    chat = new_chat("admin", own_tab=True)
    chat.page.route(
        re.compile(r"/(threads|messages)(\?|$)"),
        lambda route: route.continue_(url=str(httpx.URL(route.request.url).copy_set_param("page_size", 1))),
    )
    chat.open().ask("member count")
    chat.page.get_by_role("link", name="New chat").click()
    chat.ask("clicks")
    chat.ask("conversions")
    chat.page.reload()
    expect(chat.turns.locator(".question")).to_have_text(["clicks", "conversions"])
    chat.button("Show more").click()
    expect(chat.page.locator("#threads li a")).to_have_text(["clicks", "member count"])
