"""MySQL's SQL: how the guard parses it, and how dates are written in it."""

from sqlglot.dialects.mysql import MySQL

from catalog.engines.mysql.functions import PURE_FUNCTIONS, SYNTAX
from catalog.sql.dates import DateSql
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


# The session is in the workspace's zone, so a TIMESTAMP is read as its clock shows it.
DATES = DateSql(
    matches="{} REGEXP {}",
    from_epoch="DATE(FROM_UNIXTIME({0}))",
    from_zoned=(
        "DATE(FROM_UNIXTIME(TIMESTAMPDIFF(SECOND, '1970-01-01', CONVERT_TZ(SUBSTR({0}, 1, 19),"
        " CASE WHEN {0} LIKE '%Z' THEN '+00:00' WHEN {0} REGEXP '[+-][0-9][0-9]$' THEN CONCAT(RIGHT({0}, 3), ':00')"
        " WHEN {0} LIKE '%:__' THEN RIGHT({0}, 6) ELSE CONCAT(LEFT(RIGHT({0}, 5), 3), ':', RIGHT({0}, 2)) END,"
        " '+00:00'))))"
    ),
    start_of={
        "day": "DATE({0})",
        "week": "SUBDATE(DATE({0}), WEEKDAY({0}))",
        "month": "SUBDATE(DATE({0}), DAYOFMONTH({0}) - 1)",
        "quarter": "ADDDATE(MAKEDATE(YEAR({0}), 1), INTERVAL QUARTER({0}) - 1 QUARTER)",
        "year": "MAKEDATE(YEAR({0}), 1)",
    },
    add_days="ADDDATE({0}, {1})",
    add_months="ADDDATE({0}, INTERVAL {1} MONTH)",
    weekday="(WEEKDAY({}) + 1)",
    month="MONTH({})",
    instant="",
    local="",
)
