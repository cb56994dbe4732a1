"""PostgreSQL, over connections that are kept for a moment between queries.

All that a query sets is local to its transaction. Behind a pooler, the session is another client's right after it.
"""

import json
import os
import re
import socket
import threading
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from decimal import Decimal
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
from catalog.engines.cells import read_text
from catalog.engines.postgresql.dialect import DATES, DIALECT
from catalog.engines.postgresql.functions import MANUAL
from catalog.engines.postgresql.introspection import KINDS, read_builtins, read_tables
from catalog.engines.postgresql.types import read_types, subtypes_of
from catalog.engines.servers import CATALOG_LIMITS, ServerFull, connecting, unreachable
from catalog.engines.supervision import ServerEngine, catalog_call, check_call, explain_call
from catalog.errors import DataError, Invalid, QueryFailed
from catalog.sql.types import Kind

# Chooses the search path for one PostgreSQL query.
#
# The guard allows functions by name, so a schema is left off the path if someone has put in it an operator, or a
# function named like a built-in, that the query could reach. The others stay for their extensions: without its schema
# on the path, citext compares as text. `(address).city` calls `city` if the value has no such field, so the same goes
# for a schema that has a function or a type named like one of the query's fields.

if TYPE_CHECKING:
    from psycopg import Connection

# The listed operators are those that IN, BETWEEN, USING, LIKE and the like call without naming them.
CLEAN_PATH = """
WITH unsafe AS (
  SELECT DISTINCT n.nspname::text AS name FROM (
    SELECT tableoid, oid, oprnamespace FROM pg_operator WHERE oid >= 16384
      AND (oprname = ANY ('{=,<>,<,<=,>,>=,~,!~,~~,!~~,~~*,!~~*}') OR strpos(%(sql)s, oprname::text) > 0)
    UNION ALL
    SELECT tableoid, oid, pronamespace FROM pg_proc AS p
    WHERE oid >= 16384 AND (SELECT true FROM pg_proc WHERE proname = p.proname AND oid < 16384 LIMIT 1)
      AND strpos(%(sql)s, lower(proname::text)) > 0
  ) AS made(class, id, schema) JOIN pg_namespace AS n ON n.oid = made.schema
  WHERE n.nspname = ANY (%(path)s::text[])
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = made.class AND objid = made.id AND deptype = 'e')
  UNION SELECT nspname::text FROM pg_namespace WHERE oid IN (
    SELECT pronamespace FROM pg_proc
    WHERE proname = ANY (%(fields)s::name[]) AND pronargs > 0 AND pronargs - pronargdefaults <= 1
    UNION ALL SELECT typnamespace FROM pg_type WHERE typname = ANY (%(fields)s::name[]) AND typrelid = 0)
  AND nspname = ANY ('pg_catalog'::text || %(path)s::text[]))
SELECT ARRAY(SELECT name FROM unsafe),
  set_config('search_path', concat_ws(',', 'pg_catalog', string_agg(quote_ident(name), ',' ORDER BY place)), true)
FROM unnest(%(path)s::text[]) WITH ORDINALITY AS s(name, place) WHERE s.name NOT IN (SELECT name FROM unsafe)
"""
# A schema among those given that holds an operator for one of the types, or for what it is a domain or an array of.
STRANDED = """
WITH RECURSIVE used(id) AS (
  SELECT to_regtype(name)::oid FROM unnest(%s::text[]) AS name
  UNION SELECT greatest(t.typbasetype, t.typelem) FROM pg_type AS t JOIN used ON used.id = t.oid)
SELECT n.nspname FROM pg_operator AS o JOIN pg_namespace AS n ON n.oid = o.oprnamespace
  JOIN used ON used.id >= 16384 AND used.id IN (o.oprleft, o.oprright)
WHERE n.nspname = ANY (%s::text[]) LIMIT 1
"""


def set_path(connection: "Connection", usual: list[str], query: GuardedQuery) -> None:
    """Raise `QueryFailed` if the query would mean something else on the path that is safe for it."""
    given = {"path": usual, "sql": query.sql.lower(), "fields": list(query.fields)}
    [(left_off, _path)] = connection.execute(CLEAN_PATH, given)
    if query.fields and "pg_catalog" in left_off:  # it is on every path
        message = _("A field here is named like a built-in function or type. Read it as to_jsonb(value) ->> 'field'.")
        raise QueryFailed(message, code="unsafe_schema")
    if left_off and (found := connection.execute(STRANDED, [list(query.compared_types), left_off]).fetchone()):
        message = _(
            "This query needs the operators of a column's type from the schema %(schema)s, which also holds a"
            " home-made operator or overload of a built-in function that it could call."
            " The database's owner needs to move those, or the extension, to another schema."
        )
        raise QueryFailed(message % {"schema": found[0]}, code="unsafe_schema")


# PostgreSQL writes `money` as its locale does: -$1,234.50, (1.234,50 €) or ₩1,234.

if TYPE_CHECKING:
    from psycopg import Connection


def amount_of(text: str, places: int) -> Decimal:
    sign = "-" if re.search(r"[-(\N{MINUS SIGN}]", text) else ""
    return Decimal(f"{sign}{re.sub('[^0-9]', '', text)}e-{places}")


def read_money_as_numbers(connection: "Connection") -> None:
    from psycopg.adapt import Loader

    [(places,)] = connection.execute("SELECT pg_catalog.scale('0'::pg_catalog.money::numeric)")

    class Money(Loader):
        def load(self, data: Any) -> Decimal:
            return amount_of(bytes(data).decode(), places)

    connection.adapters.register_loader("money", Money)


if TYPE_CHECKING:
    from psycopg import Connection
    from psycopg.adapt import AdaptersMap

RESULT_KINDS = KINDS | {"money": Kind.DECIMAL}  # not in the catalog: money takes few of a number's functions
IDLE_CONNECTIONS = 4
IDLE_SECONDS = 2  # an idle connection counts against the role's limit, and another process may be waiting for it
CANCEL_SECONDS = 2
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
    spelling = Spelling(no_number="CAST(NULL AS INTEGER)", has_percentiles=True)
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
        self._idle = _IdleConnections()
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
            with self._lent(kept or self._connect(), cancellation) as connection:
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
    def _lent(self, connection: "Connection", cancellation: Cancellation) -> Iterator["Connection"]:
        import psycopg

        try:
            with cancellation.interrupts(_Interrupt(connection)):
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
                return psycopg.connect(**self._parameters, autocommit=True, prepare_threshold=None, context=_adapters())
        except psycopg.OperationalError as error:
            _raise_if_full(error)
            raise unreachable(self.label, str(error).partition("\n")[0]) from None


class _IdleConnections:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: list[tuple[Connection, float]] = []  # with when each expires, the oldest first
        self._expiring = False

    def take(self) -> "Connection | None":
        with self._lock:
            return self._kept.pop()[0] if self._kept else None

    def keep(self, connection: "Connection") -> None:
        with self._lock:
            self._kept.append((connection, time.monotonic() + IDLE_SECONDS))
            if len(self._kept) > IDLE_CONNECTIONS:
                self._kept.pop(0)[0].close()
            if not self._expiring:
                threading.Thread(target=self._expire, daemon=True).start()
                self._expiring = True

    def close_all(self) -> None:
        while connection := self.take():
            connection.close()

    def _expire(self) -> None:
        while True:
            with self._lock:
                while self._kept and self._kept[0][1] <= time.monotonic():
                    self._kept.pop(0)[0].close()
                if not self._kept:
                    self._expiring = False
                    return
                until = self._kept[0][1]
            time.sleep(max(until - time.monotonic(), 0))


class _Interrupt:
    """Asks the server to cancel. If that has not helped after a while, it hangs up."""

    def __init__(self, connection: "Connection") -> None:
        self._connection = connection
        self._patient_until = 0.0

    def __call__(self) -> None:
        import psycopg

        self._patient_until = self._patient_until or time.monotonic() + CANCEL_SECONDS
        if time.monotonic() >= self._patient_until:
            hang_up(self._connection)
        else:
            with suppress(psycopg.Error):  # the query's own thread reports a lost server
                self._connection.cancel_safe(timeout=CANCEL_SECONDS)


def hang_up(connection: "Connection") -> None:
    """Make the thread that waits on this connection fail. Closing it from another thread would not be safe."""
    import psycopg

    with suppress(psycopg.Error, OSError), socket.socket(fileno=os.dup(connection.fileno())) as same:
        same.shutdown(socket.SHUT_RDWR)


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
