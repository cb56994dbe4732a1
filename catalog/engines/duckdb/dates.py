from catalog.sql.dates import DateSql

DATES = DateSql(
    matches="regexp_matches({}, {})",
    from_epoch="CAST(to_timestamp({}) AT TIME ZONE {} AS DATE)",
    from_zoned="CAST(TRY_CAST({0} AS TIMESTAMPTZ) AT TIME ZONE {1} AS DATE)",
    from_iso="TRY_CAST({} AS DATE)",
)
