"""SQLite's SQL: how the guard parses it, and how dates are written in it."""

from catalog.engines.sqlite.functions import NEWER_FUNCTIONS, OWN_FUNCTIONS, TABLE_FUNCTIONS
from catalog.sql.dates import DateSql
from catalog.sql.dialect import FUNCTIONS, KEYWORDS, QUOTED_NAME, STRING, Dialect, words

DIALECT = Dialect(
    name="sqlite",
    string=f"[xX]?{STRING}",
    quoted_name=rf"{QUOTED_NAME}|`(?:[^`]|``)*+`|\[[^\]]*\]",
    line_comment=r"--[^\n]*",
    nested_comments=False,
    symbols="(),.;+-*/%<>=!|&~",  # not $ @ : #, which start a parameter whose name can swallow a quote
    quotes_keep_case=False,
    functions=FUNCTIONS | OWN_FUNCTIONS | NEWER_FUNCTIONS | TABLE_FUNCTIONS,
    table_functions=TABLE_FUNCTIONS,
    types=None,
    keywords=KEYWORDS | words("glob"),
    system_columns=words("rowid oid _rowid_"),
    cte_sees="all",
    in_takes_table=True,
    comma_joins_last=False,
    names_by_text=True,
    fence="LIMIT -1 OFFSET 0",
    position_function="instr",
    has_affinity=True,
)


# Dates are text here. `localtime` is the workspace's zone, as Django makes that the zone of the process.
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
