from datetime import date
from decimal import Decimal
from fractions import Fraction

import pytest

from agent.nlq.changes.answers import Explanation
from agent.nlq.changes.attribution import ChangeRequest, explain_request
from agent.nlq.language import LANGUAGES
from agent.tool_registry import ToolContext
from catalog import snapshot
from catalog.errors import StewardError
from catalog.info import MetricInfo
from catalog.models import Column, Dimension, Join, Metric
from catalog.semantic.definitions import why_not_summed
from governance.access import access_of
from tests.agent.nlq.store import NATIONS, ORDERS, totals
from tests.support.asking import ask, client_of, command
from tests.support.model_server import call

ARGUMENTS = {
    "metric": "sales",
    "dimension": "region",
    "before_start": "2024-01-01",
    "before_end": "2024-01-31",
    "after_start": "2024-03-01",
    "after_end": "2024-03-31",
}
on_sqlite = pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)


def add_metric(name, aggregate):
    day = Column.objects.get(name="day")
    Metric.objects.create(name=name, table=day.table, aggregate=aggregate, date_column=day)


def tables(actor, metric, dimension, **options):
    request = ChangeRequest(**ARGUMENTS | {"metric": metric, "dimension": dimension} | options)
    change = explain_request(ToolContext(actor, access_of(actor)), request)
    return [each.rows for each in Explanation(change, LANGUAGES["en"], date(2025, 1, 1)).results()]


def split(actor, metric, dimension, **options):
    """Return the totals and the parts, having checked that they add up, down and across."""
    (totals,), rows = tables(actor, metric, dimension, **options)
    whole = [Decimal(cell) for cell in totals[:3]]
    parts = [(row[0], *map(Decimal, row[1:4])) for row in rows]
    assert [sum(part[place] for part in parts) for place in (1, 2, 3)] == whole
    assert all(after - before == moved for _label, before, after, moved in parts)
    return whole[:2], parts


def monthly(value, keep=lambda order: True):
    return [sum(value(o) for o in ORDERS if o.at.month == month and keep(o)) for month in (1, 3)]


def test_the_parts_add_up_on_every_engine(store, asker, settings):
    double = "DOUBLE" if store.engine == "mysql" else "DOUBLE PRECISION"
    add_metric("net", "2 * SUM(amount) - SUM(CASE WHEN nation_id = 1 THEN amount END)")
    add_metric("tenths", f"SUM(CAST(amount AS {double}) * 0.1)")
    add_metric("sevenths", "ROUND(SUM(amount) / 7.0)")
    Dimension.objects.create(name="order", column=Column.objects.get(table__name="order", name="id"))
    actor, sales = asker(), monthly(lambda order: order.amount)

    whole, parts = split(actor, "sales", "nation")
    by = totals(lambda order: (order.nation_id, order.at.month))
    expected = [(NATIONS[pk][0] if pk else None, by[pk, 1], by[pk, 3]) for pk in (None, 1, 2, 3, 4, 5)]
    assert whole == sales
    assert [part[:3] for part in parts] == sorted(expected, key=lambda part: -abs(part[2] - part[1]))

    whole, parts = split(actor, "sales", "order")  # each member is in one period only
    assert (whole, len(parts), parts[-1][0]) == (sales, 13, "(all others)")

    whole, parts = split(actor, "net", "nation")
    assert whole == monthly(lambda order: order.amount * (1 if order.nation_id == 1 else 2))
    assert len(parts) == 6

    whole, parts = split(actor, "tenths", "nation")
    assert (whole, len(parts)) == ([Decimal(total) / 10 for total in sales], 6)

    whole, parts = split(actor, "sevenths", "nation")
    assert (whole, parts[-1][0]) == ([round(total / 7) for total in sales], "(rounding)")

    add_metric("refunds", f"SUM(CASE WHEN nation_id = 1 THEN -CAST(amount AS {double}) / 8 END)")
    whole, parts = split(actor, "refunds", "nation")  # negative, and NULL for every other member
    assert whole == monthly(lambda order: Decimal(-order.amount) / 8, lambda order: order.nation_id == 1)
    assert [part[0] for part in parts if part[3]] == ["Korea"]

    filtered = asker(order={"rows": "NOT paid"}, nations={"rows": "id = 1"})
    whole, parts = split(filtered, "sales", "nation", filters=["aisle=front"])
    assert whole == monthly(lambda order: order.amount, lambda order: not order.paid and order.aisle == 1)
    assert {part[0] for part in parts} == {"Korea", None}

    settings.STEWARD_MAX_ROWS = 3
    whole, parts = split(actor, "sales", "nation")
    assert (whole, len(parts)) == (sales, 3)


def test_a_ratio_is_split_into_rate_and_mix_on_every_engine(store, asker):
    add_metric("mean", "AVG(amount * 1.0000000)")
    add_metric("per order", "SUM(amount) / COUNT(*)")
    add_metric("guarded", "CASE WHEN COUNT(*) > 0 THEN ROUND(100 * (SUM(amount) / NULLIF(COUNT(*), 0)), 0) END")
    Metric.objects.create(name="shortfall", source=store, formula="1 - sales / orders")
    actor = asker()

    def months(keep):
        return list(zip(monthly(lambda order: order.amount, keep), monthly(lambda order: 1, keep), strict=True))

    (n0, d0), (n1, d1) = months(lambda order: True)
    aisles = [months(lambda order, aisle=aisle: order.aisle == aisle) for aisle in (1, 2)]
    rate = sum(Fraction(b, d1) * (Fraction(a, b) - Fraction(*before)) for before, (a, b) in aisles)
    change = Fraction(n1, d1) - Fraction(n0, d0)
    for metric, scale in {"mean": 1, "per order": 1, "sales / orders": 1, "guarded": 100, "shortfall": -1}.items():
        (totals,), rows = tables(actor, metric, "aisle")
        assert sum(Decimal(row[3]) for row in rows) == Decimal(totals[1]) - Decimal(totals[0]), metric
        assert all(Decimal(row[5]) + Decimal(row[6]) == Decimal(row[3]) for row in rows)
        effects = [sum(float(row[place]) for row in rows if row[0] != "(rounding)") for place in (5, 6)]
        assert effects == pytest.approx([scale * rate, scale * (change - rate)], abs=0.05), metric
    (totals,), rows = tables(actor, "paid share", "nation")
    assert sum(Decimal(row[3]) for row in rows) == Decimal(totals[2])


@on_sqlite
def test_only_sums_and_counts_add_up(store):
    source = snapshot.describe(store)
    for aggregate, reason in {
        "-(SUM(amount) - COUNT(*) FILTER (WHERE paid)) * (1 + 0.1) / 100": "",
        "COALESCE(ROUND(CAST(TOTAL(amount / slot) AS REAL), 2), 0)": "",
        "AVG(amount)": "average",
        "COUNT(DISTINCT nation_id)": "distinct",
        "2 * SUM(DISTINCT amount)": "distinct",
        "SUM(amount) - MAX(amount)": "maximum",
        "SUM(amount) / COUNT(*)": "ratio",
        "1 / SUM(amount)": "ratio",
        "SUM(amount) + 1": "fixed amount",
        "SUM(amount) * SUM(slot)": "not made only of",
        "ABS(SUM(amount))": "not made only of",
        "COALESCE(SUM(amount), 5)": "not made only of",
    }.items():
        found = why_not_summed(MetricInfo(0, "m", source.find_table("order").id, aggregate), source)
        assert reason in found if reason else not found, aggregate


@on_sqlite
def test_what_cannot_be_split_is_declined(asker):
    with pytest.raises(StewardError, match="name is masked for you"):
        split(asker(regions={"mask": {"name": "full"}}), "sales", "region")
    join = Join.objects.get(target__name="nations")
    join.target_columns = ["region_id"]
    join.save()
    add_metric("buyers", "COUNT(DISTINCT nation_id)")
    client = client_of(asker())
    for arguments, code in [
        ({"metric": "buyers", "dimension": "aisle"}, "not_additive"),
        ({"period": "last month"}, "invalid_period"),
        ({"filters": ["sales>5"]}, "invalid"),
        ({"dimension": "nation"}, "not_additive"),  # the join repeats rows
        ({"after_start": "2024-01-31"}, "invalid_period"),
        ({"before_end": "2023-12-31"}, "invalid_period"),
        ({"after_end": "9999-12-31"}, "invalid_period"),
        ({"dimension": "colour"}, "unknown_dimension"),
        ({"filter": ["aisle=1"]}, "invalid"),
    ]:
        answer = client.post("/api/v1/explain-change", ARGUMENTS | arguments, format="json")
        assert (answer.status_code, answer.json()["code"]) == (400, code)


@on_sqlite
def test_rest_gives_exact_figures_and_warns_of_unlike_periods(asker):
    later = {"after_start": "2999-01-01", "after_end": "2999-01-10"}
    answer = client_of(asker()).post("/api/v1/explain-change", ARGUMENTS | later, format="json").json()
    january = monthly(lambda order: order.amount)[0]
    assert (answer["after"], answer["change"], answer["change_percent"]) == ("0", str(-january), "-100.0")
    assert sum(int(part["change"]) for part in answer["parts"]) == -january
    assert ["31 and 10" in answer["caveats"][0], "not ended" in answer["caveats"][1]] == [True, True]


@on_sqlite
def test_a_model_may_quote_the_figures_and_no_others(asker, model):
    actor = asker()
    (before, after), ((region, _before, _after, moved), *_others) = split(actor, "sales", "region")
    change = after - before
    true = (
        f"Sales went from {before:,} in January to {after:,} in March, by {change:,} or {abs(change / before):.1%}."
        f" {region} moved by {moved:,}, which is {abs(moved / change):.0%} of the change."
    )
    model.script(call("explain_change", **ARGUMENTS), f"{true} Europe lost 123,456.")
    turn = ask(actor, "Look into the sales of January and March 2024 for me")
    assert true in turn["text"]
    assert "123,456" not in turn["text"]
    marks = [(each["role"], Decimal(each["total"])) for each in turn["results"][1]["columns"][1:4]]
    assert marks == [("before", before), ("after", after), ("change", change)]


@on_sqlite
def test_metrics_are_listed_as_the_user_may_use_them(asker):
    actor = asker(order={"hide": ["amount"]}, regions={"mask": {"name": "full"}}, shelves={"hide": ["label"]})
    (listing,) = command(actor, "list_metrics")["results"]
    rows = [dict(zip((each["name"] for each in listing["columns"]), row, strict=True)) for row in listing["rows"]]
    assert [(row["metric"], row["adds_up"]) for row in rows] == [("orders", True), ("paid share", False)]
    assert rows[0]["dimensions"] == "aisle, nation, payment"
