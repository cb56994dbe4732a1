"""Oracle's SQL: how the guard parses it, and how dates are written in it.

No server has confirmed any of this, so it allows only what Oracle's manuals leave no doubt about.
"""

import string

from catalog.engines.oracle.functions import PURE_FUNCTIONS
from catalog.sql.dates import UNITS, DateSql
from catalog.sql.dialect import STRING, Dialect, words

TYPES = words("""
    binary_double binary_float char date decimal float int integer nchar number numeric nvarchar2 smallint timestamp
    varchar varchar2
""")
KEYWORDS = words("""
    all and any as between both by case cube distinct else escape except exists from group having in intersect interval
    join keep leading like minus not on or over rollup select sets some then trailing union unique using when where zone
""")
# With those, every word that a query may hold besides its names and calls.
GRAMMAR = words("""
    asc at cross current current_date current_timestamp day dense_rank desc end false fetch first following full
    grouping hour ignore inner is last left local localtimestamp minute month natural next null nulls offset only order
    outer partition percent preceding range respect right row rownum rows second sysdate systimestamp ties time to true
    unbounded with within year
""")

# The start of any text, a CLOB or an NVARCHAR2 too, as a VARCHAR2. That holds 4,000 bytes.
SHORT_TEXT = "TO_CHAR(SUBSTR({}, 1, 1000))"

DIALECT = Dialect(
    name="oracle",
    string=f"[nN]?{STRING}",  # the q of a q'[…]' is left over, and no name may stand before a string
    quoted_name=r'"[^"]+"',
    line_comment=r"--[^\n]*",  # a hint is a comment, and is blanked out like any other
    nested_comments=False,
    symbols="(),.;+-*/<>=!|",  # not @, which starts a database link, or :, which starts a bind variable
    quotes_keep_case=True,
    folds_to_upper=True,
    functions=words("all any cast exists extract some") | words(" ".join(PURE_FUNCTIONS.values())),
    table_functions=frozenset(),
    types=TYPES,
    keywords=KEYWORDS,
    only_words=KEYWORDS | TYPES | GRAMMAR,
    system_columns=words("""
        COLUMN_VALUE OBJECT_ID OBJECT_VALUE ORA_ROWSCN ROWID VERSIONS_ENDSCN VERSIONS_ENDTIME VERSIONS_OPERATION
        VERSIONS_STARTSCN VERSIONS_STARTTIME VERSIONS_XID XMLDATA
    """),
    statement_words=words("into"),
    refused_phrases=r"\bwith (?:function|procedure)\b|^(?:\( )*select ai\b|\bfor update\b",
    session_words=words("ora_invoking_user ora_invoking_userid uid user"),
    no_table="DUAL",
    cte_sees="itself_if_listed",
    using_columns_first=True,
    names_by_text=True,
    inlined="",
    renames_every_table=True,
    before_alias="",
    fence="",
    fence_condition="ROWNUM > 0",  # a view that numbers its rows is not merged, and takes no condition from outside
    masked_text=SHORT_TEXT,
    position_function="instr",
    is_domain=f"ltrim(lower({{}}), '{string.ascii_lowercase}.-') IS NULL",  # as the empty string is
    compares_text_as_number=True,
    has_collations=False,
)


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
