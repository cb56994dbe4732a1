"""Each way of storing dates is read by each engine as Python reads it."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from catalog.engines import ENGINES
from catalog.engines.base import quote_text
from catalog.info import Calendar
from catalog.semantic.calendar import Grain, Period, start_sql
from catalog.semantic.definitions import Column
from catalog.semantic.inspection import Inspector
from catalog.semantic.stored_dates import DateColumn, UnreadableDates
from tests.catalog.engines import databases

SEOUL = ZoneInfo("Asia/Seoul")
# In UTC, those before 09:00 are on the day before.
MOMENTS = [
    datetime(*parts, tzinfo=SEOUL)
    for parts in [
        (2023, 12, 31, 23, 59, 59),
        (2024, 1, 1),
        (2024, 1, 31, 12),
        (2024, 2, 1, 8, 30),
        (2024, 2, 12, 9),
        (2024, 2, 29, 23, 30),
        (2024, 3, 1, 0, 30),
        (2024, 5, 5, 5),
        (2024, 9, 9, 18),
        (2024, 11, 3, 1),
        (2024, 11, 25, 13),
    ]
]
TEXT, NUMBER = "VARCHAR(60)", "BIGINT"
NO_DATE = {TEXT: ["", " ", "n/a", "-", "0000-00-00", "00000000", "0001-01-01T00:00:00", None], NUMBER: [0, None]}


def written(*templates, zone=SEOUL):
    """Several templates take turns."""
    return [templates[n % len(templates)].format(each.astimezone(zone)) for n, each in enumerate(MOMENTS)]


def text(*templates, order="", zone=SEOUL):
    return TEXT, written(*templates, zone=zone) + NO_DATE[TEXT], order


def numbers(values):
    return NUMBER, [*map(int, values), *NO_DATE[NUMBER]], ""


DAYS = {
    "iso": (TEXT, written("{:%F}", "{:%F %T}", "{:%FT%T.%f}"), ""),
    "iso_and_blank": (TEXT, [*written("{:%F}"), "", None], ""),
    "iso_and_no_date": text("{:%F}"),
    "dots": text("{:%Y.%m.%d}"),
    "slashes_and_time": text("{:%Y/%m/%d %H:%M}"),
    "unpadded": text("{:%Y-%-m-%-d}", "{:%Y. %-m. %-d.}"),
    "korean": text("{:%Y년 %-m월 %-d일}", "{:%Y년%m월%d일 오후 %I:%M}"),
    "month_name_first": text("{:%b %-d, %Y}", "{:%B %d, %Y}"),
    "month_name_second": text("{:%d-%^b-%Y}", "{:%a, %-d %b %Y %T}"),
    "month_name_after_year": text("{:%Y-%b-%d}"),
    "month_name_short_year": text("{:%d-%^b-%y}", order="dmy"),
    "day_first": text("{:%d/%m/%Y}", "{:%-d.%-m.%Y}"),
    "month_first": text("{:%-m/%-d/%Y %-I:%M %p}"),
    "short_year_first": text("{:%y.%m.%d}", order="ymd"),
    "short_and_long_years": text("{:%d/%m/%y}", "{:%d/%m/%Y}", order="dmy"),
    "digits": text("{:%Y%m%d}"),
    "digits_and_time": text("{:%Y%m%d%H%M%S}"),
    "digits_day_first": text("{:%d%m%Y}", order="dmy"),
    "number": numbers(written("{:%Y%m%d}")),
    "epoch_seconds": numbers(each.timestamp() for each in MOMENTS),
    "epoch_milliseconds": numbers(each.timestamp() * 1000 + 999 for each in MOMENTS),
    "epoch_in_both_units": numbers(each.timestamp() * 1000 ** (n % 2) for n, each in enumerate(MOMENTS)),
    "epoch_as_text": (TEXT, [f"{each.timestamp() * 1000:.0f}" for each in MOMENTS] + NO_DATE[TEXT], ""),
    "spreadsheet": (
        "DECIMAL(12, 4)",
        [(each.date() - date(1899, 12, 30)).days + each.hour / 24 for each in MOMENTS],
        "",
    ),
    "julian": ("DECIMAL(12, 4)", [each.toordinal() + 1_721_424.5 + each.hour / 24 for each in MOMENTS], ""),
    "utc": text("{:%FT%TZ}", "{:%FT%T.000Z}", "{:%F %T UTC}", zone=UTC),
    "offsets": text("{:%FT%T}-05:00", "{:%F %T}-05", "{:%FT%T%z}", zone=timezone(timedelta(hours=-5))),
    "mixed": text("{:%F}", "{:%Y.%m.%d}", "{:%Y%m%d}", "{:%Y년 %-m월 %-d일}", "{:%FT%T}+09:00", "{:%d %b %Y}"),
}
MONTHS = {
    "month": text("{:%Y-%m}", "{:%Y.%m}", "{:%Y년 %-m월}"),
    "month_digits": text("{:%Y%m}"),
    "month_number": numbers(written("{:%Y%m}")),
    "month_name": text("{:%b %Y}", "{:%B %Y}"),
    "month_before_year": text("{:%m/%Y}"),
}
REFUSED = {
    "either_order": (["01/02/2024", "03/04/2024"], "day first or the month first"),
    "both_orders": (["13/02/2024", "02/13/2024"], "cannot be read"),
    "short_years": (["24.02.01"], "cannot be read"),
    "no_such_day": (["2024-02-01", "2024-02-30"], "cannot be read"),
    "no_such_month": (["2024.02.01", "2024.13.01"], "cannot be read"),
    "quarters": (["2024Q1"], "cannot be read"),
    "words": (["north", "south"], "cannot be read"),
    "zone_on_other_layout": (["Thu, 01 Feb 2024 23:00:00 GMT"], "cannot be read"),
    "days_and_months": (["2024-02-01", "2024-03"], "mixes days"),
}
CASES = DAYS | MONTHS | {name: (TEXT, values, "") for name, (values, _reason) in REFUSED.items()}


def literal(value):
    return "NULL" if value is None else quote_text(value) if isinstance(value, str) else str(value)


@pytest.fixture(scope="module", params=databases.LIVE_ENGINES)
def source(request):
    script = ";\n".join(
        f"CREATE TABLE t_{name} (d {declared}); INSERT INTO t_{name} VALUES "
        + ", ".join(f"({literal(value)})" for value in values)
        for name, (declared, values, _order) in CASES.items()
    )
    return databases.describe(databases.create(request, request.param, script))


@pytest.fixture(autouse=True)
def _in_seoul(settings):
    settings.TIME_ZONE = SEOUL.key


def checked(source, name):
    table = source.find_table(f"t_{name}")
    layouts = Inspector(source, 60).date_layouts(Column(table.id, "d"), CASES[name][2])
    return DateColumn('"d"', replace(table.columns[0], date_layouts=layouts), source)


@pytest.mark.parametrize("name", DAYS | MONTHS)
def test_dates_are_grouped_and_filtered_as_python_reads_them(source, name):
    stored, dates = checked(source, name), ENGINES[source.engine].dates
    days = [each.date() if name in DAYS else each.date().replace(day=1) for each in MOMENTS]
    starts = {
        Grain.DAY: lambda day: day,
        Grain.WEEK: lambda day: day - timedelta(day.weekday()),
        Grain.MONTH: lambda day: day.replace(day=1),
        Grain.QUARTER: lambda day: date(day.year, day.month - (day.month - 1) % 3, 1),
    }
    buckets = ", ".join(start_sql(stored.local, grain, Calendar(), dates) for grain in starts)
    rows = databases.run(source.url, f"SELECT {buckets} FROM t_{name}").rows
    assert Counter(tuple(row) for row in rows if row[0]) == Counter(
        tuple(str(start(day)) for start in starts.values()) for day in days
    )

    first, end = date(2024, 2, 1), date(2024, 3, 1)
    counts = ", ".join(
        f"COUNT(CASE WHEN {' AND '.join(stored.within(period))} THEN 1 END)"
        for period in (Period(first, end), Period(first, None), Period(None, end))
    )
    sql = f"SELECT {counts}, {stored.extreme('MIN')}, {stored.extreme('MAX')} FROM t_{name}"
    assert databases.run(source.url, sql).rows == [[3, 8, 6, str(days[0]), str(days[-1])]]
    assert stored.finest is (Grain.DAY if name in DAYS else Grain.MONTH)


@pytest.mark.parametrize("name", REFUSED)
def test_dates_that_cannot_be_read_for_certain_are_refused_unquoted(source, name):
    values, reason = REFUSED[name]
    with pytest.raises(UnreadableDates, match=reason) as raised:
        checked(source, name)
    assert not any(value in raised.value.message for value in values)
