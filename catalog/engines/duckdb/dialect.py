"""DuckDB's SQL: how the guard parses it, and how dates are written in it."""

from catalog.engines.duckdb.functions import OWN_FUNCTIONS, SYNTAX, TABLE_FUNCTIONS
from catalog.sql.dates import DateSql
from catalog.sql.dialect import DOLLAR_STRING, ESCAPED_STRING, FUNCTIONS, KEYWORDS, QUOTED_NAME, STRING, Dialect, words

DIALECT = Dialect(
    name="duckdb",
    string=f"{ESCAPED_STRING}|{DOLLAR_STRING}|[bBnNxX]?{STRING}",
    quoted_name=f"(?<![uU]&){QUOTED_NAME}",
    line_comment=r"--[^\n\r]*",
    nested_comments=True,
    symbols="(),.;+-*/%<>=!|&~[]{}:^@#",
    quotes_keep_case=False,
    functions=FUNCTIONS | SYNTAX | OWN_FUNCTIONS | TABLE_FUNCTIONS,
    table_functions=TABLE_FUNCTIONS,
    types=words("""
        bigint bignum binary bit bitstring blob bool boolean bpchar bytea char character date datetime dec decimal
        double enum float float4 float8 geometry hugeint int int1 int128 int16 int2 int32 int4 int64 int8 integer
        interval json long map numeric nvarchar real row short signed smallint string struct text time time_ns
        timestamp timestamp_ms timestamp_ns timestamp_s timestamp_us timestamptz timetz tinyint ubigint uhugeint
        uinteger union usmallint utinyint uuid varbinary varchar variant varint
    """),
    keywords=KEYWORDS
    | words("bernoulli exclude glob if key name nulls percent pivot qualify rename reservoir unpivot"),
    system_columns=words("rowid"),
    statement_words=words("describe pivot_longer pivot_wider show summarize"),
    system_schemas=words("information_schema pg_catalog system temp"),
    type_readers=words("from_json from_json_strict json_transform json_transform_strict"),
    dot_calls="method",
    implicit_lateral=True,
    names_by_text=True,
    compares_any_numbers=False,  # it widens the column to a DECIMAL, and quotes a value that does not fit
)


DATES = DateSql(
    matches="regexp_matches({}, {})",
    from_epoch="CAST(to_timestamp({}) AT TIME ZONE {} AS DATE)",
    from_zoned="CAST(TRY_CAST({0} AS TIMESTAMPTZ) AT TIME ZONE {1} AS DATE)",
    from_iso="TRY_CAST({} AS DATE)",
)
