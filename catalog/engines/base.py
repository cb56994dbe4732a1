"""What every engine adapter provides."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.engines.cells import in_batches
from catalog.errors import Invalid, TimedOut
from catalog.sql.dates import DateSql
from catalog.sql.dialect import Dialect
from catalog.sql.manual import Manual
from catalog.sql.types import Kind, OwnType, Subtypes

MAX_FETCHED_BYTES = 64 * 2**20  # a larger row is not even fetched
BATCH_ROWS = 5000
BATCH_BYTES = 2**20

SelectAIAction = Literal["showsql", "showprompt"]  # the others run the SQL past the guard, or send rows to the provider


@dataclass(frozen=True)
class GuardedQuery:
    """SQL that has its asker's policy built in. Only the guard makes one."""

    sql: str
    compared_types: frozenset[str] = frozenset()  # as declared, of the columns that it does more with than output
    # The guard gives each table its schema. Without this, an adapter may leave the session with no default one.
    has_bare_tables: bool = False
    fields: frozenset[str] = frozenset()  # each written as `value.name`, which must not turn out to be a call


@dataclass(frozen=True)
class Limits:
    max_rows: int
    timeout: float  # seconds
    max_bytes: int = 16 * 2**20  # of all cells together, as text; in a stream, of one row


@dataclass(frozen=True)
class ResultColumn:
    name: str
    type: Kind


@dataclass(frozen=True)
class Rows:
    """A result whose cells are already JSON values, so it reads the same live, in history and in a file."""

    columns: list[ResultColumn]
    rows: list[list[Any]]
    truncated: bool
    subtypes: Subtypes = field(default_factory=dict, compare=False)  # only with the last of the rows


@dataclass(frozen=True)
class Cursor:
    """A query that is running."""

    rows: Iterator[Sequence[Any] | None]  # fetched as they are asked for; None is a row that was too large to fetch
    columns: Callable[[], list[ResultColumn]]  # an engine that types values, not columns, goes by the rows read so far
    subtypes: Callable[[], Subtypes] = dict  # called after the last row, so it may use the connection


@dataclass(frozen=True)
class PlanStep:
    """Holds no condition: an engine writes values from its statistics into those."""

    depth: int  # a step feeds the nearest one before it that is less deep
    operation: str
    table: str = ""
    index: str = ""
    rows: int | None = None  # the engine's estimate


@dataclass(frozen=True)
class FoundColumn:
    name: str
    type: str
    kind: Kind
    nullable: bool
    primary_key: bool
    comment: str = ""
    identity: str = ""  # what a rename keeps, if the engine has such a thing


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    target: tuple[str, str]  # schema and name
    target_columns: tuple[str, ...]


@dataclass(frozen=True)
class FoundTable:
    schema: str
    name: str
    is_view: bool
    comment: str = ""
    columns: list[FoundColumn] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    identity: str = ""
    definition: str = ""  # a view's SQL, if the account may read it
    parents: list[tuple[str, str]] = field(default_factory=list)  # the tables that it inherits from, however remotely
    partitions: list[tuple[str, str]] = field(default_factory=list)  # these are not listed as tables
    generated: dict[str, str] = field(default_factory=dict)  # the SQL of each column that is computed from others
    row_digests: list[str] = field(default_factory=list)  # see `sampling.with_row_digests`


@dataclass(frozen=True)
class Schema:
    """What a source holds right now."""

    default_schema: str
    tables: list[FoundTable]
    types: list[OwnType] = field(default_factory=list)


@dataclass(frozen=True)
class Builtin:
    """One overload of a function that comes with the engine."""

    name: str
    kind: str  # "aggregate", "window", or the engine's word for any other
    arguments: str
    returns: str = ""

    @property
    def signature(self) -> str:
        return f"{self.name}({self.arguments})" + (f" -> {self.returns}" if self.returns else "")


@dataclass(frozen=True, eq=False)
class Spelling:
    """How the SQL that Steward writes differs between engines. Quoting does not: every session reads the standard's."""

    bare_name: str = r"[^\W\d]\w*"  # matches a name that needs no quotes, keywords aside
    has_catalogs: bool = False  # a schema is then named `catalog.schema`
    row_limit: str = "LIMIT {}"
    nulls_last: str = "{key}{direction} NULLS LAST"
    filters_aggregates: bool = True  # whether it has FILTER (WHERE …)
    cast_to_text: str = "CAST({} AS TEXT)"
    other_casts_to_text: Mapping[Kind, str] = field(default_factory=dict)
    length: str = "LENGTH({})"  # in characters
    trim: str = "TRIM({})"  # of tabs and line ends too, which imports from CSV leave behind
    lower: str = "LOWER({})"  # for letters beyond ASCII too
    joins_text: str = ""  # the function that does, where `||` does not
    real: str = "1.0"  # a factor that makes a division keep its whole fraction
    no_number: str = "NULL"  # a NULL that a UNION takes for a number
    has_percentiles: bool = False  # PERCENTILE_CONT and PERCENTILE_DISC, as aggregates
    casts_from_text: Mapping[Kind, str] = field(default_factory=dict)  # where a string does not take a column's type
    # Where SUM takes text for 0 without complaint: a condition that holds for a value that is not a number.
    not_a_number: str = ""
    backslash: str = ""  # SQL that gives one, where a string may not hold it
    has_values: bool = True  # whether `VALUES (1), (2)` is a query; if not, a row is selected from DUAL
    comparable_text: str = "{}"  # makes a column of constants comparable with text of any character set

    def fold(self, text: str) -> str:
        """SQL for what the spellings of one value have in common."""
        return self.lower.format(self.trim.format(text))

    def schema_parts(self, schema: str) -> list[str]:
        return schema.split(".", 1) if self.has_catalogs else [schema]

    def schema(self, schema: str) -> str:
        return ".".join(map(quote_name, self.schema_parts(schema)))

    def table(self, schema: str, name: str) -> str:
        return f"{self.schema(schema)}.{quote_name(name)}"

    def limit(self, rows: int) -> str:
        return self.row_limit.format(rows)

    def order(self, key: str, direction: str = "") -> str:
        """Sort by an expression, with NULL last."""
        return self.nulls_last.format(key=key, direction=direction and f" {direction}")

    def concat(self, texts: Sequence[str]) -> str:
        return f"{self.joins_text}({', '.join(texts)})" if self.joins_text else " || ".join(texts)

    def text(self, value: str, kind: Kind) -> str:
        return self.other_casts_to_text.get(kind, self.cast_to_text).format(value)

    def literal(self, text: str, kind: Kind) -> str:
        """Write a value, given as a cell shows it, so that it can be compared with a column of this kind."""
        return self.casts_from_text.get(kind, "{}").format(self.string(text))

    def rows(self, names: Sequence[str], typed: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        """Write a query that gives these rows of constants. `typed` has a constant of each column's type."""
        header = ", ".join(f"{value} AS {quote_name(name)}" for name, value in zip(names, typed, strict=True))
        if self.has_values:
            values = ", ".join(f"({', '.join(row)})" for row in rows)
            return f"SELECT {header} WHERE 1 = 0 UNION ALL VALUES {values}"
        selects = (f"SELECT {', '.join(row)} FROM DUAL" for row in rows)
        return " UNION ALL ".join([f"SELECT {header} FROM DUAL WHERE 1 = 0", *selects])

    def string(self, text: str) -> str:
        """Write text for a query that will pass the guard."""
        if not self.backslash or "\\" not in text:
            return quote_text(text)
        parts = (self.backslash if part == "\\" else quote_text(part) for part in re.findall(r"\\|[^\\]+", text))
        return f"CONCAT({', '.join(parts)})"


class Engine(ABC):
    schemes: ClassVar[tuple[str, ...]]  # how its URLs start; the first is the engine's name
    label: ClassVar[str]  # "PostgreSQL"
    dialect: ClassVar[Dialect]
    manual: ClassVar[Manual]
    dates: ClassVar[DateSql]
    # For the SQL editor: a CodeMirror `SQLDialectSpec` that extends `base`. Its keywords and types are added to those.
    highlighting: ClassVar[Mapping[str, str | bool]] = {"base": "StandardSQL"}
    prompt_notes: ClassVar[str]  # what a model needs to be told about this dialect
    spelling: ClassVar[Spelling] = Spelling()
    verified: ClassVar[bool] = True  # the tests run on the engine itself
    has_select_ai: ClassVar[bool] = False
    enforces_foreign_keys: ClassVar[bool] = False  # always: none can be turned off, or left unchecked for old rows

    # For sampling.
    holds_pattern: ClassVar[str]  # SQL that tests whether {value} holds {pattern}
    row_address: ClassVar[str] = ""  # the hidden column that orders stored rows, if there is one
    sampled_text: ClassVar[str] = "{}"  # makes the text of any column fit for a UNION with any other's
    searched_columns: ClassVar[int] = 50  # of a long table, in one query

    location: str  # where the source is, without credentials

    @abstractmethod
    def __init__(self, url: str) -> None:
        """Raise `Invalid` if the URL cannot be used. Nothing is opened yet."""

    @abstractmethod
    def check(self) -> None:
        """Connect, or raise `Unavailable` with a cause free of credentials. Steward's own database is `Invalid`."""

    @abstractmethod
    def inspect(self) -> Schema:
        """Read the tables and views, leaving out those that the engine itself cannot read."""

    @abstractmethod
    def builtins(self) -> list[Builtin]:
        """List the engine's own functions, and none that somebody has made in the source."""

    @abstractmethod
    def execute(
        self, query: GuardedQuery, limits: Limits, cancellation: Cancellation
    ) -> AbstractContextManager[Cursor]:
        """Raise `QueryFailed`, `TimedOut`, `Cancelled` or `Unavailable`, never a driver's own error."""

    @abstractmethod
    def explain(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> list[PlanStep]:
        """Plan the query without running it, or give no steps if the engine cannot. Errors are those of `execute`."""

    @staticmethod  # noqa: B027
    def check_unambiguous(sql: str) -> None:
        """Raise `QueryFailed` if SQL that someone wrote could mean one thing on their server and another here."""

    def select_ai(
        self, profile: str, action: SelectAIAction, question: str, limits: Limits, cancellation: Cancellation
    ) -> str:
        """Where `has_select_ai`, return its text, which may be empty or an apology. Errors are those of `execute`."""
        raise NotImplementedError

    def search_sql(self, rows: str, columns: Sequence[str], tests: Sequence[Callable[[str], str]], most: int) -> str:
        """Select, for each column of the CTE named `rows` and each test, up to `most` distinct values that pass it.

        A row of the result is a column's place, from 0, and a value.
        """
        parts = [
            f"SELECT {place}, s.* FROM (SELECT DISTINCT {name} FROM {rows} WHERE {test(name)}"
            f" {self.spelling.limit(most)}) s"
            for place, name in enumerate(columns)
            for test in tests
        ]
        return " UNION ALL ".join(parts)

    def run(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> Rows:
        """Return as much of the result as the limits allow."""
        with closing(self._batches(query, limits, cancellation, limits.max_rows, limits.max_bytes)) as batches:
            return next(batches)

    def stream(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> Generator[Rows, None, None]:
        """Yield the whole result in at least one batch, or raise. The timeout counts the reader's time too."""
        count = 0
        with closing(self._batches(query, limits, cancellation, BATCH_ROWS, BATCH_BYTES)) as batches:
            for batch in batches:
                count += len(batch.rows)
                if count + batch.truncated > limits.max_rows:
                    message = _("The result has more than %(limit)d rows, which is the limit. Narrow it with a filter.")
                    raise Invalid(message % {"limit": limits.max_rows}, code="too_many_rows")
                yield batch

    def _batches(
        self, query: GuardedQuery, limits: Limits, cancellation: Cancellation, rows_each: int, bytes_each: int
    ) -> Generator[Rows, None, None]:
        """A generator, so that no error of its reader's passes through `execute` and is taken for the source's."""
        deadline = time.monotonic() + limits.timeout
        with self.execute(query, limits, cancellation) as cursor:
            for rows, more in in_batches(cursor.rows, rows_each, bytes_each, limits.max_bytes):
                # An engine notices neither while it hands out rows that it has ready.
                cancellation.check()
                if time.monotonic() >= deadline:
                    raise timed_out(limits)
                yield Rows(cursor.columns(), rows, more, {} if more else cursor.subtypes())


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def timed_out(limits: Limits) -> TimedOut:
    message = _("The query was stopped after %(seconds)g seconds. Narrow it with a filter, or aggregate less.")
    return TimedOut(message % {"seconds": limits.timeout})


def own_database() -> Invalid:
    return Invalid(_("This is Steward's own database, which cannot be a source."), code="own_database")
