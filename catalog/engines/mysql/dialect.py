from sqlglot.dialects.mysql import MySQL

from catalog.engines.mysql.functions import PURE_FUNCTIONS, SYNTAX
from catalog.sql.dialect import KEYWORDS, QUOTED_NAME, STRING, Dialect, words


class AnsiMySQL(MySQL):
    """sqlglot's dialect for Steward's SQL. Defining it registers it, under its name in lower case."""

    class Tokenizer(MySQL.Tokenizer):
        QUOTES = ["'"]
        IDENTIFIERS = ["`", '"']  # the first is what sqlglot writes
        STRING_ESCAPES = ["'"]


# The first two are for the SQL that Steward writes. Without IGNORE_SPACE, `max (x)` would call a stored function.
SQL_MODE = "ANSI_QUOTES,PIPES_AS_CONCAT,IGNORE_SPACE,NO_UNSIGNED_SUBTRACTION"
# These change what an expression gives, so a session keeps those that the server has.
KEPT_MODES = (
    *("ALLOW_INVALID_DATES", "NO_ZERO_DATE", "NO_ZERO_IN_DATE", "TIME_ROUND_FRACTIONAL", "TIME_TRUNCATE_FRACTIONAL"),
    *("EMPTY_STRING_IS_NULL", "HIGH_NOT_PRECEDENCE", "PAD_CHAR_TO_FULL_LENGTH", "REAL_AS_FLOAT"),
    *("STRICT_ALL_TABLES", "STRICT_TRANS_TABLES"),
    "NO_BACKSLASH_ESCAPES",  # on MySQL, it also leaves LIKE without an escape character
)


DIALECT = Dialect(
    name=AnsiMySQL.__name__.lower(),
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
    converts_silently=True,
)
