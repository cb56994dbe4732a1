"""Formulas, formats, join paths and unfinished periods, as each entry point and each reader of metrics meets them."""

from datetime import date, timedelta

import pytest
from django.utils import timezone

from agent import nlq
from agent.tool_registry import TOOLS
from catalog.models import Source
from governance.access import access_of
from portal.management.terminal import table
from tests.support.asking import ask, client_of, command, load_workspace, tool_outputs
from tests.support.model_server import call
from tests.support.shop import sqlite_url

TODAY = date(2026, 3, 2)
DAYS = [date(2026, 2, 1) + timedelta(days) for days in range(30)]  # up to today
SCRIPT = f"""
CREATE TABLE cities (id INTEGER PRIMARY KEY, name TEXT);
INSERT INTO cities VALUES (1, 'Seoul'), (2, 'Busan');
CREATE TABLE trips (id INTEGER PRIMARY KEY, origin INTEGER, goal INTEGER, fare REAL, day DATE);
INSERT INTO trips (origin, goal, fare, day) VALUES {", ".join(f"(1, 2, 5000000.1, '{day}')" for day in DAYS)};
CREATE TABLE repairs (id INTEGER PRIMARY KEY, city INTEGER, bill INTEGER, day DATE);
INSERT INTO repairs VALUES (1, 1, 20000000, '2026-02-03'), (2, 2, 10000000, '2026-02-10');
"""
WON = {"format": "currency", "currency": "KRW", "compact": True}


def workspace(url):
    def each(*entries):
        return [{"source": "taxi"} | entry for entry in entries]

    def join(table, column, **more):
        return {"table": table, "columns": [column], "target": "cities", "target_columns": ["id"]} | more

    return {
        "sources": [{"name": "taxi", "url": url, "stewards": ["ana"]}],
        "users": [{"name": "ana", "role": "steward"}, {"name": "ben"}, {"name": "cho"}],
        "grants": each(
            {"user": "ana", "table": "*"},
            {"user": "ben", "table": "trips"},
            {"user": "cho", "table": "trips"},
            {"user": "cho", "table": "repairs", "rows": "city = 1"},
        ),
        "joins": each(join("trips", "origin"), join("trips", "goal"), join("repairs", "city")),
        "metrics": each(
            {"name": "fares", "synonyms": ["요금"], "table": "trips", "aggregate": "SUM(fare)", "date_column": "day"}
            | WON,
            {"name": "rides", "table": "trips", "aggregate": "COUNT(*)", "date_column": "day"},
            {"name": "upkeep", "table": "repairs", "aggregate": "SUM(bill)", "date_column": "day"},
            {"name": "spare", "table": "repairs", "aggregate": "MIN(bill)", "input_only": True},
            {"name": "margin", "formula": "(fares - upkeep) / fares", "format": "percent"},
            {"name": "tempo", "formula": "rides / 7"},
        ),
        "dimensions": each(
            {"name": "origin", "table": "cities", "column": "name", "via": ["trips.origin"]},
            {"name": "destination", "table": "cities", "column": "name", "via": ["trips.goal"]},
            {"name": "band", "table": "trips", "expression": "CASE WHEN id > 10 THEN 'late' ELSE 'early' END"},
        ),
    }


@pytest.fixture
def taxi(db, tmp_path, monkeypatch):
    monkeypatch.setattr(timezone, "localdate", lambda *moment: TODAY)
    return load_workspace(workspace(sqlite_url(tmp_path / "taxi.db", SCRIPT)), tmp_path)


def query(actor, **body):
    return client_of(actor).post("/api/v1/metrics/query", body, format="json").json()


def test_a_certified_answer_shows_each_figure_in_its_format(taxi):
    for question, sentence in [
        ("margin", "margin: **80.0%**"),
        ("tempo", "tempo: **4.29**"),
        ("fares and upkeep", "fares: **₩150M**\n\nupkeep: **30,000,000**"),
        ("요금", "요금: **1.5억원**"),
        ("rides by destination", "Busan, with **30**"),
        ("rides by band", "late, with **20**"),
    ]:
        turn = ask(taxi.ana, question)
        assert (turn["route"], sentence in turn["text"]) == ("certified", True), turn["text"]


def test_this_month_is_compared_with_the_same_days_of_last_month(taxi):
    turn = ask(taxi.ana, "rides this month vs last month")
    assert (turn["route"], turn["results"][0]["rows"]) == ("certified", [[2, 2, 0, 0]])
    assert "same part of the earlier one" in " ".join(turn["caveats"])
    assert ask(taxi.ana, "by origin", after=turn)["results"][0]["rows"] == [["Seoul", 2, 2, 0, 0]]


def test_an_unfinished_period_is_marked(taxi):
    found = query(taxi.ana, metric="fares", grain="month")
    assert found["columns"][0]["unfinished"] == "2026-03-01"
    assert [line.split() for line in table(found)][2:] == [
        ["February", "2026", "₩140M"],
        ["March", "2026", "(so", "far)", "₩10M"],
    ]


def test_an_answer_says_where_the_data_ends(taxi):
    assert "ends on 2026-02-10" in query(taxi.ana, metric="upkeep", period="last month")["caveats"][0]
    assert query(taxi.ana, metric="rides", period="last month")["caveats"] == []


def test_a_formula_is_unknown_to_whoever_lacks_an_input(taxi):
    assert [row[0] for row in command(taxi.ben, "list_metrics")["results"][0]["rows"]] == [
        "fares",
        "rides",
        "tempo",
    ]
    hidden, unknown = (query(taxi.ben, metric=name) for name in ("margin", "margim"))
    assert hidden["message"].replace("margin", "margim", 1) == unknown["message"]
    assert not any(name in unknown["message"] for name in ("margin", "upkeep"))
    assert "origin" not in query(taxi.ben, metric="rides", group_by=["origim"])["message"]
    assert "spare" not in query(taxi.ana, metric="spara")["message"]


def test_inputs_under_different_row_filters_are_told(taxi):
    assert "different row filters" in " ".join(query(taxi.cho, metric="margin")["caveats"])
    assert query(taxi.ana, metric="margin")["caveats"] == []


def test_the_tool_takes_every_key_and_its_result_is_stored_with_its_query(taxi):
    arguments = {"metric": "rides", "group_by": ["band"], "period": "this month", "calculate": ["share"]}
    (result,) = command(taxi.ana, "query_metric", **arguments, compare="2026-02-01..2026-02-28")["results"]
    roles = [column["role"] for column in result["columns"]]
    assert roles == ["dimension", "metric", "earlier", "change", "change_percent", "share"]
    assert query(taxi.ana, **result["query"])["rows"] == result["rows"]
    assert not any(word in str(TOOLS["query_metric"].schema) for word in ("$ref", "anyOf"))


def test_a_model_is_told_definitions_and_formatted_figures_and_the_cache_keeps_them(taxi, model):
    model.script(call("query_metric", metric=["margin", "tempo"]), "The margin is 80.0%.")
    first = ask(taxi.ana, "How is the margin doing, roughly?")
    prompt = str(model.requests[0]["messages"])
    assert all(part in prompt for part in ("(fares - upkeep) / fares", "CASE WHEN id > 10", "trips.goal"))
    assert '["80.0%",4.29]' in tool_outputs(model.requests[-1])[0]
    assert "80.0%" in first["text"]
    again = ask(taxi.ana, "How is the margin doing, roughly?")
    assert (again["route"], again["results"][0]["columns"]) == ("cache", first["results"][0]["columns"])


def test_records_and_the_members_of_an_expression_are_listed(taxi):
    assert command(taxi.ana, "list_records", list="band")["results"][0]["rows"] == [["early"], ["late"]]
    members = command(taxi.ana, "get_dimension_members", dimension="band", contains="LAT")
    assert members["results"][0]["rows"] == [["late"]]


def test_pages_and_suggestions_cope_with_every_kind(taxi, client):
    client.force_login(taxi.ana.user)
    listed = client_of(taxi.ana).get("/api/v1/catalog/sources/taxi/tables/repairs").json()["metrics"]
    assert [each["name"] for each in listed] == ["margin", "upkeep"]
    assert "(fares - upkeep) / fares" in client.get("/catalog", {"view": "metrics"}, follow=True).text
    assert client_of(taxi.ana).get(f"/api/v1/sources/{Source.objects.get().pk}/proposals").status_code == 200
    assert "Monthly margin" in nlq.suggestions(access_of(taxi.ana), "en", limit=20)
    assert nlq.about(access_of(taxi.ana), "margin by origin or so", "en")
