import pytest

from governance.gateway import run_query
from tests.marts.conftest import build, read, refresh
from tests.marts.test_building import owner_of

LEDGER = """
CREATE TABLE ledger (id BIGINT, code TEXT, price DECIMAL(12, 2), serial DECIMAL(20, 0), paid BOOLEAN, day DATE);
INSERT INTO ledger VALUES (9007199254740993, '007', 0.10, 9007199254740993, true, '2024-02-29'),
  (2, '007', 0.20, 2, false, '2024-03-01'), (3, '007', -0.30, 3, false, '2024-03-01'), (4, '7', 10.00, 4, true, NULL);
"""
KEPT = {
    "SELECT max(id), max(serial) FROM m": [[9007199254740993, 9007199254740993]],
    "SELECT code, count(*) FROM m GROUP BY 1 ORDER BY 1": [["007", 3], ["7", 1]],
    "SELECT count(*) FROM m WHERE paid = true": [[2]],
    "SELECT count(*) FROM m WHERE day BETWEEN '2024-02-01' AND '2024-02-29'": [[1]],
}
EXACT = {
    "SELECT sum(price) FROM m WHERE code = '007' AND price > 0": [[0.3]],
    "SELECT sum(price) FROM m WHERE code = '007'": [[0]],
    "SELECT code FROM m WHERE price > 0 GROUP BY 1 HAVING sum(price) = 0.3": [["007"]],
    "SELECT price * 3 FROM m WHERE price = 0.1": [[0.3]],
    "SELECT avg(price) FROM m WHERE code = '007' AND price > 0": [[0.15]],
    "SELECT price / 4 FROM m WHERE id = 4": [[2.5]],
    "SELECT sum(price), sum(id) FROM m": [[10, 9007199254741002]],
    "SELECT sum(price) FROM m WHERE id = 0": [[None]],
    "WITH t AS (SELECT price AS p FROM m WHERE code = '007') SELECT sum(p) FROM t": [[0]],
    "SELECT sum(price) OVER (ORDER BY price) FROM m WHERE code = '007' AND price > 0": [[0.1], [0.3]],
}


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgresql"])
def test_an_embedded_mart_gives_the_figures_that_its_source_does(db, request, tmp_path, engine):
    ann, _url = owner_of(request, tmp_path, engine, LEDGER)
    pk = build(ann, "m", "SELECT * FROM ledger", "data", key_columns=["id"], change_column="day")
    assert refresh(ann, pk).summary == "Incremental refresh."
    assert {sql: read(ann, sql) for sql in KEPT} == KEPT
    if engine == "sqlite":  # its decimals are floats already
        expected = {sql: run_query(ann, "data", sql.replace("FROM m", "FROM ledger")).rows for sql in EXACT}
    else:
        expected = EXACT
    assert {sql: read(ann, sql) for sql in EXACT} == expected
