import tomllib

import pytest

from agent.verification import departure
from governance.access import access_of
from tests.support.asking import ask, command, load_workspace, tool_outputs
from tests.support.model_server import sql
from tests.support.paths import FIXTURES
from tests.support.shop import sqlite_url

CASES = tomllib.loads((FIXTURES / "definitions.toml").read_text(encoding="utf-8"))
SCRIPT = """
CREATE TABLE orders (id INTEGER PRIMARY KEY, city TEXT, status TEXT, test BOOLEAN, freight REAL, placed DATE);
CREATE TABLE lines (id INTEGER PRIMARY KEY, order_id INTEGER REFERENCES orders (id), price REAL, qty INT, off REAL);
INSERT INTO orders VALUES (1, 'Seoul', 'paid', 0, 3, '2024-01-05');
INSERT INTO lines VALUES (1, 1, 100, 4, 0.25);
"""
GROSS, NET = "SELECT SUM(price * qty) AS revenue FROM lines", "SELECT SUM(qty * price * (1 - off)) FROM lines"
QUESTION = "revenue, roughly speaking"


@pytest.fixture
def ana(db, tmp_path):
    metrics = [
        {"name": "revenue", "synonyms": ["매출"], "table": "lines", "aggregate": "SUM(price * qty * (1 - off))"},
        {"name": "paid orders", "table": "orders", "aggregate": "COUNT(*)", "filter": "status <> 'void' AND NOT test"},
        {"name": "cities", "table": "orders", "aggregate": "COUNT(DISTINCT city)"},
        {"name": "basket", "formula": 'revenue / "paid orders"'},
    ]
    workspace = {
        "sources": [{"name": "shop", "url": sqlite_url(tmp_path / "shop.db", SCRIPT)}],
        "users": [{"name": "ana"}],
        "grants": [{"user": "ana", "source": "shop", "table": "*"}],
        "metrics": [{"source": "shop", **metric} for metric in metrics],
        "dimensions": [{"name": "revenue office", "source": "shop", "table": "orders", "column": "city"}],
    }
    return load_workspace(workspace, tmp_path).ana


@pytest.mark.parametrize("kind", CASES)
def test_sql_is_compared_with_the_definitions_that_its_question_names(ana, kind):
    found = {name: departure(access_of(ana), "shop", case[1], case[0]) for name, case in CASES[kind].items()}
    assert {name: [each.metric.name] if each else [] for name, each in found.items()} == {
        name: case[2:] for name, case in CASES[kind].items()
    }


def test_sql_that_forgets_the_discount_is_sent_back_with_the_definition(ana, model):
    model.script(sql(GROSS), sql(NET), "Revenue is 300.")
    turn = ask(ana, QUESTION)
    assert "SUM(price * qty * (1 - off))" in tool_outputs(model.requests[1])[0]
    assert ([each["rows"] for each in turn["results"]], turn["confidence"], turn["caveats"]) == (
        [[[300]]],
        "medium",
        [],
    )


def test_sql_that_still_differs_is_shown_with_a_caveat_and_not_cached(ana, model):
    first = None
    for question, after in ((QUESTION, False), (QUESTION, False), ("and the whole lot?", True)):
        model.script(sql(GROSS), sql(GROSS), "Revenue is 400.")
        first = turn = ask(ana, question, after=first if after else None)
        assert (turn["route"], turn["results"][0]["rows"], turn["confidence"]) == ("model", [[400]], "low")
        assert "does not use the definition of revenue" in turn["caveats"][0]


def test_a_tool_that_writes_sql_is_bound_too(ana, model):
    model.script(sql(GROSS), sql(GROSS))
    turn = command(ana, "fewshot_nl2sql", question=QUESTION)
    assert "revenue is SUM(price" in model.requests[1]["messages"][-1]["content"]
    assert "does not use the definition of revenue" in turn["caveats"][0]


def test_a_korean_word_for_the_summed_column_shows_that_it_was_asked_for(ana):
    assert not departure(access_of(ana), "shop", "SELECT AVG(price) FROM lines", "매출 내역의 평균 가격은?")
