from urllib.parse import parse_qs, urlencode, urlsplit

from playwright.sync_api import expect

from tests.support.model_server import sql

REGIONS = "SELECT r_name FROM region ORDER BY r_name"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


class Editor:
    def __init__(self, page):
        self.page = page
        self.code = page.get_by_role("textbox", name="SQL", exact=True)
        self.outcome = page.locator(".outcome")
        self.cells = self.outcome.locator("tbody td")
        self.tabs = page.locator(".tab")
        self.shelf = page.locator(".shelf")

    def open(self, text=""):
        self.page.goto(f"/sql-editor?{urlencode({'source': 'tpch', 'sql': text})}")
        expect(self.code).to_be_focused()
        return self

    def click(self, name):
        self.page.locator("main, dialog").get_by_role("button", name=name, exact=True).last.click()

    def run(self, text):
        self.code.fill(text)
        self.code.press("Control+Enter")

    def context(self):
        return parse_qs(urlsplit(self.page.locator(".toolbar [data-ask-ai]").get_attribute("href")).query)


def test_a_query_is_completed_run_in_part_saved_and_kept_through_a_reload_and_a_link(new_chat):
    editor = Editor(new_chat("steward").page).open("SELECT 1 AS 하나;\nSELECT  FROM region AS r")
    page, keyboard = editor.page, editor.page.keyboard
    for key in ["ArrowDown", "Control+ArrowRight", "ArrowRight"]:
        keyboard.press(key)
    keyboard.type("r.r_na")
    page.get_by_role("option", name="r_name").click()  # the only one: no keyword follows a dot
    keyboard.press("End")
    keyboard.press("Shift+Home")
    keyboard.press("Control+Enter")
    expect(editor.cells).to_have_count(5)

    page.reload()
    expect(editor.code).to_have_text("SELECT 1 AS 하나;SELECT r.r_name FROM region AS r")
    editor.open("SELECT 2")
    expect(editor.tabs).to_have_count(2)
    editor.click("History")
    expect(editor.shelf.locator("code").first).to_have_text("SELECT r.r_name FROM region AS r")
    expect(editor.outcome).to_have_text("")

    editor.click("Save")
    page.get_by_label("Name", exact=True).fill("<b>둘</b>")
    keyboard.press("Enter")
    expect(editor.tabs.last).to_have_text("<b>둘</b>")
    editor.click("Saved")
    mine = editor.shelf.get_by_role("listitem").filter(has_text="둘")
    mine.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(mine).to_have_count(0)
    expect(editor.code).to_have_text("SELECT 2")

    user = page.locator("#editor").get_attribute("data-user")
    page.context.add_cookies([{"name": "steward_left", "value": user, "url": page.url}])  # as logging out does
    page.goto("/pipelines")
    page.wait_for_function("() => !JSON.stringify(localStorage).includes('SELECT')")
    editor.open("SELECT 3")

    Editor(new_chat("regional").page).open()
    expect(editor.tabs).to_have_text(["New query"])


def test_an_error_is_fixed_undoably_and_a_long_query_is_cancelled(new_chat, scripted):
    editor, broken = Editor(new_chat().page).open(), "SELECT CAST(r_name AS INTEGER) FROM region"
    editor.run(broken)
    expect(editor.outcome).to_contain_text("AFRICA")
    told = {
        "page": ["sql-editor"],
        "catalog": ["tpch"],
        "sql": [broken],
        "error": ["The query failed on a stored value."],
    }
    assert editor.context() == told

    scripted.script(sql(REGIONS))
    editor.click("Fix it")
    expect(editor.code).to_have_text(REGIONS)
    expect(editor.cells.first).to_have_text("AFRICA")
    assert "error" not in editor.context()
    editor.code.press("Control+z")
    expect(editor.code).to_have_text(broken)

    editor.run(ENDLESS)
    editor.click("Cancel")
    expect(editor.outcome).to_have_text("Cancelled.")


def test_the_models_sql_takes_the_place_of_no_other_text(new_chat, scripted):
    editor, broken = Editor(new_chat().page), "SELECT r_nam FROM region"
    other = f"{broken} WHERE r_regionkey = 1;"
    editor.open(f"{other}\n{broken}")
    for key in ["Control+End", "Shift+Home", "Control+Enter", "End"]:
        editor.code.press(key)
    scripted.script(sql(REGIONS))
    editor.click("Fix it")
    expect(editor.code).to_have_text(f"{other}{broken};{REGIONS}")

    undo = editor.outcome.get_by_role("button", name="Undo")
    expect(undo).to_be_visible()
    editor.code.press("Control+End")
    editor.page.keyboard.insert_text(" -- mine")
    expect(undo).to_be_hidden()


def test_a_query_saved_with_windows_line_ends_opens_as_saved(new_chat, demo):
    query = {"name": "Windows", "source": "tpch", "sql": "SELECT 1\r\nFROM region"}
    saved = demo.client(demo.token("admin")).post("/saved-queries", json=query).json()
    editor = Editor(new_chat("admin").page)
    editor.page.goto(f"/sql-editor?saved={saved['id']}")
    expect(editor.tabs).to_have_text(["Windows"])


def test_a_long_query_reaches_the_form_for_a_mart(new_chat):
    page, long = new_chat().page, "SELECT r_name FROM region\n" + "-- 지역의 이름을 모두 읽는다\n" * 1000 + "LIMIT 5"
    page.goto(f"/sql-editor#{urlencode({'source': 'tpch', 'sql': long})}")
    expect(Editor(page).code).to_be_focused()
    page.get_by_role("link", name="Make a mart").click()
    expect(page.locator(".mart-form [name=sql]")).to_have_value(long)
    expect(page.locator(".mart-form [name=source]")).to_have_value("tpch")


def test_a_cut_off_answer_is_exported_in_full_and_sent_to_the_editor(chat, scripted):
    keys = "SELECT o_orderkey FROM orders ORDER BY 1 LIMIT 1200"
    scripted.script(sql(keys, source="tpch"), "Here they are.")
    chat.ask("give me the first keys on file")
    chat.button("Export all as CSV").click()
    with chat.page.expect_download() as download:
        chat.last.get_by_role("link", name="Download CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 1201

    chat.last.get_by_role("link", name="Send to editor").click()
    editor = Editor(chat.page)
    expect(editor.code).to_have_text(keys)
    editor.click("Exports")
    expect(editor.shelf.locator("li").first).to_contain_text("1,200 rows")


def test_korean_is_composed_whole_and_completed_among_ten_thousand_tables(new_chat):
    page = new_chat(own_tab=True).page
    names = [f"events_{number}" for number in range(10_000)] + ["주문 내역"]
    tables = [{"name": name, "schema": "main", "sql": f'"{name}"'} for name in names]
    page.route("**/editor/tables?*", lambda route: route.fulfill(json={"tables": tables}))
    editor = Editor(page).open()
    expect(editor.shelf).to_contain_text("9,801 more")
    page.keyboard.insert_text("SELECT * FROM ")
    keyboard = page.context.new_cdp_session(page)
    for steps in ("ㅈ주", "ㅁ무문"):
        for text in steps:
            keyboard.send("Input.imeSetComposition", {"text": text, "selectionStart": 1, "selectionEnd": 1})
        keyboard.send("Input.insertText", {"text": steps[-1]})
    expect(editor.code).to_have_text("SELECT * FROM 주문")
    page.get_by_role("option", name="주문 내역").click()
    page.keyboard.type(" c")
    expect(page.get_by_role("listbox")).to_be_visible()
    page.wait_for_timeout(100)  # a list that has only just opened ignores Enter anyway
    page.keyboard.press("Enter")
    expect(editor.code.locator(".cm-line")).to_have_text(['SELECT * FROM "주문 내역" c', ""])
    page.evaluate("localStorage.clear()")


def test_a_tab_does_not_overwrite_what_another_device_saved(new_chat):
    editor = Editor(new_chat("steward").page).open("SELECT 'first'")
    page = editor.page
    editor.click("Save")
    page.get_by_label("Name", exact=True).fill("two devices")
    with page.expect_response("**/saved-queries") as saved:
        page.keyboard.press("Enter")
    url = f"/api/v1/saved-queries/{saved.value.json()['id']}"
    headers = {"X-CSRFToken": next(each["value"] for each in page.context.cookies() if each["name"] == "csrftoken")}
    expect(editor.tabs.last).to_have_text("two devices")
    editor.code.fill("SELECT 'mine'")
    assert page.request.patch(url, data={"sql": "SELECT 'theirs'"}, headers=headers).ok

    editor.click("Saved")
    editor.shelf.get_by_text("two devices").click()  # opening it again must not hide the conflict
    editor.click("Save")
    expect(page.get_by_role("dialog")).to_contain_text("SELECT 'theirs'")
    assert page.request.get(url).json()["sql"] == "SELECT 'theirs'"
    editor.click("Open it beside mine")
    expect(editor.tabs).to_have_text(["SELECT 'mine'", "two devices"])

    editor.code.fill("SELECT 'both'")
    page.request.patch(url, data={"sql": "SELECT 'theirs again'"}, headers=headers)
    editor.click("Save")
    editor.click("Replace it with mine")
    expect(editor.tabs.last).to_have_text("two devices")
    assert page.request.get(url).json()["sql"] == "SELECT 'both'"
    page.request.delete(url, headers=headers)
