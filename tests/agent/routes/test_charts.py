import pytest

from agent.nlq.charts import chart_request
from governance.models import Grant
from tests.support.asking import ask, client_of, command, load_workspace, tool_outputs
from tests.support.model_server import call, sql
from tests.support.shop import sqlite_url, workspace

BY_BUYER = "SELECT CAST(customer_id AS TEXT) AS who, SUM(amount) AS total FROM orders GROUP BY 1"


@pytest.fixture
def shop(db, tmp_path):
    curated = workspace(sqlite_url(tmp_path / "shop.db"))
    curated["metrics"].append({"name": "basket", "source": "shop", "table": "orders", "aggregate": "AVG(amount)"})
    return load_workspace(curated, tmp_path)


def chart_of(turn):
    return turn["results"][-1].get("chart")


@pytest.mark.parametrize(
    ("message", "kind", "question"),
    [
        ("as a stacked bar", "stacked_bar", ""),
        ("Show it as a stacked bar chart, please.", "stacked_bar", ""),
        ("make it a pie", "donut", ""),
        ("what about a line chart?", "line", ""),
        ("as a table instead", "table", ""),
        ("plot it", None, ""),
        ("원그래프로", "donut", ""),
        ("이걸 누적 막대 그래프로 바꿔줘", "stacked_bar", ""),
        ("꺾은선으로 보여줘", "line", ""),
        ("그래프로 그려줘", None, ""),
        ("sales by region as a donut", "donut", "sales by region"),
        ("stacked area chart of sales by month", "area", "sales by month"),
        ("sales by region in a bar chart for 2024", "bar", "sales by region for 2024"),
        ("지역별 매출을 파이 차트로 보여줘", "donut", "지역별 매출을"),
        ("월별 지역별 매출 피벗 테이블로", "pivot", "월별 지역별 매출"),
    ],
)
def test_words_that_ask_for_a_chart(message, kind, question):
    asked = chart_request(message)
    assert (asked.chart.type, asked.question) == (kind, question)


@pytest.mark.parametrize(
    "message",
    [
        *("sales by product line", "sales by area", "what about pie?", "sales in a bar", "line", "show the table"),
        *('sales of "Pie Chart"', "orders that count as a line item", "도넛 매출", "직원 그래프", "매출을 목표로"),
    ],
)
def test_words_that_may_be_data_are_left_alone(message):
    assert chart_request(message) is None


@pytest.mark.parametrize("question", ["sales by region as a pie chart", "지역별 매출을 원그래프로 보여줘"])
def test_a_question_that_names_a_chart_is_certified_and_keeps_it(shop, question):
    turn = ask(shop.omar, question)
    assert (turn["route"], turn["message"], chart_of(turn)) == ("certified", question, {"type": "donut"})


def test_a_follow_up_redraws_the_answer_and_can_be_refined(shop):
    first = ask(shop.omar, "sales by region")
    second = ask(shop.omar, "원그래프로", after=ask(shop.omar, "as a line", after=first))
    (shown,) = second["results"]
    assert (second["route"], shown["chart"], shown["title"]) == ("certified", {"type": "donut"}, "sales by region")
    assert shown["rows"] == first["results"][0]["rows"]
    assert len(ask(shop.omar, "top 1", after=second)["results"][0]["rows"]) == 1


def test_an_average_is_not_drawn_as_parts_of_a_whole(shop):
    turn = ask(shop.omar, "as a pie", after=ask(shop.omar, "basket by region"))
    assert ("do not add up" in turn["text"], chart_of(turn)) == (True, None)


def test_with_no_answer_before_it_there_is_nothing_to_draw(shop):
    assert "no result to draw" in ask(shop.omar, "as a pie")["text"]


def test_rows_that_are_withheld_are_not_redrawn(shop):
    first = ask(shop.omar, "sales by region")
    Grant.objects.all().delete()
    turn = ask(shop.omar, "as a pie", after=first)
    assert (turn["error"]["code"], turn["results"]) == ("result_withheld", [])


def test_a_model_chooses_a_chart_and_is_told_what_does_not_fit(shop, model):
    wrong, right = call("show_chart", type="scatter", y=["nothing"]), call("show_chart", type="donut", x="who")
    model.script(sql(BY_BUYER), wrong, right, "Here it is.")
    turn = ask(shop.omar, "picture each buyer's part")
    assert (len(turn["results"]), chart_of(turn)) == (1, {"type": "donut", "x": "who"})
    assert "no column nothing" in tool_outputs(model.requests[-1])[1]


def test_the_tool_needs_a_result(shop):
    assert command(shop.omar, "show_chart", type="bar")["error"]["code"] == "no_result"


def test_only_its_owner_keeps_a_chart_with_a_result(shop):
    url = f"/api/v1/ai/agent/results/{ask(shop.omar, 'sales by region')['results'][0]['id']}"
    owner, body = client_of(shop.omar), {"chart": {"type": "line", "y": [1]}}
    assert client_of(shop.mina).put(f"{url}/chart", body, format="json").status_code == 404
    assert owner.put(f"{url}/chart", {"chart": {"type": "globe"}}, format="json").status_code == 400
    owner.put(f"{url}/chart", body, format="json")
    assert owner.get(url).json()["chart"] == body["chart"]
    owner.put(f"{url}/chart", {"chart": None}, format="json")
    assert "chart" not in owner.get(url).json()


def test_rest_draws_a_result_and_refuses_a_ragged_one(shop):
    api, (found,) = client_of(shop.omar), ask(shop.omar, "sales by region")["results"]
    assert api.post("/api/v1/charts", {"result": found}, format="json").json()["type"] == "bar"
    refused = api.post("/api/v1/charts", {"result": found | {"rows": [[1]]}}, format="json")
    assert (refused.status_code, "one value for each column" in refused.json()["message"]) == (400, True)
