"""Metric queries over REST, on data as companies store it."""

import pytest

from tests.catalog.engines import databases
from tests.support.asking import apply_workspace, client_of

SCRIPT = """
CREATE TABLE stores (id INTEGER PRIMARY KEY, city VARCHAR(20));
INSERT INTO stores VALUES (1, 'Seoul'), (2, 'Seoul\r'), (3, '\tSeoul\n'), (4, 'Busan');
CREATE TABLE sales (
    store INTEGER NOT NULL REFERENCES stores (id), pickup INTEGER REFERENCES stores (id), amount INTEGER, booked CHAR(6)
);
INSERT INTO sales VALUES (1, 4, 1, '202410'), (2, NULL, 10, '202411'), (3, NULL, 100, '202412'), (4, 4, 1000, '202412')
"""


@pytest.fixture
def ask(request, db, tmp_path):
    """`mina` sees every sale, and one store."""
    url, source = databases.create(request, getattr(request, "param", "duckdb"), SCRIPT), {"source": "s"}
    grant, city = source | {"reveal": "*"}, source | {"table": "stores", "column": "city"}
    workspace = {
        "sources": [{"name": "s", "url": url}],
        "users": [{"name": "omar"}, {"name": "mina"}],
        "grants": [
            grant | {"user": "omar", "table": "*"},
            grant | {"user": "mina", "table": "sales"},
            grant | {"user": "mina", "table": "stores", "rows": "id = 4"},
        ],
        "metrics": [source | {"name": "sales", "table": "sales", "aggregate": "SUM(amount)", "date_column": "booked"}],
        "dimensions": [
            city | {"name": "city", "via": ["sales.store"]},
            city | {"name": "pickup city", "via": ["sales.pickup"]},
        ],
    }
    people = vars(apply_workspace(workspace, tmp_path))

    def ask(user="omar", **query):
        answer = client_of(people[user]).post("/api/v1/metrics/query", {"metric": "sales", **query}, format="json")
        assert answer.status_code == 200, answer.text
        return answer.json()

    return ask


def figures(result):
    return {row[0]: int(row[-1]) for row in result["rows"]}


@pytest.mark.parametrize("ask", ["sqlite", "duckdb", "postgresql", "mysql"], indirect=True)
def test_tabs_and_line_ends_around_a_value_make_no_other_value(ask):
    assert figures(ask(group_by="city")) == {"Seoul": 111, "Busan": 1000}
    assert figures(ask(group_by="city", filters="city=Seoul")) == {"Seoul": 111}


def test_a_join_is_inner_only_where_it_can_lose_no_row(ask):
    assert 'LEFT JOIN "stores"' not in ask(group_by="city")["sql"]
    assert figures(ask(group_by="pickup city")) == {"Busan": 1001, None: 110}
    assert figures(ask("mina", group_by="city")) == {"Busan": 1000, None: 111}


def test_a_column_of_months_holds_the_whole_of_its_last_month(ask):
    assert ask(start_date="2024-01-01", end_date="2024-12-31")["caveats"] == []
    assert "ends on 2024-12-31" in ask(start_date="2024-01-01", end_date="2025-01-31")["caveats"][0]
