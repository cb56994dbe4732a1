"""The functions that a query may call on SQLite, and where its manual describes them."""

from catalog.sql.dialect import words
from catalog.sql.manual import COMMON_FORMS, Manual, Page, forms, named

TABLE_FUNCTIONS = words("json_each json_tree jsonb_each jsonb_tree")
# The adapter defines unicode_lower.
OWN_FUNCTIONS = words("""
    char date datetime glob group_concat hex ifnull iif instr json json_array json_array_length json_extract
    json_group_array json_group_object json_insert json_object json_patch json_quote json_remove json_replace json_set
    json_type json_valid julianday like likelihood likely log2 printf quote randomblob soundex strftime time total
    typeof unicode unicode_lower unixepoch unlikely zeroblob
""")
# On an older SQLite these are simply missing.
NEWER_FUNCTIONS = words("""
    concat concat_ws if json_error_position json_pretty jsonb jsonb_array jsonb_extract jsonb_group_array
    jsonb_group_object jsonb_insert jsonb_object jsonb_patch jsonb_remove jsonb_replace jsonb_set median octet_length
    percentile percentile_cont percentile_disc string_agg timediff unhex unistr unistr_quote
""")

MANUAL = Manual(
    root="https://www.sqlite.org/",
    forms=forms(*COMMON_FORMS, "json_each(json, path)", "json_tree(json, path)"),
    pages=(
        Page("json", "json1.html", named(r"json\w*")),
        # SQLite lists its aggregates as window functions too.
        Page("window", "windowfunctions.html", named(r"\w*rank cume_dist \w+_value lag lead ntile row_number")),
        Page("aggregate", "lang_aggfunc.html", "aggregate |window "),
        Page("conversion", "lang_expr.html#castexpr", named("cast")),
        Page("conditional", "lang_expr.html", named("case exists")),
        Page("conditional", "lang_corefunc.html", named("coalesce i?if ifnull nullif")),
        Page("date", "lang_datefunc.html", named(r"\w*(?:date|time)\w* julianday unixepoch")),
        Page("math", "lang_corefunc.html", named("abs random round sign")),
        Page(
            "math",
            "lang_mathfunc.html",
            named(r"a?(?:cos|sin|tan)[h2]? ceil\w* degrees exp floor ln log\d* mod pi pow\w* radians sqrt trunc"),
        ),
        Page(
            "text",
            "lang_corefunc.html",
            named(r"char concat\w* format glob \w*str\w* \w*length like lower printf replace \w?trim unicode upper"),
        ),
    ),
    overview="lang_corefunc.html",
)
