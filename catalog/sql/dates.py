"""An engine's SQL for dates. It is written out because sqlglot cannot transpile week and quarter starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum


class Grain(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    QUARTER = "quarter"
    YEAR = "year"


@dataclass(frozen=True)
class DateSql:
    literal: str  # a day
    from_text: str  # the day that a text column holds, in ISO form or as YYYYMMDD
    start_of: Mapping[Grain, str]  # the first day of the period that a date or timestamp is in; weeks start on Monday
    typed: bool = True  # whether a column that is declared a date holds one
    instant: str = ""  # a moment with its UTC offset; empty where the engine has no time zones
    local: str = ""  # a timestamp with a zone, as the clock in another zone shows it


FROM_COMPACT = "SUBSTRING({0}, 1, 4) || '-' || SUBSTRING({0}, 5, 2) || '-' || SUBSTRING({0}, 7, 2)"
ISO_DAY = f"CASE WHEN {{0}} LIKE '____-%' THEN SUBSTRING({{0}}, 1, 10) ELSE {FROM_COMPACT} END"

STANDARD = DateSql(
    literal="DATE '{}'",
    from_text=f"CAST({ISO_DAY} AS DATE)",
    start_of={grain: f"CAST(DATE_TRUNC('{grain}', {{0}}) AS DATE)" for grain in Grain}
    | {Grain.DAY: "CAST({} AS DATE)"},
    instant="CAST('{}' AS TIMESTAMPTZ)",
    local="{} AT TIME ZONE {}",
)
