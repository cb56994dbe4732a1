from catalog.engines.sqlite.functions import NEWER_FUNCTIONS, OWN_FUNCTIONS, TABLE_FUNCTIONS
from catalog.sql.dialect import FUNCTIONS, KEYWORDS, QUOTED_NAME, STRING, Dialect, words

DIALECT = Dialect(
    name="sqlite",
    string=f"[xX]?{STRING}",
    quoted_name=rf"{QUOTED_NAME}|`(?:[^`]|``)*+`|\[[^\]]*\]",
    line_comment=r"--[^\n]*",
    nested_comments=False,
    symbols="(),.;+-*/%<>=!|&~",  # not $ @ : #, which start a parameter whose name can swallow a quote
    quotes_keep_case=False,
    functions=FUNCTIONS | OWN_FUNCTIONS | NEWER_FUNCTIONS | TABLE_FUNCTIONS,
    table_functions=TABLE_FUNCTIONS,
    types=None,
    keywords=KEYWORDS | words("glob"),
    system_columns=words("rowid oid _rowid_"),
    cte_sees="all",
    in_takes_table=True,
    comma_joins_last=False,
    names_by_text=True,
    fence="LIMIT -1 OFFSET 0",
    position_function="instr",
    has_affinity=True,
)
