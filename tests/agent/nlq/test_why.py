"""Why did it change? From the question to the answer, with no model."""

import re
from datetime import date

import pytest
from django.utils import timezone

from agent.nlq import certify
from agent.nlq.changes import attribution
from agent.nlq.changes.questions import read_question
from catalog.info import Calendar
from catalog.models import Column, Dimension, Join, Metric
from catalog.semantic.requests import write_query
from governance.access import access_of
from governance.models import AuditRecord
from tests.agent.nlq.store import totals
from tests.agent.nlq.test_attribution import add_metric
from tests.support.asking import ask, client_of, command
from tests.support.boards import BOARDS, BoardCalls

pytestmark = pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)

TODAY = date(2024, 8, 15)
JULY = "2024-06-01..2024-06-30 2024-07-01..2024-07-31"
MARCH = "2024-02-01..2024-02-29 2024-03-01..2024-03-31"
JANUARY_TO_MARCH = "2024-01-01..2024-01-31 2024-03-01..2024-03-31"
MARCHES = "2023-03-01..2023-03-31 2024-03-01..2024-03-31"
YEARS = "2022-01-01..2022-12-31 2023-01-01..2023-12-31"
AUGUST = "2024-07-01..2024-07-31 2024-08-01..2024-08-31"
# A question, after any that it follows -> the claimed direction, the periods, and any filters and dimensions.
READINGS = {
    "Why did sales fall last month?": f"-1 {JULY}",
    "why are sales down": f"-1 {JULY}",
    "Why did sales go up in March?": f"1 {MARCH}",
    "How come our sales dropped so much in March 2024?": f"-1 {MARCH}",
    "What caused the drop in sales in March?": f"-1 {MARCH}",
    "Can you explain the March sales increase?": f"1 {MARCH}",
    "Why did last month's sales change?": f"0 {JULY}",
    "Why did sales fall in December?": "-1 2023-11-01..2023-11-30 2023-12-01..2023-12-31",
    "Why did sales drop in March compared with January?": f"-1 {JANUARY_TO_MARCH}",
    "Why did sales change between January and March 2024?": f"0 {JANUARY_TO_MARCH}",
    "why did sales fall from January to March": f"-1 {JANUARY_TO_MARCH}",
    "Why did sales grow from 2022 to 2023?": f"1 {YEARS}",
    "Why were sales lower in 2022 than in 2023?": f"1 {YEARS}",
    "Why did sales fall in March vs last year?": f"-1 {MARCHES}",
    "why did March sales decline year over year": f"-1 {MARCHES}",
    "Why are sales lower than last month?": f"-1 {AUGUST}",
    "Why did Q1 sales rise in 2023?": "1 2022-10-01..2022-12-31 2023-01-01..2023-03-31",
    "why did sales fall in the last 7 days": "-1 2024-08-02..2024-08-08 2024-08-09..2024-08-15",
    "why are sales down month to date": "-1 2024-07-01..2024-07-15 2024-08-01..2024-08-15",
    "why did sales dip yesterday": "-1 2024-08-13..2024-08-13 2024-08-14..2024-08-14",
    "why did weekly sales fall": "-1 2024-08-05..2024-08-11 2024-08-12..2024-08-18",
    "Why did sales in Asia fall last month?": f"-1 {JULY} region=ASIA",
    "Why did sales fall in March excluding Europe, by nation?": f"-1 {MARCH} not region=EUROPE nation",
    "Which regions drove the increase in sales last month?": f"1 {JULY} region",
    "7월 매출이 왜 줄었어?": f"-1 {JULY}",
    "왜 지난달에 매출이 이렇게 떨어졌나요?": f"-1 {JULY}",
    "2024년 3월 아시아 매출이 늘어난 이유가 뭐야?": f"1 {MARCH} region=ASIA",
    "3월 매출 감소 원인": f"-1 {MARCH}",
    "전년 대비 3월 매출 증가 원인을 분석해줘": f"1 {MARCHES}",
    "3월 매출이 1월보다 왜 낮아?": f"-1 {JANUARY_TO_MARCH}",
    "지난달보다 매출이 왜 줄었어?": f"-1 {AUGUST}",
    "7월 매출은 왜 줄어든 거야": f"-1 {JULY}",
    "sales in Asia in March 2024 | why?": f"0 {MARCH} region=ASIA",
    "sales in Asia in March 2024 | why did sales fall?": f"-1 {MARCH} region=ASIA",
    "sales in Asia in March 2024 | why did total sales fall in March?": f"-1 {MARCH}",
    "sales in March 2024 | Why is that?": f"0 {MARCH}",
    "sales in March 2024 | why did that happen?": f"0 {MARCH}",
    "sales in March 2024 | why so low?": f"-1 {MARCH}",
    "sales in March 2024 | why did it drop in Asia?": f"-1 {MARCH} region=ASIA",
    "sales in March 2024 | why did it change by nation?": f"0 {MARCH} nation",
    "sales in March 2024 year over year | why?": f"0 {MARCHES}",
    "sales in 2022 and 2023 | why did it go up?": f"1 {YEARS}",
    "monthly sales in 2023 | why did it fall in March?": "-1 2023-02-01..2023-02-28 2023-03-01..2023-03-31",
    "2024년 3월 아시아 매출 | 왜 줄었어?": f"-1 {MARCH} region=ASIA",
    "2024년 3월 매출 | 왜?": f"0 {MARCH}",
    "2024년 3월 매출 | 왜 그래?": f"0 {MARCH}",
    "2024년 3월 매출 | 이유가 뭐야?": f"0 {MARCH}",
    "2024년 3월 매출 | 아시아는 왜 올랐어?": f"1 {MARCH} region=ASIA",
}
NOT_READ = [
    "why?",
    "Why did it fall?",
    "Why is the sky blue?",
    "explain sales",
    "Why are sales in Asia low?",
    "Why were sales higher in Asia than Europe in March?",
    "Why did sales not grow in Asia?",
    "Why didn't sales fall?",
    "Why did sales fall by 20% in March?",
    "Why did sales fall after the campaign?",
    "Why will sales fall next month?",
    "Why did sales and orders fall?",
    "Why did sales rise and fall in March?",
    "Why did sales fall in January and March?",
    "Why did sales fall since 2020?",
    "Why did the share of sales in Asia fall?",
    "Why did sales of the top 3 nations fall?",
    "매출이 왜 안 늘었어?",
    "아시아 매출이 왜 낮아?",
    "7월 매출이 왜 반토막 났어?",
    "sales | why?",
    "top 3 nations by sales in 2023 | why?",
    "share of sales by region in 2023 | why did it fall?",
]


def reading(access, messages):
    *earlier, message = messages.split(" | ")
    previous = certify(access, earlier[0], today=TODAY).reading if earlier else None
    if not (question := read_question(access, message, today=TODAY, previous=previous)):
        return None
    periods = (f"{each.start}..{each.last}" for each in question.periods.resolve(TODAY, None, Calendar()))
    query = write_query(question.query)
    return " ".join([str(question.claimed), *periods, *query.get("filters", []), *query.get("group_by", [])])


def test_questions_are_read_whole_or_not_at_all(asker):
    access = access_of(asker())
    expected = READINGS | dict.fromkeys(NOT_READ)
    assert {text: found for text in expected if (found := reading(access, text)) != expected[text]} == {}


def paragraphs(turn):
    assert turn["route"] == "certified", turn["text"]
    return turn["text"].split("\n\n")


MONTHS = totals(lambda order: order.at.month, lambda order: order.at.year == 2024)


def test_the_dimensions_are_tried_and_ranked(asker):
    turn = ask(asker(), "Why did sales change in April 2024?")
    whole, parts, ranking = (result["rows"] for result in turn["results"])
    assert list(map(int, whole[0][:2])) == [MONTHS[3], MONTHS[4]]
    assert sum(int(row[3]) for row in parts) == MONTHS[4] - MONTHS[3]
    assert {row[0] for row in ranking} == {"region", "nation", "shelf", "aisle", "payment"}
    assert [row[3] for row in ranking] == sorted((row[3] for row in ranking), reverse=True)
    assert turn["results"][1]["columns"][0]["name"] == ranking[0][0]
    assert paragraphs(turn)[0].startswith("The periods differ in length (days: 31 and 30)")
    assert "not what caused it" in turn["text"]


def test_a_false_premise_is_corrected_first(asker):
    actor, wrong = asker(), "rise" if MONTHS[4] < MONTHS[3] else "fall"
    assert paragraphs(ask(actor, f"Why did sales {wrong} in April 2024?"))[0].startswith(f"**Sales did not {wrong}: it")
    right = {"rise": "fall", "fall": "rise"}[wrong]
    assert "did not" not in ask(actor, f"Why did sales {right} in April 2024?")["text"]
    korean = ask(actor, f"2024년 4월 매출이 왜 {'늘었어' if wrong == 'rise' else '줄었어'}?")
    assert "것이 아니라" in paragraphs(korean)[0]


def test_data_that_ends_early_is_said_first(asker):
    actor = asker()
    turn = ask(actor, "Why did sales fall in July?")  # the last July with data
    assert paragraphs(turn)[0].startswith("The data ends on 2024-07-12, so it covers only 12 of the period's 31 days.")
    assert "Per day, it went from" in paragraphs(turn)[0]
    beyond = ask(actor, "Why did sales fall in August 2024?")
    assert paragraphs(beyond)[0].startswith("The data ends on 2024-07-12, before August 2024, so there is no change")
    assert len(beyond["results"]) == 1
    assert "(May 2024) to" in ask(actor, "Why did sales change?")["text"]  # the last whole month


def test_a_running_period_is_compared_with_the_same_days(asker, monkeypatch):
    actor = asker()
    monkeypatch.setattr(timezone, "localdate", lambda moment=None: date(2024, 7, 10))
    turn = ask(actor, "Why did sales change this month?")
    days = totals(lambda order: order.at.month, lambda order: order.at.day <= 10)
    assert list(map(int, turn["results"][0]["rows"][0][:2])) == [days[6], days[7]]
    assert turn["results"][0]["columns"][0]["name"] == "2024-06-01 – 2024-06-10"
    assert paragraphs(turn)[0].startswith("The period is not over.")


def test_it_follows_an_answer_and_can_be_followed(asker):
    actor = asker()
    asia = totals(lambda order: order.at.month, lambda order: order.nation_id == 1)
    why = ask(actor, "why?", ask(actor, "sales in Asia in April 2024"))
    assert list(map(int, why["results"][0]["rows"][0][:2])) == [asia[3], asia[4]]
    assert "region" not in [row[0] for row in why["results"][2]["rows"]]  # it has one member left
    by_aisle = ask(actor, "why did it change by aisle?", why)
    assert by_aisle["results"][0]["rows"] == why["results"][0]["rows"]
    assert by_aisle["results"][1]["columns"][0]["name"] == "aisle"


def test_what_does_not_add_up_gets_no_parts(store, asker):
    add_metric("buyers", "COUNT(DISTINCT nation_id)")
    add_metric("typical amount", "MEDIAN(amount)")
    add_metric("peak", "MAX(amount)")
    for name, formula in {"spend per buyer": "sales / buyers", "running sales": "cumulative(sales)"}.items():
        Metric.objects.create(name=name, source=store, formula=formula)
    actor = asker()
    for metric in ("buyers", "typical amount", "peak", "spend per buyer", "running sales"):
        turn = ask(actor, f"Why did {metric} change in April 2024?")
        assert "cannot be split into parts that add up" in turn["text"], metric
        roles = {column.get("role") for result in turn["results"] for column in result["columns"]}
        assert (len(turn["results"]), roles & {"before", "after"}) == (2, set())


def test_groups_that_overlap_get_no_parts(asker):
    join = Join.objects.get(target__name="shelves")
    join.table, join.columns, join.target, join.target_columns = join.target, ["aisle"], join.table, ["id"]
    join.save()  # an order now has several shelves
    actor = asker()
    assert "A row can belong to several" in ask(actor, "Why did sales change by shelf in April 2024?")["text"]
    assert "shelf" not in [row[0] for row in ask(actor, "Why did sales change in April 2024?")["results"][2]["rows"]]


def test_a_ratio_is_worded_as_rate_and_mix(asker):
    turn = ask(asker(), "Why did paid share change in April 2024?")
    assert " is rate (" in turn["text"]
    assert [column["name"] for column in turn["results"][1]["columns"][5:7]] == ["Rate effect", "Mix effect"]
    assert turn["results"][1]["columns"][0]["name"] != "payment"  # which is the definition, and no explanation


def test_a_small_change_in_a_percentage_is_not_shown_as_nothing(store, asker):
    Metric.objects.create(name="sliver", source=store, formula="sales / (1000000 * orders)", format_style="percent")
    assert re.search(r"a change of \*\*[-+]0\.0+[1-9]\d points", ask(asker(), "why did sliver change in April")["text"])


def test_a_pinned_explanation_gives_the_same_totals_and_parts(asker):
    actor = asker()
    totals, parts, _ranking = ask(actor, "why did sales change in April 2024")["results"]
    figure, waterfall = (BoardCalls.made(actor, {"result_id": each["id"]}).results()[0] for each in (totals, parts))
    after, before = figure["result"]["rows"][0][:2]
    assert [before, after] == list(map(int, totals["rows"][0][:2]))
    changes = {row[0]: (row[1] or 0) - (row[2] or 0) for row in waterfall["result"]["rows"]}
    assert (changes, waterfall["chart"]) == ({row[0]: int(row[3]) for row in parts["rows"]}, {"type": "waterfall"})


def test_the_parts_of_a_ratio_cannot_be_pinned(store, asker):
    Metric.objects.create(name="basket", source=store, formula="sales / orders")
    actor = asker()
    tables = ask(actor, "why did basket change in April 2024")["results"][:2]
    assert [client_of(actor).get(f"{BOARDS}/answers/{each['id']}").status_code for each in tables] == [200, 400]


def test_only_the_askers_dimensions_are_tried_within_the_budget(asker, monkeypatch, settings):
    Dimension.objects.create(name="order", column=Column.objects.get(table__name="order", name="id"))
    Dimension.objects.create(name="order day", column=Column.objects.get(name="day"))
    monkeypatch.setattr(attribution, "DIMENSIONS_TRIED", 2)
    settings.STEWARD_RATE_LIMIT = 2  # it counts as one question
    actor = asker(regions={"mask": {"name": "full"}}, shelves={"hide": ["label"]})
    turn = ask(actor, "Why did sales change in April 2024?")
    assert {row[0] for row in turn["results"][2]["rows"]} == {"aisle", "payment"}
    assert "Not tried: nation. " in turn["text"]
    assert AuditRecord.objects.filter(event__startswith="query").count() == 3  # the data's last day, and one for each


def test_the_tool_and_rest_find_the_dimension_and_the_earlier_period(asker):
    actor, april = asker(), {"metric": "sales", "after_start": "2024-04-01", "after_end": "2024-04-30"}
    turn = command(actor, "explain_change", **april)
    assert turn["results"][1]["rows"] == ask(actor, "why did sales change in April 2024")["results"][1]["rows"]
    assert ask(actor, "why did it change by aisle?", turn)["results"][0]["rows"] == turn["results"][0]["rows"]
    answer = client_of(actor).post("/api/v1/explain-change", april, format="json").json()
    assert (answer["before"], len(answer["dimensions"])) == (str(MONTHS[3]), 5)
    assert sum(int(part["change"]) for part in answer["parts"]) == int(answer["change"])
