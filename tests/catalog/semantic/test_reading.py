import pytest

from tests.support.asking import apply_workspace, client_of

SCRIPT = """
CREATE TABLE orders (amount DECIMAL(6, 1), day DATE);
INSERT INTO orders VALUES (10.5, '2024-01-05'), (25.0, '2024-01-20'), (50.0, '2024-02-03'), (7.0, '2024-02-25');
"""
ORDERS = {"source": "shop", "table": "orders", "date_column": "day"}


@pytest.fixture
def answer(db, tmp_path):
    import duckdb

    with duckdb.connect(tmp_path / "shop.duckdb") as database:
        database.execute(SCRIPT)
    workspace = {
        "sources": [{"name": "shop", "url": f"duckdb:///{tmp_path}/shop.duckdb"}],
        "users": [{"name": "omar", "role": "user"}],
        "grants": [{"user": "omar", "source": "shop", "table": "*"}],
        "metrics": [
            ORDERS | {"name": "sales", "aggregate": "SUM(amount)"},
            ORDERS | {"name": "typical", "aggregate": "MEDIAN(amount)"},
            {"source": "shop", "name": "growth", "formula": "sales - ago(sales, '1 month')"},
        ],
    }
    client = client_of(apply_workspace(workspace, tmp_path).omar)
    return lambda **query: client.post("/api/v1/metrics/query", query, format="json").json()


def test_a_period_and_an_earlier_one_come_from_one_reading_of_the_table(answer):
    for query, end_date, figure in [
        ({"metric": "growth", "grain": "month"}, "2024-02-29", 21.5),
        ({"metric": "growth", "grain": "month"}, "2024-02-10", 39.5),
        ({"metric": "growth"}, "2024-02-10", 39.5),
    ]:
        found = answer(**query, start_date="2024-02-01", end_date=end_date)
        assert [float(row[-1]) for row in found["rows"]] == [figure]
        assert found["sql"].count('FROM "orders"') == 1


def test_a_median_of_decimals_keeps_its_fraction(answer):
    assert float(answer(metric="typical")["rows"][0][0]) == 17.75
