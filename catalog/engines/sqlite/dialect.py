from catalog.sql.dialect import FUNCTIONS, KEYWORDS, QUOTED_NAME, STRING, Dialect, words

TABLE_FUNCTIONS = words("json_each json_tree jsonb_each jsonb_tree")
OWN_FUNCTIONS = words("""
    char date datetime glob group_concat hex ifnull iif instr json json_array json_array_length json_extract
    json_group_array json_group_object json_insert json_object json_patch json_quote json_remove json_replace json_set
    json_type json_valid julianday like likelihood likely log2 printf quote randomblob soundex strftime time total
    typeof unicode unixepoch unlikely zeroblob
""")
# Steward defines no functions, so on an older SQLite these are simply missing.
NEWER_FUNCTIONS = words("""
    concat concat_ws if json_error_position json_pretty jsonb jsonb_array jsonb_extract jsonb_group_array
    jsonb_group_object jsonb_insert jsonb_object jsonb_patch jsonb_remove jsonb_replace jsonb_set median octet_length
    percentile percentile_cont percentile_disc string_agg timediff unhex unistr unistr_quote
""")

SQLITE = Dialect(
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
