from catalog.sql.dates import UNITS, DateSql

DATES = DateSql(
    matches="REGEXP_LIKE({}, {})",
    from_epoch=(
        "TRUNC(CAST(FROM_TZ(CAST(DATE '1970-01-01' + ({0}) / 86400 AS TIMESTAMP), 'UTC') AT TIME ZONE {1} AS DATE))"
    ),
    from_zoned="TRUNC(CAST(TO_UTC_TIMESTAMP_TZ(REPLACE({0}, ' ', 'T')) AT TIME ZONE {1} AS DATE))",
    from_iso="TO_DATE({}, 'YYYY-MM-DD')",
    shown="TO_CHAR({}, 'YYYY-MM-DD')",  # a DATE has a time of day
    start_of={
        unit: f"TRUNC({{0}}, '{code}')" for unit, code in zip(UNITS, ("DD", "IW", "MM", "Q", "YYYY"), strict=True)
    },
    # Alone, ADD_MONTHS takes the last day of a short month to the last day of a long one.
    add_months="LEAST(ADD_MONTHS({0}, {1}), ADD_MONTHS(TRUNC({0}, 'MM'), {1}) + EXTRACT(DAY FROM {0}) - 1)",
    add_whole_months="ADD_MONTHS({0}, {1})",
    weekday="(TRUNC({0}, 'DD') - TRUNC({0}, 'IW') + 1)",
    month="EXTRACT(MONTH FROM {})",
    instant="TO_TIMESTAMP_TZ('{}', 'YYYY-MM-DD HH24:MI:SSTZH:TZM')",
    local="CAST({} AT TIME ZONE {} AS DATE)",
)
