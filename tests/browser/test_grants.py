from playwright.sync_api import expect


def pick(page, field, text):
    page.locator(f"#select2-id_{field}-container").click()
    page.locator(".select2-container--open .select2-search__field").fill(text)
    page.locator(".select2-results__option", has_text=text).first.click()


def test_an_emptied_table_is_refused_and_a_double_click_makes_one_grant(new_chat):
    page = new_chat("admin").page
    page.goto("/admin/governance/grant/add/")
    pick(page, "user", "analyst")
    pick(page, "source", "tpch")
    pick(page, "table", "nation")
    expect(page.get_by_label("One table")).to_be_checked()
    pick(page, "source", "game")
    page.locator("[name=_save]").click()
    expect(page.get_by_text("Choose a table of this source")).to_be_visible()

    pick(page, "source", "tpch")
    pick(page, "table", "nation")
    page.locator("#id_rows").fill("n_nationkey = 7")
    page.locator("[name=_save]").dblclick()
    made = page.locator("#result_list tr", has_text="n_nationkey = 7")
    expect(made).to_have_count(1)
    expect(made).to_contain_text("Limits overridden")
    page.goto(made.locator("a").first.get_attribute("href").replace("/change/", "/delete/"))
    page.locator("form:has([name=post]) [type=submit]").click()
    expect(made).to_have_count(0)
