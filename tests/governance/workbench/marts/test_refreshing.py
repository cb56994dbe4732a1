"""A refresh gives the query's result, whatever the change column says."""

import pytest

from catalog.models import Table
from governance.gateway import run_query
from governance.models import AuditRecord, Grant, User
from governance.workbench import marts
from tests.catalog.engines.databases import change
from tests.governance.workbench.marts.conftest import build, owner_of, read, refresh, share
from tests.support.jobs import run_jobs

BY_ID = {"key_columns": ["id"], "change_column": "ordered_on"}
AMOUNTS = "SELECT id, amount FROM copied ORDER BY id"
TICKETS = """
CREATE TABLE t (id INTEGER, status TEXT, amount INTEGER, v TIMESTAMP);
INSERT INTO t VALUES (1, 'open', 100, '2024-01-01 10:00:00'), (2, 'open', 50, '2024-01-02T10:00:00');
"""
CHANGES = {
    "UPDATE t SET status = 'closed', v = '2024-02-01' WHERE id = 1": 1,
    "INSERT INTO t VALUES (3, 'open', 7, '2024-01-02 11:00:00'), (4, 'open', 8, '2020-01-01'), (5, 'open', 9, NULL)": 3,
    "UPDATE t SET amount = NULL WHERE id = 4": 1,
    "UPDATE t SET id = 6 WHERE id = 3": 2,
    "UPDATE t SET amount = 1 WHERE id = 1": 0,
    "DELETE FROM t WHERE id > 2": 3,
}


def test_rows_that_close_arrive_late_change_unmarked_or_are_deleted_are_counted(db, request, tmp_path, store):
    ann, url = owner_of(request, tmp_path, "sqlite", TICKETS)
    sql = "SELECT * FROM t WHERE status = 'open'; -- all"
    pk = build(ann, "copied", sql, "data", key_columns=["id"], change_column="v")
    for script, changed in CHANGES.items():
        change(url, script)
        assert refresh(ann, pk).summary == "Incremental refresh."
        wanted = run_query(ann, "data", "SELECT id, amount FROM t WHERE status = 'open' ORDER BY id").rows
        seen = marts.show(ann, pk)
        assert (read(ann, AMOUNTS), seen.rows, seen.changed_rows) == (wanted, len(wanted), changed), script
    assert refresh(ann, pk, full=True).summary == "Full refresh."
    change(url, "DELETE FROM t")
    refresh(ann, pk)
    assert read(ann, AMOUNTS) == []


def test_rows_that_a_row_filters_own_table_revokes_leave_the_mart(shop, store, tmp_path):
    shop.run("UPDATE customers SET audit_note = 'omar'")
    rows = "customer_id IN (SELECT id FROM customers WHERE audit_note = :me)"
    orders = Table.objects.get(name="orders")
    Grant.objects.all().delete()
    Grant.objects.create(user=shop.omar.user, source=orders.source, table=orders, rows=rows)
    User.objects.filter(username="omar").update(attributes={"me": "omar"})
    pk = build(shop.omar, "copied", "SELECT * FROM orders", **BY_ID)
    share(shop, shop.omar, pk)
    shop.run("UPDATE customers SET audit_note = '' WHERE id = 1")
    assert refresh(shop.omar, pk).summary == "Incremental refresh."
    assert read(shop.omar, AMOUNTS) == read(shop.reader, AMOUNTS) == [[3, 70], [4, 900]]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT customer_id AS id, sum(amount) AS amount, max(ordered_on) AS ordered_on FROM orders GROUP BY 1",
        "SELECT id, amount, ordered_on FROM orders ORDER BY amount DESC LIMIT 2",
        "SELECT o.id, c.id * 1000 AS amount, ordered_on FROM orders o JOIN customers c ON c.id = o.customer_id",
    ],
)
def test_any_query_can_be_incremental(shop, sql):
    pk = build(shop.omar, "copied", sql, **BY_ID)
    shop.run("DELETE FROM customers WHERE id = 2; UPDATE orders SET amount = 1 WHERE id = 1")
    refresh(shop.omar, pk)
    assert read(shop.omar, AMOUNTS) == sorted(row[:2] for row in run_query(shop.omar, "shop", sql).rows)


def test_the_watermark_is_the_latest_time_that_has_come_and_is_on_no_record(shop):
    shop.run("INSERT INTO orders VALUES (5, 1, 5, '2024-04-01'), (6, 1, 6, NULL), (7, 1, 7, '2999-01-01')")
    pk = build(shop.omar, "copied", "SELECT * FROM orders", **BY_ID)
    assert (marts.show(shop.omar, pk).watermark, marts.show(shop.stella, pk).watermark) == ("2024-04-01", None)
    shop.run("UPDATE orders SET ordered_on = '1 April' WHERE id = 5")
    refresh(shop.omar, pk)
    assert marts.show(shop.omar, pk).watermark == "2024-03-01"
    assert not AuditRecord.objects.filter(details__contains="2024-0")


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgresql", "mysql", "trino"])
def test_a_number_is_a_watermark_on_every_engine(db, request, tmp_path, engine):
    script = "CREATE TABLE t (id INTEGER, amount INTEGER, v INTEGER); INSERT INTO t VALUES (1, 1, 8), (2, 2, 9)"
    ann, url = owner_of(request, tmp_path, engine, script)
    pk = build(ann, "copied", "SELECT id, amount, v + 0 AS v FROM t", "data", key_columns=["id"], change_column="v")
    change(url, "INSERT INTO t VALUES (3, 3, 10)")
    refresh(ann, pk)
    seen = marts.show(ann, pk)
    assert (seen.watermark, seen.changed_rows) == (10, 1)


def test_another_policy_or_type_forces_a_full_refresh_and_a_bad_key_changes_nothing(shop, store):
    pk = build(shop.mina, "copied", "SELECT * FROM orders", **BY_ID)
    User.objects.filter(username="mina").update(attributes={"region": "south"})
    assert refresh(shop.mina, pk).summary == "Full refresh."
    assert read(shop.mina, AMOUNTS) == [[4, 900]]
    shop.run("INSERT INTO orders VALUES (5, 3, 'many', '2024-05-01')")
    assert refresh(shop.mina, pk).summary == "Full refresh."

    marts.change_mart(shop.mina, pk, key_columns=["customer_id"])
    assert "the same in two" in run_jobs()[0].error
    marts.change_mart(shop.mina, pk, key_columns=["number"])
    assert "exactly one column named number" in run_jobs()[0].error
    assert read(shop.mina, AMOUNTS) == [[4, "900"], [5, "many"]]
