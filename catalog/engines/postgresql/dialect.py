"""PostgreSQL's SQL: how the guard parses it, and how dates are written in it."""

from catalog.engines.postgresql.functions import ALL_FUNCTIONS, RECENT_FUNCTIONS
from catalog.sql.dates import UNITS, DateSql
from catalog.sql.dialect import DOLLAR_STRING, ESCAPED_STRING, KEYWORDS, QUOTED_NAME, STRING, Dialect, words

DIALECT = Dialect(
    name="postgres",
    string=f"{ESCAPED_STRING}|{DOLLAR_STRING}|(?:[bBnNxX]|[uU]&)?{STRING}",
    quoted_name=f"(?<![uU]&){QUOTED_NAME}",  # U&"…" spells a name in escapes
    line_comment=r"--[^\n\r]*",
    nested_comments=True,
    symbols="(),.;+-*/%<>=!|&~[]:^@#?",
    quotes_keep_case=True,
    functions=ALL_FUNCTIONS,
    table_functions=ALL_FUNCTIONS,
    # Every table is a type too, and the reg… types read the catalog.
    types=words("""
        bigint bit bool boolean box bpchar bytea char character cidr circle date datemultirange daterange dec decimal
        double float float4 float8 inet int int2 int4 int4multirange int4range int8 int8multirange int8range integer
        interval json jsonb jsonpath line lseg macaddr macaddr8 money name numeric nummultirange numrange path point
        polygon real smallint text time timestamp timestamptz timetz tsmultirange tsquery tsrange tstzmultirange
        tstzrange tsvector uuid varbit varchar xml
    """),
    keywords=KEYWORDS,
    system_columns=words("cmax cmin ctid tableoid xmax xmin"),
    session_words=words("current_catalog current_role current_schema current_user session_user system_user user"),
    builtin_schema="pg_catalog",
    system_schemas=words("information_schema pg_catalog pg_temp"),
    typed_strings=True,
    recent_functions=RECENT_FUNCTIONS,
    cte_sees="all_if_recursive",
    dot_calls="field",
    using_columns_first=True,
    groups_by_key=True,
    ungroupable_types=words("box circle json line lseg path point polygon xml"),
)


DATES = DateSql(
    matches="{} ~ {}",
    from_epoch="CAST(TO_TIMESTAMP({}) AT TIME ZONE {} AS DATE)",
    # DATE_TRUNC would take a date for a timestamp with a zone, and look up the zone's rules for every row.
    start_of={unit: f"CAST(DATE_TRUNC('{unit}', CAST({{0}} AS TIMESTAMP)) AS DATE)" for unit in UNITS}
    | {"day": "CAST({0} AS DATE)"},
)
