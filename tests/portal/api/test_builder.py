"""The query builder's calls, and the turns that it starts."""

import pytest

from agent.runner import run_turn
from agent.turns import events
from agent.turns import services as turns
from portal.api.serializers import QuestionSerializer
from tests.support import shop
from tests.support.asking import ask, client_of, load_workspace

SALES = {"source": "shop", "metric": ["sales"]}
pytestmark = pytest.mark.django_db


@pytest.fixture
def people(tmp_path):
    workspace = shop.workspace(shop.sqlite_url(tmp_path / "shop.db"))
    workspace["metrics"][0]["date_column"] = "ordered_on"
    workspace["metrics"].append({"name": "pay", "source": "shop", "table": "marker_payroll", "aggregate": "COUNT(*)"})
    workspace["dimensions"][0]["values"] = {"north": ["북부"], "south": ["남부"]}
    workspace["dimensions"] += [
        {"name": name, "source": "shop", "table": "customers", "column": name} for name in ("name", "email")
    ]
    return load_workspace(workspace, tmp_path)


def post(actor, call, language="en", **body):
    return client_of(actor).post(f"/api/v1/metrics/{call}", body, format="json", HTTP_ACCEPT_LANGUAGE=language).json()


def names(parts):
    return sorted(part["name"] for part in parts)


def build(actor, query):
    turn = turns.start_turn(actor, QuestionSerializer.question({"message": "A caption", "query": query}))
    run_turn(turn.pk, turn.attempt)
    return events.show_turn(actor, turn.pk)


def test_choices_are_those_that_the_user_may_use_and_that_keep_the_rest_of_the_query(people):
    assert names(post(people.omar, "choices")["metric_choices"]) == ["pay", "sales"]
    assert names(post(people.mina, "choices")["metric_choices"]) == ["sales"]
    assert names(post(people.omar, "choices", query=SALES | {"group_by": ["region"]})["metric_choices"]) == ["sales"]
    assert names(post(people.omar, "choices", query=SALES)["dimension_choices"]) == ["email", "name", "region"]
    assert names(post(people.mina, "choices", query=SALES)["dimension_choices"]) == ["name", "region"]


def test_namesakes_are_told_apart_and_each_choice_runs(tmp_path):
    workspace = shop.workspace(shop.sqlite_url(tmp_path / "shop.db"))
    for table in ("orders", "customers"):
        workspace["metrics"].append({"name": "size", "source": "shop", "table": table, "aggregate": "COUNT(*)"})
    for table in ("orders", "customers", "marker_payroll"):
        workspace["dimensions"].append({"name": "number", "source": "shop", "table": table, "column": "id"})
    workspace["metrics"].append({"name": "pay", "source": "shop", "table": "marker_payroll", "aggregate": "COUNT(*)"})
    omar = load_workspace(workspace, tmp_path).omar

    def labels(parts):
        return sorted(part["label"] for part in parts)

    assert labels(post(omar, "choices")["metric_choices"]) == ["pay", "sales", "size (customers)", "size (orders)"]
    query = SALES | {"group_by": ["customers.number"]}
    found = post(omar, "choices", query=query)
    assert labels(found["groups"]) == ["number (customers)"]
    assert labels(found["dimension_choices"]) == ["number (customers)", "number (orders)", "region"]
    assert names(found["metric_choices"]) == ["customers.size", "orders.size", "sales"]  # pay has another "number"
    for metric in names(found["metric_choices"]):
        assert post(omar, "query", **query | {"metric": [metric]})["rows"]
    assert names(post(omar, "choices", query={"metric": ["sales", "pay"]})["dimension_choices"]) == ["number"]


def test_a_list_of_records_is_changed_like_a_metric_query(people):
    query = ask(people.mina, "list the names")["results"][0]["query"]
    assert query == {"source": "shop", "list": ["name"]}
    query |= {"without": "sales", "end_date": "2024-01-31", "filters": ["region=north"]}
    found = post(people.mina, "choices", query=query)
    assert (found["query"], names(found["metrics"]), found["dated"]) == (query, ["sales"], True)
    assert names(found["dimension_choices"]) == ["name", "region"]
    assert names(post(people.mina, "values", query=query, dimension="region")["values"]) == ["north"]
    built = build(people.mina, query)
    assert (built["route"], built["results"][0]["rows"]) == ("certified", [["김하늘"]])
    assert ask(people.mina, "how many?", after=built)["results"][0]["rows"] == [[1]]


def test_filters_are_worded_in_the_users_language(people):
    query = SALES | {"group_by": ["name"], "filters": ["region=north", "region=south", "sales>1000"]}
    filters = post(people.omar, "choices", "ko", query=query)["filters"]
    assert [(each["label"], each["texts"]) for each in filters] == [
        ("지역: 북부, 남부", ["region=north", "region=south"]),
        ("매출 > 1,000", ["sales>1000"]),
    ]


@pytest.mark.parametrize(
    ("user", "dimension", "contains", "values"),
    [
        ("omar", "region", "", ["north", "south"]),
        ("omar", "region", "남부", ["south"]),
        ("omar", "name", "DA", ["Ada"]),
        ("omar", "name", "%", []),
        ("omar", "name", "'", []),
        ("mina", "region", "", ["north"]),
        ("mina", "region", "남부", []),
        ("mina", "name", "", ["Ada", "김하늘"]),
    ],
)
def test_values_come_from_the_users_own_rows(people, user, dimension, contains, values):
    found = post(getattr(people, user), "values", query=SALES, dimension=dimension, contains=contains)
    assert (names(found["values"]), found["more"]) == (values, False)


def test_a_masked_dimension_has_no_values_to_pick(people):
    assert "cannot be listed" in post(people.mina, "values", query=SALES, dimension="email")["message"]


def test_a_drilled_query_gives_the_figure_of_its_row(people):
    query = SALES | {"group_by": ["region"], "grain": "month", "start_date": "2024-02-11", "top": 5}
    rows = post(people.omar, "query", **query)["rows"]
    assert [row[2] for row in rows] == [900, 70]  # February has only the days that were asked for
    for *cells, figure in rows:
        assert post(people.omar, "query", **post(people.omar, "drill", query=query, cells=cells)["query"])["rows"] == [
            [figure]
        ]
    assert post(people.omar, "drill", query=query, cells=["2024-03-01", None])["query"]["filters"] == ["region is null"]
    assert "no date" in post(people.omar, "drill", query=query, cells=[None, "north"])["message"]
    assert "one cell for each" in post(people.omar, "drill", query=query, cells=[])["message"]


def test_a_built_query_is_a_certified_turn_that_a_typed_message_refines(people):
    built = build(people.omar, SALES | {"filters": ["region=north"], "end_date": "2024-01-31"})
    assert (built["route"], built["message"], built["results"][0]["rows"]) == ("certified", "A caption", [[100]])
    assert ask(people.omar, "by name", after=built)["results"][0]["rows"] == [["Ada", 100]]


def test_a_built_ranking_from_the_bottom_counts_those_who_have_nothing(people):
    built = build(people.omar, SALES | {"group_by": ["name"], "end_date": "2024-01-31", "bottom": 1})
    assert built["results"][0]["rows"][0][1] == 0
    assert "(tied)" in built["text"]


def test_a_decline_on_a_page_offers_the_metric_that_was_named_or_else_the_pages(people):
    page = {"page": "catalog", "catalog": "shop", "table": "marker_payroll"}
    assert "sales" in ask(people.omar, "forecast sales with a neural network", context=page)["suggestions"][0].lower()
    assert "Pay" in ask(people.omar, "write a poem", context=page)["suggestions"][0]


def test_a_built_query_cannot_name_a_hidden_metric(people):
    built = build(people.mina, {"metric": ["pay"]})
    assert (built["status"], built["error"]["code"]) == ("failed", "unknown_metric")


@pytest.mark.parametrize(
    "message",
    [
        "what is this table?",
        "What's in here?",
        "Describe this table",
        "이 테이블 설명해줘",
        "이 테이블은 뭐야?",
    ],
)
def test_the_pages_table_is_described_without_its_hidden_columns(people, message):
    turn = ask(people.mina, message, context={"page": "catalog", "catalog": "shop", "table": "customers"})
    assert "**customers**" in turn["text"]
    assert [row[0] for row in turn["results"][0]["rows"]] == ["id", "name", "region", "email"]


@pytest.mark.parametrize(
    ("message", "table"), [("what is this table?", "marker_payroll"), ("what is this table's profit?", "customers")]
)
def test_a_hidden_table_or_another_question_gets_no_description(people, message, table):
    turn = ask(people.mina, message, context={"page": "catalog", "catalog": "shop", "table": table})
    assert turn["results"] == []
