from catalog.sql.dates import FROM_COMPACT, STANDARD, DateSql, Grain

# The session is in the workspace's zone, so a TIMESTAMP is read as its clock shows it.
DATES = DateSql(
    literal=STANDARD.literal,
    from_text=STANDARD.from_text.replace(
        FROM_COMPACT, "CONCAT(SUBSTRING({0}, 1, 4), '-', SUBSTRING({0}, 5, 2), '-', SUBSTRING({0}, 7, 2))"
    ),
    start_of={
        Grain.DAY: "DATE({0})",
        Grain.WEEK: "SUBDATE(DATE({0}), WEEKDAY({0}))",
        Grain.MONTH: "SUBDATE(DATE({0}), DAYOFMONTH({0}) - 1)",
        Grain.QUARTER: "ADDDATE(MAKEDATE(YEAR({0}), 1), INTERVAL QUARTER({0}) - 1 QUARTER)",
        Grain.YEAR: "MAKEDATE(YEAR({0}), 1)",
    },
)
