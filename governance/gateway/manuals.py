"""What an engine cannot tell of its functions: the forms that are grammar, and where each is documented."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple


class Page(NamedTuple):
    category: str
    path: str
    pattern: str  # matches the start of `kind name(arguments) -> type`, for any overload of its functions


@dataclass(frozen=True)
class Manual:
    root: str
    forms: Mapping[str, str]  # name -> how it is written
    pages: tuple[Page, ...]  # the first that matches counts
    overview: str

    def page(self, overloads: Iterable[str]) -> tuple[str, str]:
        """Return a category and a link."""
        lines = list(overloads)
        fitting = (page for page in self.pages if any(re.match(page.pattern, line, re.I) for line in lines))
        found = next(fitting, Page("other", self.overview, ""))
        return found.category, self.root + found.path


def _forms(*written: str) -> dict[str, str]:
    return {re.split(r"\W", form)[0].lower(): form for form in written}


def _named(names: str) -> str:
    return rf"\w+ (?:{'|'.join(names.split())})\b"


def _typed(arguments: str, returns: str) -> str:
    return rf"\w+ \w+\({arguments}\) -> (?:{returns})$"


_EVERYWHERE = (
    "CASE WHEN condition THEN value ELSE value END",
    "CAST(value AS type)",
    "COALESCE(value, value, ...)",
    "CURRENT_DATE",
    "CURRENT_TIME",
    "CURRENT_TIMESTAMP",
    "EXISTS (query)",
    "NULLIF(value, value)",
)
_STANDARD = (
    *_EVERYWHERE,
    "ARRAY[value, ...]",
    "EXTRACT(field FROM date)",
    "GROUPING(column, ...)",
    "LOCALTIME",
    "LOCALTIMESTAMP",
    "POSITION(text IN text)",
    "TRIM(BOTH text FROM text)",
)
_QUANTIFIERS = {word: f"value = {word.upper()} (query)" for word in ("all", "any", "some")}
_NUMBER = r"(?:\w*int|integer|numeric|decimal|real|float|double(?: precision)?)"
_NUMERIC = _typed(rf"(?:(?:\w+ )?{_NUMBER}(?:, )?)*", _NUMBER)

POSTGRES = Manual(
    root="https://www.postgresql.org/docs/current/",
    forms=_forms(*_STANDARD, "GREATEST(value, ...)", "LEAST(value, ...)", "ROW(value, ...)") | _QUANTIFIERS,
    pages=(
        Page("window", "functions-window.html", "window "),
        Page("aggregate", "functions-aggregate.html", f"aggregate |{_named('grouping')}"),
        Page("conditional", "functions-conditional.html", _named("case coalesce greatest least nullif")),
        Page("conversion", "sql-expressions.html#SQL-SYNTAX-TYPE-CASTS", _named(r"cast bool float\d int\d text")),
        Page("conversion", "functions-formatting.html", _named("to_char to_date to_number to_timestamp")),
        Page("subquery", "functions-subquery.html", _named("all any exists some")),
        Page("json", "functions-json.html", _named(r"\w*json\w*")),
        Page("other", "functions.html", _named(r"generate_\w+ hashtext pg_\w+ point \w*range slope ts_\w+ \w*xml\w*")),
        Page("pattern", "functions-matching.html", _named(r"regexp_\w+")),
        Page("date", "functions-datetime.html", r".*(?:(?<![a-z])(?:date|time)|interval|localtime)"),
        Page("text", "functions-string.html", _named("chr concat concat_ws to_hex trim")),
        Page("text", "functions-string.html", _typed(r"text\b.*", r"(?:SETOF )?text(?:\[\])?|integer|boolean")),
        Page("math", "functions-math.html", _NUMERIC),
        Page("list", "functions-array.html", ".*array"),
    ),
    overview="functions.html",
)

SQLITE = Manual(
    root="https://www.sqlite.org/",
    forms=_forms(*_EVERYWHERE, "json_each(json, path)", "json_tree(json, path)"),
    pages=(
        Page("json", "json1.html", _named(r"json\w*")),
        # SQLite lists its aggregates as window functions too.
        Page("window", "windowfunctions.html", _named(r"\w*rank cume_dist \w+_value lag lead ntile row_number")),
        Page("aggregate", "lang_aggfunc.html", "aggregate |window "),
        Page("conversion", "lang_expr.html#castexpr", _named("cast")),
        Page("conditional", "lang_expr.html", _named("case exists")),
        Page("conditional", "lang_corefunc.html", _named("coalesce i?if ifnull nullif")),
        Page("date", "lang_datefunc.html", _named(r"\w*(?:date|time)\w* julianday unixepoch")),
        Page("math", "lang_corefunc.html", _named("abs random round sign")),
        Page(
            "math",
            "lang_mathfunc.html",
            _named(r"a?(?:cos|sin|tan)[h2]? ceil\w* degrees exp floor ln log\d* mod pi pow\w* radians sqrt trunc"),
        ),
        Page(
            "text",
            "lang_corefunc.html",
            _named(r"char concat\w* format glob \w*str\w* \w*length like lower printf replace \w?trim unicode upper"),
        ),
    ),
    overview="lang_corefunc.html",
)

DUCKDB = Manual(
    root="https://duckdb.org/docs/stable/",
    forms=_forms(
        *_STANDARD,
        "COLUMNS(pattern)",
        "DATE(date)",
        "GROUPING_ID(column, ...)",
        "IF(condition, value, value)",
        "IFNULL(value, value)",
        "PERCENTILE_CONT(fraction) WITHIN GROUP (ORDER BY column)",
        "PERCENTILE_DISC(fraction) WITHIN GROUP (ORDER BY column)",
        "TRY(value)",
        "TRY_CAST(value AS type)",
    )
    | _QUANTIFIERS
    | {"unpack": "coalesce(UNPACK(COLUMNS(pattern)))"},
    pages=(
        Page("window", "sql/functions/window_functions", "window "),
        Page("aggregate", "sql/functions/aggregates", "aggregate |" + _named(r"grouping\w* percentile_\w+")),
        Page("conditional", "sql/functions/overview", _named("case")),
        Page("conditional", "sql/functions/utility", _named("coalesce if ifnull nullif")),
        Page("conversion", "sql/expressions/cast", _named("cast try_cast")),
        Page("conversion", "sql/functions/dateformat", _named(r"\w*str[fp]time")),
        Page("json", "data/json/json_functions", _named(r"\w*json\w*")),
        Page("pattern", "sql/functions/regular_expressions", _named(r"regexp_\w+")),
        Page("list", "sql/functions/list", _named(r"array\w* generate_series list\w* range unnest")),
        Page("date", "sql/functions/datepart", _typed(r"\w+ DATE", "BIGINT")),
        Page("date", "sql/functions/date", r".*(?<![a-z])date"),
        Page("date", "sql/functions/interval", _typed(r"\w+ \w+", "INTERVAL")),
        Page("date", "sql/functions/timestamp", r".*(?:(?<![a-z])time|localtime)"),
        Page("text", "sql/functions/text", _named("chr concat split_part") + r"|\w+ \w+\(\w+ VARCHAR[,)]"),
        Page("math", "sql/functions/numeric", _NUMERIC),
    ),
    overview="sql/functions/overview",
)

_SCALAR = ("EXTRACT(field FROM date)", "POSITION(text IN text)", "TRIM(BOTH text FROM text)")

MYSQL = Manual(
    root="https://dev.mysql.com/doc/refman/8.4/en/",
    forms=_forms(*_EVERYWHERE, *_SCALAR, "CONVERT(value, type)") | _QUANTIFIERS,
    pages=(
        Page("window", "window-function-descriptions.html", "window "),
        Page("aggregate", "aggregate-functions.html", "aggregate "),
        Page("conditional", "flow-control-functions.html", f"conditional |{_named('case')}"),
        Page("conversion", "cast-functions.html", _named("cast convert")),
        Page("json", "json-functions.html", "json "),
        Page("date", "date-and-time-functions.html", f"date |{_named('extract')}"),
        Page("text", "string-functions.html", f"text |{_named('position')}"),
        Page("math", "mathematical-functions.html", "math "),
    ),
    overview="built-in-function-reference.html",
)

TRINO = Manual(
    root="https://trino.io/docs/current/functions/",
    forms=_forms(*_STANDARD, "IF(condition, value, value)", "ROW(value, ...)", "TRY(value)", "TRY_CAST(value AS type)")
    | _QUANTIFIERS,
    pages=(
        Page("window", "window.html", "window "),
        Page("aggregate", "aggregate.html", "aggregate "),
        Page("conditional", "conditional.html", _named("case coalesce if nullif try")),
        Page("conversion", "conversion.html", _named("cast try_cast typeof")),
        Page("json", "json.html", _named(r"\w*json\w*")),
        Page("pattern", "regexp.html", _named(r"regexp_\w+")),
        Page("date", "datetime.html", r".*(?:(?<![a-z])(?:date|time)|interval|localtime)"),
        Page("text", "string.html", r"\w+ \w+\(varchar"),
        Page("math", "math.html", _NUMERIC),
        Page("list", "array.html", ".*array"),
    ),
    overview="list.html",
)

ORACLE = Manual(
    root="https://docs.oracle.com/en/database/oracle/oracle-database/19/sqlrf/",
    forms=_forms(*(form for form in _EVERYWHERE if form != "CURRENT_TIME"), "EXTRACT(field FROM date)", "SYSDATE")
    | _QUANTIFIERS,
    pages=(
        Page("aggregate", "Aggregate-Functions.html", "aggregate "),
        Page("window", "Analytic-Functions.html", "window "),
        *(
            Page(category, "Single-Row-Functions.html", f"{category} ")
            for category in ("conditional", "math", "text", "date", "conversion", "json")
        ),
    ),
    overview="Functions.html",
)

MANUALS = {
    "postgres": POSTGRES,
    "sqlite": SQLITE,
    "duckdb": DUCKDB,
    "ansimysql": MYSQL,
    "trino": TRINO,
    "oracle": ORACLE,
}
