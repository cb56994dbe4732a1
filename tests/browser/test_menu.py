import httpx
import pytest
from playwright.sync_api import expect


@pytest.fixture(autouse=True)
def no_model_is_asked(scripted):
    scripted.script()
    yield
    assert scripted.requests == []


def test_the_keyboard_picks_a_tool_whose_listing_has_no_sql_or_badge(chat):
    chat.box.fill("/list sch")
    expect(chat.options).to_contain_text(["List schemas"])
    chat.box.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    chat.box.press("Escape")
    expect(chat.options).to_have_count(0)
    chat.box.fill("/get_")
    expect(chat.options.first).to_contain_text("Runs at once")
    chat.box.press("ArrowUp")
    expect(chat.box).to_have_attribute("aria-activedescendant", chat.options.last.get_attribute("id"))
    chat.choose("/get_schemas")
    chat.form.get_by_label("Source").select_option("tpch")
    chat.button("Run").click()
    assert chat.rows() == [["tpch", "main", "8"]]
    chat.wait()
    expect(chat.last.locator(".question")).to_have_text("/get_schemas")
    expect(chat.last.locator(".sql, result-chart, .badge, .confidence")).to_have_count(0)


def test_a_form_sends_only_what_is_filled_and_a_failure_reopens_it(chat):
    chat.choose("/query_metric")
    chat.form.get_by_label("Metric").fill("no such metric")
    chat.form.get_by_label("Group by").fill("nation\n\n region ")
    chat.form.get_by_label("Start date").fill("1995-01-31")
    chat.form.get_by_label("Time unit").select_option("year")
    chat.form.get_by_label("Highest rows").fill("3")
    chat.button("Run").click()
    chat.wait("failed")
    turn = chat.page.request.get(f"/api/v1/ai/agent/turns/{chat.last.get_attribute('data-turn')}").json()
    assert turn["steps"][0]["arguments"] == {
        "metric": ["no such metric"],
        "group_by": ["nation", "region"],
        "start_date": "1995-01-31",
        "grain": "year",
        "top": 3,
    }
    expect(chat.last.locator(".ending button")).to_have_text(["Open the form"])
    chat.button("Open the form").click()
    expect(chat.form.get_by_label("Group by")).to_have_value("nation\nregion")


def test_refused_arguments_stay_in_the_form_and_a_plan_links_to_its_page(new_chat):
    chat = new_chat("admin").open()
    chat.box.fill("half a thought")
    chat.button("Tools").click()
    chat.options.filter(has_text="Connect a database").click()
    chat.form.get_by_label("Name").fill("a=b")
    chat.page.keyboard.press("Enter")
    expect(chat.form.get_by_role("alert")).to_contain_text("name")
    expect(chat.form.get_by_label("Name")).to_have_value("a=b")
    expect(chat.turns).to_have_count(0)
    chat.form.get_by_label("Name").fill("warehouse")
    chat.page.keyboard.press("Enter")
    expect(chat.text).to_contain_text("Nothing has changed.")
    expect(chat.box).to_have_value("half a thought")
    assert chat.page.request.get(chat.text.get_by_role("link").get_attribute("href")).ok


def test_a_request_from_the_menu_gets_a_card_and_its_outcome_arrives_without_a_reload(new_chat, login_of, demo):
    reviewer = {cookie["name"]: cookie["value"] for cookie in login_of("admin")}
    chat = new_chat().open()
    chat.choose("/create_glossary_term")
    chat.form.get_by_label("Name").fill("활성 고객")
    chat.form.get_by_label("Definition").fill("최근에 주문한 고객")
    chat.button("Review").click()
    expect(chat.card.locator("dd")).to_have_text(["활성 고객", "최근에 주문한 고객"])
    chat.button("Confirm").click()
    expect(chat.text).to_contain_text("waiting for review")
    chat.wait()

    with httpx.Client(base_url=demo.url, cookies=reviewer, headers={"X-CSRFToken": reviewer["csrftoken"]}) as admin:
        (request,) = [
            each for each in admin.get("/api/v1/approvals").json()["results"] if each["kind"] == "term_create"
        ]
        admin.post(f"/api/v1/approvals/{request['id']}/approve", json={}).raise_for_status()
    chat.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(chat.turns).to_have_count(2)
    expect(chat.text).to_contain_text("approved")
    expect(chat.last.locator(".question, .badge, .confidence")).to_have_count(0)
