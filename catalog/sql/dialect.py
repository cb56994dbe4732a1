"""What the guard has to know about a dialect of SQL."""

import string
from dataclasses import dataclass
from typing import Literal

_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)

STRING = r"'(?:[^']|'')*+'"
QUOTED_NAME = r'"(?:[^"]|"")*+"'
# PostgreSQL's, which DuckDB shares.
ESCAPED_STRING = r"[eE]'(?:[^'\\]|''|\\.)*+'"
DOLLAR_STRING = r"\$(?P<tag>(?:[^\W\d]\w*)?)\$.*?\$(?P=tag)\$"


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def lower(text: str) -> str:
    """In keywords, engines fold only ASCII letters."""
    return text.translate(_LOWER)


# Words of the grammar that may stand before a parenthesis or a string.
KEYWORDS = words("""
    all and any array as asymmetric between both by case cube distinct else escape except exists filter first for from
    group groups having ilike in intersect interval is join lateral leading like limit materialized next not offset on
    or over overlaps placing precision range rollup row rows select sets similar some symmetric then to trailing union
    using values variadic varying when where zone
""")
# In most engines.
FUNCTIONS = words("""
    abs acos acosh all any asin asinh atan atan2 atanh avg cast ceil ceiling coalesce cos cosh count cume_dist degrees
    dense_rank exists exp first_value floor format lag last_value lead length ln log log10 lower ltrim max min mod
    nth_value ntile nullif percent_rank pi pow power radians random rank replace round row_number rtrim sign sin sinh
    sqrt substr substring sum tan tanh trim trunc upper
""")


@dataclass(frozen=True, eq=False)
class Dialect:
    name: str  # sqlglot's

    # How the engine cuts text into tokens, as regular expressions. These must be exact.
    string: str
    quoted_name: str
    line_comment: str
    nested_comments: bool
    symbols: str
    quotes_keep_case: bool

    # What a query may name.
    functions: frozenset[str]
    table_functions: frozenset[str]
    types: frozenset[str] | None  # None where a type's name is only a hint, and nothing is looked up by it
    keywords: frozenset[str]
    system_columns: frozenset[str]
    statement_words: frozenset[str] = frozenset()  # reserved words that start something other than a query
    refused_phrases: str = ""  # the like in unreserved words: a pattern for the tokens' keys, joined by spaces
    comment_with_code: str = ""  # matches the start of a comment that the engine would run
    only_words: frozenset[str] = frozenset()  # where any name may be a call: all the grammar that is allowed
    special_calls: frozenset[str] = frozenset()  # its own calls whose arguments are more than a list
    no_table: str = ""  # the reserved word that stands in FROM for no table
    session_words: frozenset[str] = frozenset()  # functions without parentheses that describe the connection
    builtin_schema: str = ""  # the one qualifier that a function or type may have
    system_schemas: frozenset[str] | None = None  # None where none of a source's own functions can be allowed
    type_readers: frozenset[str] = frozenset()  # functions whose last argument names types in a string
    typed_strings: bool = False  # any type's name may stand before a string, as in `mood 'happy'`
    recent_functions: frozenset[str] = frozenset()  # a server too old for one may have somebody's own of that name

    # How it resolves names.
    folds_all_letters: bool = False
    folds_to_upper: bool = False
    tables_keep_case: bool = False  # it may tell tables, CTEs and their aliases apart by case, or may not
    cte_sees: Literal["earlier", "itself_if_listed", "all_if_recursive", "all"] = "earlier"
    dot_calls: Literal["", "field", "method"] = ""  # whether `x.fn` or `x.fn()` means `fn(x)`
    inner_ctes_see_outer: bool = True
    full_joins: bool = True  # where there are none, FULL is an alias, and the join an inner one
    in_takes_table: bool = False
    implicit_lateral: bool = False
    comma_joins_last: bool = True  # `a, b JOIN c` is `a, (b JOIN c)`
    using_columns_first: bool = False
    groups_by_key: bool = False  # grouping a table by its primary key lets its other columns be selected
    ungroupable_types: frozenset[str] = frozenset()
    names_by_text: bool = False  # a column without an alias is named after its expression

    # How a restricted table is written.
    inlined: str = "NOT MATERIALIZED "
    lists_cte_columns: bool = False  # under WITH RECURSIVE, every CTE must
    fence: str = "OFFSET 0"  # keeps the planner from moving the user's conditions below the row filter
    fence_condition: str = ""  # does so from within WHERE
    renames_every_table: bool = False  # a CTE may not have the name of the table that it reads
    before_alias: str = "AS "
    masked_text: str = "{}"  # makes any text fit to be joined with a mask
    position_function: str = "strpos"
    length_function: str = "length"  # in characters
    is_domain: str = "ltrim(lower({}), 'abcdefghijklmnopqrstuvwxyz.-') = ''"
    compares_text_as_number: bool = False  # `'north' = 0` is true
    converts_silently: bool = False  # it reads what it can of a value as the other side's type, and never fails
    compares_any_numbers: bool = True  # comparing a numeric column with a number never fails
    has_affinity: bool = False
    has_collations: bool = True  # a text column can be made to ignore case

    def fold(self, name: str, quoted: bool = True) -> str:
        """Return the form in which the engine compares this name."""
        if self.folds_to_upper:
            return name if quoted else name.translate(_UPPER)
        if self.folds_all_letters:
            return name.replace("İ", "i").lower()
        return name if quoted and self.quotes_keep_case else lower(name)
