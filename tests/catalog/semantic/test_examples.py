"""Queries whose answers can be checked by eye, and the requests that are refused."""

from dataclasses import replace
from datetime import date
from functools import cache
from random import Random

import pytest

from catalog.errors import Invalid, StewardError
from catalog.info import Calendar, DimensionInfo, JoinInfo, MetricInfo, TermInfo
from catalog.semantic.calendar import relative_period
from catalog.semantic.compiler import compile_query
from catalog.semantic.planner import Extent
from catalog.semantic.records import RecordRequest, read_records
from catalog.semantic.requests import MetricRequest, Vocabulary, read_query, restore_query, store_query, write_query
from governance.access import access_of, seeing
from governance.guard import guard
from governance.metrics.queries import MetricRunner, vocabulary_of
from tests.catalog.engines.databases import create, describe
from tests.catalog.semantic import store
from tests.catalog.semantic.test_properties import random_query
from tests.governance.guard.support import open_policy
from tests.support.asking import load_workspace
from tests.support.oracle import as_duckdb
from tests.support.shop import sqlite_url

TODAY = date(2024, 5, 15)
SCRIPT = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, title TEXT, region TEXT, tier INTEGER);
INSERT INTO customers VALUES (1, 'Ada', 'north', 2), (2, 'Bo', 'north', NULL), (3, 'Cy', 'south', 1),
    (4, 'Ada', 'south', 3);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, amount INTEGER, status TEXT, booked DATE);
INSERT INTO orders VALUES (1, 1, 100, 'paid', '2024-01-31'), (2, 1, 50, 'void', '2024-03-31'),
    (3, 2, 30, 'paid', '2024-04-10'), (4, 3, 20, 'paid', '2024-04-30'), (5, 3, 5, 'paid', '2024-05-14');
CREATE TABLE refunds (id INTEGER PRIMARY KEY, order_id INTEGER, amount INTEGER, booked DATE);
INSERT INTO refunds VALUES (1, 1, 10, '2024-02-05');
"""
FORMULAS = {
    "to date": "cumulative(sales)",
    "to date before": """ago("to date", '1 month')""",
    "last week": "rolling(sales, '7 days')",
    "one month": "rolling(sales, '1 month')",
    "refund rate": "refunded / sales",
    "hen": "egg + 1",
    "egg": "hen * 2",
}


def defined(source, formulas=FORMULAS):
    customers, orders, refunds = (source.find_table(name).id for name in ("customers", "orders", "refunds"))
    metrics = (
        MetricInfo(1, "sales", orders, "SUM(amount)", date_column="booked"),
        MetricInfo(2, "paid", orders, "COUNT(*)", "status = 'paid'", "booked", every_period=True),
        MetricInfo(3, "refunded", refunds, "SUM(amount)", date_column="booked"),
        MetricInfo(4, "refunded by order", refunds, "SUM(amount)", date_column="booked", date_table_id=orders),
        MetricInfo(5, "closing", orders, "SUM(amount)", date_column="booked", balance="last"),
        MetricInfo(6, "headcount", customers, "COUNT(*)"),
        *(MetricInfo(pk, name, formula=text) for pk, (name, text) in enumerate(formulas.items(), 10)),
    )
    dimensions = (
        DimensionInfo(1, "customer", customers, "title", "id"),
        DimensionInfo(2, "region", customers, "region"),
        DimensionInfo(3, "tier", customers, "tier"),
        DimensionInfo(4, "status", orders, "status"),
    )
    joins = JoinInfo(orders, ("customer_id",), customers, ("id",)), JoinInfo(refunds, ("order_id",), orders, ("id",))
    return replace(source, metrics=metrics, dimensions=dimensions, joins=joins)


def glossary(source):
    reads = {source.find_table("customers").id: frozenset(["tier"])}
    return (TermInfo(1, "loyal", "", source=source.name, condition="tier >= 2", reads=reads),)


@pytest.fixture(scope="module")
def source(request):
    return defined(describe(create(request, "sqlite", SCRIPT)))


@pytest.fixture
def ask(db, tmp_path):
    """`mina` sees no void order and no amount of a refund."""
    grant = {"source": "shop", "reveal": "*"}
    workspace = {
        "sources": [{"name": "shop", "url": sqlite_url(tmp_path / "shop.db", SCRIPT)}],
        "users": [{"name": name, "role": "user", "groups": [name]} for name in ("omar", "mina")],
        "grants": [
            grant | {"group": "omar", "table": "*"},
            grant | {"group": "mina", "table": "customers"},
            grant | {"group": "mina", "table": "orders", "rows": "status <> 'void'"},
            {"source": "shop", "group": "mina", "table": "refunds", "hide": ["amount"]},
        ],
    }
    actors = vars(load_workspace(workspace, tmp_path))

    @cache
    def overlay(snapshot):
        shop = defined(snapshot.sources["shop"])
        return replace(snapshot.with_source(shop), terms=glossary(shop))

    def ask(user="omar", **request):
        access = access_of(actors[user])
        runner, vocabulary = MetricRunner(actors[user], access), vocabulary_of(access)
        if "list" in request:
            return runner.records(read_records(RecordRequest(**request), vocabulary, TODAY), TODAY)
        return runner.figures(read_query(MetricRequest(**request), vocabulary, TODAY), TODAY)

    with seeing(overlay):
        yield ask


def read(source, **request):
    return read_query(MetricRequest(**request), Vocabulary([source], glossary(source)), TODAY)


def refusal(source, **request):
    with pytest.raises(Invalid) as refused:
        compile_query(read(source, **request), TODAY, Extent(TODAY, TODAY))
    return refused.value


def test_lists_of_records(ask):
    assert ask(list="region").rows == [["north"], ["south"]]
    assert ask(list=["customer", "region"], filters="loyal").rows == [["Ada", "north"], ["Ada", "south"]]
    assert ask(list="customer", filters="tier is null").rows == [["Bo"]]
    assert ask(list="customers", filters="not tier>=2").rows == [[2, "Bo", "north", None], [3, "Cy", "south", 1]]


def test_records_that_have_or_lack_rows_of_a_metric(ask):
    assert ask(list=["customer", "region"], without="sales").rows == [["Ada", "south"]]
    assert ask(list="customer", having="sales", period="last month").rows == [["Bo"], ["Cy"]]
    assert ask(list="customer", having="paid", start_date="2024-03-01", end_date="2024-03-31").rows == []
    assert ask(list="customer", without="sales", filters=["region=north", "status=void"]).rows == [["Bo"]]
    assert ask(list="customers", having="refunded").rows == [[1, "Ada", "north", 2]]
    assert ask("mina", list="customer", having="sales", filters="status=void").rows == []


def test_a_list_that_has_no_meaning_is_refused(ask):
    cases = {
        "does not sum up the rows of one table": {"list": "customer", "having": "refund rate"},
        "Dates need a metric": {"list": "customer", "period": "last month"},
        "not both": {"list": "customer", "having": "sales", "without": "paid"},
        "ask for the metric by that dimension": {"list": "customer", "having": "sales", "filters": "sales>5"},
        "Choose from these: customer": {"list": "custmer"},
    }
    for reason, request in cases.items():
        with pytest.raises(Invalid, match=reason):
            ask(**request)


def test_a_running_figure_goes_from_the_end_of_a_month_to_the_end_of_a_month(ask):
    rows = ask(metric=["to date", "to date before", "one month"], grain="month").rows
    assert rows == [
        ["2024-01-01", 100, None, 100],
        ["2024-02-01", 100, 100, None],
        ["2024-03-01", 150, 100, 50],
        ["2024-04-01", 200, 150, 50],
        ["2024-05-01", 205, 180, 25],
    ]


def test_a_running_figure_in_a_period_that_is_not_over_is_as_of_today(ask):
    assert ask(metric="last week", period="this month").rows == ask(metric="last week").rows == [[5]]


def test_a_period_that_is_not_over_is_compared_like_with_like(ask):
    result = ask(metric="sales", period="this month", compare="previous_period")
    assert result.rows[0][:3] == [5, 30, -25]
    assert any("as far as 2024-05-14" in each for each in result.caveats)


def test_the_end_of_each_table_is_told_though_their_date_columns_share_a_name(ask):
    result = ask(metric=["sales", "refunded"], grain="month", start_date="2024-04-01", fill=True)
    assert result.rows == [["2024-04-01", 50, 0], ["2024-05-01", 5, 0]]
    assert result.columns[0].unfinished == "2024-05-01"
    assert any("ends on 2024-02-05" in each for each in result.caveats)


def test_fill_gives_only_the_months_of_the_year_that_the_period_has(ask):
    rows = ask(metric="sales", group_by="month_of_year", end_date="2024-03-31", start_date="2024-01-01", fill=True).rows
    assert rows == [[1, 100], [2, 0], [3, 50]]


def test_a_metric_can_ask_for_every_period(ask):
    assert [row[1] for row in ask(metric="paid", grain="month").rows] == [1, 0, 0, 2, 1]


def test_a_date_can_be_on_a_joined_table(ask):
    assert ask(metric="refunded by order", grain="month").rows == [["2024-01-01", 10]]


def test_a_share_can_be_of_other_filters(ask):
    (row,) = ask(
        metric="sales", filters=["region=north", "status=paid"], share_of="region=north", calculate="share"
    ).rows
    assert row == [130, pytest.approx(130 / 1.8)]


def test_the_total_of_periods_is_that_of_them_all(ask):
    assert [row[2] for row in ask(metric="sales", grain="quarter", calculate="total").rows] == [205, 205]


def test_a_formula_is_unknown_to_one_who_may_not_see_an_input(ask):
    assert ask(metric="refund rate").rows == [[pytest.approx(10 / 205)]]
    with pytest.raises(Invalid, match="does not name exactly one metric") as refused:
        ask("mina", metric="refund rate")
    assert "refund" not in refused.value.message.partition(":")[2]


@pytest.mark.parametrize(
    ("words", "first", "last"),
    [
        ("today", "2024-05-15", "2024-05-15"),
        ("Yesterday", "2024-05-14", "2024-05-14"),
        ("this week", "2024-05-12", "2024-05-18"),
        ("last_week", "2024-05-05", "2024-05-11"),
        ("last month", "2024-04-01", "2024-04-30"),
        ("this quarter", "2024-04-01", "2024-06-30"),
        ("this fiscal quarter", "2024-03-01", "2024-05-31"),
        ("last fiscal year", "2023-03-01", "2024-02-29"),
        ("year to date", "2024-01-01", "2024-05-15"),
        ("last 7 days", "2024-05-09", "2024-05-15"),
        ("last 3 months", "2024-02-16", "2024-05-15"),
        ("last 3 full months", "2024-02-01", "2024-04-30"),
        ("2 months ago", "2024-03-01", "2024-03-31"),
        ("Q4 last year", "2023-10-01", "2023-12-31"),
        ("february 29 last year", "2023-02-28", "2023-02-28"),
        ("since last month", "2024-04-01", "2024-05-15"),
        ("until 2 weeks ago", "None", "2024-05-04"),
        ("2020-01-05 to last year", "2020-01-05", "2023-12-31"),
    ],
)
def test_relative_periods(words, first, last):
    period = relative_period(words, TODAY, Calendar(fiscal_year_start=3, week_start=7))
    assert (str(period.start), str(period.last)) == (first, last)


def test_the_last_months_at_the_end_of_a_month_are_whole():
    assert relative_period("last 1 month", date(2024, 4, 30), Calendar()).start == date(2024, 4, 1)


@pytest.mark.parametrize(
    "request_",
    [
        {"metric": ["sales", "refunded / sales"], "group_by": ["region"], "sort": "ascending"},
        {"metric": ["sales"], "filters": ["not region=a=b", "tier is not null", "not loyal", "not paid>=1.5"]},
        {"metric": ["sales"], "period": "last month", "compare": {"period": "this month"}},
        {"metric": ["sales"], "grain": "week", "group_by": ["weekday"], "top": 2, "per": ["week"], "fill": True},
        {"metric": ["sales"], "filters": ["status=paid", "status=void"], "calculate": ["share"], "share_of": []},
    ],
)
def test_a_query_is_written_as_it_was_read(source, request_):
    query = read(source, **request_)
    assert write_query(query) == request_ | {"source": source.name}
    assert restore_query(store_query(query), Vocabulary([source], glossary(source)), TODAY).metrics == query.metrics


def test_a_stored_query_outlives_a_renaming_but_not_a_deletion(source):
    stored = store_query(read(source, metric="sales", group_by="region"))
    renamed = replace(source, metrics=(replace(source.metrics[0], name="revenue"),))
    assert write_query(restore_query(stored, Vocabulary([renamed]), TODAY))["metric"] == ["revenue"]
    assert restore_query(stored, Vocabulary([replace(renamed, dimensions=())]), TODAY) is None


@pytest.mark.parametrize(
    ("request_", "reason"),
    [
        ({"metric": "hen"}, "hen → egg → hen"),
        ({"metric": "salse"}, "write SQL: sales"),
        ({"metric": "headcount", "group_by": "status"}, "No join leads from customers to status"),
        ({"metric": "headcount", "grain": "month"}, "has no date column"),
        ({"metric": ["sales"] * 21}, "at most 20 metrics"),
        ({"metric": "sales", "group_by": ["region"] * 9}, "8 dimensions"),
        ({"metric": "sales", "filters": ["tier=1"] * 201}, "200 filters"),
        ({"metric": "to date", "grain": "day", "start_date": "1900-01-01"}, "the limit is 40000"),
        ({"metric": "sales", "grain": "day", "fill": True, "start_date": "1900-01-01"}, "the limit is 40000"),
        ({"metric": "sales", "period": "some time"}, "is not a period"),
        ({"metric": "sales", "filters": "sales>much"}, "against a number"),
        ({"metric": "sales", "filters": "tier=high"}, "not a value that tier can hold"),
        ({"metric": "sales", "filters": " "}, "is not a filter"),
        ({"metric": "sales", "filters": "is null"}, "is not a filter"),
        ({"metric": "sales", "calculate": "share", "share_of": "sales>1"}, "not on metrics"),
        ({"metric": "closing", "grain": "month", "calculate": "share"}, "has no shares"),
        ({"metric": "refund rate", "grain": "month", "calculate": "running_total"}, "has no running total"),
    ],
)
def test_a_refusal_gives_its_reason(source, request_, reason):
    assert reason in refusal(source, **request_).message


@pytest.mark.parametrize("formula", ["m{0} + m{0}", "m{0} + 1"])
def test_a_metric_is_built_on_only_so_many(source, formula):
    chain = {"m0": "sales"} | {f"m{n + 1}": formula.format(n) for n in range(40)}
    assert refusal(defined(source, chain), metric="m40").code == "query_too_large"


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("ago(sales)", "Write it as ago(metric, '1 year')"),
        ("cumulative(sales, 'end', 'end')", "Write it as cumulative("),
        ("conversions(sales, refunded, '7 days')", "Write it as conversions("),
        ("rolling(closing, '7 days')", "cannot be accumulated"),
        ("ago(sales, 'soon')", "is not a length of time"),
        ("sales) + ago(sales", "syntax"),
    ],
)
def test_a_faulty_formula_gives_its_reason(source, formula, reason):
    with pytest.raises(StewardError) as refused:
        read(defined(source, {"m": formula}), metric="m", group_by="region")
    assert reason in refused.value.message


def test_oracles_sql_passes_the_guard(request):
    random = Random(0)
    shop = store.Store(random)
    source, terms = shop.defined(
        replace(describe(create(request, "duckdb", shop.script())), name="store", engine="oracle")
    )
    for _ in range(25):
        query = read_query(MetricRequest(**random_query(random, shop)[1]), Vocabulary([source], terms), store.TODAY)
        compiled = compile_query(query, store.TODAY, Extent(store.FIRST, store.TODAY))
        assert guard(compiled.sql, open_policy(source)).tables == set(compiled.reads)
        assert as_duckdb(compiled.sql)  # which fails on what Oracle is documented to reject
