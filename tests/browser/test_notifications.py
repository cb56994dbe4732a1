"""Making an alert from an answer and a tile, subscribing to a board, and reading what arrives."""

import re

from playwright.sync_api import expect

from tests.browser.test_boards import open_board, orders, tile


def open_newest(page, title):
    page.locator(".nav").get_by_role("link", name="Notifications").click()
    page.locator(".inbox").get_by_role("link", name=title).first.click()


def test_an_alert_is_made_from_an_answer_and_leads_to_why(chat):
    page = chat.page
    chat.ask("order total by month")
    chat.last.get_by_role("link", name="Alert me").click()
    expect(page.get_by_label("Measured by")).to_have_value("month")
    page.get_by_label("Alert me when it").select_option("unusual")
    expect(page.get_by_label("Threshold")).to_be_hidden()
    page.get_by_label("Alert me when it").select_option("above")
    page.get_by_label("Threshold").fill("1,000")
    page.get_by_role("button", name="Save").dblclick()
    row = page.get_by_role("row", name=re.compile("Monthly order total is above"))
    expect(row).to_contain_text("Firing")

    open_newest(page, "Alert: Monthly order total is above")
    expect(page.locator("result-chart[data-type=line] svg")).to_be_visible()
    page.get_by_role("link", name="Why did it change?").click()
    expect(chat.last.locator("result-chart[data-type=waterfall] svg")).to_be_visible()

    page.goto("/notifications/alerts")
    row.get_by_role("button", name="Delete").click()
    chat.form.get_by_role("button", name="Delete").click()
    expect(row).to_have_count(0)


def test_a_board_is_subscribed_to_without_cron_and_a_tile_offers_an_alert(chat):
    page = chat.page
    board = open_board(chat, "Friday numbers", orders("By region", group_by=["region"]))
    page.get_by_role("link", name="Subscribe").click()
    expect(page.get_by_label("Day of the month")).to_be_hidden()
    page.get_by_label("Day of the week").select_option(label="Friday")
    page.get_by_role("button", name="Save").dblclick()
    row = page.get_by_role("row", name="Friday numbers")
    expect(row).to_contain_text("Every Friday at 09:00")
    row.get_by_role("button", name="Send now").click()
    expect(page.locator("#subscriptions:not([data-live])")).to_be_visible()
    open_newest(page, "Friday numbers")
    expect(page.locator("[aria-roledescription=bar]")).to_have_count(5)

    page.goto(f"/boards/{board}")
    expect(tile(page, "By region").locator("svg").first).to_be_visible()
    tile(page, "By region").get_by_role("button", name="Tile menu").click()
    chat.form.get_by_role("button", name="Alert me").click()
    expect(page.get_by_text("An alert watches the total")).to_be_visible()
