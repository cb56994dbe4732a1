from catalog.sql.dates import DateSql

DATES = DateSql(matches="{} ~ {}", from_epoch="CAST(TO_TIMESTAMP({}) AT TIME ZONE {} AS DATE)")
