import pytest

from agent.verification.queries import Measure, read_query
from catalog.info import ColumnInfo, JoinInfo, SourceInfo, TableInfo
from fewshot.models import CachedSql
from tests.support.asking import ask
from tests.support.model_server import sql


def table(pk, name, keys, others):
    columns = [ColumnInfo(each, primary_key=each in keys.split()) for each in f"{keys} {others}".split()]
    return pk, TableInfo(pk, "public", name, tuple(columns))


SOURCE = SourceInfo(
    1,
    "shop",
    "postgresql",
    "public",
    dict(
        [
            table(1, "customers", "id", "region credit"),
            table(2, "orders", "order_id", "customer_id total month"),
            table(3, "items", "order_id product", "qty"),
            table(4, "payments", "", "order_id paid"),
            table(5, "invoices", "order_id", "tax"),
            table(6, "rates", "", "month rate"),
        ]
    ),
    joins=(JoinInfo(2, ("customer_id",), 1, ("id",)), JoinInfo(4, ("order_id",), 2, ("order_id",))),
)
ITEMS = "orders o JOIN items i ON i.order_id = o.order_id"
CUSTOMERS = "orders o JOIN customers c ON c.id = o.customer_id"


@pytest.mark.parametrize(
    ("query", "repeated"),
    [
        (f"SELECT sum(o.total) FROM {ITEMS}", "orders"),
        (f"SELECT round(avg(total), 2) FROM {ITEMS}", "orders"),
        (f"SELECT count(o.order_id) FROM {ITEMS}", "orders"),
        (f"SELECT sum(CASE WHEN i.qty > 1 THEN o.total END) FROM {ITEMS}", "orders"),
        ("SELECT SUM(Total) FROM public.Orders JOIN items USING (order_id)", "orders"),
        ("SELECT sum(total) FROM orders NATURAL JOIN items", "orders"),
        ("SELECT sum(total) FROM orders, items WHERE orders.order_id = items.order_id", "orders"),
        ("SELECT sum(total) FROM orders LEFT JOIN payments p ON p.order_id = orders.order_id", "orders"),
        ("SELECT sum(total) FROM orders CROSS JOIN customers", "orders"),
        (f"SELECT c.region, sum(c.credit) FROM {CUSTOMERS} GROUP BY 1", "customers"),
        (f"SELECT sum(i.qty), sum(p.paid) FROM {ITEMS} JOIN payments p ON p.order_id = o.order_id", "items payments"),
        (f"WITH j AS (SELECT o.*, i.qty FROM {ITEMS}) SELECT sum(total) FROM j", "orders"),
        (f"SELECT * FROM (SELECT sum(total) AS s FROM {ITEMS}) x UNION ALL SELECT 1", "orders"),
        ("SELECT sum(total) FROM orders o JOIN (SELECT * FROM items) i ON i.order_id = o.order_id", "orders"),
        (f"SELECT sum(i.qty), count(*), count(DISTINCT o.order_id), max(o.total) FROM {ITEMS}", ""),
        (f"SELECT sum(i.qty * o.total) FROM {ITEMS}", ""),
        (f"SELECT c.region, sum(o.total) FROM {CUSTOMERS} GROUP BY 1", ""),
        (f"SELECT sum(CASE WHEN c.region = 'n' THEN 1 ELSE 0 END) FROM {CUSTOMERS}", ""),
        (f"SELECT i.product, sum(o.total) FROM {ITEMS} GROUP BY 1", ""),
        (f"SELECT sum(o.total) FROM {ITEMS} WHERE i.product = 'tea'", ""),
        ("SELECT sum(total) FROM orders JOIN invoices USING (order_id)", ""),
        ("SELECT sum(total) FROM orders JOIN rates USING (month)", ""),
        (
            "SELECT sum(total) FROM orders o LEFT JOIN payments p ON p.order_id = o.order_id WHERE p.order_id IS NULL",
            "",
        ),
        ("SELECT sum(total) FROM orders o WHERE EXISTS (SELECT 1 FROM items i WHERE i.order_id = o.order_id)", ""),
        ("SELECT sum(total) FROM orders JOIN (SELECT DISTINCT order_id FROM items) i USING (order_id)", ""),
        (
            "SELECT sum(total), sum(q) FROM orders "
            "JOIN (SELECT order_id, sum(qty) q FROM items GROUP BY 1) i USING (order_id)",
            "",
        ),
        ("SELECT sum(total) / max(t.s) FROM orders, (SELECT sum(total) AS s FROM orders) t", ""),
        (f"SELECT sum(total) FROM (SELECT DISTINCT o.order_id, o.total FROM {ITEMS}) x", ""),
        ("SELECT sum(total) FROM orders", ""),
    ],
)
def test_the_keys_tell_which_summed_rows_a_join_repeats(query, repeated):
    found = read_query(query, SOURCE)
    assert (bool(found.outputs), " ".join(found.repeated)) == (True, repeated)


@pytest.mark.parametrize(
    ("query", "measure"),
    [
        (f"SELECT o.month, count(DISTINCT o.order_id) FROM {ITEMS} GROUP BY 1", Measure.AMOUNT),
        (f"SELECT c.region, count(DISTINCT o.customer_id) FROM {CUSTOMERS} GROUP BY 1", Measure.AMOUNT),
        (f"SELECT i.product, count(DISTINCT o.order_id) FROM {ITEMS} GROUP BY 1", Measure.LEVEL),
        ("SELECT month, count(DISTINCT customer_id) FROM orders GROUP BY 1", Measure.LEVEL),
        ("SELECT month, sum(total) / count(*) FROM orders GROUP BY 1", Measure.SUMMARY),
        ("SELECT month, (SELECT sum(total) FROM orders) FROM orders", Measure.SUMMARY),
        ("SELECT id, (SELECT sum(total) FROM orders WHERE customer_id = c.id) FROM customers c", Measure.AMOUNT),
    ],
)
def test_distinct_counts_add_up_only_where_each_value_is_in_one_group(query, measure):
    assert read_query(query, SOURCE).outputs[1].measure == measure


def test_the_user_and_the_model_are_told_and_the_query_is_not_cached(shop, model):
    model.script(
        sql("SELECT sum(a.amount) FROM orders a JOIN orders b ON b.customer_id = a.customer_id"), "It is 1,270."
    )
    turn = ask(shop.omar, "How much was ordered?")
    assert (turn["confidence"], "can repeat rows of orders" in " ".join(turn["caveats"])) == ("low", True)
    assert "aggregate before joining" in model.seen()
    assert not CachedSql.objects.exists()
