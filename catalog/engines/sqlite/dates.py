"""Dates are text here. `localtime` is the workspace's zone, as Django makes that the zone of the process."""

from catalog.sql.dates import DateSql

DATES = DateSql(
    matches="{} GLOB {}",
    globs=True,
    typed=False,
    from_epoch="DATE({0}, 'unixepoch', 'localtime')",
    from_zoned=(
        "DATE(CASE WHEN {0} GLOB '*[+-][0-9][0-9]' THEN {0} || ':00' WHEN {0} GLOB '*[+-][0-9][0-9][0-9][0-9]'"
        " THEN SUBSTR({0}, 1, LENGTH({0}) - 2) || ':' || SUBSTR({0}, -2) ELSE {0} END, 'localtime')"
    ),
    from_iso="DATE({})",
    checked_iso="CASE WHEN DATE({0}, '+0 days') = {0} THEN {0} END",
    literal="'{}'",
    start_of={
        "day": "{0}",
        "week": "DATE({0}, '-6 days', 'weekday 1')",
        "month": "DATE({0}, 'start of month')",
        "quarter": "DATE({0}, 'start of month', -((STRFTIME('%m', {0}) - 1) % 3) || ' months')",
        "year": "DATE({0}, 'start of year')",
    },
    add_days="DATE({0}, ({1}) || ' days')",
    add_months="MIN(DATE({0}, ({1}) || ' months'), DATE({0}, 'start of month', ({1} + 1) || ' months', '-1 day'))",
    add_whole_months="DATE({0}, '{1} months')",
    weekday="((STRFTIME('%w', {}) + 6) % 7 + 1)",
    month="CAST(STRFTIME('%m', {}) AS INTEGER)",
    instant="",
    local="",
)
