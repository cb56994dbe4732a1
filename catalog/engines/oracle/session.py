"""One connection to Oracle: read-only, and with one deadline for all its round trips."""

import math
import re
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.engines.base import MAX_FETCHED_BYTES, Cursor, Limits, ResultColumn, quote_text, timed_out
from catalog.engines.oracle.types import keep_json_as_stored, read_value, result_kind, with_offsets
from catalog.engines.servers import CONNECT_SECONDS, Address, ServerFull, connecting, unreachable
from catalog.errors import DataError, Invalid, QueryFailed, StewardError
from catalog.sql.types import Kind

OLDEST_VERSION = 19
FETCHED_ROWS = 200  # in one round trip
# The account or the server has all the sessions that it may. A listener's refusal is quoted in a DPY error.
FULL = re.compile(r"\bORA-(?:00018|00020|02391|12516|12519|12520)\b")
# Errors in the SQL itself. Any other may quote a stored value.
STATIC = {*range(900, 1000), 1785, 1789, 1790, 1791, 12704, 25154, 30483, 30484, 30485, 32034, 32039}

# What text, numbers and dates turn into must not depend on the database's territory.
SET_UP = (
    "ALTER SESSION SET TIME_ZONE = {zone} NLS_CALENDAR = 'GREGORIAN' NLS_DATE_LANGUAGE = 'AMERICAN'"
    " NLS_DATE_FORMAT = 'YYYY-MM-DD HH24:MI:SS' NLS_TIMESTAMP_FORMAT = 'YYYY-MM-DD HH24:MI:SS.FF'"
    " NLS_TIMESTAMP_TZ_FORMAT = 'YYYY-MM-DD HH24:MI:SS.FF TZH:TZM' NLS_NUMERIC_CHARACTERS = '.,'"
    " NLS_COMP = BINARY NLS_SORT = BINARY"
)
WHO = "SELECT USER FROM sys.dual"
ECHO = "SELECT :letters FROM sys.dual"


class Session:
    def __init__(self, connection: Any, limits: Limits, cancellation: Cancellation) -> None:
        self._connection, self._limits, self._cancellation = connection, limits, cancellation
        self.deadline = time.monotonic() + limits.timeout
        self.user = ""

    def begin(self) -> None:
        if int(self._connection.version.partition(".")[0]) < OLDEST_VERSION:
            message = _("This server runs Oracle %(version)s. Steward needs 19c or later.")
            raise Invalid(message % {"version": self._connection.version}, code="unsupported_version")
        self._send(SET_UP.format(zone=quote_text(settings.TIME_ZONE)))
        self._send("SET TRANSACTION READ ONLY")
        [[self.user]] = self.read(WHO)
        if self.user == "SYS":
            raise sys_refused()

    def read(self, sql: str, **parameters: str) -> list[tuple[Any, ...]]:
        return list(self._fetched(self._send(sql, **parameters)))

    def read_clob(self, sql: str, clobs: dict[str, str], **parameters: str) -> str:
        """Return the one value of a query, in which `clobs` are parameters of any length."""
        import oracledb

        cursor = self._cursor()
        cursor.setinputsizes(**dict.fromkeys(clobs, oracledb.DB_TYPE_CLOB))
        cursor.execute(sql, clobs | parameters, fetch_lobs=True)
        [row] = self._fetched(cursor)
        [text] = self._with_lobs(row) or [None]
        return text or ""

    def describe(self, sql: str) -> list[ResultColumn]:
        """Have the server check a query, without running it."""
        self._require_same_letters(sql)
        cursor = self._cursor()
        cursor.parse(sql)
        return [ResultColumn(column.name, result_kind(column)) for column in cursor.description]

    def open(self, sql: str) -> Cursor:
        columns = self.describe(sql)
        kinds = [column.type for column in columns]
        cursor = self._send(with_offsets(sql, [column.name for column in columns], kinds))

        def rows() -> Iterator[list[Any] | None]:
            for fetched in self._fetched(cursor):
                row = self._with_lobs(fetched)
                row = row and [read_value(kind, value) for kind, value in zip(kinds, row, strict=True)]
                for place, value in enumerate(row or ()):
                    if isinstance(value, Decimal) and columns[place].type is Kind.INTEGER:
                        columns[place] = ResultColumn(columns[place].name, Kind.DECIMAL)
                yield row

        return Cursor(rows(), columns.copy)

    def _require_same_letters(self, sql: str) -> None:
        """A database that is not in Unicode swaps a character that it lacks for a like one, which may be a quote."""
        letters = "".join(sorted({letter for letter in sql if not letter.isascii()}))
        if letters and self.read(ECHO, letters=letters) != [(letters,)]:
            raise QueryFailed(_("The SQL has a character that this database's character set lacks. Leave it out."))

    def _send(self, sql: str, **parameters: str) -> Any:
        cursor = self._cursor()
        cursor.execute(sql, parameters, fetch_lobs=True, fetch_decimals=True)
        return cursor

    def _cursor(self) -> Any:
        self._before_round_trip()
        cursor = self._connection.cursor()
        cursor.arraysize, cursor.outputtypehandler = FETCHED_ROWS, keep_json_as_stored
        return cursor

    def _fetched(self, cursor: Any) -> Iterator[tuple[Any, ...]]:
        while True:
            self._before_round_trip()
            if not (rows := cursor.fetchmany()):
                return
            yield from rows

    def _with_lobs(self, row: tuple[Any, ...]) -> list[Any] | None:
        """Return None, with the rest unread, once the row's LOBs are too large."""
        import oracledb

        values, room = list(row), min(self._limits.max_bytes, MAX_FETCHED_BYTES)
        for place, value in enumerate(row):
            if isinstance(value, oracledb.LOB):
                self._before_round_trip()
                if (room := room - value.size()) < 0:
                    return None
                self._before_round_trip()
                values[place] = value.read()
        return values

    def _before_round_trip(self) -> None:
        """`call_timeout` starts anew with each, and 0 would mean no limit."""
        self._cancellation.check()
        if (left := self.deadline - time.monotonic()) <= 0:
            raise timed_out(self._limits)
        self._connection.call_timeout = math.ceil(left * 1000)


@contextmanager
def open_session(address: Address, limits: Limits, cancellation: Cancellation) -> Iterator[Session]:
    import oracledb

    with connecting("Oracle"):
        connection = _connect(address)
    session = Session(connection, limits, cancellation)

    def interrupt() -> None:
        with suppress(oracledb.Error, OSError):  # the connection is lost, and its query with it
            connection.cancel()

    try:
        with cancellation.interrupts(interrupt):
            session.begin()
            yield session
    except (oracledb.Error, OSError, ValueError) as error:
        cancellation.check()
        # A call that outlasts its timeout can also end as a lost connection.
        raise (timed_out(limits) if time.monotonic() >= session.deadline else _failure(error, limits)) from None
    finally:
        with suppress(oracledb.Error, OSError):
            connection.call_timeout = CONNECT_SECONDS * 1000
            connection.close()  # which rolls back


def sys_refused() -> Invalid:
    return Invalid(_("Oracle does not keep SYS read-only. Connect as a user who can only read."), code="invalid_url")


def _connect(address: Address) -> Any:
    import oracledb

    authority = address.options.get("ssl_ca")
    secure = "tls" in address.options or bool(authority)
    try:
        return oracledb.connect(
            user=address.user,
            password=address.password,
            host=address.host,
            port=address.port or 1521,
            service_name=address.path[0],
            protocol="tcps" if secure else "tcp",
            ssl_context=ssl.create_default_context(cafile=authority) if secure else None,
            tcp_connect_timeout=CONNECT_SECONDS,
            program="steward",
        )
    except (oracledb.Error, OSError) as error:
        cause = _without_link(error)
        raise (ServerFull(cause) if FULL.search(cause) else unreachable("Oracle", cause)) from None


def _failure(error: Exception, limits: Limits) -> StewardError:
    if isinstance(error, ValueError):  # a year before 1, or bytes that are not in the database's character set
        return DataError(_("A stored date or text cannot be read. Select it with TO_CHAR, or leave it out."))
    cause: Any = error.args[0]
    if isinstance(error, OSError) or cause.is_session_dead or cause.isrecoverable or cause.full_code == "DPY-1001":
        return unreachable("Oracle", _without_link(error))
    if cause.full_code == "DPY-4024":
        return timed_out(limits)
    text = _without_link(error)
    return QueryFailed(text) if cause.code in STATIC else DataError(text, kind=cause.full_code)


def _without_link(error: Exception) -> str:
    return " ".join(line for line in str(error).splitlines() if not line.startswith("Help: "))
