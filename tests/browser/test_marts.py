from playwright.sync_api import expect

from tests.support.model_server import call

SQL = """SELECT r_name AS region, count(*) AS nations
FROM nation JOIN region ON r_regionkey = n_regionkey GROUP BY r_name"""


def test_a_mart_goes_from_chat_to_refresh_to_question(chat, scripted):
    page = chat.page
    scripted.script(
        call("create_data_mart", name="regional_sales", sql=SQL, schedule="daily 06:00"), "만들고 있습니다."
    )
    chat.ask("이 SQL로 regional_sales 마트 만들어줘", "waiting")
    assert chat.card.locator("dd").all_text_contents() == ["regional_sales", SQL, "daily 06:00"]
    thread = page.url
    chat.card.locator(".primary").click()
    page.goto(chat.text.get_by_role("link").get_attribute("href"))
    address, status = page.url, page.locator("#mart-status")
    try:
        expect(status).to_contain_text("Ready")
        expect(status).to_contain_text("Every day at 06:00")
        expect(page.locator("#mart-columns code")).to_have_text(["region", "nations"])

        chat.button("Refresh").click()
        expect(chat.button("Refresh")).to_be_visible()
        page.get_by_role("link", name="Run history").click()
        expect(page.locator("#runs .badge.done")).to_have_count(2)

        asked = "SELECT nations FROM regional_sales WHERE region = 'ASIA'"
        scripted.script(call("run_select_query", sql=asked), "Asia has 5.")
        page.goto(thread)
        expect(chat.turns).to_have_count(1)
        chat.ask("how many nations does regional_sales list for Asia?")
        assert chat.rows() == [["5"]]
    finally:
        page.goto(address)
        chat.button("Delete").click()
        chat.form.get_by_role("button", name="Delete").click()
        expect(page.get_by_text("The mart was deleted.")).to_be_visible()
