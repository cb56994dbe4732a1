"""Trino's SQL: how the guard parses it, and how dates are written in it."""

from catalog.engines.trino.functions import OWN_FUNCTIONS, SYNTAX
from catalog.sql.dates import DateSql
from catalog.sql.dialect import FUNCTIONS, KEYWORDS, QUOTED_NAME, STRING, Dialect, words

DIALECT = Dialect(
    name="trino",
    string=f"(?:[xX]|[uU]&)?{STRING}",
    quoted_name=QUOTED_NAME,
    line_comment=r"--[^\n\r]*",
    nested_comments=False,
    symbols="(),.;+-*/%<>=!|[]",
    quotes_keep_case=False,
    folds_all_letters=True,
    functions=(FUNCTIONS - words("acosh asinh atanh trunc")) | SYNTAX | OWN_FUNCTIONS,
    table_functions=words("unnest"),  # any other is written TABLE(…), which is never a query
    types=words("""
        array bigint boolean char date decimal double hyperloglog int integer interval ipaddress json map real row
        smallint time timestamp tinyint uuid varbinary varchar
    """),
    keywords=KEYWORDS | words("bernoulli system"),
    special_calls=words("JSON_OBJECT JSON_QUERY JSON_VALUE LISTAGG"),
    system_schemas=words("system"),
    system_columns=words("$bucket $file_modified_time $file_size $partition $path $row_id"),
    refused_phrases=r"\bwith (?:function|session) (?!as |\()|\bfor (?:timestamp|version) as\b",
    session_words=words("current_catalog current_path current_role current_schema current_user"),
    using_columns_first=True,
    inlined="",
    lists_cte_columns=True,
    fence=f"LIMIT {2**63 - 1}",  # it drops an OFFSET 0
    compares_any_numbers=False,
    has_collations=False,
)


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
