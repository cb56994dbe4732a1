import io
import json
import random
from dataclasses import asdict
from datetime import timedelta

import pytest
from django.utils import timezone, translation
from PIL import Image

from catalog.errors import Invalid
from governance.charts.drawing import draw
from governance.charts.images import png
from governance.charts.spec import Chart, ChartType
from tests.governance.charts.results import KRW, MONTHS, change, dimension, metric, month, monthly, plain, result

GAPPY = ["2024-01", "2024-02", "2024-04"]
SUMS = "SELECT name, SUM(n) FROM t GROUP BY 1"
ORDERS, AVERAGE = metric("orders", None), metric("average", additive=False)
NAMING = ("사번", "학번", "ym", "base_ym", "기준년월", "입사월", "emp_no", "dept_cd", "o_custkey", "ArtistId")
AMOUNTS = ("매출", "근속년수", "gym", "전월", "orders_per_day")


def ranking(values, measure=None):
    return result([dimension("name"), measure or metric()], [(f"n{at}", each) for at, each in enumerate(values)])


def over_time(*measures, rows):
    return result([month(), *measures], [(day, *row) for day, row in zip(MONTHS[-len(rows) :], rows, strict=True)])


def crossed(measure):
    rows = [(a, b, 5) for a in "abc" for b in "xy"]
    return result([dimension("nation"), dimension("segment"), measure], rows)


AUTOMATIC = {
    "ranking": (plain("name:text total:decimal", [["a", "9.5"], ["b", "2"]]), "bar of total"),
    "id is no amount": (plain("ArtistId:integer name:text n:integer", [[7, "a", 9], [3, "b", 2]]), "bar of n"),
    "ranked column": (plain("name:text a:float b:float", [["x", 1, 9], ["y", 3, 8], ["z", 2, 7]]), "bar of b"),
    "months as text": (plain("month:text n:integer", zip(GAPPY, [3, 2, 1], strict=True)), "line of n"),
    "years": (plain("year:integer n:integer", [[2022, 1], [2023, 5], [2024, 2]]), "line of n"),
    "best months": (plain("month:text n:integer", [["2024-02", 9], ["2024-04", 5], ["2024-01", 1]]), "bar of n"),
    "a line each": (plain("month:text kind:text n:integer", [[m, k, 1] for m in GAPPY for k in "ab"]), "line of n"),
    "four-digit codes": (plain("shop:text n:integer", [["1001", 1], ["1002", 5], ["1003", 2]]), "bar of n"),
    "single value": (plain("total:decimal", [["12.50"]]), "figure of total"),
    "single year": (plain("year:integer", [[2024]]), "table"),
    **{name: (plain(f"name:text {name}:integer", [["a", 202401], ["b", 202402]]), "table") for name in NAMING},
    **{name: (plain(f"name:text {name}:integer", [["a", 9], ["b", 2]]), f"bar of {name}") for name in AMOUNTS},
    "repeated labels": (plain("name:text n:integer", [["a", 1], ["a", 2], ["b", 3]]), "table"),
    "not a number": (plain("name:text n:float", [["a", 1], ["b", "NaN"], ["c", 2]]), "table"),
    "cut off": (plain("name:text n:integer", [["a", 2], ["b", 1]], truncated=True), "table"),
    "no rows": (plain("name:text n:integer", []), "table"),
    "a name and its region": (plain("a:text b:text n:integer", ["ax1", "bx2", "cy3"]), "bar of n"),
    "eight categories": (monthly("abcdefgh"), "stacked_bar of revenue"),
    "eight averages": (monthly("abcdefgh", AVERAGE), "line of average"),
    "two dimensions": (crossed(metric()), "stacked_bar of revenue"),
    "two dimensions of averages": (crossed(AVERAGE), "grouped_bar of average"),
    "two units": (over_time(metric(), ORDERS, rows=[(5, 1), (9, 3), (7, 2)]), "combo of revenue, orders"),
    "one unit": (over_time(metric(), metric("cost"), rows=[(5, 1), (9, 3), (7, 2)]), "line of revenue, cost"),
    "a comparison": (
        result(
            [dimension("name"), metric(), metric("before", role="earlier"), metric("rise", role="change")],
            [["a", 5, 2, 3], ["b", 9, 1, 8]],
        ),
        "grouped_bar of revenue, before",
    ),
    "two amounts": (plain("a:float b:float", [(n * 7 % 5, n * 3 % 4) for n in range(9)]), "scatter of b"),
    "a change": (change("10", "12", {"a": 3, "b": -1}), "waterfall of Change"),
}


def data(drawing, name):
    return next(each["values"] for each in drawing.vega["data"] if each["name"] == name)


def said(drawing, name="bars"):
    return [each["said"] for each in data(drawing, name)]


def scale(drawing, name):
    return next(each for each in drawing.vega["scales"] if each["name"] == name)


@pytest.mark.parametrize("case", AUTOMATIC)
def test_the_chart_suits_the_shape(case):
    found, expected = AUTOMATIC[case]
    drawing = draw(found)
    names = ", ".join(found["columns"][place]["name"] for place in drawing.chosen.get("y", []))
    assert (" of ".join(filter(None, [drawing.type, names])), drawing.unfit) == (expected, "")


def test_a_stack_reaches_the_total_of_its_period():
    bars = data(draw(monthly("abcdefgh")), "bars")
    assert len(bars) == 96
    assert max(each["end"] for each in bars if each["place"] == 1) == 2 * 36_000


def test_smaller_series_are_added_up_as_other_and_cannot_be_drilled_into():
    drawing = draw(monthly("abcdefghijk"))
    assert scale(drawing, "legend_text")["range"] == [*"kjihgfed", "Other"]
    other = data(drawing, "bars")[-12]
    assert (other["said"], other["row"]) == ("January 2026, Other: $6,000.00", None)


def test_averages_are_left_out_rather_than_added_up():
    drawing = draw(ranking([9, 8, 7, 1, 1], AVERAGE), {"limit": 2})
    assert (len(said(drawing)), drawing.notes) == (2, ["The largest 2 of 5 are drawn."])


@pytest.mark.parametrize(
    ("sql", "last"), [(SUMS, "Other, n: 2"), (SUMS.replace("SUM", "AVG"), "b, n: 8"), (f"{SUMS} / 2", "b, n: 8")]
)
def test_plain_sql_is_added_up_only_if_it_has_nothing_but_sums(sql, last):
    assert said(draw(plain("name:text n:integer", ["a9", "b8", "c1", "d1"], sql=sql), {"limit": 2}))[-1] == last


def test_a_rest_that_would_dwarf_the_bars_is_left_out():
    drawing = draw(ranking(range(200, 0, -1)))
    assert (len(said(drawing)), drawing.notes) == (25, ["The largest 25 of 200 are drawn."])


def test_thin_slices_are_one_slice():
    slices = said(draw(ranking([1, 600, 397, 1, 1]), {"type": "donut"}), "slices")
    assert slices == ["n1: $600.00 (60.0%)", "n2: $397.00 (39.7%)", "Other: $3.00 (0.3%)"]


def test_only_the_stretch_to_an_unfinished_period_is_dashed():
    drawing = draw(over_time(metric(), rows=[[5], [9], [7], [1]]))
    assert [(each["place"], each["unfinished"]) for each in data(drawing, "runs")] == [
        *[(0, False), (1, False), (2, False)],
        *[(2, True), (3, True)],
    ]
    assert drawing.notes == ["Dec 2026 is incomplete, and is drawn dashed."]


@pytest.mark.parametrize(("ago", "unfinished"), [(0, True), (1, False)])
def test_today_is_unfinished_in_plain_sql(ago, unfinished):
    days = [(str(timezone.localdate() - timedelta(ago + n)), n % 2) for n in range(3)]
    assert data(draw(plain("day:date n:integer", days), {"type": "bar"}), "bars")[-1]["unfinished"] is unfinished


def test_a_missing_month_takes_up_its_room():
    first, second, fourth = (each["at"] for each in data(draw(AUTOMATIC["months as text"][0]), "dots"))
    assert fourth - second == 2 * (second - first)


def test_a_figure_has_its_change_and_a_sparkline():
    drawing = draw(
        result([month(unfinished=None), metric()], zip(MONTHS, [7, 8, 10], strict=False)), {"type": "figure"}
    )
    (text,) = data(drawing, "texts")
    assert (text["exact"], text["change"], len(data(drawing, "trend"))) == ("$10.00", "▲ 25.0% vs Feb 2026", 2)


@pytest.mark.parametrize(
    ("style", "before", "after", "said"),
    [
        ("percent", "0.0126", "0.0125", "▼ 0.01 pp"),
        ("percent", "0.2", "0.225", "▲ 2.5 pp"),
        ("percent", "0.2", "0.2", "0.0 pp"),
        ("number", "100000", "100003", "▲ 0.003%"),
        ("number", "1000000000", "999999999", "▼ <0.0001%"),
    ],
)
def test_a_small_change_does_not_read_as_none(style, before, after, said):
    shown = KRW | {"style": style, "currency": ""}
    drawing = draw(result([metric(shown=shown), metric("earlier", shown, role="earlier")], [(after, before)]))
    assert data(drawing, "texts")[0]["change"].startswith(f"{said} from")


def test_a_comparison_as_a_waterfall_steps_by_each_members_change():
    columns = [dimension("nation"), metric(), metric("before", role="earlier")]
    rows = [("Peru", 11, 10), ("Iran", None, 30), ("Chad", 27, 20), ("Fiji", 2, None)]
    drawn = json.dumps(draw(result(columns, rows), {"type": "waterfall", "limit": 2}).vega)
    assert all(f'"{step}"' in drawn for step in ("$60.00", "-$30.00", "+$7.00", "+$3.00", "$40.00"))
    assert draw(result(columns, rows) | {"truncated": True}, {"type": "waterfall"}).unfit


def test_an_unfinished_period_is_not_reported_as_a_fall():
    (text,) = data(draw(over_time(metric(), rows=[[5], [9], [1]]), {"type": "figure"}), "texts")
    assert (text["caption"], text["change"]) == ("revenue · December 2026 (so far)", "Nov 2026: $9.00")


@pytest.mark.parametrize("sign", [1, -1])
def test_a_waterfall_steps_between_its_totals_on_a_cut_axis(sign):
    drawing = draw(change(str(sign * 1000), str(sign * 1008), {"a": sign * 10, "b": sign * -2}))
    assert [sign * each["end"] for each in data(drawing, "bars")] == [1000, 1010, 1008, 1008]
    assert sorted(map(abs, scale(drawing, "left")["domain"])) == [995, 1010]


def test_a_pivot_table_has_totals_only_if_they_hold():
    table = draw(crossed(metric()), {"type": "pivot"}).pivot
    assert table["columns"] == ["x", "y", "Total"]
    assert [cell["text"] for cell in table["totals"]["cells"]] == ["$15.00", "$15.00", "$30.00"]
    assert draw(crossed(AVERAGE), {"type": "pivot"}).pivot["totals"] is None


def test_korean_axes_count_in_man_and_eok():
    with translation.override("ko"):
        ticks = scale(draw(ranking([190_000_000, 5], metric(shown=KRW))), "left_text")["range"]
    assert ticks == ["0원", "5,000만원", "1억원", "1.5억원", "2억원"]


def test_a_rounded_korean_amount_has_no_false_zero():
    with translation.override("ko"):
        labels = data(draw(ranking([23_926_000, 6_834_000], metric(shown=KRW))), "figures")
    assert [each["short"] for each in labels] == ["2,393만원", "683만원"]


@pytest.mark.parametrize(
    ("found", "chart", "instead", "reason"),
    [
        (ranking([2, 1], AVERAGE), {"type": "donut"}, "bar", "do not add up"),
        (crossed(AVERAGE), {"type": "stacked_bar"}, "grouped_bar", "do not add up"),
        (ranking([2, -1]), {"type": "donut"}, "bar", "above zero"),
        (ranking([2, 1]), {"type": "scatter"}, "bar", "two columns of amounts"),
        (ranking([2, 1]), {"type": "pivot"}, "bar", "two columns to group by"),
        (ranking([2, 1]), {"type": "donut", "y": ["gone"]}, "donut", "no column gone"),
    ],
)
def test_a_chart_that_does_not_fit_gives_way_and_says_why(found, chart, instead, reason):
    drawing = draw(found, chart)
    assert (drawing.type, reason in drawing.unfit) == (instead, True)


@pytest.mark.parametrize("chart", [{"type": "globe"}, {"colour": 1}, {"limit": 0}, {"x": True}, {"x": "\0"}, "bar"])
def test_a_malformed_chart_is_refused(chart):
    with pytest.raises(Invalid, match="The chart is not valid"):
        Chart.parse(chart)


def test_any_result_can_be_drawn_as_any_chart():
    rng = random.Random(17)
    cells = {
        "text": ["a", "b", "", None, "\0\ud800", "2024-13", *GAPPY],
        "date": [*MONTHS, "0001-01-01", "2026-03-05"],
        "timestamptz": ["2024-01-01T09:00:00+09:00", "2024-01-01T00:00:00+00:00", "0001-01-01T00:00:00+09:00"],
        "integer": [0, 0, 1, -3, 10**30, None],
        "float": [0.1, 1e-40, -2.5e60, 0.30000000000000004, 0.3, None],
    }
    for _ in range(150):
        kinds = rng.choices(list(cells), k=rng.randint(1, 4))
        rows = [[rng.choice(cells[kind]) for kind in kinds] for _ in range(rng.choice([1, 2, 3, 30]))]
        found = plain(" ".join(f"c{at}:{kind}" for at, kind in enumerate(kinds)), rows, sql=rng.choice(["", SUMS]))
        for kind in [None, *ChartType]:
            extra = rng.choice(
                [{}, {"x": 0}, {"series": 0}, {"series": ""}, {"y": [1, 2]}, {"limit": 2, "zero": False}]
            )
            drawing = draw(found, {"type": kind, **extra})
            json.dumps(asdict(drawing), allow_nan=False, ensure_ascii=False).encode()
            assert drawing.type == kind or drawing.unfit or not kind


@pytest.mark.slow
@pytest.mark.parametrize("kind", [each for each in ChartType if each not in ("pivot", "table")])
def test_the_server_draws_each_type_with_its_korean_labels(kind):
    def image(name):
        rows = [(day, n, 40 - n * n) for n, day in enumerate(MONTHS[:4], 1)]
        found = result([month(), metric(f'{name}<&"\0', KRW), ORDERS], rows)
        return Image.open(io.BytesIO(png(found, {"type": kind, "y": [1] * (kind == "area")}, title=name)))

    first, second = image("매출"), image("비용")  # without a font that has Hangul, both would be two boxes
    assert (first.width, first.tobytes() != second.tobytes()) == (1280, True)


def test_what_reads_best_as_text_gets_no_image():
    assert png(AUTOMATIC["single value"][0]) is png(crossed(metric()), {"type": "pivot"}) is None
