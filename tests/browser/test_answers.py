import csv
import shutil
from contextlib import closing

import duckdb
import pytest
from playwright.sync_api import expect

from tests.browser.driving import clipboard
from tests.support.model_server import Fail, sql

TOP_NATIONS = """
    SELECT n_name, SUM(o_totalprice) FROM orders JOIN customer ON c_custkey = o_custkey
    JOIN nation ON n_nationkey = c_nationkey GROUP BY 1 ORDER BY SUM(o_totalprice) DESC LIMIT 5
"""


def ask_for(chat, scripted, query):
    scripted.script(sql(query, source="tpch"), "Here it is.")
    chat.ask("run my odd query")


@pytest.mark.parametrize(
    ("locale", "question", "badge"),
    [
        pytest.param("en-US", "top 5 nations by order total", "Certified", marks=pytest.mark.quick),
        ("ko-KR", "국가별 주문 총액 상위 5개", "인증됨"),
    ],
)
def test_a_question_gets_the_right_table_and_a_chart(new_chat, demo, tmp_path, locale, question, badge):
    with closing(duckdb.connect(shutil.copy(demo.home / "demo/tpch.duckdb", tmp_path))) as source:
        expected = [[name, f"${total:,}"] for name, total in source.execute(TOP_NATIONS).fetchall()]
    chat = new_chat(locale=locale).open()
    chat.ask(question)
    assert chat.rows() == expected
    expect(chat.last.locator(".badge")).to_have_text(badge)
    expect(chat.last.locator("result-chart[data-type=bar] svg")).to_be_visible()
    expect(chat.page.locator("#threads [aria-current]")).to_have_text(question)


def test_a_suggested_question_is_answered(chat):
    chat.page.locator(".welcome .suggestions button").first.click()
    chat.wait()
    assert chat.rows()


def test_values_are_exact_live_in_history_and_in_csv(chat, scripted):
    query = """SELECT 9007199254740993 AS a, 1.23e20::DOUBLE AS a, 'NaN'::DOUBLE AS nan, -1234567.10 AS amount,
        NULL AS nothing, '' AS empty, 'NULL' AS word, DATE '2024-02-29' AS d, '<b>한글</b>' AS k, '=1+1' AS f"""
    shown = [
        "9007199254740993",
        "1.23e+20",
        "NaN",
        "-1234567.10",
        "NULL",
        "",
        "NULL",
        "2024-02-29",
        "<b>한글</b>",
        "=1+1",
    ]
    ask_for(chat, scripted, query)
    assert chat.rows() == [shown]
    chat.page.reload()
    assert chat.rows() == [shown]
    assert chat.last.locator("th").all_text_contents()[:2] == ["a", "a"]
    expect(chat.last.locator("td .null")).to_have_count(1)

    chat.button("Copy SQL").click()
    assert clipboard(chat.page) == query
    with chat.page.expect_download() as download:
        chat.button("CSV").click()
    content = download.value.path().read_text(encoding="utf-8")
    assert content.startswith("\ufeff")
    assert list(csv.reader(content.splitlines()))[1][:4] == shown[:4]


def test_a_header_sorts_up_then_down_then_as_it_came(chat, scripted):
    ask_for(chat, scripted, "SELECT * FROM (VALUES (10.5), (NULL), (9.5), (-2.0)) AS t(price)")
    for expected in (["-2.0", "9.5", "10.5", "NULL"], ["10.5", "9.5", "-2.0", "NULL"], ["10.5", "NULL", "9.5", "-2.0"]):
        chat.button("price").press("Enter")
        assert [price for (price,) in chat.rows()] == expected


def test_a_capped_result_says_so_and_all_its_rows_can_be_reached(chat, scripted):
    ask_for(chat, scripted, "SELECT ROW_NUMBER() OVER (ORDER BY o_orderkey) AS n FROM orders ORDER BY 1")
    expect(chat.last.locator(".truncated")).to_contain_text("first 1,000 rows")
    chat.page.wait_for_function("""() => {
        const frame = document.querySelector(".rows");
        frame.scrollTop = frame.scrollHeight;
        return frame.querySelectorAll("tbody tr").length === 1000;
    }""")
    assert chat.rows() == [[str(n)] for n in range(1, 1001)]


def test_hostile_markdown_stays_text(chat, scripted, demo):
    requested = []
    chat.page.on("request", lambda request: requested.append(request.url))
    scripted.script(
        '<script>window.ran = true</script> <img src="/leak" onerror="window.ran = true">\n\n'
        f"![chart]({demo.url}/leak) [one](javascript:window.ran=true) [two](data:text/html,x) "
        f"[docs]({demo.url}/docs)\n\n"
        "**매출(원)**입니다."
    )
    chat.ask("<i>say</i> something odd")
    assert chat.text.locator("*").evaluate_all("all => all.map(e => e.localName)") == ["p", "p", "a", "p", "strong"]
    expect(chat.text.locator("a")).to_have_attribute("href", f"{demo.url}/docs")
    expect(chat.text).to_contain_text("<script>")
    assert chat.page.evaluate("window.ran") is None
    assert [url for url in requested if "leak" in url] == []


def test_a_failed_turn_gives_its_reason_and_can_be_tried_again(chat, scripted):
    scripted.script(Fail(401))
    chat.ask("tell me a story", "failed")
    expect(chat.text).to_contain_text("model")
    scripted.script("Once upon a time.")
    chat.button("Try again").click()
    expect(chat.text).to_have_text("Once upon a time.")


def test_an_answer_withheld_after_a_change_of_access_can_be_run_again(request, new_chat, demo):
    chat = new_chat("regional").open()
    chat.ask("order count by region")
    assert chat.rows()[0][0] == "ASIA"

    def move_to(region):
        demo.apply({"users": [{"name": "regional", "groups": ["regional-analysts"], "attributes": {"region": region}}]})

    request.addfinalizer(lambda: move_to("ASIA"))  # other tests share the demo
    move_to("EUROPE")
    chat.page.reload()
    expect(chat.button("Run again")).to_be_visible()
    expect(chat.last).not_to_contain_text("ASIA")
    chat.button("Run again").click()
    assert chat.rows()[0][0] == "EUROPE"


def test_a_reopened_thread_loads_a_large_table_when_it_is_scrolled_to(chat, scripted):
    for place in range(4):
        scripted.script(sql(f"SELECT * FROM lineitem LIMIT {900 + place}"), "Here they are.")
        chat.ask(f"Show me raw lines, batch {'abcd'[place]}")
    chat.page.reload()
    expect(chat.page.get_by_text("903 rows")).to_be_visible()
    expect(chat.page.get_by_text("900 rows")).to_have_count(0)
    chat.page.locator(".turn").first.scroll_into_view_if_needed()
    expect(chat.page.get_by_text("900 rows")).to_be_visible()
