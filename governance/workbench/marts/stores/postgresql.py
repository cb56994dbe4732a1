"""The shared store: one schema of a PostgreSQL database.

A build is one transaction, from its first staged row, and no session state outlives it: a pooler would lose that
state or give it to another client.
"""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Self, cast

from django.conf import settings

from catalog.cancellation import Cancellation
from catalog.engines import engine_for
from catalog.engines.base import Limits, quote_name
from catalog.engines.postgresql.adapter import PostgreSQL
from catalog.engines.postgresql.connections import hang_up
from catalog.errors import StewardError
from catalog.sql.types import Kind, Subtype
from governance.access.marts import SCHEMA
from governance.access.policies import digest
from governance.workbench.marts.stores.base import (
    NEW,
    OLD,
    SAME_ROW,
    STAGED,
    Layout,
    Store,
    same_key,
    unstorable,
    unwritable,
)

_TYPES = {kind: kind.value for kind in Kind} | {
    Kind.INTEGER: "int8",
    Kind.DECIMAL: "numeric",
    Kind.FLOAT: "float8",
    Kind.BOOLEAN: "bool",
    Kind.BYTES: "bytea",
    Kind.JSON: "jsonb",
    Kind.OTHER: "text",
}
_LOCALES = {"NOCASE": "und-u-ks-level2", "NOCASE.NOACCENT": "und-u-ks-level1"}  # ICU's, by DuckDB's names
_COLUMNS = """
SELECT attname, atttypid, attcollation FROM pg_attribute
WHERE attrelid = to_regclass(%s) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""


class PostgreSQLStore(Store):
    engine = "postgresql"
    schema = SCHEMA

    @classmethod
    @contextmanager
    def open(cls, url: str, cancellation: Cancellation) -> Iterator[Self]:
        import psycopg

        try:
            engine = cast("PostgreSQL", engine_for(url))
            engine.check()  # it refuses Steward's own database
            connection = engine.connect(Limits(0, settings.STEWARD_QUERY_TIMEOUT), cancellation)
        except StewardError as error:
            cancellation.check()
            raise unwritable(error.code) from None
        # A store that has frozen keeps to no statement_timeout. Reading the source takes one limit, and writing more.
        last_resort = threading.Timer(3 * settings.STEWARD_JOB_TIMEOUT, hang_up, [connection])
        last_resort.daemon = True
        last_resort.start()
        try:
            with closing(connection), cancellation.interrupts(lambda: hang_up(connection)):
                store = cls(connection)
                store._make_schema()
                yield store
        except psycopg.DataError as error:
            raise unstorable(type(error).__name__) from None
        except psycopg.Error as error:
            cancellation.check()
            raise unwritable(type(error).__name__) from None
        finally:
            last_resort.cancel()

    def _make_schema(self) -> None:
        self.lock("")
        # IF NOT EXISTS would need the right to create one, even where an admin has made it.
        if not self._connection.execute("SELECT FROM pg_namespace WHERE nspname = %s", [SCHEMA]).rowcount:
            self._run(f"CREATE SCHEMA {SCHEMA}")
        self.commit()

    def _begin(self) -> None:
        from psycopg.pq import TransactionStatus

        if self._connection.info.transaction_status == TransactionStatus.IDLE:
            limit = int(settings.STEWARD_JOB_TIMEOUT * 1000)
            # Between two batches the transaction waits for the source.
            self._run(
                f"BEGIN; SET LOCAL statement_timeout = {limit}; SET LOCAL idle_in_transaction_session_timeout = {limit}"
            )

    def begin_staging(self, names: Sequence[str]) -> None:
        self._begin()
        super().begin_staging(names)

    def lock(self, name: str) -> None:
        self._begin()
        self._connection.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [self._table(name)])

    def names(self) -> list[str]:
        listed = self._connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = %s", [SCHEMA])
        return [name for (name,) in listed]

    def replace(self, name: str, layout: Layout, keys: Sequence[str] = ()) -> int | None:
        table, rows = self._table(name), self._typed_rows(layout)
        self._run(f"CREATE TEMPORARY TABLE {NEW} AS {rows} WITH NO DATA")
        stored, wanted = (list(self._connection.execute(_COLUMNS, [each])) for each in (table, f"pg_temp.{NEW}"))
        if stored != wanted:
            self.drop(name)
            self._run(f"CREATE TABLE {table} AS {rows}")
            return None
        # Unlike dropping the table, deleting its rows neither waits for readers nor makes them wait.
        if not keys:
            self._run(f"DELETE FROM {table}; INSERT INTO {table} {rows}")
            return None
        self._run(f"INSERT INTO {NEW} {rows}; ANALYZE {NEW}")
        changes, old, paired = self._count_changes(table, NEW, keys), f"{table} AS {OLD}", same_key(keys)
        self._run(f"DELETE FROM {old} WHERE NOT EXISTS (SELECT FROM {NEW} WHERE {paired} AND {SAME_ROW})")
        self._run(f"INSERT INTO {table} SELECT * FROM {NEW} WHERE NOT EXISTS (SELECT FROM {old} WHERE {paired})")
        return changes

    def drop(self, name: str) -> None:
        self._run(f"DROP TABLE IF EXISTS {self._table(name)}")

    def commit(self) -> None:
        self._run(f"DROP TABLE IF EXISTS pg_temp.{STAGED}, pg_temp.{NEW}; COMMIT")

    def declare(self, subtypes: Mapping[str, Subtype], collations: Mapping[str, str]) -> None:
        """Marts share their enums and collations, which are named by what they are."""
        from psycopg import sql

        super().declare(subtypes, collations)
        wanted = {}
        for each in (each for each in subtypes.values() if each.name == "enum"):
            labels = sql.SQL(", ").join(map(sql.Literal, each.labels)).as_string(self._connection)
            wanted[self._enum(each)] = ("TYPE", f"AS ENUM ({labels})")
        for name in collations.values():
            options = f"(provider = icu, locale = '{_LOCALES[name]}', deterministic = false)"
            wanted[self._table(name)] = ("COLLATION", options)
        for name, (sort, definition) in sorted(wanted.items()):
            missing = f"SELECT FROM pg_{sort} WHERE oid = to_reg{sort}(%s) HAVING count(*) = 0"
            if self._connection.execute(missing, [name]).rowcount:
                self.lock(" types")
                if self._connection.execute(missing, [name]).rowcount:  # another build may have made it meanwhile
                    self._run(f"CREATE {sort} {name} {definition}")

    def _enum(self, subtype: Subtype) -> str:
        return self._table(f" enum {digest(list(subtype.labels))[:32]}")

    def _plain_type(self, column: str, kind: Kind) -> str:
        return _TYPES[kind]

    def _typed(self, column: str, kind: Kind) -> str:
        value, type_ = quote_name(column), self.type_of(column, kind)
        match self._subtypes.get(column):
            case Subtype("enum") as enum:
                type_ = self._enum(enum)
            case Subtype("array", item):
                items = f"jsonb_array_elements{'' if item is Kind.JSON else '_text'}(CAST({value} AS jsonb))"
                value = f"CASE WHEN {value} IS NOT NULL THEN ARRAY(SELECT {items}) END"
        collation = f" COLLATE {self._table(self._collations[column])}" if column in self._collations else ""
        return f"CAST({value} AS {type_}){collation}"

    def _append(self, rows: Iterable[Sequence[str | None]]) -> None:
        with self._connection.cursor().copy(f"COPY {STAGED} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def _table(self, name: str) -> str:
        return f"{SCHEMA}.{quote_name(name)}"
