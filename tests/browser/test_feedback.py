from playwright.sync_api import expect

from tests.support.model_server import sql


def test_a_reused_query_says_so_and_the_last_rating_outlives_a_reload(chat, scripted):
    question, badge = "which regions are there on file", chat.last.locator(".badge")
    scripted.script(sql("SELECT r_name FROM region", source="tpch"), "Here they are.")
    chat.ask(question)
    chat.open().ask(question)
    expect(badge).to_have_text("Reused query")
    chat.button("Helpful").click()
    chat.button("Not helpful").click()
    expect(chat.button("Not helpful")).to_have_attribute("aria-pressed", "true")
    chat.page.reload()
    expect(chat.last.get_by_role("button", pressed=True)).to_have_accessible_name("Not helpful")
