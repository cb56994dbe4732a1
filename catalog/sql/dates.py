"""Date SQL, as templates that each engine fills in. sqlglot cannot transpile these to every engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field

UNITS = ("day", "week", "month", "quarter", "year")


@dataclass(frozen=True, eq=False)
class DateSql:
    """The defaults are standard SQL. Unless its comment says otherwise, a template takes and gives a day.

    An empty template is something that the engine cannot do, or has no need of.
    """

    matches: str  # whether text {0} begins as pattern {1} says
    from_epoch: str  # the day in zone {1} of the Unix time {0}
    from_zoned: str = "CAST(CAST({0} AS TIMESTAMPTZ) AT TIME ZONE {1} AS DATE)"  # the same, of text with a UTC offset
    from_iso: str = "CAST({} AS DATE)"  # of the text YYYY-MM-DD; NULL for 30 February, where the engine can
    checked_iso: str = ""  # the same, where `from_iso` would let 30 February pass
    literal: str = "DATE '{}'"
    shown: str = "{}"  # as a result's cell
    # Of a date or a timestamp. Weeks start on Monday.
    start_of: Mapping[str, str] = field(
        default_factory=lambda: (
            {unit: f"CAST(DATE_TRUNC('{unit}', {{0}}) AS DATE)" for unit in UNITS} | {"day": "CAST({0} AS DATE)"}
        )
    )
    add_days: str = "({0} + {1})"
    add_months: str = "CAST({0} + ({1}) * INTERVAL '1 month' AS DATE)"  # 31 January plus one is February's last day
    add_whole_months: str = ""  # to the first of a month, where that is shorter than `add_months`
    weekday: str = "CAST(EXTRACT(ISODOW FROM {}) AS INTEGER)"  # Monday is 1
    month: str = "CAST(EXTRACT(MONTH FROM {}) AS INTEGER)"
    instant: str = "CAST('{}' AS TIMESTAMPTZ)"  # a moment with its UTC offset
    local: str = "({} AT TIME ZONE {})"  # a timestamp with a zone, as the clock in another zone shows it
    typed: bool = True  # whether a column that is declared a date holds one
    globs: bool = False  # `matches` takes a GLOB pattern, and not a regular expression
