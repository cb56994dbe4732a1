"""MySQL and MariaDB, over one connection for each query."""

import copy
import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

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
    quote_name,
    quote_text,
    timed_out,
)
from catalog.engines.mysql.ambiguity import PIECE, check_unambiguous
from catalog.engines.mysql.dialect import DATES, DIALECT, KEPT_MODES, SQL_MODE
from catalog.engines.mysql.functions import MANUAL
from catalog.engines.mysql.introspection import NO_SUCH_FUNCTION, read_builtins, read_schema
from catalog.engines.mysql.types import read_value, result_kind, subtype_of
from catalog.engines.servers import (
    CATALOG_LIMITS,
    CONNECT_SECONDS,
    ServerFull,
    connecting,
    read_url,
    require_driver,
    unreachable,
)
from catalog.engines.supervision import ServerEngine, catalog_call, check_call, explain_call
from catalog.errors import DataError, QueryFailed, StewardError, Unavailable

# MariaDB has statements that can lift the read-only mode for what they hold.
QUERY = re.compile(r"[\s(]*(?:select|with|values)\b", re.IGNORECASE)
WITHOUT_ESCAPES = "SELECT 1 FROM DUAL WHERE FIND_IN_SET('NO_BACKSLASH_ESCAPES', @@sql_mode)"
ACCOUNT = re.compile(r" to user '.*?'@'.*?'")  # in a denial, which any asker is shown
UNKNOWN_ZONE, SYNTAX, OUT_OF_RANGE = 1298, 1064, 1690
TIMED_OUT = {1969, 3024}
FULL = {1040, 1203}  # an account's own limit shares its code, 1226, with the hourly quotas
# Refused, shut down or killed. So is any code of the client's own, which are from 2000 to 2999.
GONE = {1040, 1044, 1045, 1049, 1053, 1129, 1130, 1203, 1226, 1698, 1820, 1862, 1927, 3118, 3159, 4151}
# Errors in the SQL itself. Any other may quote a stored value.
STATIC = {1046, 1052, 1054, 1056, 1060, 1064, 1066, 1111, 1146, 1222, 1235, 1241, 1247, 1248, 1267, 1305, 1582, 1583}


class MySQL(ServerEngine):
    schemes = ("mysql", "mariadb")
    label = "MySQL"
    dialect = DIALECT
    manual = MANUAL
    dates = DATES
    highlighting = {
        "base": "MySQL",
        "doubleQuotedStrings": False,
        "identifierQuotes": '"`',
    }  # as the session reads them
    spelling = Spelling(
        nulls_last="({key}) IS NULL, {key}{direction}",
        filters_aggregates=False,
        has_values=False,
        comparable_text="{} COLLATE utf8mb4_bin",  # it prevails over other collations, which would clash
        length="CHAR_LENGTH({})",
        trim="REGEXP_REPLACE({}, '^[[:space:]]+|[[:space:]]+$', '')",
        joins_text="CONCAT",
        real="1e0",
        not_a_number="{0} NOT REGEXP '^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$'",
        cast_to_text="CONCAT({})",  # unlike a cast, it keeps a column's collation
        backslash="CHAR(92 USING utf8mb4)",
    )
    check_unambiguous = staticmethod(check_unambiguous)
    holds_pattern = "{value} REGEXP {pattern}"
    sampled_text = "CAST({} AS CHAR) COLLATE utf8mb4_bin"
    searched_columns = 1  # a CTE is computed anew wherever it is named
    prompt_notes = (
        "The server may be MariaDB. Quote names with backticks and strings with single quotes. Double quotes, || and"
        " backslashes are refused: use OR, CONCAT and [0-9]. Table names and aliases are case-sensitive."
        " There is no FULL JOIN,"
        " FILTER, NULLS LAST or ILIKE. Use DATE_FORMAT(x, '%Y-%m'), x - INTERVAL 7 DAY and CAST(x AS CHAR or SIGNED)."
    )

    def __init__(self, url: str) -> None:
        self._address = read_url(url, "mysql://user:password@host:port/database", ("also", "ssl_ca"))
        self.location = self._address.location
        super().__init__()

    @check_call
    def check(self, cancellation: Cancellation) -> None:
        with self._session(CATALOG_LIMITS, cancellation):
            pass

    @catalog_call
    def inspect(self, cancellation: Cancellation) -> Schema:
        with self._session(CATALOG_LIMITS, cancellation) as connection:
            connection.query("SET sql_mode = 'NO_BACKSLASH_ESCAPES'")  # as the databases' names are quoted
            return read_schema(connection, self._address.listed("also"))

    @catalog_call
    def builtins(self, cancellation: Cancellation) -> list[Builtin]:
        with self._session(CATALOG_LIMITS, cancellation, in_database=False) as connection:
            return read_builtins(connection)

    @contextmanager
    def execute(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> Iterator[Cursor]:
        with self._session(limits, cancellation, in_database=query.has_bare_tables) as connection:
            connection.query(_to_send(query, connection), unbuffered=True)
            result = connection._result  # a cursor does not tell text from bytes, and cannot be left half read
            fields = getattr(result, "fields", ())
            columns = [ResultColumn(each.name, result_kind(each)) for each in fields]
            kinds = [column.type for column in columns]
            rows = (
                [read_value(field, kind, value) for field, kind, value in zip(fields, kinds, row, strict=True)]
                for row in iter(result._read_rowdata_packet_unbuffered, None)
            )
            yield Cursor(rows, lambda: columns, lambda: dict(enumerate(map(subtype_of, fields))))

    @explain_call
    def explain(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> list[PlanStep]:
        with self._session(limits, cancellation, in_database=query.has_bare_tables) as connection:
            cursor = connection.cursor()
            cursor.execute(f"EXPLAIN FORMAT=TRADITIONAL {_to_send(query, connection)}")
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

        deadline, connection = time.monotonic() + limits.timeout, None
        try:
            connection = self._connect(limits.timeout + CONNECT_SECONDS)
            _set_up(connection, limits)
            if in_database:
                connection.query(f"USE {quote_name(self._address.path[0])}")
            with cancellation.interrupts(lambda: self._interrupt(connection)):
                yield connection
        except (pymysql.Error, OSError) as error:
            cancellation.check()
            if connection is None:
                if error.args[0] in FULL or "max_user_connections" in str(error):
                    raise ServerFull(str(error.args[-1])) from None
                raise unreachable(self.label, str(error.args[-1])) from None
            code = error.args[0] if isinstance(error, pymysql.Error) and len(error.args) > 1 else 2000
            if code in TIMED_OUT or time.monotonic() >= deadline:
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
            auth_plugin_map=dict.fromkeys(("mysql_clear_password", "dialog"), _only_within_tls),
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
        import pymysql

        with connecting(self.label, pymysql.Error, OSError):
            connection = copy.copy(self._unopened)
            connection.connect()
        connection._read_timeout = patience
        return connection

    def _interrupt(self, connection: Any) -> None:
        self._kill(connection)
        if open_socket := connection._sock:  # a frozen server would not hang up
            with suppress(OSError):
                socket.socket.shutdown(open_socket, socket.SHUT_RDWR)  # beneath TLS, which another thread is using

    def _kill(self, connection: Any) -> None:
        import pymysql

        # It has ended, or is lost.
        with suppress(pymysql.Error, OSError, Unavailable), self._connect(CONNECT_SECONDS) as other:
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


def _only_within_tls(connection: Any) -> None:
    """Called when the server asks for the password itself. Returning no handler leaves it to the driver."""
    if not connection._secure:
        raise Unavailable(_("The server asks for the password in clear, without TLS. Turn on TLS in the server."))


def _set_up(connection: Any, limits: Limits) -> None:
    import pymysql

    # Left as they are, MariaDB ends a recursion, and both cut GROUP_CONCAT, with no error.
    if "MariaDB" in connection.get_server_info():
        own = f"max_statement_time = {limits.timeout:f}, max_recursive_iterations = {2**32 - 1}"
    else:
        own = f"max_execution_time = {int(limits.timeout * 1000) + 1}, cte_max_recursion_depth = {2**32 - 1}"
    kept = ", ".join(f"IF(FIND_IN_SET('{mode}', @@sql_mode), '{mode}', NULL)" for mode in KEPT_MODES)
    connection.query(
        f"SET sql_mode = CONCAT_WS(',', '{SQL_MODE}', {kept}),"
        f" sql_select_limit = {limits.max_rows + 1:d}, sql_auto_is_null = 0,"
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


def _to_send(query: GuardedQuery, connection: Any) -> str:
    """In a guarded query a backslash is an ordinary character, as in a user's attribute. Escape it if need be."""
    if not QUERY.match(query.sql):
        raise QueryFailed(_("This statement does more than read data. Rewrite it as a plain SELECT."))
    if "\\" not in query.sql or connection.cursor().execute(WITHOUT_ESCAPES):
        return query.sql
    return PIECE.sub(lambda piece: piece[0].replace("\\", "\\\\") if piece[0][0] == "'" else piece[0], query.sql)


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
