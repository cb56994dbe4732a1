"""The session is in the workspace's zone, so a TIMESTAMP is read as its clock shows it."""

from catalog.sql.dates import DateSql

DATES = DateSql(
    matches="{} REGEXP {}",
    from_epoch="DATE(FROM_UNIXTIME({0}))",
    from_zoned=(
        "DATE(FROM_UNIXTIME(TIMESTAMPDIFF(SECOND, '1970-01-01', CONVERT_TZ(SUBSTR({0}, 1, 19),"
        " CASE WHEN {0} LIKE '%Z' THEN '+00:00' WHEN {0} REGEXP '[+-][0-9][0-9]$' THEN CONCAT(RIGHT({0}, 3), ':00')"
        " WHEN {0} LIKE '%:__' THEN RIGHT({0}, 6) ELSE CONCAT(LEFT(RIGHT({0}, 5), 3), ':', RIGHT({0}, 2)) END,"
        " '+00:00'))))"
    ),
    start_of={
        "day": "DATE({0})",
        "week": "SUBDATE(DATE({0}), WEEKDAY({0}))",
        "month": "SUBDATE(DATE({0}), DAYOFMONTH({0}) - 1)",
        "quarter": "ADDDATE(MAKEDATE(YEAR({0}), 1), INTERVAL QUARTER({0}) - 1 QUARTER)",
        "year": "MAKEDATE(YEAR({0}), 1)",
    },
    add_days="ADDDATE({0}, {1})",
    add_months="ADDDATE({0}, INTERVAL {1} MONTH)",
    weekday="(WEEKDAY({}) + 1)",
    month="MONTH({})",
    instant="",
    local="",
)
