"""PostgreSQL, over connections that are kept between queries."""

import json
import time
import weakref
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, cast

import django.db
from django.conf import settings
from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.engines.base import (
    MAX_FETCHED_BYTES,
    Builtin,
    Cursor,
    Engine,
    GuardedQuery,
    Limits,
    PlanStep,
    ResultColumn,
    Schema,
    own_database,
    timed_out,
)
from catalog.engines.cells import read_text
from catalog.engines.postgresql_money import read_money_as_numbers
from catalog.engines.postgresql_path import set_path
from catalog.engines.postgresql_schema import KINDS, read_builtins, read_tables
from catalog.engines.servers import Slots, connecting, unreachable
from catalog.errors import DataError, Invalid, QueryFailed
from catalog.kinds import Kind

if TYPE_CHECKING:
    from psycopg import Connection
    from psycopg.adapt import AdaptersMap

RESULT_KINDS = KINDS | {"money": Kind.DECIMAL}  # not in the catalog: money takes few of a number's functions
IDLE_CONNECTIONS = 4
CATALOG_LIMITS = Limits(max_rows=0, timeout=120)
DEFAULTS = {"connect_timeout": 5, "application_name": "steward", "keepalives_idle": 15, "tcp_user_timeout": 15_000}

SESSION = """
SELECT set_config('TimeZone', %s, false), set_config('DateStyle', 'ISO', false),
  set_config('IntervalStyle', 'postgres', false), set_config('extra_float_digits', '3', false),
  set_config('standard_conforming_strings', 'on', false), set_config('default_transaction_read_only', 'on', false)
"""
IDENTITY = """
SELECT system_identifier, (SELECT oid FROM pg_database WHERE datname = current_database()) FROM pg_control_system()
"""


class PostgreSQL(Engine):
    schemes = ("postgresql", "postgres")
    label = "PostgreSQL"
    dialect = "postgres"
    holds_pattern = '{value} COLLATE "C" ~ {pattern}'
    row_address = "ctid"
    prompt_notes = (
        "Put names that hold capitals in double quotes. Use date_trunc('month', x), to_char(x, 'YYYY-MM') and"
        " x - INTERVAL '7 days'. Dividing integers drops the remainder, and round(x, 2) needs x::numeric."
    )

    def __init__(self, url: str) -> None:
        import psycopg

        try:
            given = psycopg.conninfo.conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):  # its message quotes the URL
            given = {}
        host, port, database = (str(given.get(part, "")) for part in ("host", "port", "dbname"))
        # An unescaped @ or / in a password moves the rest of it into these parts, which errors and lists show.
        if not given or "@" in host + database or not all(n.isdigit() for n in port.split(",") if n):
            message = _("Write the URL as postgresql://user:password@host:port/database, with symbols percent-encoded.")
            raise Invalid(message, code="invalid_url")
        self.location = f"{host}{port and ':'}{port}/{database}"
        self._parameters: dict[str, Any] = {**DEFAULTS, **given, "client_encoding": "UTF8"}
        # psycopg's pool connects in the background, so a source that is down costs a wait and gives no cause.
        self._idle: deque[tuple[Connection, list[str]]] = deque()
        self._slots = Slots()
        weakref.finalize(self, _close_all, self._idle)

    def check(self) -> None:
        with self._transaction(CATALOG_LIMITS, Cancellation()) as (connection, _path):
            if django.db.connection.vendor == "postgresql":
                with django.db.connection.cursor() as own:
                    own.execute(IDENTITY)
                    if own.fetchone() == connection.execute(IDENTITY).fetchone():
                        raise own_database()

    def inspect(self) -> Schema:
        with self._transaction(CATALOG_LIMITS, Cancellation()) as (connection, path):
            return Schema(path[0] if path else "public", read_tables(connection))

    def builtins(self) -> list[Builtin]:
        with self._transaction(CATALOG_LIMITS, Cancellation()) as (connection, _path):
            return read_builtins(connection)

    @contextmanager
    def execute(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> Iterator[Cursor]:
        # A stream is a prepared statement, so it is a single one. Unlike a cursor it can use parallel workers.
        capped = f"SELECT * FROM ({query.sql}\n) AS result LIMIT {limits.max_rows + 1:d}"
        # A row that is too large comes as NULLs, in the added last column too.
        fitting = f"SELECT capped.*, true WHERE octet_length(ROW(capped.*)::text) <= {MAX_FETCHED_BYTES}"
        sql = f"SELECT fitting.* FROM ({capped}) AS capped LEFT JOIN LATERAL ({fitting}) AS fitting ON true"
        with self._transaction(limits, cancellation) as (connection, path):
            set_path(connection, path, query)
            cursor = connection.cursor()
            stream = cast("Generator[Any]", cursor.stream(sql))
            with cancellation.interrupts(lambda: _cancel(connection)), closing(stream):
                first = list(islice(stream, 1))
                # A stream without rows leaves no description.
                columns = _columns(cursor.pgresult if first else connection.pgconn.describe_prepared(b""))[:-1]
                yield Cursor(_fetched(chain(first, stream), limits.max_rows), lambda: columns)

    def explain(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> list[PlanStep]:
        with self._transaction(limits, cancellation) as (connection, path):
            set_path(connection, path, query)
            with cancellation.interrupts(lambda: _cancel(connection)):
                [(plans,)] = connection.cursor().stream(f"EXPLAIN (FORMAT JSON) {query.sql}")
        # A deep document comes as text.
        return list(_steps(each["Plan"] for each in (json.loads(plans) if isinstance(plans, str) else plans)))

    @contextmanager
    def _transaction(self, limits: Limits, cancellation: Cancellation) -> Iterator[tuple["Connection", list[str]]]:
        """Yield a connection in a read-only transaction with only built-ins on its path, and its usual path."""
        import psycopg

        deadline = time.monotonic() + limits.timeout
        with self._slots.taken(limits, cancellation):
            try:
                connection, path = self._begin(limits)
                try:
                    yield connection, path
                finally:
                    with suppress(psycopg.Error):
                        connection.rollback()
                    if connection.closed or cancellation.requested or len(self._idle) >= IDLE_CONNECTIONS:
                        connection.close()
                    else:
                        self._idle.append((connection, path))
            except psycopg.Error as error:
                cancellation.check()
                if isinstance(error, psycopg.errors.QueryCanceled) and time.monotonic() >= deadline:
                    raise timed_out(limits) from None
                if isinstance(error, psycopg.OperationalError) and (error.sqlstate or "08").startswith(("08", "57P")):
                    raise unreachable(self.label, str(error).partition("\n")[0]) from None
                # The full message goes on to quote the rewritten query.
                complaint = ". ".join(filter(None, [error.diag.message_primary or str(error), error.diag.message_hint]))
                # Only the parser gives a position. The class does not tell: a stored value can be a "syntax error".
                if error.diag.statement_position:
                    raise QueryFailed(complaint) from None
                raise DataError(complaint, kind=type(error).__name__) from None

    def _begin(self, limits: Limits) -> tuple["Connection", list[str]]:
        import psycopg

        begin = (
            "BEGIN READ ONLY; SET LOCAL search_path = pg_catalog;"
            f" SET LOCAL statement_timeout = {int(limits.timeout * 1000) + 1}"
        )
        with suppress(IndexError):
            while True:
                connection, path = self._idle.pop()
                with suppress(psycopg.Error):  # the server has restarted, or has ended the session
                    connection.execute(begin)
                    return connection, path
                connection.close()
        with connecting(self.label, psycopg.OperationalError):
            connection = psycopg.connect(
                **self._parameters, autocommit=True, prepare_threshold=None, context=_adapters()
            )
        connection.execute(SESSION, [settings.TIME_ZONE])
        path = [name for (name,) in connection.execute("SELECT pg_catalog.unnest(pg_catalog.current_schemas(false))")]
        read_money_as_numbers(connection)
        connection.execute(begin)
        return connection, path


def _fetched(stream: Iterator[Any], max_rows: int) -> Iterator[Any]:
    for number, row in enumerate(stream, 1):
        if number > max_rows:
            next(stream, None)  # reach its end, or closing it sends a cancellation
        yield row[:-1] if row[-1] else None


def _steps(nodes: Iterable[dict[str, Any]], depth: int = 0) -> Iterator[PlanStep]:
    for node in nodes:
        operation = node["Node Type"] + (f" ({node['Join Type']})" if "Join Type" in node else "")
        rows = round(node["Plan Rows"])
        yield PlanStep(depth, operation, node.get("Relation Name", ""), node.get("Index Name", ""), rows)
        yield from _steps(node.get("Plans", []), depth + 1)


def _close_all(idle: "deque[tuple[Connection, list[str]]]") -> None:
    for connection, _path in idle:
        connection.close()


def _cancel(connection: "Connection") -> None:
    import psycopg

    with suppress(psycopg.Error):  # the query's own thread reports a lost server
        connection.cancel_safe(timeout=5)


def _columns(described: Any) -> list[ResultColumn]:
    import psycopg

    columns = []
    for place in range(described.nfields):
        oid = described.ftype(place)
        known = psycopg.adapters.types.get(oid)
        kind = Kind.OTHER if not known else RESULT_KINDS.get(known.name, Kind.OTHER) if known.oid == oid else Kind.JSON
        columns.append(ResultColumn((described.fname(place) or b"").decode(), kind))
    return columns


@cache
def _adapters() -> "AdaptersMap":
    """Load from PostgreSQL's own text: psycopg fails on `infinity` and BC dates, and turns a month into 30 days."""
    import psycopg
    from psycopg.adapt import AdaptersMap, Loader
    from psycopg.types.string import TextLoader

    class FromText(Loader):
        def load(self, data: Any) -> Any:
            return read_text(KINDS[psycopg.adapters.types[self.oid].name], bytes(data).decode())

    adapters = AdaptersMap(psycopg.adapters)
    for known in psycopg.adapters.types:
        if KINDS.get(known.name) in (Kind.DATE, Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ, Kind.JSON):
            adapters.register_loader(known.oid, FromText)
        elif known.name == "interval" or known.name.endswith("range"):
            adapters.register_loader(known.oid, TextLoader)
    return adapters
