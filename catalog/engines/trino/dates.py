from catalog.sql.dates import DateSql

DATES = DateSql(
    matches="regexp_like({}, {})",
    from_epoch="CAST(from_unixtime({}, {}) AS DATE)",
    from_zoned="CAST(TRY(from_iso8601_timestamp(replace({0}, ' ', 'T'))) AT TIME ZONE {1} AS DATE)",
    from_iso="TRY_CAST({} AS DATE)",
    add_days="date_add('day', {1}, {0})",
    add_months="date_add('month', {1}, {0})",
    weekday="day_of_week({})",
    month="month({})",
    instant="TIMESTAMP '{}'",
)
