from playwright.sync_api import expect

TARGETS = """1997년 매출 목표,,,
월,지역,목표,branch
1997년 1월,아시아,"1,200,000",101
,유럽,"900,000",102
1997년 2월,아시아,"1,300,000",101
,유럽,"950,000",102
합계,,"4,350,000",
"""


def test_targets_go_from_a_file_to_a_question(chat):
    page = chat.page
    page.goto("/catalog")
    page.get_by_role("link", name="Upload a spreadsheet").click()
    file = {"name": "Targets.csv", "mimeType": "text/csv", "buffer": TARGETS.encode("cp949")}
    page.get_by_label("CSV or XLSX file").set_input_files(file)
    expect(page.get_by_role("alert")).to_contain_text("Choose the encoding")
    page.get_by_label("Encoding").select_option("cp949")
    expect(page.locator("tbody tr").nth(1).locator("td")).to_have_text(["1997-01-01", "유럽", "900000", "102"])
    page.get_by_label("branch").select_option("day")
    expect(page.get_by_role("alert")).to_contain_text("Row 3, branch")
    expect(chat.button("Save")).to_be_disabled()
    page.get_by_label("branch").select_option("text")
    chat.button("Save").dblclick()
    expect(page.locator("#mart-questions")).to_contain_text("Dated by")
    address = page.url
    try:
        expect(page.locator("#mart-columns td.muted")).to_have_text(["date", "text", "integer", "text"])
        chat.open().ask("revenue vs target by month in Q1 1997")
        expect(chat.text).to_contain_text("target: $2,250,000")
        chat.ask("지역별 매출 목표 대비")
        assert {row[0]: row[2] for row in chat.rows()}["ASIA"] == "$2,500,000.00"
    finally:
        page.goto(address)
        chat.button("Delete").click()
        chat.form.get_by_role("button", name="Delete").click()
        expect(page.get_by_text("The mart was deleted.")).to_be_visible()
