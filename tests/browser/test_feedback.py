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


def test_a_thumbs_down_becomes_an_example_that_guides_the_next_prompt_until_it_is_retired(new_chat, scripted):
    question, mended = "how many nations trade with us", "SELECT COUNT(DISTINCT c_nationkey) AS nations FROM customer"

    def prompt_of_asking():
        scripted.script(sql("SELECT COUNT(*) FROM nation", source="tpch"), "That many.")
        chat = new_chat().open()
        chat.ask(question)
        return chat, scripted.requests[-1]["messages"][1]["content"]

    chat, prompt = prompt_of_asking()
    assert mended not in prompt
    chat.button("Not helpful").click()
    chat.button("Wrong table or filter").click()
    chat.page.get_by_label("Comment (optional)").fill("Only those with customers.")
    chat.button("Send feedback").click()
    expect(chat.last.locator(".feedback")).to_be_empty()

    steward = new_chat("steward")
    page = steward.page
    page.goto("/admin/inbox/")
    page.get_by_role("link", name=question).click()
    expect(page.locator("blockquote")).to_have_text("Only those with customers.")
    expect(page.locator("main")).not_to_contain_text("That many.")
    page.get_by_role("textbox", name="SQL").fill(mended)
    steward.button("Run with my access").click()
    expect(page.locator("#outcome")).to_contain_text("nations")
    steward.button("Draft an example").click()
    page.locator("[name=_continue]").click()
    review = page.get_by_role("link", name="In review").get_attribute("href")
    example = page.url

    new_chat("admin")
    page.goto(review)
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    assert mended in prompt_of_asking()[1]

    new_chat("steward")
    page.goto(example)
    page.get_by_role("button", name="Retire").click()
    page.get_by_label("Reason").fill("No longer how we count.")
    page.get_by_role("button", name="Retire").click()
    expect(page.get_by_text("The example is retired")).to_be_visible()
    assert mended not in prompt_of_asking()[1]


def test_the_side_panel_rates_an_answer_and_proposes_it_as_an_example(new_chat):
    page = new_chat(own_tab=True).page
    page.goto("/requests")
    page.get_by_role("button", name="Assistant").click()
    panel = page.frame_locator("#side-panel iframe")
    panel.locator("textarea").fill("order total by region")
    panel.locator("textarea").press("Enter")
    panel.get_by_role("button", name="Helpful", exact=True).click()
    expect(panel.get_by_role("button", name="Easy to follow")).to_be_visible()
    panel.get_by_role("button", name="Propose as example").click()
    panel.get_by_label("What to learn from it").fill("Ask ada@example.com")
    panel.get_by_role("button", name="Send to review").click()
    expect(panel.locator("form [role=alert]")).to_contain_text("out of the note")
    panel.get_by_label("What to learn from it").fill("Regions come through nations.")
    panel.get_by_role("button", name="Send to review").click()
    expect(panel.get_by_text("Sent to review.")).to_be_visible()
    page.reload()
    page.locator(".request", has_text="order total by region").get_by_role("button", name="Withdraw").click()
    expect(page.locator(".request", has_text="order total by region")).to_contain_text("Withdrawn")
