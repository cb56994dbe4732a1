from playwright.sync_api import expect


def test_a_steward_previews_a_formula_mends_it_and_saves_it(new_chat):
    page = new_chat("steward").page
    page.goto("/admin/catalog/metric/add/")
    preview = page.locator("#definition-preview")
    page.locator("#id_source").select_option(label="crm")
    page.locator("#id_formula").fill("marketing spend / click")
    preview.get_by_role("button").click()
    expect(preview).to_contain_text("click does not name exactly one metric")

    page.locator("#id_formula").fill("marketing spend / clicks")
    page.locator("#id_name").fill("price of a visit")
    page.locator("#id_format_style").select_option("currency")
    page.locator("#id_currency").fill("KRW")
    preview.get_by_role("button").dblclick()
    expect(preview.locator("table")).to_have_count(2)
    expect(preview).to_contain_text("SUM(")
    page.locator("#id_name").press("Enter")
    page.goto(page.locator("#result_list a", has_text="price of a visit").get_attribute("href"))
    page.goto(page.url.replace("/change/", "/delete/"))
    page.locator("form:has([name=post]) [type=submit]").click()
    expect(page.locator("#result_list")).not_to_contain_text("price of a visit")
