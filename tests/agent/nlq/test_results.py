"""Certified SQL, through the gateway on each engine, against values computed in Python."""

from datetime import UTC, date
from unittest.mock import patch
from zoneinfo import ZoneInfo

import pytest

from agent.nlq import certify
from agent.nlq.results import run
from catalog.semantic import compiler, planner
from governance.access.effective import access_of
from governance.metrics.queries import MetricRunner
from tests.agent.nlq.catalogs import TODAY
from tests.agent.nlq.store import NATIONS, ORDERS, REGIONS, totals

STARTS = {
    "day": lambda day: day,
    "week": lambda day: date.fromisocalendar(*day.isocalendar()[:2], 1),
    "month": lambda day: day.replace(day=1),
    "quarter": lambda day: date(day.year, [1, 4, 7, 10][(day.month - 1) // 3], 1),
    "year": lambda day: date(day.year, 1, 1),
}


def answer(actor, message):
    certified = certify(access_of(actor), message, today=TODAY)
    return MetricRunner(actor, access_of(actor), label=certified.label).figures(certified.query, TODAY)


def rows(actor, message):
    """Engines differ in whether a sum of integers is an integer or a decimal, which comes as a string."""
    found = answer(actor, message).rows
    return [tuple(int(cell) if str(cell).isdigit() else cell for cell in row) for row in found]


def total(keep):
    return totals(lambda order: "all", keep)["all"]


def region(order):
    return order.nation_id and REGIONS[NATIONS[order.nation_id][1]]


def highest_first(sums):
    return sorted(sums.items(), key=lambda pair: -pair[1])


def test_dimensions_are_reached_over_several_joins_and_composite_keys(asker):
    actor = asker()
    assert rows(actor, "sales by region") == highest_first(totals(region))
    assert rows(actor, "sales by shelf") == highest_first(totals(lambda order: f"{order.aisle}/{order.slot}"))
    assert [column.name for column in answer(actor, "월별 region별 매출").columns] == ["월", "region", "매출"]


def test_groups_add_up_to_the_total_under_a_row_filter(asker):
    actor = asker(regions={"rows": "name = 'ASIA'"}, order={"rows": "aisle = 1"})
    expected = totals(lambda order: "ASIA" if region(order) == "ASIA" else None, lambda order: order.aisle == 1)
    assert dict(rows(actor, "sales by region")) == expected
    assert rows(actor, "sales") == [(sum(expected.values()),)]
    assert rows(actor, "sales in Europe") == [(None,)]


def test_namesakes_stay_apart_nothing_ranks_lowest_and_ties_go_by_key(asker):
    actor = asker()
    ranked = [(pk and NATIONS[pk][0], amount) for pk, amount in highest_first(totals(lambda order: order.nation_id))]
    assert rows(actor, "top 9 nations by sales") == [*ranked, ("Laos", None)]
    assert rows(actor, "bottom 9 nations by sales") == [("Laos", 0), *reversed(ranked)]
    assert rows(actor, "top 2 nations by orders") == [("Korea", 28), ("France", 28)]
    assert rows(actor, "bottom 3 nations by orders") == [("Laos", 1), ("Congo", 27), ("Congo", 27)]


def test_values_are_literals_of_their_columns_kind(asker):
    actor = asker()
    assert rows(actor, "sales in Côte d'Ivoire") == [(total(lambda order: order.nation_id == 5),)]
    assert rows(actor, "settled back sales") == [(total(lambda order: order.paid and order.aisle == 2),)]
    assert rows(actor, "아시아와 Europe 매출") == [(total(lambda order: region(order) in ("ASIA", "EUROPE")),)]
    assert certify(access_of(actor), "sales in nowhere", today=TODAY) is None


def test_each_metric_keeps_its_own_filter_alone_and_side_by_side(asker):
    actor = asker()
    odd = total(lambda order: (order.id % 2 or (order.amount or 0) > 900) and region(order) == "EUROPE")
    assert rows(actor, "odd sales in Europe") == [(odd,)]
    ((share,),) = rows(actor, "paid share in Europe")
    assert rows(actor, "odd sales and paid share in Europe") == [(odd, share)]
    assert rows(actor, "odd sales and orders in Europe") == [(odd, sum(region(order) == "EUROPE" for order in ORDERS))]
    assert rows(actor, "paid share and orders")[0][0] == rows(actor, "paid share")[0][0] != 0


def test_a_metric_means_what_its_sql_means_on_the_engine(asker):
    expected = sum(order.amount / 2 % 2 for order in ORDERS if order.paid)
    actor = asker()
    assert float(rows(actor, "remainders")[0][0]) == float(rows(actor, "remainders and orders")[0][0]) == expected


def test_periods_start_right_and_ranges_are_half_open_on_every_kind_of_date_column(asker):
    actor = asker()
    march = total(lambda order: (order.at.year, order.at.month) == (2024, 3))
    for metric in ("sales", "stamped sales", "written sales"):
        assert rows(actor, f"{metric} in March 2024") == [(march,)]
        for grain, start in STARTS.items():
            expected = totals(lambda order, start=start: start(order.at.date()).isoformat())
            assert rows(actor, f"{metric} by {grain}") == sorted(expected.items())


@pytest.mark.parametrize("store_url", ["duckdb", "postgresql", "trino"], indirect=True)
def test_days_are_those_of_the_workspaces_time_zone(asker, settings):
    actor = asker()
    for zone in ("Asia/Seoul", "America/New_York"):
        settings.TIME_ZONE = zone

        def day(order, zone=zone):
            return order.at.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)).date()

        march = total(lambda order: day(order).replace(day=1) == date(2024, 3, 1))
        assert rows(actor, "zoned sales in March 2024") == [(march,)]
        for grain, start in STARTS.items():
            expected = totals(lambda order, start=start: start(day(order)).isoformat())
            assert rows(actor, f"zoned sales by {grain}") == sorted(expected.items())


def test_stored_values_are_looked_up_and_rows_counted_on_every_engine(asker):
    actor = asker()
    runner = MetricRunner(actor, access_of(actor))

    def answer(question):
        return run(certify(runner.access, question, today=TODAY, runner=runner).query, runner, TODAY)[0].rows

    assert answer("orders in laos") == [[1]]
    assert answer("how many nations have exactly 1 order") == [[1]]
    assert answer("how many regions") == [[len(REGIONS)]]


@pytest.mark.parametrize(
    ("question", "compilations"),
    [("sales by month", 1), ("sales in 2024 compared with the previous year", 2)],
    ids=["plain", "compared"],
)
def test_a_certified_question_is_planned_once(asker, question, compilations):
    """It is compiled again only if its SQL depends on where the data ends."""
    runner = MetricRunner(actor := asker(), access_of(actor))
    with (
        patch.object(planner, "check_query", wraps=planner.check_query) as planned,
        patch.object(compiler, "_Compiler", wraps=compiler._Compiler) as compiled,
    ):
        certified = certify(runner.access, question, today=TODAY)
        found = runner.figures(certified.query, TODAY, certified.compiled)
    assert (planned.call_count, compiled.call_count) == (1, compilations)
    assert found.rows == runner.figures(certified.query, TODAY).rows != []
