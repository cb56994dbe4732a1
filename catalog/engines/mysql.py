"""MySQL and MariaDB, over one connection for each query."""

import copy
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import groupby
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.engines.base import (
    MAX_FETCHED_BYTES,
    Builtin,
    Cursor,
    Engine,
    ForeignKey,
    FoundColumn,
    FoundTable,
    GuardedQuery,
    Limits,
    PlanStep,
    ResultColumn,
    Schema,
    Spelling,
    quote_name,
    quote_text,
    timed_out,
)
from catalog.engines.mysql_language import OTHER_FUNCTIONS, PURE_FUNCTIONS, SQL_MODE, AnsiMySQL
from catalog.engines.mysql_values import declared_kind, read_value, result_kind
from catalog.engines.servers import CATALOG_LIMITS, CONNECT_SECONDS, Slots, read_url, require_driver, unreachable
from catalog.errors import DataError, QueryFailed, StewardError, Unavailable

# MariaDB has statements that can lift the read-only mode for what they hold.
QUERY = re.compile(r"[\s(]*(?:select|with|values)\b", re.IGNORECASE)
ACCOUNT = re.compile(r" to user '.*?'@'.*?'")  # in a denial, which any asker is shown
UNKNOWN_ZONE, SYNTAX, OUT_OF_RANGE = 1298, 1064, 1690
TIMED_OUT = {1969, 3024}
NO_SUCH_FUNCTION = {1046, 1305}
# Refused, shut down or killed. So is any code of the client's own, which are from 2000 to 2999.
GONE = {1040, 1044, 1045, 1049, 1053, 1129, 1130, 1203, 1226, 1698, 1820, 1862, 1927, 3118, 3159, 4151}
# Errors in the SQL itself. Any other may quote a stored value.
STATIC = {1046, 1052, 1054, 1056, 1060, 1064, 1066, 1111, 1146, 1222, 1235, 1241, 1247, 1248, 1267, 1305, 1582, 1583}

TABLES = """
SELECT table_schema, table_name, table_type = 'VIEW', table_comment FROM information_schema.tables
WHERE table_schema IN ({}) AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED', 'VIEW') ORDER BY 1, 2
"""
COLUMNS = """
SELECT table_schema, table_name, column_name, column_type, is_nullable = 'YES', column_comment
FROM information_schema.columns WHERE table_schema IN ({}) AND privileges LIKE '%select%' ORDER BY ordinal_position
"""
KEYS = """
SELECT table_schema, table_name, constraint_name, referenced_table_schema, referenced_table_name, column_name,
  referenced_column_name
FROM information_schema.key_column_usage WHERE table_schema IN ({})
ORDER BY CAST(table_schema AS BINARY), CAST(table_name AS BINARY), constraint_name, 5, ordinal_position
"""


class MySQL(Engine):
    schemes = ("mysql", "mariadb")
    label = "MySQL"
    dialect = AnsiMySQL.__name__.lower()
    spelling = Spelling(
        nulls_last="({key}) IS NULL, {key}{direction}",
        filters_aggregates=False,
        cast_to_text="CONCAT({})",  # unlike a cast, it keeps a column's collation
    )
    holds_pattern = "{value} REGEXP {pattern}"
    sampled_text = "CAST({} AS CHAR) COLLATE utf8mb4_bin"
    rereads_ctes = True
    prompt_notes = (
        "The server may be MariaDB. Double quotes make a name and never a string, a backslash in a string is an"
        " ordinary character, and || joins text. Table names and aliases are case-sensitive. There is no FULL JOIN,"
        " FILTER, NULLS LAST or ILIKE. Use DATE_FORMAT(x, '%Y-%m'), x - INTERVAL 7 DAY and CAST(x AS CHAR or SIGNED)."
    )

    def __init__(self, url: str) -> None:
        self._address = read_url(url, "mysql://user:password@host:port/database", ("also", "ssl_ca"))
        self.location = self._address.location
        self._slots = Slots()

    def check(self) -> None:
        with self._session(CATALOG_LIMITS, Cancellation()):
            pass

    def inspect(self) -> Schema:
        with self._session(CATALOG_LIMITS, Cancellation()) as connection:
            [[default]] = _read(connection, "SELECT database()")
            schemas = ", ".join(map(quote_text, [default, *self._address.listed("also")]))
            listed, columns, keys = (_read(connection, sql.format(schemas)) for sql in (TABLES, COLUMNS, KEYS))
        tables = {
            (schema, name): FoundTable(schema, name, is_view == "1", "" if is_view == "1" else comment)
            for schema, name, is_view, comment in listed
        }
        primary = {(schema, name, column) for schema, name, key, _s, _t, column, _c in keys if key == "PRIMARY"}
        for schema, name, column, type_, nullable, comment in columns:
            if table := tables.get((schema, name)):
                is_key = (schema, name, column) in primary
                # The values of an ENUM or a SET are data, and no part of its name.
                type_ = re.sub(r"^(enum|set)\(.*", r"\1", type_, flags=re.DOTALL)
                table.columns.append(FoundColumn(column, type_, declared_kind(type_), nullable == "1", is_key, comment))
        tables = {place: table for place, table in tables.items() if table.columns}
        for key, parts in groupby(keys, lambda row: row[:5]):
            if key[:2] in tables and key[3:] in tables:
                own, other = zip(*(part[5:] for part in parts), strict=True)
                tables[key[:2]].foreign_keys.append(ForeignKey(own, key[3:], other))
        return Schema(default, list(tables.values()))

    def builtins(self) -> list[Builtin]:
        with self._session(CATALOG_LIMITS, Cancellation(), in_database=False) as connection:
            return [
                Builtin(name, category, "...")
                for category, names in [*PURE_FUNCTIONS.items(), ("other", OTHER_FUNCTIONS)]
                for name in names.split()
                if _has_function(connection, name)
            ]

    @contextmanager
    def execute(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> Iterator[Cursor]:
        with self._session(limits, cancellation, in_database=query.has_bare_tables) as connection:
            connection.query(_only_a_query(query), unbuffered=True)
            result = connection._result  # a cursor does not tell text from bytes, and cannot be left half read
            columns = [ResultColumn(each.name, result_kind(each)) for each in getattr(result, "fields", ())]
            rows = (
                [read_value(column.type, value) for column, value in zip(columns, row, strict=True)]
                for row in iter(result._read_rowdata_packet_unbuffered, None)
            )
            yield Cursor(rows, lambda: columns)

    def explain(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> list[PlanStep]:
        with self._session(limits, cancellation, in_database=query.has_bare_tables) as connection:
            cursor = connection.cursor()
            cursor.execute(f"EXPLAIN FORMAT=TRADITIONAL {_only_a_query(query)}")
            steps = [dict(zip((each[0] for each in cursor.description), row, strict=True)) for row in cursor]
        return [
            PlanStep(
                int(step["id"] != steps[0]["id"]),
                step["select_type"] + (f" ({step['type']})" if step["type"] else ""),
                step["table"] or "",
                step["key"] or "",
                step["rows"] and int(step["rows"]),
            )
            for step in steps
        ]

    @contextmanager
    def _session(self, limits: Limits, cancellation: Cancellation, *, in_database: bool = True) -> Iterator[Any]:
        """Yield a read-only connection. Outside a database, no bare name can mean a table or a stored function."""
        require_driver("pymysql", "mysql")
        import pymysql

        with self._slots.taken(limits, cancellation):
            deadline, connection = time.monotonic() + limits.timeout, None
            try:
                connection = self._connect(limits.timeout + CONNECT_SECONDS)
                _set_up(connection, limits)
                if in_database:
                    connection.query(f"USE {quote_name(self._address.path[0])}")
                with cancellation.interrupts(lambda: self._kill(connection)):
                    yield connection
            except (pymysql.Error, OSError) as error:
                cancellation.check()
                code = error.args[0] if isinstance(error, pymysql.Error) and len(error.args) > 1 else 2000
                if code in TIMED_OUT or (connection and time.monotonic() >= deadline):
                    raise timed_out(limits) from None
                raise _failure(code, str(error.args[-1])) from None
            finally:
                if connection:
                    self._close(connection)

    @cached_property
    def _unopened(self) -> Any:
        """Copied for each connection, because setting up TLS costs more than connecting does."""
        import pymysql

        address, authority = self._address, self._address.options.get("ssl_ca")
        return pymysql.Connection(
            host=address.host,
            port=address.port or 3306,
            user=address.user,
            password=address.password.encode(),
            ssl_ca=authority,
            ssl_verify_identity=bool(authority),
            charset="utf8mb4",
            conv={},
            local_infile=False,
            autocommit=None,
            connect_timeout=CONNECT_SECONDS,
            read_timeout=CONNECT_SECONDS,
            write_timeout=CONNECT_SECONDS,
            program_name="steward",
            defer_connect=True,
        )

    def _connect(self, patience: float) -> Any:
        connection = copy.copy(self._unopened)
        connection.connect()
        connection._read_timeout = patience
        return connection

    def _kill(self, connection: Any) -> None:
        import pymysql

        with suppress(pymysql.Error, OSError), self._connect(CONNECT_SECONDS) as other:  # it has ended, or is lost
            other.query(f"KILL {connection.thread_id():d}")

    def _close(self, connection: Any) -> None:
        """The server goes on with a query whose client has left, and the driver would read all the rest of it."""
        unread = connection._result and connection._result.unbuffered_active
        if unread:
            connection._result.unbuffered_active = False
        if unread or not connection.open:
            self._kill(connection)
        if connection.open:
            connection.close()


def _set_up(connection: Any, limits: Limits) -> None:
    import pymysql

    # Left as they are, MariaDB ends a recursion, and both cut GROUP_CONCAT, with no error.
    if "MariaDB" in connection.get_server_info():
        own = f"max_statement_time = {limits.timeout:f}, max_recursive_iterations = {2**32 - 1}"
    else:
        own = f"max_execution_time = {int(limits.timeout * 1000) + 1}, cte_max_recursion_depth = {2**32 - 1}"
    connection.query(
        f"SET sql_mode = '{SQL_MODE}', sql_select_limit = {limits.max_rows + 1:d}, sql_auto_is_null = 0,"
        f" group_concat_max_len = {MAX_FETCHED_BYTES}, net_write_timeout = {int(limits.timeout) + 1}, {own}"
    )
    try:
        connection.query(f"SET time_zone = {quote_text(settings.TIME_ZONE)}")
    except pymysql.Error as error:
        if error.args[0] != UNKNOWN_ZONE:
            raise
        connection.query(f"SET time_zone = '{_fixed_offset(settings.TIME_ZONE)}'")
    connection.query("SET SESSION TRANSACTION READ ONLY")  # of the session, or DDL would commit its way out
    connection.query("START TRANSACTION")


def _fixed_offset(zone: str) -> str:
    """A server knows no zone by name until its tables are loaded."""
    now = datetime.now(UTC)
    days = (now - timedelta(days=ago) for ago in range(0, 366, 15))
    offset, *others = {f"{day.astimezone(ZoneInfo(zone)):%z}" for day in days}
    if others:
        message = _("The server does not know the time zone %(zone)s. Load its time zone tables.")
        raise Unavailable(message % {"zone": zone})
    return f"{offset[:3]}:{offset[3:]}"


def _read(connection: Any, sql: str) -> list[tuple[Any, ...]]:
    cursor = connection.cursor()
    cursor.execute(sql)
    return [tuple(each.decode() if isinstance(each, bytes) else each for each in row) for row in cursor]


def _only_a_query(query: GuardedQuery) -> str:
    if not QUERY.match(query.sql):
        raise QueryFailed(_("This statement does more than read data. Rewrite it as a plain SELECT."))
    return query.sql


def _has_function(connection: Any, name: str) -> bool:
    """Preparing a call runs nothing. A built-in may object to its arguments, but is never looked for in a database."""
    import pymysql

    try:
        connection.query(f"PREPARE probe FROM 'SELECT {name}()'")
    except pymysql.Error as error:
        if not connection.open:
            raise
        return error.args[0] not in NO_SUCH_FUNCTION
    return True


def _failure(code: int, text: str) -> StewardError:
    if code in GONE or 2000 <= code < 3000:
        return unreachable(MySQL.label, text)
    text = ACCOUNT.sub("", text)
    # These two go on to quote the rewritten query, with its filters and even the stored values under its masks.
    if code == SYNTAX:
        near = re.search(r"near '([^\s']*)", text)
        text = _("The SQL has a syntax error at or near: %(near)s") % {"near": near[1] if near else ""}
    elif code == OUT_OF_RANGE:
        text = text.partition(" in '")[0]
    elif code in NO_SUCH_FUNCTION:
        text = _("This server has no such function or table. MySQL and MariaDB differ in their functions.")
    return QueryFailed(text) if code in STATIC else DataError(text, kind=str(code))
