"""Pinning, arranging, filtering and sharing, as an analyst and as a colleague who sees one region."""

import re

from playwright.sync_api import expect


def call(page, path, body=None):
    token = next(cookie["value"] for cookie in page.context.cookies() if cookie["name"] == "csrftoken")
    send = page.request.get if body is None else page.request.post
    response = send(f"/api/v1/{path}", data=body, headers={"X-CSRFToken": token})
    assert response.ok, response.text()
    return response.json()


def open_board(chat, name, *tiles):
    board = call(chat.page, "boards", {"name": name})["id"]
    for each in tiles:
        call(chat.page, f"boards/{board}/tiles", each)
    chat.page.goto(f"/boards/{board}")
    loaded(chat.page)
    return board


def loaded(page):
    expect(page.locator(".tile").first).to_be_visible()
    expect(page.locator(".tile[aria-busy=true]")).to_have_count(0)


def tile(page, title):
    return page.get_by_role("region", name=title, exact=True)


def places(page, board):
    return [(each["title"], each["x"], each["y"], each["width"]) for each in call(page, f"boards/{board}")["tiles"]]


def orders(title, **query):
    return {"title": title, "query": {"source": "tpch", "metric": "order count", **query}}


def test_answers_are_pinned_with_double_clicks_and_one_opens_in_chat(chat):
    page = chat.page
    chat.ask("order total last month")
    chat.last.get_by_role("button", name="Pin", exact=True).dblclick()
    expect(chat.form).to_contain_text("Its period moves with time: Last month.")
    chat.form.get_by_role("combobox").select_option(label="A new board")
    chat.form.get_by_label("Name of the new board").fill("Monday")
    chat.form.get_by_role("button", name="Pin").dblclick()
    expect(chat.form).to_be_hidden()
    chat.ask("order count by region")
    chat.ask("top 3")
    chat.last.get_by_role("button", name="Pin", exact=True).click()
    chat.form.get_by_label("Title").press("Enter")
    chat.last.get_by_role("link", name="Open the board").click()

    loaded(page)
    expect(page.locator(".tile h2")).to_have_text(["order total last month", "order count · by region · Top 3"])
    expect(page.locator(".tile footer").first).to_contain_text("Last month")
    page.get_by_role("button", name="Tile menu").last.click()
    chat.button("Ask about it in chat").click()
    page.wait_for_url(re.compile("thread="))
    assert len(chat.rows()) == 3
    chat.ask("top 2")
    assert len(chat.rows()) == 2


def test_a_pinned_explanation_is_a_waterfall_with_its_period_in_korean(new_chat):
    chat = new_chat(locale="ko-KR").open()
    chat.ask("지지난주 전환 수가 왜 바뀌었어?")
    chat.last.locator(".result:has([data-type=waterfall])").get_by_role("button", name="공유").click()
    chat.form.get_by_role("searchbox").wait_for()
    shared = max(each["id"] for each in call(chat.page, "boards")["results"])
    chat.page.goto(f"/boards/{shared}")
    expect(chat.page.locator(".tile result-chart[data-type=waterfall] svg")).to_be_visible()
    expect(chat.page.locator(".tile footer")).to_contain_text("2주 전")


def test_tiles_are_dragged_and_moved_by_keyboard_and_a_phone_changes_nothing(chat):
    page = chat.page
    board = open_board(chat, "Layout", orders("One"), orders("Two"), orders("Three"))
    with page.expect_response("**/layout"):
        tile(page, "Three").locator("h2").hover()
        box = tile(page, "Three").locator("h2").bounding_box()
        page.mouse.down()
        page.mouse.move(
            box["x"] + box["width"] / 2 + page.locator("#tiles").bounding_box()["width"] / 3, box["y"], steps=8
        )
        page.mouse.up()
    tile(page, "Two").get_by_role("button", name="Move with the arrow keys").focus()
    for key in ("ArrowLeft", "Shift+ArrowLeft"):
        with page.expect_response("**/layout"):
            page.keyboard.press(key)
    expected = [("Two", 0, 0, 2), ("One", 3, 0, 3), ("Three", 9, 0, 3)]
    assert places(page, board) == expected

    size = page.viewport_size
    page.set_viewport_size({"width": 390, "height": 800})
    expect(page.locator("#tiles")).to_contain_class("stacked")
    lefts = {tile(page, title).bounding_box()["x"] for title in ("One", "Two", "Three")}
    page.set_viewport_size(size)
    assert (len(lefts), places(page, board)) == (1, expected)


def test_a_filter_narrows_the_tiles_that_take_it_and_outlives_a_reload(chat):
    page = chat.page
    counted = {"title": "In SQL", "source": "tpch", "sql": "SELECT count(*) AS n FROM orders"}
    board = open_board(chat, "Filtered", orders("Orders"), counted)
    chat.button("Filter").dblclick()
    chat.form.get_by_role("button", name="region", exact=True).click()
    chat.form.get_by_label("ASIA").check()
    chat.button("Apply").click()
    expect(tile(page, "In SQL")).to_contain_text("The board's filters do not apply to this tile")
    ((asia,),) = call(page, "metrics/query", orders("", filters=["region=ASIA"])["query"])["rows"]
    expect(tile(page, "Orders")).to_contain_text(f"{asia:,}")
    page.reload()
    expect(tile(page, "Orders")).to_contain_text(f"{asia:,}")
    chat.button("Save for everyone").click()
    expect(chat.button("Reset")).to_be_hidden()
    assert call(page, f"boards/{board}")["filters"] == ["region=ASIA"]


def test_a_colleague_gets_a_shared_board_and_answer_under_their_own_grants(new_chat):
    chat = new_chat().open()
    page = chat.page
    chat.ask("order count by nation")
    chat.last.get_by_role("button", name="Share", exact=True).click()
    chat.form.get_by_role("searchbox").fill("regional")
    chat.form.get_by_role("searchbox").press("Enter")
    expect(chat.form.locator(".reader")).to_have_text("regional")
    clerks = {"title": "Busiest clerk", "source": "tpch", "sql": "SELECT max(o_clerk) AS clerk FROM orders"}
    regions = orders("By region", group_by=["region"]) | {"chart": {"type": "table"}}
    open_board(chat, "For the regions", regions, clerks)
    chat.button("Share").click()
    chat.form.get_by_role("searchbox").fill("regional-analysts")
    chat.form.get_by_role("button", name="regional-analysts").dblclick()
    expect(chat.form).to_contain_text("“Busiest clerk” is hidden from: regional")

    chat = new_chat("regional")
    page.goto("/boards")
    expect(page.get_by_role("link", name="order count by nation")).to_be_visible()
    page.get_by_role("link", name="For the regions").click()
    expect(tile(page, "By region").locator("tbody tr")).to_have_text([re.compile("ASIA")])
    chat.button("Request access").click()
    chat.form.get_by_label("Reason").fill("For the Monday review")
    chat.button("Send").click()
    expect(page.get_by_role("link", name="Requested")).to_be_visible()
    assert "clerk" not in page.content().lower()


def test_the_side_panel_and_the_editor_pin_to_the_board_and_an_edited_chart_is_kept(chat):
    page = chat.page
    open_board(chat, "From elsewhere", orders("By region", group_by=["region"]))
    tile(page, "By region").get_by_role("button", name="Edit chart").click()
    with page.expect_response("**/tiles/*"):
        page.get_by_label("Chart type").select_option(label="Donut chart")
    page.get_by_role("link", name="Ask AI").click()
    panel = page.frame_locator("#side-panel iframe")
    panel.locator(".composer textarea").fill("order count by priority")
    panel.locator(".composer textarea").press("Enter")
    panel.get_by_role("button", name="Pin", exact=True).click()
    panel.get_by_label("Title").press("Enter")
    expect(tile(page, "order count by priority")).to_be_visible()
    chat.page.get_by_title("Close the panel").click()

    address = page.url
    page.goto("/sql-editor")
    page.locator("[data-list=saved]").click()
    page.locator(".entry-row").first.hover()
    page.get_by_role("button", name="Pin to a board").first.click()
    chat.form.get_by_label("Title").press("Enter")
    expect(page.locator("#toasts")).to_contain_text("From elsewhere")
    page.goto(address)
    expect(page.locator(".tile")).to_have_count(3)
    expect(tile(page, "By region").locator("result-chart[data-type=donut]")).to_be_visible()
