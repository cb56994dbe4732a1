"""The query builder: chips on an answer, drilling down, and the Explore page."""

from playwright.sync_api import expect


def choose(chat, chip, option):
    """With double clicks, each of which must act once."""
    chat.last.get_by_role("button", name=chip, exact=True).dblclick()
    chat.form.get_by_role("button", name=option, exact=True).dblclick()


def answered(chat, caption, turns):
    expect(chat.last.locator(".question")).to_have_text(caption)
    chat.wait()
    expect(chat.last.locator(".chip").first).to_be_visible()
    expect(chat.turns).to_have_count(turns)


def test_an_answer_is_changed_by_its_chips_drilled_into_and_refined_by_typing(chat):
    chat.ask("order total by region")
    choose(chat, "Metric order total", "order count")
    answered(chat, "order count · by region", 2)
    expect(chat.last.locator(".badge")).to_have_text("Certified")
    region, orders = chat.rows()[0]

    chat.last.locator("[aria-roledescription=bar]").first.dblclick()
    expect(chat.form).to_be_visible()
    chat.form.get_by_role("button", name="nation", exact=True).click()
    answered(chat, f"order count · by nation · region: {region}", 3)
    assert sum(int(row[1]) for row in chat.rows()) == int(orders)

    chat.ask("top 2")
    assert len(chat.rows()) == 2
    chat.last.get_by_role("button", name=f"Remove region: {region}").dblclick()
    answered(chat, "order count · by nation · Top 2", 5)
    chat.ask("bottom 5 customers by order count")
    expect(chat.last.locator("[data-tied]").first).to_be_visible()


def test_a_list_is_changed_by_its_chips(chat):
    chat.ask("customers with no orders")
    answered(chat, "customers with no orders", 1)
    choose(chat, "Filter With no order count", "With any order count")
    answered(chat, "List: customer · With any order count", 2)
    choose(chat, "Add: Filter", "nation")
    chat.form.get_by_label("JAPAN").check()
    chat.button("Apply").click()
    answered(chat, "List: customer · With any order count · nation: JAPAN", 3)
    chat.last.get_by_role("button", name="Add: Period").click()
    chat.form.get_by_label("First day").fill("1996-02-01")
    chat.form.get_by_label("Last day").fill("1996-02-29")
    chat.button("Apply").click()
    answered(chat, "List: customer · With any order count · nation: JAPAN · February 1996", 4)
    listed = chat.rows()
    chat.ask("order count by customer for Japan in February 1996")
    assert listed == sorted(row[:1] for row in chat.rows())


def test_explore_on_a_phone_offers_only_the_values_of_the_users_own_rows(new_chat):
    chat = new_chat("regional", own_tab=True)
    page = chat.page
    page.set_viewport_size({"width": 375, "height": 740})
    page.goto("/explore")
    chat.button("Choose a metric").press("Enter")
    chat.form.get_by_role("searchbox").fill("order total")
    page.keyboard.press("Enter")
    answered(chat, "order total", 1)
    choose(chat, "Add: Filter", "nation")
    expect(chat.form.locator(".options label")).to_have_text(["CHINA", "INDIA", "INDONESIA", "JAPAN", "VIETNAM"])
    for key in ("ArrowDown", "Space", "Enter"):
        page.keyboard.press(key)
    answered(chat, "order total · nation: CHINA", 2)
    choose(chat, "Add: Group by", "Year")
    answered(chat, "order total · by Year · nation: CHINA", 3)
    choose(chat, "Add: Compare", "A year earlier")
    answered(chat, "order total · by Year · nation: CHINA · Compared with: A year earlier", 4)
    page.reload()
    answered(chat, "order total · by Year · nation: CHINA · Compared with: A year earlier", 4)
    assert page.locator(".scroller").evaluate("box => box.scrollWidth <= box.clientWidth")
    chat.last.get_by_role("button", name="Add: Period").click()
    chat.form.get_by_label("First day").fill("1995-01-01")
    page.keyboard.press("Enter")
    answered(chat, "order total · by Year · nation: CHINA · From 1995-01-01 · Compared with: A year earlier", 5)
    chat.last.get_by_role("button", name="Drill into 1996").press("Enter")
    chat.form.get_by_role("button", name="Quarter").click()
    expect(chat.last.locator(".question")).to_contain_text("by Quarter · nation: CHINA · 1996 ·")
    assert len(chat.rows()) == 4
    chat.last.get_by_role("button", name="Add: Ranking").click()
    chat.form.get_by_label("Number of rows").fill("1")
    page.keyboard.press("Enter")
    expect(chat.last.locator(".question")).to_contain_text("Top 1")
    assert len(chat.rows()) == 1


def test_ask_ai_goes_on_only_with_a_chat_about_the_same_thing(chat):
    page, frame = chat.page, chat.page.frame_locator("#side-panel iframe")
    chat.ask("order total by region")
    page.goto("/quality")
    page.get_by_role("link", name="Ask AI").first.click()
    expect(frame.locator(".welcome h2")).to_be_visible()
    frame.locator("textarea").fill("order count")
    page.keyboard.press("Enter")
    expect(frame.locator(".badge")).to_be_visible()
    page.get_by_role("link", name="Ask AI").first.click()
    expect(frame.locator(".question")).to_have_text(["order count"])
