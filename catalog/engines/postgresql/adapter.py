"""PostgreSQL, over connections that are kept for a moment between queries.

All that a query sets is local to its transaction. Behind a pooler, the session is another client's right after it.
"""

import json
import re
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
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
    GuardedQuery,
    Limits,
    PlanStep,
    ResultColumn,
    Schema,
    Spelling,
    own_database,
    quote_text,
    timed_out,
)
from catalog.engines.postgresql.connections import IdleConnections, Interrupt
from catalog.engines.postgresql.dialect import DATES, DIALECT
from catalog.engines.postgresql.functions import MANUAL
from catalog.engines.postgresql.introspection import KINDS, read_builtins, read_tables
from catalog.engines.postgresql.loaders import read_money_as_numbers, text_adapters
from catalog.engines.postgresql.search_path import set_path
from catalog.engines.postgresql.types import read_types, subtypes_of
from catalog.engines.servers import CATALOG_LIMITS, ServerFull, connecting, unreachable
from catalog.engines.supervision import ServerEngine, catalog_call, check_call, explain_call
from catalog.errors import DataError, Invalid, QueryFailed
from catalog.sql.types import Kind

if TYPE_CHECKING:
    from psycopg import Connection

RESULT_KINDS = KINDS | {"money": Kind.DECIMAL}  # not in the catalog: money takes few of a number's functions
DEFAULTS = {"connect_timeout": 5, "application_name": "steward", "keepalives_idle": 15, "tcp_user_timeout": 15_000}

# libpq gives no SQLSTATE for a refusal to connect, only the words of the server, in its language, or of PgBouncer.
FULL = re.compile(
    "too many (connections|clients)|connection slots are reserved|no more connections allowed|최대 (동시 )?접속|슬롯"
)
BEGIN = """
BEGIN READ ONLY; SET LOCAL statement_timeout = {milliseconds};
SELECT pg_catalog.unnest(pg_catalog.current_schemas(false));
SET LOCAL search_path = pg_catalog; SET LOCAL TimeZone = {zone}; SET LOCAL DateStyle = ISO;
SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 3; SET LOCAL standard_conforming_strings = on
"""
IDENTITY = """
SELECT system_identifier, (SELECT oid FROM pg_database WHERE datname = current_database()) FROM pg_control_system()
"""


class PostgreSQL(ServerEngine):
    schemes = ("postgresql", "postgres")
    label = "PostgreSQL"
    dialect = DIALECT
    manual = MANUAL
    dates = DATES
    spelling = Spelling(
        no_number="CAST(NULL AS INTEGER)", has_percentiles=True, trim="BTRIM({}, ' ' || CHR(9) || CHR(10) || CHR(13))"
    )
    highlighting = {"base": "PostgreSQL"}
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
        self._idle = IdleConnections()
        super().__init__()

    def check(self) -> None:
        identity = self._identity()
        if django.db.connection.vendor == "postgresql":
            with django.db.connection.cursor() as own:
                own.execute(IDENTITY)
                if own.fetchone() == identity:
                    raise own_database()

    @check_call
    def _identity(self, cancellation: Cancellation) -> Any:
        with self._transaction(CATALOG_LIMITS, cancellation) as (connection, _path):
            return connection.execute(IDENTITY).fetchone()

    @catalog_call
    def inspect(self, cancellation: Cancellation) -> Schema:
        with self._transaction(CATALOG_LIMITS, cancellation) as (connection, path):
            # The planner overestimates the recursive queries, and would take far longer to compile than to run them.
            connection.execute("SET LOCAL jit = off")
            return Schema(path[0] if path else "public", read_tables(connection), read_types(connection, path))

    @catalog_call
    def builtins(self, cancellation: Cancellation) -> list[Builtin]:
        with self._transaction(CATALOG_LIMITS, cancellation) as (connection, _path):
            return read_builtins(connection)

    def connect(self, limits: Limits, cancellation: Cancellation) -> "Connection":
        """Return a connection that the caller is to close. It can write, if the role can."""
        self._idle.close_all()  # the role may have no other
        return self._call(lambda _stop: self._connect(), limits, cancellation)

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
            with closing(stream):
                first = list(islice(stream, 1))
                # A stream without rows leaves no description.
                described: Any = cursor.pgresult if first else _described(connection)
                columns, ids = _columns(described)[:-1], list(map(described.ftype, range(described.nfields)))
                rows = _fetched(chain(first, stream), limits.max_rows)
                yield Cursor(rows, lambda: columns, lambda: subtypes_of(connection, ids))

    @explain_call
    def explain(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> list[PlanStep]:
        with self._transaction(limits, cancellation) as (connection, path):
            set_path(connection, path, query)
            [(plans,)] = connection.cursor().stream(f"EXPLAIN (FORMAT JSON) {query.sql}")
        # A deep document comes as text.
        return list(_steps(each["Plan"] for each in (json.loads(plans) if isinstance(plans, str) else plans)))

    @contextmanager
    def _transaction(self, limits: Limits, cancellation: Cancellation) -> Iterator[tuple["Connection", list[str]]]:
        """Yield a connection in a read-only transaction with only built-ins on its path, and its usual path."""
        import psycopg

        deadline = time.monotonic() + limits.timeout
        try:
            with self._begun_on_any(limits, cancellation) as begun:
                yield begun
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

    @contextmanager
    def _begun_on_any(self, limits: Limits, cancellation: Cancellation) -> Iterator[tuple["Connection", list[str]]]:
        import psycopg

        begin = BEGIN.format(milliseconds=int(limits.timeout * 1000) + 1, zone=quote_text(settings.TIME_ZONE))
        while True:
            kept = self._idle.take()
            with self._acquired(kept or self._connect(), cancellation) as connection:
                try:
                    path = [name for (name,) in connection.execute(begin).set_result(2)]
                    if not kept:
                        read_money_as_numbers(connection)
                except psycopg.OperationalError as error:
                    if kept and connection.closed and not cancellation.requested:
                        continue  # the server has restarted, or has ended the session
                    _raise_if_full(error)  # a pooler connects to the server only now
                    raise
                yield connection, path
                return

    @contextmanager
    def _acquired(self, connection: "Connection", cancellation: Cancellation) -> Iterator["Connection"]:
        import psycopg

        try:
            with cancellation.interrupts(Interrupt(connection)):
                try:
                    yield connection
                finally:
                    with suppress(psycopg.Error):
                        connection.rollback()
        finally:
            if cancellation.requested or connection.info.transaction_status != psycopg.pq.TransactionStatus.IDLE:
                connection.close()
            else:
                self._idle.keep(connection)

    def _connect(self) -> "Connection":
        import psycopg

        try:
            with connecting(self.label, psycopg.OperationalError):
                return psycopg.connect(
                    **self._parameters, autocommit=True, prepare_threshold=None, context=text_adapters()
                )
        except psycopg.OperationalError as error:
            _raise_if_full(error)
            raise unreachable(self.label, str(error).partition("\n")[0]) from None


def _raise_if_full(error: Exception) -> None:
    if FULL.search(cause := str(error).partition("\n")[0]):
        raise ServerFull(cause) from None


def _described(connection: "Connection") -> Any:
    """Describe the last statement. psycopg's `describe_prepared` would keep every other thread waiting for it."""
    from psycopg import generators

    connection.pgconn.send_describe_prepared(b"")
    return connection.wait(generators.execute(connection.pgconn))[0]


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


def _columns(described: Any) -> list[ResultColumn]:
    import psycopg

    columns = []
    for place in range(described.nfields):
        oid = described.ftype(place)
        known = psycopg.adapters.types.get(oid)
        kind = Kind.OTHER if not known else RESULT_KINDS.get(known.name, Kind.OTHER) if known.oid == oid else Kind.JSON
        columns.append(ResultColumn((described.fname(place) or b"").decode(), kind))
    return columns
