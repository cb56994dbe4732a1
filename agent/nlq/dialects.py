"""Date SQL for each dialect. It is written out because sqlglot cannot transpile week and quarter starts to SQLite."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from catalog.semantic.query import Grain


@dataclass(frozen=True)
class DateSql:
    literal: str  # a day
    from_text: str  # the day that a text column holds, in ISO form or as YYYYMMDD
    start_of: Mapping[Grain, str]  # the first day of the period that a date or timestamp is in; weeks start on Monday
    typed: bool = True  # whether a column that is declared a date holds one
    instant: str = ""  # a moment with its UTC offset; empty where the engine has no time zones
    local: str = ""  # a timestamp with a zone, as the clock in another zone shows it


_FROM_COMPACT = "SUBSTRING({0}, 1, 4) || '-' || SUBSTRING({0}, 5, 2) || '-' || SUBSTRING({0}, 7, 2)"
_ISO = f"CASE WHEN {{0}} LIKE '____-%' THEN SUBSTRING({{0}}, 1, 10) ELSE {_FROM_COMPACT} END"

_STANDARD = DateSql(
    literal="DATE '{}'",
    from_text=f"CAST({_ISO} AS DATE)",
    start_of={grain: f"CAST(DATE_TRUNC('{grain}', {{0}}) AS DATE)" for grain in Grain}
    | {Grain.DAY: "CAST({} AS DATE)"},
    instant="CAST('{}' AS TIMESTAMPTZ)",
    local="{} AT TIME ZONE {}",
)

# Dates are text here. Cutting off the time keeps DATE() from moving one that has an offset into another day.
_DAY = "SUBSTRING({0}, 1, 10)"
_SQLITE = DateSql(
    literal="'{}'",
    from_text=f"DATE({_ISO})",
    typed=False,
    start_of={
        Grain.DAY: f"DATE({_DAY})",
        Grain.WEEK: f"DATE({_DAY}, '-6 days', 'weekday 1')",
        Grain.MONTH: f"DATE({_DAY}, 'start of month')",
        Grain.QUARTER: f"DATE({_DAY}, 'start of month', '-' || ((SUBSTRING({{0}}, 6, 2) - 1) % 3) || ' months')",
        Grain.YEAR: f"DATE({_DAY}, 'start of year')",
    },
)

# The session is in the workspace's zone, so a TIMESTAMP is read as its clock shows it.
_MYSQL = DateSql(
    literal=_STANDARD.literal,
    from_text=_STANDARD.from_text.replace(
        _FROM_COMPACT, "CONCAT(SUBSTRING({0}, 1, 4), '-', SUBSTRING({0}, 5, 2), '-', SUBSTRING({0}, 7, 2))"
    ),
    start_of={
        Grain.DAY: "DATE({0})",
        Grain.WEEK: "SUBDATE(DATE({0}), WEEKDAY({0}))",
        Grain.MONTH: "SUBDATE(DATE({0}), DAYOFMONTH({0}) - 1)",
        Grain.QUARTER: "ADDDATE(MAKEDATE(YEAR({0}), 1), INTERVAL QUARTER({0}) - 1 QUARTER)",
        Grain.YEAR: "MAKEDATE(YEAR({0}), 1)",
    },
)

# A DATE has a time of day, so a period's first day is given as text.
_ORACLE_UNITS = {Grain.DAY: "DD", Grain.WEEK: "IW", Grain.MONTH: "MM", Grain.QUARTER: "Q", Grain.YEAR: "YYYY"}
_ORACLE = DateSql(
    literal=_STANDARD.literal,
    from_text="TO_DATE(SUBSTR(REPLACE({}, '-'), 1, 8), 'YYYYMMDD')",
    start_of={grain: f"TO_CHAR(TRUNC({{}}, '{unit}'), 'YYYY-MM-DD')" for grain, unit in _ORACLE_UNITS.items()},
    instant="TO_TIMESTAMP_TZ('{}', 'YYYY-MM-DD HH24:MI:SSTZH:TZM')",
    local="CAST({} AT TIME ZONE {} AS DATE)",
)

DATE_SQL = {
    "postgres": _STANDARD,
    "duckdb": _STANDARD,
    "sqlite": _SQLITE,
    "ansimysql": _MYSQL,
    "oracle": _ORACLE,
    "trino": replace(_STANDARD, instant="TIMESTAMP '{}'"),
}
