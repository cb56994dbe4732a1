from catalog.engines.mysql.adapter import MySQL
from catalog.engines.mysql.language import PURE_FUNCTIONS
from catalog.sql.dialect import KEYWORDS, QUOTED_NAME, STRING, Dialect, words

SYNTAX = words("all any cast convert exists extract position row some")

MYSQL = Dialect(
    name=MySQL.dialect,
    string=f"[bBnNxX]?{STRING}",
    quoted_name=rf"{QUOTED_NAME}|`(?:[^`]|``)*+`",
    line_comment=r"(?:#|--(?![^\x00-\x20\x7f]))[^\n]*",
    nested_comments=False,
    comment_with_code=r"/\*M?!",
    symbols="(),.;+-*/%<>=!|&~^",  # not @, which starts a variable, or {, which starts an ODBC escape
    quotes_keep_case=False,
    folds_all_letters=True,
    tables_keep_case=True,
    functions=SYNTAX | words(" ".join(PURE_FUNCTIONS.values())),
    table_functions=frozenset(),
    types=words("""
        binary char character date datetime dec decimal double float int integer json nchar real signed time timestamp
        unsigned varchar year
    """),
    keywords=KEYWORDS | words("binary distinctrow div regexp rlike separator straight_join xor"),
    special_calls=words("CHAR CONVERT GROUP_CONCAT SUBSTR"),
    system_columns=words("_rowid"),
    statement_words=words("into lock procedure"),
    refused_phrases=r"\bvalue for\b|\bfor system_time\b",  # a sequence, and a table's history
    session_words=words("current_role current_user"),
    system_schemas=words("information_schema mysql performance_schema sys"),
    no_table="dual",
    inner_ctes_see_outer=False,  # on MariaDB
    full_joins=False,
    using_columns_first=True,
    names_by_text=True,
    inlined="",
    fence=f"LIMIT {2**64 - 1}",
    position_function="instr",
    length_function="char_length",
    is_domain="{} NOT REGEXP '(?-i)[^a-zA-Z.-]'",
    compares_text_as_number=True,
)
