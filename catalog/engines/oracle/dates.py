from catalog.sql.dates import STANDARD, DateSql, Grain

# A DATE has a time of day, so a period's first day is given as text.
_UNITS = {Grain.DAY: "DD", Grain.WEEK: "IW", Grain.MONTH: "MM", Grain.QUARTER: "Q", Grain.YEAR: "YYYY"}
DATES = DateSql(
    literal=STANDARD.literal,
    from_text="TO_DATE(SUBSTR(REPLACE({}, '-'), 1, 8), 'YYYYMMDD')",
    start_of={grain: f"TO_CHAR(TRUNC({{}}, '{unit}'), 'YYYY-MM-DD')" for grain, unit in _UNITS.items()},
    instant="TO_TIMESTAMP_TZ('{}', 'YYYY-MM-DD HH24:MI:SSTZH:TZM')",
    local="CAST({} AT TIME ZONE {} AS DATE)",
)
