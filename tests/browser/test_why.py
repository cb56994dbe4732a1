from playwright.sync_api import expect

from tests.support.programs import wait_until


def test_an_alert_opens_the_explanation_of_its_change_once(chat):
    page = chat.page
    alert = page.get_by_role("link", name="Weekly conversions are under target")
    # The demo checks its alert as it starts.
    wait_until(lambda: page.goto("/notifications") and alert.count())
    alert.click()
    page.get_by_role("link", name="Why did it change?").click()
    expect(chat.text).to_contain_text("Conversions went from")
    expect(chat.last.locator("result-chart[data-type=waterfall] svg")).to_be_visible()
    page.reload()
    expect(chat.turns).to_have_count(1)

    page.goto("/ai/chat?why=%7B%22metric")
    expect(page.get_by_text("This link is incomplete.")).to_be_visible()


def test_the_data_tools_stay_as_they_were_left(chat):
    editor = chat.page.get_by_role("link", name="SQL editor")
    expect(editor).to_be_hidden()
    chat.page.locator("#data-tools summary").click()
    chat.page.reload()
    expect(editor).to_be_visible()
